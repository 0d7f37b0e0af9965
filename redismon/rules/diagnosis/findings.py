"""Causes that have a finding of their own. While it fires, its effects are shown under it."""

from collections.abc import Callable, Iterable

from redismon.facts.clients import CANNOT_CONNECT, Fate
from redismon.facts.events import EventKind
from redismon.facts.hangs import Hold
from redismon.facts.keyspace import Removal
from redismon.facts.memory import Part
from redismon.facts.observations import PAUSED
from redismon.facts.streaks import Tally
from redismon.facts.unknown import above
from redismon.rules.base import Key, RuleId
from redismon.rules.diagnosis.row import Case, Diagnosis, Predicate, always
from redismon.rules.failover.logins import locked_out
from redismon.rules.failover.obstacles import Kind
from redismon.snapshot.apart import members_apart
from redismon.snapshot.sentinel_lists import denies_pubsub

BLOCK_BREAKS_LINKS_WITHIN = 5.0
OF_A_LINK: tuple[RuleId, ...] = ("link_down", "link_silent", "replica_missing")
_OF_A_STOP: tuple[RuleId, ...] = ("node_down", "link_flapping", "replica_lag", "full_resync_loop")
_OF_A_FULL_BUFFER: tuple[RuleId, ...] = ("client_buffer_growth", "memory_pressure")
_OF_A_DELAY: tuple[RuleId, ...] = (*OF_A_LINK, "replica_lag")
_OF_NO_COPY: tuple[RuleId, ...] = ("replica_missing", "failover_blocked")
_OF_NO_HANDSHAKE: tuple[RuleId, ...] = ("logins_failing", "monitor_blind", "link_down")
_OF_A_BREAK: tuple[RuleId, ...] = ("output_buffer_growth", "link_down", *_OF_NO_COPY)


def _node(case: Case) -> list[Key]:
    return [case.node.key]


def _either_end(case: Case) -> list[Key]:
    return [(address, None) for address in case.key if address]


def _blocked_ends(case: Case) -> list[Key]:
    """A block explains neither a process that is gone, nor a link that broke well after it."""
    worked_at = case.link.online_at if case.link.state != "online" else None
    ends: list[Key] = []
    for node in (case.snapshot.node_at(address) for address in case.key if address):
        blocks = node.history.of_kind(EventKind.BLOCKED) if node.failure is None else ()
        broke_later = blocks and above(worked_at, blocks[-1].time + BLOCK_BREAKS_LINKS_WITHIN)
        if not (node.has_stopped or broke_later):
            ends.append(node.key)
    return ends


def _link_above(case: Case) -> list[Key]:
    link = case.snapshot.above.get(case.node.address)
    return [link.key] if link else []


def _its_links(case: Case) -> list[Key]:
    """The link itself, or all those below a node."""
    below = case.snapshot.links_below(case.node.address)
    return [case.key] if case.is_of_a_link else [link.key for link in below]


def _links_to_a_master(case: Case) -> list[Key]:
    """In a ring, that is every link of it."""
    keys: list[Key] = []
    link = case.snapshot.above.get(case.node.address)
    while link is not None and link.key not in keys:
        keys.append(link.key)
        link = case.snapshot.above.get(link.upstream)
    return keys


def _its_replicas(case: Case) -> list[Key]:
    return [(replica, None) for _, replica in _its_links(case) if replica]


def _slow_hop(case: Case) -> list[Key]:
    return [case.snapshot.slowest_hop(case.link).key]


def _slow_replica(case: Case) -> list[Key]:
    return [(case.snapshot.slowest_hop(case.link).replica, None)]


def _its_sentinels(case: Case) -> list[Key]:
    sets = (each for each in case.snapshot.sentinels if each.key == case.key)
    return [(address, None) for each in sets for address in each.addresses]


def its_masters(case: Case) -> list[Key]:
    """Each master that any Sentinel names for one of this set's groups."""
    sets = case.snapshot.sentinels
    names = {name for each in sets if each.key == case.key for name in each.views}
    views = ((each, view) for each in sets for name in names for view in each.views.get(name, ()))
    return [(sentinels.place_of(view.chosen), None) for sentinels, view in views]


def _its_sentinel_sets(case: Case) -> list[Key]:
    return [sentinels.key for sentinels, _ in case.snapshot.sentinel_views(case.node.address)]


