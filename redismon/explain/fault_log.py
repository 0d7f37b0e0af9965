"""Faults that one log line begins and another ends."""

import re
from collections.abc import Callable, Iterator
from typing import get_args

from msgspec.structs import replace

from redismon.explain.diagnoses.row import LoggedCause
from redismon.explain.faults.row import FaultKind
from redismon.explain.log_lines import LogLine
from redismon.explain.logged_fault import LoggedFault, Recovery
from redismon.explain.messages.kinds import LogMessageKind
from redismon.explain.runs import LineTally, are_near, elapsed
from redismon.explain.stated import cause_in, stated_in
from redismon.facts.sample import Role
from redismon.facts.unknown import below

MOST_FAULTS = 256
_KINDS: dict[str, FaultKind] = {kind: kind for kind in get_args(FaultKind)}
_OUTLAST_A_RESTART = (
    *("crash", "sigkill", "start", "stopped_early", "load_cut", "load_died"),
    *("lagging", "aof_cut", "unanswered", "false_master", "early_backlog"),
    *("break_in", "foreign_code"),
)
# A server that accepts connections is past these.
_OF_A_START = ("unanswered", "loading", "load_cut", "load_died")
_END_A_LOAD = ("start", "crash", "sigkill", "load_cut")
_ERROR_CODE = re.compile(r"(?:MISCONF|OOM|NOREPLICAS|LOADING|DENIED|BUSY|CLUSTERDOWN|ERR) ")
SHORT_LIFE = 300.0  # seconds; a probe or a start timeout strikes within this long


class FaultRun(LineTally):
    kind: FaultKind | None = None
    ended: LogLine | None = None
    recovery: Recovery | None = None
    cause: LoggedCause | None = None
    reason: LogLine | None = None  # the line that states it
    is_of_an_earlier_start = False
    target: str | None = None
    role: Role | None = None
    number: int | None = None
    bytes: int | None = None

    def end(self, line: LogLine, recovery: Recovery) -> None:
        if self.ended is None:
            self.ended, self.recovery = line, recovery

    def explain(self, cause: LoggedCause | None, line: LogLine) -> None:
        old = self.cause
        if cause is None:
            is_better = old is None and self.reason is None and bool(stated_in(line))
        elif old is None or self.is_of_an_earlier_start:
            is_better = True
        else:
            # The line that gives up on the DB has a leftover error, and follows the true one.
            is_leftover = line.words.startswith("Fatal error loading")
            is_better = cause.vagueness <= old.vagueness and not is_leftover
        if is_better:
            keeps_its_words = cause is old and self.reason and not stated_in(line)
            self.reason = self.reason if keeps_its_words else line
            self.cause, self.is_of_an_earlier_start = cause, False

    def fault(self, kind: FaultKind, about: str | None, *more: LogLine | None) -> LoggedFault:
        lines = replace(self.lines(self.ended, self.reason, *more), stated=stated_in(self.reason))
        return LoggedFault(
            kind,
            about,
            self.cause,
            lines,
            recovery=self.recovery,
            count=self.number,
            bytes=self.bytes,
            target=self.target,
            is_a_reply=self.last.pid is None and _ERROR_CODE.match(self.last.words) is not None,
            role=self.role,
        )


