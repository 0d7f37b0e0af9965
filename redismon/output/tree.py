"""A deployment's links, arranged as trees. Servers can report any graph, so none is assumed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from redismon.report.result import DeploymentReport, LinkReport, NodeReport, Severity

DEEPEST = 8


class TreeRow(NamedTuple):
    address: str
    node: NodeReport | None  # None: known only as one end of a link
    link: LinkReport | None  # to its upstream; None for a root
    depth: int
    # For each level down to this row, but at most DEEPEST: whether a sibling follows.
    followed: tuple[bool, ...]
    repeated: bool  # it closes a cycle, or has a second upstream


ShardRows = list[TreeRow]  # depth first, from the root


def shards_of(deployment: DeploymentReport) -> list[ShardRows]:
    """Every link has one row, and every node at least one."""
    nodes = {node.address: node for node in deployment.nodes}
    below: dict[str, list[LinkReport]] = defaultdict(list)
    for link in deployment.links:
        below[link.upstream].append(link)
    above = {link.replica: link.upstream for link in deployment.links}
    seen: set[str] = set()

    def walk(root: str) -> Iterator[TreeRow]:
        stack: list[tuple[str, LinkReport | None, int, tuple[bool, ...]]] = [(root, None, 0, ())]
        while stack:
            address, link, depth, followed = stack.pop()
            yield TreeRow(address, nodes.get(address), link, depth, followed, address in seen)
            if address not in seen:
                seen.add(address)
                stack.extend(
                    (child.replica, child, depth + 1, (*followed[: DEEPEST - 1], position > 0))
                    for position, child in enumerate(reversed(below.get(address, [])))
                )

    addresses = list(dict.fromkeys([*nodes, *below]))
    shards = [list(walk(address)) for address in addresses if address not in above]
    shards += [list(walk(_on_cycle(a, above))) for a in addresses if a not in seen]
    return shards


def holds_data(shard: ShardRows) -> bool:
    """Whether it counts as a shard. A Sentinel, a stray replica or a former master does not."""
    root = shard[0].node
    if root is None or root.role is None:
        return len(shard) > 1
    if root.role == "replica":
        return root.cluster is None and len(shard) > 1
    return root.role == "master" and not root.is_former_master and root.slots != 0


def marks_of(deployment: DeploymentReport) -> dict[str, Severity]:
    """The worst severity confirmed at each address. A link's finding marks its replica."""
    return {
        address: finding.severity
        for finding in sorted(deployment.findings, key=lambda finding: finding.severity.rank)
        if finding.state != "pending" and finding.standing != "held"
        if (address := finding.replica or finding.node)
    }


def trouble_of(row: TreeRow, marks: Mapping[str, Severity]) -> int:
    """From 0, for a row that needs no look, to 3."""
    mark = marks.get(row.address)
    if mark in (Severity.CRITICAL, Severity.WARNING):
        return mark.rank + 1
    unwell = row.node is not None and not row.node.answers
    return int(unwell or (row.link is not None and row.link.state != "online"))


def _on_cycle(address: str, above: dict[str, str]) -> str:
    passed = set()
    while address not in passed:
        passed.add(address)
        address = above[address]
    return address
