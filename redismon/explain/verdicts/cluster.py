"""What one node's pasted replies show of its cluster."""

import dataclasses

from msgspec.structs import replace

from redismon.explain.safe_steps import BRING_BACK, BRING_BACK_MEMBER, MEET
from redismon.facts.cluster import SLOTS, Cluster, Member
from redismon.facts.sample import CommandStats
from redismon.facts.unknown import below
from redismon.report.result import Severity
from redismon.report.units import format_seconds, plural
from redismon.rules import cluster_degraded, cluster_slots_cpu
from redismon.rules.base import CLEAR, Problem, Unknown, Verdict
from redismon.rules.cluster_views import compare_views
from redismon.rules.wording import opening
from redismon.snapshot.load import cluster_load
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

SMALLEST_CLUSTER = 3
COSTLY_SECONDS = 10.0  # for a total whose age is not known
CALLS_PER_POLL = 3  # monitors send CLUSTER too, and INFO with it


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
        (cluster_degraded.FIND_THE_SLOTS,),
    )


def _lists_other_commands(stats: CommandStats) -> bool:
    return stats.work_usec > stats.cluster_usec


def _since_start(
    node: Node, stats: CommandStats, uptime: int | None, settings: cluster_slots_cpu.Settings
) -> Verdict:
    calls, seconds = stats.cluster_calls, stats.cluster_usec / 1e6
    polls = node.excerpt.info_calls if node.excerpt else None
    by_monitors = polls is not None and calls < CALLS_PER_POLL * polls
    busy = calls / uptime >= settings.min_calls_per_second if uptime else seconds >= COSTLY_SECONDS
    share = stats.cluster_usec / stats.work_usec if _lists_other_commands(stats) else None
    if by_monitors or not busy or below(share, settings.min_share):
        return CLEAR
    outcome = "The text has no lines for other commands, so the share of these calls is not known."
    if share is not None:
        outcome = f"That is {share:.0%} of the time of all commands in the text."
    return Problem(
        Severity.INFO if share is None else Severity.WARNING,
        f"{opening(node.address)} has spent {format_seconds(seconds)} on {calls:,} CLUSTER calls. "
        + outcome,
        {"calls": calls, "command_seconds": seconds, "command_time_ratio": share},
        (
            f"Clients ask for the slot map too often. {cluster_slots_cpu.CACHE_THE_MAP}",
            "To measure the current share, paste the complete INFO ALL twice, a few seconds apart.",
        ),
    )


def _slot_map_calls(
    node: Node, snapshot: Snapshot, settings: cluster_slots_cpu.Settings
) -> Verdict:
    sample = node.current
    if sample is None or sample.stats is None:
        return CLEAR
    if cluster_load(node.history, settings.window) and _lists_other_commands(sample.stats):
        return cluster_slots_cpu.evaluate(node, snapshot, settings)
    return _since_start(node, sample.stats, sample.info.uptime_in_seconds, settings)


def _degraded(
    part: cluster_degraded.ClusterPart, snapshot: Snapshot, settings: cluster_degraded.Settings
) -> Verdict:
    cluster, address = part.cluster, part.key[0]
    if part.failed is not None and part.failed.slots and "noaddr" in part.failed.flags:
        return CLEAR  # it is reported as a lost id
    if part.failed is not None:
        return _failed(address, part.failed, cluster)
    if address != cluster.anchor:
        return CLEAR  # a member without an address is reported as a lost id
    has_gaps = cluster.covered_slots < SLOTS
    return compare_views(cluster, snapshot) or (_unlisted_slots(cluster) if has_gaps else CLEAR)


def _failed(address: str, member: Member, cluster: Cluster) -> Problem:
    advice = [
        BRING_BACK if member.slots else BRING_BACK_MEMBER,
        *[MEET] * ("noaddr" in member.flags),
    ]
    replicas = {other.id for other in cluster.members.values() if other.master_id == member.id}
    if member.slots and replicas - cluster.failed:
        advice.append(
            "Compare the offsets and key counts of its replicas before you force a failover. The "
            "others will copy the one that takes over."
        )
    problem = cluster_degraded.failed_member(address, member, cluster, tuple(advice))
    if "fail" in member.flags:
        return problem
    serves = f", the master of {plural(member.slots, 'slot')}" if member.slots else ""
    summary = (
        f"The node that produced this output cannot reach {address}{serves}; the other nodes have "
        "not confirmed it (`fail?`)."
    )
    return replace(problem, summary=summary)


RULES = (
    dataclasses.replace(cluster_slots_cpu.RULE, evaluate=_slot_map_calls),
    dataclasses.replace(cluster_degraded.RULE, evaluate=_degraded),
)