def its_group(case: Case) -> list[Key]:
    """The nodes that a master's failover depends on: its replicas, and those who vote."""
    master, addresses = case.node, []
    for sentinels, views in case.snapshot.sentinel_views(master.address):
        addresses += [*map(sentinels.place_of, views[0].replicas), *sentinels.addresses]
    if master.membership is not None:
        addresses += case.snapshot.voters[master.membership.cluster.anchor].failed
    return [*_its_replicas(case), *((address, None) for address in addresses)]


def _its_split(case: Case) -> list[Key]:
    return [split.key for split in case.snapshot.splits if case.node.address in split.masters]


def _its_cluster_if_apart(case: Case) -> list[Key]:
    """The old addresses of members that have moved are no members any more."""
    is_member = any(node.member_id or node.membership for node in (case.node, case.replica))
    clusters = case.snapshot.clusters if is_member else ()
    return [(each.anchor, None) for each in clusters if members_apart(each, case.snapshot)]


def _is_resyncing(case: Case) -> bool:
    return case.link.is_resyncing(case.snapshot.now)


def _has_an_ended_certificate(case: Case) -> bool:
    failure = case.node.failure or (case.node.trial and case.node.trial.failure)
    return bool(failure and failure.is_of_an_ended_certificate)


def _cannot_connect(case: Case) -> bool:
    return case.culprit == CANNOT_CONNECT


def _may_deny_hellos(case: Case) -> bool:
    return denies_pubsub(case.node)


def _locks_users_out(case: Case) -> bool:
    """A user that differs between the servers may be refused by the master too."""
    successors = (case.snapshot.node_at(address) for address, _ in _its_replicas(case))
    obstacles = (each for successor in successors for each in locked_out(successor, case.node))
    return any(each.kind is Kind.CLIENTS for each in obstacles)


def _drops_full_buffers(case: Case) -> bool:
    return case.culprit in (Fate.EVICTED, Fate.OVER_OUTPUT_LIMIT)


def _grows(part: Part) -> Predicate:
    return lambda case: case.node.history.memory.fastest_growing() is part


def _has_evicted_for_clients(case: Case) -> bool:
    drops = case.node.history.keyspace.drops
    return bool(drops) and drops[-1].squeezed_by is Part.CLIENT_BUFFERS


def _has_evicted_its_all(case: Case) -> bool:
    """And now refuses writes, for the same lack of memory."""
    drops = case.node.history.keyspace.drops
    return bool(drops) and drops[-1].cause is Removal.EVICTION and case.node.refusal() is Tally.OOM


def _a_replica_has_them(case: Case) -> bool:
    return any(map(case.snapshot.has_kept_lost_keys, case.snapshot.links_below(case.node.address)))


def _was_blocked_by_a_flush(case: Case) -> bool:
    blocks = case.node.history.of_kind(EventKind.BLOCKED)
    return bool(blocks) and blocks[-1].during in ("flushall", "flushdb")


def _refuses(tally: Tally) -> Predicate:
    return lambda case: case.node.refusal() is tally


def _is_paused(case: Case) -> bool:
    return case.node.failure == PAUSED


def _keeps_the_polls_out(case: Case) -> bool:
    """CLIENT PAUSE ALL holds them too. A node that stops answering may have died since."""
    stalls_in_pauses = case.node.failure is None and case.node.history.hang.hold is Hold.PAUSE
    return bool(stalls_in_pauses or _is_paused(case) or _IS_FULL(case))


def _waits_for_a_replica(case: Case) -> bool:
    return case.culprit in (Hold.FAILOVER, Hold.SHUTDOWN, Hold.WAIT)


def _needs_a_replica(case: Case) -> bool:
    return case.node.refusal() is Tally.NOREPLICAS or _waits_for_a_replica(case)


def _row(
    rule: RuleId, at: Callable[[Case], Iterable[Key]], *effects: RuleId, when: Predicate = always
) -> Diagnosis:
    return Diagnosis(f"{rule} at {at.__name__}", effects, when, finding=(rule, at))


_IS_FULL = _refuses(Tally.REJECTED_CONNECTIONS)

