"""Countdowns for a link: to the disconnect, to catching up, and to the end of a sync."""

from collections.abc import Mapping, Sequence

from redismon.facts.history import RATE_WINDOW
from redismon.facts.link import TREND_NEEDS, Sync
from redismon.facts.memory import sync_buffer
from redismon.facts.settings import BufferLimit
from redismon.facts.unknown import above, at_least, known
from redismon.snapshot.link import NOTHING_AHEAD, Forecast, Link
from redismon.snapshot.memory import tightest_limit
from redismon.snapshot.node import Node

FURTHEST = 30 * 86400.0
NEAR_LIMIT = 0.25  # of the hard limit: at high write rates this is under two seconds of lag


def effective_limit(upstream: Node) -> BufferLimit | None:
    """The replica buffer limit as this version applies it."""
    limit, sample = upstream.settings.replica_buffer, upstream.sample
    backlog = sample.info.repl_backlog_size if sample else None
    if limit is None or sample is None or backlog is None or sample.major < 7:
        return limit
    hard = limit.hard and max(limit.hard, backlog)
    soft = limit.soft and max(limit.soft, backlog if sample.info.valkey_version else 0)
    return BufferLimit(hard, soft, limit.soft_seconds)


def buffer_copies(upstream: Node, below: Mapping[str, Sequence[Link]]) -> int:
    """From 7.0 the replicas share one buffer."""
    is_shared = upstream.sample is not None and upstream.sample.major >= 7
    return 1 if is_shared else max(len(below.get(upstream.address, ())), 1)


def replica_can_hold(upstream: Node, replica: Node) -> float:
    """In a sync over two channels the replica buffers the writes, until its own limit."""
    ours, theirs = replica.settings, upstream.settings
    if not (ours.two_channel_sync and theirs.two_channel_sync and upstream.sample):
        return 0
    if theirs.diskless_sync is False and not upstream.sample.info.valkey_version:
        return 0
    limit = ours.full_sync_buffer_limit or (ours.replica_buffer and ours.replica_buffer.hard)
    return 0 if limit is None else limit or float("inf")


def near_limit(upstream: Node) -> float | None:
    limit = effective_limit(upstream)
    return min(filter(None, (limit.soft, limit.hard * NEAR_LIMIT)), default=None) if limit else None


def is_near_limit(link: Link, upstream: Node) -> bool:
    mark = near_limit(upstream) if link.client and link.buffer_bytes else None
    return mark is not None and at_least(link.buffer_bytes, mark)


def forecast(link: Link, upstream: Node, replica: Node | None) -> Forecast:
    source = upstream.current
    if source is None:
        return NOTHING_AHEAD
    if link.sync is not None:
        return _during_sync(link, link.sync, upstream, replica)
    behind = link.lag.is_behind or is_near_limit(link, upstream)
    if link.state != "online" or not behind:
        return NOTHING_AHEAD
    growth = link.lag.growth()
    if growth is None:
        return Forecast(why_not="too few samples yet")
    # After a burst the window still shows growth, though the gap is already closing.
    if not link.lag.widening or not link.lag.series.rises_throughout(RATE_WINDOW, 0):
        growth = min(known(link.lag.series.rate(RATE_WINDOW / 3), growth, 0.0))
        catch_up = link.lag.bytes / -growth if growth < 0 and link.lag.bytes is not None else None
        seconds, bound = _overflow(link, upstream, growth)
        return Forecast(seconds, bound, None if at_least(catch_up, FURTHEST) else catch_up)
    # The gap is the steadier measure, as the kernel takes from the buffer in lumps. Before 5.0
    # the buffer's own overhead outweighs that.
    if source.major < 5:
        growth = max(known(growth, link.buffer.rate(RATE_WINDOW)))
    seconds, bound = _overflow(link, upstream, growth)
    return Forecast(seconds, bound, why_not=None if bound else _why_no_bound(upstream))


def _during_sync(link: Link, sync: Sync, upstream: Node, replica: Node | None) -> Forecast:
    done, progress, done_in = sync.done.last, None, None
    if done is not None and sync.total:
        progress = min(done / sync.total, 1.0)
        rate = sync.done.rate(3 * RATE_WINDOW) if sync.done.span >= TREND_NEEDS else None
        done_in = max(sync.total - done, 0) / rate if rate and rate > 0 else None
    if link.buffer.span < TREND_NEEDS:
        return Forecast(None, None, None, progress, done_in, "too few samples yet")
    growth, written = link.buffer.rate(RATE_WINDOW), upstream.history.write_rate()
    held_back = sync_buffer(link.replica_sample.info) if link.replica_sample else None
    if not above(growth, 0) and not (held_back and written):
        return Forecast(None, None, None, progress, done_in)
    fastest = max(known(growth, written))
    seconds, bound = _overflow(link, upstream, fastest)
    if seconds is not None and held_back and replica is not None:
        seconds += max(replica_can_hold(upstream, replica) - held_back, 0) / fastest
        seconds, bound = (seconds, bound) if seconds < FURTHEST else (None, None)
    why_not = None if bound else _why_no_bound(upstream)
    return Forecast(seconds, bound, None, progress, done_in, why_not)


def _overflow(link: Link, upstream: Node, growth: float) -> tuple[float | None, str | None]:
    limit = effective_limit(upstream)
    held = link.lag.bytes if link.buffer_bytes is None else link.buffer_bytes
    if limit is None or held is None:
        return None, None
    ends = []
    if limit.hard and growth > 0:
        ends.append(((limit.hard - held) / growth, "hard limit"))
    if limit.soft and (seconds := _soft_limit(link, limit, held, growth)) is not None:
        ends.append((seconds, "soft limit"))
    if growth > 0 and (memory := tightest_limit(upstream)) is not None:
        overhead = upstream.history.memory.overhead(RATE_WINDOW)
        ends.append((memory.room / (growth * overhead), "memory"))
    seconds, bound = min(ends, default=(FURTHEST, ""))
    return (max(seconds, 0.0), bound) if seconds < FURTHEST else (None, None)


def _soft_limit(link: Link, limit: BufferLimit, held: float, growth: float) -> float | None:
    # The server counts whole seconds, and acts once more than the limit's have passed.
    allowed = limit.soft_seconds + 0.5
    if held < limit.soft:
        return (limit.soft - held) / growth + allowed if growth > 0 else None
    above = link.buffer.seconds_above(limit.soft)
    if above >= link.buffer.span and growth > 0:
        above = max(above, (held - limit.soft) / growth)  # it crossed before the first sample
    left = allowed - above
    return None if held + growth * left < limit.soft else left


def _why_no_bound(upstream: Node) -> str | None:
    limit = upstream.settings.replica_buffer
    if limit is None:
        return "client-output-buffer-limit is unknown: grant +config|get, or declare it"
    if not limit.hard and not limit.soft:
        return "no buffer limit is set, and the free memory is unknown or large enough"
    return None
