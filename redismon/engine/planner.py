"""Decides what each node is asked next, keeping the cost to the servers low."""

from collections.abc import Iterable, Mapping
from heapq import nsmallest

from redismon.facts import commands
from redismon.facts.history import RATE_WINDOW
from redismon.facts.observations import FailureKind, Plan, Poll
from redismon.facts.sample import Sample
from redismon.facts.unknown import at_least, below, lowest_if_unknown
from redismon.parse.settings import SETTING_NAMES
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot
from redismon.tracking.buffers import LARGE_CLIENT_BUFFER
from redismon.tracking.endpoint import Endpoint
from redismon.tracking.server import Server

SETTINGS_EVERY = 120.0
STRAY_VIEW_EVERY = 10.0  # for a cluster node that no known cluster lists
CLUSTER_VIEWS_A_ROUND = 2
FIRST_VIEWS_A_ROUND = 6  # so that one check hears from every member of a usual cluster
SENTINEL_VIEWS_A_ROUND = 30  # of one group each; with more groups, the Sentinels take turns
MOVED_MOST_MEMBERS = 100  # the reply grows with the cluster, and all may restart at once
HANGS_AFTER = 2.0  # a node that keeps a poll waiting longer loses its turn
# The full CLIENT LIST costs the server about 3 µs a client.
SURVEY_EVERY = 10.0
SURVEY_MOST_CLIENTS = 2000
ASKERS_SURVEY_EVERY = 60.0
ASKERS_SURVEY_MOST_CLIENTS = 500
ASKERS_CALLS_A_SECOND = 20
SENTINELS_SURVEY_EVERY = 600.0
REPLICAS_SURVEY_EVERY = 60.0

_INFO_ONLY = (commands.INFO,)
# Last in every pipeline, so that the statistics include this poll's other commands.
_BASICS = (commands.INFO, commands.COMMANDSTATS)
_SETTINGS = tuple(commands.CONFIG_GET + name for name in SETTING_NAMES)


def make_plan(
    snapshot: Snapshot, nodes: dict[str, Endpoint], viewed_at: Mapping[str, float]
) -> Plan:
    """`viewed_at` has the times of any views that the core has not yet been given."""
    viewers = _viewers(snapshot, nodes, viewed_at)
    return {
        address: _plan_poll(node, snapshot, address in viewers)
        for address, node in nodes.items()
        if not node.unwatched
    }


def _plan_poll(node: Endpoint, snapshot: Snapshot, views: bool) -> Poll:
    now, listed = snapshot.now, snapshot.nodes.get(node.address)
    is_member = listed is not None and (listed.membership is not None or listed.left_cluster)
    asked, urgent = _commands(node, now, views, is_member)
    if (
        listed is not None
        and commands.ALL_CLIENTS not in asked
        and (_may_have_sentinels(node, listed, now) or _must_confirm_replicas(node, snapshot))
    ):
        asked = (commands.ALL_CLIENTS, *asked)
    if listed is not None and commands.CLUSTER_NODES not in asked and _may_have_moved(listed):
        asked = (commands.CLUSTER_NODES, *asked)
    origin = node.origin
    return Poll(
        node.address,
        asked,
        origin.target,
        origin.mapped,
        origin.loopback_ok,
        node.role == "sentinel",
        origin.server_name,
        urgent,
        node.confirmed_hosts,
        _awaits_confirmation(node, snapshot),
    )


def _awaits_confirmation(node: Endpoint, snapshot: Snapshot) -> bool:
    """INFO shows a new replica one poll before CLIENT LIST shows where it connects from."""
    link = None if node.contact.polls else snapshot.above.get(node.address)
    source = snapshot.nodes[link.upstream].current if link else None
    return source is not None and source.replica_clients is None and source.time <= node.first_seen


def _must_confirm_replicas(node: Endpoint, snapshot: Snapshot) -> bool:
    """Before Redis 5, only the full CLIENT LIST shows where the replicas connect from."""
    sample, asked_at = node.current, node.contact.asked.clients_at
    if sample is None or sample.major >= 5 or commands.ALL_CLIENTS in node.contact.refused:
        return False
    replicas = (snapshot.nodes[link.replica] for link in snapshot.links_below(node.address))
    return (
        any(each.failure and each.failure.kind is FailureKind.NOT_ALLOWED for each in replicas)
        and below(sample.info.connected_clients, SURVEY_MOST_CLIENTS)
        and (asked_at is None or snapshot.now - asked_at >= REPLICAS_SURVEY_EVERY)
    )


def plan_again(poll: Poll, node: Endpoint, snapshot: Snapshot) -> Poll:
    views = commands.CLUSTER_NODES in poll.commands or commands.SENTINEL_MASTERS in poll.commands
    return _plan_poll(node, snapshot, views)


def _commands(
    node: Endpoint, now: float, views: bool, is_member: bool
) -> tuple[tuple[str, ...], bool]:
    server = node.server
    if node.same_as or (node.failure and node.failure.kind is FailureKind.BUSY):
        return _INFO_ONLY, not node.contact.polls
    if server is None or node.failure:
        # Until INFO has said what it is, anything else might earn an error reply.
        return _BASICS, not node.contact.polls
    sample = server.sample
    introduce = not node.contact.asked.named_connection
    extras = [commands.SET_NAME] if introduce else []
    if sample.role == "sentinel":
        extras += _sentinel_commands(sample) if views else []
    elif sample.info.loading:
        extras = _server_commands(node, server, now, introduce) if sample.major >= 6 else []
        introduce = False
    else:
        extras += _server_commands(node, server, now, introduce)
        extras += [commands.CLUSTER_NODES] if views else []
    if node.contact.refused:
        extras = [command for command in extras if command not in node.contact.refused]
    plain = sample.role == "sentinel" or commands.COMMANDSTATS in node.contact.refused
    first_view = views and node.contact.asked.view_at is None and not is_member
    return (*extras, *(_INFO_ONLY if plain else _BASICS)), introduce or first_view


