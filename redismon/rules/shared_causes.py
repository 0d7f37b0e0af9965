"""What ties findings into one incident, where neither is the cause of the other."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from redismon.facts.address import split_address
from redismon.report.result import Evidence
from redismon.rules import (
    bgsave_stall,
    client_buffer_growth,
    cluster_degraded,
    cluster_slots_cpu,
    failover_blocked,
    fsync_stall,
    full_resync_loop,
    link_down,
    link_flapping,
    link_silent,
    monitor_blind,
    node_down,
    output_buffer_growth,
    persistence_failed,
    replica_lag,
    replica_missing,
    restart_loop,
    sentinel_quorum,
    server_blocked,
    split_brain,
    writes_lost,
)
from redismon.rules.base import AlertKey
from redismon.rules.causes import its_group, its_masters
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

PAGE_ALONE = frozenset({writes_lost.RULE.id, split_brain.RULE.id})
STOPS_A_NODE = frozenset({node_down.RULE.id, restart_loop.RULE.id, server_blocked.RULE.id})
_OF_A_LINK = frozenset(
    each.RULE.id
    for each in (
        link_down,
        link_silent,
        link_flapping,
        replica_missing,
        replica_lag,
        full_resync_loop,
        output_buffer_growth,
    )
)
_OF_A_SHARD = frozenset(e.RULE.id for e in (replica_missing, full_resync_loop, failover_blocked))
_OF_A_DISK = frozenset(e.RULE.id for e in (persistence_failed, fsync_stall, bgsave_stall))


class Shared(Enum):
    """In the order in which they are named, the widest first."""

    NOTHING_ANSWERS = auto()
    HOST = auto()
    OUT_OF_SIGHT = auto()  # nodes that only this monitor cannot reach
    CLUSTER = auto()
    SENTINELS = auto()
    UPSTREAM = auto()  # none of its links is well
    DISK = auto()
    SLOT_MAP_CALLERS = auto()
    CLIENT = auto()
    COMMAND = auto()
    LOGIN = auto()
    STOPPED = auto()  # one node, which does not serve
    NOT_COPYING = auto()  # one node, which does not keep up with its master


class Joins(Enum):
    """When a finding may join an incident that has its tie."""

    IF_OLDER_THAN_THE_PAGE = auto()  # a fault that begins after the page is news
    UNTIL_CRITICAL = auto()  # the incident can still page for it
    ALWAYS = auto()  # it is another stage of the same fault, or of the recovery


class Tie(Struct, frozen=True):
    shared: Shared
    place: str = ""
    joins: Joins = Joins.IF_OLDER_THAN_THE_PAGE
    draws_others: bool = True

    @property
    def name(self) -> str:
        return f"{self.shared.name.lower()} {self.place}"


def _follows(shared: Shared, place: str) -> Tie:
    return Tie(shared, place, Joins.ALWAYS, draws_others=False)


def node_of(tie_name: str) -> str | None:
    kind, _, place = tie_name.partition(" ")
    return place if kind.upper() in (Shared.STOPPED.name, Shared.NOT_COPYING.name) else None


class SharedCauses:
    """For one snapshot."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    def ties(self, key: AlertKey, evidence: Evidence) -> list[Tie]:
        return [self._by_server(tie) for tie in self._ties(key, evidence)]

    def _by_server(self, tie: Tie) -> Tie:
        """A target may come to lead to another server, and the fault stays with this one."""
        node = self.snapshot.nodes.get(tie.place) if node_of(tie.name) else None
        return replace(tie, place=node.own_address) if node and node.own_address else tie

    def is_recovering(self, tie_name: str) -> bool:
        """The tie's node answers, and it or one of its replicas is not yet level."""
        address, snapshot = node_of(tie_name), self.snapshot
        node = address and (snapshot.nodes.get(address) or self._by_own_address.get(address))
        if not node or node.current is None:
            return False
        links = [snapshot.above.get(node.address), *snapshot.links_below(node.address)]
        is_behind = any(link.sync or link.catching_up for link in links if link)
        return is_behind or bool(node.current.info.loading)

    @cached_property
    def _by_own_address(self) -> dict[str, Node]:
        return {node.own_address: node for node in self.snapshot.watched if node.own_address}

    def _ties(self, key: AlertKey, evidence: Evidence) -> list[Tie]:
        rule, address, replica = key
        node = self.snapshot.nodes.get(address)
        if replica is not None:
            return list(self._of_a_link(address, replica)) if rule in _OF_A_LINK else []
        if rule == sentinel_quorum.RULE.id:
            return list(self._of_sentinels(address))
        if node is None or rule in PAGE_ALONE:
            return []
        if rule in _OF_A_SHARD:
            return list(self._of_a_shard(node))
        if rule == cluster_degraded.RULE.id:
            return list(self._of_a_member(node, evidence))
        return [*self._of_a_stop(rule, node, evidence), *self._of_a_load(rule, node, evidence)]

    def _of_a_link(self, upstream: str, replica: str) -> Iterator[Tie]:
        yield Tie(Shared.NOT_COPYING, replica, Joins.ALWAYS)
        yield _follows(Shared.STOPPED, upstream)
        links = self.snapshot.links_below(upstream)
        if not any(link.working and not link.lag.is_behind for link in links):
            yield Tie(Shared.UPSTREAM, upstream)

    def _of_sentinels(self, anchor: str) -> Iterator[Tie]:
        yield Tie(Shared.SENTINELS, anchor, Joins.UNTIL_CRITICAL)
        for master, _ in set(its_masters((anchor, None), self.snapshot)):
            if not self.snapshot.working_replicas(master):
                yield Tie(Shared.UPSTREAM, master, Joins.UNTIL_CRITICAL)
            yield _follows(Shared.STOPPED, master)

    def _of_a_shard(self, master: Node) -> Iterator[Tie]:
        yield _follows(Shared.STOPPED, master.address)
        for address, _ in its_group(master.key, self.snapshot):
            yield _follows(Shared.NOT_COPYING, address)

    def _of_a_member(self, node: Node, evidence: Evidence) -> Iterator[Tie]:
        if node.membership is not None:
            yield Tie(Shared.CLUSTER, node.membership.cluster.anchor)
        if "member_id" in evidence:
            yield Tie(Shared.STOPPED, node.address, Joins.ALWAYS)
            yield Tie(Shared.NOT_COPYING, node.address, Joins.ALWAYS)
            yield _follows(Shared.UPSTREAM, node.address)

    def _of_a_stop(self, rule: str, node: Node, evidence: Evidence) -> Iterator[Tie]:
        if rule not in STOPS_A_NODE:
            return
        yield Tie(Shared.STOPPED, node.address, Joins.ALWAYS)
        yield Tie(Shared.NOT_COPYING, node.address)
        if rule != node_down.RULE.id or not is_silent(node):
            return
        if self.nothing_answers:
            yield Tie(Shared.NOTHING_ANSWERS)
        if node.host in self.silent_hosts:
            yield Tie(Shared.HOST, node.host)
        if "heard_by" in evidence:
            yield Tie(Shared.OUT_OF_SIGHT)
        elif node.membership is not None:
            yield Tie(Shared.CLUSTER, node.membership.cluster.anchor)
        for each in self.snapshot.sentinels:
            if node.address in each.addresses:
                yield Tie(Shared.SENTINELS, each.anchor, Joins.UNTIL_CRITICAL)

    def _of_a_load(self, rule: str, node: Node, evidence: Evidence) -> Iterator[Tie]:
        if rule in _OF_A_DISK:
            yield Tie(Shared.DISK, node.host)
        elif rule == cluster_slots_cpu.RULE.id:
            cluster = node.membership.cluster.anchor if node.membership else ""
            yield Tie(Shared.SLOT_MAP_CALLERS, cluster, Joins.ALWAYS)
        elif rule == client_buffer_growth.RULE.id and "client" in evidence:
            yield Tie(Shared.CLIENT, split_address(str(evidence["client"]))[0])
        elif rule == server_blocked.RULE.id and "command" in evidence:
            yield Tie(Shared.COMMAND, str(evidence["command"]))
        elif rule == monitor_blind.RULE.id:
            yield Tie(Shared.LOGIN, str(evidence.get("reason")), Joins.ALWAYS)

    @cached_property
    def by_host(self) -> dict[str, Sequence[Node]]:
        hosts = defaultdict(list)
        for node in self.snapshot.watched:
            if not node.only_heard_of:
                hosts[node.host].append(node)
        return dict(hosts)

    @cached_property
    def silent_hosts(self) -> set[str]:
        return {host for host, nodes in self.by_host.items() if all(map(is_silent, nodes))}

    @property
    def nothing_answers(self) -> bool:
        return len(self.silent_hosts) == len(self.by_host) > 1


def is_silent(node: Node) -> bool:
    if node.failure is None:
        return node.waiting_for >= node_down.SLOW_ANSWER
    return not node.failure.blinds and not node.failure.turns_clients_away
