"""What the stop of one node would harm. It is safe only where there is evidence that it is."""

from collections.abc import Iterator

from redismon.facts.sentinel import Group
from redismon.report.units import plural
from redismon.rules.failover.fitness import is_acknowledging, may_need_more, replicas_needed
from redismon.rules.failover.migrations import atomic_migration
from redismon.rules.failover.obstacles import Kind, Obstacle, unread
from redismon.rules.failover.sentinel import under_way, vote_obstacles
from redismon.rules.rehearsal.actions import Action
from redismon.rules.rehearsal.data import has_data_of, may_have_own_writes
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

_COPY_FIRST = "Copy its data before you stop it."
_COPY_OR_WAIT = (
    "If its master may have lost data, as in a restart, copy this node's data now, because its "
    "next full sync replaces it. Otherwise wait until its link is online."
)


def leads(node: Node, snapshot: Snapshot) -> bool:
    """Whether it is known to be a master that clients write to."""
    is_idle = node.is_replaced or (node.is_in_cluster_mode and node.serves_no_slots)
    is_a_replica = node.role != "master" and node.address in snapshot.above
    return not (is_idle or is_a_replica or node.role == "sentinel" or snapshot.why_unread(node))


def stop(action: Action, node: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    """Apart from the failover."""
    if node.role == "sentinel":
        yield from _sentinel(node, snapshot)
    elif node.role != "master" and (link := snapshot.above.get(node.address)):
        master = snapshot.root_of(link)
        yield from _only_copy(node, master, snapshot)
        yield from _last_good_replica(link, snapshot)
        if not node.has_stopped:
            yield from _needed_for_a_failover(master, snapshot)
            # In the last step of a FAILOVER, the old master is a replica already.
            for each in (node, *(snapshot.nodes[hop.upstream] for hop in snapshot.path_up(link))):
                yield from _planned_failover(each)
    elif why := snapshot.why_unread(node):
        yield unread(node.address, why)
    else:
        yield from _planned_failover(node)
        yield from _open_slots(node)
        if not leads(node, snapshot):
            yield from _left_over_data(node, snapshot)
        elif node.current is not None and node.current.info.loading:
            yield unread(node.address, "it is loading its data")
        elif node.may_be_managed:
            yield from _repointed_copies(node, snapshot)


def _repointed_copies(master: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    """A failover gives each replica a new link, and so may start a sync that had been held up."""
    for link in snapshot.links_below(master.address):
        replica = snapshot.nodes[link.replica]
        has_more = not link.working and has_data_of(master, replica, snapshot) is False
        if has_more or may_have_own_writes(replica, snapshot):
            reason = (
                f"{link.replica} {'has' if has_more else 'may have'} data that no other node has, "
                "and would sync from the new master"
            )
            yield Obstacle(Kind.DATA, reason, f"Copy the data of {link.replica} first.")


def _sentinel(node: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    own_sets = [each for each in snapshot.sentinels if node.address in each.addresses]
    for sentinels in own_sets:
        for views in sentinels.views.values():
            yield from vote_obstacles(sentinels, views, snapshot, without=node.address)
            yield from under_way(views)
            yield from _left_with_one_that_is_cut_off(node, views)
    if not own_sets and (node.current is None or node.current.groups):
        yield unread(node.address, node.condition or "it has not reported its groups")


def _left_with_one_that_is_cut_off(node: Node, views: tuple[Group, ...]) -> Iterator[Obstacle]:
    """It votes. But it may also win every election, and then has no replica to promote."""
    able = {view.observer for view in views if any(each.is_reachable for each in view.replicas)}
    unable = [view for view in views if view.replicas and view.observer not in able]
    if node.address in able and unable and len(able) - 1 < unable[0].needed:
        address = unable[0].observer
        yield Obstacle(
            Kind.VOTES,
            f"a failover of {unable[0].name} would depend on {address}, which reaches no replica",
            f"Repair {address} first. Check its network, its auth-user and its auth-pass.",
        )


def _only_copy(node: Node, master: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    """Why the master is not known to hold all that the replica does."""
    if node.has_stopped and node.is_down:
        return
    source, why = master.current, snapshot.why_unread(master)
    if source is None or why or source.info.loading or source.role != "master":
        why = why or master.condition or "it is not a master"
        reason = f"its master {master.address} cannot be read ({why}), so it may have the best copy"
        remedy = f"First follow the advice of `redismon check` for {master.address}."
        yield Obstacle(Kind.UNREAD, reason, remedy)
    if why := snapshot.why_unread(node):
        yield unread(node.address, why)
    elif source is not None and (has_it := has_data_of(master, node, snapshot)) is None:
        reason = f"it is not known whether its master {master.address} has all of its data"
        yield Obstacle(Kind.DATA, reason, _COPY_OR_WAIT)
    elif source is not None and not has_it:
        reason = f"it has data that its master {master.address} does not have"
        yield Obstacle(Kind.DATA, reason, _COPY_FIRST)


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


def _planned_failover(master: Node) -> Iterator[Obstacle]:
    """INFO does not say which replica it waits for, so each one may be needed."""
    state = master.current.info.master_failover_state if master.current else None
    if state in ("waiting-for-sync", "failover-in-progress"):
        yield Obstacle(
            Kind.UNDER_WAY,
            f"a FAILOVER of {master.address} is waiting for a replica ({state}), and writes are "
            "paused until it ends",
            f"Wait for it to end, or send FAILOVER ABORT to {master.address}.",
        )


def _last_good_replica(link: Link, snapshot: Snapshot) -> Iterator[Obstacle]:
    upstream = snapshot.nodes[link.upstream]
    needed = replicas_needed(upstream)[0] if upstream.role == "master" else 0
    others = (each for each in snapshot.links_below(link.upstream) if each is not link)
    left = sum(is_acknowledging(each, snapshot) for each in others)
    if not (needed and _counts_for_writes(link, upstream, left, snapshot)):
        return
    if left >= needed:
        yield from may_need_more(upstream, left)
    else:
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


def _open_slots(node: Node) -> Iterator[Obstacle]:
    yield from atomic_migration(node)
    opinion = node.membership.cluster.opinions.get(node.address) if node.membership else None
    if opinion is not None and opinion.moving:
        slots = ", ".join(str(slot) for slot, _ in opinion.moving[:10])
        reason = (
            f"it has slots that are being migrated ({slots}), and a failover would interrupt that"
        )
        yield Obstacle(
            Kind.UNDER_WAY, reason, "Wait for the resharding to finish, or run `--cluster fix`."
        )


def _left_over_data(node: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    """It serves no slots, or Sentinel has replaced it. It may still hold data of its own."""
    successor = snapshot.node_at(node.successor or "")
    if not (node.holds_nothing or snapshot.ancestry.holds(successor.position, node.position)):
        reason = (
            "it is no longer the active master, but no other master is known to have all of its "
            "data"
        )
        yield Obstacle(Kind.DATA, reason, _COPY_FIRST)
