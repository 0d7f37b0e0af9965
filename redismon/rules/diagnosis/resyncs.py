"""What drives a resync loop, and the settings that would end it."""

from collections.abc import Iterator

from redismon.facts.events import Event, EventKind
from redismon.facts.unknown import below, known
from redismon.rules.advice import sizes
from redismon.rules.base import RuleId
from redismon.rules.diagnosis.row import Case, Diagnosis
from redismon.snapshot.forecast import effective_limit
from redismon.snapshot.full_sync import sync_seconds
from redismon.snapshot.load import sustained_write_rate

DEFAULT_TIMEOUT = 60.0
BANDWIDTH_HOLDS = 600.0
SYNC_CYCLES = 4  # a sync that never finished is assumed to need this many times what it got
_LOOP: tuple[RuleId, ...] = ("full_resync_loop",)
_WHY_IT_DIES = (
    "The upstream's log names the replica, and says why each sync ended. If the replica dies, it "
    "usually has too little memory for the snapshot, or a liveness probe fails while it loads."
)


def _keeps_restarting(case: Case) -> bool:
    return bool(case.replica.history.since(case.cycle[0], EventKind.RESTARTED))


def _link_is_too_slow(case: Case) -> bool:
    rate, link = sustained_write_rate(case.node), case.link
    is_recent = case.snapshot.now - link.saturated_at < BANDWIDTH_HOLDS
    return is_recent and rate is not None and below(link.bandwidth, sizes.KEEPS_UP * rate)


def _drops(case: Case) -> list[Event]:
    drops = case.node.history.since(case.cycle[0], EventKind.DISCONNECTED)
    return [each for each in drops if each.replica == case.key[1]]


def _peak(case: Case) -> int | None:
    return max(known(*(drop.bytes for drop in _drops(case))), default=None)


def _syncs_fail(case: Case) -> bool:
    drops = _drops(case)
    return case.link.attempts > 1 or (bool(drops) and all(drop.during for drop in drops[-2:]))


def _overflows(case: Case) -> bool:
    limit, rate, peak = effective_limit(case.node), sustained_write_rate(case.node), _peak(case)
    if limit is None:
        return rate is not None
    cycle, lowest = case.cycle[1], min(filter(None, (limit.hard, limit.soft)), default=0)
    held = max(known(rate and rate * cycle, peak, 0.0))
    if rate and peak is not None and peak < lowest / 4:
        held = peak + rate * 2  # it stayed small, and then grew for one more poll at most
    over_soft = limit.soft and held >= limit.soft and cycle > limit.soft_seconds
    return bool(over_soft or (limit.hard and held >= limit.hard))


def _times_out(case: Case) -> bool:
    """repl-timeout limits the silence within a sync, not the time from one sync to the next."""
    is_long_enough = (case.node.settings.repl_timeout or DEFAULT_TIMEOUT) <= case.cycle[1]
    return _syncs_fail(case) and is_long_enough and not (_overflows(case) and _peak(case))


def _only_overflows(case: Case) -> bool:
    return _overflows(case) and bool(effective_limit(case.node)) and not _times_out(case)


def _only_times_out(case: Case) -> bool:
    return _times_out(case) and bool(case.node.settings.repl_timeout) and not _overflows(case)


def _outruns_the_backlog(case: Case) -> bool:
    starts = case.node.history.of_kind(EventKind.FULL_SYNC_STARTED)
    was_refused = bool(_drops(case) and starts and starts[-1].during)
    return was_refused and not (_syncs_fail(case) or _overflows(case))


def _widen_the_link(case: Case) -> Iterator[str]:
    yield from sizes.bandwidth_cure(*known(sustained_write_rate(case.node), case.link.bandwidth))
    yield from ("No setting can end this loop.", sizes.SLOW_THE_WRITES)


def _change_the_settings(case: Case) -> Iterator[str]:
    upstream, link, snapshot = case.node, case.link, case.snapshot
    rate, overflows, times_out = sustained_write_rate(upstream), _overflows(case), _times_out(case)
    takes = sync_seconds(upstream, [link])[0]
    needs, buffer = max(takes, SYNC_CYCLES * case.cycle[1], DEFAULT_TIMEOUT), 0
    if overflows and rate:
        if unproven := sizes.unproven_link(link, upstream, rate, [e.during for e in _drops(case)]):
            yield from (*unproven, sizes.SLOW_THE_WRITES)
            rate = None  # a backlog would be no more use than a buffer
        else:
            yield from sizes.buffer_cure(upstream, snapshot, rate, needs)
            buffer = sizes.buffer_size(upstream, rate, needs)
    if times_out:
        yield from sizes.timeout_cure(upstream, snapshot, needs)
    elif not overflows:
        yield "Read both servers' logs to find out what breaks the link each time."
    if rate and (overflows or not times_out):
        yield from sizes.backlog_cure(upstream, snapshot, rate, sizes.BACKLOG_SHOULD_COVER, buffer)


ROWS = (
    Diagnosis("unknown_replica", _LOOP, lambda case: not case.is_of_a_link, advice=_WHY_IT_DIES),
    Diagnosis(
        "replica_restarts", _LOOP, _keeps_restarting, "the replica keeps restarting", _WHY_IT_DIES
    ),
    Diagnosis(
        "slow_link", _LOOP, _link_is_too_slow, "the link is slower than the writes", _widen_the_link
    ),
    Diagnosis(
        "buffer_too_small",
        _LOOP,
        _only_overflows,
        advice=_change_the_settings,
        exact_reason=lambda case: f"its buffer exceeds the {sizes.describe_limit(case.node)}",
    ),
    Diagnosis(
        "timeout_too_short",
        _LOOP,
        _only_times_out,
        advice=_change_the_settings,
        exact_reason=lambda case: (
            "each sync takes longer than the repl-timeout of "
            f"{case.node.settings.repl_timeout:.0f} s"
        ),
    ),
    Diagnosis(
        "backlog_too_small",
        _LOOP,
        _outruns_the_backlog,
        "the backlog is too small for the writes that it misses during each disconnection",
        _change_the_settings,
    ),
    Diagnosis("unknown_resync_fault", _LOOP, advice=_change_the_settings),
)
