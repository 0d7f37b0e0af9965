"""Whether a node can be stopped, or can hand its role over."""

from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from redismon.report.result import StopVerdict
from redismon.report.units import sentence, some_of
from redismon.rules.failover import stop_remarks
from redismon.rules.failover.election import PredictedFailover
from redismon.rules.failover.obstacles import Kind, Obstacle
from redismon.rules.failover.succession import remarks_on
from redismon.rules.failover.workload import has_commands_to_look_up
from redismon.rules.rehearsal.actions import HandOver, Stop
from redismon.rules.rehearsal.rehearse import Consequences, rehearse
from redismon.rules.rehearsal.stops import leads
from redismon.rules.rehearsal.together import stop_among
from redismon.snapshot.node import Node
from redismon.snapshot.roots import nodes_below
from redismon.snapshot.snapshot import Snapshot


def can_stop(
    node: Node,
    snapshot: Snapshot,
    others: Sequence[str] = (),
    reserved: Collection[str] = (),
    for_good: bool = False,
) -> StopVerdict:
    """`others` stop together with it, and each must be asked about too. `reserved` already may."""
    found = _rehearsed(node, others, reserved, snapshot, for_good)
    if found.obstacles and (others or reserved):
        alone = _rehearsed(node, (), (), snapshot, for_good).obstacles
        blamed = (e if e in alone else _blame(e, others, reserved) for e in found.obstacles)
        found = replace(found, obstacles=tuple(blamed))
    stopping, link = {node.address, *others, *reserved}, snapshot.above.get(node.address)
    notes = [*stop_remarks.on_the_shutdown(node)]
    if found.failovers:
        [failover] = found.failovers
        why_safe = _what_follows(failover)
        if not found.obstacles:
            found = _compared(node, (link.replica for link in failover.chosen), found, snapshot)
            notes += stop_remarks.on_a_master(node, failover, stopping, snapshot, for_good)
    elif node.role == "sentinel":
        why_safe = "the other Sentinels keep their quorum without it"
    elif node.role != "master" and link is not None:
        has_it = f"its master {snapshot.root_of(link).address} has all of its data"
        why_safe = "it has stopped" if node.has_stopped else has_it
        notes += stop_remarks.on_a_replica(link, stopping, snapshot)
    else:
        has_it = f"{node.successor} has taken over, with all of its data"
        why_safe = has_it if node.successor else "it serves no slots"
    if any(each.kind is Kind.DATA for each in found.remarks):
        why_safe = "this is a cache, so it may lose keys"
    unchecked = stop_remarks.not_checked(node, bool(found.failovers), for_good)
    verdict = _verdict(node, found, why_safe, notes, unchecked)
    if found.failovers and not (others or reserved):
        return _with_successor(verdict, node, found.failovers[0], snapshot)
    return verdict


def _rehearsed(
    node: Node,
    others: Collection[str],
    reserved: Collection[str],
    snapshot: Snapshot,
    for_good: bool,
) -> Consequences:
    return _if_up_to_date(
        harms_of_a_stop(node, others, reserved, snapshot, for_good), node, snapshot
    )


def harms_of_a_stop(
    node: Node,
    others: Collection[str],
    reserved: Collection[str],
    snapshot: Snapshot,
    for_good: bool,
) -> Consequences:
    """By the settings that were last read. A cache may lose keys, but not its last server."""
    found = stop_among(node, others, reserved, snapshot, for_good)
    chosen = (link.replica for failover in found.failovers for link in failover.chosen)
    has_no_successor = any(
        address in others or address in reserved or snapshot.nodes[address].has_stopped
        for address in chosen
    )
    return _as_a_cache(found) if snapshot.is_cache and not has_no_successor else found


def with_old_profiles(node: Node, snapshot: Snapshot) -> list[Node]:
    """Among the node, its master and that master's replicas."""
    link = snapshot.above.get(node.address)
    master = snapshot.root_of(link) if link else node
    return [
        each
        for each in (master, *nodes_below(master, snapshot))
        if each.current
        and (snapshot.has_old_profile(each) or has_commands_to_look_up(each, snapshot))
    ]


def _if_up_to_date(found: Consequences, node: Node, snapshot: Snapshot) -> Consequences:
    old = (
        Obstacle(
            Kind.UNREAD,
            f"the settings or users of {each.address} may have changed since redismon read them",
            "Ask again in a few seconds.",
        )
        for each in with_old_profiles(node, snapshot)
    )
    return replace(found, obstacles=(*found.obstacles, *old))


