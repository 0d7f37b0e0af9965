"""Too few Sentinels are left to fail a master over."""

from redismon.model.report import Severity
from redismon.model.sentinel import Group, SentinelSet
from redismon.model.units import Duration
from redismon.model.view import View
from redismon.rules.base import CLEAR, WAITING, Problem, Rule, RuleSettings, Verdict

GROUPS_NAMED = 3


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 10.0
    keep_firing_for: Duration = 6.0


def sentinel_sets(view: View) -> list[SentinelSet]:
    return view.sentinels


def judge(sentinels: SentinelSet, view: View, settings: Settings) -> Verdict:
    nodes = [view.nodes[address] for address in sentinels.addresses if address in view.nodes]
    all_down = bool(nodes) and all(node.is_down for node in nodes)
    if not all_down and not any(node.current for node in nodes):
        return WAITING
    groups = [group for group in sentinels.groups.values() if group.peers is not None]
    short = [group for group in groups if all_down or _usable(group) < _needed(group)]
    if not short:
        return CLEAR if len(groups) == len(sentinels.groups) else WAITING
    first = short[0]
    usable, known = 0 if all_down else _usable(first), len(first.peers or ()) + 1
    names = ", ".join(group.name for group in short[:GROUPS_NAMED])
    more = f" and {len(short) - GROUPS_NAMED} more" if len(short) > GROUPS_NAMED else ""
    return Problem(
        Severity.CRITICAL,
        f"Sentinel cannot fail over {names}{more}: {usable} of {known} Sentinels can vote, and it "
        f"takes {_needed(first)}.",
        {"usable_sentinels": usable, "known_sentinels": known, "quorum": first.quorum},
        (
            "Bring the other Sentinels back. Retired ones still count toward the majority until "
            "you send SENTINEL RESET to each that remains.",
        ),
        tuple(("node_down", node.address, None) for node in nodes),
    )


def _usable(group: Group) -> int:
    return 1 + sum(not peer.is_down for peer in group.peers or ())


def _needed(group: Group) -> int:
    """The quorum declares the master down; a majority then has to elect a leader."""
    return max(group.quorum or 1, (len(group.peers or ()) + 1) // 2 + 1)


RULE = Rule(
    "sentinel_quorum",
    "Too few Sentinels are left to fail a master over.",
    Settings,
    sentinel_sets,
    judge,
    uses=("SENTINEL",),
)
