"""Takes one scrape into a node's state and history."""

from msgspec.structs import replace

from redismon.engine.memory import Memory
from redismon.facts import commands
from redismon.facts.address import is_loopback
from redismon.facts.cluster import VIEWS_KEPT, Cluster, ClusterView
from redismon.facts.events import Event
from redismon.facts.observations import Failure, FailureKind, Scrape
from redismon.facts.sample import Sample
from redismon.facts.sentinel import SentinelSet
from redismon.facts.settings import ServerSettings
from redismon.facts.text import printable
from redismon.model.directory import reached_over_loopback
from redismon.model.history import has_restarted
from redismon.model.node import Asked, Node
from redismon.parse.clients import parse_clients, replica_clients, survey
from redismon.parse.cluster import parse_cluster_nodes
from redismon.parse.errors import failure_of_info, is_refusal
from redismon.parse.info import TooManyReplicas, parse_commandstats, parse_info
from redismon.parse.sentinel import parse_groups
from redismon.parse.settings import parse_fsync_latency, parse_settings, setting_value

GROUP_LASTS = 60.0
_ROUTINE = {commands.INFO, commands.COMMANDSTATS, commands.REPLICA_CLIENTS}


def take_in(scrape: Scrape, node: Node, memory: Memory, declared: ServerSettings) -> list[Event]:
    node.polls += 1
    node.waiting_since = None
    node.resolved = scrape.resolved or node.resolved
    state = _read_state(scrape)
    if isinstance(state, Failure):
        node.failed_polls += 1
        if node.failure is None or node.failure.blinds != state.blinds:
            node.failing_since = scrape.started
        node.failure, node.current = state, None
        return []

    before = node.state
    if scrape.new_connection:
        node.refused, node.asked = {}, Asked()
    if before is not None and has_restarted(before, state):
        node.aliases, node.survey, node.fsync_latency = [], None, None
    node.state = node.current = state
    node.failure = node.failing_since = None
    node.last_seen = state.time
    node.loading_since = (node.loading_since or state.time) if state.info.loading else None
    if node.same_as:
        return []
    if scrape.errors or state.role == "sentinel" or not scrape.replies.keys() <= _ROUTINE:
        _read_extras(scrape, node, state, memory, declared)
    own_calls = int(commands.CLUSTER_NODES in scrape.replies)
    return node.history.advance(node.address, before, state, own_calls)


def _read_state(scrape: Scrape) -> Sample | Failure:
    if scrape.failure is not None:
        return scrape.failure
    if commands.INFO in scrape.errors:
        return failure_of_info(scrape.errors[commands.INFO])
    text = _text(scrape, commands.INFO)
    try:
        state = parse_info(text or "", scrape.finished)
    except TooManyReplicas as error:
        return Failure(FailureKind.PROTOCOL, str(error))
    if state.role is None:
        role = state.info.role
        what = f"the unsupported role {printable(role, 40)}" if role else "no role"
        return Failure(FailureKind.PROTOCOL, f"its reply to INFO gives {what}")
    stats = _text(scrape, commands.COMMANDSTATS)
    clients = _text(scrape, commands.REPLICA_CLIENTS)
    if clients is None:
        clients = _text(scrape, commands.ALL_CLIENTS)
    return replace(
        state,
        latency=scrape.finished - scrape.started,
        stats=parse_commandstats(stats) if stats else None,
        replica_clients=None if clients is None else replica_clients(parse_clients(clients)),
    )


def _text(scrape: Scrape, command: str) -> str | None:
    reply = scrape.replies.get(command)
    return reply if isinstance(reply, str) else None


def _read_extras(
    scrape: Scrape, node: Node, state: Sample, memory: Memory, declared: ServerSettings
) -> None:
    replies, asked = scrape.replies, node.asked
    sent = replies.keys() | scrape.errors.keys()
    for command, error in scrape.errors.items():
        if is_refusal(error):
            node.refused[command] = printable(error.partition(" ")[0], 20)  # the rest can echo
    asked.named_connection |= commands.SET_NAME in sent
    if any(command.startswith(commands.CONFIG_GET) for command in sent):
        values = {
            command.removeprefix(commands.CONFIG_GET): value
            for command, reply in replies.items()
            if command.startswith(commands.CONFIG_GET)
            and (value := setting_value(reply)) is not None
        }
        node.settings = parse_settings(values, declared)
        asked.settings_at = state.time
        asked.config_calls = state.stats.config_calls if state.stats else None
    if commands.LATENCY in replies:
        node.fsync_latency = parse_fsync_latency(replies[commands.LATENCY])
    if commands.ALL_CLIENTS in sent:
        asked.clients_at = state.time
        if (text := _text(scrape, commands.ALL_CLIENTS)) is not None:
            node.survey = survey(parse_clients(text), state.time)
    if commands.CLUSTER_NODES in sent:
        asked.view_at = state.time
        if text := _text(scrape, commands.CLUSTER_NODES):
            _add_cluster_view(text, node, state.time, memory.clusters)
    if state.role == "sentinel" and (
        commands.SENTINEL_MASTERS in sent or commands.SENTINEL_MASTERS in node.refused
    ):
        asked.view_at = state.time
        _add_sentinel_view(scrape, node, state, memory.sentinels)


def _add_cluster_view(text: str, node: Node, time: float, clusters: list[Cluster]) -> None:
    members = parse_cluster_nodes(text)
    myself = next((member for member in members.values() if "myself" in member.flags), None)
    if myself is None:
        return
    node.cluster_id = myself.id
    if myself.address is None:
        members[myself.id] = replace(myself, address=node.address)
    elif myself.address not in (node.address, *node.aliases) and (
        not is_loopback(myself.address) or reached_over_loopback(node)
    ):
        node.aliases = [*node.aliases[-7:], myself.address]

    in_a_cluster = len(members) > 1 or myself.slots > 0
    kin = [c for c in clusters if in_a_cluster and not c.members.keys().isdisjoint(members)]
    if kin and myself.id not in kin[0].members and len(kin[0].views) >= VIEWS_KEPT - 1:
        return  # a node that the others have forgotten still remembers them
    for cluster in clusters:
        cluster.views = [view for view in cluster.views if view.observer != node.address]
    if in_a_cluster:
        if not kin:
            kin = [Cluster(node.address)]
            clusters.append(kin[0])
        kin[0].add(ClusterView(node.address, time, members))
    clusters[:] = [cluster for cluster in clusters if cluster.views and cluster not in kin[1:]]


def _add_sentinel_view(scrape: Scrape, node: Node, state: Sample, sets: list[SentinelSet]) -> None:
    groups = parse_groups(scrape, state)
    masters = {group.master.address for group in groups.values()}
    kin = [
        each
        for each in sets
        if node.address in each.addresses
        or any(group.master.address in masters for group in each.groups.values())
    ]
    if not kin:
        kin = [SentinelSet(node.address, addresses=[node.address])]
        sets.append(kin[0])
    kept = {
        name: group
        for each in kin
        for name, group in each.groups.items()
        if group.observer != node.address and state.time - group.time < GROUP_LASTS
    }
    kin[0].groups = kept | groups
    sets[:] = [each for each in sets if each not in kin[1:]]
