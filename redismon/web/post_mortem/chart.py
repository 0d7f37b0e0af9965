"""An incident's charts. All share one time axis, on which the incident itself is marked."""

from collections.abc import Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from redismon.facts.unknown import known
from redismon.output.post_mortem import StoryLink
from redismon.output.trends import Trend
from redismon.report.history import IncidentRecord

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


class Chart(NamedTuple):
    title: str
    line: str  # SVG path data
    area: str
    peak: str | None
    top: str  # the value at the upper edge


def charts_of(link: StoryLink, axis: Axis) -> list[Chart]:
    in_seconds = len(known(*link.lag_seconds)) >= len(known(*link.lag_bytes))
    lags = link.lag_seconds if in_seconds else link.lag_bytes
    return [
        _chart("Lag", link.times, lags, "seconds" if in_seconds else "bytes", axis),
        _chart("Buffer", link.times, link.buffer_bytes, "bytes", axis),
    ]


def _chart(
    title: str,
    times: Sequence[float],
    values: Sequence[float | None],
    unit: Literal["seconds", "bytes"],
    axis: Axis,
) -> Chart:
    """A value holds until the next point. An unknown stretch is left empty."""
    trend = Trend(known(*values), 0.0, unit)
    scale, line, area = trend.scale, "", ""
    steps = zip(times, [*times[1:], axis.end], values, strict=False)
    for is_unknown, run in groupby(steps, key=lambda step: step[2] is None):
        if not is_unknown:
            levels = [
                (axis.x(start), axis.x(end), round((1 - max(value or 0, 0) / scale) * HEIGHT, 1))
                for start, end, value in run
            ]
            left, _, first = levels[0]
            path = f"M{left:g},{first:g}" + "".join(f"V{y:g}H{x:g}" for _, x, y in levels)
            line, area = line + path, f"{area}{path}V{HEIGHT}H{left:g}Z"
    peak = None if trend.peak is None else trend.describe(trend.peak)
    return Chart(title, line, area, peak, trend.describe(scale))
