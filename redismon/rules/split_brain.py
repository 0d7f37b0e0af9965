"""Two masters serve one data set."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from redismon.facts.gauges import EVERY_POLL_COUNTS, Bound
from redismon.facts.losses import Split
from redismon.facts.quantities import Duration
from redismon.facts.unknown import above
from redismon.report.result import Severity
from redismon.rules.advice.topology import merge
from redismon.rules.base import (
    CLEAR,
    WAITING,
    Key,
    Problem,
    Rule,
    RuleSettings,
    Verdict,
    critical_if,
)
from redismon.snapshot.identities import has_lost_its_id
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

WRITES_GO_ON_FOR = 30.0
ADVICE = ("If they were split on purpose, put them in separate deployments.",)


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 20.0
    keep_firing_for: Duration = 4.0


class Namesakes(Struct, frozen=True, gc=False):
    """Masters that Sentinels name for one group, and that no history relates."""

    key: Key
    name: str
    masters: list[Node]


def splits(snapshot: Snapshot) -> Iterator[Split | Namesakes]:
    yield from snapshot.splits
    named: dict[str, set[str]] = defaultdict(set)
    for sentinels in snapshot.sentinels:
        for name, views in sentinels.views.items():
            named[name] |= {sentinels.place_of(view.chosen) for view in views}
    known = {address for split in snapshot.splits for address in (split.label, *split.masters)}
    for name, addresses in named.items():
        nodes = [snapshot.nodes[a] for a in sorted(addresses) if a in snapshot.nodes]
        masters = [node for node in nodes if node.role == "master" and not node.has_stopped]
        if len(masters) > 1 and known.isdisjoint(addresses):
            yield Namesakes(masters[-1].key, name, masters)


def _namesakes(group: Namesakes, now: float) -> Verdict:
    writers = [
        n.address for n in group.masters if above(n.history.wrote_at, now - WRITES_GO_ON_FOR)
    ]
    if len(writers) < 2:
        return CLEAR if all(node.current for node in group.masters) else WAITING
    return Problem(
        Severity.CRITICAL,
        f"{' and '.join(writers)} are both accepting writes as the master of the Sentinel group "
        f"{group.name}.",
        {"other_master": writers[0]},
        ADVICE,
    )


def evaluate(split: Split | Namesakes, snapshot: Snapshot, settings: Settings) -> Verdict:
    if isinstance(split, Namesakes):
        return _namesakes(split, snapshot.now)
    standing = [snapshot.nodes[address] for address in split.masters]
    masters = [node for node in standing if node.current]
    if len(masters) < 2:
        # A master that is only out of sight has not stepped down.
        return CLEAR if len(standing) == len(masters) == 1 and not split.unsettled else WAITING
    own = {node: _has_writes_of_its_own(node, masters, snapshot) for node in masters}
    writers = [node for node in masters if own[node]]
    lost = [node for node in masters if has_lost_its_id(node, snapshot)]
    if len(masters) - len(lost) == 1 and not any(own[node] for node in lost):
        return CLEAR  # cluster_degraded reports that, and the cluster sends no client there
    in_use = [node for node in masters if node.standby_for is None or node.may_be_managed]
    sees_all = len(masters) == len(standing)
    if len(in_use) == 1 and sees_all and not split.unsettled:
        return _standbys(in_use[0], masters, split, snapshot)
    # Those in sight may be the standbys of one that is not.
    if len(in_use) == 1 or not (sees_all or writers):
        return WAITING
    *earlier, latest = masters
    others = ", ".join(node.address for node in earlier)
    return Problem(
        critical_if(len(writers) > 1),
        f"{latest.address} and {others} are {'both' if len(masters) == 2 else 'all'} masters of "
        f"the same data; {_outcome(own, snapshot.now)}.",
        {
            "other_master": _other_master(masters, split),
            "forked_at_offset": latest.current.info.second_repl_offset if latest.current else None,
        },
        ADVICE,
    )


def _other_master(masters: list[Node], split: Split) -> str:
    return next(node.address for node in masters if node.address != split.label)


def _standbys(main: Node, masters: list[Node], split: Split, snapshot: Snapshot) -> Problem:
    idle = [node.address for node in masters if node is not main]
    what = "is an idle standby" if len(idle) == 1 else "are idle standbys"
    return Problem(
        Severity.INFO,
        f"{' and '.join(idle)} {what}: a master of the same data as {main.address}, with no "
        "writes of its own.",
        {"other_master": _other_master(masters, split)},
        (
            f"If you keep it for a rollback, keep clients away from it. It does not get the writes "
            f"of {main.address}.",
            "Go on only if you do not need it as a standby.",
            *merge(masters, snapshot),
        ),
        stands_alone=True,
    )


def _has_writes_of_its_own(node: Node, masters: list[Node], snapshot: Snapshot) -> bool | None:
    """Writes that every other master lacks, so that making it a replica would lose them."""
    others = (other for other in masters if other is not node)
    held = {snapshot.ancestry.holds(other.position, node.position) for other in others}
    if True in held:
        return False
    return None if None in held else True


def _outcome(own: dict[Node, bool | None], now: float) -> str:
    masters, writers = list(own), [node for node in own if own[node]]
    unsure = " or ".join(node.address for node in own if own[node] is None)
    rest = "the other does not have" if len(masters) == 2 else "the others do not have"
    if unsure and not writers:
        return f"it is not known whether {unsure} has writes that {rest}"
    if unsure and len(writers) == 1:
        return f"{writers[0].address} has writes that {rest}, and {unsure} may have too"
    if not writers:
        return f"{'neither' if len(masters) == 2 else 'none'} has accepted a write since the split"
    if len(writers) == 1:
        return f"only {writers[0].address} has writes that {rest}"
    who = "both" if len(masters) == 2 else " and ".join(node.address for node in writers)
    going_on = all(above(node.history.wrote_at, now - WRITES_GO_ON_FOR) for node in writers)
    return f"{who} are accepting writes" if going_on else f"{who} have writes that {rest}"


def bounds(node: Node, snapshot: Snapshot, settings: Settings) -> Iterator[Bound]:
    if node.role == "sentinel" and any(splits(snapshot)):
        yield EVERY_POLL_COUNTS


RULE = Rule(
    "split_brain",
    "Two masters serve one data set.",
    Settings,
    splits,
    evaluate,
    pages_alone=True,
    bounds=bounds,
)
