"""Counts what recurs in a log, in bounded memory."""

from collections import deque

from msgspec.structs import replace

from redismon.explain.log_lines import LogLine
from redismon.explain.provenance import Lines, TimeCovered
from redismon.explain.quotes import MOST_QUOTES, Quote
from redismon.explain.samples import LONGEST_LIFE
from redismon.facts.events import Event, EventKind
from redismon.facts.recurrence import latest_run

EVENTS_KEPT = 8


def elapsed(first: LogLine, last: LogLine) -> float | None:
    if first.time is None or last.time is None or bool(first.date) != bool(last.date):
        return None
    return last.time - first.time if 0 <= last.time - first.time < LONGEST_LIFE else None


def are_near(first: LogLine, second: LogLine) -> bool:
    return TimeCovered(first.time, first.time).is_near(TimeCovered(second.time, second.time))


class LineTally:
    """A count of lines, with the first and the latest few of them."""

    def __init__(self, first: LogLine) -> None:
        self.first, self.last, self.count = first, first, 0
        self._early: list[Quote] = []
        self._late: deque[Quote] = deque(maxlen=MOST_QUOTES // 2)

    def add(self, line: LogLine, *context: LogLine | None) -> None:
        self.count += 1
        self.last = line
        for each in filter(None, (*context, line)):
            room = len(self._early) < MOST_QUOTES // 2
            (self._early if room else self._late).append(each.quote)

    def lines(self, *more: LogLine | None) -> Lines:
        quotes = [*self._early, *self._late, *(line.quote for line in more if line)]
        return Lines(quotes, self.first.date, period=TimeCovered(self.first.time, self.last.time))

    @property
    def span(self) -> float | None:
        return elapsed(self.first, self.last) or None


class LongestRun:
    """The longest run of an event, with runs told apart as the rules do."""

    def __init__(self, kind: EventKind, count: int, max_gap: float, quiet: float) -> None:
        self._kind, self._limits = kind, (count, max_gap, quiet)
        self._recent: list[Event] = []
        self._run: LineTally | None = None
        self.longest: LineTally | None = None
        self._end_of_longest: list[Event] = []

    def add(self, line: LogLine, *context: LogLine | None) -> None:
        before = self._recent[-1].time if self._recent else 0.0
        events = [*self._recent[1 - EVENTS_KEPT :], Event(self._kind, line.time or before, "")]
        self._recent = latest_run(events, *self._limits)
        if self._run is None or len(self._recent) == 1:
            self._run = LineTally(line)
        self._run.add(line, *context)
        if self.longest is None or self._run.count >= self.longest.count:
            self.longest, self._end_of_longest = self._run, self._recent

    def events(self, upstream: str, replica: str) -> tuple[Event, ...]:
        """The first stands for those that were not kept, too."""
        if self.longest is None:
            return ()
        first, *rest = (replace(e, node=upstream, replica=replica) for e in self._end_of_longest)
        count = self.longest.count - len(rest)
        return replace(first, count=count, first_time=self.longest.first.time), *rest
