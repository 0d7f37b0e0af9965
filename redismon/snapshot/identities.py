"""Cluster members whose ids are not where, or not what, the others remember."""

from collections import defaultdict

from redismon.facts.cluster import Cluster, Member
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot


def replicas_of(member: Member, cluster: Cluster, snapshot: Snapshot) -> list[Node]:
    """By the cluster's word, and only those that answer."""
    ids = (each.id for each in cluster.members.values() if each.master_id == member.id)
    nodes = (snapshot.node_at(cluster.addresses.get(each, "")) for each in ids)
    return [node for node in nodes if node.current]


def last_address(member: Member, cluster: Cluster, snapshot: Snapshot) -> str | None:
    """Also where the others have erased it, because another id answered there."""
    if known := cluster.addresses.get(member.id):
        return known
    if member.id not in cluster.unaddressed:
        return None
    taken = set(cluster.addresses.values())
    # Its replicas go on connecting to that address.
    links = (snapshot.above.get(node.address) for node in replicas_of(member, cluster, snapshot))
    candidates = {link.upstream for link in links if link} - taken
    if not candidates and len(cluster.unaddressed) == 1:
        candidates = {node.address for node in snapshot.servers if is_outside(node, cluster)}
    return candidates.pop() if len(candidates) == 1 else None


def is_outside(node: Node, cluster: Cluster) -> bool:
    """It answers as a cluster node, but with an id that is in no cluster of several nodes."""
    if node.current is None or node.member_id is None or node.member_id in cluster.members:
        return False
    own = node.membership.cluster if node.membership else cluster
    return own is cluster or len(own.members) == 1


def has_lost_its_id(node: Node, snapshot: Snapshot) -> bool:
    """It is outside a cluster that is still waiting for a member."""
    return any(each.unaddressed and is_outside(node, each) for each in snapshot.clusters)


def sharing_an_id(cluster: Cluster, snapshot: Snapshot) -> list[Node]:
    """Running servers that all say they are the same member."""
    holders: dict[str, list[Node]] = defaultdict(list)
    for node in snapshot.servers:
        if node.current and node.member_id_is_current and node.member_id in cluster.members:
            holders[node.member_id or ""].append(node)
    # Two addresses of one server are merged only after a round.
    shared = (nodes for nodes in holders.values() if len(nodes) > 1 and _are_several(nodes))
    return next(shared, [])


def _are_several(nodes: list[Node]) -> bool:
    return len({node.current.info.run_id for node in nodes if node.current}) > 1
