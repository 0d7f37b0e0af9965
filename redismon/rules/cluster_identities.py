"""The parts of cluster_degraded about node ids: one that is lost, and one that is used twice."""

from redismon.facts.cluster import Cluster, Member
from redismon.report.result import Evidence, Severity
from redismon.report.units import plural
from redismon.rules.base import CLEAR, Harm, Problem, Verdict, critical_if
from redismon.snapshot.identities import sharing_an_id
from redismon.snapshot.snapshot import Snapshot


def without_an_address(
    address: str, member: Member, cluster: Cluster, snapshot: Snapshot
) -> Problem:
    """In Redis nobody pings such a member, so it never fails and is never replaced."""
    evidence: Evidence = {"member_id": member.id, "slots": member.slots}
    if member.slots:
        return Problem(
            Severity.CRITICAL,
            f"The cluster has no address for its master {address} (`noaddr`), so clients cannot "
            f"reach its {plural(member.slots, 'slot')}.",
            evidence,
            harm=Harm.NOT_SERVED,
        )
    master = snapshot.node_at(cluster.addresses.get(member.master_id or "", ""))
    is_in_charge = master.current is not None and not master.serves_no_slots
    has_no_copy = is_in_charge and not snapshot.working_replicas(master.address)
    outcome = (
        f"and {master.address} has no working replica" if has_no_copy else "a node without slots"
    )
    return Problem(
        critical_if(has_no_copy),
        f"The cluster has no address for {address} (`noaddr`), {outcome}.",
        evidence,
    )


def shared_id(cluster: Cluster, snapshot: Snapshot) -> Verdict:
    nodes = sharing_an_id(cluster, snapshot)
    if not nodes:
        return CLEAR
    member, addresses = cluster.members[nodes[0].member_id or ""], sorted(n.address for n in nodes)
    outcome = "so the cluster knows only one of them at a time"
    if member.slots:
        outcome = f"so each accepts writes for the same {plural(member.slots, 'slot')}"
    return Problem(
        critical_if(member.slots > 0),
        f"{' and '.join(addresses)} have the same cluster node id, {member.id[:8]}, {outcome}.",
        {"member_id": member.id, "members": addresses},
        (
            "One of them was started with a copy of the other's nodes.conf, as from a cloned disk. "
            "Compare their keys and uptimes to find the copy, and keep clients away from it.",
            "Save any data that only the copy has. It must not start again with that nodes.conf: "
            "it can join as a new, empty node, with `redis-cli --cluster add-node`.",
        ),
        stands_alone=True,
        is_of_a_group=True,
    )
