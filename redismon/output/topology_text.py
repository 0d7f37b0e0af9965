"""The replication tree as a table, or a summary where it would not fit on a screen."""

from collections.abc import Iterator, Sequence

from redismon.facts.link import LinkState
from redismon.output.screen import BLANK, Screen, Span, Style
from redismon.output.tree import ShardRows, TreeRow, holds_data, marks_of, shards_of, trouble_of
from redismon.output.wording import (
    describe_condition,
    describe_lag,
    describe_outlook,
    describe_role,
    describe_version,
    format_number,
)
from redismon.report.result import DeploymentReport, LinkReport, Report, Severity, Status
from redismon.report.units import format_bytes, format_rate, plural

LARGE = 24  # nodes
MOST_SHOWN = 12  # shards of a summary, rows of such a shard, deployments of a crowd
HEADINGS = ("NODE", "ROLE", "VERSION", "LINK", "LAG", "BUFFER", "VIA", "NOTE")
_LINK_STYLES: dict[LinkState, Style] = {
    "online": "ok",
    "syncing": "warning",
    "down": "critical",
    "missing": "critical",
    "unknown": "unknown",
}


def show_topology(screen: Screen, report: Report, *, full_tree: bool) -> None:
    deployments = sorted(report.deployments, key=lambda deployment: -deployment.status.rank)
    left_out: list[DeploymentReport] = []
    if not full_tree and len(deployments) > MOST_SHOWN:
        shown = min(sum(d.status is not Status.OK for d in deployments), MOST_SHOWN)
        deployments, left_out = deployments[:shown], deployments[shown:]
    for deployment in deployments:
        screen.gap()
        if len(report.deployments) > 1:
            status: Style = deployment.status.value
            screen.line((f"{deployment.name}: ", "bold"), (status.upper(), status))
        _show_deployment(screen, deployment, full_tree)
    if left_out:
        healthy = sum(deployment.status is Status.OK for deployment in left_out)
        screen.gap()
        screen.paragraph(
            f"Not shown: {plural(len(left_out), 'deployment')}, {healthy:,} of them OK. --tree "
            "shows every node.",
            "dim",
        )


def _show_deployment(screen: Screen, deployment: DeploymentReport, full_tree: bool) -> None:
    shards = shards_of(deployment)
    rows = [row for shard in shards for row in shard]
    marks = marks_of(deployment)
    shown = rows
    if len(rows) > LARGE:
        _show_summary(screen, deployment, shards)
        if not full_tree:
            shown = _troubled_rows(shards, marks)
        if shown:
            screen.gap()
    if shown:
        screen.table(HEADINGS, [_cells(row, marks, screen.unicode) for row in shown])
    if len(shown) < len(rows):
        hidden = plural(len(rows) - len(shown), "node")
        screen.paragraph(f"Not shown: {hidden}. --tree shows every node.", "dim")


def _troubled_rows(shards: Sequence[ShardRows], marks: dict[str, Severity]) -> list[TreeRow]:
    def trouble(row: TreeRow) -> int:
        return trouble_of(row, marks)

    troubled = [shard for shard in shards if any(map(trouble, shard))]
    troubled.sort(key=lambda shard: -max(map(trouble, shard)))
    rows = []
    for root, *others in troubled[:MOST_SHOWN]:
        if len(others) > MOST_SHOWN:
            # Their upstreams may be left out, so the indentation cannot say who they are.
            worst = sorted(filter(trouble, others), key=trouble, reverse=True)[:MOST_SHOWN]
            others = [row._replace(followed=(row is not worst[-1],)) for row in worst]
        rows += [root, *others]
    return rows


def _show_summary(
    screen: Screen, deployment: DeploymentReport, shards: Sequence[ShardRows]
) -> None:
    data_shards = list(filter(holds_data, shards))
    loads = {shard[0].address: load for shard in data_shards if (load := _load(shard)) is not None}
    summary = f"{plural(len(deployment.nodes), 'node')} in {plural(len(data_shards), 'shard')}"
    if loads:
        summary += f", {format_number(sum(loads.values()))} operations per second"
    screen.paragraph(summary)
    if len(loads) > 1:
        for label, pick in (("Busiest shard:  ", max), ("Quietest shard: ", min)):
            root = pick(loads, key=loads.__getitem__)
            screen.paragraph(f"{label}{root}, {format_number(loads[root])} per second")


def _load(shard: ShardRows) -> float | None:
    """The master's rate alone: a replica counts each replicated write again."""
    return shard[0].node.ops_per_second if shard[0].node else None


def _cells(row: TreeRow, marks: dict[str, Severity], unicode: bool) -> list[Span]:
    node, link = row.node, row.link
    role: Span = (describe_role(node) if node else "", "plain")
    if node and node.up is False:
        role = (f"{role[0]} DOWN".lstrip(), "critical")
    mark = marks.get(row.address)
    return [
        (_branches(row, unicode) + row.address, mark.value if mark else "plain"),
        role,
        (describe_version(node) if node else "", "plain"),
        *(_link_cells(link) if link else [BLANK] * 4),
        ("; ".join(_notes(row)), "plain"),
    ]


def _branches(row: TreeRow, unicode: bool) -> str:
    if not row.followed:
        return ""
    trunk, fork, end = ("│  ", "├─ ", "└─ ") if unicode else ("|  ", "|- ", "`- ")
    *outer, followed = row.followed
    return "".join(trunk if more else "   " for more in outer) + (fork if followed else end)


def _link_cells(link: LinkReport) -> list[Span]:
    return [
        (link.state, _LINK_STYLES[link.state]),
        (describe_lag(link), "plain"),
        ("" if link.buffer_bytes is None else format_bytes(link.buffer_bytes), "plain"),
        (link.via or "", "plain"),
    ]


def _notes(row: TreeRow) -> Iterator[str]:
    node, link = row.node, row.link
    if row.repeated:
        yield "also listed above"
    if link and row.depth > len(row.followed):
        yield f"replicates from {link.upstream}"
    if node is None:
        yield "not polled"
    elif condition := describe_condition(node):
        yield condition
    if link:
        yield from describe_outlook(link).values()
    elif node:
        if node.role == "replica":
            yield "upstream not shown"
        if node.slots:
            yield plural(node.slots, "slot")
        if node.write_bytes_per_second:
            yield f"writes {format_rate(node.write_bytes_per_second)}"
