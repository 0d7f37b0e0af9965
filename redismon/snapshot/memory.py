"""The limits on a server's memory, and how soon it will reach each."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from msgspec import Struct

from redismon.facts.address import split_address
from redismon.facts.link import TREND_NEEDS
from redismon.facts.memory import (
    MOST_OVERHEAD,
    NOT_IN_MAXMEMORY,
    SHORTEST_TREND,
    Part,
    counted_for_maxmemory,
    footprint,
    outside_sizes,
    used_parts,
)
from redismon.facts.quantities import MIB
from redismon.facts.sample import Sample
from redismon.facts.series import Series
from redismon.facts.unknown import difference, known
from redismon.snapshot.node import Node

Host = tuple[str, int]  # its address, and its memory

WINDOWS = (SHORTEST_TREND, 60.0, 600.0)
LOOKS_AHEAD = 20  # times the window: a short burst says little about the next hour
PAGE = 4096
SAVE_BYTES_A_SECOND = 50e6
FULL = 0.9
ENOUGH_TO_EVICT = 0.1  # of the keys; with fewer, it soon has none left
LARGE_SHARE = 0.5
SLIGHT_SHARE = 0.1  # of a limit
NO_CAP = float("inf")


class Limit(Struct, frozen=True, gc=False):
    kind: Literal["maxmemory", "memory_limit", "host"]
    size: int
    used: int

    @property
    def room(self) -> int:
        return max(self.size - self.used, 0)


class Countdown(Struct, frozen=True, gc=False):
    limit: Limit
    seconds: float
    rate: float  # bytes a second
    growing: Part  # the part that grows fastest


class _Flow(NamedTuple):
    lasts: float  # seconds
    rate: float
    part: Part


def host_of(address: str, host: str, sample: Sample) -> Host | None:
    """None behind a tunnel or a mapped port, where one address can lead to many machines."""
    memory, port = sample.info.total_system_memory, split_address(address)[1]
    return (host, memory) if memory and port in (0, sample.info.tcp_port) else None


def use_by_host(servers: Iterable[tuple[Host | None, Sample]]) -> dict[Host, int]:
    used: Counter[Host] = Counter()
    for host, sample in servers:
        if host is not None:
            used[host] += sum(known(footprint(sample.info)))
    # Servers that together hold more than the machine has are not on one machine.
    return {host: size for host, size in used.items() if size <= host[1]}


def fatal_limits(node: Node) -> list[Limit]:
    """Those at which the kernel kills it."""
    info = node.sample.info if node.sample else None
    own = footprint(info) if info else None
    if info is None or own is None:
        return []
    limits = []
    if node.settings.memory_limit:
        limits.append(Limit("memory_limit", node.settings.memory_limit, own))
    if info.total_system_memory:
        limits.append(Limit("host", info.total_system_memory, max(known(node.host_uses, own))))
    return limits


def tightest_limit(node: Node) -> Limit | None:
    return min(fatal_limits(node), key=lambda limit: limit.room, default=None)


def refusing_limit(sample: Sample) -> Limit | None:
    """maxmemory, for a master that has nothing that it may evict. A replica ignores it."""
    info, used = sample.info, counted_for_maxmemory(sample.info)
    if sample.role != "master" or not info.maxmemory or used is None or evicts(sample):
        return None
    return Limit("maxmemory", info.maxmemory, used)


def evictable_share(sample: Sample) -> float:
    """Of its keys. A volatile policy takes only those with an expiry."""
    policy, keys, lasting = sample.info.maxmemory_policy, sample.keys, sample.lasting_keys
    if policy is not None and policy.startswith("volatile") and lasting is not None:
        return 1 - lasting / keys if keys else 0.0
    return float(policy != "noeviction")


def evicts(sample: Sample) -> bool:
    return evictable_share(sample) >= ENOUGH_TO_EVICT


def is_full(sample: Sample) -> bool:
    used, limit = counted_for_maxmemory(sample.info), sample.info.maxmemory
    return bool(used and limit and used >= FULL * limit)


def hard_limits(node: Node) -> list[Limit]:
    refusing = refusing_limit(node.sample) if node.sample else None
    return [*filter(None, [refusing]), *fatal_limits(node)]


def fullest_limit(node: Node) -> Limit | None:
    return max(hard_limits(node), key=lambda limit: limit.used / limit.size, default=None)


def parts_toward(limit: Limit, node: Node) -> dict[Part, int]:
    """What of the server's memory counts toward this limit, the largest part first."""
    if node.sample is None:
        return {}
    parts = Counter(used_parts(node.sample.info, node.sample.keys, node.history.memory))
    if limit.kind == "maxmemory":
        parts = Counter(
            {part: size for part, size in parts.items() if part not in NOT_IN_MAXMEMORY}
        )
    else:
        parts.update(outside_sizes(node.sample.info))
    return {part: size for part, size in parts.most_common() if size}


