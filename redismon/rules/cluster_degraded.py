"""A cluster has slots that nobody serves, or members that have failed."""

from collections.abc import Iterator

from msgspec import Struct

from redismon.facts.cluster import SLOTS, Cluster, Member
from redismon.facts.quantities import Duration
from redismon.report.result import Evidence, Severity
from redismon.report.units import plural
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
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

VIEW_HOLDS = 120.0
SMALLEST_CLUSTER = 3
_FIND_THE_SLOTS = "Find them with `redis-cli --cluster check`; `--cluster fix` assigns them."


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
        return Unknown("no member has described the cluster lately")
    anchor = snapshot.nodes.get(cluster.anchor)
    is_pasted = anchor is not None and not anchor.is_polled
    unassigned = SLOTS - cluster.covered_slots
    if unassigned and address == cluster.anchor:
        if is_pasted:
            return compare_views(cluster, snapshot) or _unlisted_slots(cluster)
        return Problem(
            Severity.CRITICAL,
            f"The cluster of {address} has {plural(unassigned, 'slot')} that no master serves, so "
            "their keys are refused, and by default all others too.",
            {"unassigned_slots": unassigned},
            (_FIND_THE_SLOTS,),
            stands_alone=True,
        )
    if part.failed is not None:
        return _failed(address, part.failed, cluster, is_pasted)
    return compare_views(cluster, snapshot) if address == cluster.anchor else CLEAR


def _unlisted_slots(cluster: Cluster) -> Verdict:
    """Lines may be missing from a paste, so it has at least to look like a whole reply."""
    members = cluster.members.values()
    masters = [member.id for member in members if member.is_master]
    has_itself = any("myself" in member.flags for member in members)
    has_each_master = all(member.master_id in (None, *masters) for member in members)
    if len(masters) < SMALLEST_CLUSTER or not has_itself or not has_each_master:
        return Unknown("the text may hold only a part of CLUSTER NODES")
    return Problem(
        Severity.WARNING,
        f"The masters listed serve {cluster.covered_slots:,} of the {SLOTS:,} slots. Unless lines "
        "are missing from the paste, the keys of the others are refused.",
        {"slots_listed": cluster.covered_slots},
        (_FIND_THE_SLOTS,),
    )


def _failed(address: str, member: Member, cluster: Cluster, is_pasted: bool) -> Problem:
    if is_pasted and "fail" not in member.flags:
        # Polls ask several members, and go by the majority.
        serves = f", the master of {plural(member.slots, 'slot')}" if member.slots else ""
        summary = (
            f"The member that was asked cannot reach {address}{serves}; the others have not "
            "confirmed it (`fail?`)."
        )
    elif not member.slots:
        summary = f"The cluster holds its member {address}, which serves no slots, to have failed."
    else:
        summary = (
            f"The cluster's master {address} has failed, and nobody serves its "
            f"{plural(member.slots, 'slot')}."
        )
    advice = [_advice(member, cluster, is_pasted)]
    if is_pasted and "noaddr" in member.flags:
        advice.append("It has no known address. If it runs under a new one, use CLUSTER MEET.")
    evidence: Evidence = {
        "member_id": member.id,
        "slots": member.slots,
        "failed_members": len(cluster.failed),
    }
    return Problem(critical_if(member.slots > 0), summary, evidence, tuple(advice))


def _advice(member: Member, cluster: Cluster, is_pasted: bool) -> str:
    if not member.slots:
        return BRING_BACK_MEMBER
    replicas = [other for other in cluster.members.values() if other.master_id == member.id]
    heir = next((other for other in replicas if other.id not in cluster.failed), None)
    if heir is not None:
        return (
            f"Bring it back. If {cluster.addresses.get(heir.id, heir.id[:8])} does not take over, "
            "too few masters are left to vote or its data is too old; CLUSTER FAILOVER TAKEOVER on "
            "it forces the matter."
        )
    if is_pasted and not replicas:
        return "Bring it back: the text shows no replica of it."
    return "Bring it back: it has no working replica."


RULE = Rule(
    "cluster_degraded",
    "A cluster has slots that nobody serves, or members that have failed.",
    Settings,
    parts,
    evaluate,
    uses=("CLUSTER NODES",),
)
