"""Advice that changes who follows whom. Of several ways, it gives the one that loses least."""

from collections.abc import Iterable, Sequence
from itertools import permutations
from typing import cast

from redismon.facts.unknown import lowest_if_unknown
from redismon.rules.advice.catalogue import (
    PROMOTE,
    REPOINT,
)
from redismon.rules.advice.remedy import advise, first_harm, warnings_of
from redismon.rules.advice.rescue import save_data_of
from redismon.rules.rehearsal.actions import (
    Action,
    Follow,
    Promote,
    Sync,
)
from redismon.rules.rehearsal.rehearse import rehearse
from redismon.snapshot.node import Node
from redismon.snapshot.roots import nodes_below
from redismon.snapshot.snapshot import Snapshot

_BY_HAND = (
    "Check first which node has the most data, by its offset and its key count: the others lose "
    "what the new master does not have. Then make that one the master. With Sentinel, correct the "
    "master that the Sentinels monitor, or they will undo the change."
)


def least_harmful(plans: Iterable[list[Action]], snapshot: Snapshot) -> list[Action]:
    """The first of those that are alike."""

    def harm(plan: list[Action]) -> tuple[bool, int, int]:
        found = rehearse(snapshot, plan)
        is_ruled_out = first_harm(found, may_lose=True) is not None
        return is_ruled_out, sum(each.writes for each in found.obstacles), len(found.obstacles)

    return min(plans, key=harm, default=[])


def by_offset(nodes: Iterable[Node]) -> list[Node]:
    """Those that answer, the furthest first."""
    offsets = {node: lowest_if_unknown(node.current.offset) for node in nodes if node.current}
    return sorted(offsets, key=lambda node: -offsets[node])


def repoint(node: Node, master: Node, purpose: str, snapshot: Snapshot) -> tuple[str, ...]:
    if node.may_be_managed or master.may_be_managed:
        return (
            f"Sentinel or the cluster should point it at {master.address}. Check that they know "
            "that address, and can reach both nodes.",
        )
    return advise(REPOINT, purpose, [Follow(node.address, master.address)], snapshot)


def before_a_sync(
    replica: Node, master: Node, cure: Iterable[str], snapshot: Snapshot
) -> tuple[str, ...]:
    """A link that is repaired replaces the replica's data."""
    found = rehearse(snapshot, [Sync(replica.address, master.address)])
    if any(each.writes for each in found.obstacles) and replica.current and replica.is_polled:
        warning = f"Do not repair the link yet: {first_harm(found)}."
        return (warning, *save_data_of(replica, snapshot), *warnings_of(found), *cure)
    lines = tuple(cure)
    return (*warnings_of(found), *lines) if lines else ()


def choose_a_master(top: Node, snapshot: Snapshot) -> tuple[str, ...]:
    """For the replicas of a stopped master, of a replica of itself, or of a ring."""
    if not top.is_polled:
        return (_BY_HAND,)
    group = [top, *nodes_below(top, snapshot)]
    if any(node.may_be_managed for node in group):
        return ("Let Sentinel choose a master. Check its quorum, and that it can reach the nodes.",)
    followers = [link.replica for link in snapshot.links_below(top.address)]
    own = snapshot.above.get(top.address)

    def plan(new: str) -> list[Action]:
        others = [] if new == top.address else [a for a in followers if a != top.address]
        others += [top.address] if own is None or own.upstream != new else []
        return [Promote(new), *(Follow(each, new) for each in others if each != new)]

    actions = least_harmful((plan(node.address) for node in by_offset(group)), snapshot)
    if not actions:
        return (_BY_HAND,)
    harm = first_harm(rehearse(snapshot, plan(top.address))) if top.current else None
    warning = [f"Do not promote {top.address}: {harm}."] * bool(
        harm and actions[0].node != top.address
    )
    purpose = f"Promote {actions[0].node}, which has the most data."
    return (*warning, *advise(PROMOTE, purpose, actions, snapshot, may_lose=True))


def merge(masters: Sequence[Node], snapshot: Snapshot) -> tuple[str, ...]:
    """For masters of one data set, the latest last. It makes a replica of one at a time."""
    if any(node.is_in_cluster_mode for node in masters):
        return ("Compare CLUSTER NODES on them, and check that they can reach each other.",)
    if any(node.may_be_managed for node in masters):
        return (
            "Sentinel makes a replica of each one that it does not name, which discards that "
            "node's data. Save that data now. Then check that the Sentinels can reach each other.",
        )
    pairs = permutations([node.address for node in masters], 2)
    [action] = least_harmful(([Follow(*pair)] for pair in pairs), snapshot)
    node, kept = snapshot.nodes[action.node], cast(Follow, action).master
    loses = rehearse(snapshot, [action]).harms
    purpose = f"Point every client at {kept}. Then make {node.address} its replica."
    rejoin = advise(REPOINT, purpose, [action], snapshot, may_lose=True)
    return (*rejoin[:1], *save_data_of(node, snapshot), *rejoin[1:]) if loses else rejoin
