"""What a sync or a start does to a node's data."""

from collections.abc import Iterable, Iterator
from math import inf

from redismon.facts.events import Event, EventKind
from redismon.facts.info import Info
from redismon.facts.link import NO_DRIFT
from redismon.facts.sample import Sample
from redismon.facts.unknown import above, at_least
from redismon.rules.failover.fitness import is_fed
from redismon.rules.failover.obstacles import Kind, Obstacle
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

CHANGE_IS_READ_WITHIN = 3.0


def has_data_of(holder: Node, other: Node, snapshot: Snapshot) -> bool | None:
    """Whether the holder has every write that the other has, in memory or on disk."""
    ancestry, link = snapshot.ancestry, snapshot.above.get(other.address)
    if other.holds_nothing or (other.has_stopped and other.has_no_persistence):
        return True
    holds = ancestry.holds(holder.position, other.position)
    if holds is False or (link and _has_keys_of_its_own(link, holder, snapshot)):
        return False
    if link and snapshot.root_of(link).address == holder.address and is_fed(link, snapshot):
        return True
    if holder.holds_nothing and other.sample:
        return False  # even if a flush emptied it, this is the last copy
    own_link, ours, theirs = snapshot.above.get(holder.address), holder.sample, other.sample
    is_stopped_replica = other.role == "replica" and other.has_stopped
    took_unseen_writes = other.current is None and not is_stopped_replica
    has_drifted = own_link is not None and own_link.drift != NO_DRIFT
    may_have_drifted = any(may_have_own_writes(each, snapshot) for each in (holder, other))
    if took_unseen_writes or has_drifted or may_have_drifted:
        return None
    if holds and not ancestry.is_inferred(holder.position, other.position):
        return True
    if ours and theirs and ours.offset and theirs.offset and ours.stream == theirs.stream:
        return ours.offset >= theirs.offset
    return None


def _has_keys_of_its_own(link: Link, holder: Node, snapshot: Snapshot) -> bool:
    """In a chain, its extra keys may be exactly those that only a replica above it has lost."""
    surplus_over_root = sum(hop.drift.extra_keys for hop in snapshot.path_up(link))
    matches_holder = snapshot.root_of(link).address == holder.address and surplus_over_root == 0
    return bool(link.drift.own_writes) or (link.drift.extra_keys > 0 and not matches_holder)


def may_have_own_writes(node: Node, snapshot: Snapshot) -> bool:
    """Only a working link shows whether a writable replica has the same data as its upstream."""
    link = snapshot.above.get(node.address)
    if link is None or link.working or node.role != "replica" or node.holds_nothing:
        return False
    compared_until = (link.online_at or 0.0) - CHANGE_IS_READ_WITHIN
    changes = node.history.since(compared_until, EventKind.SETTING_CHANGED)
    was_writable = any(each.setting == "replica-read-only" for each in changes)
    return was_writable or (node.sample is not None and node.sample.info.slave_read_only is False)


