"""The shapes and colours of a shard's tree."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from redismon.output.tree import ShardRows, TreeRow, marks_of, shards_of, trouble_of
from redismon.output.wording import badge_of
from redismon.report.result import DeploymentReport, LinkReport, Prediction, Severity
from redismon.report.sentinels import SentinelGroup
from redismon.web.page.search import Search

LARGEST_SHARD = 24  # rows
DEEPEST_FORK = 4
_LINK_TONES = {
    "down": "critical",
    "missing": "critical",
    "syncing": "warning",
    "unknown": "unknown",
}

# What is drawn in one column left of a node: a line that passes by, none, or the fork to the node.
Guide = Literal["trunk", "blank", "fork", "end"]


class Placed(NamedTuple):
    row: TreeRow
    guides: tuple[Guide, ...]
    # The line does not come from the row's own upstream, so the words must name it.
    detached: bool


class Tones:
    """The colour of each box and line of a deployment. Only what is known to be well is `ok`."""

    def __init__(self, deployment: DeploymentReport) -> None:
        self.marks = marks_of(deployment)
        self._answering = {node.address for node in deployment.nodes if node.answers}
        self._silent = {node.address for node in deployment.nodes} - self._answering
        doubts = (f for f in deployment.findings if badge_of(f) == "pending")
        self._doubted = {finding.replica or finding.node for finding in doubts}
        self._planned = {window.node for window in deployment.windows}

    def of_node(self, row: TreeRow) -> str:
        if row.node and row.node.up is False:
            return "critical"
        return self._marked(row.address) or ("ok" if row.address in self._answering else "unknown")

    def of_link(self, link: LinkReport) -> str:
        is_unsure = not self._silent.isdisjoint((link.upstream, link.replica))
        tone = _LINK_TONES.get(link.state) or self._marked(link.replica)
        return tone or ("unknown" if is_unsure else "ok")

    def of_group(self, group: SentinelGroup) -> str:
        if group.voters is None or group.needed is None:
            return "unknown"
        if group.voters < group.needed:
            return "critical"
        if group.voters != group.known or group.in_tilt:
            return "warning"
        tones = (self._marked(address) for address in group.sentinels)
        is_unsure = not self._silent.isdisjoint((group.master, *group.sentinels))
        return next(filter(None, tones), "unknown" if is_unsure else "ok")

    def is_planned(self, address: str) -> bool:
        return address in self._planned or None in self._planned

    def trouble_of(self, row: TreeRow) -> int:
        return trouble_of(row, self.marks) or int(row.address in self._doubted)

    def _marked(self, address: str) -> str | None:
        mark = self.marks.get(address)
        if mark in (Severity.WARNING, Severity.CRITICAL):
            return mark.value
        return "unknown" if address in self._doubted else None


class ShardView(NamedTuple):
    """A master and all below it; or, with `groups`, the Sentinels that watch those."""

    deployment: DeploymentReport
    rows: ShardRows
    tones: Tones
    groups: Sequence[SentinelGroup]
    trouble: int
    size: int  # the rows that it takes on the page

    @property
    def failover(self) -> Prediction | None:
        """Of a master that answers and has anything to fail over to."""
        root = self.rows[0]
        found = (each for each in self.deployment.failovers if each.master == root.address)
        prediction = next(found, None) if root.node and root.node.answers else None
        return (
            prediction
            if prediction and (prediction.tie or prediction.manager != "nobody")
            else None
        )

    def placed(self, search: Search) -> list[Placed]:
        """An only replica hangs straight below its upstream; several fork off a trunk."""
        root, *others = self.rows
        if len(self.rows) > LARGEST_SHARD:
            others.sort(key=lambda r: (not search.finds(r.address), -self.tones.trouble_of(r)))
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


def views_of(
    deployment: DeploymentReport,
    groups: Sequence[SentinelGroup],
    wanted: Callable[[SentinelGroup], bool] = bool,
) -> list[ShardView]:
    """One for each shard, and one for each set of Sentinels."""
    tones = Tones(deployment)
    watched_by: dict[tuple[str, ...], list[SentinelGroup]] = defaultdict(list)
    for group in groups:
        watched_by[group.sentinels].append(group)
    set_of = {address: sentinels for sentinels in watched_by for address in sentinels}
    sentinel_rows: dict[tuple[str, ...], ShardRows] = defaultdict(list)
    parts: list[tuple[ShardRows, list[SentinelGroup]]] = []
    for shard in shards_of(deployment):
        if len(shard) == 1 and shard[0].address in set_of:
            sentinel_rows[set_of[shard[0].address]] += shard
        else:
            parts.append((shard, []))
    for sentinels, rows in sentinel_rows.items():
        found = list(filter(wanted, watched_by[sentinels])) or watched_by[sentinels]
        parts.append((rows, sorted(found, key=lambda g: (tones.of_group(g) == "ok", g.name))))
    return [
        ShardView(
            deployment,
            rows,
            tones,
            watched,
            max(map(tones.trouble_of, rows)),
            min(len(rows) + len(watched), LARGEST_SHARD),
        )
        for rows, watched in parts
    ]


def _fanned(root: TreeRow, others: list[TreeRow]) -> list[Placed]:
    placed = [Placed(root, (), False)]
    for row in others:
        detached = row.link is not None and row.link.upstream != root.address
        placed.append(Placed(row, ("end" if row is others[-1] else "fork",), detached))
    return placed


def roots_of(shards: Sequence[ShardView]) -> list[str]:
    return [shard.rows[0].address for shard in shards]
