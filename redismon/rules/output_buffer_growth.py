"""Writes for a replica pile up on its upstream."""

from collections.abc import Iterator

from redismon.facts.gauges import Bound, under
from redismon.facts.quantities import KIB, Duration, Size
from redismon.facts.unknown import above, at_least, below, known
from redismon.report.result import Evidence, Outlook, Severity
from redismon.report.units import format_bytes, format_rate, format_seconds
from redismon.rules.advice.sizes import SLOW_THE_WRITES, bandwidth_cure, buffer_cure, unproven_link
from redismon.rules.base import (
    CLEAR,
    WAITING,
    GraceReason,
    Problem,
    Rule,
    RuleSettings,
    Unknown,
    Verdict,
    critical_if,
    no_sample,
    only_if,
)
from redismon.snapshot.forecast import is_near_limit, near_limit
from redismon.snapshot.link import Forecast, Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot, links

LONG_WINDOWS = 6
SYNC_ENDS_UNKNOWN_WITHIN = 30.0  # a sync of unknown length is a fault once this near an overflow
TOO_LATE = 8.0  # nobody can act this fast, and the resync that follows speaks for itself
RESYNCED_WITHIN = 60.0
RECONNECTS_WITHIN = 1.5  # a replica tries every second
WHILE_BEHIND = "Do not promote this replica while it is behind: those writes would be lost."
_FORECASTS = ("disconnect_in_seconds", "catch_up_in_seconds", "sync_done_in_seconds")


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 6.0
    keep_firing_for: Duration = 10.0
    window: Duration = 10.0
    min_bytes: Size = 32 * KIB
    min_lag: Duration = 2.0
    critical_within: Duration = 300.0


def evaluate(link: Link, snapshot: Snapshot, settings: Settings) -> Verdict:
    upstream = snapshot.nodes[link.upstream]
    if upstream.current is None:
        return no_sample(upstream) if upstream.unwatched else WAITING
    if link.state == "online":
        return _while_online(link, upstream, snapshot, settings)
    if link.state == "syncing":
        return _while_syncing(link, upstream, snapshot, settings)
    return WAITING if snapshot.now - link.state_since < RECONNECTS_WITHIN else CLEAR


def _while_online(link: Link, upstream: Node, snapshot: Snapshot, settings: Settings) -> Verdict:
    gap, window = link.lag.bytes, settings.window
    if gap is None:
        return Unknown("neither end of the link reports an offset")
    if gap < settings.min_bytes:
        return CLEAR
    growth, written = (
        link.lag.growth(window),
        upstream.history.write_rate(link.lag.trend_window(window)),
    )
    if growth is None or written is None:
        return Unknown("too few samples to see a trend; use a longer window", needs_time=True)
    behind = at_least(link.lag.seconds, settings.min_lag) or is_near_limit(link, upstream)
    if not behind:
        return CLEAR
    # A small shortfall takes a longer window to stand out from the noise.
    long_window = LONG_WINDOWS * window
    growing = (link.lag.widening and link.lag.series.rises_throughout(window, 0.05 * written)) or (
        growth > 0
        and link.lag.series.span >= long_window
        and link.lag.series.rises_throughout(long_window, 0.01 * written)
    )
    ahead, carried = link.forecast, max(written - growth, 0.0)
    near = ahead.disconnect_in is not None and ahead.disconnect_in <= settings.critical_within
    age = "" if link.lag.seconds is None else f" ({format_seconds(link.lag.seconds)})"
    outlook = _outlook(ahead)
    trend = f" and falling further behind by {format_rate(growth)}" if growth > 0 else ""
    summary = (
        f"Writes for {link.replica} are piling up on {link.upstream}: it is {format_bytes(gap)}"
        f"{age} behind{outlook.words if outlook else trend}."
    )
    advice = bandwidth_cure(written, carried) if growth > 0 else ()
    recent_resync = above(link.resynced_at, snapshot.now - RESYNCED_WITHIN)
    # One more overflow so soon after a resync is a loop's next turn, and that rule's to report.
    soon = RESYNCED_WITHIN if recent_resync else TOO_LATE
    too_late = below(ahead.disconnect_in, soon)
    return Problem(
        critical_if(near),
        summary,
        {
            "write_bytes_per_second": written,
            "link_bytes_per_second": carried,
            "lag_bytes": gap,
            "lag_seconds": link.lag.seconds,
            **_buffer_evidence(link, upstream, ahead),
        },
        (*advice, WHILE_BEHIND),
        only_if(too_late, GraceReason.THIN_EVIDENCE) if growing or near else GraceReason.FADING,
        size=gap,
        outlook=outlook,
        momentary=_FORECASTS,
    )


