"""Who would take over from a master, and what that would cost."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from redismon.facts.unknown import lowest_if_unknown
from redismon.rules.failover.cluster import cluster_election
from redismon.rules.failover.fitness import (
    divergence,
    gives_no_offset,
    is_acknowledging,
    overflow,
    refusals,
    shortfalls,
    stranded_by,
)
from redismon.rules.failover.obstacles import Election, Kind, Obstacle, no_replica, unread
from redismon.rules.failover.sentinel import sentinel_election
from redismon.rules.failover.succession import once_it_is_back, unfit_for_the_job
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.roots import descendants
from redismon.snapshot.snapshot import Snapshot

Manager = Literal["sentinel", "cluster", "nobody"]


class PredictedFailover(Struct, frozen=True, gc=False):
    manager: Manager
    chosen: tuple[Link, ...]  # every replica that may be promoted, the likeliest first
    obstacles: tuple[Obstacle, ...]
    would_happen: bool | None
    strands: tuple[str, ...] = ()
    remarks: tuple[Obstacle, ...] = ()

    def has(self, kind: Kind) -> bool:
        return any(obstacle.kind is kind for obstacle in self.obstacles)


def failover_of(master: Node, snapshot: Snapshot, wanted: Link | None = None) -> PredictedFailover:
    """In a planned failover, all but Sentinel can be told which replica is wanted."""
    links = descendants(master, snapshot)
    manager, election = _election(master, links, snapshot)
    if wanted and manager != "sentinel":
        election = Election((wanted,), election.obstacles)
    if not election.chosen and not election.obstacles:
        unknown = unread(master.address, "redismon does not know any of its replicas")
        election = Election(obstacles=(unknown,))
    harms = [harm for link in election.chosen for harm in _harms(link, master, links, snapshot)]
    found = dict.fromkeys((*election.obstacles, *harms))
    is_by_hand = manager == "nobody" and not (master.hides_replicas and not links)
    is_stopped = is_by_hand or any(each.prevents_it for each in found)
    would_happen = False if is_stopped else None if election.obstacles else True
    nodes = [snapshot.nodes[link.replica] for link in links] if len(links) > 1 else []
    strands = (
        a for link in election.chosen for a in stranded_by(snapshot.nodes[link.replica], nodes)
    )
    return PredictedFailover(
        manager,
        election.chosen,
        tuple(each for each in found if not each.is_a_remark),
        would_happen,
        tuple(dict.fromkeys(strands)),
        tuple(each for each in found if each.is_a_remark),
    )


def _election(master: Node, links: list[Link], snapshot: Snapshot) -> tuple[Manager, Election]:
    if master.membership is not None:
        return "cluster", cluster_election(master, master.membership, snapshot)
    for sentinels, views in snapshot.sentinel_views(master.address) if master.is_managed else ():
        return "sentinel", sentinel_election(master, sentinels, views, snapshot)
    if master.is_in_cluster_mode:
        unseen = unread(master.address, "it has not reported its cluster")
        return "cluster", _unseen(master, unseen, snapshot)
    if master.sentinel_count and not master.is_managed:
        hosts = ", ".join(master.survey.sentinel_hosts if master.survey else ())
        where = f" on {hosts}" if hosts else ""
        reason = f"Sentinels{where} monitor {master.address}, but none of them is a target"
        unseen = Obstacle(Kind.UNREAD, reason, "Add one of the Sentinels as a target.")
        return "sentinel", _unseen(master, unseen, snapshot)
    election = _best(master, links, snapshot)
    if master.sentinel_count is None and master.may_have_unknown_sentinels and master.is_polled:
        unseen = Obstacle(
            Kind.UNREAD,
            f"Sentinels may monitor {master.address}, and redismon cannot list its subscribers",
            "Grant redismon +pubsub|numsub. If you run Sentinels, add one as a target.",
        )
        return "nobody", Election(election.chosen, (*election.obstacles, unseen))
    return "nobody", election


def _unseen(master: Node, why: Obstacle, snapshot: Snapshot) -> Election:
    """Without the manager's view, any direct replica may be its choice."""
    links = tuple(snapshot.links_below(master.address))
    return Election(links, (why,) if links else (no_replica(master), why))


def _best(master: Node, links: list[Link], snapshot: Snapshot) -> Election:
    """An operator can pick any replica, so one good one is enough."""
    if len(links) < 2:
        return Election(tuple(links), () if links else (no_replica(master),))

    def faults(link: Link) -> tuple[bool, bool, int, bool, bool, float]:
        replica, harms = (
            snapshot.nodes[link.replica],
            [each for each in _harms(link, master, links, snapshot) if not each.is_a_remark],
        )
        is_reserved = replica.current is not None and replica.current.info.slave_priority == 0
        offset = lowest_if_unknown(replica.current.offset if replica.current else None)
        loses_data = any(each.kind is Kind.DATA for each in harms)
        is_ruled_out = any(each.prevents_it for each in harms)
        is_indirect = link.upstream != master.address
        return loses_data, is_ruled_out, len(harms), is_reserved, is_indirect, -offset

    return Election((min(links, key=faults),))


def _harms(link: Link, master: Node, links: list[Link], snapshot: Snapshot) -> Iterator[Obstacle]:
    """What the promotion of this replica would cost."""
    replica = snapshot.nodes[link.replica]
    if replica.has_stopped and replica.is_down:
        reason = f"{replica.address} has stopped, so it cannot take over"
        yield Obstacle(Kind.DATA, reason, f"Repair {replica.address}, and let it sync.")
        return
    if why_unread := snapshot.why_unread(replica):
        yield unread(replica.address, why_unread)
    if master.current is not None and (reasons := shortfalls(link, master, snapshot)):
        yield Obstacle(
            Kind.DATA,
            f"{replica.address} would take over without all of the data ({'; '.join(reasons)})",
            _repair(link, master, snapshot),
        )
    if gives_no_offset(master):
        reason = (
            f"it is not known whether {replica.address} has all of the data, because "
            f"{master.address} gives no offset that redismon can compare"
        )
        yield Obstacle(Kind.UNREAD, reason, "Hand over with the server's own tools.")
    if too_small := overflow(replica, master):
        yield too_small
    others = (other for other in links if other is not link)
    yield from refusals(replica, sum(_would_follow(o, replica, master, snapshot) for o in others))
    yield from unfit_for_the_job(replica, master, links, snapshot)
    yield from once_it_is_back(master, replica)


def _repair(link: Link, master: Node, snapshot: Snapshot) -> str:
    if not divergence(link, master, snapshot):
        return f"Let {link.replica} catch up, or make another replica the first choice."
    return (
        f"Make another replica the first choice, or give {link.replica} a full sync. Copy its "
        "data first, because a full sync deletes any data that only this replica has."
    )


def _would_follow(link: Link, successor: Node, master: Node, snapshot: Snapshot) -> bool:
    """Whether the link's replica would count for the successor's min-replicas-to-write."""
    replica = snapshot.nodes[link.replica]
    if replica.is_down or not is_acknowledging(link, snapshot):
        return False
    if link.upstream != master.address:
        return link.upstream == successor.address
    # Sentinel can only repoint a replica that it reaches.
    says = replica.sentinel_says
    return master.sentinel_says is None or (says is not None and says.is_reachable)
