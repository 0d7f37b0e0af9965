"""What it would harm to make Sentinel or a cluster forget nodes."""

from collections.abc import Iterator

from redismon.facts.sentinel import Group, SentinelSet
from redismon.report.units import plural
from redismon.rules.failover.obstacles import Kind, Obstacle
from redismon.rules.rehearsal.actions import Action, ResetSentinel
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot


def reset(action: ResetSentinel, node: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    """It learns its replicas from the master again, and its peers from their hello messages."""
    for sentinels in snapshot.sentinels:
        for view in sentinels.views.get(action.group, ()):
            if view.observer == node.address:
                yield from _forgotten(view, sentinels, action.retired, snapshot)


def _forgotten(
    view: Group, sentinels: SentinelSet, retired: frozenset[str], snapshot: Snapshot
) -> Iterator[Obstacle]:
    master = snapshot.node_at(sentinels.place_of(view.master))
    if master.current is None or master.role != "master" or not view.master.is_reachable:
        reason = "while the master is down, they would forget its replicas, and could promote none"
        yield Obstacle(Kind.NO_CHOICE, reason)
        return
    if view.is_failing_over:
        yield Obstacle(Kind.UNDER_WAY, "it would interrupt a failover")
    listed = {link.replica for link in snapshot.links_below(master.address) if link.line}
    absent = {*map(sentinels.place_of, view.replicas)} - listed
    absent |= {sentinels.place_of(peer) for peer in view.peers or () if peer.is_down}
    if others := sorted(absent - retired):
        yield Obstacle(Kind.EVIDENCE, f"they would also forget that {others[0]} is missing")


def forget(action: Action, node: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    if node.membership is None:
        return
    member, members = node.membership.member, node.membership.cluster.members.values()
    if member.slots:
        yield Obstacle(Kind.DATA, f"no node would serve its {plural(member.slots, 'slot')}")
    if any(other.master_id == member.id for other in members):
        yield Obstacle(Kind.REFUSED, "a replica refuses to forget its own master")
