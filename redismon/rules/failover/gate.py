"""Whether one node can be stopped. It is safe only where there is evidence that it is."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from redismon.report.result import NodeVerdict
from redismon.report.units import plural
from redismon.rules.failover.fitness import is_acknowledging, is_fed, replicas_needed
from redismon.rules.failover.obstacles import Kind, Obstacle, unread
from redismon.rules.failover.prediction import Outcome, outcome_of
from redismon.rules.failover.sentinel import under_way, vote_obstacles
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

_SAVE_FIRST = "Copy its data, or promote it, before you stop it."
_COPY_OR_WAIT = (
    "If its master may have lost data, as in a restart, copy this node's data now, because its "
    "next full sync replaces it. Otherwise wait until its link is online."
)


def can_stop(node: Node, snapshot: Snapshot) -> NodeVerdict:
    link = snapshot.above.get(node.address)
    if node.role == "sentinel":
        return _sentinel(node, snapshot)
    if node.role != "master" and link is not None:
        return _replica(node, link, snapshot)
    if why := snapshot.why_unread(node):
        return _verdict(node, [unread(node.address, why)], "")
    is_member = node.current is not None and node.current.info.cluster_enabled
    if node.is_replaced or (is_member and node.serves_no_slots):
        return _idle_master(node, snapshot)
    return _master(node, snapshot)


def _verdict(
    node: Node, obstacles: Iterable[Obstacle], why_safe: str, notes: Iterable[str] = ()
) -> NodeVerdict:
    found = list(dict.fromkeys(obstacles))
    reasons = tuple(obstacle.reason for obstacle in found) or (why_safe,)
    remedies = tuple(dict.fromkeys(obstacle.remedy for obstacle in found))
    return NodeVerdict(node.address, not found, reasons, remedies, tuple(notes))


def _sentinel(node: Node, snapshot: Snapshot) -> NodeVerdict:
    obstacles = []
    own_sets = [each for each in snapshot.sentinels if node.address in each.addresses]
    for sentinels in own_sets:
        for views in sentinels.views.values():
            obstacles += vote_obstacles(sentinels, views, snapshot, without=node.address)
            obstacles += under_way(views)
    if not own_sets and (node.current is None or node.current.groups):
        obstacles.append(unread(node.address, node.condition or "it has not reported its groups"))
    return _verdict(node, obstacles, "the other Sentinels keep their quorum without it")


def _replica(node: Node, link: Link, snapshot: Snapshot) -> NodeVerdict:
    master = snapshot.root_of(link)
    obstacles = [
        *_only_copy(node, link, master, snapshot),
        *_last_good_replica(link, snapshot),
        *(() if node.has_stopped else _needed_for_a_failover(master, snapshot)),
    ]
    notes = list(_assumed(snapshot.nodes[link.upstream])) if link.upstream == master.address else []
    if link.working and snapshot.is_last_copy(link):
        notes.append(
            f"{master.address} will have no working replica, and so no redundancy, while this "
            "node is stopped."
        )
    good = master.current.info.min_slaves_good_slaves if master.current else None
    if good is not None and good < replicas_needed(master)[0]:
        notes.append(f"{master.address} already refuses writes because of min-replicas-to-write.")
    if below := [each.replica for each in snapshot.links_below(node.address)]:
        notes.append(f"Its own replicas receive no writes while it is stopped: {', '.join(below)}.")
    why_safe = f"its master {master.address} has all of its data"
    return _verdict(node, obstacles, "it has stopped" if node.has_stopped else why_safe, notes)


def _only_copy(node: Node, link: Link, master: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    """Why the master is not known to hold all that the replica does."""
    if node.has_stopped and node.is_down:
        return
    source, why = master.current, snapshot.why_unread(master)
    if source is None or why or source.info.loading or source.role != "master":
        why = why or master.condition or "it is not a master"
        reason = f"its master {master.address} cannot be read ({why}), so it may have the best copy"
        yield Obstacle(Kind.UNREAD, reason, f"First bring {master.address} back, or fail over.")
    if why := snapshot.why_unread(node):
        yield unread(node.address, why)
    elif source is not None and not node.holds_nothing:
        holds = snapshot.ancestry.holds(master.position, node.position)
        is_unsure = holds is None or snapshot.ancestry.is_inferred(master.position, node.position)
        if holds is False or link.drift.extra_keys > 0 or link.drift.own_writes:
            reason = f"it has data that its master {master.address} does not have"
            yield Obstacle(Kind.DATA, reason, _SAVE_FIRST)
        elif is_unsure and not is_fed(link, snapshot):
            reason = f"it is not known whether its master {master.address} has all of its data"
            yield Obstacle(Kind.DATA, reason, _COPY_OR_WAIT)


def _needed_for_a_failover(master: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    for _, views in snapshot.sentinel_views(master.address):
        yield from under_way(views)
    if master.declared_dead and master.current is not None:
        reason = f"its master {master.address} is marked as down, so a failover may need it"
        yield Obstacle(
            Kind.UNDER_WAY,
            reason,
            "Wait for the failover, or until the master is no longer marked as down.",
        )


def _last_good_replica(link: Link, snapshot: Snapshot) -> Iterator[Obstacle]:
    upstream = snapshot.nodes[link.upstream]
    needed = replicas_needed(upstream)[0] if upstream.role == "master" else 0
    others = (each for each in snapshot.links_below(link.upstream) if each is not link)
    left = sum(is_acknowledging(each, snapshot) for each in others)
    if left < needed and _counts_for_writes(link, upstream, left, snapshot):
        yield Obstacle(
            Kind.WRITES,
            f"{upstream.address} would refuse writes: its min-replicas-to-write is {needed}, and "
            f"it would have {plural(left, 'good replica')}",
            f"Add a replica first, or lower min-replicas-to-write on {upstream.address}.",
        )


def _counts_for_writes(link: Link, upstream: Node, others: int, snapshot: Snapshot) -> bool:
    """A broken replica that its master has stopped counting may need a restart to be cured."""
    good = upstream.current.info.min_slaves_good_slaves if upstream.current else None
    is_written_off = link.state == "online" and not is_acknowledging(link, snapshot)
    return link.line is not None and not (is_written_off and good is not None and good <= others)


def _assumed(node: Node) -> Iterator[str]:
    if replicas_needed(node)[1]:
        yield (
            f"CONFIG cannot be read on {node.address}, so its min-replicas-to-write is assumed to "
            "be 1. If it is higher, set it under `declared`."
        )
    elif node.refuses("CONFIG"):
        yield (
            f"CONFIG is refused on {node.address}, so redismon assumes the default for each "
            "setting that is not in INFO or `declared`."
        )


def _idle_master(node: Node, snapshot: Snapshot) -> NodeVerdict:
    """It serves no slots, or Sentinel has replaced it. It may still hold data of its own."""
    successor = snapshot.nodes.get(node.successor or "")
    is_held = successor is not None and snapshot.ancestry.holds(successor.position, node.position)
    obstacles = list(_open_slots(node))
    if not (node.holds_nothing or is_held):
        reason = (
            "it is no longer the active master, but no other master is known to have all of its "
            "data"
        )
        obstacles.append(Obstacle(Kind.DATA, reason, "Copy its data before you stop it."))
    why_safe = (
        f"{successor.address} has taken over, with all of its data"
        if successor
        else "it serves no slots"
    )
    return _verdict(node, obstacles, why_safe)


def _open_slots(node: Node) -> Iterator[Obstacle]:
    opinion = node.membership.cluster.opinions.get(node.address) if node.membership else None
    if opinion is not None and opinion.moving:
        slots = ", ".join(str(slot) for slot, _ in opinion.moving[:10])
        reason = (
            f"it has slots that are being migrated ({slots}), and a failover would interrupt that"
        )
        yield Obstacle(
            Kind.UNDER_WAY, reason, "Wait for the resharding to finish, or run `--cluster fix`."
        )


def _master(node: Node, snapshot: Snapshot) -> NodeVerdict:
    outcome = outcome_of(node, snapshot)
    obstacles = [*outcome.obstacles, *_open_slots(node)]
    if node.current is not None and node.current.info.loading:
        obstacles.append(unread(node.address, "it is loading its data"))
    if not outcome.chosen and not obstacles:
        obstacles.append(unread(node.address, "redismon does not know any of its replicas"))
    successors = [snapshot.nodes[link.replica] for link in outcome.chosen]
    notes = [note for successor in successors for note in _assumed(successor)]
    if outcome.strands:
        notes.append(
            f"{', '.join(outcome.strands)} could not load a full sync from the new master."
        )
    if outcome.manager == "nobody" and successors and not obstacles:
        notes.append(
            f"redismon knows no Sentinel for it, so someone has to promote {successors[0].address}."
        )
    if successors and not obstacles:
        notes.append(_keep_it_stopped(node))
    verdict = _verdict(node, obstacles, _what_follows(outcome), notes)
    # A master that takes part in its own failover gives the vote that a small cluster is short of.
    can_hand_over = successors and all(each.kind is Kind.TOO_SMALL for each in obstacles)
    return replace(verdict, successor=successors[0].address) if can_hand_over else verdict


def _keep_it_stopped(master: Node) -> str:
    """A master that is back before the failover stays the master, with whatever it has loaded."""
    has_aof = master.sample is not None and master.sample.info.aof_enabled
    if master.settings.save == "" and not has_aof:
        risk = (
            "It has no persistence, so a restart before then would erase the data on its replicas."
        )
    else:
        risk = "If it restarts before then with older data, its replicas will copy that data."
    return f"Keep it stopped until a replica has taken over. {risk}"


def _what_follows(outcome: Outcome) -> str:
    successors = " or ".join(link.replica for link in outcome.chosen)
    if outcome.manager == "nobody":
        return f"{successors} has a safe copy, but someone has to promote it"
    who = "Sentinel" if outcome.manager == "sentinel" else "the cluster"
    return f"{who} would promote {successors}, which has a safe copy"
