"""What drives a resync loop, and the settings that would end it."""

import math

from msgspec import Struct

from redismon.facts.events import Event, EventKind
from redismon.facts.unknown import below, known
from redismon.report.result import Evidence
from redismon.rules.advice import sizes
from redismon.rules.advice.catalogue import REPL_TIMEOUT
from redismon.rules.advice.cure import Step, advise
from redismon.rules.advice.faults import cure_for, reason_for
from redismon.rules.advice.room import with_its_replicas
from redismon.rules.why.link import why_syncs_fail
from redismon.snapshot.forecast import effective_limit
from redismon.snapshot.link import Link
from redismon.snapshot.load import sustained_write_rate
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

DEFAULT_TIMEOUT = 60.0
BANDWIDTH_HOLDS = 600.0
SYNC_CYCLES = 4  # a sync that never finished is assumed to need this many times what it got


class Diagnosis(Struct, frozen=True):
    reason: str  # ends the finding's sentence
    evidence: Evidence
    advice: tuple[str, ...]


def diagnose(
    upstream: Node, link: Link | None, snapshot: Snapshot, since: float, cycle: float
) -> Diagnosis:
    rate = sustained_write_rate(upstream)
    limit, timeout = effective_limit(upstream), upstream.settings.repl_timeout
    replica = snapshot.nodes[link.replica] if link else None
    drops = [
        event
        for event in upstream.history.of_kind(EventKind.DISCONNECTED)
        if event.time >= since and (link is None or event.replica == link.replica)
    ]
    evidence: Evidence = {
        "write_bytes_per_second": rate,
        "peak_buffer_bytes": _peak(drops),
        "hard_limit_bytes": limit.hard if limit else None,
        "repl_timeout_seconds": timeout,
        "backlog_bytes": upstream.sample.info.repl_backlog_size if upstream.sample else None,
    }
    fault = link.resync_fault if link else None
    if fault is not None or not upstream.is_polled:
        measured = {name: value for name, value in evidence.items() if value is not None}
        return Diagnosis(reason_for(fault), measured, cure_for(fault))
    if link is not None and (cause := why_syncs_fail(link, snapshot)):
        because = "because" if cause.is_certain else "probably because"
        return Diagnosis(
            f", {because} {cause.reason}", {**evidence, **cause.evidence}, cause.advice
        )
    restarts = replica.history.of_kind(EventKind.RESTARTED) if replica else []
    if link is None or any(event.time >= since for event in restarts):
        advice = (
            "The upstream's log names the replica, and says why each sync ended. If the replica "
            "dies, it usually has too little memory for the snapshot, or a liveness probe fails "
            "while it loads.",
        )
        return Diagnosis(", because it keeps restarting" if link else "", evidence, advice)
    carried = link.bandwidth if snapshot.now - link.saturated_at < BANDWIDTH_HOLDS else None
    if carried is not None and rate is not None and carried < 0.9 * rate:
        advice_for_link = (
            *sizes.bandwidth_cure(rate, carried),
            "No setting can end this loop.",
            sizes.SLOW_THE_WRITES,
        )
        evidence = {**evidence, "link_bytes_per_second": carried}
        return Diagnosis(", because the link is slower than the writes", evidence, advice_for_link)

    reason, advice_by_setting = _by_settings(upstream, link, snapshot, drops, cycle)
    return Diagnosis(reason, evidence, advice_by_setting)


def _peak(drops: list[Event]) -> int | None:
    return max((event.bytes for event in drops if event.bytes is not None), default=None)


def _by_settings(
    upstream: Node, link: Link, snapshot: Snapshot, drops: list[Event], cycle: float
) -> tuple[str, tuple[str, ...]]:
    rate, limit = sustained_write_rate(upstream), effective_limit(upstream)
    timeout, peak = upstream.settings.repl_timeout, _peak(drops)
    # repl-timeout limits the silence within a sync, not the time from one sync to the next.
    syncs_fail = link.attempts > 1 or (bool(drops) and all(drop.during for drop in drops[-2:]))
    overflows = _overflows(upstream, rate, cycle, peak)
    times_out = syncs_fail and (timeout or DEFAULT_TIMEOUT) <= cycle and not (overflows and peak)
    needs = max(sizes.sync_seconds(upstream, [link])[0], SYNC_CYCLES * cycle, DEFAULT_TIMEOUT)
    advice: tuple[str, ...] = ()
    reason, buffer = "", 0
    if overflows and rate:
        if unproven := sizes.unproven_link(link, upstream, rate, [each.during for each in drops]):
            advice = (*unproven, sizes.SLOW_THE_WRITES)
            rate = None  # a backlog would be no more use than a buffer
        else:
            advice = sizes.buffer_cure(upstream, snapshot, rate, needs)
            buffer = sizes.buffer_size(upstream, rate, needs)
    if times_out:
        advice += _longer_timeout(upstream, snapshot, needs)
    if overflows and limit is not None and not times_out:
        reason = f", because its buffer exceeds the {sizes.describe_limit(limit)}"
    elif times_out and timeout and not overflows:
        reason = f", because each sync takes longer than the repl-timeout of {timeout:.0f} s"
    elif not overflows and not times_out:
        advice = ("Read both servers' logs to find out what breaks the link each time.",)
        starts = upstream.history.of_kind(EventKind.FULL_SYNC_STARTED)
        if drops and not syncs_fail and starts and starts[-1].during:
            reason = (
                ", because the backlog is too small for the writes that it misses during each "
                "disconnection"
            )
    if rate and (overflows or not times_out):
        advice += sizes.backlog_cure(upstream, snapshot, rate, sizes.BACKLOG_SHOULD_COVER, buffer)
    return reason, advice


def _longer_timeout(upstream: Node, snapshot: Snapshot, needs: float) -> tuple[str, ...]:
    timeout = upstream.settings.repl_timeout
    longer = 10 * math.ceil(max(known(needs, timeout and 2 * timeout)) / 10)
    steps = [Step(node, {"value": longer}) for node in with_its_replicas(upstream, snapshot)]
    purpose = "Raise the time that a sync may send no data before it is disconnected."
    old = "its previous value" if timeout is None else f"{timeout:.0f}"
    return advise(REPL_TIMEOUT, purpose, steps, snapshot, old=old)


def _overflows(upstream: Node, rate: float | None, cycle: float, peak: int | None) -> bool:
    limit = effective_limit(upstream)
    if limit is None:
        return rate is not None
    lowest = min(filter(None, (limit.hard, limit.soft)), default=0)
    stayed_small = below(peak, lowest / 4)  # then it grew for one more poll at most
    if rate is None:
        held = max(known(peak, 0.0))
    else:
        held = (
            peak + rate * 2 if peak is not None and stayed_small else max(known(rate * cycle, peak))
        )
    over_soft = limit.soft and held >= limit.soft and cycle > limit.soft_seconds
    return bool(over_soft or (limit.hard and held >= limit.hard))
