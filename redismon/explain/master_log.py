"""What a master's log says of its replicas and its other clients."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from redismon.explain.advice import BUFFER_CURE
from redismon.explain.claims import Claim, sentence
from redismon.explain.link_story import LinkStory
from redismon.explain.log_lines import Fact
from redismon.explain.messages import OFFSET_REFUSED, Sign
from redismon.explain.streak import Tally, elapsed
from redismon.facts.address import split_address
from redismon.facts.sample import Client
from redismon.parse.clients import parse_client
from redismon.report.result import Severity
from redismon.report.units import format_bytes, plural

MOST_REPLICAS = 256
HANDOVER = 5.0  # a master drops its replicas within this long of stepping down
_UNNAMED = ""
_CLIENTS = "clients"


class Overflows(Tally):
    largest: int | None = None


class MasterLog:
    def __init__(self) -> None:
        self._links: dict[str, LinkStory] = {}
        self._overflows: dict[str, Overflows] = {}  # by a replica's host; other clients together
        self._address: str | None = None
        self._asker: str | None = _UNNAMED  # None for a backup tool
        self._two_channels: set[str] = set()
        self._overflow: Fact | None = None  # whose disconnect is the next line
        self._leaving: Fact | None = None
        self._last_joined: Fact | None = None
        self.left_out = False
        self.handlers: dict[Sign, Callable[[Fact], None]] = {
            Sign.STARTED: self._release,
            Sign.STOPPING: self._release,
            Sign.REPOINTED: self._release,
            Sign.PROMOTED: self._release,
            # A replica drops its own replicas when its stream changes.
            Sign.RECEIVING: self._release,
            Sign.RECEIVED: self._release,
            Sign.ASKED: self._asked,
            Sign.NEEDS_ALL: self._needs_all,
            Sign.OUTRAN_BACKLOG: self._outran_backlog,
            Sign.SECOND_CHANNEL: self._second_channel,
            Sign.SERVED: self._served,
            Sign.CONTINUED: self._continued,
            Sign.TIMED_OUT: self._lost,
            Sign.REPLICA_LOST: self._lost,
            Sign.OVERFLOWED: self._overflowed,
        }

    def _name(self, fact: Fact) -> str | None:
        if fact.about is None:
            return self._asker
        name = fact.about.rstrip('".,*_}')
        # A backup tool announces no port.
        return None if name.endswith((":0", "-port>", ":", "client id")) else name

    def _link(self, fact: Fact) -> LinkStory | None:
        name = self._name(fact)
        if name is not None and name not in self._links:
            if len(self._links) >= MOST_REPLICAS:
                self.left_out = True
                del self._links[next(iter(self._links))]
                self._two_channels &= self._links.keys()
            self._links[name] = LinkStory()
            self._links[name].expected = bool(self._leaving)
        return None if name is None else self._links[name]

    def _release(self, fact: Fact) -> None:
        self._leaving = fact
        self._two_channels.clear()
        for link in self._links.values():
            link.released(fact)

    def _asked(self, fact: Fact) -> None:
        self._asker = _UNNAMED
        self._asker = self._name(fact)
        link = self._link(fact)
        if link is not None and self._asker not in self._two_channels:
            # Without addresses, a second request may be another replica's.
            if link.sync is not None and self._asker:
                link.broke(fact)
            link.up = False

    def _needs_all(self, fact: Fact) -> None:
        link = self._link(fact)
        if link is not None and link.sync is None and (fact.about or not link.up):
            # A replica that offers no usable offset is new, unless it was just thrown out.
            if fact.message and fact.message.topic == OFFSET_REFUSED and not link.expected:
                link.expected = link.outage is None
            else:
                link.expected = link.outage is None or not link.has_cause
            link.sync_begun(fact)

    def _outran_backlog(self, fact: Fact) -> None:
        if link := self._link(fact):
            link.expected = False
            link.blame(fact)
            link.sync_begun(fact)

    def _second_channel(self, fact: Fact) -> None:
        self._needs_all(fact)
        if (name := self._name(fact)) is not None:
            self._two_channels.add(name)

    def _served(self, fact: Fact) -> None:
        if (link := self._link(fact)) and not link.up:
            link.expected |= link.sync is None
            link.sync_finished(fact)
            self._two_channels.discard(self._name(fact) or "")
            self._last_joined = fact

    def _continued(self, fact: Fact) -> None:
        link = self._link(fact)
        if link is not None and self._name(fact) not in self._two_channels:
            link.resumed(fact)

    def _lost(self, fact: Fact) -> None:
        overflow, self._overflow = self._overflow, None
        since = elapsed(self._leaving, fact) if self._leaving else None
        planned = since is not None and since < HANDOVER
        if link := self._link(fact):
            if planned and not overflow and link.sync is None and link.expected:
                return
            if overflow is not None:
                link.blame(overflow)
            link.broke(fact)
            self._two_channels.discard(self._name(fact) or "")

    def _overflowed(self, fact: Fact) -> None:
        text = fact.quote.text
        # A truncated line may lack either field.
        client = parse_client(f"{text} addr= flags=") or Client("", "", "")
        is_replica = client.is_replica or client.command in ("psync", "replconf")
        host = split_address(client.address)[0] if is_replica else _UNNAMED
        key = _CLIENTS if client.flags and not is_replica else host
        if key not in self._overflows and len(self._overflows) >= MOST_REPLICAS:
            key = _UNNAMED
        tally = self._overflows.setdefault(key, Overflows(fact))
        tally.add(fact)
        tally.largest = max(tally.largest or 0, client.omem or 0) or None
        self._address = client.local_address or self._address
        self._overflow = fact if is_replica else None
        if is_replica and len(known := self._links_on(host)) == 1:
            self._links[known[0]].broke(fact)

    def _links_on(self, host: str) -> list[str]:
        """The oldest logs give no replica's address."""
        named = [address for address in self._links if split_address(address)[0] == host]
        return named or [_UNNAMED] * (_UNNAMED in self._links)

    def claims(self, name: str | None, end: Fact) -> Iterator[Claim]:
        server = name or self._address or "this server"
        overflows = {key: self._overflow_claim(server, key) for key in self._overflows}
        yield from overflows.values()
        for address, link in self._links.items():
            who = f"the replica {address}" if address else "a replica"
            for claim in link.claims(who, self._address, address or None, end, own_log=False):
                cause = claim.cause or overflows.get(split_address(address)[0])
                yield self._softened(replace(claim, cause=cause), link)

    def _softened(self, claim: Claim, link: LinkStory) -> Claim:
        """A replica that is rescheduled comes back under another address."""
        joined, outage = self._last_joined, link.outage
        if claim.rule != "replica_missing" or claim.cause or not joined or not outage:
            return claim
        if joined.quote < outage.last.quote:
            return claim
        summary = f"{claim.summary} Another address synced later, which may be its replacement."
        return replace(claim, severity=Severity.INFO, summary=summary)

    def _overflow_claim(self, server: str, key: str) -> Claim:
        tally = self._overflows[key]
        size = f", holding up to {format_bytes(tally.largest)}" if tally.largest else ""
        times = f" {plural(tally.count, 'time')}{tally.within}" if tally.count > 1 else ""
        known = self._links_on(key)
        replica = None if key == _CLIENTS else (known[0] if len(known) == 1 else "") or key or None
        whom = f"the replica {replica}" if replica else "a client"
        note = "" if replica else " The line is cut short, and does not say which."
        rule, advice = "output_buffer_growth", list(BUFFER_CURE)
        if key == _CLIENTS:
            rule, note = "client_buffer_growth", " No replica is at fault."
            advice = ["Make the quoted clients read faster, or send them less."]
        elif len(self._overflows.keys() - {_CLIENTS}) > 1:
            advice.append("From 7.0 the replicas share one buffer, so do not add their sizes.")
        return Claim(
            rule,
            Severity.WARNING,
            sentence(f"{server} dropped {whom} at its output buffer limit{times}{size}.{note}"),
            tally.quotes,
            tuple(advice),
            {"disconnects": tally.count, "buffer_bytes": tally.largest},
            self._address,
            replica,
            tally.first.date,
        )