def filled_by(limit: Limit | None, node: Node) -> tuple[Part, int] | None:
    """A part that holds so much that the keys are not to blame."""
    parts = parts_toward(limit, node) if limit else {}
    part, size = next(iter(parts.items()), (Part.DATA, 0))
    if limit is None or part is Part.DATA or size < max(LARGE_SHARE * sum(parts.values()), MIB):
        return None
    # Every process has a few MB that nothing explains.
    is_slight = part in (Part.FRAGMENTATION, Part.UNEXPLAINED) and size < SLIGHT_SHARE * limit.size
    return None if is_slight else (part, size)


def windows_of_fast_growth(node: Node, limit: Limit) -> Iterator[float]:
    """Those in which it moved enough to give a countdown. Nearly always there is none."""
    memory = node.history.memory
    for window in WINDOWS:
        used = sum(map(abs, memory.growth(window).values()))
        most = MOST_OVERHEAD * used + abs(memory.resident.rate(window) or 0)
        if most * LOOKS_AHEAD * window >= limit.room:
            yield window


def countdown(node: Node, limit: Limit, caps: dict[Part, float]) -> Countdown | None:
    """`caps` has the size at which each part stops growing by itself."""
    memory, sample = node.history.memory, node.current
    if sample is None or memory.used.span < TREND_NEEDS:
        return None
    for window in windows_of_fast_growth(node, limit):
        rates, factor = memory.growth(window), 1.0
        sizes = used_parts(sample.info, sample.keys, memory)
        sizes[Part.DATA] = counted_for_maxmemory(sample.info) or 0
        if limit.kind == "maxmemory":
            rates = {part: rate for part, rate in rates.items() if part not in NOT_IN_MAXMEMORY}
        else:
            factor = memory.overhead(window)
        rate, flows = sum(rates.values()), []
        if rate > 0 and memory.used.rises_throughout(window, rate / 4):
            for part, each in rates.items():
                size = sizes.get(part, 0)
                room = max(caps.get(part, NO_CAP) - size, 0) if each > 0 else -size
                flows += [_Flow(room / each, each * factor, part)] if each else []
        if limit.kind != "maxmemory" and (outside := memory.growth_outside(window)):
            parts = outside_sizes(sample.info)
            flows.append(_Flow(NO_CAP, outside, max(parts, key=parts.__getitem__)))
        found, watched = _fills(limit, flows), min(window, max(memory.used.span, WINDOWS[0]))
        if found is not None and found.seconds <= LOOKS_AHEAD * watched:
            return found
    return None


def too_slow_to_fill(sizes: Series, limit: Limit, within: float) -> tuple[float, float]:
    """While it stays between these, `countdown` finds no end that is so near."""
    least_growth = {
        window: limit.room / MOST_OVERHEAD * window / min(max(within, 1), LOOKS_AHEAD * window)
        for window in WINDOWS
    }
    if sizes.last is None:
        return 0.0, 0.0
    low = sizes.last - min(least_growth.values()) / 3
    return low, min(min(low, sizes.lowest(w)) + growth * 0.9 for w, growth in least_growth.items())


def _fills(limit: Limit, flows: list[_Flow]) -> Countdown | None:
    """Each part goes on at its rate until it meets its own limit, or is empty."""
    flows, room, elapsed = sorted(flows), float(limit.room), 0.0
    for first, ending in enumerate(flows):
        rate, lasts = sum(flow.rate for flow in flows[first:]), ending.lasts - elapsed
        if rate > 0 and room <= rate * lasts:
            fastest = max(flows[first:], key=lambda flow: flow.rate)
            return Countdown(limit, elapsed + room / rate, rate, fastest.part)
        if ending.lasts == NO_CAP:
            break
        room, elapsed = room - rate * lasts, ending.lasts
    return None


def save_seconds(sample: Sample) -> float:
    by_size = (sample.data_bytes or 0) / SAVE_BYTES_A_SECOND
    return max(known(sample.info.rdb_last_bgsave_time_sec, by_size))


def fork_needs(node: Node) -> int | None:
    """The memory that a save copies: as measured last time, or a page for each write meanwhile."""
    sample = node.sample
    if sample is None or sample.data_bytes is None:
        return None
    info, size = sample.info, sample.data_bytes
    changes, written = node.history.changes.rate(WINDOWS[1]), node.history.write_rate(WINDOWS[1])
    estimate = save_seconds(sample) * sum(known(changes and changes * PAGE, written))
    needs = min(max(known(info.rdb_last_cow_size, info.aof_last_cow_size, estimate)), size)
    return difference(int(needs), sum(known(info.current_cow_size)))


def swap_needs(node: Node) -> int:
    """With swapdb, a replica keeps its old data until it has loaded the new."""
    size = node.sample.data_bytes if node.sample and node.role == "replica" else None
    return size if size and node.settings.diskless_load == "swapdb" else 0
