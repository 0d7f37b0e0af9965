"""A master has lost a replica, or has too few."""

from collections.abc import Iterator

from redismon.facts.gauges import Bound, under
from redismon.facts.quantities import Count, Duration
from redismon.facts.sample import Sample
from redismon.facts.unknown import above, at_least, below
from redismon.report.result import Evidence, Severity
from redismon.report.units import format_seconds, plural
from redismon.rules.advice.members import forget_retired
from redismon.rules.advice.starts import bring_back
from redismon.rules.advice.topology import point_back
from redismon.rules.base import (
    CLEAR,
    FAILOVER_TAKES,
    WAITING,
    GraceReason,
    Problem,
    Rule,
    RuleSettings,
    Unknown,
    Verdict,
    critical_if,
    only_if,
)
from redismon.rules.wording import opening
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

PASSES_WITHIN = 7.0  # a quick restart, and the reconnect after it
UNCOPIED_FOR = 60.0  # no sync or restart makes it all right for longer
_IF_RETIRED = "If you removed it on purpose, run `redismon forget`."
_ONCE_HAD = Unknown(
    "it had a replica before and has none now; set min_replicas if it should have one",
    is_only_a_note=True,
)


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 12.0
    keep_firing_for: Duration = 4.0
    min_replicas: Count = 0


def subjects(snapshot: Snapshot) -> Iterator[Link | Node]:
    yield from snapshot.links
    yield from snapshot.servers


def evaluate(subject: Link | Node, snapshot: Snapshot, settings: Settings) -> Verdict:
    if isinstance(subject, Link):
        return _lost(subject, snapshot)
    if subject.current is None:
        return _never_reached(subject, snapshot)
    if subject.role != "master" or subject.is_replaced or snapshot.is_spare(subject):
        return CLEAR
    too_few = _too_few(subject, subject.current, snapshot, settings)
    return too_few if isinstance(too_few, Problem) else _uncopied(subject, snapshot) or too_few


def _lost(link: Link, snapshot: Snapshot) -> Verdict:
    if snapshot.nodes[link.upstream].is_replaced or link.upstream == link.replica:
        return CLEAR  # it was right to leave
    if link.state != "missing":
        return WAITING if link.state == "unknown" else CLEAR
    replica, missing_for = snapshot.nodes[link.replica], snapshot.now - link.state_since
    if snapshot.is_spare(replica) or snapshot.is_spare(snapshot.nodes[link.upstream]):
        return CLEAR  # split_brain has a note about the standby
    working = snapshot.working_replicas(link.upstream)
    evidence = {"missing_seconds": missing_for, "working_replicas": working}
    if replica.left_by == link.upstream and link.online_at and link.state_since <= link.online_at:
        return _left_behind(link, evidence, snapshot)
    promoted = replica.role == "master" and not replica.is_down
    lasting = missing_for >= (FAILOVER_TAKES if promoted else PASSES_WITHIN)
    lasting = lasting or replica.declared_dead
    advice: tuple[str, ...] = (f"Check {link.replica}, and its network path to {link.upstream}.",)
    if promoted:
        advice = point_back(replica, snapshot.nodes[link.upstream], snapshot)
    return Problem(
        critical_if(lasting and snapshot.is_last_copy(link)),
        f"{opening(link.upstream)} has lost its replica {link.replica}"
        f"{', which is now a master' if promoted else ''}.",
        evidence,
        (*advice, _IF_RETIRED),
        only_if(promoted, GraceReason.MAY_BE_FAILOVER),
    )


def _left_behind(link: Link, evidence: Evidence, snapshot: Snapshot) -> Problem:
    return Problem(
        critical_if(snapshot.is_last_copy(link)),
        f"{link.upstream} leads to a new master, and the old one, {link.replica}, has not become "
        "its replica.",
        evidence,
        (f"Check {link.replica}: it has probably died.", _IF_RETIRED),
        GraceReason.MAY_BE_FAILOVER,
    )


