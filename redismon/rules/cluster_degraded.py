"""A cluster has slots that nobody serves, or members that have failed."""

from collections.abc import Iterator

from msgspec import Struct

from redismon.facts.cluster import SLOTS, Cluster, Member
from redismon.facts.quantities import Duration
from redismon.report.result import Evidence, Severity
from redismon.report.units import plural
from redismon.rules.advice.topology import holder_of_most, take_over
from redismon.rules.base import (
    CLEAR,
    Key,
    Problem,
    Rule,
    RuleSettings,
    Unknown,
    Verdict,
    critical_if,
)
from redismon.rules.cluster_views import compare_views
from redismon.rules.logged import reported, troubled
from redismon.rules.troubles import BRING_BACK_MEMBER
from redismon.rules.why.cluster import BUS_PORT, members_apart
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

VIEW_HOLDS = 120.0
SMALLEST_CLUSTER = 3
_FIND_THE_SLOTS = (
    "Find the slots with `redis-cli --cluster check`. If their master is only down, bring it "
    "back. If you assign the slots to another node, their keys are lost."
)


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 6.0
    keep_firing_for: Duration = 4.0


class Part(Struct, frozen=True, gc=False):
    """A member's address, with what has failed there. The anchor also stands for the whole."""

    key: Key
    cluster: Cluster
    failed: Member | None


def parts(snapshot: Snapshot) -> Iterator[Part | Node]:
    yield from troubled(snapshot)
    for cluster in snapshot.clusters:
        failed = {
            cluster.addresses.get(member_id) or f"node-{member_id[:8]}": cluster.members[member_id]
            for member_id in sorted(cluster.failed)
        }
        for address in dict.fromkeys((cluster.anchor, *failed)):
            yield Part((address, None), cluster, failed.get(address))


def evaluate(part: Part | Node, snapshot: Snapshot, settings: Settings) -> Verdict:
    if isinstance(part, Node):
        return reported(part, RULE.id)
    cluster, address = part.cluster, part.key[0]
    if snapshot.now - cluster.views[-1].time > VIEW_HOLDS:
        return Unknown("no node has answered CLUSTER NODES recently")
    anchor = snapshot.nodes.get(cluster.anchor)
    is_pasted = anchor is not None and not anchor.is_polled
    if not is_pasted and (apart := members_apart(cluster, snapshot)):
        return apart if address == cluster.anchor else CLEAR
    unassigned = SLOTS - cluster.covered_slots
    if unassigned and address == cluster.anchor:
        if is_pasted:
            return compare_views(cluster, snapshot) or _unlisted_slots(cluster)
        return Problem(
            Severity.CRITICAL,
            f"The cluster of {address} has {plural(unassigned, 'slot')} that no master serves, so "
            "requests for their keys are refused. By default, all other requests are refused too.",
            {"unassigned_slots": unassigned},
            (_FIND_THE_SLOTS,),
            stands_alone=True,
        )
    if part.failed is not None:
        return _failed(address, part.failed, cluster, is_pasted, snapshot)
    return compare_views(cluster, snapshot) if address == cluster.anchor else CLEAR


def _unlisted_slots(cluster: Cluster) -> Verdict:
    """Lines may be missing from a paste, so it has at least to look like a whole reply."""
    members = cluster.members.values()
    masters = [member.id for member in members if member.is_master]
    has_itself = any("myself" in member.flags for member in members)
    has_each_master = all(member.master_id in (None, *masters) for member in members)
    if len(masters) < SMALLEST_CLUSTER or not has_itself or not has_each_master:
        return Unknown("the text may have only a part of CLUSTER NODES")
    return Problem(
        Severity.WARNING,
        f"The listed masters serve {cluster.covered_slots:,} of the {SLOTS:,} slots. Unless lines "
        "are missing from the paste, requests for keys in the other slots are refused.",
        {"slots_listed": cluster.covered_slots},
        (_FIND_THE_SLOTS,),
    )


def _failed(
    address: str, member: Member, cluster: Cluster, is_pasted: bool, snapshot: Snapshot
) -> Problem:
    if is_pasted and "fail" not in member.flags:
        # Polls ask several members, and go by the majority.
        serves = f", the master of {plural(member.slots, 'slot')}" if member.slots else ""
        summary = (
            f"The node that produced this output cannot reach {address}{serves}; the other nodes "
            "have not confirmed it (`fail?`)."
        )
    elif not member.slots:
        summary = f"The cluster has marked {address}, which serves no slots, as failed."
    else:
        summary = (
            f"The cluster's master {address} has failed, and no node serves its "
            f"{plural(member.slots, 'slot')}."
        )
    advice = list(_advice(address, member, cluster, is_pasted, snapshot))
    if is_pasted and "noaddr" in member.flags:
        advice.append(
            "It has no known address. If it is running at a new address, use CLUSTER MEET."
        )
    evidence: Evidence = {
        "member_id": member.id,
        "slots": member.slots,
        "failed_members": len(cluster.failed),
    }
    return Problem(critical_if(member.slots > 0), summary, evidence, tuple(advice))


def _advice(
    address: str, member: Member, cluster: Cluster, is_pasted: bool, snapshot: Snapshot
) -> tuple[str, ...]:
    node = snapshot.nodes.get(address)
    if node is not None and node.current is not None and not is_pasted:
        return (f"It answers redismon, so check that the others can reach its {BUS_PORT}.",)
    if not member.slots:
        return (BRING_BACK_MEMBER,)
    replicas = [other for other in cluster.members.values() if other.master_id == member.id]
    living = [cluster.addresses.get(each.id) for each in replicas if each.id not in cluster.failed]
    if not living:
        lack = (
            "the text shows no replica of it"
            if is_pasted and not replicas
            else "it has no working replica"
        )
        return (f"Bring it back: {lack}.",)
    successors = [snapshot.nodes[each] for each in living if each and each in snapshot.nodes]
    successor = (
        holder_of_most(successors, snapshot)
        if len(successors) == len(living) and not is_pasted
        else None
    )
    if successor is None:
        return (
            "Bring it back. No replica is known to have its data, so compare their offsets and "
            "key counts before you force a failover. The other replicas will copy the one that "
            "takes over.",
        )
    voters = snapshot.voters[cluster.anchor]
    if voters.count - len(voters.failed) >= voters.needed:
        return (
            f"The cluster should elect a replica, and {successor.address} has the most data. If "
            "none takes over, their data is too old, or cluster-replica-no-failover is set.",
        )
    if node is None or not node.has_stopped:
        return ("Bring it back. Too few masters are left to vote, and it may still accept writes.",)
    return ("Bring it back: too few masters are left to vote.", *take_over(successor, snapshot))


RULE = Rule(
    "cluster_degraded",
    "A cluster has slots that no master serves, or nodes that have failed.",
    Settings,
    parts,
    evaluate,
    uses=("CLUSTER NODES",),
)
