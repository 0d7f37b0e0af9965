"""The shapes of the page: a shard's tree, and a trend's chart."""

import math
from collections import Counter
from collections.abc import Mapping
from itertools import groupby
from typing import Literal, NamedTuple

from redismon.output.tree import Row, Shard, trouble_of
from redismon.output.trends import Trend
from redismon.report.result import DeploymentReport, Prediction, Severity
from redismon.web.page.search import Search

LARGEST_SHARD = 24  # rows
DEEPEST_FORK = 4
CHART_WIDTH, CHART_HEIGHT = 120, 30
SHORTEST_CHART = 12  # steps

# What is drawn in one column left of a node: a line that passes by, none, or the fork to the node.
Guide = Literal["trunk", "blank", "fork", "end"]


class Placed(NamedTuple):
    row: Row
    guides: tuple[Guide, ...]
    # The line does not come from the row's own upstream, so the words must name it.
    detached: bool


class ShardView(NamedTuple):
    deployment: DeploymentReport
    rows: Shard
    marks: Mapping[str, Severity]
    trouble: int

    @property
    def size(self) -> int:
        return min(len(self.rows), LARGEST_SHARD)

    @property
    def failover(self) -> Prediction | None:
        """Of a master that answers and has anything to fail over to."""
        root = self.rows[0]
        found = (each for each in self.deployment.failovers if each.master == root.address)
        prediction = next(found, None) if root.node and root.node.up else None
        return (
            prediction
            if prediction and (prediction.tie or prediction.manager != "nobody")
            else None
        )

    def placed(self, search: Search) -> list[Placed]:
        """An only replica hangs straight below its upstream; several fork off a trunk."""
        root, *others = self.rows
        if len(self.rows) > LARGEST_SHARD:
            others.sort(key=lambda r: (not search.finds(r.address), -trouble_of(r, self.marks)))
            return _fanned(root, others[: LARGEST_SHARD - 1])
        to_come = Counter(row.link.upstream for row in others if row.link)
        forks = {upstream for upstream, count in to_come.items() if count > 1}
        beside: dict[str, tuple[Guide, ...]] = {root.address: ()}
        placed = [Placed(root, (), False)]
        for row in others:
            assert row.link is not None
            upstream = row.link.upstream
            guides = below = beside[upstream]
            if upstream in forks:
                to_come[upstream] -= 1
                guides = (*guides, "fork" if to_come[upstream] else "end")
                below = (*below, "trunk" if to_come[upstream] else "blank")
            if len(guides) > DEEPEST_FORK:
                return _fanned(root, others)
            beside.setdefault(row.address, below)
            placed.append(Placed(row, guides, False))
        return placed


def _fanned(root: Row, others: list[Row]) -> list[Placed]:
    placed = [Placed(root, (), False)]
    for row in others:
        detached = row.link is not None and row.link.upstream != root.address
        placed.append(Placed(row, ("end" if row is others[-1] else "fork",), detached))
    return placed


class Chart(NamedTuple):
    line: str  # SVG path data
    area: str
    peak: str
    seconds: float


def chart_of(trend: Trend) -> Chart | None:
    """The latest value is at the right edge. An unknown stretch is left empty."""
    peak, scale, count = trend.peak, trend.scale, len(trend.values)
    if peak is None:
        return None
    steps = max(count, SHORTEST_CHART)
    pitch = CHART_WIDTH / steps
    line = area = ""
    numbered = enumerate(trend.values, start=steps - count + 1)
    for unknown, run in groupby(numbered, key=lambda point: math.isnan(point[1])):
        if unknown:
            continue
        points = [(n * pitch, round((1 - max(v, 0) / scale) * CHART_HEIGHT)) for n, v in run]
        points.insert(0, (points[0][0] - pitch, points[0][1]))
        # Of a level stretch only the ends are needed, which keeps a healthy page small.
        levels = (list(level) for _, level in groupby(points, key=lambda point: point[1]))
        corners = (point for level in levels for point in dict.fromkeys((level[0], level[-1])))
        path = "M" + " ".join(f"{x:.0f},{y}" for x, y in corners)
        line += path
        area += f"{path}V{CHART_HEIGHT}H{points[0][0]:.0f}Z"
    return Chart(line, area, trend.describe(peak), steps * trend.step)
