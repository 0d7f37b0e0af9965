"""Sizes for the buffer and the backlog, from measured rates. None is given that does not fit."""

import math
from collections.abc import Sequence

from redismon.facts.quantities import KIB, MIB
from redismon.facts.settings import BufferLimit
from redismon.facts.unknown import at_least, known
from redismon.report.units import format_bytes, format_mbit
from redismon.rules.advice.catalogue import BACKLOG, BUFFER_LIMIT, MAXCLIENTS, REPL_TIMEOUT
from redismon.rules.advice.settings import set_on, with_its_replicas
from redismon.rules.rehearsal.actions import Set
from redismon.snapshot.forecast import buffer_copies, effective_limit
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

BACKLOG_SHOULD_COVER = 60.0
CARRIES_NOTHING = 0.01  # of the writes
KEEPS_UP = 0.9
CONNECTION_BYTES = 40 * KIB  # its query and reply buffers, while it is in use
SPARE_CONNECTIONS = 1.25

SLOW_THE_WRITES = (
    "Meanwhile, throttle the writes. Or make clients use WAIT, so that they slow down until "
    "their writes are replicated."
)


def megabytes(size: float) -> int:
    """Rounded up to a power of two."""
    return int(2 ** max(math.ceil(math.log2(max(size / MIB, 1))), 0))


def describe_limit(upstream: Node) -> str:
    limit = effective_limit(upstream) or BufferLimit()
    parts = [f"hard limit of {format_bytes(limit.hard)}"] if limit.hard else []
    if limit.soft:
        parts.append(f"soft limit of {format_bytes(limit.soft)} for {limit.soft_seconds:.0f} s")
    return " or ".join(parts) or "no limit"


def bandwidth_cure(needed: float, seen: float) -> tuple[str, ...]:
    if seen < CARRIES_NOTHING * needed:
        return (
            f"The writes need {format_mbit(needed)}, but the link carries almost nothing.",
            "Look for a tunnel that has stalled, a firewall that drops the connection's packets, "
            "or a replica that is blocked. A larger buffer does not help.",
        )
    return (
        f"The writes need {format_mbit(needed)}, but the link carries {format_mbit(seen)}, so the "
        f"buffer grows by about {format_bytes((needed - seen) * 3600)} per hour.",
        "A larger buffer does not help when the link is slower than the writes. Compress the "
        "link (an SSH tunnel with -C) or give it more bandwidth. If the network is idle, the "
        "replica's CPU is the bottleneck.",
    )


def unproven_link(
    link: Link, upstream: Node, write_rate: float, phases: Sequence[str | None]
) -> tuple[str, ...]:
    """Empty if the link has carried this rate, or was idle in the phases that fill the buffer."""
    # Without the replica's word, a diskless transfer looks like a save.
    is_told_apart = link.replica_sample is not None or upstream.settings.diskless_sync is False
    was_idle = bool(phases) and is_told_apart and set(phases) <= {"saving", "loading"}
    if was_idle or at_least(link.most_carried, KEEPS_UP * write_rate):
        return ()
    seen = f" It has carried {format_mbit(link.most_carried)} at most." if link.most_carried else ""
    return (
        "A larger buffer helps only if the link can carry the writes "
        f"({format_mbit(write_rate)}). redismon does not know whether it can, so it recommends no "
        f"size.{seen}",
        f"Measure the bandwidth from {link.upstream} to {link.replica}, for example with iperf3. "
        "If it is lower than the write rate, compress the link or give it more bandwidth.",
    )


def buffer_size(upstream: Node, write_rate: float, seconds: float) -> int:
    """A limit that holds twice what is written in `seconds`."""
    present = upstream.settings.replica_buffer or BufferLimit()
    return MIB * megabytes(
        max(2 * write_rate * seconds, 2 * present.hard, 2 * present.soft, 2 * MIB)
    )


def buffer_cure(
    upstream: Node, snapshot: Snapshot, write_rate: float, seconds: float
) -> tuple[str, ...]:
    hard, present = buffer_size(upstream, write_rate, seconds), upstream.settings.replica_buffer
    cost = hard * buffer_copies(upstream, snapshot.below)
    kind = "replica" if upstream.sample and upstream.sample.major >= 5 else "slave"
    soft_seconds = max(known(math.ceil(seconds), int(present.soft_seconds) if present else None))
    value = f"{kind} {hard // MIB}mb {hard // MIB // 2}mb {soft_seconds}"
    old = f'"{kind} {present.hard} {present.soft} {present.soft_seconds:.0f}"' if present else None
    purpose = (
        "Make client-output-buffer-limit large enough for the writes of a whole sync "
        f"({format_bytes(write_rate)}/s for {seconds:.0f} s, times two)."
    )
    setting = Set(upstream.address, BUFFER_LIMIT.id, value, cost)
    facts = {"memory": format_bytes(cost), "old": old or "its previous value"}
    group = with_its_replicas(upstream, snapshot)
    return set_on(group, setting, BUFFER_LIMIT, purpose, snapshot, **facts)


def backlog_cure(
    upstream: Node, snapshot: Snapshot, write_rate: float, seconds: float, beside: float = 0
) -> tuple[str, ...]:
    """`beside` is the memory that other advice in the same finding would use."""
    size = MIB * megabytes(write_rate * seconds)
    present = upstream.sample.info.repl_backlog_size if upstream.sample else None
    if at_least(present, size):
        return ()
    purpose = (
        f"Make repl-backlog-size large enough for {seconds:.0f} s of writes, so that a short "
        "disconnection needs no full sync."
    )
    group = with_its_replicas(upstream, snapshot)
    smaller = [
        n for n in group if not (n.sample and at_least(n.sample.info.repl_backlog_size, size))
    ]
    setting = Set(upstream.address, BACKLOG.id, f"{size // MIB}mb", size + beside, size)
    facts = {"memory": format_bytes(size), "old": str(present or "its previous value")}
    return set_on(smaller, setting, BACKLOG, purpose, snapshot, **facts)


def maxclients_cure(
    node: Node, peers: Sequence[Node], snapshot: Snapshot, connections: int
) -> tuple[str, ...]:
    """`peers` may get the same clients after a failover. One with a higher limit keeps that."""
    limit = 100 * math.ceil(SPARE_CONNECTIONS * connections / 100)
    present = {each: each.sample.info.maxclients for each in (node, *peers) if each.sample}
    lower = [each for each, own in present.items() if not at_least(own, limit)]
    in_use = min(each.sample.connections or 0 for each in lower if each.sample)
    cost = (limit - in_use) * CONNECTION_BYTES
    purpose = f"If they are all needed, make maxclients large enough for {connections:,} of them."
    olds = {present[each] for each in lower}
    old = str(present[node]) if len(olds) == 1 else "its previous value"
    setting = Set(node.address, MAXCLIENTS.id, str(limit), cost)
    return set_on(lower, setting, MAXCLIENTS, purpose, snapshot, memory=format_bytes(cost), old=old)


def timeout_cure(upstream: Node, snapshot: Snapshot, needs: float) -> tuple[str, ...]:
    timeout = upstream.settings.repl_timeout
    longer = 10 * math.ceil(max(known(needs, timeout and 2 * timeout)) / 10)
    setting = Set(upstream.address, REPL_TIMEOUT.id, str(longer))
    purpose = "Raise the time that a sync may send no data before it is disconnected."
    old = "its previous value" if timeout is None else f"{timeout:.0f}"
    return set_on(
        with_its_replicas(upstream, snapshot), setting, REPL_TIMEOUT, purpose, snapshot, old=old
    )
