"""The parts of cluster_degraded that compare what members say. Both pass in a normal resharding."""

from redismon.facts.cluster import Cluster, Opinion
from redismon.report.result import Severity
from redismon.report.units import plural
from redismon.rules.base import CLEAR, GraceReason, Problem, Verdict
from redismon.snapshot.snapshot import Snapshot

SLOTS_NAMED = 10
OPINION_HOLDS = 300.0


def compare_views(cluster: Cluster, snapshot: Snapshot) -> Verdict:
    opinions = {
        address: opinion
        for address, opinion in cluster.opinions.items()
        if snapshot.now - opinion.time < OPINION_HOLDS
        and not (address in snapshot.nodes and snapshot.nodes[address].is_down)
    }
    return _half_moved(opinions, snapshot.now) or _disagreement(opinions, snapshot.now)


def _half_moved(opinions: dict[str, Opinion], now: float) -> Verdict:
    moving = [(slot, o.time - since, a) for a, o in opinions.items() for slot, since in o.moving]
    if not moving:
        return CLEAR
    slots, members = (sorted({each[i] for each in moving}) for i in (0, 2))
    more = f" and {len(slots) - SLOTS_NAMED} more" if len(slots) > SLOTS_NAMED else ""
    named = [str(slot) for slot in slots[:SLOTS_NAMED]]
    # Marked at one end only, a slot sends its clients to and fro.
    is_one_sided = len(moving) < 2 * len(slots)
    return Problem(
        Severity.WARNING,
        f"The cluster has {plural(len(slots), 'slot')} with an unfinished migration, marked as "
        f"migrating or importing on {', '.join(map(str, members))}: {', '.join(named)}{more}.",
        {"open_slots": named},
        ("If no resharding is running, finish the migration with `redis-cli --cluster fix`.",),
        GraceReason.MAY_BE_HALF_DONE if is_one_sided else GraceReason.MAY_BE_RECONFIGURING,
        since=now - max(open_for for _, open_for, _ in moving),
        stands_alone=True,
        is_of_a_group=True,
    )


def _disagreement(opinions: dict[str, Opinion], now: float) -> Verdict:
    """Members are asked in turn, so two differ only for as long as both have kept to their word."""
    steadiest: dict[tuple[int, int], tuple[str, Opinion]] = {}
    for address, opinion in sorted(opinions.items(), key=lambda item: item[1].since - item[1].time):
        steadiest.setdefault((opinion.slots, opinion.epochs), (address, opinion))
    if len(steadiest) < 2:
        return CLEAR
    (one, ours), (other, theirs), *_ = steadiest.values()
    overlap = min(ours.time, theirs.time) - max(ours.since, theirs.since)
    about = "which masters serve which slots" if ours.slots != theirs.slots else "config epochs"
    return Problem(
        Severity.WARNING,
        f"The cluster nodes {one} and {other} disagree about {about}.",
        {"members": [one, other]},
        (
            "Compare CLUSTER NODES on both nodes, and check that they can reach each other's bus "
            "port. `redis-cli --cluster check` shows the difference.",
        ),
        GraceReason.MAY_BE_RECONFIGURING,
        since=now - max(overlap, 0.0),
        stands_alone=True,
        is_of_a_group=True,
    )
