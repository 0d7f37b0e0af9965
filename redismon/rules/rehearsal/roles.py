"""What a start, a promotion or a new master would harm."""

from collections.abc import Iterator

from msgspec.structs import replace

from redismon.facts.address import split_address
from redismon.facts.link import NO_DRIFT
from redismon.facts.unknown import known
from redismon.rules.failover.election import failover_of
from redismon.rules.failover.fitness import (
    describe_drift,
    is_acknowledging,
    overflow,
    refusals,
    replicas_needed,
)
from redismon.rules.failover.next_link import overflowing_sync
from redismon.rules.failover.obstacles import Kind, Obstacle
from redismon.rules.failover.permissions import needs_a_password_to_sync
from redismon.rules.rehearsal.actions import (
    Action,
    Connect,
    Follow,
    Promote,
    Restart,
    Resync,
    TakeOver,
)
from redismon.rules.rehearsal.data import (
    comes_back_short,
    has_data_of,
    may_have_own_writes,
    overwritten,
)
from redismon.rules.rehearsal.settings import no_room_for
from redismon.rules.rehearsal.stops import stop
from redismon.snapshot.link import Link
from redismon.snapshot.memory import swap_needs
from redismon.snapshot.node import Node
from redismon.snapshot.roots import descendants, nodes_below
from redismon.snapshot.snapshot import Snapshot


def master_at_start(node: Node, snapshot: Snapshot) -> Node | None:
    """The master that it would follow. Sentinel and the cluster demote one that they replaced."""
    if link := snapshot.above.get(node.address):
        return snapshot.root_of(link)
    return snapshot.nodes.get(node.successor or "") if node.may_be_managed else None


