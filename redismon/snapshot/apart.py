"""Members of a cluster that run, but not where or as the others know them."""

from redismon.facts.address import split_address
from redismon.facts.cluster import Cluster, ClusterView
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

_UNHEARD = frozenset({"fail", "fail?", "noaddr"})


def members_apart(cluster: Cluster, snapshot: Snapshot) -> list[Node]:
    """Those that answer, if none of them hears another. Otherwise none."""
    if not cluster.failed or len(cluster.views) < 2 or not all(map(_hears_nobody, cluster.views)):
        return []
    running = [n for n in snapshot.servers if n.current and n.member_id in cluster.members]
    return running if len(running) > 1 else []


def _hears_nobody(view: ClusterView) -> bool:
    peers = [member for member in view.members.values() if "myself" not in member.flags]
    return bool(peers) and all(member.flags & _UNHEARD for member in peers)


def is_known_elsewhere(node: Node, cluster: Cluster, snapshot: Snapshot) -> bool:
    """Its peers list it at an address that leads to another node, or to none."""
    for view in cluster.views:
        member = view.members.get(node.member_id or "")
        if member is not None and "myself" not in member.flags:
            listed = snapshot.nodes.get(member.address or "")
            port = split_address(member.address or "")[1]
            is_at_other_port = node.current is not None and port != node.current.info.tcp_port
            if is_at_other_port or (listed is not None and listed is not node):
                return True
    return False


def moved_to(node: Node, snapshot: Snapshot) -> Node | None:
    """The node that answers under this cluster member's id."""
    member_id = node.membership.member.id if node.membership else node.member_id
    others = (each for each in snapshot.servers if each is not node and each.current)
    return next((n for n in others if n.member_id == member_id), None) if member_id else None
