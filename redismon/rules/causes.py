"""What causes what. An alert whose cause is firing is shown under it, and does not page."""

from collections.abc import Callable, Iterable

from redismon.facts.memory import Part
from redismon.facts.streaks import Tally
from redismon.rules import (
    bgsave_stall,
    client_buffer_growth,
    cluster_degraded,
    failover_blocked,
    fsync_stall,
    full_resync_loop,
    link_down,
    link_flapping,
    link_silent,
    memory_pressure,
    node_down,
    output_buffer_growth,
    persistence_failed,
    replica_diverged,
    replica_lag,
    replica_missing,
    restart_loop,
    sentinel_quorum,
    server_blocked,
    split_brain,
    writes_refused,
)
from redismon.rules.base import AlertKey, AnyRule, Key
from redismon.rules.why.cluster import members_apart
from redismon.snapshot.link import Link
from redismon.snapshot.snapshot import Snapshot

# From the subject of an effect to the subjects at which its cause would be.
Where = Callable[[Key, Snapshot], Iterable[Key]]


def same_link(key: Key, snapshot: Snapshot) -> list[Key]:
    return [key] if key[1] else []


def node(key: Key, snapshot: Snapshot) -> list[Key]:
    """The node itself, or a link's upstream."""
    return [(key[0], None)]


def link_above(key: Key, snapshot: Snapshot) -> list[Key]:
    link = snapshot.above.get(key[0])
    return [link.key] if link else []


def its_links(key: Key, snapshot: Snapshot) -> list[Key]:
    """The link itself, or all those below a node."""
    return [key] if key[1] else [link.key for link in snapshot.links_below(key[0])]


def its_replicas(key: Key, snapshot: Snapshot) -> list[Key]:
    return [(replica, None) for _, replica in its_links(key, snapshot) if replica]


def slow_hop(key: Key, snapshot: Snapshot) -> list[Key]:
    return [snapshot.slowest_hop(link).key for link in _link_at(key, snapshot)]


def slow_replica(key: Key, snapshot: Snapshot) -> list[Key]:
    return [(replica, None) for _, replica in slow_hop(key, snapshot) if replica]


def its_sentinels(key: Key, snapshot: Snapshot) -> list[Key]:
    return [(a, None) for each in snapshot.sentinels if each.key == key for a in each.addresses]


def its_masters(key: Key, snapshot: Snapshot) -> list[Key]:
    """Each master that any Sentinel names for one of this set's groups."""
    names = {name for each in snapshot.sentinels if each.key == key for name in each.views}
    views = ((e, v) for e in snapshot.sentinels for n in names for v in e.views.get(n, ()))
    return [(sentinels.place_of(view.chosen), None) for sentinels, view in views]


def its_sentinel_sets(key: Key, snapshot: Snapshot) -> list[Key]:
    return [sentinels.key for sentinels, _ in snapshot.sentinel_views(key[0])]


def its_group(key: Key, snapshot: Snapshot) -> list[Key]:
    """The nodes that a master's failover depends on: its replicas, and those who vote."""
    master, addresses = snapshot.nodes[key[0]], []
    for sentinels, views in snapshot.sentinel_views(master.address):
        addresses += [*map(sentinels.place_of, views[0].replicas), *sentinels.addresses]
    if master.membership is not None:
        addresses += snapshot.voters[master.membership.cluster.anchor].failed
    return [*its_replicas(key, snapshot), *((address, None) for address in addresses)]


def its_split(key: Key, snapshot: Snapshot) -> list[Key]:
    return [split.key for split in snapshot.splits if key[0] in split.masters]


def while_resyncing(where: Where) -> Where:
    def narrowed(key: Key, snapshot: Snapshot) -> Iterable[Key]:
        resyncing = (link_down.is_resyncing(link, snapshot) for link in _link_at(key, snapshot))
        return where(key, snapshot) if any(resyncing) else ()

    return narrowed


def while_growing(part: Part, where: Where) -> Where:
    def narrowed(key: Key, snapshot: Snapshot) -> Iterable[Key]:
        is_growing = memory_pressure.growing_part(snapshot.nodes[key[0]]) is part
        return where(key, snapshot) if is_growing else ()

    return narrowed


def while_refusing(tally: Tally, where: Where) -> Where:
    def narrowed(key: Key, snapshot: Snapshot) -> Iterable[Key]:
        is_refusing = writes_refused.ongoing(snapshot.nodes[key[0]]) is tally
        return where(key, snapshot) if is_refusing else ()

    return narrowed


def its_cluster_if_apart(key: Key, snapshot: Snapshot) -> list[Key]:
    """The old addresses of members that have moved are no members any more."""
    is_member = any(
        node.member_id or node.membership for a in key if (node := snapshot.nodes.get(a or ""))
    )
    apart = (each for each in snapshot.clusters if is_member and members_apart(each, snapshot))
    return [(cluster.anchor, None) for cluster in apart]


def either_end(key: Key, snapshot: Snapshot) -> list[Key]:
    return [(address, None) for address in key if address]


def _link_at(key: Key, snapshot: Snapshot) -> list[Link]:
    return [link for link in snapshot.links_below(key[0]) if link.key == key]


