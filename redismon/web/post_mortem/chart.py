"""An incident's charts. All share one time axis, on which the incident itself is marked."""

import math
from collections.abc import Sequence
from itertools import groupby, pairwise
from time import gmtime, strftime
from typing import NamedTuple

from redismon.facts.unknown import known
from redismon.output.post_mortem_types import StoryLink
from redismon.output.trends import Trend, Unit
from redismon.report.history import IncidentRecord
from redismon.web.chart import Chart, draw

WIDTH, HEIGHT = 600, 100
MOST_TICKS = 4  # their labels fit on a phone
TICK_STEPS = (5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400)
AFTERMATH = 60.0  # an alert can be held for much longer, which would squeeze the fault


class Axis(NamedTuple):
    start: float
    end: float

    @classmethod
    def of(cls, record: IncidentRecord) -> "Axis":
        times = [point.time for series in record.series for point in series.points[:1]]
        start = min([record.fault_began_at, *times])
        last_news = max([record.fault_ended_at, *(event.time for event in record.events)])
        end = min(record.ended_at or record.seen_at, last_news + AFTERMATH)
        return cls(start, max(end, start + 1))

    def ticks(self) -> list[tuple[float, str]]:
        """Round times, each with its place and its label. None is so near an edge as to be cut."""
        length = self.end - self.start
        days = math.ceil(length / MOST_TICKS / 86400) * 86400
        step = next((each for each in TICK_STEPS if length / each <= MOST_TICKS), days)
        form = "%H:%M:%S" if step < 60 else "%H:%M" if step < 86400 else "%b %d"
        moments = range(math.ceil(self.start / step) * step, math.ceil(self.end), step)
        ticks = ((self.x(each), strftime(form, gmtime(each))) for each in moments)
        return [tick for tick in ticks if 0.08 < tick[0] / WIDTH < 0.92]

    def box(self, start: float, end: float) -> tuple[float, float]:
        """Its left edge and its width, which is enough to be seen."""
        return self.x(start), max(round(self.x(end) - self.x(start), 1), 2)

    def x(self, time: float) -> float:
        share = (time - self.start) / (self.end - self.start)
        return round(min(max(share, 0), 1) * WIDTH, 1)


class Plot(NamedTuple):
    chart: Chart
    gaps: list[tuple[float, float]]  # the left edge and the width of each stretch without data


def charts_of(link: StoryLink, axis: Axis) -> dict[str, Plot]:
    """By title."""
    edges = [*map(axis.x, link.times), WIDTH]

    def chart(values: Sequence[float | None], unit: Unit) -> Plot:
        trend = Trend([math.nan if v is None else v for v in values], 0.0, unit)
        spans = zip(pairwise([0.0, *edges]), [None, *values], strict=True)
        runs = (list(run) for unknown, run in groupby(spans, lambda e: e[1] is None) if unknown)
        gaps = ((run[0][0][0], run[-1][0][1]) for run in runs)
        return Plot(draw(trend, edges, HEIGHT), [(a, round(b - a, 1)) for a, b in gaps if b > a])

    in_seconds = len(known(*link.lag_seconds)) >= len(known(*link.lag_bytes))
    lag = chart(link.lag_seconds, "seconds") if in_seconds else chart(link.lag_bytes, "bytes")
    return {"Lag": lag, "Buffer": chart(link.buffer_bytes, "bytes")}
