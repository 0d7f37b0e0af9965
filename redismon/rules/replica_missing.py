"""A master has lost a replica, or has too few."""

from collections.abc import Iterator

from redismon.facts.quantities import Count, Duration
from redismon.model.link import Link
from redismon.model.node import Node
from redismon.model.view import View
from redismon.report.units import format_seconds, plural
from redismon.rules.base import (
    CLEAR,
    WAITING,
    Cause,
    Problem,
    Rule,
    RuleSettings,
    Unknown,
    Verdict,
    critical_if,
)

PASSES_WITHIN = 7.0  # a quick restart, and the reconnect after it
FAILOVER_TAKES = 25.0  # Sentinel leaves two masters standing for about half of this
_ONCE_HAD = Unknown(
    "it has served a replica before and has none now; set min_replicas if it should have one"
)


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 12.0
    keep_firing_for: Duration = 4.0
    min_replicas: Count = 0


def subjects(view: View) -> Iterator[Link | Node]:
    yield from view.links
    yield from view.servers


def judge(subject: Link | Node, view: View, settings: Settings) -> Verdict:
    if isinstance(subject, Link):
        return _lost(subject, view)
    return _too_few(subject, view, settings)


def _lost(link: Link, view: View) -> Verdict:
    if link.state != "missing":
        return WAITING if link.state == "unknown" else CLEAR
    replica, missing_for = view.nodes[link.replica], view.now - link.state_since
    promoted = replica.current is not None
    lasting = missing_for >= (FAILOVER_TAKES if promoted else PASSES_WITHIN)
    lasting = lasting or view.declared_dead(replica)
    advice = (
        f"If {link.replica} was detached by mistake, point it back with REPLICAOF."
        if promoted
        else f"Check {link.replica}, and its way to {link.upstream}."
    )
    return Problem(
        critical_if(lasting and view.is_last_copy(link)),
        f"{link.upstream} has lost its replica {link.replica}"
        f"{', which is now a master' if promoted else ''}.",
        {
            "missing_seconds": missing_for,
            "working_replicas": sum(other.working for other in view.links_below(link.upstream)),
        },
        (advice,),
        (
            ("node_down", link.replica, None),
            ("full_resync_loop", *link.key),
            ("full_resync_loop", link.upstream, None),
            ("link_silent", *link.key),
            ("cluster_degraded", link.replica, None),
            ("split_brain", link.replica, None),
        ),
        wait=FAILOVER_TAKES if promoted else 0.0,
    )


def _too_few(node: Node, view: View, settings: Settings) -> Verdict:
    state = node.current
    if state is None:
        return _never_reached(node, view)
    good = state.info.min_slaves_good_slaves
    if state.role != "master":
        return CLEAR
    if good is None and not settings.min_replicas:
        served = (state.info.sync_full or 0) - state.backup_syncs
        return _ONCE_HAD if served > 0 and node.address not in view.below else CLEAR
    membership = view.memberships.get(node.address)
    if view.left_cluster(node) or (membership and not membership.member.slots):
        return CLEAR
    # INFO has the count only when min-replicas-to-write is set, which means at least one.
    required = node.settings.min_replicas_to_write or 1
    refusing = good is not None and good < required
    listed = len(state.replicas)
    if not refusing and listed >= settings.min_replicas:
        return CLEAR
    links = view.links_below(node.address)
    passing = (state.info.uptime_in_seconds or 0) < PASSES_WITHIN or bool(view.successor(node))
    passing = passing or any(view.now - link.state_since < PASSES_WITHIN / 2 for link in links)
    if refusing:
        summary = (
            f"{node.address} refuses writes: it has {plural(good or 0, 'good replica')}, and "
            f"min-replicas-to-write asks for {required}."
        )
    else:
        summary = (
            f"{node.address} has {plural(listed, 'replica')}, fewer than the "
            f"{settings.min_replicas} that it should have."
        )
    causes: list[Cause] = []
    for link in links:
        causes += [("node_down", link.replica, None)]
        causes += [(rule, *link.key) for rule in ("link_down", "link_silent", "replica_missing")]
    return Problem(
        critical_if(not passing and (refusing or not listed)),
        summary,
        {"replicas": listed, "wanted": required if refusing else settings.min_replicas},
        ("Bring a replica back, or add one.",),
        tuple(causes),
    )


def _never_reached(node: Node, view: View) -> Verdict:
    """Only Sentinel still remembers a replica that died before redismon started."""
    says = view.sentinel_says.get(node.address)
    if not node.only_heard_of or says is None or node.address in view.above:
        return WAITING
    if not says.is_down or "slave" not in says.flags:
        return CLEAR
    groups = (g for each in view.sentinels for g in each.groups.values() if says in g.replicas)
    return Problem(
        critical_if(any(all(r.is_down for r in group.replicas) for group in groups)),
        f"Sentinel has lost the replica {node.address}, and redismon has not reached it in "
        f"{format_seconds(view.now - node.first_seen)} either.",
        {"sentinel_flags": sorted(says.flags)},
        ("Bring it back. If it was retired, send SENTINEL RESET to each Sentinel in turn.",),
    )


RULE = Rule(
    "replica_missing",
    "A master has lost a replica, or has fewer than `min_replicas`.",
    Settings,
    subjects,
    judge,
    uses=("CONFIG GET",),
)
