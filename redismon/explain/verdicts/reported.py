"""The verdict on a fault that the text itself reports."""

from collections.abc import Callable
from dataclasses import replace

from redismon.explain.diagnoses import TABLE, break_ins
from redismon.explain.faults import FAULTS
from redismon.explain.logged_fault import LoggedFault
from redismon.facts.unknown import below
from redismon.report.result import Severity
from redismon.report.units import format_bytes, plural
from redismon.rules import persistence_failed
from redismon.rules.base import CLEAR, AnyRule, Key, Problem, Verdict
from redismon.rules.diagnosis.row import Case
from redismon.rules.wording import opening
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot, links

ONLY_PINGS = 1024  # a gap of fewer bytes may hold no write
_CAME_BACK = ("member", "master", "replica")  # their advice is for a node that is still down
_ENDINGS = {
    "recovered": (Severity.INFO, "; this ended later"),
    # A restart clears a fault from the server's memory, and need not have cured it.
    "restarted": (Severity.WARNING, "; it was restarted later"),
}


def also_of_nodes(rule: AnyRule, evaluate: Callable[..., Verdict]) -> AnyRule:
    """Pasted text can show that a link is at fault without showing which."""
    return replace(rule, subjects=lambda each: [*links(each), *each.servers], evaluate=evaluate)


def because(cause: str | None, key: Key, snapshot: Snapshot, about: str = "") -> str:
    """The end of a sentence."""
    return f": {Case(key, snapshot, about).fill(TABLE.by_id[cause].reason)}" if cause else ""


def reported(node: Node, fault: LoggedFault, snapshot: Snapshot) -> Verdict:
    row, cause, count = FAULTS[fault.kind], fault.cause.id if fault.cause else None, fault.count
    if fault.recovery == "recovered" and row.is_ordinary:
        return CLEAR
    severity = Severity.INFO if below(fault.bytes, ONLY_PINGS) else row.severity
    severity, ending = _ENDINGS.get(fault.recovery or "", (severity, ""))
    reason, is_explained = (
        because(cause, node.key, snapshot, fault.about or ""),
        cause or fault.lines.stated,
    )
    if row.info and not ending:
        live = persistence_failed.evaluate(node, snapshot, persistence_failed.Settings())
        if not is_explained or not isinstance(live, Problem):
            return live
        summary = f"{live.summary[:-1]}{reason}."
        severity = Severity.CRITICAL if fault.cause in break_ins.ROWS else live.severity
        return Problem(severity, summary, live.evidence, stands_alone=True, cause=cause)
    what = row.wording.format(
        Server=opening(node.address),
        server=node.address,
        about=fault.about,
        group=fault.about or "a group",
        size=format_bytes(fault.bytes or 0),
        slots=plural(count or 0, "slot"),
        votes=plural(count, "vote") if count else "too few votes",
        lost=f", and lost {plural(count, 'peer')}" if count else "",
        name=f", most likely because {fault.about} does not resolve" if fault.about else "",
    )
    advice = () if cause and TABLE.by_id[cause].advice else row.steps
    if row.if_no_reason and not is_explained:
        advice = row.if_no_reason, *advice
    if fault.recovery == "recovered" and fault.kind in _CAME_BACK:
        cause, advice = None, ("Its own log at that time shows whether it restarted or stalled.",)
    evidence = {"lag_bytes": fault.bytes} if fault.bytes else {}
    summary = f"{what}{reason}{ending}."
    return Problem(severity, summary, {**evidence}, advice, stands_alone=True, cause=cause)
