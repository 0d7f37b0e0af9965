"""Deals the lines of one or more logs to the servers that wrote them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise

from redismon.explain.claims import Claim
from redismon.explain.conditions import Conditions
from redismon.explain.disk_log import DiskLog
from redismon.explain.log_lines import Fact
from redismon.explain.master_log import MasterLog
from redismon.explain.messages import Sign
from redismon.explain.replica_log import ReplicaLog

MOST_SERVERS = 256
HELD_BACK = 5000  # lines looked at to tell whether a log runs from newest to oldest
CLOCKS_DIFFER = 2.0
LEAP_YEAR = 366 * 86400.0
_FEBRUARY_ENDS = 68_169_600.0  # 29 February of the year that stands in for an unknown one


class ServerLog:
    def __init__(self, first: Fact, name: str | None) -> None:
        self.name, self.last = name, first
        self.years = 0.0
        self.disk, master, conditions = DiskLog(), MasterLog(), Conditions()
        self._capped = master, conditions
        self._readers = ReplicaLog(), master, self.disk, conditions
        self._handlers: dict[Sign, list[Callable[[Fact], None]]] = defaultdict(list)
        for reader in self._readers:
            for sign, handler in reader.handlers.items():
                self._handlers[sign].append(handler)

    @property
    def left_out(self) -> bool:
        return any(reader.left_out for reader in self._capped)

    def continues_with(self, fact: Fact, slack: float = CLOCKS_DIFFER) -> bool:
        time, last = self._time_of(fact), self.last.time
        return time is None or last is None or time >= last - slack

    def _time_of(self, fact: Fact) -> float | None:
        """Without a year: New Year moves the clock on, and a leap day is never assumed."""
        if fact.time is None or fact.date:
            return fact.time
        time = fact.time + self.years - 86400 * (fact.time >= _FEBRUARY_ENDS + 86400)
        new_year = self.last.time and not self.last.date and time < self.last.time - LEAP_YEAR / 2
        return time + LEAP_YEAR - 86400 if new_year else time

    def take(self, fact: Fact) -> None:
        if fact.time is not None:
            time = self._time_of(fact) or 0.0
            self.years += (LEAP_YEAR - 86400) * (time - fact.time - self.years > LEAP_YEAR / 2)
            fact.time, self.last = time, fact
        if fact.message is not None:
            for handler in self._handlers[fact.message.sign]:
                handler(fact)

    def claims(self) -> Iterator[Claim]:
        for reader in self._readers:
            yield from reader.claims(self.name, self.last)


class Logs:
    def __init__(self) -> None:
        self.lines = 0
        self.understood = 0
        self.left_out = False
        self._servers: list[ServerLog] = []
        self._finished: list[Claim] = []
        self._by_process: dict[tuple[str | None, str | None], ServerLog] = {}
        self._latest: dict[str | None, ServerLog] = {}  # by label
        self._held: list[Fact] | None = []

    def add(self, fact: Fact) -> None:
        self.lines += 1
        self.understood += fact.message is not None
        if self._held is None:
            self._server(fact).take(fact)
        else:
            self._held.append(fact)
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
        steps = [b - a for a, b in pairwise(fact.time for fact in held if fact.time)]
        if sum(step < 0 for step in steps) > 2 * sum(step > 0 for step in steps) + 1:
            held.reverse()
        for fact in held:
            self._server(fact).take(fact)

    def _server(self, fact: Fact) -> ServerLog:
        key = fact.label, fact.pid
        server, latest = self._by_process.get(key), self._latest.get(fact.label)
        if latest is not None and server is None:
            child = latest.disk.child
            if fact.pid is None or fact.role == "C" or (child and child.about == fact.pid):
                server = latest
            if server is not None and not _is_start(fact) and fact.pid is not None:
                return server
            # A new process takes over its predecessor's story.
            if _is_start(fact) and latest.continues_with(fact, slack=0.0):
                server = latest
        if server is None or not server.continues_with(fact):
            server = self._new_server(fact)
        if len(self._by_process) > 16 * MOST_SERVERS:
            self._by_process.clear()
            self._latest.clear()
        self._by_process[key] = self._latest[fact.label] = server
        return server

    def _new_server(self, fact: Fact) -> ServerLog:
        if len(self._servers) >= MOST_SERVERS:
            self.left_out = True
            oldest = self._servers.pop(0)
            self._finished += oldest.claims()
            del self._finished[MOST_SERVERS:]
            self._by_process = {k: s for k, s in self._by_process.items() if s is not oldest}
            self._latest = {k: s for k, s in self._latest.items() if s is not oldest}
        self._servers.append(ServerLog(fact, fact.label or _writer_of(fact.quote.file)))
        return self._servers[-1]

    def claims(self) -> Iterator[Claim]:
        yield from self._finished
        for server in self._servers:
            self.left_out |= server.left_out
            yield from server.claims()


def _is_start(fact: Fact) -> bool:
    return fact.message is not None and fact.message.sign is Sign.STARTED


def _writer_of(file: str) -> str | None:
    return f"the server of {file}" if file else None
