"""Two masters serve one data set."""

from collections.abc import Sequence

from redismon.facts.losses import Split
from redismon.facts.quantities import Duration
from redismon.facts.unknown import above
from redismon.rules.base import (
    CLEAR,
    WAITING,
    Problem,
    Rule,
    RuleSettings,
    Verdict,
    critical_if,
)
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

WRITES_GO_ON_FOR = 30.0
ADVICE = (
    "Point every client at one of them. Save what only the other holds, then make it a "
    "replica with REPLICAOF, which discards its writes since the fork.",
    "If they were split on purpose, put them in separate deployments.",
)


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 20.0
    keep_firing_for: Duration = 4.0


def splits(snapshot: Snapshot) -> Sequence[Split]:
    return snapshot.splits


def evaluate(split: Split, snapshot: Snapshot, settings: Settings) -> Verdict:
    standing = [snapshot.nodes[address] for address in split.masters]
    masters = [node for node in standing if node.current]
    if len(masters) < 2:
        # A master that is only out of sight has not stepped down.
        return CLEAR if len(standing) == len(masters) == 1 and not split.unsettled else WAITING
    writers = [node for node in masters if _has_writes_of_its_own(node, masters, snapshot)]
    *earlier, latest = masters
    others = ", ".join(node.address for node in earlier)
    return Problem(
        critical_if(len(writers) > 1),
        f"{latest.address} and {others} are {'both' if len(masters) == 2 else 'all'} masters of "
        f"the same data; {_outcome(writers, masters, snapshot.now)}.",
        {
            "other_master": next(node.address for node in masters if node.address != split.label),
            "forked_at_offset": latest.current.info.second_repl_offset if latest.current else None,
        },
        ADVICE,
    )


def _has_writes_of_its_own(node: Node, masters: list[Node], snapshot: Snapshot) -> bool:
    """Writes that every other master lacks, so that making it a replica would lose them."""
    others = (other for other in masters if other is not node)
    return all(snapshot.ancestry.holds(other.position, node.position) is False for other in others)


def _outcome(writers: list[Node], masters: list[Node], now: float) -> str:
    if not writers:
        return f"{'neither' if len(masters) == 2 else 'none'} has taken a write since"
    if len(writers) == 1:
        return f"only {writers[0].address} has taken writes since"
    who = "both" if len(masters) == 2 else " and ".join(node.address for node in writers)
    going_on = all(above(node.history.wrote_at, now - WRITES_GO_ON_FOR) for node in writers)
    return f"{who} are taking writes" if going_on else f"{who} have taken writes since"


RULE = Rule("split_brain", "Two masters serve one data set.", Settings, splits, evaluate)
