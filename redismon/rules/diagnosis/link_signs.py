"""What the two ends of a broken link show of its cause."""

from redismon.facts.address import split_address
from redismon.facts.observations import Failure, FailureKind
from redismon.facts.streaks import Tally
from redismon.rules.diagnosis.row import Case
from redismon.snapshot.node import Node
from redismon.snapshot.roots import master_of_its_data

RECENTLY = 10.0  # a replica tries again every second


def moved_master(case: Case) -> Node | None:
    """The master of the replica's data, if nothing answers at the address that it uses."""
    old = case.snapshot.nodes.get(case.link.connected_to or "", case.node)
    may_be_a_tunnel = old is not case.node and old.sample is None
    if old.failure is None or old.failure.blinds or may_be_a_tunnel:
        return None
    master = master_of_its_data(case.replica, case.snapshot)
    return None if master is old else master


def upstream_failure(case: Case) -> Failure | None:
    failure = case.node.failure
    is_ours = failure is None or failure.blinds or failure.kind is FailureKind.NOT_ALLOWED
    return None if is_ours else failure


def name_is_unknown(case: Case) -> bool:
    return case.node.failure is not None and case.node.failure.kind is FailureKind.DNS


def upstream_is_busy(case: Case) -> bool:
    return case.node.failure is not None and case.node.failure.turns_clients_away


def upstream_was_reached(case: Case) -> bool:
    """Where this monitor has never reached it, the replica may well see something else."""
    return case.node.sample is not None or case.node.declared_dead


def upstream_is_loading(case: Case) -> bool:
    return case.node.current is not None and bool(case.node.current.info.loading)


def upstream_has_no_master(case: Case) -> bool:
    source = case.node.current
    return source is not None and source.role == "replica" and not source.link_up


def uses_the_wrong_port(case: Case) -> bool:
    uses_tls, tls_port = case.replica.settings.tls_replication, case.node.settings.tls_port
    port = split_address(case.link.connected_to or "")[1]
    plain_port = case.node.sample.info.tcp_port if case.node.sample else None
    is_known = uses_tls is not None and tls_port is not None and port in (tls_port, plain_port)
    return is_known and uses_tls != (port == tls_port)


def counts_refusals(case: Case) -> bool:
    source = case.node.current
    return source is not None and source.stats is not None and source.stats.counts_refusals


def _rises(case: Case, tally: Tally) -> bool:
    return case.node.current is not None and case.node.streak(tally, RECENTLY) is not None


def _may_refuse_a_replica(case: Case) -> bool:
    """Clients get the same errors, but only replicas send REPLCONF."""
    return _rises(case, Tally.REFUSED_HANDSHAKES) or not counts_refusals(case)


def is_surely_refused(case: Case) -> bool:
    """The upstream's counters name no replica."""
    broken = sum(each.state != "online" for each in case.snapshot.links_below(case.node.address))
    return _rises(case, Tally.REFUSED_HANDSHAKES) and broken == 1


def password_is_wrong(case: Case) -> bool:
    may_be_ours = _may_refuse_a_replica(case) or not _rises(case, Tally.NOAUTH)
    return _rises(case, Tally.WRONGPASS) and may_be_ours


def is_not_permitted(case: Case) -> bool:
    return _rises(case, Tally.NOPERM) and _rises(case, Tally.REFUSED_HANDSHAKES)


def password_is_missing(case: Case) -> bool:
    return _rises(case, Tally.NOAUTH) and _may_refuse_a_replica(case)


def password_is_needless(case: Case) -> bool:
    return _rises(case, Tally.FAILED_LOGINS) and not _rises(case, Tally.WRONGPASS)


def upstream_is_full(case: Case) -> bool:
    return case.node.streak(Tally.REJECTED_CONNECTIONS, RECENTLY) is not None


def _has_tried_a_sync(case: Case) -> bool:
    return bool(case.link.attempts or case.link.sync)


def is_too_old(case: Case) -> bool:
    return case.replica.cannot_sync_from(case.node) and _has_tried_a_sync(case)


def _cannot_save(node: Node) -> bool:
    return node.sample is not None and node.sample.info.rdb_last_bgsave_status == "err"


def upstream_cannot_save(case: Case) -> bool:
    needs_its_disk = not case.node.settings.diskless_sync
    return _cannot_save(case.node) and needs_its_disk and _has_tried_a_sync(case)


def upstream_refuses_pings(case: Case) -> bool:
    return bool(case.node.current) and case.node.role == "master" and case.node.disk_stops_writes


def replica_cannot_save(case: Case) -> bool:
    return _cannot_save(case.replica) and _has_tried_a_sync(case)
