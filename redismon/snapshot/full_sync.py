"""What a full sync would take, if one began now."""

import math
from collections.abc import Sequence

from redismon.facts.unknown import known
from redismon.snapshot.forecast import effective_limit, replica_can_hold
from redismon.snapshot.link import Link
from redismon.snapshot.memory import SAVE_BYTES_A_SECOND
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

SYNC_DELAY = 5.0  # repl-diskless-sync-delay, as it is by default


def sync_seconds(upstream: Node, links: Sequence[Link]) -> tuple[float, bool]:
    """How long a full sync takes, and whether that was measured."""
    measured = [link.last_sync_seconds for link in links if link.last_sync_seconds]
    sample = upstream.sample
    size = sample.data_bytes if sample else None
    saving = sample.info.rdb_last_bgsave_time_sec if sample else None
    estimate = SYNC_DELAY + max(known(size and size / SAVE_BYTES_A_SECOND, saving, 0))
    return max([estimate, *measured]), bool(measured) and max(measured) >= estimate


def fastest_writes_in_a_sync(upstream: Node, snapshot: Snapshot, takes: float) -> float | None:
    """The rate above which a full sync of so many seconds overflows the buffer limit."""
    limit = effective_limit(upstream)
    if limit is None:
        return None
    replicas = (snapshot.nodes[link.replica] for link in snapshot.links_below(upstream.address))
    on_replica = min((replica_can_hold(upstream, each) for each in replicas), default=0)
    rates = [math.inf]
    if limit.hard:
        rates.append((limit.hard + on_replica) / takes)
    if limit.soft and takes > limit.soft_seconds:
        rates.append((limit.soft + on_replica) / (takes - limit.soft_seconds))
    return min(rates)