def _uncopied(node: Node, snapshot: Snapshot) -> Verdict:
    since = node.uncopied_since
    if since is None or snapshot.now - since < UNCOPIED_FOR or node.serves_no_slots:
        return CLEAR
    links = snapshot.links_below(node.address)
    syncing = [link.replica for link in links if link.sync]
    advice = "Repair a replica, or add one."
    moved = [each for each in node.lost_replicas if not links and each in snapshot.above]
    if moved:
        advice += f" {moved[0]} replicates from another master now. {_IF_RETIRED}"
    if syncing:
        advice = f"{syncing[0]} is still in its full sync. Check the bandwidth of its link."
    return Problem(
        Severity.CRITICAL,
        f"{node.address} has had no working replica for {format_seconds(snapshot.now - since)}, "
        "so its writes have no copy.",
        {"missing_seconds": snapshot.now - since, "working_replicas": 0},
        (advice, "Do not stop this master until a replica has caught up."),
        # A link that is down, missing or silent has an alert of its own.
        only_if(not syncing and not moved, GraceReason.FADING),
        since,
    )


def _too_few(node: Node, sample: Sample, snapshot: Snapshot, settings: Settings) -> Verdict:
    good = sample.info.min_slaves_good_slaves
    if good is None and not settings.min_replicas:
        once_had = above(sample.replica_syncs, 0) and node.address not in snapshot.below
        return _ONCE_HAD if once_had and not node.hides_replicas else CLEAR
    if node.serves_no_slots:
        return CLEAR
    # INFO has the count only when min-replicas-to-write is set, which means at least one.
    required = node.settings.min_replicas_to_write or 1
    refusing = good is not None and good < required
    listed = sample.info.connected_slaves if sample.hides_replicas else len(sample.replicas)
    if listed is None and not refusing:
        return Unknown("its INFO does not say how many replicas it has")
    if not refusing and at_least(listed, settings.min_replicas):
        return CLEAR
    links = snapshot.links_below(node.address)
    passing = below(sample.info.uptime_in_seconds, PASSES_WITHIN) or bool(node.successor)
    passing = passing or any(snapshot.now - link.state_since < PASSES_WITHIN / 2 for link in links)
    if refusing and good is not None:
        summary = (
            f"{opening(node.address)} refuses writes: it has {plural(good, 'good replica')}, and "
            f"min-replicas-to-write requires {required}."
        )
    else:
        summary = (
            f"{node.address} has {plural(listed or 0, 'replica')}, fewer than the "
            f"{settings.min_replicas} that it should have."
        )
    return Problem(
        critical_if(not passing and (refusing or not listed)),
        summary,
        {"replicas": listed, "wanted": required if refusing else settings.min_replicas},
        ("Repair a replica, or add one.",),
    )


def _never_reached(node: Node, snapshot: Snapshot) -> Verdict:
    """Only Sentinel still remembers a replica that died before redismon started."""
    says = node.sentinel_says
    if not node.only_heard_of or says is None or node.address in snapshot.above:
        return WAITING
    if not says.is_down or "slave" not in says.flags:
        return CLEAR
    groups = [(each, g) for each in snapshot.sentinels for g in each.groups if says in g.replicas]
    gone = [node.address]
    return Problem(
        critical_if(any(all(r.is_down for r in group.replicas) for _, group in groups)),
        f"Sentinel has lost the replica {node.address}, and redismon has not reached it for "
        f"{format_seconds(snapshot.now - node.first_seen)} either.",
        {"sentinel_flags": sorted(says.flags)},
        (
            *bring_back(node, snapshot),
            *(line for each, g in groups for line in forget_retired(each, g.name, gone, snapshot)),
        ),
        stands_alone=True,
    )


def bounds(node: Node, snapshot: Snapshot, settings: Settings) -> Iterator[Bound]:
    if node.uncopied_since is not None:
        yield under("time", node.uncopied_since + UNCOPIED_FOR)


RULE = Rule(
    "replica_missing",
    "A master has lost a replica, or has fewer than `min_replicas`.",
    Settings,
    subjects,
    evaluate,
    uses=("CONFIG GET",),
    bounds=bounds,
    durations=("missing_seconds",),
)
