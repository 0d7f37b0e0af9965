"""What a replica's log says of its master."""

import re
from collections.abc import Callable, Iterator, Mapping

from msgspec.structs import replace

from redismon.explain.addresses import is_masked, is_name_of, is_own, why_unusable
from redismon.explain.deployment import PastedDeployment
from redismon.explain.link_story import LinkStory
from redismon.explain.log_lines import LogLine
from redismon.explain.messages.kinds import LogMessageKind, Message
from redismon.explain.pod_list import PodList
from redismon.explain.quotes import Quote
from redismon.explain.runs import LineTally, elapsed
from redismon.facts.address import ip_of, split_address
from redismon.facts.info import Info
from redismon.facts.link import Drift
from redismon.facts.logged import LinkFault
from redismon.facts.sample import Sample
from redismon.facts.unknown import above

_CRASHED = Message(LogMessageKind.RECEIVE_FAILED, "", "replica_restarts")
_OWN_ADDRESS = re.compile(r" laddr=(\S{1,300})")
# They do not say what is wrong with the address, which another part of the text may.
_NOBODY_THERE: tuple[LinkFault | None, ...] = (
    None,
    "network",
    "unreachable",
    "no_listener",
    "no_answer",
    "silence",
    "closed",
)
_OPEN_FAULTS = (*_NOBODY_THERE, "upstream_has_no_master")
# What the other logs say of an address, and the line that says it.
Hints = Mapping[str, tuple[LinkFault, LogLine]]
HINT_HOLDS = 3600.0
RETRIES_WITHIN = 120.0  # an attempt to connect times out after 60 s by default
_REFUSALS: tuple[LinkFault, ...] = (
    "missing_masterauth",
    "wrong_masterauth",
    "replica_not_permitted",
    "no_sync",
)


