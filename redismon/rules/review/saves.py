"""How old a shard's last copy on disk is, and what to do if there is none to rely on."""

from redismon.report.units import format_seconds
from redismon.rules.advice.catalogue import SAVE_AGAIN
from redismon.rules.advice.remedy import advise
from redismon.rules.advice.saves import turn_on_aof
from redismon.rules.rehearsal.actions import Run
from redismon.rules.review.peaks import LoadedShard
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

OLD_SAVE = 86400.0


def backup_age(shard: LoadedShard, now: float) -> float | None:
    """Of the newest save or backup of any of its nodes. None if none was seen."""
    latest = max(shard.peaks.saved_at, shard.peaks.copied_at)
    return max(now - latest, 0.0) if latest > 0 else None


def has_aof(shard: LoadedShard) -> bool | None:
    """Whether its master has an AOF that it can write."""
    info = shard.master.sample.info if shard.master.sample else None
    return (info.aof_enabled and info.aof_last_write_status != "err") if info else None


def risk_on_disk(shard: LoadedShard, now: float) -> str | None:
    master, age = shard.master, backup_age(shard, now)
    if master.current is None:
        return None
    if master.has_no_persistence:
        erases = ", and erase that of its replicas" * (len(shard.nodes) > 1)
        return f"{master.address} has no persistence, so a restart would lose its data{erases}."
    info = master.current.info
    unsaved_for = (info.uptime_in_seconds or 0) if age is None else age
    if info.aof_enabled or unsaved_for < OLD_SAVE or not info.rdb_changes_since_last_save:
        return None
    return (
        f"{master.address} has no AOF, and redismon has seen no save or backup of its data for "
        f"{format_seconds(unsaved_for)}."
    )


def put_on_disk(master: Node, snapshot: Snapshot) -> tuple[str, ...]:
    if master.has_no_persistence:
        return turn_on_aof(master, snapshot)
    purpose = "Save now, and then check why its `save` rules or your backup job did not."
    return advise(SAVE_AGAIN, purpose, [Run(master.address, "BGSAVE", forks=True)], snapshot)
