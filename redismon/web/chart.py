"""The SVG paths of a chart, for the status page and for an incident's page."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from redismon.output.trends import Trend


class Chart(NamedTuple):
    line: str  # SVG path data
    area: str
    peak: str | None
    top: str  # the value at the upper edge


def draw(trend: Trend, edges: Sequence[float], height: int) -> Chart:
    """Each value holds from its edge to the next one. An unknown stretch is left empty."""
    peak, scale, line, area = trend.peak, trend.scale, "", ""
    for is_unknown, run in groupby(_spans(trend.values, edges), key=lambda s: math.isnan(s[0])):
        if is_unknown:
            continue
        points = [(x, round((1 - max(value, 0) / scale) * height)) for value, xs in run for x in xs]
        # Of a level stretch only the ends are needed, which keeps a healthy page small.
        levels = (list(level) for _, level in groupby(points, key=lambda point: point[1]))
        corners = (point for level in levels for point in dict.fromkeys((level[0], level[-1])))
        path = "M" + " ".join(f"{x},{y}" for x, y in corners)
        line += path
        area += f"{path}V{height}H{points[0][0]}Z"
    return Chart(line, area, None if peak is None else trend.describe(peak), trend.describe(scale))


def _spans(
    values: Sequence[float], edges: Sequence[float]
) -> Iterator[tuple[float, tuple[int, int]]]:
    """Equal values in a row are one span. Most of a healthy chart is that."""
    start = 0
    for value, same in groupby(values):
        end = start + len(list(same))
        yield value, (round(edges[start]), round(edges[end]))
        start = end
