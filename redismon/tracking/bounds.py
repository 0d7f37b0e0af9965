"""The figures that make tracking take note of a poll, whatever the rules' settings are."""

from collections.abc import Iterator

from redismon.facts.blocks import SLOW_CALL
from redismon.facts.gauges import EVERY_POLL_COUNTS, Bound, under
from redismon.facts.history import RATE_WINDOW, History
from redismon.facts.keyspace import Keyspace
from redismon.facts.link import CAUGHT_UP, SILENT_AFTER
from redismon.facts.sample import Sample
from redismon.facts.unknown import known
from redismon.tracking import swings
from redismon.tracking.buffers import WORTH_EXPLAINING
from redismon.tracking.clients import WORTH_A_SERIES
from redismon.tracking.falls import ENDS_AFTER, LONGEST, SLIGHT
from redismon.tracking.hangs import LONG_WAIT
from redismon.tracking.history import BUSY_SHARE, SLOW_POLL

_ALWAYS = (
    under("poll_seconds", SLOW_POLL),
    under("work_share", BUSY_SHARE),
    under("slowest_call", SLOW_CALL),
    under("pending_fsyncs", 1),
    under("client_buffer", WORTH_EXPLAINING),
    under("ack_age", SILENT_AFTER),
    under("lag_seconds", CAUGHT_UP),
    under("stray_keys", 1),
)


def bounds_of(sample: Sample, history: History) -> Iterator[Bound]:
    yield from _ALWAYS
    info = sample.info
    if _needs_every_sample(sample, history):
        yield EVERY_POLL_COUNTS
    if info.maxclients:
        yield under("connections", WORTH_A_SERIES * info.maxclients)
    if sample.role == "master":
        due = (d.due_at for d in history.keyspace.drops if d.is_regular and d.back_at is None)
        yield from (under("time", time) for time in known(*due))
        yield under("keys_gone", SLIGHT / 2)
        yield under("stalled_clients", history.hang.idle_clients + 1)
        if history.hang.idle_clients:  # workers that leave would make room for writers to hide
            yield Bound("blocked_clients", low=history.hang.idle_clients)
        if (info.redis_version or "").startswith("6.2."):
            yield under("blocked_unasked", 1)
        if sample.stats is None or sample.stats.wait_calls:
            yield under("ack_age", LONG_WAIT)


def _needs_every_sample(sample: Sample, history: History) -> bool:
    info, hang = sample.info, history.hang
    is_new = history.began is None or sample.time - history.began < RATE_WINDOW
    may_hang = hang.hold or hang.suspected_since or hang.may_return(sample.time)
    # Its own writes and evictions show only between close samples.
    may_drift = sample.role == "replica" and (info.slave_read_only is False or info.evicted_keys)
    is_losing_keys = _keys_are_in_motion(history.keyspace, sample.time)
    is_unusual = info.loading or not sample.engine.works_like_redis
    return bool(is_new or may_hang or may_drift or is_losing_keys or is_unusual)


def _keys_are_in_motion(keyspace: Keyspace, now: float) -> bool:
    may_come_back = any(d.back_at is None and now - d.seen_at < LONGEST for d in keyspace.drops)
    swing = any(swings.has_fallen(each.past) for each in keyspace.databases.values())
    return may_come_back or swing or keyspace.falls_since(now - ENDS_AFTER)
