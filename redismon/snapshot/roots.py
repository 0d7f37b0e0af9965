"""The masters at the top of replication, and all that hangs below each."""

from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

MOST_DESCENDANTS = 4096


def masters(snapshot: Snapshot) -> list[Node]:
    """Dead ones too, unless a successor has taken over their data."""
    roots = (node for node in snapshot.nodes.values() if _is_root(node, snapshot))
    return [
        root
        for root in roots
        if (root.current or not root.successor) and _addresses_of(root, snapshot)[0] == root.address
    ]


def is_presumed_master(root: Node, snapshot: Snapshot) -> bool:
    """Of one of `masters`: it is listed only because nothing shows that it is none."""
    has_a_role = root.membership is not None or root.role is not None
    return not (has_a_role or root.address in snapshot.below or root.sentinel_calls_it("master"))


def _is_root(node: Node, snapshot: Snapshot) -> bool:
    if node.membership is not None:
        return node.membership.serves_slots
    if node.role is not None:
        return node.role == "master" and not node.left_cluster
    # A target that never answered may be a master too.
    may_be = node.named or node.address in snapshot.below or node.sentinel_calls_it("master")
    return may_be and node.address not in snapshot.above


def _addresses_of(master: Node, snapshot: Snapshot) -> list[str]:
    """Replicas of one timeline may each know a master that was never seen by another address."""
    timelines = _timelines_below(master.address, snapshot) if master.sample is None else None
    if not timelines:
        return [master.address]
    nodes = snapshot.nodes
    unseen = (a for a in snapshot.below if nodes[a].sample is None and a not in snapshot.above)
    same = [a for a in unseen if timelines & _timelines_below(a, snapshot)]
    return sorted(same or [master.address], key=lambda address: not nodes[address].named)


def _timelines_below(address: str, snapshot: Snapshot) -> set[str]:
    links = (link for link in snapshot.links_below(address) if link.replica_sample)
    positions = (snapshot.nodes[link.replica].position for link in links)
    return {position.timeline for position in positions if position}


def descendants(master: Node, snapshot: Snapshot) -> list[Link]:
    found = [link for a in _addresses_of(master, snapshot) for link in snapshot.links_below(a)]
    seen = {master.address}
    for link in found:
        if link.replica not in seen and len(found) < MOST_DESCENDANTS:
            seen.add(link.replica)
            found += snapshot.links_below(link.replica)
    return [link for link in found if link.replica != master.address]


def nodes_below(master: Node, snapshot: Snapshot) -> list[Node]:
    return [snapshot.nodes[link.replica] for link in descendants(master, snapshot)]


def master_of_its_data(replica: Node, snapshot: Snapshot) -> Node | None:
    """The one master that answers and shares the replica's history."""
    if replica.position is None:
        return None
    ours, are_kin = replica.position.timeline, snapshot.ancestry.are_kin
    found = [
        node
        for node in snapshot.servers
        if node.current and node.role == "master" and not node.successor
        if node.position and are_kin(ours, node.position.timeline)
    ]
    return found[0] if len(found) == 1 else None
