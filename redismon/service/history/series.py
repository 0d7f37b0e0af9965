"""A link's lag and buffer during an incident, in a bounded number of points."""

import math
from collections.abc import Iterable

from redismon.output.downsampling import Downsampler
from redismon.output.trends import Trends
from redismon.report.history import LinkPoint
from redismon.report.result import LinkReport

MOST_POINTS = 240
FINEST_STEP = 1.0


class Track:
    """It grows coarser rather than longer, and keeps the peaks."""

    def __init__(self, points: Iterable[LinkPoint] = ()) -> None:
        self._peaks = Downsampler(3, FINEST_STEP, MOST_POINTS)
        for point in points:
            self.add(point)

    def add(self, point: LinkPoint) -> None:
        self._peaks.add(point.time, (point.lag_seconds, point.lag_bytes, point.buffer_bytes))

    def points(self) -> tuple[LinkPoint, ...]:
        return tuple(LinkPoint(time, *map(_short, rest)) for time, *rest in self._peaks.points())


def point_of(link: LinkReport, time: float) -> LinkPoint:
    return LinkPoint(round(time, 1), link.lag_seconds, link.lag_bytes, link.buffer_bytes)


def recent_points(trends: Trends, link: LinkReport, noted_at: float) -> list[LinkPoint]:
    """`noted_at` is the time of the latest report that the trends have seen."""
    lag, buffer = trends.lag(link), trends.buffer(link)
    first = noted_at // lag.step - len(lag.values) + 1
    points = []
    for number, (behind, held) in enumerate(zip(lag.values, buffer.values, strict=True)):
        values = {f"lag_{lag.unit}": _short(behind), "buffer_bytes": _short(held)}
        points.append(LinkPoint((first + number) * lag.step, **values))
    return points


def _short(value: float) -> float | None:
    return None if math.isnan(value) else round(value, 2)
