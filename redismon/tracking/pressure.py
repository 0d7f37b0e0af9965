"""What two samples show of a server under strain: refusals, memory and commands that block."""

from collections.abc import Mapping
from operator import attrgetter

from redismon.facts.events import Event, EventKind
from redismon.facts.memory import NO_MEMORY_USE, MemoryUse, Part, buffer_sizes
from redismon.facts.quantities import MIB
from redismon.facts.sample import Sample
from redismon.facts.series import NO_POINTS
from redismon.facts.streaks import UNBROKEN, Streak, Tally
from redismon.facts.unknown import difference, known, total
from redismon.tracking.counters import Interval
from redismon.tracking.lasting_errors import breaks_after

STREAK_PAUSE = 30.0
LARGE_PART = MIB
SHORTEST_BLOCK = 1.0
FEW_CALLS = 3
# Their time is the fork's, which has its own rule.
_FORKING = ("bgsave", "bgrewriteaof", "psync", "sync")

Cost = tuple[str | None, int, float]

_IN_INFO = {
    **{tally: f"errorstat_{tally}" for tally in Tally if tally.isupper() and tally not in UNBROKEN},
    Tally.REJECTED_CONNECTIONS: "rejected_connections",
}
_IN_STATS = {
    Tally.LOGINS: "logins",
    Tally.FAILED_LOGINS: "failed_logins",
    Tally.REFUSED_HANDSHAKES: "refused_handshakes",
    Tally.REFUSED_PUBSUB: "refused_pubsub",
}
_info_counts, _stats_counts = attrgetter(*_IN_INFO.values()), attrgetter(*_IN_STATS.values())


def streaks_after(streaks: Mapping[Tally, Streak], interval: Interval) -> Mapping[Tally, Streak]:
    before, after = interval.before, interval.after
    old, new = _info_counts(before.info), _info_counts(after.info)
    if before.stats and after.stats:
        old, new = old + _stats_counts(before.stats), new + _stats_counts(after.stats)
    if old == new:
        return streaks
    updated = dict(streaks)
    for tally, was, count in zip((*_IN_INFO, *_IN_STATS), old, new, strict=False):
        # A server lists an error only once it has sent one.
        if rise := interval.rise(0 if was is None else was, count):
            earlier = streaks.get(tally)
            if earlier is None or before.time - earlier.last > STREAK_PAUSE:
                earlier = Streak(after.time, after.time, 0)
            so_far, breaks = min(earlier.count + rise, count), breaks_after(earlier, interval)
            updated[tally] = Streak(earlier.first, after.time, so_far, breaks)
    return updated


def memory_after(memory: MemoryUse, interval: Interval) -> MemoryUse:
    """Loading a snapshot fills memory fast, and says nothing of where it will end."""
    time, info = interval.after.time, interval.after.info
    if info.used_memory is None or info.loading or info.async_loading:
        return NO_MEMORY_USE
    has_resynced = interval.after.link_up and not interval.before.link_up
    if interval.restarted or has_resynced:
        memory = NO_MEMORY_USE
    sizes, earlier_sizes = buffer_sizes(info), buffer_sizes(interval.before.info)
    gain = _unnamed(interval.after, sizes) - _unnamed(interval.before, earlier_sizes)
    is_unexplained = gain < 0 or (bool(memory.used.packed_values) and _keeps_its_data(interval))
    unexplained = max(memory.unexplained + gain * is_unexplained, 0)
    sizes[Part.UNEXPLAINED], earlier_sizes[Part.UNEXPLAINED] = unexplained, memory.unexplained
    buffers = {}
    for part, size in sizes.items():
        if size is None or size < LARGE_PART:
            continue
        series = memory.buffers.get(part)
        if series is None and (earlier := earlier_sizes[part]) is not None:
            series = NO_POINTS.plus(interval.before.time, earlier)
        buffers[part] = (series or NO_POINTS).plus(time, size)
    resident = memory.resident.plus(time, max(known(info.used_memory_rss, info.used_memory)))
    return MemoryUse(memory.used.plus(time, info.used_memory), buffers, resident, unexplained)


def _unnamed(sample: Sample, sizes: Mapping[Part, int | None]) -> int:
    return (sample.info.used_memory or 0) - sum(filter(None, sizes.values()))


def _keeps_its_data(interval: Interval) -> bool:
    return interval.changes() == 0 and interval.after.keys == interval.before.keys


def blocking_event(
    interval: Interval, cost: Cost, address: str, unanswered_for: float
) -> Event | None:
    """A command that held the main thread: in a few long calls, or while polls had to wait."""
    name, calls, seconds = cost
    if name is None or seconds < SHORTEST_BLOCK:
        return None
    sample = interval.after
    waited = max(sample.latency, unanswered_for)
    if calls <= FEW_CALLS:
        longest = max(seconds / max(calls, 1), min(seconds, waited))
    else:
        # A server that is stopped in mid-command counts that time too, but uses no CPU.
        cpu = difference(_cpu(sample), _cpu(interval.before))
        is_explained = seconds >= waited / 2 and (cpu is None or cpu >= waited / 10)
        longest = min(seconds, waited) if is_explained else 0.0
    if longest < SHORTEST_BLOCK:
        return None
    return Event(EventKind.BLOCKED, sample.time, address, seconds=longest, during=name)


def costliest(interval: Interval) -> Cost:
    """The command that took most of the interval's time, its calls, and that time."""
    old, new = interval.before.stats, interval.after.stats
    if old is None or new is None or old.costly is None or not new.costly or interval.reset:
        return None, 0, 0.0
    rises = []
    for name, (calls, usec) in new.costly.items():
        earlier_calls, earlier_usec = old.costly.get(name, (None, 0))
        if name not in _FORKING:
            # Without an earlier figure, all of its earlier calls together took next to no time.
            ran = calls - (old.used.get(name, 0) if earlier_calls is None else earlier_calls)
            rises.append((usec - earlier_usec, name, ran))
    usec, top, calls = max(rises, default=(0, "", 0))
    return (top, calls, usec / 1e6) if usec > 0 else (None, 0, 0.0)


def _cpu(sample: Sample) -> float | None:
    return total((sample.info.used_cpu_sys, sample.info.used_cpu_user))
