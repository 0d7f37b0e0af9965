"""Which members of a cluster cannot connect to which, although those answer redismon.

A member sends its votes, and its requests for them, only on connections that it has opened. So one
that can dial but cannot be dialled gets neither, and yet nobody marks it as failed.
"""

from collections import defaultdict
from collections.abc import Mapping

from msgspec import Struct

from redismon.facts.cluster import VIEW_LASTS, Cluster
from redismon.facts.events import EventKind
from redismon.facts.link import CAUGHT_UP
from redismon.facts.unknown import above
from redismon.snapshot.node import SLOW_ANSWER, Node

CONNECTED_WITHIN = 2.0  # of a node's start, or of the end of its stall


class Bus(Struct, frozen=True):
    missed_by: Mapping[str, set[str]]  # from a member's address to those of its peers
    # Only a few members of a large cluster have been asked lately. If they agree, that counts.
    missed_by_all: frozenset[str]

    def is_cut(self, source: str, target: str) -> bool:
        return target in self.missed_by_all or source in self.missed_by.get(target, ())


def is_answering(node: Node) -> bool:
    return node.current is not None and node.waiting_for <= CAUGHT_UP


def _has_run_since(time: float, node: Node) -> bool:
    """Or the peer has only missed a node that was stopped or stalled then."""
    if node.current is None or not is_answering(node):
        return False
    stalls = (each for each in node.history.stalls if each.seconds >= SLOW_ANSWER)
    blocks = node.history.since(time, EventKind.BLOCKED)
    has_stalled = bool(blocks) or any(each.time > time for each in stalls)
    return not (has_stalled or above(node.current.started_at, time))


def bus_of(cluster: Cluster, nodes: Mapping[str, Node], now: float) -> Bus:
    recent = {a: each for a, each in cluster.opinions.items() if now - each.time < VIEW_LASTS}
    missed_by: dict[str, set[str]] = defaultdict(set)
    for observer, opinion in recent.items():
        for member_id in opinion.unreached:
            node = nodes.get(cluster.addresses.get(member_id, ""))
            if node and _has_run_since(opinion.time - CONNECTED_WITHIN, node):
                missed_by[node.address].add(observer)
    unanimous = (a for a, peers in missed_by.items() if recent.keys() - {a} == peers)
    return Bus(dict(missed_by), frozenset(unanimous))
