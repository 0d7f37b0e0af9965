"""A cluster has slots that nobody serves, or members that have failed."""

from collections.abc import Iterator

from msgspec import Struct

from redismon.facts.cluster import SLOTS, Cluster, Member
from redismon.facts.quantities import Duration
from redismon.report.result import Evidence, Severity
from redismon.report.units import plural
from redismon.rules.advice.members import forget_member, take_over
from redismon.rules.advice.starts import bring_back
from redismon.rules.base import (
    CLEAR,
    Harm,
    Key,
    Problem,
    Rule,
    RuleSettings,
    Unknown,
    Verdict,
    critical_if,
)
from redismon.rules.cluster_identities import shared_id, without_an_address
from redismon.rules.cluster_views import compare_views
from redismon.rules.wording import BUS_PORT
from redismon.snapshot.apart import is_known_elsewhere, members_apart
from redismon.snapshot.identities import has_lost_its_id, last_address
from redismon.snapshot.node import Node
from redismon.snapshot.roots import nodes_below
from redismon.snapshot.snapshot import Snapshot

VIEW_HOLDS = 120.0
FIND_THE_SLOTS = (
    "Find the slots with `redis-cli --cluster check`. Check first whether a node still has their "
    "keys. If you assign the slots to another node, those keys are lost."
)


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 6.0
    keep_firing_for: Duration = 4.0


class ClusterPart(Struct, frozen=True, gc=False):
    """A member's address, with what has failed there. The anchor also stands for the whole."""

    key: Key
    cluster: Cluster
    failed: Member | None
    unaddressed: Member | None = None


def parts(snapshot: Snapshot) -> Iterator[ClusterPart]:
    for cluster in snapshot.clusters:
        if _is_a_lost_member(cluster, snapshot):
            continue
        failed, lost = (
            _by_address(ids, cluster, snapshot) for ids in (cluster.failed, cluster.unaddressed)
        )
        for address in dict.fromkeys((cluster.anchor, *failed, *lost)):
            yield ClusterPart((address, None), cluster, failed.get(address), lost.get(address))


def _is_a_lost_member(cluster: Cluster, snapshot: Snapshot) -> bool:
    """A node that starts without nodes.conf claims the slots of its keys, as a cluster of one."""
    return len(cluster.members) == 1 and has_lost_its_id(snapshot.node_at(cluster.anchor), snapshot)


def _by_address(ids: frozenset[str], cluster: Cluster, snapshot: Snapshot) -> dict[str, Member]:
    members = (cluster.members[member_id] for member_id in sorted(ids))
    return {last_address(each, cluster, snapshot) or each.label: each for each in members}


def evaluate(part: ClusterPart, snapshot: Snapshot, settings: Settings) -> Verdict:
    cluster, address = part.cluster, part.key[0]
    if snapshot.now - cluster.views[-1].time > VIEW_HOLDS:
        return Unknown("no node has answered CLUSTER NODES recently")
    if running := members_apart(cluster, snapshot):
        return _apart(running, cluster, snapshot) if address == cluster.anchor else CLEAR
    unassigned = SLOTS - cluster.covered_slots
    if unassigned and address == cluster.anchor:
        return Problem(
            Severity.CRITICAL,
            f"The cluster of {address} has {plural(unassigned, 'slot')} that no master serves, so "
            "requests for their keys are refused. By default, all other requests are refused too.",
            {"unassigned_slots": unassigned},
            (FIND_THE_SLOTS,),
            harm=Harm.NOT_SERVED,
            stands_alone=True,
            is_of_a_group=True,
        )
    if part.unaddressed is not None:
        return without_an_address(address, part.unaddressed, cluster, snapshot)
    if part.failed is not None:
        advice = _advice(snapshot.node_at(address), part.failed, cluster, snapshot)
        return failed_member(address, part.failed, cluster, advice)
    return shared_id(cluster, snapshot) or compare_views(cluster, snapshot)


def _apart(running: list[Node], cluster: Cluster, snapshot: Snapshot) -> Problem:
    moved = sum(is_known_elsewhere(node, cluster, snapshot) for node in running)
    why = " The cause: they have new addresses, but still try to reach each other at the old ones."
    check = (
        f"Their addresses are correct, so check the network and the firewall to each {BUS_PORT}."
    )
    return Problem(
        Severity.CRITICAL,
        f"The cluster is down: {plural(len(running), 'node')} answer, but they have no contact "
        f"with each other.{why if moved else ''}",
        {"answering_members": len(running), "moved_members": moved},
        () if moved else (check,),
        harm=Harm.NOT_SERVED,
        stands_alone=True,
        is_of_a_group=True,
        cause="addresses_changed" if moved else None,
    )


def failed_member(
    address: str, member: Member, cluster: Cluster, advice: tuple[str, ...]
) -> Problem:
    summary = f"The cluster has marked {address}, which serves no slots, as failed."
    if member.slots:
        summary = (
            f"The cluster's master {address} has failed, and no node serves its "
            f"{plural(member.slots, 'slot')}."
        )
    evidence: Evidence = {
        "member_id": member.id,
        "slots": member.slots,
        "failed_members": len(cluster.failed),
    }
    harm = Harm.NOT_SERVED if member.slots else Harm.NONE
    return Problem(critical_if(member.slots > 0), summary, evidence, advice, harm=harm)


def _advice(node: Node, member: Member, cluster: Cluster, snapshot: Snapshot) -> tuple[str, ...]:
    if node.current is not None:
        return (f"It answers redismon, so check that the others can reach its {BUS_PORT}.",)
    start = bring_back(node, snapshot) or ("Find out why it does not answer.",)
    if not member.slots:
        return (*start, *forget_member(node, snapshot))
    replicas = [each for each in nodes_below(node, snapshot) if each.current]
    voters = snapshot.voters[cluster.anchor]
    if not replicas:
        return ("It has no working replica.", *start)
    if voters.count - len(voters.failed) >= voters.needed:
        return (
            "The cluster should elect a replica. If none takes over, their data is too old, or "
            "cluster-replica-no-failover is set.",
            *start,
        )
    if not node.has_stopped:
        return ("Too few masters are left to vote, and it may still accept writes.", *start)
    return ("Too few masters are left to vote.", *start, *take_over(replicas, snapshot))


RULE = Rule(
    "cluster_degraded",
    "A cluster has slots that no master serves, or nodes that have failed.",
    Settings,
    parts,
    evaluate,
    uses=("CLUSTER NODES",),
)