def _server_commands(node: Endpoint, server: Server, now: float, introduce: bool) -> list[str]:
    sample = server.sample
    info, asked = sample.info, node.contact.asked
    extras: list[str] = []
    settings_due = (
        asked.settings_at is None
        or now - asked.settings_at > SETTINGS_EVERY
        or (sample.stats is not None and sample.stats.config_calls != asked.config_calls)
    )
    if settings_due:
        extras += _SETTINGS
    if introduce or (info.aof_enabled and sample.latency > 0.5):
        extras.append(commands.LATENCY)
    if sample.major >= 5 and (introduce or info.connected_slaves or info.sync_full):
        extras.append(commands.REPLICA_CLIENTS)
    if _survey_due(node, server, now):
        extras.append(commands.ALL_CLIENTS)
    return extras


def _survey_due(node: Endpoint, server: Server, now: float) -> bool:
    history, survey = server.history, server.survey
    clients = server.sample.info.connected_clients
    if clients is None or commands.REPLICA_CLIENTS in node.contact.refused:
        return False
    since = (
        float("inf")
        if node.contact.asked.clients_at is None
        else now - node.contact.asked.clients_at
    )
    if at_least(history.client_buffer.last, LARGE_CLIENT_BUFFER):
        # A look that failed to explain this buffer is repeated less often.
        found = survey and survey.largest and survey.largest.omem
        was_small = survey and history.client_buffer.ago(now - survey.time) < LARGE_CLIENT_BUFFER
        every = SURVEY_EVERY if found or was_small else 3 * SURVEY_EVERY
        return clients <= SURVEY_MOST_CLIENTS and since >= every
    return (
        history.cluster_calls.span > 1
        and clients <= ASKERS_SURVEY_MOST_CLIENTS
        and since >= ASKERS_SURVEY_EVERY
        and at_least(history.cluster_calls.rate(RATE_WINDOW), ASKERS_CALLS_A_SECOND)
    )


def _may_have_moved(node: Node) -> bool:
    """Whatever answers at a stopped member's address next must say which member it is."""
    if node.membership is None or node.sample is None or commands.CLUSTER_NODES in node.refused:
        return False
    return node.has_stopped and len(node.membership.cluster.members) <= MOVED_MOST_MEMBERS


def _may_have_sentinels(endpoint: Endpoint, node: Node, now: float) -> bool:
    """A master does not name its Sentinels, but they publish to it, and name their connections."""
    sample, asked_at = node.current, endpoint.contact.asked.clients_at
    if sample is None or sample.stats is None or not sample.stats.publish_calls or node.is_managed:
        return False
    is_cheap = below(sample.info.connected_clients, ASKERS_SURVEY_MOST_CLIENTS)
    is_due = asked_at is None or now - asked_at >= SENTINELS_SURVEY_EVERY
    has_no_master = sample.role == "master" or not sample.link_up
    return has_no_master and is_cheap and is_due and not node.refuses("CLIENT LIST")


def _sentinel_commands(sample: Sample) -> list[str]:
    replicas = commands.SENTINEL_REPLICAS if sample.major >= 5 else commands.SENTINEL_SLAVES
    asked = [commands.SENTINEL_MASTERS]
    for name, _ in sample.groups:
        asked += [replicas + name, commands.SENTINEL_PEERS + name]
    return asked


def _viewers(
    snapshot: Snapshot, endpoints: dict[str, Endpoint], viewed_at: Mapping[str, float]
) -> set[str]:
    """The few nodes whose turn it is to describe their cluster or their Sentinel groups."""

    def asked_at(address: str) -> float:
        return lowest_if_unknown(viewed_at.get(address, endpoints[address].contact.asked.view_at))

    in_sets = {address for sentinels in snapshot.sentinels for address in sentinels.addresses}
    strays = [
        node.address
        for node in snapshot.watched
        if node.current
        and (node.current.info.cluster_enabled or node.current.role == "sentinel")
        and node.membership is None
        and node.address not in in_sets
        and snapshot.now - asked_at(node.address) > STRAY_VIEW_EVERY
    ]
    turns: list[tuple[Iterable[str], int]] = [(strays, CLUSTER_VIEWS_A_ROUND)]
    for cluster in snapshot.clusters:
        unasked = [a for a in cluster.addresses.values() if a not in cluster.opinions]
        turns += [
            (cluster.addresses.values(), CLUSTER_VIEWS_A_ROUND),
            (unasked, FIRST_VIEWS_A_ROUND),
        ]
    turns += [
        (sentinels.addresses, max(SENTINEL_VIEWS_A_ROUND // len(sentinels.views), 1))
        for sentinels in snapshot.sentinels
    ]
    viewers: set[str] = set()
    for addresses, count in turns:
        able = [address for address in addresses if _can_view(address, snapshot)]
        viewers.update(nsmallest(count, able, key=asked_at))
    return viewers


def _can_view(address: str, snapshot: Snapshot) -> bool:
    node = snapshot.nodes.get(address)
    if node is None or node.current is None or node.current.info.loading:
        return False
    return node.waiting_for < HANGS_AFTER and commands.CLUSTER_NODES not in node.refused
