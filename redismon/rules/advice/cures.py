"""Advice that several rules give, computed from measured rates. It is printed, never run."""

import math
from collections.abc import Sequence
from shlex import quote

from redismon.facts.address import UNIX_PREFIX, split_address
from redismon.facts.quantities import MIB
from redismon.facts.settings import BufferLimit
from redismon.facts.unknown import at_least, difference, known
from redismon.report.units import format_bytes, format_mbit, plural
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

BACKLOG_SHOULD_COVER = 60.0
SYNC_BYTES_A_SECOND = 50e6  # assumed for saving, sending and loading, where none was measured
MAXMEMORY_USABLE = 0.9  # the rest is left for the data to grow
SYNC_DELAY = 5.0  # repl-diskless-sync-delay, as it is by default

SLOW_THE_WRITES = (
    "Until then, throttle the writes; or make clients use WAIT, or set min-replicas-to-write, "
    "so that writes slow down or fail instead of going uncopied."
)


def cli(node: Node, snapshot: Snapshot, command: str) -> str:
    if node.excerpt is not None and not node.excerpt.has_address:
        return f"redis-cli {command}"
    if node.address.startswith(UNIX_PREFIX):
        return f"redis-cli -s {quote(node.address.removeprefix(UNIX_PREFIX))} {command}"
    host, port = split_address(node.address)
    return f"redis-cli {'--tls ' * snapshot.tls}-h {quote(host)} -p {port} {command}"


def set_config(node: Node, snapshot: Snapshot, name: str, value: str) -> str:
    """The command; or, where CONFIG is not to be had, only the setting and its value."""
    shown = f'"{value}"' if " " in value or not value else value
    if node.sample is None or node.refuses("CONFIG"):
        return f"On {node.address}, set {name} to {shown} in its parameters or configuration file."
    return cli(node, snapshot, f"CONFIG SET {name} {shown}")


def megabytes(size: float) -> int:
    """Rounded up to a power of two."""
    return int(2 ** max(math.ceil(math.log2(max(size / MIB, 1))), 0))


def describe_limit(limit: BufferLimit) -> str:
    parts = [f"hard limit of {format_bytes(limit.hard)}"] if limit.hard else []
    if limit.soft:
        parts.append(f"soft limit of {format_bytes(limit.soft)} for {limit.soft_seconds:.0f} s")
    return " or ".join(parts) or "no limit"


def sync_seconds(upstream: Node, links: Sequence[Link]) -> tuple[float, bool]:
    """How long a full sync takes, and whether that was measured."""
    measured = [link.last_sync_seconds for link in links if link.last_sync_seconds]
    sample = upstream.sample
    size = sample.data_bytes if sample else None
    saving = sample.info.rdb_last_bgsave_time_sec if sample else None
    estimate = SYNC_DELAY + max(known(size and size / SYNC_BYTES_A_SECOND, saving, 0))
    return max([estimate, *measured]), bool(measured) and max(measured) >= estimate


def bandwidth_cure(needed: float, seen: float) -> tuple[str, ...]:
    return (
        f"The writes need {format_mbit(needed)} and the link carries {format_mbit(seen)}, "
        f"so about {format_bytes((needed - seen) * 3600)} piles up an hour.",
        "No buffer size cures a link that is slower than the writes. Compress it (an SSH tunnel "
        "with -C) or give it more bandwidth; if the network is idle, the replica's CPU is the "
        "limit.",
    )


def buffer_cure(
    upstream: Node, snapshot: Snapshot, write_rate: float, seconds: float
) -> tuple[str, ...]:
    """A limit that holds twice what is written in `seconds`."""
    present = upstream.settings.replica_buffer or BufferLimit()
    hard = megabytes(max(2 * write_rate * seconds, 2 * present.hard, 2 * present.soft, 2 * MIB))
    sample = upstream.sample
    # From 7.0 the replicas share one buffer.
    copies = (
        1 if sample and sample.major >= 7 else max(len(snapshot.links_below(upstream.address)), 1)
    )
    cost, fits = memory_cost(upstream, snapshot, hard * MIB * copies)
    if not fits:
        return (
            f"No setting can end this: the buffer would need {format_bytes(hard * MIB)}. {cost}",
            "Make the shards smaller, or add memory.",
            SLOW_THE_WRITES,
        )
    kind = "replica" if sample and sample.major >= 5 else "slave"
    value = f"{kind} {hard}mb {hard // 2}mb {max(math.ceil(seconds), int(present.soft_seconds))}"
    return (
        f"Let the buffer hold the writes of a whole sync ({format_bytes(write_rate)}/s for "
        f"{seconds:.0f} s, twice over). {cost}",
        set_config(upstream, snapshot, "client-output-buffer-limit", value),
    )


def backlog_cure(
    upstream: Node, snapshot: Snapshot, write_rate: float, seconds: float
) -> tuple[str, ...]:
    size = megabytes(write_rate * seconds)
    if upstream.sample and at_least(upstream.sample.info.repl_backlog_size, size * MIB):
        return ()
    cost, fits = memory_cost(upstream, snapshot, size * MIB)
    if harm := _harm_at_maxmemory(upstream, size * MIB):
        cost, fits = harm, False
    if not fits:
        return (f"A backlog for {seconds:.0f} s of writes does not fit in memory. {cost}",)
    return (
        f"Let the backlog cover {seconds:.0f} s of writes, so that a short break needs no full "
        f"sync. {cost}",
        set_config(upstream, snapshot, "repl-backlog-size", f"{size}mb"),
    )


def _harm_at_maxmemory(node: Node, backlog: int) -> str | None:
    """The backlog counts toward maxmemory, unlike the replicas' buffers."""
    info = node.sample.info if node.sample else None
    if info is None or not info.maxmemory:
        return None
    if info.used_memory is None:
        return "It counts toward maxmemory, and the server does not say how much of that is free."
    # The present backlog may still be empty, so none of it is counted as already paid for.
    room = max(MAXMEMORY_USABLE * info.maxmemory - info.used_memory, 0)
    if backlog <= room:
        return None
    if info.maxmemory_policy is None:
        outcome = "evict keys or refuse writes"
    elif info.maxmemory_policy == "noeviction":
        outcome = "refuse writes"
    else:
        outcome = f"evict keys ({info.maxmemory_policy})"
    return (
        f"It needs {format_bytes(backlog)}, and maxmemory ({format_bytes(info.maxmemory)}) leaves "
        f"room for {format_bytes(room)}, so the server would {outcome}. Raise maxmemory first."
    )


def memory_cost(node: Node, snapshot: Snapshot, size: float) -> tuple[str, bool]:
    """The cost if every shard on the node's host gets the same, and whether the host has it."""
    shards = snapshot.upstreams_on_host(node)
    cost = size * len(shards)
    text = f"It costs up to {format_bytes(size)} of memory"
    if len(shards) > 1:
        text += f", or {format_bytes(cost)} for the {plural(len(shards), 'shard')} on this host"
    memory = node.sample.info.total_system_memory if node.sample else None
    used = known(*(shard.sample.info.used_memory_rss for shard in shards if shard.sample))
    free = difference(memory or None, sum(used))
    if free is not None and cost > free:
        return f"{text}, and only {format_bytes(free)} is free.", False
    return f"{text}.", True
