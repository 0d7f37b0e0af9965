"""Judges pasted CLUSTER NODES and CLUSTER INFO."""

from collections.abc import Iterator

from msgspec.structs import replace

from redismon.explain.claims import Claim
from redismon.explain.snapshots import Snapshot
from redismon.facts.cluster import SLOTS, Cluster, ClusterView
from redismon.report.result import Severity
from redismon.rules import cluster_degraded
from redismon.rules.base import Problem
from redismon.snapshot.snapshot import Snapshot as Moment

SMALLEST_CLUSTER = 3
_FIND_SLOTS = "Find them with `redis-cli --cluster check`; `--cluster fix` assigns them."


def cluster_claims(snapshot: Snapshot) -> Iterator[Claim]:
    if snapshot.fields.get("cluster_state") == "fail":
        yield Claim(
            "cluster_degraded",
            Severity.CRITICAL,
            "The cluster's state is `fail`, so this member refuses requests.",
            snapshot.quotes_of("cluster_state", "cluster_slots_assigned", "cluster_slots_fail"),
            ("CLUSTER NODES shows which members have failed, and which slots have no master.",),
            node=snapshot.address,
        )
    if snapshot.members:
        yield from _members(snapshot)


def _members(snapshot: Snapshot) -> Iterator[Claim]:
    members = snapshot.members
    cluster = Cluster("", addresses={m.id: m.address for m in members.values() if m.address})
    cluster = cluster.with_view(ClusterView("", 0.0, members))
    covered, cluster = cluster.covered_slots, replace(cluster, covered_slots=SLOTS)
    for member in members.values():
        if member.id not in cluster.failed:
            continue
        part = cluster_degraded.Part((member.address or member.id[:8], None), cluster, member)
        problem = cluster_degraded.evaluate(part, Moment(now=0.0), cluster_degraded.Settings())
        assert isinstance(problem, Problem)
        summary, advice = problem.summary, problem.advice
        if "fail" not in member.flags:
            serves = f", the master of {member.slots:,} slots" if member.slots else ""
            summary = (
                f"The member that was asked cannot reach {part.key[0]}{serves}; the others have "
                "not confirmed it (`fail?`)."
            )
        if member.slots and not any(each.master_id == member.id for each in members.values()):
            advice = ("Bring it back: the text shows no replica of it.",)
        if "noaddr" in member.flags:
            summary += " Its address is not known (`noaddr`)."
            advice += ("If it runs under a new address, introduce it with CLUSTER MEET.",)
        yield Claim(
            "cluster_degraded", problem.severity, summary, snapshot.quotes_of(member.id), advice,
            problem.evidence, member.address,
        )  # fmt: skip
    masters = [member.id for member in members.values() if member.is_master]
    whole = len(masters) >= SMALLEST_CLUSTER and any("myself" in m.flags for m in members.values())
    if covered < SLOTS and whole and all(m.master_id in (None, *masters) for m in members.values()):
        yield Claim(
            "cluster_degraded",
            Severity.WARNING,
            f"The masters listed serve {covered:,} of the {SLOTS:,} slots. Unless lines are "
            "missing from the paste, the keys of the others are refused.",
            snapshot.quotes_of(*masters),
            (_FIND_SLOTS,),
            {"slots_listed": covered},
        )
