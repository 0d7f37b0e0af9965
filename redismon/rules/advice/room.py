"""Whether nodes have the memory that a piece of advice would use."""

from collections.abc import Sequence

from redismon.report.units import format_bytes, plural
from redismon.rules.wording import describe_memory_limit
from redismon.snapshot.memory import fatal_limits, fork_needs
from redismon.snapshot.node import Node
from redismon.snapshot.roots import descendants
from redismon.snapshot.snapshot import Snapshot

USABLE = 0.9  # of any limit; the rest is left for the data to grow


def with_its_replicas(node: Node, snapshot: Snapshot) -> list[Node]:
    """A setting must be on each node that a failover can put in this one's place."""
    replicas = [snapshot.nodes[link.replica] for link in descendants(node, snapshot)]
    return [node, *(each for each in replicas if each.is_polled and each is not node)]


def lack_of_room(node: Node, size: float, group: Sequence[Node], snapshot: Snapshot) -> str | None:
    """Why the node cannot take `size` more, beside a fork. All of `group` take it together."""
    limits = fatal_limits(node)
    if not limits:
        return f"The memory limit of {node.address} is not known; set it as declared.memory_limit."
    fork = fork_needs(node)
    # The other shards on its host will be given the same advice.
    sharing = {*snapshot.upstreams_on_host(node), *(n for n in group if n.host == node.host)}
    for limit in limits:
        takers = len(sharing) if limit.kind == "host" else 1
        room = max(USABLE * limit.size - limit.used - (0 if fork is None else fork), 0)
        if size * takers > room:
            each = f" for each of {plural(takers, 'server')}" if takers > 1 else ""
            return (
                f"This needs {format_bytes(size)}{each}, and on {node.address} "
                f"{describe_memory_limit(limit)} leaves room for {format_bytes(room)}."
            )
    return None


def fork_does_not_fit(node: Node) -> str | None:
    needs = fork_needs(node)
    for limit in fatal_limits(node):
        if needs is not None and needs > limit.room:
            return (
                f"A fork needs about {format_bytes(needs)}, and on {node.address} "
                f"{describe_memory_limit(limit)} leaves {format_bytes(limit.room)}."
            )
    return None


def left_out(lacks: dict[Node, str | None]) -> tuple[str, ...]:
    """For the replicas that cannot be given the same setting as their master."""
    return tuple(
        f"{node.address} is skipped, so a failover to it undoes this. {lack}"
        for node, lack in lacks.items()
        if lack
    )
