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
from redismon.snapshot.snapshot import Snapshot

VIEW_HOLDS = 120.0


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 6.0
    keep_firing_for: Duration = 4.0


class Part(Struct, frozen=True, gc=False):
    """A member's address, with what has failed there. The anchor also stands for the whole."""

    key: Key
    cluster: Cluster
    failed: Member | None


def parts(snapshot: Snapshot) -> Iterator[Part]:
    for cluster in snapshot.clusters:
        failed = {
            cluster.addresses.get(member_id) or f"node-{member_id[:8]}": cluster.members[member_id]
            for member_id in sorted(cluster.failed)
        }
        for address in dict.fromkeys((cluster.anchor, *failed)):
            yield Part((address, None), cluster, failed.get(address))


def evaluate(part: Part, snapshot: Snapshot, settings: Settings) -> Verdict:
    cluster, address = part.cluster, part.key[0]
    if snapshot.now - cluster.views[-1].time > VIEW_HOLDS:
        return Unknown("no member has described the cluster lately")
    unassigned = SLOTS - cluster.covered_slots
    if unassigned and address == cluster.anchor:
        return Problem(
            Severity.CRITICAL,
            f"The cluster of {address} has {plural(unassigned, 'slot')} that no master serves, so "
            "their keys are refused, and by default all others too.",
            {"unassigned_slots": unassigned},
            ("Find them with `redis-cli --cluster check`; `--cluster fix` assigns them.",),
            stands_alone=True,
        )
    return CLEAR if part.failed is None else _failed(address, part.failed, cluster)


def _failed(address: str, member: Member, cluster: Cluster) -> Problem:
    heirs = [
        cluster.addresses.get(other.id, other.id[:8])
        for other in cluster.members.values()
        if other.master_id == member.id and other.id not in cluster.failed
    ]
    if not member.slots:
        summary = f"The cluster holds its member {address}, which serves no slots, to have failed."
        advice = "Bring it back. If it is gone for good, send CLUSTER FORGET to every other member."
    else:
        summary = (
            f"The cluster's master {address} has failed, and nobody serves its "
            f"{plural(member.slots, 'slot')}."
        )
        advice = "Bring it back: it has no working replica."
        if heirs:
            advice = (
                f"Bring it back. If {heirs[0]} does not take over, too few masters are left to "
                "vote or its data is too old; CLUSTER FAILOVER TAKEOVER on it forces the matter."
            )
    evidence: Evidence = {
        "member_id": member.id,
        "slots": member.slots,
        "failed_members": len(cluster.failed),
    }
    return Problem(critical_if(member.slots > 0), summary, evidence, (advice,))


RULE = Rule(
    "cluster_degraded",
    "A cluster has slots that nobody serves, or members that have failed.",
    Settings,
    parts,
    evaluate,
    uses=("CLUSTER NODES",),
)
