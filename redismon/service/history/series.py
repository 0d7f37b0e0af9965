"""A link's lag and buffer during an incident, in a bounded number of points."""

import math
from collections.abc import Iterable
from itertools import groupby

from redismon.facts.unknown import known
from redismon.output.trends import Trends
from redismon.report.history import Point
from redismon.report.result import LinkReport

MOST_POINTS = 240
FINEST_STEP = 1.0


class Track:
    """It grows coarser rather than longer, and keeps the peaks."""

    def __init__(self, points: Iterable[Point] = ()) -> None:
        self.points: list[Point] = []
        self._step = FINEST_STEP
        for point in points:
            self.add(point)

    def add(self, point: Point) -> None:
        points = self.points
        if points and self._slot(point) <= self._slot(points[-1]):
            points[-1] = _worst([points[-1], point])
        else:
            points.append(point)
        while len(self.points) > MOST_POINTS:
            self._step *= 2
            self.points = [_worst(list(run)) for _, run in groupby(self.points, self._slot)]

    def _slot(self, point: Point) -> float:
        return point.time // self._step


def _worst(points: list[Point]) -> Point:
    columns = zip(*((p.lag_seconds, p.lag_bytes, p.buffer_bytes) for p in points), strict=True)
    return Point(points[0].time, *(max(known(*column), default=None) for column in columns))


def point_of(link: LinkReport, time: float) -> Point:
    return Point(
        round(time, 1), *map(_short, (link.lag_seconds, link.lag_bytes, link.buffer_bytes))
    )


def recent_points(trends: Trends, link: LinkReport, noted_at: float) -> list[Point]:
    """`noted_at` is the time of the latest report that the trends have seen."""
    lag, buffer = trends.lag(link), trends.buffer(link)
    first = noted_at // lag.step - len(lag.values) + 1
    points = []
    for number, (behind, held) in enumerate(zip(lag.values, buffer.values, strict=True)):
        values = {f"lag_{lag.unit}": _short(behind), "buffer_bytes": _short(held)}
        points.append(Point((first + number) * lag.step, **values))
    return points


def _short(value: float | None) -> float | None:
    return round(value, 2) if value is not None and math.isfinite(value) else None
