"""Deals the lines of one or more logs to the servers that wrote them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain, combinations, count, pairwise

from msgspec.structs import replace

from redismon.explain.disk_log import DiskLog
from redismon.explain.fault_log import FaultLog
from redismon.explain.identities import Identities
from redismon.explain.identity_log import IdentityLog
from redismon.explain.load_errors import LoadErrors
from redismon.explain.log_lines import LogLine
from redismon.explain.logged_fault import LoggedFault
from redismon.explain.master_log import MasterLog
from redismon.explain.messages.kinds import LogMessageKind
from redismon.explain.nesting import Told, told_by
from redismon.explain.pod_list import PodList
from redismon.explain.provenance import Lines, Speaker, TimeCovered
from redismon.explain.public_master import PublicMaster
from redismon.explain.replica_log import Hints, ReplicaLog
from redismon.explain.runs import elapsed
from redismon.explain.sentinel_log import SentinelLog
from redismon.facts.logged import LinkFault
from redismon.facts.unknown import above, below

MOST_SERVERS = 256
SAME_MOMENT = 1.0  # seconds between a warning and the failure that it is the reason for
UNDONE_WITHIN = 30.0  # seconds
HELD_BACK = 5000  # lines looked at to tell whether a log runs from newest to oldest
CLOCKS_DIFFER = 2.0
LEAP_YEAR = 366 * 86400.0
_SAY_NOTHING = (LogMessageKind.HARMLESS, LogMessageKind.READ_FAILED, LogMessageKind.LOADING)
_FEBRUARY_ENDS = 68_169_600.0  # 29 February of the year that stands in for an unknown one


class ServerLog:
    def __init__(self, first: LogLine, name: str | None, number: int) -> None:
        self.name, self.first, self.last = name, first, first
        self._number, self._has_process = number, False
        self._unknown: LogLine | None = None  # the latest line, if it is an unknown warning
        self.years = 0.0
        self.disk, master, faults = DiskLog(), MasterLog(), FaultLog()
        self._capped, self._faults = (master, faults), faults
        self.identity = IdentityLog(faults)
        self.sentinel, self._replica = SentinelLog(faults, self.identity), ReplicaLog()
        self.is_sentinel = first.role == "X"
        self.is_unclaimed = _awaits_its_server(first) and not _is_start(first)
        self._master = master
        self._load_errors = LoadErrors()
        self._handlers: dict[LogMessageKind, list[Callable[[LogLine], None]]] = defaultdict(list)
        readers = master, self.disk, self.sentinel, self.identity, faults
        for reader in (self._replica, PublicMaster(faults), *readers):
            for kind, handler in reader.handlers.items():
                self._handlers[kind].append(handler)

    @property
    def left_out(self) -> bool:
        return any(reader.left_out for reader in self._capped)

    @property
    def ends_in_handshake(self) -> bool:
        return self._replica.is_connecting

    @property
    def ends_in_load(self) -> bool:
        return self._faults.load is not None

    def continues_with(self, line: LogLine, slack: float = CLOCKS_DIFFER) -> bool:
        time, last = self._time_of(line), self.last.time
        return time is None or last is None or time >= last - slack

    def _time_of(self, line: LogLine) -> float | None:
        """Without a year: New Year moves the clock on, and a leap day is never assumed."""
        if line.time is None or line.date:
            return line.time
        time = line.time + self.years - 86400 * (line.time >= _FEBRUARY_ENDS + 86400)
        new_year = self.last.time and not self.last.date and time < self.last.time - LEAP_YEAR / 2
        return time + LEAP_YEAR - 86400 if new_year else time

    def take(self, line: LogLine) -> None:
        self.is_unclaimed = self.is_unclaimed and _awaits_its_server(line)
        if line.date:
            self.last = line
        elif line.time is not None and (time := self._time_of(line)) is not None:
            self.years += (LEAP_YEAR - 86400) * (time - line.time - self.years > LEAP_YEAR / 2)
            line.time, self.last = time, line
        self._has_process |= line.pid is not None
        unknown, self._unknown = self._unknown, None
        if line.message is None:
            self._unknown = line if line.is_warning else None
        else:
            if unknown is not None and not above(elapsed(unknown, line), SAME_MOMENT):
                line.before = unknown
            self._handle(self._load_errors.sort(line, line.message))

    def _handle(self, lines: list[LogLine]) -> None:
        for line in lines:
            for handler in self._handlers[line.message.kind] if line.message else ():
                handler(line)

    @property
    def speaker(self) -> Speaker:
        name, log = self.name or ("this Sentinel" if self.is_sentinel else None), self._number
        if self._has_process:
            return Speaker(name, None, self.first.label, log)
        return Speaker(name, self.first.asked_at, self.first.label)

    def faults(self) -> Iterator[LoggedFault]:
        self._handle(self._load_errors.release())
        for fault in chain(self.sentinel.faults(), self._faults.faults()):
            asked = Speaker(address=self.first.asked_at)
            yield replace(fault, speaker=asked if fault.is_a_reply else self.speaker)

    def findings(self, hints: Hints, pods: PodList) -> Iterator[Told]:
        self._handle(self._load_errors.release())
        name, end = self.speaker.name, self.last
        for deployment in chain(
            self._replica.deployments(name, end, hints, pods),
            self._master.deployments(name, end),
            self.disk.deployments(name, end),
        ):
            yield from told_by(deployment, self.speaker)


class Logs:
    def __init__(self) -> None:
        self.lines = 0
        self.understood = 0
        self.left_out = False
        self._servers: list[ServerLog] = []
        self._numbers = count(1)
        self._finished: list[Told] = []
        self._finished_faults: list[LoggedFault] = []
        self._by_process: dict[tuple[str | None, str | None], ServerLog] = {}
        self._latest: dict[str | None, ServerLog] = {}  # by label
        self._held: list[LogLine] | None = []

    def add(self, line: LogLine) -> None:
        self.lines += 1
        self.understood += line.message is not None and line.message.kind not in _SAY_NOTHING
        if self._held is None:
            self._server(line).take(line)
        else:
            self._held.append(line)
            if len(self._held) >= HELD_BACK:
                self._release()

    def end_log(self) -> None:
        """What follows is another file, or another command's output."""
        self._release()
        self._held = []
        self._by_process.clear()
        self._latest.clear()

    def _release(self) -> None:
        held, self._held = self._held or [], None
        steps = [b - a for a, b in pairwise(line.time for line in held if line.time)]
        new_year = not all(line.date for line in held)  # without a year, it looks like a step back
        if sum(step < 0 for step in steps) > 2 * sum(step > 0 for step in steps) + new_year:
            held.reverse()
        for line in held:
            self._server(line).take(line)

    def _server(self, line: LogLine) -> ServerLog:
        # A server and its Sentinel are both process 1 in the containers of one pod.
        key = line.label, line.pid and line.pid + "X" * (line.role == "X")
        server, latest = self._by_process.get(key), self._latest.get(line.label)
        if latest is not None and line.role and latest.is_sentinel != (line.role == "X"):
            latest = None
        if server is None and line.role == "C":
            latest = self._parent_of(line) or latest
        if latest is not None and server is None:
            child = latest.disk.child
            if line.pid is None or line.role == "C" or (child and child.about == line.pid):
                server = latest
            if server is not None and not _is_start(line) and line.pid is not None:
                return server
            if latest.is_unclaimed:
                server = latest
            # A new process takes over its predecessor's story.
            if _is_start(line) and latest.continues_with(line, slack=0.0):
                server = latest
        if server is None or not server.continues_with(line):
            server = self._new_server(line)
        if len(self._by_process) > 16 * MOST_SERVERS:
            self._by_process.clear()
            self._latest.clear()
        self._by_process[key] = self._latest[line.label] = server
        return server

    def _parent_of(self, line: LogLine) -> ServerLog | None:
        """In mixed logs, the server that wrote last need not be the one that forked."""
        for server in reversed(self._servers):
            child = server.disk.child
            if child and (child.about, child.label, child.quote.file) == (
                line.pid,
                line.label,
                line.quote.file,
            ):
                return server
        return None

    def _new_server(self, line: LogLine) -> ServerLog:
        if len(self._servers) >= MOST_SERVERS:
            self.left_out = True
            oldest = self._servers.pop(0)
            self._finished += oldest.findings({}, PodList())
            self._finished_faults += oldest.faults()
            del self._finished[MOST_SERVERS:], self._finished_faults[MOST_SERVERS:]
            self._by_process = {k: s for k, s in self._by_process.items() if s is not oldest}
            self._latest = {k: s for k, s in self._latest.items() if s is not oldest}
        self._servers.append(
            ServerLog(line, line.label or _writer_of(line.quote.file), next(self._numbers))
        )
        return self._servers[-1]

    @property
    def ends_in_handshake(self) -> bool:
        return any(server.ends_in_handshake for server in self._servers)

    @property
    def ends_in_load(self) -> bool:
        return any(server.ends_in_load for server in self._servers)

    @property
    def sentinels(self) -> list[ServerLog]:
        return [server for server in self._servers if server.sentinel.masters]

    def faults(self, identities: Identities) -> Iterator[LoggedFault]:
        yield from self._finished_faults
        for server in self._servers:
            yield from server.faults()
        promoted = {
            at: line for each in self._servers for at, line in each.sentinel.promoted.items()
        }
        for server in self._servers:
            for address, line in server.sentinel.demoted.items():
                if (first := promoted.get(address)) and below(elapsed(first, line), UNDONE_WITHIN):
                    lines = Lines([first.quote, line.quote], line.date)
                    yield LoggedFault("promotion_undone", address, None, lines, server.speaker)
        for pair in combinations((each for each in self._servers if each.identity.own), 2):
            _compare_ids(*pair, identities)

    def findings(self, pods: PodList) -> Iterator[Told]:
        yield from self._finished
        hints: dict[str, tuple[LinkFault, LogLine]] = {}
        for log in (server.sentinel for server in self.sentinels):
            hints |= {at: ("listed_as_replica", line) for at, line in log.replicas.items()}
            hints |= {at: ("stale_address", line) for at, line in log.former_masters.items()}
        for server in self._servers:
            self.left_out |= server.left_out
            yield from server.findings(hints, pods)


def _compare_ids(one: ServerLog, other: ServerLog, identities: Identities) -> None:
    """A server keeps its id when it starts again, so only two that ran at once share one."""
    if not one.identity.own or not other.identity.own or not one.first.time or not other.first.time:
        return
    (kind, node_id, line), (_, other_id, other_line) = one.identity.own, other.identity.own
    overlap = TimeCovered(line.time, one.last.time).is_near(
        TimeCovered(other_line.time, other.last.time), 0
    )
    are_two_hosts = line.label and other_line.label and line.label != other_line.label
    if (
        node_id == other_id
        and line.quote.text != other_line.quote.text
        and (overlap or are_two_hosts)
    ):
        for server, quote in ((one, line.quote), (other, other_line.quote)):
            identities.see(kind, node_id, server.name or f"the one at line {quote.number}", quote)


def _is_start(line: LogLine) -> bool:
    return line.message is not None and line.message.kind is LogMessageKind.STARTED


def _awaits_its_server(line: LogLine) -> bool:
    """A child's line, or the heading of a bug report."""
    return line.role == "C" or (line.pid is None and line.topic == "crash")


def _writer_of(file: str) -> str | None:
    return f"the server of {file}" if file else None
