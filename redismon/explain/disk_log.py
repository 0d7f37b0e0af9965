"""What a log says of saves, rewrites and delayed fsyncs."""

from collections import Counter, deque
from collections.abc import Callable, Iterator

from redismon.explain.log_lines import LogLine
from redismon.explain.messages.signs import Sign
from redismon.explain.scene import Lines, Scene
from redismon.explain.streak import Tally, elapsed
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
        self._delays: Tally | None = None
        self._delays_during: Counter[str | None] = Counter()
        self.handlers: dict[Sign, Callable[[LogLine], None]] = {
            Sign.STARTED: self._forget,
            Sign.CHILD_ENDED: self._forget,
            Sign.NEEDS_ALL: self._sync_asked,
            Sign.SAVING: self._begun,
            Sign.REWRITING: self._begun,
            Sign.CHILD_KILLED: self._ended,
            Sign.BROKE: self._outcome,
            Sign.MENDED: self._outcome,
            Sign.FSYNC_DELAYED: self._delayed,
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
        self._delays = self._delays or Tally(line)
        self._delays.add(line, self.child)
        self._delays_during[_job_of(self.child) if self.child else None] += 1

    def scenes(self, name: str | None, end: LogLine) -> Iterator[Scene]:
        """A log covers days, so the rules are shown the worst moments of it."""
        delays = self._delay_events()
        if self._delays is not None:
            yield _scene(name, "fsync_stall", self._delays.lines(), Info(aof_enabled=True), delays)
        if self.child is not None and (running := elapsed(self.child, end)):
            info = Info(rdb_bgsave_in_progress=True, rdb_current_bgsave_time_sec=int(running))
            if _job_of(self.child) != "BGSAVE":
                info = Info(aof_rewrite_in_progress=True, aof_current_rewrite_time_sec=int(running))
            yield _scene(name, "bgsave_stall", Lines([self.child.quote], self.child.date), info, [])
        (_, longest), (_, busiest) = self._longest, self._busiest
        for saves in [busiest] if longest and longest[0] in busiest else [longest, busiest]:
            if saves:
                quotes = [line.quote for _, *lines in saves for line in lines]
                events = [*delays, *(event for event, _, _ in saves)]
                yield _scene(name, "bgsave_stall", Lines(quotes, saves[0][1].date), Info(), events)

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
    return "BGSAVE" if start.message and start.message.sign is Sign.SAVING else "AOF rewrite"


def _scene(name: str | None, rule: str, lines: Lines, info: Info, events: list[Event]) -> Scene:
    scene = Scene(0.0)
    history = with_events(History(), events)
    scene.add(scene.name(None, name), current=Sample(0.0, info, None), history=history)
    scene.lines[rule] = lines
    return scene.close()
