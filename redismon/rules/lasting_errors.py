"""The part of `writes_refused` about errors that clients normally recover from at once."""

from redismon.facts.streaks import Tally
from redismon.report.units import format_seconds, plural
from redismon.rules.base import GraceReason, Harm, Problem, critical_if, only_if
from redismon.rules.wording import opening
from redismon.snapshot.node import Node

RECOVERS_WITHIN = 11.0
ENDS_AFTER = 6.0
# The error as a client sees it, what it means, and the advice.
_ERRORS = {
    Tally.CLUSTERDOWN: (
        "CLUSTERDOWN",
        "in its view, some slots have no master, or it cannot reach most of the masters",
        "Compare its CLUSTER INFO and CLUSTER NODES with those of another member. Before you "
        "assign a slot to a node, check whether another one still has its keys.",
    ),
    Tally.NOSCRIPT: (
        "NOSCRIPT",
        "it does not have a script that clients call, and they do not load it again",
        "Load the scripts again, or restart the clients that load them when they start. SCRIPT "
        "FLUSH, a restart and a failover all lose scripts, so a client must handle NOSCRIPT.",
    ),
    Tally.MISSING_FUNCTION: (
        "Function not found",
        "functions that clients call have been removed, or were never loaded",
        "Compare FUNCTION LIST with what the application needs, and load the missing library.",
    ),
}


def lasting_errors(node: Node) -> Problem | None:
    if not node.history.streaks or node.role != "master":
        return None
    found = [(streak, tally) for tally in _ERRORS if (streak := node.streak(tally, ENDS_AFTER))]
    if not found:
        return None
    streak, tally = max(found, key=lambda each: each[0].seconds)
    error, meaning, advice = _ERRORS[tally]
    lasts = streak.seconds >= RECOVERS_WITHIN
    if not lasts and not node.streak(tally, 0.0):
        return None
    within = f" in {format_seconds(streak.seconds)}" if streak.seconds >= 1 else ""
    return Problem(
        critical_if(lasts),
        f'{opening(node.address)} has refused {plural(streak.count, "command")} with "{error}"'
        f"{within}: {meaning}.",
        {"error": error, "refusals": streak.count},
        (advice,),
        only_if(not lasts, GraceReason.THIN_EVIDENCE),
        streak.first,
        harm=Harm.NOT_SERVED,
        culprit=tally.value,
    )
