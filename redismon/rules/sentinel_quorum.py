"""Too few Sentinels are left to fail a master over."""

from collections.abc import Sequence

from redismon.facts.quantities import Duration
from redismon.facts.sentinel import SentinelSet
from redismon.report.result import Severity
from redismon.rules.base import (
    CLEAR,
    WAITING,
    Problem,
    Rule,
    RuleSettings,
    Verdict,
    critical_if,
)
from redismon.snapshot.snapshot import Snapshot

GROUPS_NAMED = 3


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 10.0
    keep_firing_for: Duration = 6.0


def sentinel_sets(snapshot: Snapshot) -> Sequence[SentinelSet]:
    return snapshot.sentinels


def evaluate(sentinels: SentinelSet, snapshot: Snapshot, settings: Settings) -> Verdict:
    nodes = [
        snapshot.nodes[address] for address in sentinels.addresses if address in snapshot.nodes
    ]
    all_down = bool(nodes) and all(node.is_down for node in nodes)
    if not all_down and not any(node.current for node in nodes):
        return WAITING
    groups = [group for group in sentinels.groups.values() if group.peers is not None]
    short = [group for group in groups if all_down or group.lacks_quorum]
    if not short:
        complete = len(groups) == len(sentinels.groups)
        return _cut_off(sentinels, snapshot) or (CLEAR if complete else WAITING)
    first = short[0]
    usable, known = 0 if all_down else first.usable, len(first.peers or ()) + 1
    names = ", ".join(group.name for group in short[:GROUPS_NAMED])
    more = f" and {len(short) - GROUPS_NAMED} more" if len(short) > GROUPS_NAMED else ""
    return Problem(
        Severity.CRITICAL,
        f"Sentinel cannot fail over {names}{more}: {usable} of {known} Sentinels can vote, and it "
        f"takes {first.needed}.",
        {"usable_sentinels": usable, "known_sentinels": known, "quorum": first.quorum},
        (
            "Bring the other Sentinels back. Retired ones still count toward the majority until "
            "you send SENTINEL RESET to each that remains.",
        ),
    )


def _cut_off(sentinels: SentinelSet, snapshot: Snapshot) -> Verdict:
    """Sentinels that hold a living master to be down can fail nothing over."""
    for group in sentinels.groups.values():
        master = snapshot.node_of(group.master) if group.master.is_down else None
        if (
            master
            and master.current
            and master.role == "master"
            and not master.current.info.loading
        ):
            return Problem(
                critical_if(all(replica.is_down for replica in group.replicas)),
                f"Sentinel holds {master.address}, the master of {group.name}, to be down, though "
                "it answers redismon.",
                {"sentinel_flags": sorted(group.master.flags)},
                ("Check `sentinel auth-pass` and `auth-user`, and the Sentinels' way to it.",),
                stands_alone=True,
            )
    return CLEAR


RULE = Rule(
    "sentinel_quorum",
    "Too few Sentinels are left to fail a master over.",
    Settings,
    sentinel_sets,
    evaluate,
    uses=("SENTINEL",),
)
