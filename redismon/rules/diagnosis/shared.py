"""Causes that make one incident of several findings, where none is the cause of the others."""

from collections.abc import Callable, Iterable
from functools import partial

from redismon.facts.streaks import Tally
from redismon.report.units import plural
from redismon.rules.base import Joins, RuleId
from redismon.rules.diagnosis.findings import OF_A_LINK, its_group, its_masters
from redismon.rules.diagnosis.row import Case, Diagnosis, Predicate, always
from redismon.rules.wording import command_name
from redismon.snapshot.snapshot import Snapshot
from redismon.snapshot.witnesses import witnesses

_DOWN: tuple[RuleId, ...] = ("node_down",)
_STOPS: tuple[RuleId, ...] = ("node_down", "restart_loop", "server_blocked")
_SLOW: tuple[RuleId, ...] = ("link_flapping", "replica_lag", "output_buffer_growth")
_LINKS: tuple[RuleId, ...] = (*OF_A_LINK, *_SLOW, "full_resync_loop")
_SHARDS: tuple[RuleId, ...] = ("replica_missing", "full_resync_loop", "failover_blocked")
_MEMBER: tuple[RuleId, ...] = ("cluster_degraded",)
_QUORUM: tuple[RuleId, ...] = ("sentinel_quorum",)
# Their place is one server, and its incident stays open until that has recovered.
_STOPPED, _NOT_COPYING = "stopped", "not_copying"


def is_recovering(group_name: str, snapshot: Snapshot) -> bool:
    """The group's node answers, and it or one of its replicas is not yet level."""
    cause, _, address = group_name.partition(" ")
    node = snapshot.nodes.get(address) or snapshot.by_own_address.get(address)
    if cause not in (_STOPPED, _NOT_COPYING) or node is None or node.current is None:
        return False
    links = [snapshot.above.get(node.address), *snapshot.links_below(node.address)]
    is_behind = any(link.sync or link.catching_up for link in links if link)
    return is_behind or bool(node.current.info.loading)


def _nothing_answers(case: Case) -> bool:
    return len(case.snapshot.silent_hosts) == len(case.snapshot.hosts) > 1 and case.node.is_silent


def _host_is_silent(case: Case) -> bool:
    return case.node.is_silent and case.node.host in case.snapshot.silent_hosts


def _is_out_of_sight(case: Case) -> bool:
    node = case.node
    return bool(node.failure and node.is_silent and witnesses(node, case.snapshot).hear)


def _is_silent_to_all(case: Case) -> bool:
    return case.node.is_silent and not _is_out_of_sight(case)


def _no_link_is_well(case: Case) -> bool:
    links = case.snapshot.links_below(case.node.address)
    return case.is_of_a_link and not any(each.working and not each.lag.is_behind for each in links)


def _has_failed(case: Case) -> bool:
    return case.node.membership is not None and case.node.membership.failed


def _have_stopped(case: Case) -> bool:
    return all(case.snapshot.node_at(address).has_stopped for address in case.members)


def _everywhere(case: Case) -> list[str]:
    return [""]


def _culprit(case: Case) -> list[str]:
    return [case.culprit] if case.culprit else []


def _host(case: Case) -> list[str]:
    return [case.node.host]


def _node(case: Case) -> list[str]:
    return [case.node.address]


def _replica(case: Case) -> list[str]:
    return [case.replica.address] if case.is_of_a_link else []


def _cluster(case: Case) -> list[str]:
    return [case.node.membership.cluster.anchor] if case.node.membership else []


def _sentinel_sets(case: Case) -> list[str]:
    sets = case.snapshot.sentinels
    return [each.anchor for each in sets if case.node.address in (each.anchor, *each.addresses)]


def _masters(case: Case) -> set[str]:
    return {master for master, _ in its_masters(case)}


def _masters_alone(case: Case) -> list[str]:
    return [master for master in _masters(case) if not case.snapshot.working_replicas(master)]


def _group(case: Case) -> list[str]:
    return [] if case.is_of_a_link else [address for address, _ in its_group(case)]


def _of_a_server(
    cause: str,
    explains: tuple[RuleId, ...],
    places: Callable[[Case], Iterable[str]],
    joins: Joins,
    applies: Predicate = always,
) -> Diagnosis:
    def servers(case: Case) -> list[str]:
        """A target may come to lead to another server, and the fault stays with this one."""
        return [case.snapshot.node_at(each).own_address or each for each in places(case)]

    return Diagnosis(cause, explains, applies, _SAME_PROBLEM, shares=servers, joins=joins)


def _say_nothing_answers(case: Case) -> str:
    hosts = plural(len(case.snapshot.hosts), "host")
    cause = "The likely cause is the network between them and this monitor."
    if _have_stopped(case):
        cause = "They all refuse connections."
    return (
        f"redismon cannot reach any node of this deployment, on any of its {hosts}: "
        f"{case.fill('{members}')}. {cause}"
    )


def _check_from_elsewhere(case: Case) -> Iterable[str]:
    if not _have_stopped(case):
        return ["Try a node from another machine. Do not fail over only because of this alert."]
    return [
        "Either every server was stopped, or a firewall rejects this monitor. Try a node from "
        "another machine. Check first which node has the newest data on disk: a master that "
        "starts with less erases the data on its replicas."
    ]


def _check_the_host(case: Case) -> Iterable[str]:
    if _have_stopped(case):
        return [f"The host {case.culprit} refuses connections. Check whether it has just rebooted."]
    return [f"Check the host {case.culprit} first: it may be down, or cut off from the network."]


