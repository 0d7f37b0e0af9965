"""Advice that changes who follows whom. Of several ways, it gives the one that loses least."""

from collections.abc import Iterable, Sequence
from itertools import permutations
from typing import cast

from redismon.facts.address import split_address
from redismon.facts.sample import Sample
from redismon.facts.unknown import lowest_if_unknown
from redismon.rules.advice.catalogue import PROMOTE, REPOINT
from redismon.rules.advice.lost_keys import keeps_keys_of
from redismon.rules.advice.remedy import advise, first_harm, warnings_of
from redismon.rules.advice.rescue import copy_data_of, save_data_of
from redismon.rules.failover.fitness import stranded_by
from redismon.rules.failover.obstacles import Kind
from redismon.rules.rehearsal.actions import Action, Connect, Follow, Promote
from redismon.rules.rehearsal.rehearse import rehearse
from redismon.rules.rehearsal.roles import as_a_master
from redismon.snapshot.node import Node
from redismon.snapshot.roots import nodes_below
from redismon.snapshot.snapshot import Snapshot

MOST_CANDIDATES = 4  # each is rehearsed with all the other replicas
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


def by_fitness(nodes: Iterable[Node], snapshot: Snapshot) -> list[Node]:
    """Those that answer. First those that keep their data as a master, and of them the furthest."""

    def faults(node: Node) -> tuple[bool, bool, float, bool]:
        sample = cast(Sample, node.current)
        is_unfit = any(each.kind is Kind.DATA for each in as_a_master(node, snapshot))
        is_reserved = sample.info.slave_priority == 0
        return node.holds_nothing, is_unfit, -lowest_if_unknown(sample.offset), is_reserved

    return sorted((node for node in nodes if node.current), key=faults)


def repoint(node: Node, master: Node, purpose: str, snapshot: Snapshot) -> tuple[str, ...]:
    if node.may_be_managed or master.may_be_managed:
        return (
            f"Sentinel or the cluster should point it at {master.address}. Check that they know "
            "that address, and can reach both nodes.",
        )
    return advise(REPOINT, purpose, [Follow(node.address, master.address)], snapshot)


def point_back(detached: Node, master: Node, snapshot: Snapshot) -> tuple[str, ...]:
    """With the opposite advice of split_brain, this would make a ring."""
    gives_way = demotion([master, detached], snapshot).node
    if gives_way != detached.address and not detached.may_be_managed:
        return (
            f"Check first which of the two the clients use. Do not point {detached.address} back "
            "before that.",
        )
    purpose = f"If {detached.address} was detached by mistake, point it back at {master.address}."
    return repoint(detached, master, purpose, snapshot)


def before_a_sync(
    replica: Node, master: Node, cure: Iterable[str], snapshot: Snapshot
) -> tuple[str, ...]:
    """A link that is repaired replaces the replica's data."""
    found = rehearse(snapshot, [Connect(replica.address, master.address)])
    if any(each.writes for each in found.obstacles) and replica.current and replica.is_polled:
        warning = f"Do not repair the link yet: {first_harm(found)}."
        return (warning, *save_data_of(replica, snapshot), *warnings_of(found), *cure)
    lines = tuple(cure)
    # Without a cure, the reader finds one, and must still know what it would cost.
    needs_warning = lines or (replica.is_polled and replica.current and found.harms)
    return (*warnings_of(found), *lines) if needs_warning else ()


def choose_a_master(top: Node, snapshot: Snapshot) -> tuple[str, ...]:
    """For the replicas of a stopped master, of a replica of itself, or of a ring."""
    if not top.is_polled:
        return (_BY_HAND,)
    group = [top, *nodes_below(top, snapshot)]
    if any(node.may_be_managed for node in group):
        return ("Let Sentinel choose a master. Check its quorum, and that it can reach the nodes.",)
    candidates = by_fitness(group, snapshot)[:MOST_CANDIDATES]
    actions = least_harmful((_promotion(node, top, snapshot) for node in candidates), snapshot)
    if not actions:
        return (_BY_HAND,)
    new, following = snapshot.nodes[actions[0].node], {each.node for each in actions}
    is_passed_over = top.current and new is not top
    harm = (
        first_harm(rehearse(snapshot, _promotion(top, top, snapshot))) if is_passed_over else None
    )
    warning = [f"Do not promote {top.address}: {harm}."] * bool(harm)
    purpose = f"Promote {new.address}, which has the best copy of the data."
    left_out = (
        f"Do not point {node.address} at it yet: {_why_it_cannot_follow(node, new)}."
        for node in _to_point_at(new, top, snapshot)
        if node.address not in following
    )
    return (*warning, *advise(PROMOTE, purpose, actions, snapshot, may_lose=True), *left_out)


def _promotion(new: Node, top: Node, snapshot: Snapshot) -> list[Action]:
    able = (n for n in _to_point_at(new, top, snapshot) if not _why_it_cannot_follow(n, new))
    return [Promote(new.address), *(Follow(node.address, new.address) for node in able)]


def _to_point_at(new: Node, top: Node, snapshot: Snapshot) -> list[Node]:
    followers = (snapshot.nodes[link.replica] for link in snapshot.links_below(top.address))
    others = [] if new is top else [node for node in followers if node is not top]
    own = snapshot.above.get(top.address)
    others += [top] if own is None or own.upstream != new.address else []
    return [node for node in others if node is not new]


def _why_it_cannot_follow(node: Node, master: Node) -> str | None:
    if not split_address(master.address)[1]:
        return "it needs the new master's TCP address, which redismon does not know"
    return "it cannot load a full sync from that version" if stranded_by(master, [node]) else None


def demotion(masters: Sequence[Node], snapshot: Snapshot) -> Follow:
    """Of masters of one data set. If no way loses more, the one that is used less gives way."""

    def use(node: Node) -> tuple[int, float]:
        clients = lowest_if_unknown(node.sample.info.connected_clients if node.sample else None)
        return snapshot.working_replicas(node.address), clients

    pairs = permutations([node.address for node in sorted(masters, key=use)], 2)
    [action] = least_harmful(([Follow(*pair)] for pair in pairs), snapshot)
    return cast(Follow, action)


def merge(masters: Sequence[Node], snapshot: Snapshot) -> tuple[str, ...]:
    """For masters of one data set, the latest last. It makes a replica of one at a time."""
    if any(node.is_in_cluster_mode for node in masters):
        return ("Compare CLUSTER NODES on them, and check that they can reach each other.",)
    if any(node.may_be_managed for node in masters):
        return (
            "Sentinel makes a replica of each one that it does not name, which discards that "
            "node's data. Save that data now. Then check that the Sentinels can reach each other.",
        )
    action = demotion(masters, snapshot)
    node, kept = snapshot.nodes[action.node], action.master
    loses = rehearse(snapshot, [action]).harms
    purpose = f"Point every client at {kept}. Then make {node.address} its replica."
    rejoin = advise(REPOINT, purpose, [action], snapshot, may_lose=True)
    if loses:
        return (*rejoin[:1], *save_data_of(node, snapshot), *rejoin[1:])
    if keeps_keys_of(snapshot.nodes[kept], node, snapshot):
        last_copy = f"{node.address} may have the last copy of keys that {kept} has lost."
        return (last_copy, *copy_data_of(node, snapshot), *rejoin)
    return rejoin
