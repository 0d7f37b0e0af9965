"""What a sync or a start does to a node's data."""

from collections.abc import Iterable, Iterator

from redismon.facts.link import NO_DRIFT
from redismon.facts.versions import can_sync
from redismon.rules.failover.fitness import is_fed
from redismon.rules.failover.obstacles import Kind, Obstacle
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot


def has_data_of(holder: Node, other: Node, snapshot: Snapshot) -> bool | None:
    """Whether the holder has every write that the other has, in memory or on disk."""
    ancestry, link = snapshot.ancestry, snapshot.above.get(other.address)
    if other.holds_nothing or (other.has_stopped and other.has_no_persistence):
        return True
    holds = ancestry.holds(holder.position, other.position)
    if holds is False or (link and (link.drift.extra_keys > 0 or link.drift.own_writes)):
        return False
    if link and snapshot.root_of(link).address == holder.address and is_fed(link, snapshot):
        return True
    if holder.holds_nothing and other.sample:
        return False  # even if a flush emptied it, this is the last copy
    own_link, ours, theirs = snapshot.above.get(holder.address), holder.sample, other.sample
    is_stopped_replica = other.role == "replica" and other.has_stopped
    took_unseen_writes = other.current is None and not is_stopped_replica
    if took_unseen_writes or (own_link and own_link.drift != NO_DRIFT):
        return None
    if holds and not ancestry.is_inferred(holder.position, other.position):
        return True
    if ours and theirs and ours.offset and theirs.offset and ours.stream == theirs.stream:
        return ours.offset >= theirs.offset
    return None


def overwritten(nodes: Iterable[Node], source: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    """What it would cost if these nodes synced from the source."""
    for node in nodes:
        ours, theirs = node.address, source.address
        has_it = has_data_of(source, node, snapshot)
        if has_it is None and not (source.current and source.is_polled and node.is_polled):
            reason = f"{theirs} must have the data, because a sync replaces the data of {ours}"
            yield Obstacle(Kind.UNREAD, reason)
        elif has_it is None:
            reason = f"it is not known whether {theirs} has all the data of {ours}"
            yield Obstacle(Kind.DATA, f"{reason}, which a sync replaces")
        elif not has_it:
            reason = f"{ours} has data that {theirs} does not have, and a sync deletes that"
            if source.holds_nothing:
                reason = f"{theirs} is empty, and a sync from it would erase {ours}"
            yield Obstacle(Kind.DATA, reason, writes=_writes_only_on(node, source, snapshot))
        if node.sample and source.sample and can_sync(node.sample, source.sample) is False:
            yield Obstacle(Kind.CANNOT_FOLLOW, f"{ours} cannot load a full sync from {theirs}")


def _writes_only_on(node: Node, source: Node, snapshot: Snapshot) -> int:
    ours, theirs = node.position, source.position
    missing = snapshot.ancestry.missing(theirs, ours) if ours and theirs else None
    keys, kept = ((each.sample and each.sample.keys) or 0 for each in (node, source))
    return max(missing.writes if missing else 0, keys - kept, 1)


def comes_back_short(node: Node, is_clean: bool) -> str | None:
    """Why it may start with less than it had. A clean shutdown saves, if there are save points."""
    if node.has_no_persistence:
        return f"{node.address} would start empty"
    if node.sample is not None and node.sample.info.aof_enabled:
        return None
    if node.settings.save is None:
        return f"it is not known what {node.address} has on disk, so it may start with less data"
    if is_clean and node.sample is not None and node.sample.info.rdb_last_bgsave_status != "err":
        return None
    return f"{node.address} has no AOF, so it may start from an older snapshot"
