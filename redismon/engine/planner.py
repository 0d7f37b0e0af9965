"""Decides what each node is asked next, keeping the cost to the servers low."""

from heapq import nsmallest

from redismon.facts import commands
from redismon.facts.observations import FailureKind, Plan, Poll
from redismon.facts.sample import Sample
from redismon.model.buffers import LARGE_CLIENT_BUFFER
from redismon.model.history import RATE_WINDOW
from redismon.model.node import Node
from redismon.model.view import View
from redismon.parse.settings import SETTING_NAMES

SETTINGS_EVERY = 120.0
STRAY_VIEW_EVERY = 10.0  # for a cluster node that no known cluster lists
CLUSTER_VIEWS_A_ROUND = 2
HANGS_AFTER = 2.0  # a node that keeps a poll waiting longer loses its turn
# The full CLIENT LIST costs the server about 3 µs a client.
SURVEY_EVERY = 10.0
SURVEY_MOST_CLIENTS = 2000
ASKERS_SURVEY_EVERY = 60.0
ASKERS_SURVEY_MOST_CLIENTS = 500
ASKERS_CALLS_A_SECOND = 20

_INFO_ONLY = (commands.INFO,)
# Last in every pipeline, so that the statistics include this poll's other commands.
_BASICS = (commands.INFO, commands.COMMANDSTATS)
_SETTINGS = tuple(commands.CONFIG_GET + name for name in SETTING_NAMES)


def make_plan(view: View, nodes: dict[str, Node]) -> Plan:
    viewers = _viewers(view)
    return {
        address: _plan_poll(node, view.now, address in viewers)
        for address, node in nodes.items()
        if not node.unwatched
    }


def _plan_poll(node: Node, now: float, views: bool) -> Poll:
    asked, urgent = _commands(node, now, views)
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
    )


def plan_again(poll: Poll, node: Node, now: float) -> Poll:
    views = commands.CLUSTER_NODES in poll.commands or commands.SENTINEL_MASTERS in poll.commands
    return _plan_poll(node, now, views)


def _commands(node: Node, now: float, views: bool) -> tuple[tuple[str, ...], bool]:
    state = node.state
    if node.same_as or (node.failure and node.failure.kind is FailureKind.BUSY):
        return _INFO_ONLY, not node.polls
    if state is None or node.failure:
        # Until INFO has said what it is, anything else might earn an error reply.
        return _BASICS, not node.polls
    introduce = not node.asked.named_connection
    extras = [commands.SET_NAME] if introduce else []
    if state.role == "sentinel":
        extras += _sentinel_commands(state) if views else []
    elif state.info.loading:
        extras = _server_commands(node, state, now, introduce) if state.major >= 6 else []
        introduce = False
    else:
        extras += _server_commands(node, state, now, introduce)
        extras += [commands.CLUSTER_NODES] if views else []
    if node.refused:
        extras = [command for command in extras if command not in node.refused]
    plain = state.role == "sentinel" or commands.COMMANDSTATS in node.refused
    first_view = views and node.asked.view_at is None and not node.cluster_id
    return (*extras, *(_INFO_ONLY if plain else _BASICS)), introduce or first_view


def _server_commands(node: Node, state: Sample, now: float, introduce: bool) -> list[str]:
    info, asked = state.info, node.asked
    extras: list[str] = []
    settings_due = (
        asked.settings_at is None
        or now - asked.settings_at > SETTINGS_EVERY
        or (state.stats is not None and state.stats.config_calls != asked.config_calls)
    )
    if settings_due:
        extras += _SETTINGS
    if introduce or (info.aof_enabled and state.latency > 0.5):
        extras.append(commands.LATENCY)
    if state.major >= 5 and (introduce or info.connected_slaves or info.sync_full):
        extras.append(commands.REPLICA_CLIENTS)
    if _survey_due(node, state, now):
        extras.append(commands.ALL_CLIENTS)
    return extras


def _survey_due(node: Node, state: Sample, now: float) -> bool:
    history, clients = node.history, state.info.connected_clients
    if clients is None or commands.REPLICA_CLIENTS in node.refused:
        return False
    since = float("inf") if node.asked.clients_at is None else now - node.asked.clients_at
    if (history.client_buffer.last or 0) >= LARGE_CLIENT_BUFFER:
        # A look that found nothing is repeated less often.
        found = node.survey and node.survey.largest and node.survey.largest.omem
        every = SURVEY_EVERY if found else 3 * SURVEY_EVERY
        return clients <= SURVEY_MOST_CLIENTS and since >= every
    return (
        history.cluster_calls.span > 1
        and clients <= ASKERS_SURVEY_MOST_CLIENTS
        and since >= ASKERS_SURVEY_EVERY
        and (history.cluster_calls.rate(RATE_WINDOW) or 0) >= ASKERS_CALLS_A_SECOND
    )


def _sentinel_commands(state: Sample) -> list[str]:
    replicas = commands.SENTINEL_REPLICAS if state.major >= 5 else commands.SENTINEL_SLAVES
    asked = [commands.SENTINEL_MASTERS]
    for name, _ in state.groups:
        asked += [replicas + name, commands.SENTINEL_PEERS + name]
    return asked


def _viewers(view: View) -> set[str]:
    """The few nodes whose turn it is to describe their cluster or their Sentinel groups."""
    turns = [
        _next_in_turn(view, list(cluster.addresses.values()), CLUSTER_VIEWS_A_ROUND)
        for cluster in view.clusters
    ]
    turns += [_next_in_turn(view, sentinels.addresses, 1) for sentinels in view.sentinels]
    in_sets = {address for sentinels in view.sentinels for address in sentinels.addresses}
    strays = [
        node.address
        for node in view.watched
        if node.current
        and (node.current.info.cluster_enabled or node.current.role == "sentinel")
        and node.address not in view.memberships
        and node.address not in in_sets
        and (node.asked.view_at is None or view.now - node.asked.view_at > STRAY_VIEW_EVERY)
    ]
    turns.append(_next_in_turn(view, strays, CLUSTER_VIEWS_A_ROUND))
    return {address for turn in turns for address in turn}


def _next_in_turn(view: View, addresses: list[str], count: int) -> list[str]:
    able = [
        node
        for address in addresses
        if (node := view.nodes.get(address))
        and node.current
        and view.now - (node.waiting_since or view.now) < HANGS_AFTER
        and not node.current.info.loading
        and commands.CLUSTER_NODES not in node.refused
    ]
    return [node.address for node in nsmallest(count, able, key=lambda n: n.asked.view_at or 0.0)]
