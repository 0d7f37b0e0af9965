"""Counts what recurs in a log, in bounded memory."""

from collections import deque

from redismon.explain.claims import MOST_QUOTES, Quote
from redismon.explain.log_lines import Fact
from redismon.facts.events import Event, EventKind
from redismon.facts.recurrence import latest_run
from redismon.report.units import format_seconds


def elapsed(first: Fact, last: Fact) -> float | None:
    if first.time is None or last.time is None or bool(first.date) != bool(last.date):
        return None
    return last.time - first.time if last.time >= first.time else None


class Tally:
    """A count of lines, with the first and the latest few of them."""

    def __init__(self, first: Fact) -> None:
        self.first, self.last, self.count = first, first, 0
        self._early: list[Quote] = []
        self._late: deque[Quote] = deque(maxlen=MOST_QUOTES // 2)

    def add(self, fact: Fact, *context: Fact | None) -> None:
        self.count += 1
        self.last = fact
        for each in (*context, fact):
            if each is not None:
                room = len(self._early) < MOST_QUOTES // 2
                (self._early if room else self._late).append(each.quote)

    @property
    def quotes(self) -> list[Quote]:
        return [*self._early, *self._late]

    @property
    def span(self) -> float | None:
        return elapsed(self.first, self.last) or None

    @property
    def within(self) -> str:
        return f" in {format_seconds(self.span)}" if self.span and self.span >= 0.05 else ""


class Streak:
    """The longest run of an event, with runs told apart as the live rules do."""

    def __init__(self, kind: EventKind, count: int, max_gap: float, quiet: float) -> None:
        self._kind, self._count, self._max_gap, self._quiet = kind, count, max_gap, quiet
        self._recent: list[Event] = []
        self._run: Tally | None = None
        self._longest: Tally | None = None

    def add(self, fact: Fact, *context: Fact | None) -> None:
        before = self._recent[-1].time if self._recent else 0.0
        events = [*self._recent[-3:], Event(self._kind, fact.time or before, "")]
        self._recent = latest_run(events, self._count, self._max_gap, self._quiet)
        if self._run is None or len(self._recent) == 1:
            self._run = Tally(fact)
        self._run.add(fact, *context)
        if self._longest is None or self._run.count >= self._longest.count:
            self._longest = self._run

    def interrupt(self) -> None:
        self._recent = []

    @property
    def found(self) -> Tally | None:
        return self._longest if self._longest and self._longest.count >= self._count else None