def _say_upstream(case: Case) -> str:
    is_connected = case.snapshot.working_replicas(case.culprit)
    state = "writes faster than it can send to" if is_connected else "is cut off from"
    return f"{case.culprit} {state} all its replicas: {case.fill('{members}')}."


def _say_command(case: Case) -> str:
    return command_name(case.culprit) + case.fill(" blocks {count:,} nodes: {members}.")


_SAME_PROBLEM = "{count:,} nodes have the same problem: {members}."
_stopped, _not_copying = partial(_of_a_server, _STOPPED), partial(_of_a_server, _NOT_COPYING)

# The widest first. Rows with one id are one cause, and the first of them has its texts.
ROWS = (
    Diagnosis(
        "nothing_answers",
        _DOWN,
        _nothing_answers,
        advice=_check_from_elsewhere,
        exact_reason=_say_nothing_answers,
        shares=_everywhere,
        overrules=True,
    ),
    Diagnosis(
        "host",
        _DOWN,
        _host_is_silent,
        "No node on the host {culprit} answers: {members}.",
        _check_the_host,
        shares=_host,
    ),
    Diagnosis(
        "out_of_sight",
        _DOWN,
        _is_out_of_sight,
        "Only this monitor cannot reach {count:,} nodes: {members}.",
        shares=_everywhere,
    ),
    Diagnosis(
        "cluster",
        _DOWN,
        _is_silent_to_all,
        "{count:,} nodes of the cluster failed together: {members}.",
        "Check what these nodes have in common: a host, a rack or a zone.",
        shares=_cluster,
    ),
    Diagnosis("cluster", _MEMBER, shares=_cluster),
    Diagnosis(
        "cluster_down",
        ("writes_refused",),
        lambda case: case.culprit == Tally.CLUSTERDOWN,
        "{count:,} masters of the cluster answer with CLUSTERDOWN: {members}.",
        shares=_cluster,
        joins=Joins.ALWAYS,
    ),
    Diagnosis("cluster_down", _MEMBER, shares=_cluster),
    Diagnosis(
        "missing_code",
        ("writes_refused",),
        lambda case: case.culprit in (Tally.NOSCRIPT, Tally.MISSING_FUNCTION),
        "{count:,} masters do not have the scripts or functions that clients call: {members}.",
        shares=_culprit,
    ),
    Diagnosis(
        "sentinels",
        _DOWN,
        lambda case: case.node.is_silent,
        "{count:,} Sentinels of one group do not answer: {members}.",
        shares=_sentinel_sets,
        joins=Joins.UNTIL_CRITICAL,
    ),
    Diagnosis("sentinels", _QUORUM, shares=_node, joins=Joins.UNTIL_CRITICAL),
    Diagnosis(
        "upstream",
        _LINKS,
        _no_link_is_well,
        advice="Check {culprit} and its network first, because none of its links is healthy.",
        exact_reason=_say_upstream,
        shares=_node,
        spans_rules=True,
    ),
    Diagnosis("upstream", _QUORUM, shares=_masters_alone, joins=Joins.UNTIL_CRITICAL),
    Diagnosis("upstream", _MEMBER, _has_failed, shares=_node, joins=Joins.AS_AN_EFFECT),
    Diagnosis(
        "disk",
        ("persistence_failed", "fsync_stall", "bgsave_stall"),
        reason="{count:,} nodes on the host {culprit} have disk trouble: {members}.",
        shares=_host,
        spans_rules=True,
    ),
    Diagnosis(
        "slot_map_callers",
        ("cluster_slots_cpu",),
        reason="Clients keep asking {count:,} nodes for the slot map: {members}.",
        shares=lambda case: _cluster(case) or _everywhere(case),
        joins=Joins.ALWAYS,
    ),
    Diagnosis(
        "client",
        ("client_buffer_growth",),
        reason="Clients on {culprit} do not read the replies of {count:,} nodes: {members}.",
        shares=_culprit,
    ),
    Diagnosis(
        "lost_keys",
        ("keys_vanished",),
        reason="{count:,} masters lost keys in the same way: {members}.",
        shares=_culprit,
        joins=Joins.ALWAYS,
    ),
    Diagnosis("command", ("server_blocked",), exact_reason=_say_command, shares=_culprit),
    Diagnosis(
        "login",
        ("monitor_blind", "logins_failing"),
        always,
        _SAME_PROBLEM,
        shares=_culprit,
        joins=Joins.ALWAYS,
    ),
    Diagnosis(
        "certificates_end",
        ("certificate_expiring",),
        reason="The TLS certificates of {count:,} nodes end soon, or have ended: {members}.",
        shares=_everywhere,
        joins=Joins.ALWAYS,
    ),
    _stopped(_STOPS, _node, Joins.ALWAYS),
    _stopped(_MEMBER, _node, Joins.ALWAYS, _has_failed),
    _stopped((*_LINKS, "failover_blocked"), _node, Joins.AS_AN_EFFECT),
    _stopped(_QUORUM, _masters, Joins.AS_AN_EFFECT),
    _not_copying(_LINKS, _replica, Joins.ALWAYS),
    _not_copying(_MEMBER, _node, Joins.ALWAYS, _has_failed),
    _not_copying(_STOPS, _node, Joins.IF_OLDER_THAN_THE_PAGE),
    _not_copying(_SHARDS, _group, Joins.AS_AN_EFFECT),
)