# Each effect's causes, the likeliest first. A rule that is not here always pages for itself.
TABLE: tuple[tuple[AnyRule, AnyRule, Where], ...] = (
    *(
        (effect.RULE, cause.RULE, either_end)
        for effect in (
            node_down,
            link_down,
            link_silent,
            link_flapping,
            replica_missing,
            replica_lag,
            full_resync_loop,
            cluster_degraded,
        )
        for cause in (restart_loop, server_blocked)
    ),
    (node_down.RULE, writes_refused.RULE, while_refusing(Tally.REJECTED_CONNECTIONS, node)),
    (link_down.RULE, writes_refused.RULE, while_refusing(Tally.REJECTED_CONNECTIONS, node)),
    (
        memory_pressure.RULE,
        output_buffer_growth.RULE,
        while_growing(Part.REPLICA_BUFFERS, its_links),
    ),
    (memory_pressure.RULE, client_buffer_growth.RULE, while_growing(Part.CLIENT_BUFFERS, node)),
    (writes_refused.RULE, memory_pressure.RULE, while_refusing(Tally.OOM, node)),
    (writes_refused.RULE, replica_missing.RULE, while_refusing(Tally.NOREPLICAS, node)),
    (output_buffer_growth.RULE, node_down.RULE, its_replicas),
    (output_buffer_growth.RULE, link_silent.RULE, same_link),
    (output_buffer_growth.RULE, full_resync_loop.RULE, same_link),
    (output_buffer_growth.RULE, fsync_stall.RULE, its_replicas),
    (link_down.RULE, node_down.RULE, node),
    (link_down.RULE, full_resync_loop.RULE, same_link),
    (link_down.RULE, full_resync_loop.RULE, node),
    (link_down.RULE, link_flapping.RULE, same_link),
    (link_down.RULE, link_silent.RULE, same_link),
    (link_down.RULE, full_resync_loop.RULE, link_above),
    (link_down.RULE, link_down.RULE, link_above),
    (link_down.RULE, bgsave_stall.RULE, while_resyncing(node)),
    (link_down.RULE, output_buffer_growth.RULE, while_resyncing(same_link)),
    (full_resync_loop.RULE, full_resync_loop.RULE, link_above),
    (node_down.RULE, full_resync_loop.RULE, link_above),
    (replica_lag.RULE, node_down.RULE, slow_replica),
    (replica_lag.RULE, link_silent.RULE, slow_hop),
    (replica_lag.RULE, full_resync_loop.RULE, slow_hop),
    (replica_lag.RULE, link_down.RULE, slow_hop),
    (replica_lag.RULE, output_buffer_growth.RULE, slow_hop),
    (replica_lag.RULE, replica_lag.RULE, slow_hop),
    (link_silent.RULE, node_down.RULE, its_replicas),
    (link_silent.RULE, node_down.RULE, node),
    (link_silent.RULE, full_resync_loop.RULE, same_link),
    (link_silent.RULE, fsync_stall.RULE, its_replicas),
    (link_silent.RULE, fsync_stall.RULE, node),
    (link_flapping.RULE, full_resync_loop.RULE, same_link),
    (replica_missing.RULE, node_down.RULE, its_replicas),
    (replica_missing.RULE, node_down.RULE, node),
    (replica_missing.RULE, full_resync_loop.RULE, its_links),
    (replica_missing.RULE, full_resync_loop.RULE, node),
    (replica_missing.RULE, link_silent.RULE, its_links),
    (replica_missing.RULE, link_down.RULE, its_links),
    (replica_missing.RULE, output_buffer_growth.RULE, its_links),
    (replica_missing.RULE, cluster_degraded.RULE, its_replicas),
    (replica_missing.RULE, split_brain.RULE, its_split),
    (replica_missing.RULE, replica_missing.RULE, its_links),
    (cluster_degraded.RULE, node_down.RULE, node),
    (node_down.RULE, cluster_degraded.RULE, its_cluster_if_apart),
    (link_down.RULE, cluster_degraded.RULE, its_cluster_if_apart),
    (sentinel_quorum.RULE, node_down.RULE, its_sentinels),
    (sentinel_quorum.RULE, split_brain.RULE, its_masters),
    (failover_blocked.RULE, restart_loop.RULE, its_group),
    (failover_blocked.RULE, server_blocked.RULE, node),
    (failover_blocked.RULE, sentinel_quorum.RULE, its_sentinel_sets),
    (failover_blocked.RULE, node_down.RULE, its_group),
    (failover_blocked.RULE, cluster_degraded.RULE, its_group),
    (failover_blocked.RULE, replica_diverged.RULE, its_links),
    (failover_blocked.RULE, full_resync_loop.RULE, its_links),
    (failover_blocked.RULE, link_silent.RULE, its_links),
    (failover_blocked.RULE, link_down.RULE, its_links),
    (failover_blocked.RULE, output_buffer_growth.RULE, its_links),
    (failover_blocked.RULE, replica_lag.RULE, its_links),
    (failover_blocked.RULE, replica_missing.RULE, its_links),
    (failover_blocked.RULE, replica_missing.RULE, its_group),
    (failover_blocked.RULE, persistence_failed.RULE, its_replicas),
    (failover_blocked.RULE, split_brain.RULE, its_split),
)


def causes_of(rule: AnyRule, key: Key, snapshot: Snapshot) -> tuple[AlertKey, ...]:
    causes = (
        (cause.id, *place)
        for effect, cause, where in TABLE
        if effect is rule
        for place in where(key, snapshot)
    )
    return tuple(cause for cause in causes if cause != (rule.id, *key))
