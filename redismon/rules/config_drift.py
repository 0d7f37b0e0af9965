"""Servers that stand in for each other differ in something that matters."""

from collections.abc import Iterator

from msgspec import Struct

from redismon.facts.quantities import Duration
from redismon.report.result import Severity
from redismon.rules.base import CLEAR, WAITING, Key, Problem, Rule, RuleSettings, Verdict
from redismon.rules.differences import describe, meaning_of, that_matter
from redismon.rules.redundancy_risk import masters_in_use
from redismon.snapshot.node import Node
from redismon.snapshot.roots import nodes_below
from redismon.snapshot.snapshot import Snapshot

MOST_NAMED = 4


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 30.0  # a change reaches the servers one after the other
    keep_firing_for: Duration = 10.0


class Peers(Struct, frozen=True, gc=False):
    first: Node
    others: list[Node]

    @property
    def key(self) -> Key:
        return self.first.key


def peer_groups(snapshot: Snapshot) -> Iterator[Peers]:
    """A master and its replicas, or Sentinels. A cluster's masters join its first shard."""
    first_shards: dict[str, Peers] = {}
    groups = [Peers(node, nodes_below(node, snapshot)) for node in masters_in_use(snapshot)]
    for group in groups:
        if (membership := group.first.membership) is not None:
            first = first_shards.setdefault(membership.cluster.anchor, group)
            first.others.extend([group.first] if first is not group else [])
    yield from groups
    for sentinels in snapshot.sentinels:
        yield Peers(
            snapshot.node_at(sentinels.anchor), [*map(snapshot.node_at, sentinels.addresses)]
        )


def evaluate(peers: Peers, snapshot: Snapshot, settings: Settings) -> Verdict:
    first = peers.first
    if first.current is None:
        return WAITING
    found: dict[str, str] = {}
    for other in peers.others:
        for each in that_matter(first, other):
            found.setdefault(each.name, describe(each, first, other))
    if not found:
        return CLEAR
    named = list(found)[:MOST_NAMED]
    more = f"; and {len(found) - MOST_NAMED:,} more" if len(found) > MOST_NAMED else ""
    effects = dict.fromkeys(meaning_of(name).after_a_failover for name in named)
    return Problem(
        Severity.INFO,
        f"Servers that should be alike are not: {'; '.join(map(found.__getitem__, named))}{more}.",
        {"differences": list(found)},
        (
            f"After a failover, {'; and '.join(effects)}.",
            "If that is not intended, find out which side is right. Change the running server "
            "first, and then its file. A change that only a restart applies can lose data.",
        ),
    )


RULE = Rule(
    "config_drift",
    "Servers of one group differ in a setting, a user or a module that matters.",
    Settings,
    peer_groups,
    evaluate,
    uses=("CONFIG GET", "ACL LIST"),
    describes_the_setup=True,
)
