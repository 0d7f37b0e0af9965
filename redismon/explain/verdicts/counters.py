"""A counter that runs from the server's start shows how often, and never when."""

from redismon.facts.events import EventKind
from redismon.facts.unknown import above
from redismon.report.result import Severity
from redismon.report.units import format_seconds, plural
from redismon.rules.base import CLEAR, Problem, Verdict
from redismon.rules.wording import opening
from redismon.snapshot.node import Node

MANY = 10  # for a counter whose age is not known
OFTEN = 2400.0  # on average, seconds between two of a recurring fault
_COUNTERS = {
    EventKind.FULL_SYNC_STARTED: ("sync_full", "full sync"),
    EventKind.PARTIAL_SYNC: ("sync_partial_ok", "reconnect"),
    EventKind.FSYNC_DELAYED: ("aof_delayed_fsync", "delayed AOF fsync"),
}
_AGAIN = "Paste a second INFO, taken a few seconds later, to show whether this continues."


def likely_replicas(node: Node) -> int:
    replicas = node.current.info.connected_slaves if node.current else None
    return MANY // 2 if replicas is None else max(replicas, 1)


def counted_too_often(node: Node, kind: EventKind, normal: int, advice: str) -> Verdict:
    field, noun = _COUNTERS[kind]
    count: int | None = getattr(node.current.info, field) if node.current else None
    if node.current is None or count is None:
        return CLEAR
    extra, uptime, watched = count - normal, node.current.info.uptime_in_seconds, node.events_within
    often = extra >= 3 and uptime / extra < OFTEN if uptime else extra >= MANY
    if not often and extra < (MANY if normal else 1):
        return CLEAR
    when, has_stopped = "The counter does not show when they happened.", False
    if watched and not node.history.of_kind(kind):
        when = f"None happened in the {format_seconds(watched)} between the snapshots."
        has_stopped = not above(uptime, watched * extra)
    since = f"in the {format_seconds(uptime)} since it started" if uptime else "since it started"
    return Problem(
        Severity.WARNING if often and not has_stopped else Severity.INFO,
        f"{opening(node.address)} has counted {plural(count, noun)} {since}. {when}",
        {field: count},
        (advice,) if watched else (advice, _AGAIN),
        stands_alone=True,
    )
