"""What drives a resync loop, and the settings that would end it."""

import math

from msgspec import Struct

from redismon.facts.events import EventKind
from redismon.facts.unknown import below, known
from redismon.report.result import Evidence
from redismon.rules.advice import cures
from redismon.rules.advice.faults import cure_for, reason_for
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
    peak = max((event.bytes for event in drops if event.bytes is not None), default=None)
    evidence = {
        "write_bytes_per_second": rate,
        "peak_buffer_bytes": peak,
        "hard_limit_bytes": limit.hard if limit else None,
        "repl_timeout_seconds": timeout,
        "backlog_bytes": upstream.sample.info.repl_backlog_size if upstream.sample else None,
    }
    fault = link.resync_fault if link else None
    if fault is not None or not upstream.is_polled:
        measured = {name: value for name, value in evidence.items() if value is not None}
        return Diagnosis(reason_for(fault), measured, cure_for(fault))
    restarts = replica.history.of_kind(EventKind.RESTARTED) if replica else []
    if link is None or any(event.time >= since for event in restarts):
        advice = (
            "The upstream's log names the replica, and says why each sync ended. If it dies, the "
            "usual causes are too little memory for the snapshot, and a liveness probe that fails "
            "while it loads.",
        )
        return Diagnosis(", because it keeps restarting" if link else "", evidence, advice)
    carried = link.bandwidth if snapshot.now - link.saturated_at < BANDWIDTH_HOLDS else None
    if carried is not None and rate is not None and carried < 0.9 * rate:
        advice_for_link = (
            *cures.bandwidth_cure(rate, carried),
            "No setting can end this loop.",
            cures.SLOW_THE_WRITES,
        )
        evidence["link_bytes_per_second"] = carried
        return Diagnosis(", because the link is slower than the writes", evidence, advice_for_link)

    needs = max(cures.sync_seconds(upstream, [link])[0], SYNC_CYCLES * cycle, DEFAULT_TIMEOUT)
    overflows = _overflows(upstream, rate, cycle, peak)
    times_out = (timeout or DEFAULT_TIMEOUT) <= cycle and not (overflows and peak)
    advice_parts: list[str] = []
    if overflows and rate:
        advice_parts += cures.buffer_cure(upstream, snapshot, rate, needs)
    if times_out:
        longer = str(10 * math.ceil(max(needs, 2 * timeout if timeout else needs) / 10))
        advice_parts.append(
            "Let a sync take longer before either end gives up. It costs no memory."
        )
        ends = [upstream, replica] if replica else [upstream]
        advice_parts += [cures.set_config(end, snapshot, "repl-timeout", longer) for end in ends]
    if not overflows and not times_out:
        advice_parts.append("Read both servers' logs for what breaks the link each time.")
    if rate and (overflows or not times_out):
        advice_parts += cures.backlog_cure(upstream, snapshot, rate, cures.BACKLOG_SHOULD_COVER)
    reason = ""
    if overflows and limit is not None and not times_out:
        reason = f", because its buffer passes the {cures.describe_limit(limit)}"
    elif times_out and timeout and not overflows:
        reason = f", because each outlasts the repl-timeout of {timeout:.0f} s"
    return Diagnosis(reason, evidence, tuple(advice_parts))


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
