"""Writes for a replica pile up on its upstream."""

from redismon.facts.quantities import KIB, Duration, Size
from redismon.model.forecast import Forecast, forecast, is_near_limit
from redismon.model.link import Link
from redismon.model.node import Node
from redismon.model.view import View, links
from redismon.report.result import Evidence, Severity
from redismon.report.units import format_bytes, format_rate, format_seconds
from redismon.rules.base import (
    CLEAR,
    UNCONFIRMED,
    WAITING,
    Cause,
    Problem,
    Rule,
    RuleSettings,
    Unknown,
    Verdict,
    critical_if,
    no_sample,
)
from redismon.rules.cures import SLOW_THE_WRITES, bandwidth_cure, buffer_cure

LONG_WINDOWS = 6
SYNC_ENDS_UNKNOWN_WITHIN = 30.0  # a sync of unknown length is a fault once this near an overflow
TOO_LATE = 8.0  # nobody can act this fast, and the resync that follows speaks for itself
RESYNCED_WITHIN = 60.0
RECONNECTS_WITHIN = 10.0


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 6.0
    keep_firing_for: Duration = 10.0
    window: Duration = 10.0
    min_bytes: Size = 32 * KIB
    min_lag: Duration = 2.0
    critical_within: Duration = 300.0


def judge(link: Link, view: View, settings: Settings) -> Verdict:
    upstream = view.nodes[link.upstream]
    if upstream.current is None:
        return no_sample(upstream) if upstream.unwatched else WAITING
    if link.state == "online":
        return _while_online(link, upstream, view, settings)
    if link.state == "syncing":
        return _while_syncing(link, upstream, view, settings)
    return WAITING if view.now - link.state_since < RECONNECTS_WITHIN else CLEAR


def _while_online(link: Link, upstream: Node, view: View, settings: Settings) -> Verdict:
    gap, window = link.lag_bytes, settings.window
    if gap is None:
        return Unknown("neither end of the link gives an offset")
    if gap < settings.min_bytes:
        return CLEAR
    growth, written = link.growth(window), upstream.history.write_rate(link.trend_window(window))
    if growth is None or written is None:
        return (
            Unknown("too few samples to see a trend; use a longer window")
            if view.one_shot
            else WAITING
        )
    behind = (link.hop_seconds or 0) >= settings.min_lag or is_near_limit(link, upstream)
    if not behind:
        return CLEAR
    # A small shortfall takes a longer window to stand out from the noise.
    long_window = LONG_WINDOWS * window
    growing = (link.widening and link.gap.rises_throughout(window, 0.05 * written)) or (
        growth > 0
        and link.gap.span >= long_window
        and link.gap.rises_throughout(long_window, 0.01 * written)
    )
    ahead, carried = forecast(link, upstream), max(written - growth, 0.0)
    near = ahead.disconnect_in is not None and ahead.disconnect_in <= settings.critical_within
    summary = (
        f"Writes for {link.replica} are piling up on {link.upstream}: it is {format_bytes(gap)} "
        f"({format_seconds(link.hop_seconds or 0)}) behind{_outlook(ahead, growth)}."
    )
    advice = bandwidth_cure(written, carried) if growth > 0 else ()
    recent_resync = view.now - (link.resynced_at or -RESYNCED_WITHIN) < RESYNCED_WITHIN
    # One more overflow so soon after a resync is a loop's next turn, and that rule's to report.
    soon = RESYNCED_WITHIN if recent_resync else TOO_LATE
    too_late = ahead.disconnect_in is not None and ahead.disconnect_in < soon
    return Problem(
        critical_if(near),
        summary,
        {
            "write_bytes_per_second": written,
            "link_bytes_per_second": carried,
            "lag_bytes": gap,
            "lag_seconds": link.hop_seconds,
            **_buffer_evidence(link, upstream, ahead),
        },
        (*advice, "Do not promote this replica while it is behind: those writes would be lost."),
        _causes(link),
        wait=UNCONFIRMED if too_late else 0.0,
        lingering=not growing and not near,
    )


def _while_syncing(link: Link, upstream: Node, view: View, settings: Settings) -> Verdict:
    """The buffer grows by design during a sync. It is a fault only if it will overflow."""
    ahead = forecast(link, upstream)
    left, needs = ahead.disconnect_in, ahead.sync_done_in
    if left is None or link.sync is None:
        return WAITING
    if left > (SYNC_ENDS_UNKNOWN_WITHIN if needs is None else needs / 1.2):
        return WAITING
    written = upstream.history.write_rate() or 0.0
    lasts = view.now - link.sync.started + (needs or 0) + left
    remaining = f", which needs {format_seconds(needs)} more," if needs else ""
    return Problem(
        Severity.WARNING if needs is None else critical_if(left <= settings.critical_within),
        f"The full sync of {link.replica} from {link.upstream}{remaining} "
        f"{'may' if needs is None else 'will'} not finish before its buffer reaches the "
        f"{ahead.bound} in {format_seconds(left)}.",
        {
            "write_bytes_per_second": written,
            "sync_progress_ratio": ahead.sync_progress,
            "sync_done_in_seconds": needs,
            **_buffer_evidence(link, upstream, ahead),
        },
        (*buffer_cure(upstream, view, written, 2 * lasts), SLOW_THE_WRITES),
        _causes(link),
        wait=UNCONFIRMED if left < TOO_LATE or (needs is None and not link.first_sync) else 0.0,
    )


def _outlook(ahead: Forecast, growth: float) -> str:
    if ahead.disconnect_in is not None:
        when = format_seconds(ahead.disconnect_in)
        if ahead.bound == "memory":
            return f", and the upstream runs out of memory in {when}"
        return f", and will be dropped at the {ahead.bound} in {when}"
    if ahead.catch_up_in is not None:
        return f", and should catch up in {format_seconds(ahead.catch_up_in)}"
    return f" and losing {format_rate(growth)}" if growth > 0 else ""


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


def _causes(link: Link) -> tuple[Cause, ...]:
    return (
        ("node_down", link.replica, None),
        ("link_silent", *link.key),
        ("full_resync_loop", *link.key),
        ("fsync_stall", link.replica, None),
    )


RULE = Rule(
    "output_buffer_growth",
    "Writes for a replica pile up on its upstream.",
    Settings,
    links,
    judge,
    uses=("CONFIG GET", "CLIENT LIST"),
)
