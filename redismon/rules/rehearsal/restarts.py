"""What it would harm that a stopped node starts again, at a time that nobody has chosen."""

from collections.abc import Iterator

from msgspec.structs import replace

from redismon.facts.unknown import above, known
from redismon.rules.failover.candidates import bars
from redismon.rules.failover.election import PredictedFailover, failover_of
from redismon.rules.failover.next_link import held_back_sync, untried_changes
from redismon.rules.failover.obstacles import Kind, Obstacle
from redismon.rules.failover.permissions import cannot_come_back, cannot_follow
from redismon.rules.failover.sentinel import DEFAULT_PRIORITY
from redismon.rules.rehearsal.actions import StopAndStart
from redismon.rules.rehearsal.data import (
    comes_back_short,
    loads_other_files,
    moved_its_directory_at,
)
from redismon.rules.rehearsal.roles import cannot_connect_again, if_its_links_mend
from redismon.rules.rehearsal.stops import leads, stop
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

_OR_FOR_GOOD = "If it will not start again, ask with --for-good."

_SAME_ENGINE = "First give it a replica of its own engine and version."


def stop_and_start(action: StopAndStart, node: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    yield from stop(action, node, snapshot)
    if node.is_in_cluster_mode and moved_its_directory_at(node) is not None:
        yield Obstacle(
            Kind.CANNOT_FOLLOW,
            f"dir was changed on {node.address}, so it may start without nodes.conf, as a new node",
            f"Set dir back. {_OR_FOR_GOOD}",
        )
    link = snapshot.above.get(node.address)
    if leads(node, snapshot):
        failover = failover_of(node, snapshot)
        yield from _back_before_a_failover(node, snapshot)
        yield from _back_in_time_to_be_chosen(action, node, failover, snapshot)
        yield from _puts_a_stale_replica_first(node, failover, snapshot)
        yield from _comes_back_full(node)
        for chosen in failover.chosen:
            yield from _must_connect(node, snapshot.nodes[chosen.replica], snapshot)
    elif link is not None and link.working:
        yield from _must_connect(node, upstream := snapshot.nodes[link.upstream], snapshot)
        # Its link may be older than a change to its user.
        yield from cannot_follow(node, upstream, present=None)
        yield from untried_changes(node, upstream, link)


def _back_before_a_failover(master: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    """Sentinel and the cluster wait for seconds. Until then it stays the master, as if alone."""
    if not _is_unused(master):
        yield from _comes_back_short(master, snapshot)
    yield from cannot_come_back(master)
    remedy = "Copy the data of that replica first."
    yield from (replace(each, remedy=remedy) for each in if_its_links_mend(master, snapshot))
    for link in snapshot.links_below(master.address):
        replica = snapshot.nodes[link.replica]
        if not (link.working and replica.sample and master.sample):
            continue
        yield from _must_connect(replica, master, snapshot)
        yield from cannot_follow(replica, master, present=master)
        yield from untried_changes(replica, master, link)
        if replica.cannot_sync_from(master):
            reason = f"{replica.address} cannot load a full sync, and may need one after a restart"
            is_same = replica.sample.engine is master.sample.engine
            remedy = f"Upgrade {replica.address} first." if is_same else _SAME_ENGINE
            yield Obstacle(Kind.CANNOT_FOLLOW, reason, remedy)


def _is_unused(master: Node) -> bool:
    """One that is only empty at this moment, as a queue may be, has keys again when it stops."""
    stats = master.sample.stats if master.sample else None
    return master.holds_nothing and stats is not None and not stats.write_calls


def _comes_back_short(master: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    has_aof = master.sample is not None and master.sample.info.aof_enabled
    why = comes_back_short(master, is_clean=True)
    if master.has_no_persistence:
        why = f"{why}, because it has no persistence"
        instead = "turn on persistence while it runs, as `redismon check` advises"
    elif why and master.settings.save is None and not has_aof:
        instead = "give its `save` setting under `declared`"
    elif why:
        instead = "make sure that it has all of its data on disk when it stops"
    elif why := loads_other_files(master):
        instead = "make its file name the directory and the files that it writes now"
    else:
        return
    if not snapshot.links_below(master.address):
        yield Obstacle(Kind.DATA, why, f"First {instead}.")
        return
    yield Obstacle(
        Kind.DATA,
        f"{why}, and if it is back before a replica has taken over, its replicas would copy that",
        "Hand its role over in a planned failover first, and stop it when it is a replica. "
        f"Or {instead}. {_OR_FOR_GOOD}",
    )


def _back_in_time_to_be_chosen(
    action: StopAndStart, master: Node, failover: PredictedFailover, snapshot: Snapshot
) -> Iterator[Obstacle]:
    """Sentinel looks at the priority first, and accepts a replica that has not synced yet."""
    if failover.manager != "sentinel":
        return
    to_beat = _priority_to_beat(failover, snapshot)
    for link in snapshot.links_below(master.address):
        is_preferred = 0 < _priority(snapshot.nodes[link.replica]) < to_beat
        if link.replica in action.along_with and is_preferred:
            yield Obstacle(
                Kind.DATA,
                f"{link.replica} could be back before the failover without the latest data, and "
                "Sentinel would prefer it for its replica-priority",
                "Stop these nodes one at a time.",
            )


def _puts_a_stale_replica_first(
    master: Node, failover: PredictedFailover, snapshot: Snapshot
) -> Iterator[Obstacle]:
    """Elections compare offsets, although they may be of different histories."""
    sample = master.sample
    keeps_its_offset = sample is not None and sample.major >= 7 and not sample.info.aof_enabled
    if failover.manager == "nobody" or keeps_its_offset:
        return
    chosen = {link.replica for link in failover.chosen}
    for link in snapshot.links_below(master.address):
        replica = snapshot.nodes[link.replica]
        has_synced = replica.current is not None and above(replica.current.offset, 1)
        is_cut_off = has_synced and not (link.working or link.sync)
        if not is_cut_off or link.replica in chosen or bars(link, master, snapshot):
            continue
        is_ranked_lower = _priority(replica) > _priority_to_beat(failover, snapshot)
        if failover.manager == "cluster" or not is_ranked_lower:
            yield Obstacle(
                Kind.DATA,
                f"{master.address} would count its offset from 0 again, so if it failed soon after "
                f"its start, {link.replica} would be chosen, which is cut off and has old data",
                f"Repair the link of {link.replica} first. {_OR_FOR_GOOD}",
            )


def _comes_back_full(master: Node) -> Iterator[Obstacle]:
    """Such a server also refuses new subscriptions, and the transaction that Sentinel sends."""
    info = master.sample.info if master.sample else None
    if not (info and info.maxmemory):
        return
    if above(info.used_memory, info.maxmemory) and above(info.used_memory_dataset, info.maxmemory):
        stays = ", and Sentinel could not demote it" if master.sentinel_says else ""
        yield Obstacle(
            Kind.TO_SETTLE,
            f"{master.address} holds more data than its maxmemory, so it would come back "
            f"full{stays}",
            f"Raise its maxmemory first, while it runs. {_OR_FOR_GOOD}",
        )


def _priority_to_beat(failover: PredictedFailover, snapshot: Snapshot) -> int:
    return max((_priority(snapshot.nodes[link.replica]) for link in failover.chosen), default=0)


def _priority(replica: Node) -> int:
    own = replica.sample.info.slave_priority if replica.sample else None
    return known(own, DEFAULT_PRIORITY)[0]


def _must_connect(node: Node, upstream: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    for each in cannot_connect_again(node, upstream, snapshot):
        needs_remedy = not (each.remedy or each.is_a_remark)
        yield replace(each, remedy=f"Fix that first. {_OR_FOR_GOOD}") if needs_remedy else each
    yield from held_back_sync(node, upstream)