# A rule that is not among the effects always pages for itself.
ROWS = (
    _row("restart_loop", _either_end, *OF_A_LINK, *_OF_A_STOP, "cluster_degraded"),
    _row("restart_loop", its_group, "failover_blocked"),
    _row("server_blocked", _blocked_ends, *OF_A_LINK, *_OF_A_STOP, "cluster_degraded"),
    _row("server_blocked", _node, "failover_blocked"),
    _row("writes_refused", _node, "link_down", "logins_failing", when=_IS_FULL),
    _row("certificate_expiring", _node, *_OF_NO_HANDSHAKE, when=_has_an_ended_certificate),
    _row("server_blocked", _node, "logins_failing", when=_cannot_connect),
    _row("sentinel_quorum", _its_sentinel_sets, "logins_failing", when=_may_deny_hellos),
    _row("node_down", _node, "logins_failing", when=_cannot_connect),
    _row("client_buffer_growth", _node, "logins_failing", when=_drops_full_buffers),
    _row("writes_refused", _node, "failover_blocked", when=_is_paused),
    _row("writes_refused", _node, "node_down", when=_keeps_the_polls_out),
    _row("node_down", _its_replicas, "writes_refused", when=_waits_for_a_replica),
    *(_row(rule, _its_links, "writes_refused", when=_waits_for_a_replica) for rule in _OF_A_DELAY),
    _row("sentinel_quorum", _its_sentinel_sets, "failover_blocked"),
    _row("logins_failing", _node, "failover_blocked", when=_locks_users_out),
    _row("node_down", _its_replicas, "output_buffer_growth", "link_silent", "replica_missing"),
    _row("node_down", _node, *OF_A_LINK, "cluster_degraded"),
    _row("node_down", _slow_replica, "replica_lag"),
    _row("node_down", _its_sentinels, "sentinel_quorum"),
    _row("node_down", its_group, "failover_blocked"),
    _row("cluster_degraded", its_group, "failover_blocked"),
    _row("replica_diverged", _its_links, "failover_blocked"),
    _row("full_resync_loop", _its_links, *_OF_A_BREAK, "link_silent", "link_flapping"),
    _row("full_resync_loop", _node, "link_down", "replica_missing"),
    _row("link_flapping", _its_links, "link_down"),
    _row("link_silent", _its_links, *_OF_A_BREAK),
    _row("link_silent", _slow_hop, "replica_lag"),
    _row("full_resync_loop", _slow_hop, "replica_lag"),
    _row("full_resync_loop", _link_above, "link_down", "full_resync_loop", "node_down"),
    _row("link_down", _link_above, "link_down"),
    _row("link_down", _links_to_a_master, "writes_refused", when=_refuses(Tally.READONLY)),
    _row("link_down", _slow_hop, "replica_lag"),
    _row("link_down", _its_links, *_OF_NO_COPY),
    _row("bgsave_stall", _node, "link_down", when=_is_resyncing),
    _row("output_buffer_growth", _its_links, "link_down", when=_is_resyncing),
    _row("output_buffer_growth", _its_links, "memory_pressure", when=_grows(Part.REPLICA_BUFFERS)),
    _row("output_buffer_growth", _its_links, *_OF_NO_COPY),
    _row("output_buffer_growth", _slow_hop, "replica_lag"),
    _row("keys_vanished", _node, *_OF_A_FULL_BUFFER, when=_has_evicted_for_clients),
    _row("keys_vanished", _node, "writes_refused", when=_has_evicted_its_all),
    _row("keys_vanished", _node, "replica_diverged", "failover_blocked", when=_a_replica_has_them),
    _row("keys_vanished", _node, "server_blocked", when=_was_blocked_by_a_flush),
    _row("client_buffer_growth", _node, "memory_pressure", when=_grows(Part.CLIENT_BUFFERS)),
    _row("memory_pressure", _node, "writes_refused", when=_refuses(Tally.OOM)),
    _row("fsync_stall", _its_replicas, "output_buffer_growth", "link_silent"),
    _row("fsync_stall", _node, "link_silent"),
    _row("replica_lag", _slow_hop, "replica_lag"),
    _row("replica_lag", _its_links, "failover_blocked"),
    _row("cluster_degraded", _its_replicas, "replica_missing"),
    _row("cluster_degraded", _its_cluster_if_apart, "node_down", "link_down"),
    _row("split_brain", _its_split, "replica_missing"),
    _row("split_brain", its_masters, "sentinel_quorum"),
    _row("replica_missing", _node, "writes_refused", when=_needs_a_replica),
    _row("replica_missing", _its_links, *_OF_NO_COPY),
    _row("replica_missing", its_group, "failover_blocked"),
    _row("persistence_failed", _its_replicas, "failover_blocked"),
    _row("split_brain", _its_split, "failover_blocked"),
)
