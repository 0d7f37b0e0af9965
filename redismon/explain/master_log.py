"""What a master's log says of its replicas and its other clients."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from redismon.explain.deployment import PastedDeployment
from redismon.explain.link_story import LinkStory
from redismon.explain.log_lines import LogLine
from redismon.explain.messages.kinds import OFFSET_REFUSED, LogMessageKind, Message
from redismon.explain.runs import LineTally, are_near, elapsed
from redismon.facts.address import split_address
from redismon.facts.info import Info
from redismon.facts.logged import Overflow
from redismon.facts.sample import Client, Sample
from redismon.facts.unknown import known
from redismon.parse.clients import parse_client
from redismon.snapshot.link import Link

MOST_REPLICAS = 256
HANDOVER = 5.0  # a master drops its replicas within this long of stepping down
_DROPPED = Message(LogMessageKind.REPLICA_LOST, "", "dropped")
_UNNAMED = ""
_CLIENTS = "clients"


class Overflows(LineTally):
    largest: int | None = None


class MasterLog:
    def __init__(self) -> None:
        self._links: dict[str, LinkStory] = {}
        self._overflows: dict[str, Overflows] = {}  # by a replica's host; other clients together
        self._address: str | None = None
        self._asker: str | None = _UNNAMED  # None for a backup tool
        self._two_channels: set[str] = set()
        self._overflow: LogLine | None = None  # whose disconnect is the next line
        self._leaving: LogLine | None = None
        self._last_joined: LogLine | None = None
        self._just_lost: LinkStory | None = None  # if it was not known to be in a full sync
        self.left_out = False
        self.handlers: dict[LogMessageKind, Callable[[LogLine], None]] = {
            LogMessageKind.STARTED: self._release,
            LogMessageKind.STOPPING: self._release,
            LogMessageKind.REPOINTED: self._release,
            LogMessageKind.PROMOTED: self._release,
            # A replica drops its own replicas when its stream changes.
            LogMessageKind.RECEIVING: self._release,
            LogMessageKind.RECEIVED: self._release,
            LogMessageKind.ASKED: self._asked,
            LogMessageKind.NEEDS_ALL: self._needs_all,
            LogMessageKind.OUTRAN_BACKLOG: self._outran_backlog,
            LogMessageKind.SECOND_CHANNEL: self._second_channel,
            LogMessageKind.SERVED: self._served,
            LogMessageKind.CONTINUED: self._continued,
            LogMessageKind.TIMED_OUT: self._lost,
            LogMessageKind.REPLICA_LOST: self._lost,
            LogMessageKind.TRANSFER_DROPPED: self._transfer_dropped,
            LogMessageKind.UNSAVED: self._unsaved,
            LogMessageKind.OVERFLOWED: self._overflowed,
        }

    def _name(self, line: LogLine) -> str | None:
        if line.about is None:
            return self._asker
        name = line.about.rstrip('".,*_}')
        # A backup tool announces no port.
        return None if name.endswith((":0", "-port>", ":", "client id")) else name

    def _link(self, line: LogLine) -> LinkStory | None:
        name = self._name(line)
        if name is not None and name not in self._links:
            if len(self._links) >= MOST_REPLICAS:
                self.left_out = True
                del self._links[next(iter(self._links))]
                self._two_channels &= self._links.keys()
            self._links[name] = LinkStory()
            self._links[name].expected = bool(self._leaving)
        return None if name is None else self._links[name]

    def _release(self, line: LogLine) -> None:
        self._leaving = line
        self._two_channels.clear()
        for link in self._links.values():
            link.released(line)

    def _asked(self, line: LogLine) -> None:
        self._asker = _UNNAMED
        self._asker = self._name(line)
        link = self._link(line)
        if link is not None and self._asker not in self._two_channels:
            # Without addresses, a second request may be another replica's.
            if link.sync is not None and self._asker:
                link.broke(line)
            link.up = False
            link.losses.clear()

    def _needs_all(self, line: LogLine) -> None:
        link = self._link(line)
        if link is not None and link.sync is None and (line.about or not link.up):
            # A replica that offers no usable offset is new, unless it was just thrown out.
            if line.topic == OFFSET_REFUSED and not link.expected:
                link.expected = link.outage is None
            else:
                link.expected = link.outage is None or link.cause is None
            link.sync_begun(line)

    def _outran_backlog(self, line: LogLine) -> None:
        if link := self._link(line):
            link.expected = False
            # It shows a break, even if the text has no line for that.
            (link.blame if link.outage or link.sync else link.broke)(line)
            link.sync_begun(line)

    def _second_channel(self, line: LogLine) -> None:
        self._needs_all(line)
        if (name := self._name(line)) is not None:
            self._two_channels.add(name)

    def _served(self, line: LogLine) -> None:
        if (link := self._link(line)) and not link.up:
            link.expected |= link.sync is None
            link.sync_finished(line)
            self._two_channels.discard(self._name(line) or "")
            self._last_joined = line

    def _continued(self, line: LogLine) -> None:
        link = self._link(line)
        if link is not None and self._name(line) not in self._two_channels:
            link.resumed(line)

    def _lost(self, line: LogLine) -> None:
        overflow, self._overflow, self._just_lost = self._overflow, None, None
        since = elapsed(self._leaving, line) if self._leaving else None
        planned = since is not None and since < HANDOVER
        name = self._name(line)
        if name and name not in self._links and self._asker == _UNNAMED and _UNNAMED in self._links:
            # The log begins after the request that would have named this replica.
            self._links[name], self._asker = self._links.pop(_UNNAMED), name
        if link := self._link(line):
            if planned and not overflow and link.sync is None and link.expected:
                return
            if overflow is not None and are_near(overflow, line):
                link.blame(overflow)
            if link.sync is not None:
                link.blame(replace(line, message=_DROPPED))
            elif not link.up:
                self._just_lost = link
            # Without addresses, a second loss may be another replica's.
            (link.lost if line.about and not overflow else link.broke)(line)
            self._two_channels.discard(self._name(line) or "")

    def _transfer_dropped(self, line: LogLine) -> None:
        link, self._just_lost = self._just_lost, None
        if link is not None and link.outage is not None:
            link.blame(line)
            link.sync_failed(line)

    def _unsaved(self, line: LogLine) -> None:
        for link in self._links.values():
            if link.sync is not None:
                link.blame(line)

    def _overflowed(self, line: LogLine) -> None:
        text = line.quote.text
        # A truncated line may lack either field.
        client = parse_client(f"{text} addr= flags=") or Client("", "", "")
        is_replica = client.is_replica or client.command in ("psync", "replconf")
        host = split_address(client.address)[0] if is_replica else _UNNAMED
        is_known = client.flags or "subscribe " in text
        key = _CLIENTS if is_known and not is_replica else host
        if key not in self._overflows and len(self._overflows) >= MOST_REPLICAS:
            key = _UNNAMED
        tally = self._overflows.setdefault(key, Overflows(line))
        tally.add(line)
        tally.largest = max(known(tally.largest, client.omem), default=None) or None
        self._address = client.local_address or self._address
        self._overflow = line if is_replica else None
        if is_replica and len(names := self._links_on(host)) == 1:
            self._links[names[0]].broke(line)

    def _links_on(self, host: str) -> list[str]:
        """The oldest logs give no replica's address."""
        named = [address for address in self._links if split_address(address)[0] == host]
        return named or [_UNNAMED] * (_UNNAMED in self._links)

    def deployments(self, name: str | None, end: LogLine) -> Iterator[PastedDeployment]:
        """One for each link, since a log shows neither all replicas nor which of them work."""
        hosts = [key for key in self._overflows if key != _CLIENTS]
        owners = {on[0]: host for host in hosts if len(on := self._links_on(host)) == 1}
        for address, story in self._links.items():
            deployment, host = PastedDeployment(0.0), owners.get(address)
            server = deployment.name(self._address, name)
            link = story.tell(
                deployment, server, deployment.name(address or host, "a replica"), end
            )
            if host is not None:
                link = replace(link, overflow=self._tell_overflow(deployment, host))
            if link.outage is not None and story.outage is not None:
                joined = self._last_joined
                joined_since = joined is not None and joined.quote >= story.outage.last.quote
                outage = replace(link.outage, may_be_replaced=joined_since)
                link = replace(link, state="missing", outage=outage)
            yield deployment.close([link])
        for key in self._overflows:
            if key not in owners.values():
                yield self._overflow_deployment(name, key)

    def _overflow_deployment(self, name: str | None, key: str) -> PastedDeployment:
        deployment = PastedDeployment(0.0)
        server, overflow = (
            deployment.name(self._address, name),
            self._tell_overflow(deployment, key),
        )
        if key == _CLIENTS:
            deployment.add(server, current=Sample(0.0, Info(), None), client_overflow=overflow)
            return deployment.close()
        replica = deployment.name(key, "a replica or another client")
        return deployment.close([Link(upstream=server, replica=replica, overflow=overflow)])

    def _tell_overflow(self, deployment: PastedDeployment, key: str) -> Overflow:
        tally, replicas = self._overflows[key], self._overflows.keys() - {_CLIENTS}
        deployment.lines["output_buffer_growth"] = deployment.lines["client_buffer_growth"] = (
            tally.lines()
        )
        return Overflow(tally.count, tally.span, tally.largest, with_others=len(replicas) > 1)