class FaultLog:
    def __init__(self) -> None:
        self._runs: dict[tuple[FaultKind, str | None], FaultRun] = {}
        self.left_out = False
        self._child: str | None = None  # its process id
        self._crashed: FaultKind = "crash"  # who writes the present bug report
        self._start: LogLine | None = None
        self._is_ready = True
        self.load: LogLine | None = None  # the start of the load under way, at its own start
        self._promotion: LogLine | None = None
        self._got_sigterm = False
        self._early_stop: LogLine | None = None
        self.handlers: dict[LogMessageKind, Callable[[LogLine], None]] = {
            LogMessageKind.BROKE: self._broke,
            LogMessageKind.MENDED: self._mended,
            LogMessageKind.UNSAVED: self._unsaved,
            LogMessageKind.STARTED: self._restarted,
            LogMessageKind.LOADING: self._loading,
            LogMessageKind.STOPPING: self._stopping,
            LogMessageKind.SAVING: self._forked,
            LogMessageKind.REWRITING: self._forked,
            LogMessageKind.SERVED: self._has_replica,
            LogMessageKind.PROMOTED: self._settled,
            LogMessageKind.REPOINTED: self._settled,
            LogMessageKind.RESUMED: self._settled,
            LogMessageKind.RECEIVED: self._settled,
            LogMessageKind.BACKLOG_FREED: self._backlog_freed,
            LogMessageKind.LEFT_BEHIND: self._left_behind,
        }

    def begin(self, kind: FaultKind, about: str | None, line: LogLine) -> FaultRun:
        if (kind, about) not in self._runs and len(self._runs) >= MOST_FAULTS:
            self.left_out = True
            del self._runs[next(iter(self._runs))]
        run = self._runs.get((kind, about))
        if run is None or not are_near(run.last, line):
            run = self._runs[kind, about] = FaultRun(line)
        run.add(line)
        if run.recovery == "recovered":
            run.cause = run.reason = None
        run.kind, run.ended, run.recovery = kind, None, None
        if line.role != "C":
            run.role = "master" if line.role == "M" else None
        return run

    def end(self, kind: FaultKind, about: str | None, line: LogLine) -> None:
        if run := self._runs.get((kind, about)):
            run.end(line, "recovered")

    def _broke(self, line: LogLine) -> None:
        if line.topic in _END_A_LOAD:
            self.load = None
        kind, given = _KINDS[line.topic], line.message and line.message.cause
        if kind == "child_crash" and self._crashed == "crash":
            # The stack shows it, where the process id did not.
            self._crashed = kind
            if report := self._runs.pop(("crash", None), None):
                self._runs[kind, None] = report
        run = self.begin(self._whose_crash(line) if kind == "crash" else kind, line.about, line)
        if "MISCONF" in line.quote.text:
            run.role = "master"  # it has refused a write
        if kind == "unanswered":
            run.target = line.about
        if kind != "full_disk":
            before = cause_in(line.before.words) if line.before else None
            cause = given or cause_in(line.words) or before
            run.explain(cause, line)
            # A later save that succeeds ends the failure, and not the break-in.
            if cause is not None and cause.of == "break_in":
                self.begin("break_in", None, line).explain(cause, line)

    def _loading(self, line: LogLine) -> None:
        if not self._is_ready:
            self.load = self.load or line

    def _forked(self, line: LogLine) -> None:
        self._child = line.about

    def _whose_crash(self, line: LogLine) -> FaultKind:
        """The first line of a bug report names no process."""
        if line.pid is not None:
            is_child = line.role == "C" or line.pid == self._child
            before, self._crashed = self._crashed, "child_crash" if is_child else "crash"
            heading = self._runs.get((before, None))
            if before != self._crashed and heading and heading.count == 1 and not heading.last.pid:
                del self._runs[before, None]
        return self._crashed

    def _stopping(self, line: LogLine) -> None:
        self.load = None
        self._got_sigterm |= "SIGTERM" in line.quote.text
        if line.time is None:
            return  # the signal handler logs no date, and the next line does
        start, self._start = self._start, None
        if start and self._got_sigterm and below(elapsed(start, line), SHORT_LIFE):
            # One may be a deliberate restart.
            if self._early_stop is not None:
                self.begin("stopped_early", None, self._early_stop).add(line, start)
            self._early_stop = line
        elif start:
            self._early_stop = None
            self.end("stopped_early", None, line)

    def _backlog_freed(self, line: LogLine) -> None:
        since = elapsed(self._promotion, line) if self._promotion else None
        if below(since, int(line.about or 0) / 2):
            self.begin("early_backlog", None, line).add(line, self._promotion)
        else:
            self.begin("no_backlog", None, line)

    def _has_replica(self, line: LogLine) -> None:
        self.end("no_backlog", None, line)

    def _mended(self, line: LogLine) -> None:
        self.end(_KINDS[line.topic], line.about, line)
        if line.topic == "save":
            self.end("child_crash", None, line)
        elif line.topic == "start":
            self.load, self._is_ready = None, True
            for kind, about in self._runs:
                if kind in _OF_A_START:
                    self.end(kind, about, line)

    def _unsaved(self, line: LogLine) -> None:
        self.begin("save", None, line).explain(cause_in(line.words), line)

    def _left_behind(self, line: LogLine) -> None:
        replica, *_, size = (line.about or "").split()
        self.begin("lagging", replica, line).bytes = int(size)

    def _settled(self, line: LogLine) -> None:
        self.load = None
        for kind in ("election", "masterdown"):
            self.end(kind, None, line)
        if line.message and line.message.kind is LogMessageKind.PROMOTED:
            self._promotion = line
            self.end("manual_failover", None, line)

    def _restarted(self, line: LogLine) -> None:
        if self.load is not None:
            self.begin("load_died", None, self.load).add(line)
        self.load, self._is_ready = None, False
        self._start, self._child, self._crashed = line, None, "crash"
        self._got_sigterm = False
        for (kind, _), run in self._runs.items():
            run.is_of_an_earlier_start = True
            if kind not in _OUTLAST_A_RESTART:
                run.end(line, "restarted")

    def faults(self) -> Iterator[LoggedFault]:
        return (run.fault(kind, about) for (kind, about), run in self._runs.items())
