"""What a new setting or a command would harm. Mostly, whether the memory is there."""

from collections.abc import Iterator

from redismon.facts.unknown import known
from redismon.report.units import format_bytes, plural
from redismon.rules.failover.obstacles import Kind, Obstacle
from redismon.rules.rehearsal.actions import Run, Set
from redismon.rules.wording import describe_memory_limit
from redismon.snapshot.memory import fatal_limits, fork_needs, swap_needs
from redismon.snapshot.node import Node
from redismon.snapshot.roots import nodes_below
from redismon.snapshot.snapshot import Snapshot

USABLE = 0.9  # of any limit; the rest is left for the data to grow
DATA_SHARE = 0.75  # of a memory limit; forks, buffers and fragmentation need the rest
# These count toward maxmemory, unlike the replicas' buffers.
_UNDER_MAXMEMORY = {"repl-backlog-size": "the backlog needs", "maxclients": "the connections need"}


def run(action: Run, node: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    if action.forks:
        yield from no_room_for("a fork", fork_needs(node) or 0, node)


def change(action: Set, node: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    info = node.sample.info if node.sample else None
    if not node.is_polled:
        yield Obstacle(Kind.UNREAD, f"{node.address} must still be as the text shows it")
    if action.name == "appendonly":
        yield from no_room_for("a fork", fork_needs(node) or 0, node)
    if action.name == "maxmemory":
        yield from _of_maxmemory(node, action.size, snapshot)
    is_under_maxmemory = action.name in _UNDER_MAXMEMORY and bool(info and info.maxmemory)
    if is_under_maxmemory:
        yield from _at_maxmemory(node, _UNDER_MAXMEMORY[action.name], action.size or action.memory)
    if action.memory:
        yield from _beyond_its_limits(node, action.memory, snapshot)
    if action.memory and not node.settings.memory_limit and not is_under_maxmemory:
        yield Obstacle(
            Kind.NO_LIMIT,
            f"the memory limit of {node.address} is not known, because Redis cannot see a "
            "container's limit; set it as declared.memory_limit",
        )


def no_room_for(what: str, needs: int, node: Node) -> Iterator[Obstacle]:
    """For memory that is used only for a while."""
    for limit in fatal_limits(node):
        if needs > limit.room:
            yield Obstacle(
                Kind.MEMORY,
                f"{what} needs about {format_bytes(needs)}, and on {node.address} "
                f"{describe_memory_limit(limit)} leaves {format_bytes(limit.room)}",
            )


def _beyond_its_limits(node: Node, size: float, snapshot: Snapshot) -> Iterator[Obstacle]:
    reserved = max(fork_needs(node) or 0, swap_needs(node))
    link = snapshot.above.get(node.address)
    master = snapshot.root_of(link) if link else node
    # Its group, and the other shards on its host, will be given the same advice.
    group = (master, *nodes_below(master, snapshot), *snapshot.upstreams_on_host(node))
    sharing = {each.address for each in group if each.host == node.host}
    for limit in fatal_limits(node):
        takers = len(sharing) if limit.kind == "host" else 1
        room = max(USABLE * limit.size - limit.used - reserved, 0)
        if size * takers > room:
            each = f" for each of {plural(takers, 'server')}" if takers > 1 else ""
            yield Obstacle(
                Kind.MEMORY,
                f"this needs {format_bytes(size)}{each}, and on {node.address} "
                f"{describe_memory_limit(limit)} leaves room for {format_bytes(room)}",
            )


def _of_maxmemory(node: Node, size: int, snapshot: Snapshot) -> Iterator[Obstacle]:
    declared = node.settings.memory_limit
    if declared and size > DATA_SHARE * declared:
        yield Obstacle(
            Kind.MEMORY,
            f"{format_bytes(size)} would leave too little of the memory limit of "
            f"{format_bytes(declared)} for forks and buffers",
        )
    for replica in nodes_below(node, snapshot) if node.role == "master" else ():
        if replica.sample and 0 < (replica.sample.info.maxmemory or 0) < size:
            reason = (
                f"after a failover, the data would not fit in the maxmemory of {replica.address}"
            )
            yield Obstacle(Kind.DATA, reason)


def _at_maxmemory(node: Node, what_needs: str, size: float) -> Iterator[Obstacle]:
    info = node.sample.info if node.sample else None
    if info is None or info.maxmemory is None:
        return
    # The present backlog may still be empty, so none of it is counted as already paid for.
    room = max(USABLE * info.maxmemory - known(info.used_memory, info.maxmemory)[0], 0)
    policy = info.maxmemory_policy
    harm = {None: "evict keys or refuse writes", "noeviction": "refuse writes"}
    if size > room:
        yield Obstacle(
            Kind.MEMORY,
            f"{what_needs} {format_bytes(size)}, and maxmemory "
            f"({format_bytes(info.maxmemory)}) is known to leave room for {format_bytes(room)}, so "
            f"the server would {harm.get(policy, f'evict keys ({policy})')}",
        )
