"""A replica is seconds behind the root master."""

from redismon.facts.quantities import Duration
from redismon.model.forecast import forecast
from redismon.model.link import TREND_NEEDS, Link
from redismon.model.view import View, links
from redismon.report.units import format_bytes, format_seconds
from redismon.rules.base import (
    CLEAR,
    WAITING,
    Cause,
    Problem,
    Rule,
    RuleSettings,
    Unknown,
    Verdict,
    critical_if,
)

_HOP_FAULTS = ("link_silent", "full_resync_loop", "link_down", "output_buffer_growth")


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 10.0
    keep_firing_for: Duration = 10.0
    max_lag: Duration = 10.0
    critical_lag: Duration = 60.0


def judge(link: Link, view: View, settings: Settings) -> Verdict:
    lag = link.lag_seconds
    if link.state != "online":
        return CLEAR if link.state in ("down", "missing") else WAITING
    if lag is None:
        root = view.root_of(link)
        if root.current is None and not root.is_down:
            return Unknown(
                f"its master {root.address} is not seen: {root.condition or 'no sample'}"
            )
        return WAITING
    # Nothing has arrived in all of one look, so there is no telling how old the gap is.
    stuck = view.one_shot and link.lag_unbounded and lag >= TREND_NEEDS
    if lag < settings.max_lag / 2 and not stuck:
        return CLEAR
    path = list(view.path_up(link))
    slow = max(path, key=lambda hop: lag if hop.state != "online" else hop.hop_seconds or 0)
    ahead = forecast(slow, view.nodes[slow.upstream])
    # After a full sync a replica starts behind by design. That is a fault once it stops gaining.
    by_design = (slow.catching_up and (slow.growth() or -1) < 0) or (slow.sync and slow.first_sync)
    where = "" if len(path) == 1 else f"; the slow hop is {slow.upstream} to {slow.replica}"
    if ahead.catch_up_in is not None:
        where += f", and it should catch up in {format_seconds(ahead.catch_up_in)}"
    gap = sum(hop.lag_bytes or 0 for hop in path)
    roughly = "over " if link.lag_unbounded else "about " * link.lag_estimated
    certain = lag >= settings.critical_lag and not link.lag_estimated
    return Problem(
        critical_if(certain and view.is_last_copy(link)),
        f"{link.replica} is {roughly}{format_seconds(lag)} "
        f"({format_bytes(gap)}) behind its master {path[-1].upstream}{where}.",
        {"lag_seconds": lag, "lag_bytes": gap, "slow_hop": f"{slow.upstream} -> {slow.replica}"},
        (
            f"Check the bandwidth from {slow.upstream} to {slow.replica}, and the CPU and SLOWLOG "
            f"of {slow.replica}.",
            "Its reads are that stale, and promoting it would lose those writes.",
        ),
        _causes(link, slow),
        lingering=(lag < settings.max_lag and not stuck) or bool(by_design),
    )


def _causes(link: Link, slow: Link) -> tuple[Cause, ...]:
    return (
        ("node_down", slow.replica, None),
        *((rule, *slow.key) for rule in _HOP_FAULTS),
        *([("replica_lag", *slow.key)] if slow is not link else []),
    )


RULE = Rule(
    "replica_lag",
    "A replica is seconds behind the root master, by offset history.",
    Settings,
    links,
    judge,
)
