"""Sentinel or the cluster would not fail a master over now, or would do harm in doing so."""

from collections.abc import Iterator

from msgspec.structs import replace

from redismon.facts.gauges import EVERY_POLL_COUNTS, Bound, under
from redismon.facts.quantities import Duration
from redismon.facts.unknown import known
from redismon.report.result import Outlook, Severity
from redismon.rules.base import (
    CLEAR,
    WAITING,
    GraceReason,
    Problem,
    Rule,
    RuleSettings,
    Unknown,
    Verdict,
)
from redismon.rules.failover.clients import depends_on_the_workload
from redismon.rules.failover.fitness import HEALTHY_ACK_AGE, is_only_late, shortfalls
from redismon.rules.failover.obstacles import Kind
from redismon.rules.failover.prediction import if_it_died
from redismon.rules.failover.sentinel import PING_VALID_FOR
from redismon.snapshot.node import Node
from redismon.snapshot.roots import nodes_below
from redismon.snapshot.snapshot import Snapshot

_EFFECTS = {
    Kind.DATA: "the failover would lose data",
    Kind.WRITES: "the failover would stop the writes",
    Kind.CLIENTS: "the new master would not serve all clients",
    Kind.CANNOT_FOLLOW: "the new master would lose a replica",
    Kind.CONTESTED: "the failover could be late or fail",
}
# The other kinds are how the deployment was built, which redundancy_risk reports.
_BLOCKING = (Kind.VOTES, Kind.NO_CHOICE, *_EFFECTS)


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 10.0
    keep_firing_for: Duration = 6.0


def managed_masters(snapshot: Snapshot) -> Iterator[Node]:
    for node in snapshot.servers:
        if (
            node.role == "master"
            and node.is_managed
            and not (node.serves_no_slots or node.is_replaced)
        ):
            yield node


def evaluate(master: Node, snapshot: Snapshot, settings: Settings) -> Verdict:
    if master.current is None:
        return WAITING
    failover = if_it_died(master, snapshot)
    if snapshot.is_cache:
        others = (each for each in failover.obstacles if each.kind is not Kind.DATA)
        failover = replace(failover, obstacles=tuple(others))
    is_by_design = failover.has(Kind.TOO_SMALL) or failover.has(Kind.NO_REPLICA)
    if failover.manager == "nobody" or is_by_design:
        return CLEAR
    if failover.has(Kind.UNDER_WAY):
        return WAITING
    blocking = [each for each in failover.obstacles if each.kind in _BLOCKING]
    if not blocking:
        unread = (each for each in failover.obstacles if each.kind is not Kind.TO_SETTLE)
        return next((Unknown(each.reason) for each in unread), CLEAR)
    if len(blocking) == 1 and blocking[0].kind is Kind.DATA:
        lacking = [link for link in failover.chosen if shortfalls(link, master, snapshot)]
        if lacking and all(is_only_late(link, master, snapshot) for link in lacking):
            return WAITING
    if failover.would_happen is False:
        effect = "it would not be failed over"
    else:
        effect = next(words for kind, words in _EFFECTS.items() if failover.has(kind))
    outlook = Outlook(f"If {master.address} died now", f"If {master.address} had died then")
    return Problem(
        Severity.WARNING,
        f"{outlook.words}, {effect}: {'; '.join(each.reason for each in blocking)}.",
        {"manager": failover.manager, "may_choose": [link.replica for link in failover.chosen]},
        tuple(dict.fromkeys(each.remedy for each in blocking)),
        _grace_for_votes(master, snapshot)
        if failover.has(Kind.VOTES)
        else _grace(master, snapshot),
        outlook=outlook,
    )


def _grace_for_votes(master: Node, snapshot: Snapshot) -> GraceReason | None:
    groups = (views for _, views in snapshot.sentinel_views(master.address))
    is_disputed = any(len({view.chosen.address for view in views}) > 1 for views in groups)
    return GraceReason.MAY_BE_RECONFIGURING if is_disputed else None


def _grace(master: Node, snapshot: Snapshot) -> GraceReason:
    """Replicas join, sync and catch up in the ordinary course, and after every failover."""
    links = snapshot.links_below(master.address)
    is_joining = any(link.catching_up or (link.sync and link.first_sync) for link in links)
    return GraceReason.FADING if is_joining else GraceReason.MAY_BE_FAILOVER


def bounds(node: Node, snapshot: Snapshot, settings: Settings) -> Iterator[Bound]:
    link = snapshot.above.get(node.address)
    master, sample = snapshot.root_of(link) if link else node, node.current
    yield under("unheard", PING_VALID_FOR)
    if sample is None or sample.role == "sentinel" or not master.is_managed:
        return
    yield under("ack_age", HEALTHY_ACK_AGE + 2)  # see `is_just_late`
    if link is not None:
        return
    replicas = nodes_below(master, snapshot)
    if depends_on_the_workload(master, snapshot):
        yield EVERY_POLL_COUNTS
    if limits := known(*(each.sample.info.maxclients for each in replicas if each.sample)):
        yield under("connections", min(limits) / 2)  # the other half is for its own readers


RULE = Rule(
    "failover_blocked",
    "Sentinel or the cluster would not fail over a master now, or the failover would harm data or "
    "clients.",
    Settings,
    managed_masters,
    evaluate,
    uses=("SENTINEL", "CLUSTER NODES", "ACL USERS", "COMMAND INFO"),
    bounds=bounds,
)
