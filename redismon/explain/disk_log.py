"""What a log says of saves, rewrites and delayed fsyncs."""

from collections import Counter, deque
from collections.abc import Callable, Iterator

from redismon.explain.deployment import PastedDeployment
from redismon.explain.log_lines import LogLine
from redismon.explain.messages.kinds import LogMessageKind
from redismon.explain.provenance import Lines
from redismon.explain.runs import LineTally, elapsed
from redismon.facts.events import Event, EventKind
from redismon.facts.history import History
from redismon.facts.info import Info
from redismon.facts.sample import Sample
from redismon.rules.bgsave_stall import SAVES_COUNTED, busy_ratio
from redismon.tracking.history import with_events

Save = tuple[Event, LogLine, LogLine]  # with the lines that begin and end it


class DiskLog:
    def __init__(self) -> None:
        self.child: LogLine | None = None  # the start of the save or rewrite under way
        self._for_sync = False
        self._saves: deque[Save] = deque(maxlen=SAVES_COUNTED)
        self._longest: tuple[float, list[Save]] = 0.0, []
        self._busiest: tuple[float, list[Save]] = 0.0, []
        self._delays: LineTally | None = None
        self._delays_during: Counter[str | None] = Counter()
        self.handlers: dict[LogMessageKind, Callable[[LogLine], None]] = {
            LogMessageKind.STARTED: self._forget,
            LogMessageKind.CHILD_ENDED: self._forget,
            LogMessageKind.NEEDS_ALL: self._sync_asked,
            LogMessageKind.SAVING: self._begun,
            LogMessageKind.REWRITING: self._begun,
            LogMessageKind.CHILD_KILLED: self._ended,
            LogMessageKind.BROKE: self._outcome,
            LogMessageKind.MENDED: self._outcome,
            LogMessageKind.FSYNC_DELAYED: self._delayed,
        }

    def _forget(self, line: LogLine) -> None:
        self.child, self._for_sync = None, False

    def _sync_asked(self, line: LogLine) -> None:
        self._for_sync = True

    def _begun(self, line: LogLine) -> None:
        self.child = line

    def _outcome(self, line: LogLine) -> None:
        if line.topic in ("save", "rewrite"):
            self._ended(line)

    def _ended(self, line: LogLine) -> None:
        began, for_sync = self.child, self._for_sync
        took = elapsed(began, line) if began else None
        self._forget(line)
        if began is None or took is None or line.time is None:
            return
        save = Event(EventKind.SAVE_FINISHED, line.time, "", seconds=took), began, line
        if took > self._longest[0]:
            self._longest = took, [save]
        if not for_sync:
            self._saves.append(save)
            busy = busy_ratio([event for event, _, _ in self._saves])
            if busy is not None and busy >= self._busiest[0]:
                self._busiest = busy, list(self._saves)

    def _delayed(self, line: LogLine) -> None:
        self._delays = self._delays or LineTally(line)
        self._delays.add(line, self.child)
        self._delays_during[_job_of(self.child) if self.child else None] += 1

    def deployments(self, name: str | None, end: LogLine) -> Iterator[PastedDeployment]:
        """A log covers days, so the rules are shown the worst moments of it."""
        delays = self._delay_events()
        if self._delays is not None:
            yield _deployment(
                name, "fsync_stall", self._delays.lines(), Info(aof_enabled=True), delays
            )
        if self.child is not None and (running := elapsed(self.child, end)):
            info = Info(rdb_bgsave_in_progress=True, rdb_current_bgsave_time_sec=int(running))
            if _job_of(self.child) != "BGSAVE":
                info = Info(aof_rewrite_in_progress=True, aof_current_rewrite_time_sec=int(running))
            yield _deployment(
                name, "bgsave_stall", Lines([self.child.quote], self.child.date), info, []
            )
        (_, longest), (_, busiest) = self._longest, self._busiest
        for saves in [busiest] if longest and longest[0] in busiest else [longest, busiest]:
            if saves:
                quotes = [line.quote for _, *lines in saves for line in lines]
                events = [*delays, *(event for event, _, _ in saves)]
                yield _deployment(
                    name, "bgsave_stall", Lines(quotes, saves[0][1].date), Info(), events
                )

    def _delay_events(self) -> list[Event]:
        if self._delays is None:
            return []
        first, last = self._delays.first.time, self._delays.last.time
        kind, time = EventKind.FSYNC_DELAYED, 0.0 if last is None else last
        return [
            Event(kind, time, "", during=job, count=count, first_time=self._delays.span and first)
            for job, count in self._delays_during.items()
        ]


def _job_of(start: LogLine) -> str:
    return (
        "BGSAVE" if start.message and start.message.kind is LogMessageKind.SAVING else "AOF rewrite"
    )


def _deployment(
    name: str | None, rule: str, lines: Lines, info: Info, events: list[Event]
) -> PastedDeployment:
    deployment = PastedDeployment(0.0)
    history = with_events(History(), events)
    deployment.add(deployment.name(None, name), current=Sample(0.0, info, None), history=history)
    deployment.lines[rule] = lines
    return deployment.close()
