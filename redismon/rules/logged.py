"""Verdicts on what only pasted text shows, for the rules that share them."""

from redismon.facts.logged import Outage, Trouble
from redismon.facts.unknown import at_least, below
from redismon.report.result import Severity
from redismon.report.units import format_bytes, format_seconds, plural
from redismon.rules import full_resync_loop, link_flapping
from redismon.rules.advice.faults import cure_for, promotion_warning, reason_for
from redismon.rules.advice.trouble_causes import CAUSES
from redismon.rules.base import CLEAR, Problem, Verdict
from redismon.rules.troubles import TROUBLES
from redismon.rules.wording import opening
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot, links

RECONNECT_TAKES = 10.0
RESYNC_TAKES = 60.0
ONLY_PINGS = 1024  # a gap of fewer bytes may hold no write
_CAME_BACK = ("member", "master", "replica")  # their advice is for a node that is still down


def troubled(snapshot: Snapshot) -> list[Node]:
    return [node for node in snapshot.servers if node.trouble]


def links_and_troubled(snapshot: Snapshot) -> list[Link | Node]:
    return [*links(snapshot), *troubled(snapshot)]


def reported(node: Node, rule: str) -> Verdict:
    trouble = node.trouble
    row = TROUBLES.get(trouble.kind) if trouble else None
    if trouble is None or row is None or row.rule != rule:
        return CLEAR
    if trouble.recovery == "recovered" and row.is_ordinary:
        return CLEAR
    severity = Severity.INFO if below(trouble.bytes, ONLY_PINGS) else row.severity
    severity, ending = recovery_from(trouble) or (severity, "")
    reason, cure = cause_of(trouble)
    what = row.wording.format(
        Server=opening(node.address),
        server=node.address,
        about=trouble.about,
        size=format_bytes(trouble.bytes or 0),
        votes=plural(trouble.count, "vote") if trouble.count else "too few votes",
        lost=f", and lost {plural(trouble.count, 'peer')}" if trouble.count else "",
        name=f", most likely because {trouble.about} does not resolve" if trouble.about else "",
    )
    if trouble.recovery == "recovered" and trouble.kind in _CAME_BACK:
        cure = ("Its own log at that time shows whether it restarted or stalled.",)
    evidence = {"lag_bytes": trouble.bytes} if trouble.bytes else {}
    return Problem(severity, f"{what}{reason}{ending}.", {**evidence}, cure or row.advice)


def cause_of(trouble: Trouble | None) -> tuple[str, tuple[str, ...]]:
    """The end of a sentence, and the cure."""
    if trouble is None or trouble.cause is None:
        return "", ()
    reason, *cure = CAUSES[trouble.cause]
    return f": {reason}", tuple(cure)


def recovery_from(trouble: Trouble | None) -> tuple[Severity, str] | None:
    """A restart clears a fault from the server's memory, and need not have cured it."""
    if trouble is None or trouble.recovery is None:
        return None
    if trouble.recovery == "restarted":
        return Severity.WARNING, "; it was restarted later"
    return Severity.INFO, "; this ended later"


def still_out(link: Link, outage: Outage, snapshot: Snapshot, headline: str) -> Verdict:
    """For a link that has not come back where the log of either end stops."""
    seconds, reason = outage.seconds, reason_for(outage.fault)
    advice = (*cure_for(outage.fault), *promotion_warning(outage.fault))
    if not outage.is_from_log:
        return Problem(Severity.WARNING, f"{headline}{reason}.", {"down_seconds": seconds}, advice)
    is_brief = outage.fault is None and not at_least(seconds, RECONNECT_TAKES)
    if is_brief and link_flapping.is_flapping(link, snapshot):
        return CLEAR
    is_looping = full_resync_loop.is_looping(link, snapshot)
    has_failed = link.failed_syncs > 0 or outage.fault == "backlog"
    is_doubtful = is_looping or has_failed or at_least(seconds, RESYNC_TAKES)
    is_coming_back = outage.is_resyncing and not is_doubtful
    is_replaced = outage.may_be_replaced and not is_looping and link.overflow is None
    later = f", {format_seconds(seconds)} later," if seconds and seconds >= 1 else ""
    state = "a full sync is in progress" if outage.is_resyncing else "it is not back in sync"
    successor = (
        " A replica at another address synced later, and may be its replacement." * is_replaced
    )
    return Problem(
        Severity.INFO if is_coming_back or is_replaced else Severity.WARNING,
        f"{headline}{reason}. At the end of the log{later or ','} {state}.{successor}",
        {"down_at_least_seconds": seconds},
        advice,
    )
