"""Whether one node can be stopped, and what else its operator should know."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from redismon.report.result import NodeVerdict
from redismon.rules.failover.election import Failover
from redismon.rules.failover.fitness import replicas_needed
from redismon.rules.rehearsal.actions import HandOver, Stop
from redismon.rules.rehearsal.rehearse import Consequences, rehearse
from redismon.rules.rehearsal.stops import leads
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot


def can_stop(node: Node, snapshot: Snapshot) -> NodeVerdict:
    found, link = rehearse(snapshot, [Stop(node.address)]), snapshot.above.get(node.address)
    if found.failovers:
        return _of_a_master(node, found, snapshot)
    if node.role == "sentinel":
        return _verdict(node, found, "the other Sentinels keep their quorum without it")
    if node.role != "master" and link is not None:
        has_it = f"its master {snapshot.root_of(link).address} has all of its data"
        notes = _notes_on_a_replica(link, snapshot)
        return _verdict(node, found, "it has stopped" if node.has_stopped else has_it, notes)
    has_it = f"{node.successor} has taken over, with all of its data"
    return _verdict(node, found, has_it if node.successor else "it serves no slots")


def has_no_role(node: Node, snapshot: Snapshot) -> bool:
    return not leads(node, snapshot) and can_stop(node, snapshot).safe


def can_hand_over(node: Node, snapshot: Snapshot) -> NodeVerdict:
    if has_no_role(node, snapshot):
        reasons = ("it is not an active master",)
        return NodeVerdict(node.address, False, reasons, ("Ask whether it can be stopped.",))
    found = rehearse(snapshot, [Stop(node.address)])
    chosen = [link.replica for failover in found.failovers for link in failover.chosen]
    for successor in filter(snapshot.above.__contains__, chosen):
        found = rehearse(snapshot, [HandOver(successor)])
        if not found.obstacles:
            reasons = (f"{successor} has a safe copy, and would accept writes",)
            return NodeVerdict(node.address, True, reasons, successor=successor)
    return _verdict(node, found, "")


def _verdict(
    node: Node, found: Consequences, why_safe: str, notes: Iterable[str] = ()
) -> NodeVerdict:
    reasons = tuple(obstacle.reason for obstacle in found.obstacles) or (why_safe,)
    remedies = tuple(dict.fromkeys(obstacle.remedy for obstacle in found.obstacles))
    return NodeVerdict(node.address, not found.obstacles, reasons, remedies, tuple(notes))


def _notes_on_a_replica(link: Link, snapshot: Snapshot) -> Iterator[str]:
    master = snapshot.root_of(link)
    yield from _assumed(master) if link.upstream == master.address else ()
    if link.working and snapshot.is_last_copy(link):
        yield (
            f"{master.address} will have no working replica, and so no redundancy, while this "
            "node is stopped."
        )
    good = master.current.info.min_slaves_good_slaves if master.current else None
    if good is not None and good < replicas_needed(master)[0]:
        yield f"{master.address} already refuses writes because of min-replicas-to-write."
    if below := [each.replica for each in snapshot.links_below(link.replica)]:
        yield f"Its own replicas receive no writes while it is stopped: {', '.join(below)}."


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


def _of_a_master(node: Node, found: Consequences, snapshot: Snapshot) -> NodeVerdict:
    [failover], successor = found.failovers, can_hand_over(node, snapshot).successor
    chosen = [link.replica for link in failover.chosen]
    notes = [note for address in chosen for note in _assumed(snapshot.nodes[address])]
    if failover.strands:
        notes += [f"{', '.join(failover.strands)} could not load a full sync from the new master."]
    if failover.manager == "nobody" and not found.obstacles:
        notes.append(f"redismon knows no Sentinel for it, so someone has to promote {chosen[0]}.")
    if not found.obstacles:
        # A master that is back before the failover stays the master, with whatever it has loaded.
        risk = "If it restarts before then with older data, its replicas will copy that data."
        if node.has_no_persistence:
            risk = "It has no persistence, so a restart would erase the data on its replicas."
        notes.append(f"Keep it stopped until a replica has taken over. {risk}")
    verdict = _verdict(node, found, _what_follows(failover), notes)
    instead = [f"Or run CLUSTER FAILOVER on its replica {successor} first."]
    helps = bool(successor and found.obstacles and failover.manager == "cluster")
    remedies = (*verdict.remedies, *instead * helps)
    return replace(verdict, remedies=remedies, successor=successor)


def _what_follows(failover: Failover) -> str:
    successors = " or ".join(link.replica for link in failover.chosen)
    if failover.manager == "nobody":
        return f"{successors} has a safe copy, but someone has to promote it"
    who = "Sentinel" if failover.manager == "sentinel" else "the cluster"
    return f"{who} would promote {successors}, which has a safe copy"
