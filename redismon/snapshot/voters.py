"""The masters of a cluster that have a vote in an election."""

from collections.abc import Mapping

from msgspec import Struct

from redismon.facts.cluster import Cluster
from redismon.snapshot.bus import Bus, bus_of, is_answering
from redismon.snapshot.node import Node


class Voters(Struct, frozen=True, gc=False):
    count: int  # every master that serves slots, dead ones too
    failed: tuple[str, ...]
    unread: tuple[str, ...]  # the cluster has not marked them as failed, and no sample shows them
    answering: tuple[str, ...]
    bus: Bus

    @property
    def needed(self) -> int:
        return self.count // 2 + 1


def voters_of(cluster: Cluster, nodes: Mapping[str, Node], now: float) -> Voters:
    count, failed, unread, answering = 0, [], [], []
    for member in cluster.members.values():
        if not (member.is_master and member.slots):
            continue
        count += 1
        address = cluster.addresses.get(member.id) or f"node-{member.id[:8]}"
        node = nodes.get(address)
        if member.id in cluster.failed or (node and node.has_stopped and node.is_down):
            failed.append(address)
        elif node and is_answering(node):
            answering.append(address)
        else:
            unread.append(address)
    bus = bus_of(cluster, nodes, now)
    return Voters(count, tuple(failed), tuple(unread), tuple(answering), bus)
