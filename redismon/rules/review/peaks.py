"""The peaks of a server's load: noting them, and the deployment as it would be at them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from redismon.facts.failovers import Failover
from redismon.facts.gauges import ScreenedPeaks
from redismon.facts.memory import footprint
from redismon.facts.sample import Sample
from redismon.facts.unknown import above
from redismon.report.summaries import NEVER_SEEN, NodePeaks, highest
from redismon.snapshot.memory import fork_needs
from redismon.snapshot.node import Node
from redismon.snapshot.roots import masters, nodes_below
from redismon.snapshot.snapshot import Snapshot

RATE_NEEDS = 2.0  # seconds of samples
START_IS_KNOWN_WITHIN = 2  # seconds


class LoadedShard(NamedTuple):
    """A master and its replicas. Any of them may have to carry what the busiest one did."""

    master: Node
    nodes: list[Node]  # the master first
    peaks: NodePeaks


def raise_peaks(peaks: NodePeaks, node: Node, earlier: Node | None, wall: float) -> None:
    sample = node.current
    if sample is None:
        return
    info, copied = sample.info, sample.info.current_cow_size or 0
    if sample.role == "master" and node.history.offset.span >= RATE_NEEDS:
        rate = node.history.write_rate()
        if rate is not None and int(rate) > peaks.write_rate[0]:
            peaks.write_rate = int(rate), int(wall)
    if info.used_memory is not None:
        peaks.used_memory = max(peaks.used_memory, info.used_memory)
    if (own := footprint(info)) is not None:
        peaks.footprint = max(peaks.footprint, own - copied)
    if (fork := fork_needs(node)) is not None:
        peaks.fork = max(peaks.fork, fork + copied)
    if (connections := sample.connections) is not None:
        peaks.connections = max(peaks.connections, connections)
    # What a replica without a link saves is older than its file.
    if sample.role == "master" or sample.link_up:
        if (age := _age_of_its_save(sample, wall)) is not None:
            peaks.saved_at = max(peaks.saved_at, int(wall - age))
        before = earlier.current if earlier else None
        if before and before.stats and sample.backups > before.backups:
            peaks.copied_at = int(wall)


def raise_to(peaks: NodePeaks, screened: ScreenedPeaks, node: Node, wall: float) -> None:
    """A reading of 0 is of a figure that the server does not give."""
    if node.role == "master" and int(screened.write_rate) > max(peaks.write_rate[0], 0):
        peaks.write_rate = int(screened.write_rate), int(wall)
    peaks.used_memory = max(peaks.used_memory, int(screened.memory) or NEVER_SEEN)
    peaks.footprint = max(peaks.footprint, int(screened.resident) or NEVER_SEEN)
    peaks.connections = max(peaks.connections, int(screened.connections) or NEVER_SEEN)


def _age_of_its_save(sample: Sample, wall: float) -> float | None:
    """Until a server has saved, it gives the time of its start as that of its last save."""
    info = sample.info
    if info.rdb_last_save_time is None or info.uptime_in_seconds is None:
        return None
    its_clock = wall if info.server_time_usec is None else info.server_time_usec / 1e6
    age = its_clock - info.rdb_last_save_time
    is_after_its_start = age < info.uptime_in_seconds - START_IS_KNOWN_WITHIN
    has_finished_one = above(info.rdb_saves, int(bool(info.rdb_bgsave_in_progress)))
    has_saved = is_after_its_start or (has_finished_one and info.rdb_last_bgsave_status == "ok")
    return max(age, 0.0) if has_saved else None


def shards_at_their_peaks(
    snapshot: Snapshot, peaks: Mapping[str, NodePeaks], failovers: Sequence[Failover]
) -> tuple[Snapshot, list[LoadedShard]]:
    """In the snapshot that it gives, each server uses as much memory as its shard did at most."""
    groups = {
        master.address: [master, *nodes_below(master, snapshot)]
        for master in masters(snapshot)
        if not master.is_replaced
    }
    present = {node.address: master for master, group in groups.items() for node in group}
    master_of: dict[str, str | None] = dict(present)
    for failover in reversed(failovers):
        master_of.setdefault(failover.old_master, master_of.get(failover.new_master))
    by_master: dict[str | None, list[NodePeaks]] = defaultdict(list)
    for address, each in peaks.items():
        # The saves of a node that has left may have gone with it.
        load = each if address in present else replace(each, saved_at=NEVER_SEEN)
        by_master[master_of.get(address)].append(load)
    # Nobody knows now which shard these were in, so their load counts for each.
    of_any_shard = replace(highest(by_master[None]), copied_at=NEVER_SEEN)
    nodes, shards = dict(snapshot.nodes), []
    for master, group in groups.items():
        top = highest([of_any_shard, *by_master[master]])
        loaded = [_under_load(node, top) for node in group]
        nodes |= {node.address: node for node in loaded}
        shards.append(LoadedShard(loaded[0], loaded, top))
    return replace(snapshot, nodes=nodes), shards


def _under_load(node: Node, peaks: NodePeaks) -> Node:
    sample = node.sample
    if sample is None or sample.info.used_memory is None or peaks.used_memory < 0:
        return node
    info = replace(
        sample.info,
        used_memory=max(peaks.used_memory, sample.info.used_memory),
        used_memory_rss=peaks.footprint,
        rdb_last_cow_size=max(peaks.fork, 0),
        current_cow_size=0,
    )
    growth = (footprint(info) or 0) - (footprint(sample.info) or 0)
    sample = replace(sample, info=info)
    host_uses = node.host_uses and node.host_uses + growth
    return replace(node, sample=sample, current=node.current and sample, host_uses=host_uses)