class ReplicaLog:
    def __init__(self) -> None:
        self.link = link = LinkStory()
        self._master: str | None = None
        self._is_promoted = False
        self._address: str | None = None
        self._port: int | None = None
        self._rejections: LineTally | None = None  # since its last full sync
        self._failed_read: LogLine | None = None
        self._attempt: LogLine | None = None  # the latest to connect
        # What has reported the present attempt's failure: one failure can take several lines.
        self._reports: list[Message | None] = []
        self.handlers: dict[LogMessageKind, Callable[[LogLine], None]] = {
            LogMessageKind.STARTED: self._started,
            LogMessageKind.STOPPING: self._stopping,
            LogMessageKind.LISTENING: self._listening,
            LogMessageKind.REJECTED: self._rejected,
            LogMessageKind.REPOINTED: self._repointed,
            LogMessageKind.PROMOTED: self._promoted,
            LogMessageKind.CONNECTING: self._connecting,
            LogMessageKind.MASTER_LOST: self._lost,
            LogMessageKind.READ_FAILED: self._read_failed,
            LogMessageKind.LINK_ERROR: link.broke,
            LogMessageKind.RECEIVING: self._receiving,
            LogMessageKind.STILL_RECEIVING: self._still_receiving,
            LogMessageKind.RECEIVE_FAILED: self._failed,
            LogMessageKind.RECEIVED: self._received,
            LogMessageKind.RESUMED: self._resumed,
            LogMessageKind.STREAMING: self._streaming,
        }

    @property
    def is_connecting(self) -> bool:
        link = self.link
        is_settled = link.up or link.sync or link.outage or self._is_promoted
        return self._attempt is not None and not is_settled

    def _started(self, line: LogLine) -> None:
        if self.link.sync is not None:
            self.link.broke(replace(line, message=_CRASHED))
        self.link.up, self.link.expected = False, True
        self._attempt = None

    def _listening(self, line: LogLine) -> None:
        self._port = int(line.about or 0)

    def _rejected(self, line: LogLine) -> None:
        self._rejections = self._rejections or LineTally(line)
        self._rejections.add(line)

    def _promoted(self, line: LogLine) -> None:
        self.link.released(line)
        self._is_promoted = True

    def _read_failed(self, line: LogLine) -> None:
        self._failed_read = line

    def _lost(self, line: LogLine) -> None:
        # A cluster's replica closes its link after it has won the election.
        if not self._is_promoted:
            self.link.lost(line)
            read = self._failed_read
            if read and read.quote.number + 1 == line.quote.number:
                self.link.blame(read)

    def _repointed(self, line: LogLine) -> None:
        self._is_promoted = False
        self.link.released(line)
        self._master = line.about or self._master
        # The client that sent the command shows at which address it reached this server.
        if own := _OWN_ADDRESS.search(line.quote.text):
            self._address, self._port = own[1], self._port or split_address(own[1])[1]
        if line.about and is_own(line.about, self._address, self._port):
            self.link.broke(line)

    def _stopping(self, line: LogLine) -> None:
        self.link.sync = None

    def _connecting(self, line: LogLine) -> None:
        self._master = (line.about or "").rstrip('".,*_}') or self._master
        if self.link.sync is not None or (self.link.outage is None and self._is_retry(line)):
            self.link.broke(line)
        self.link.up, self._attempt, self._is_promoted = False, line, False
        self._reports.clear()

    def _is_retry(self, line: LogLine) -> bool:
        """Then the attempt before it failed, whether or not the log says why."""
        before = self._attempt
        if before is None or self.link.up or before.about != line.about:
            return False
        pause = elapsed(before, line)
        return pause is not None and 0 < pause <= RETRIES_WITHIN

    def _receiving(self, line: LogLine) -> None:
        if self.link.sync is not None:
            self.link.broke(line)
        self._still_receiving(line)

    def _still_receiving(self, line: LogLine) -> None:
        self.link.sync_begun(line)
        self._reports.clear()

    def _failed(self, line: LogLine) -> None:
        if not self._reports or line.message in self._reports:
            self._reports.clear()
            # Valkey starts to download even after the master has refused it.
            was_refused = self.link.cause is not None and self.link.cause.fault in _REFUSALS
            if self.link.sync is None and not was_refused:
                self.link.blame(line)
                self.link.sync_failed(line)
        self._reports.append(line.message)
        self.link.broke(line)

    def _received(self, line: LogLine) -> None:
        self.link.up = False
        self.link.sync_finished(line)
        self._rejections = None
        self._reports.clear()

    def _resumed(self, line: LogLine) -> None:
        # A two-channel full sync resumes on one channel while the other carries the snapshot.
        if self.link.sync is None:
            self.link.resumed(line)

    def _streaming(self, line: LogLine) -> None:
        if not self.link.up:
            self._resumed(line)

    def _fault(
        self, fault: str | None, hints: Hints, pods: PodList
    ) -> tuple[str | None, list[Quote]]:
        """The address that it connects to can settle what the error leaves open."""
        master = self._master or ""
        host = split_address(master)[0]
        # Only a cluster gives a replica these.
        if master == ":0" or master.startswith("?:"):
            return "no_address", []
        if fault in (*_OPEN_FAULTS, "name_not_resolved") and why_unusable(master, None):
            return "unusable_master", []
        if fault == "name_not_resolved" and ip_of(host):
            fault = "network"
        if fault in _OPEN_FAULTS and is_own(master, self._address, self._port):
            return "follows_itself", []
        if (
            fault == "upstream_has_no_master"
            and self._attempt
            and is_name_of(master, self._attempt.label)
        ):
            return "follows_itself", []
        if fault in _OPEN_FAULTS and master in hints and not is_masked(master):
            hint, line = hints[master]
            attempt = self._attempt or line
            if not above(elapsed(attempt, line) or elapsed(line, attempt), HINT_HOLDS):
                return hint, [line.quote]
        return "no_pod" if fault in _NOBODY_THERE and pods.lacks(master) else fault, []

    def deployments(
        self, name: str | None, end: LogLine, hints: Hints, pods: PodList
    ) -> Iterator[PastedDeployment]:
        deployment = PastedDeployment(0.0)
        master, replica = (
            deployment.name(self._master, "its master"),
            deployment.name(None, name or "this replica"),
        )
        link = self.link.tell(deployment, master, replica, end)
        if link.outage is not None and not link.outage.has_ended:
            fault, quotes = self._fault(link.outage.fault, hints, pods)
            link = replace(link, outage=replace(link.outage, fault=fault))
            quotes += [self._attempt.quote] if self._attempt else []
            deployment.lines["link_down"] = replace(
                deployment.lines["link_down"], by_name={replica: quotes}
            )
        if self._rejections is not None:
            link = replace(link, drift=Drift(rejected_writes=self._rejections.count))
            deployment.lines["replica_diverged"] = self._rejections.lines()
        yield deployment.close([replace(link, replica_sample=Sample(0.0, Info(), "replica"))])
