"""Why the members of a cluster, which all run, cannot hear each other."""

from redismon.facts.address import split_address
from redismon.facts.cluster import Cluster, ClusterView
from redismon.report.result import Severity
from redismon.report.units import plural
from redismon.rules.advice.topology import introduce
from redismon.rules.base import Problem
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

BUS_PORT = "bus port, which is the client port plus 10000 unless cluster-port sets it"
_UNHEARD = frozenset({"fail", "fail?", "noaddr"})


def members_apart(cluster: Cluster, snapshot: Snapshot) -> Problem | None:
    if not cluster.failed or len(cluster.views) < 2 or not all(map(_hears_nobody, cluster.views)):
        return None
    running = [n for n in snapshot.servers if n.current and n.member_id in cluster.members]
    if len(running) < 2:
        return None
    moved = [node for node in running if _is_known_elsewhere(node, cluster, snapshot)]
    summary = (
        f"The cluster is down: {plural(len(running), 'node')} answer, but they have no contact "
        "with each other."
    )
    evidence = {"answering_members": len(running), "moved_members": len(moved)}
    if not moved:
        advice = (
            "Their addresses are correct, so check the network and the firewall to each "
            f"{BUS_PORT}."
        )
        return Problem(Severity.CRITICAL, summary, evidence, (advice,), stands_alone=True)
    greeter, *others = running
    return Problem(
        Severity.CRITICAL,
        f"{summary} The cause: they have new addresses, but still try to reach each other at the "
        "old ones.",
        {"cause": "addresses_changed", **evidence},
        introduce(greeter, others, snapshot),
        stands_alone=True,
    )


def _hears_nobody(view: ClusterView) -> bool:
    peers = [member for member in view.members.values() if "myself" not in member.flags]
    return bool(peers) and all(member.flags & _UNHEARD for member in peers)


def _is_known_elsewhere(node: Node, cluster: Cluster, snapshot: Snapshot) -> bool:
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
