"""A replica is seconds behind the root master."""

from collections.abc import Iterator

from redismon.facts.gauges import Bound, under
from redismon.facts.link import TREND_NEEDS
from redismon.facts.quantities import Duration
from redismon.facts.unknown import at_least
from redismon.report.result import Outlook, Severity
from redismon.report.units import format_bytes, format_seconds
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
    only_if,
)
from redismon.rules.wording import opening
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot, links

MANY_RECORDS = 1000
RECORDS_WINDOW = 20.0
_IS_STALE = (
    "Reads from it return old data, and promoting it would lose the writes that it has "
    "not received."
)


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 10.0
    keep_firing_for: Duration = 10.0
    max_lag: Duration = 10.0
    critical_lag: Duration = 60.0


def evaluate(link: Link, snapshot: Snapshot, settings: Settings) -> Verdict:
    lag, seconds = link.root_lag, link.root_lag.seconds
    if link.state != "online":
        return CLEAR if link.state in ("down", "missing") else WAITING
    if link.records_behind.last is not None:
        return _by_records(link, link.records_behind.last, settings)
    if seconds is None or lag.bytes is None:
        root = snapshot.root_of(link)
        if root.current is None and not root.is_down:
            return Unknown(
                f"its master {root.address} cannot be read: {root.condition or 'no sample'}"
            )
        return WAITING
    # Nothing has arrived since the first sample, so there is no telling how old the gap is.
    stuck = lag.unbounded and seconds >= TREND_NEEDS
    if seconds < settings.max_lag / 2 and not stuck:
        return CLEAR
    master, slow = snapshot.root_of(link).address, snapshot.slowest_hop(link)
    where = (
        "" if master == link.upstream else f"; the slow link is {slow.upstream} to {slow.replica}"
    )
    outlook = None
    if slow.forecast.catch_up_in is not None:
        outlook = Outlook(
            f", and it should catch up in {format_seconds(slow.forecast.catch_up_in)}"
        )
        where += outlook.words
    roughly = "over " if lag.unbounded else "about " * lag.estimated
    certain = seconds >= settings.critical_lag and not lag.estimated
    grace = only_if(
        seconds < settings.max_lag, GraceReason.THIN_EVIDENCE if stuck else GraceReason.FADING
    )
    return Problem(
        critical_if(certain and snapshot.is_last_copy(link)),
        f"{opening(link.replica)} is {roughly}{format_seconds(seconds)} "
        f"({format_bytes(lag.bytes)}) behind its master {master}{where}.",
        {
            "lag_seconds": seconds,
            "lag_bytes": lag.bytes,
            "slow_hop": f"{slow.upstream} -> {slow.replica}",
        },
        (
            f"Check the bandwidth from {slow.upstream} to {slow.replica}, and the CPU and SLOWLOG "
            f"of {slow.replica}.",
            _IS_STALE,
        ),
        GraceReason.FADING if _is_behind_by_design(slow) else grace,
        size=lag.bytes,
        outlook=outlook,
    )


def _by_records(link: Link, behind: float, settings: Settings) -> Verdict:
    """A count of records has no age, and a busy link always has some on their way."""
    if behind < MANY_RECORDS:
        return CLEAR
    series, window = link.records_behind, max(RECORDS_WINDOW, 2 * settings.max_lag)
    keeps_growing = series.span >= window and series.rises_throughout(window, MANY_RECORDS / window)
    return Problem(
        Severity.WARNING,
        f"{opening(link.replica)} is {behind:,.0f} records behind {link.upstream}"
        f"{', and is falling further behind' * keeps_growing}.",
        {"lag_records": int(behind)},
        (f"Check the bandwidth from {link.upstream}, and the CPU of {link.replica}.", _IS_STALE),
        only_if(not keeps_growing, GraceReason.FADING),
    )


def _is_behind_by_design(link: Link) -> bool:
    """After a full sync a replica starts behind. That is a fault once it is seen not to gain."""
    if link.sync is not None:
        return link.first_sync
    return link.catching_up and not at_least(link.lag.growth(), 0)


def bounds(node: Node, snapshot: Snapshot, settings: Settings) -> Iterator[Bound]:
    yield under("lag_seconds", settings.max_lag / 2)


RULE = Rule(
    "replica_lag",
    "A replica is seconds behind the master at the top of its chain, measured from their offsets.",
    Settings,
    links,
    evaluate,
    bounds=bounds,
)
