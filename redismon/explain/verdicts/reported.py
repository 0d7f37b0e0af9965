"""The verdict on a fault that the text itself reports."""

from collections.abc import Callable
from dataclasses import replace

from redismon.explain.diagnoses import TABLE
from redismon.explain.faults import TROUBLES
from redismon.facts.logged import Trouble
from redismon.facts.unknown import below
from redismon.report.result import Severity
from redismon.report.units import format_bytes, plural
from redismon.rules.base import CLEAR, AnyRule, Key, Problem, Verdict
from redismon.rules.diagnosis.row import Case
from redismon.rules.wording import opening
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot, links

ONLY_PINGS = 1024  # a gap of fewer bytes may hold no write
_CAME_BACK = ("member", "master", "replica")  # their advice is for a node that is still down


def also_of_nodes(rule: AnyRule, evaluate: Callable[..., Verdict]) -> AnyRule:
    """Pasted text can show that a link is at fault without showing which."""
    return replace(rule, subjects=lambda each: [*links(each), *each.servers], evaluate=evaluate)


def because(cause: str | None, key: Key, snapshot: Snapshot) -> str:
    """The end of a sentence."""
    return f": {Case(key, snapshot).fill(TABLE.by_id[cause].reason)}" if cause else ""


def reported(node: Node, trouble: Trouble, snapshot: Snapshot) -> Verdict:
    row = TROUBLES[trouble.kind]
    if trouble.recovery == "recovered" and row.is_ordinary:
        return CLEAR
    severity = Severity.INFO if below(trouble.bytes, ONLY_PINGS) else row.severity
    severity, ending = recovery_from(trouble) or (severity, "")
    what = row.wording.format(
        Server=opening(node.address),
        server=node.address,
        about=trouble.about,
        size=format_bytes(trouble.bytes or 0),
        votes=plural(trouble.count, "vote") if trouble.count else "too few votes",
        lost=f", and lost {plural(trouble.count, 'peer')}" if trouble.count else "",
        name=f", most likely because {trouble.about} does not resolve" if trouble.about else "",
    )
    cause, advice = trouble.cause, () if trouble.cause else row.advice
    summary = f"{what}{because(cause, node.key, snapshot)}{ending}."
    if trouble.recovery == "recovered" and trouble.kind in _CAME_BACK:
        cause, advice = None, ("Its own log at that time shows whether it restarted or stalled.",)
    evidence = {"lag_bytes": trouble.bytes} if trouble.bytes else {}
    return Problem(severity, summary, {**evidence}, advice, stands_alone=True, cause=cause)


def recovery_from(trouble: Trouble) -> tuple[Severity, str] | None:
    """A restart clears a fault from the server's memory, and need not have cured it."""
    if trouble.recovery == "restarted":
        return Severity.WARNING, "; it was restarted later"
    return (Severity.INFO, "; this ended later") if trouble.recovery else None