def overwritten(nodes: Iterable[Node], source: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    """What it would cost if these nodes synced from the source."""
    for node in nodes:
        ours, theirs = node.address, source.address
        has_it = has_data_of(source, node, snapshot)
        if has_it is None and may_have_own_writes(node, snapshot):
            yield Obstacle(
                Kind.DATA,
                f"clients could write to the replica {ours}, and a sync deletes what they wrote",
                f"If any did, first send SAVE to {ours}, and copy its RDB file elsewhere.",
            )
        elif has_it is None and not (source.current and source.is_polled and node.is_polled):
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
        if node.cannot_sync_from(source):
            yield Obstacle(Kind.CANNOT_FOLLOW, f"{ours} cannot load a full sync from {theirs}")


def _writes_only_on(node: Node, source: Node, snapshot: Snapshot) -> int:
    ours, theirs = node.position, source.position
    missing = snapshot.ancestry.missing(theirs, ours) if ours and theirs else None
    keys, kept = ((each.sample and each.sample.keys) or 0 for each in (node, source))
    return max(missing.writes if missing else 0, keys - kept, 1)


def comes_back_short(node: Node, is_clean: bool) -> str | None:
    """Why it may start with less than it had. A clean shutdown saves, if there are save points."""
    address, info = node.address, node.sample.info if node.sample else None
    if node.has_no_persistence:
        return f"{address} would start empty"
    if info is not None and info.aof_enabled:
        return _incomplete_aof(address, info)
    if node.settings.save is None:
        return f"it is not known what {address} has on disk, so it may start with less data"
    if info is not None and info.rdb_last_bgsave_status == "err":
        return f"{address} has no AOF and cannot save, so it may start from an older snapshot"
    if "nosave" in node.profile.settings.get("shutdown-on-sigterm", ""):
        return (
            f"{address} has no AOF, and its shutdown-on-sigterm is nosave, so it may start from an "
            "older snapshot"
        )
    if is_clean and info is not None:
        return None
    return f"{address} has no AOF, so it may start from an older snapshot"


def _incomplete_aof(address: str, info: Info) -> str | None:
    """With AOF on, a server loads nothing else."""
    if info.aof_last_write_status == "err":
        return f"{address} cannot write its AOF, so it may start with less data"
    is_unfinished = info.aof_rewrite_in_progress or info.aof_last_bgrewrite_status == "err"
    if is_unfinished and info.aof_base_size == 0:
        return f"{address} has not finished the first rewrite of its AOF, so it may start empty"
    return None


def unsaved_changes(node: Node) -> dict[str, Event]:
    """By setting, the last change that redismon saw in this process, and no rewrite has saved."""
    sample = node.sample
    if sample is None or sample.stats is None or sample.started_at is None:
        return {}
    since = max(sample.started_at, _saved_until(node, sample))
    changes = [(each.setting or "", each) for each in node.history.changed_while_running(since)]
    at_first = {name: each.old for name, each in reversed(changes)}
    return {name: each for name, each in dict(changes).items() if each.new != at_first[name]}


def moved_its_directory_at(node: Node) -> float | None:
    """While it ran. The files that it had open stay where they were."""
    started_at = node.sample.started_at if node.sample else None
    changes = node.history.changed_while_running(started_at or inf)
    moves = [each for each in changes if each.setting == "dir"]
    return moves[-1].time if moves and moves[-1].new != moves[0].old else None


def _saved_until(node: Node, sample: Sample) -> float:
    if sample.info.config_file is False:
        return -inf
    rewritten_at, set_at = map(node.history.last_run.get, ("config|rewrite", "config|set"))
    # Before Redis 7, the counters do not tell CONFIG REWRITE from CONFIG GET.
    if sample.major < 7 or (rewritten_at is not None and not above(set_at, rewritten_at)):
        return inf
    return -inf if rewritten_at is None else rewritten_at + CHANGE_IS_READ_WITHIN


def _may_have_turned_aof_on(node: Node) -> bool:
    """Before redismon watched it. That starts a rewrite, which a start with an AOF does not."""
    sample = node.sample
    if sample is None or sample.stats is None or not sample.info.aof_enabled:
        return False
    info, used = sample.info, sample.stats.used
    has_rewritten = info.aof_rewrite_in_progress or at_least(info.aof_last_rewrite_time_sec, 0)
    was_set_unseen = "config|set" in used and "config|rewrite" not in used
    return bool(has_rewritten) and was_set_unseen and node.settings.save == ""


def loads_other_files(node: Node) -> str | None:
    """Why its next start may not read the files that it writes now."""
    changes, has_aof = unsaved_changes(node), node.sample and node.sample.info.aof_enabled
    # Without appendonly in its file, it still finds the snapshot of a clean shutdown.
    names = ["dir", *["appendonly"] * (not has_aof or not node.settings.save)]
    names += ["dbfilename"] * (not has_aof or "appendonly" in changes)
    name = next((each for each in names if each in changes), None)
    moved_at = moved_its_directory_at(node)
    is_aof_left_behind = has_aof and not above(node.history.keyspace.rewritten_at, moved_at or inf)
    if name is None and moved_at is not None and is_aof_left_behind:
        return f"dir was changed on {node.address}, and its AOF is still in the old directory"
    if name is None and _may_have_turned_aof_on(node):
        return (
            f"{node.address} has only its AOF, which may have been turned on by a CONFIG SET that "
            "is not in its file, so it may start empty"
        )
    if name is None:
        return None
    return (
        f'{name} was set to "{changes[name].new}" on {node.address} and may not be in its file, so '
        "it may start with older data or none"
    )