def start(action: Action, node: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    why = comes_back_short(node, is_clean=isinstance(action, Restart))
    if any(node.address in each.addresses for each in snapshot.sentinels):
        yield from _failovers_that_wait(node, snapshot)
    elif master := master_at_start(node, snapshot):
        if why and node.may_be_managed and master.current is None:
            reason = f"{why}, and could then be promoted, because its master is down"
            yield Obstacle(Kind.UNDER_WAY, reason)
        yield from overwritten(_with_its_followers(node, snapshot), master, snapshot)
    elif node.current is None and node.may_be_managed and node.is_out_of_office:
        if not (node.has_no_persistence or node.holds_nothing):
            reason = (
                f"a sync may replace the files of {node.address}, and with them its last writes"
            )
            yield Obstacle(Kind.DATA, reason)
    elif why:
        copies = [each for each in nodes_below(node, snapshot) if not each.holds_nothing]
        if copies or (node.current and not node.holds_nothing):
            keys = max(known(0, *(each.sample.keys for each in (node, *copies) if each.sample)))
            reason = why + ", and its replicas would copy that" * bool(copies)
            yield Obstacle(Kind.DATA, reason, writes=keys if node.has_no_persistence else 0)
    elif node.current is None:
        # It has all of its own data, so this is no reason to keep it down.
        yield from (replace(e, kind=Kind.TO_SETTLE) for e in if_its_links_mend(node, snapshot))


def _failovers_that_wait(sentinel: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    """It passes over a replica whose link has long been down, but not one that never had a link."""
    sets = (each for each in snapshot.sentinels if sentinel.address in each.addresses)
    for sentinels, group in ((each, group) for each in sets for group in each.groups):
        replicas = [snapshot.node_at(sentinels.place_of(each)) for each in group.replicas]
        running = [node for node in replicas if node.current and group.master.is_down]
        for node in running:
            is_new = node.current and node.current.link_down_seconds is None
            if is_new and not all(has_data_of(node, n, snapshot) for n in running if n is not node):
                reason = (
                    f"a failover would follow, and could promote {node.address}, which has not "
                    "synced since it started; stop that replica first"
                )
                yield Obstacle(Kind.DATA, reason)


def restart(action: Action, node: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    link = snapshot.above.get(node.address)
    yield from (start if node.role == "master" else stop)(action, node, snapshot)
    yield from if_its_links_mend(node, snapshot)
    if link and link.working:
        yield from cannot_connect_again(node, snapshot.node_at(link.upstream), snapshot)
    if link and not link.working and comes_back_short(node, is_clean=True):
        reason = f"{node.address} would start empty, and has no working link to sync over"
        yield Obstacle(Kind.CANNOT_FOLLOW, reason)


def if_its_links_mend(node: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    """A restart may be just what mends a broken link, and so starts a sync."""
    for replica in _with_its_followers(node, snapshot)[1:]:
        is_writable = may_have_own_writes(replica, snapshot)
        found = overwritten([replica], node, snapshot)
        yield from (e for e in found if e.writes or (is_writable and e.kind is Kind.DATA))


def promote(action: Promote, node: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    link, followers = snapshot.above.get(node.address), nodes_below(node, snapshot)
    master = snapshot.node_at(link.upstream) if link else node
    if isinstance(action, TakeOver):
        followers = [n for n in (master, *nodes_below(master, snapshot)) if n is not node]
    else:
        yield from _is_not_ours_to_point(node)
    yield from overwritten(followers, node, snapshot)
    yield from as_a_master(node, snapshot)


def as_a_master(node: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    """What the node itself would lack, evict or refuse."""
    link = snapshot.above.get(node.address)
    if link is None:
        return
    master, drift = snapshot.node_at(link.upstream), link.drift
    if lacks := max(-drift.extra_keys, drift.evicted_keys, drift.rejected_writes, 0):
        yield Obstacle(Kind.DATA, f"{node.address} {describe_drift(drift)}", writes=lacks)
    others = (each for each in nodes_below(master, snapshot) if each is not node)
    followers = sum(each.current is not None for each in others) if replicas_needed(node)[0] else 0
    for each in (*filter(None, [overflow(node, master)]), *refusals(node, followers)):
        yield replace(each, kind=Kind.TO_SETTLE) if each.kind is Kind.WRITES else each


def hand_over(action: Action, node: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    master = snapshot.root_of(own := snapshot.above[node.address])
    failover = failover_of(master, snapshot, wanted=own)
    # A master that takes part in its own failover gives the vote that a small cluster is short of.
    yield from (each for each in failover.obstacles if each.kind is not Kind.TOO_SMALL)
    yield from stop(action, master, snapshot)
    chosen = [link.replica for link in failover.chosen]
    if node.address not in chosen or own.upstream != master.address:
        reason = f"a planned failover cannot choose {node.address}"
        yield Obstacle(Kind.NO_CHOICE, reason, "Give the master a direct replica that is level.")
    if failover.manager == "nobody":
        yield from _takes_writes_as_a_replica(master)
    for link in snapshot.links_below(master.address) if failover.manager == "sentinel" else ():
        if link.replica not in chosen and _may_overtake(link, node, snapshot):
            yield Obstacle(
                Kind.DATA,
                f"{link.replica} is behind, and Sentinel could choose it once it has caught up",
                f"Let {link.replica} catch up, or give it a higher replica-priority number.",
            )


def _takes_writes_as_a_replica(master: Node) -> Iterator[Obstacle]:
    """Nothing sends its clients away, so only an error keeps their writes from being lost."""
    setting = master.profile.settings.get("replica-read-only")
    if setting == "no":
        reason = f"{master.address} would go on accepting writes as a replica, and lose them"
        yield Obstacle(Kind.DATA, reason, f"Set replica-read-only to yes on {master.address}.")
    elif setting is None:
        reason = f"whether {master.address} would refuse writes as a replica"
        yield Obstacle(Kind.UNCHECKED, reason, "Stop the writes until the clients have moved.")


def _may_overtake(link: Link, successor: Node, snapshot: Snapshot) -> bool:
    """A handover pauses writes, and a replica that is behind catches up in that pause."""
    is_level = is_acknowledging(link, snapshot) and not link.lag.is_behind
    samples = (node.sample for node in (snapshot.nodes[link.replica], successor))
    priorities = set(known(*(each.info.slave_priority for each in samples if each)))
    return link.state in ("online", "syncing") and not is_level and len(priorities) < 2


def sync(action: Connect, node: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    master = snapshot.node_at(action.master)
    yield from overwritten(_with_its_followers(node, snapshot), master, snapshot)
    if needs := swap_needs(node):
        yield from no_room_for("with swapdb, a second data set", needs, node)


def follow(action: Follow, node: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    master = snapshot.node_at(action.master)
    for each in (node, master):
        yield from _is_not_ours_to_point(each)
    is_a_master = master.role == "master" and master.current and master is not node
    if not is_a_master or not split_address(action.master)[1]:
        yield Obstacle(Kind.REFUSED, f"{master.address} is not a master that it can connect to")
    for obstacle in cannot_connect_again(node, master, snapshot):
        yield replace(obstacle, kind=Kind.TO_SETTLE)
    if node.current and node.disk_stops_writes:
        reason = f"{node.address} cannot write to its disk, so it may crash or fail to sync"
        remedy = (
            f"Repair the disk of {node.address} first. Go on only when INFO persistence shows no "
            "error there. The error of a failed save stays until a save works."
        )
        yield Obstacle(Kind.TO_SETTLE, reason, remedy)
    if node.role == master.role == "master":
        yield from _untried_link(node, master)
    yield from sync(action, node, snapshot)


def _untried_link(node: Node, master: Node) -> Iterator[Obstacle]:
    """A link that failed is a common reason for a promotion, and nothing would show it now."""
    ours, theirs = node.address, master.address
    test = f"Test the network between {ours} and {theirs}, and repair it."
    yield Obstacle(Kind.TO_SETTLE, f"{ours} must be able to reach {theirs}", test)
    if needs_a_password_to_sync(node, master):
        login = f"Set masterauth on {ours} to the password of {theirs}, unless it has that already."
        yield Obstacle(Kind.TO_SETTLE, f"{ours} must be able to log in there", login)


def resync(action: Resync, node: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    yield from (each for each in stop(action, node, snapshot) if each.kind is not Kind.DATA)
    if snapshot.node_at(action.master).current is None:
        reason = f"{action.master} does not answer, so {node.address} may be the last copy"
        yield Obstacle(Kind.CANNOT_FOLLOW, reason)
    yield from cannot_connect_again(node, snapshot.node_at(action.master), snapshot)
    source = snapshot.above.get(action.master)
    if source and any(hop.drift != NO_DRIFT for hop in snapshot.path_up(source)):
        yield Obstacle(Kind.CANNOT_FOLLOW, f"it would copy {action.master}, which has diverged too")
    yield from overwritten([node], snapshot.node_at(action.master), snapshot)


def cannot_connect_again(node: Node, upstream: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    """A link can go on working when a new one could not be made."""
    if upstream.role == "master" and upstream.disk_stops_writes:
        reason = f"{upstream.address} cannot write to its disk, and takes no replica until it can"
        yield Obstacle(Kind.CANNOT_FOLLOW, reason)
    if upstream.current and upstream.role == "replica" and not upstream.current.link_up:
        reason = (
            f"{upstream.address} has lost its own master, and takes no replica until it has one"
        )
        yield Obstacle(Kind.CANNOT_FOLLOW, reason)
    known_ids = node.membership.cluster.members if node.membership else None
    if known_ids and upstream.member_id and upstream.member_id not in known_ids:
        reason = f"the cluster of {node.address} does not know the new id of {upstream.address}"
        yield Obstacle(Kind.CANNOT_FOLLOW, reason)
    yield from overflowing_sync(node, upstream, snapshot)


def _with_its_followers(node: Node, snapshot: Snapshot) -> list[Node]:
    """Without those that have the same data as their upstream."""
    links = descendants(node, snapshot)
    differing = (link for link in links if not link.working or link.drift != NO_DRIFT)
    return [node, *(snapshot.nodes[link.replica] for link in differing)]


def _is_not_ours_to_point(node: Node) -> Iterator[Obstacle]:
    if node.is_in_cluster_mode:
        yield Obstacle(Kind.REFUSED, "in a cluster, only the cluster gives a node its role")
    elif node.may_be_managed:
        yield Obstacle(Kind.REFUSED, "Sentinel would undo a change of role")
    elif not node.is_polled:
        yield Obstacle(Kind.REFUSED, "pasted text does not show which node has the data now")
    elif (
        node.survey is None
        and node.sample
        and node.sample.stats
        and node.sample.stats.publish_calls
    ):
        yield Obstacle(Kind.UNREAD, "Sentinel, if you run it, would undo a change of role")
