"""An incident's charts. All share one time axis, on which the incident itself is marked."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from redismon.facts.unknown import known
from redismon.output.post_mortem import StoryLink
from redismon.output.trends import Trend, Unit
from redismon.report.history import IncidentRecord
from redismon.web.chart import Chart, draw

WIDTH, HEIGHT = 600, 100


class Axis(NamedTuple):
    start: float
    end: float

    @classmethod
    def of(cls, record: IncidentRecord) -> "Axis":
        times = [point.time for series in record.series for point in series.points[:1]]
        start = min([record.started_at, *times])
        return cls(start, max(record.ended_at or record.seen_at, start + 1))

    def x(self, time: float) -> float:
        share = (time - self.start) / (self.end - self.start)
        return round(min(max(share, 0), 1) * WIDTH, 1)


def charts_of(link: StoryLink, axis: Axis) -> dict[str, Chart]:
    """By title."""
    edges = [*map(axis.x, link.times), WIDTH]

    def chart(values: Sequence[float | None], unit: Unit) -> Chart:
        return draw(Trend([math.nan if v is None else v for v in values], 0.0, unit), edges, HEIGHT)

    in_seconds = len(known(*link.lag_seconds)) >= len(known(*link.lag_bytes))
    lag = chart(link.lag_seconds, "seconds") if in_seconds else chart(link.lag_bytes, "bytes")
    return {"Lag": lag, "Buffer": chart(link.buffer_bytes, "bytes")}
