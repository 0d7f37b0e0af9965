"""The part of `writes_refused` about errors that clients normally recover from at once."""

from redismon.facts.events import Event, EventKind
from redismon.facts.numbers import amount
from redismon.facts.profile import ABSENT, Section
from redismon.facts.streaks import Tally
from redismon.facts.unknown import below
from redismon.report.units import format_seconds, plural
from redismon.rules.base import GraceReason, Harm, Problem, critical_if, only_if
from redismon.rules.wording import opening
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

RECOVERS_WITHIN = 11.0
ENDS_AFTER = 6.0
SEEN_WITHIN = 15.0
FELT_WITHIN = 120.0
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


def lasting_errors(node: Node, snapshot: Snapshot) -> Problem | None:
    if not node.history.streaks or node.role != "master":
        return None
    errors = _ERRORS | _for_want_of_something(node, snapshot)
    found = [(streak, tally) for tally in errors if (streak := node.streak(tally, ENDS_AFTER))]
    if not found:
        return None
    streak, tally = max(found, key=lambda each: each[0].seconds)
    error, meaning, advice = errors[tally]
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
        span=(streak.first, streak.last),
        harm=Harm.NOT_SERVED,
        culprit=tally.value,
    )


def _for_want_of_something(node: Node, snapshot: Snapshot) -> dict[Tally, tuple[str, str, str]]:
    """Many applications get ERR all day. It counts if it began when the server lost something."""
    streak = node.streak(Tally.ERR, ENDS_AFTER)
    if streak is None:
        return {}

    def led_to_it(kind: EventKind) -> list[Event]:
        events = node.history.since(streak.first - FELT_WITHIN, kind)
        return [each for each in events if each.time <= streak.first + SEEN_WITHIN]

    changes = [(e.setting or "", e.old, e.new) for e in led_to_it(EventKind.SETTING_CHANGED)]
    if led_to_it(EventKind.PROMOTED):
        former = (each for each in snapshot.servers if _was_its_master(each, node, snapshot))
        differences = (each for old in former for each in old.profile.differences(node.profile))
        changes += [(each.name, each.ours, each.theirs) for each in differences]
    lost = [name for name, old, new in changes if _takes_something_away(name, old, new)]
    if not lost:
        return {}
    what = "some databases" if lost[0] == "databases" else f"the {lost[0]}"
    meaning = f"that began when clients lost {what}"
    return {Tally.ERR: ("ERR", meaning, f"Give {node.address} {what} back, in its file too.")}


def may_yet_be_felt(node: Node, now: float) -> bool:
    """Until then, ERR is news."""
    kinds = (EventKind.SETTING_CHANGED, EventKind.PROMOTED)
    return any(node.history.since(now - FELT_WITHIN, kind) for kind in kinds)


def _was_its_master(other: Node, node: Node, snapshot: Snapshot) -> bool:
    link = snapshot.above.get(other.address)
    return node.address in (other.successor, link and link.upstream)


def _takes_something_away(name: str, old: str | None, new: str | None) -> bool:
    if name == "databases":
        return below(amount(new), amount(old) or 0)
    return name.startswith((Section.MODULES, Section.COMMANDS)) and new == ABSENT