def _while_syncing(link: Link, upstream: Node, snapshot: Snapshot, settings: Settings) -> Verdict:
    """The buffer grows by design during a sync. It is a fault only if it will overflow."""
    ahead = link.forecast
    left, needs = ahead.disconnect_in, ahead.sync_done_in
    if left is None or link.sync is None:
        return WAITING
    if left > (SYNC_ENDS_UNKNOWN_WITHIN if needs is None else needs / 1.2):
        return WAITING
    written = upstream.history.write_rate()
    lasts = sum(known(snapshot.now - link.sync.started, needs, left))
    cure: tuple[str, ...] = ()
    if written:
        unproven = unproven_link(link, upstream, written, [link.sync.phase])
        cure = unproven or buffer_cure(upstream, snapshot, written, 2 * lasts)
    bound = "limit of its upstream's memory" if ahead.bound == "memory" else ahead.bound
    unsure = left < TOO_LATE or (needs is None and not link.first_sync)
    remaining = f", which needs {format_seconds(needs)} more," if needs else ""
    too_late = f"before its buffer reaches the {bound}"
    outlook = Outlook(
        f"{remaining} {'may' if needs is None else 'will'} not finish {too_late} in "
        f"{format_seconds(left)}",
        f" is at risk of not finishing {too_late}",
    )
    return Problem(
        Severity.WARNING if needs is None else critical_if(left <= settings.critical_within),
        f"The full sync of {link.replica} from {link.upstream}{outlook.words}.",
        {
            "write_bytes_per_second": written,
            "sync_progress_ratio": ahead.sync_progress,
            "sync_done_in_seconds": needs,
            **_buffer_evidence(link, upstream, ahead),
        },
        (*cure, SLOW_THE_WRITES),
        only_if(unsure, GraceReason.THIN_EVIDENCE),
        outlook=outlook,
        momentary=_FORECASTS,
    )


def _outlook(ahead: Forecast) -> Outlook | None:
    if ahead.disconnect_in is not None:
        when = format_seconds(ahead.disconnect_in)
        if ahead.bound == "memory":
            return Outlook(f", and the upstream runs out of memory in {when}")
        return Outlook(f", and will be disconnected at the {ahead.bound} in {when}")
    if ahead.catch_up_in is not None:
        return Outlook(f", and should catch up in {format_seconds(ahead.catch_up_in)}")
    return None


def _buffer_evidence(link: Link, upstream: Node, ahead: Forecast) -> Evidence:
    limit = upstream.settings.replica_buffer
    evidence = {
        "buffer_bytes": link.buffer_bytes,
        "hard_limit_bytes": limit.hard or None if limit else None,
        "soft_limit_bytes": limit.soft or None if limit else None,
        "disconnect_in_seconds": ahead.disconnect_in,
        "catch_up_in_seconds": ahead.catch_up_in,
        "no_forecast": ahead.why_not,
    }
    return {name: value for name, value in evidence.items() if value is not None}


def bounds(node: Node, snapshot: Snapshot, settings: Settings) -> Iterator[Bound]:
    yield under("lag_seconds", settings.min_lag)
    if node.address in snapshot.below and (mark := near_limit(node)):
        yield under("replica_buffer", mark)


RULE = Rule(
    "output_buffer_growth",
    "Writes for a replica pile up on its upstream.",
    Settings,
    links,
    evaluate,
    uses=("CONFIG GET", "CLIENT LIST"),
    bounds=bounds,
)
