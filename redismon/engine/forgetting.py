"""Whether an operator may have a node forgotten."""

from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot


def why_not_forget(node: Node, snapshot: Snapshot) -> str | None:
    """None if it may. A node that something still names would only be found again."""
    address = node.address
    below = snapshot.links_below(address)
    above = [link for link in snapshot.links if link.replica == address]
    is_missed = any(address in each.lost_replicas for each in snapshot.servers)
    if node.current and (is_missed or any(link.state == "missing" for link in above)):
        return None
    if node.membership is not None:
        return (
            f"its cluster still lists {address}. Send CLUSTER FORGET {node.membership.member.id} "
            "to every other node, and redismon forgets it too"
        )
    if node.named:
        return f"{address} is a target. Remove it from the configuration, and reload"
    if follower := next((link.replica for link in below if link.replica_sample), None):
        return f"{follower} still replicates from {address}. Point that replica elsewhere first"
    if node.current and (above or below or node.is_managed or node.role == "sentinel"):
        return f"{address} still answers, and is part of the deployment. Stop it first"
    if lister := next((link.upstream for link in above if link.line), None):
        return f"{lister} still lists {address} as its replica. Try again once that link has ended"
    return None