def _as_a_cache(found: Consequences) -> Consequences:
    """Lost keys become remarks."""
    losses = [each for each in found.obstacles if each.kind is Kind.DATA]
    obstacles = tuple(each for each in found.obstacles if each not in losses)
    return replace(found, obstacles=obstacles, remarks=(*losses, *found.remarks))


def _compared(
    master: Node, successors: Iterable[str], found: Consequences, snapshot: Snapshot
) -> Consequences:
    more = (each for address in successors for each in remarks_on(snapshot.nodes[address], master))
    return replace(found, remarks=(*found.remarks, *more))


def _blame(obstacle: Obstacle, others: Sequence[str], reserved: Collection[str]) -> Obstacle:
    """For what only the other stops bring about. Its own remedy would be to repair them."""
    remedies = ["Stop fewer nodes at a time."] if others else []
    if reserved:
        remedies.append(f"Wait until the reserved stop of {some_of(sorted(reserved))} has ended.")
    reason = f"with {some_of(sorted([*others, *reserved]))} stopped too, {obstacle.reason}"
    return replace(obstacle, reason=reason, remedy=" ".join(remedies))


def _with_successor(
    verdict: StopVerdict, master: Node, failover: PredictedFailover, snapshot: Snapshot
) -> StopVerdict:
    successor, remedies = can_hand_over(master, snapshot).successor, verdict.remedies
    if successor and not verdict.safe and failover.manager == "cluster":
        remedies = (*remedies, f"Or run CLUSTER FAILOVER on its replica {successor} first.")
    return replace(verdict, remedies=remedies, successor=successor)


def has_no_role(node: Node, snapshot: Snapshot) -> bool:
    return not leads(node, snapshot) and can_stop(node, snapshot, for_good=True).safe


def can_hand_over(node: Node, snapshot: Snapshot) -> StopVerdict:
    if has_no_role(node, snapshot):
        reasons = ("it is not an active master",)
        return StopVerdict((node.address,), False, reasons, ("Ask whether it can be stopped.",))
    found = rehearse(snapshot, [Stop(node.address)])
    chosen = [link.replica for failover in found.failovers for link in failover.chosen]
    for successor in filter(snapshot.above.__contains__, chosen):
        found = planned = _if_up_to_date(rehearse(snapshot, [HandOver(successor)]), node, snapshot)
        if snapshot.is_cache and snapshot.above[successor].working:
            found = _as_a_cache(planned)
        if not found.obstacles:
            copy = "may lack keys of this cache" if planned.obstacles else "has a safe copy"
            found = _compared(node, [successor], found, snapshot)
            verdict = _verdict(node, found, f"{successor} {copy}, and would accept writes")
            return replace(verdict, successor=successor)
    return _verdict(node, found, "")


def _verdict(
    node: Node,
    found: Consequences,
    why_safe: str,
    notes: Iterable[str] = (),
    unchecked: Iterable[str] = (),
) -> StopVerdict:
    def remarks(kind: Kind) -> list[str]:
        ours = (each for each in found.remarks if each.kind is kind)
        return [f"{sentence(each.reason)} {each.remedy}".rstrip() for each in ours]

    losses = (each.reason for each in found.remarks if each.kind is Kind.DATA)
    notes = (*(f"Keys may be lost: {each}." for each in losses), *notes, *remarks(Kind.NOTE))
    return StopVerdict(
        nodes=(node.address,),
        safe=not found.obstacles,
        reasons=tuple(obstacle.reason for obstacle in found.obstacles) or (why_safe,),
        remedies=tuple(dict.fromkeys(each.remedy for each in found.obstacles if each.remedy)),
        notes=tuple(dict.fromkeys(notes)),
        unchecked=tuple(dict.fromkeys((*remarks(Kind.UNCHECKED), *unchecked))),
    )


def _what_follows(failover: PredictedFailover) -> str:
    successors = " or ".join(link.replica for link in failover.chosen)
    if failover.manager == "nobody":
        return f"{successors} has a safe copy, but someone has to promote it"
    who = "Sentinel" if failover.manager == "sentinel" else "the cluster"
    return f"{who} would promote {successors}, which has a safe copy"
