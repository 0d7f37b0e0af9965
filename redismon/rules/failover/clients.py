"""Whether a successor would serve the clients that its master has now."""

from collections.abc import Iterable, Iterator

from redismon.facts.address import split_address
from redismon.facts.clients import NEARLY_FULL
from redismon.facts.numbers import amount
from redismon.facts.profile import ABSENT, Difference, Section
from redismon.facts.unknown import above, known
from redismon.report.units import format_bytes, plural
from redismon.rules.failover.logins import locked_out, users_may_differ
from redismon.rules.failover.obstacles import Kind, Obstacle
from redismon.rules.failover.workload import in_use, may_be_held_open
from redismon.rules.wording import command_name
from redismon.snapshot.node import Node
from redismon.snapshot.roots import nodes_below
from redismon.snapshot.snapshot import Snapshot

_KEYSPACE_EVENTS = "notify-keyspace-events"
_ALL_EVENTS = "g$lshzxetd"  # what the flag A stands for
_ANNOUNCED = (
    *("cluster-announce-ip", "cluster-announce-port"),
    *("cluster-announce-client-ipv4", "cluster-announce-client-port"),
)
_PART_OF_THE_ENGINE = ("lua", "vectorset")  # modules; their commands are checked like others
# Each limit closes the connection of a client that passes it. INFO shows what the clients need.
_CLIENT_LIMITS = {
    "client-query-buffer-limit": "client_recent_max_input_buffer",
    "proto-max-bulk-len": "client_recent_max_input_buffer",
    "client-output-buffer-limit normal": "client_recent_max_output_buffer",
    "maxmemory-clients": "mem_clients_normal",
}


def needs_a_client_list(master: Node, snapshot: Snapshot) -> bool:
    """Who is connected matters only where some replica may not serve everyone."""
    for replica in nodes_below(master, snapshot):
        differences = master.profile.differences(replica.profile)
        if any(map(_depends_on_the_clients, differences)):
            return True
        has_own_user_for_sentinel = master.sentinel_says and len(replica.profile.users or ()) > 1
        if users_may_differ(master, replica) or (has_own_user_for_sentinel and not master.survey):
            return True
    return False


def depends_on_the_workload(master: Node, snapshot: Snapshot) -> bool:
    """Whether a replica could take over can then change with any command or client."""
    replicas = nodes_below(master, snapshot)
    differences = (each for node in replicas for each in master.profile.differences(node.profile))
    return needs_a_client_list(master, snapshot) or any(
        each.section is not Section.SETTINGS or each.key.startswith("maxmemory")
        for each in differences
    )


def _depends_on_the_clients(difference: Difference) -> bool:
    return difference.section is Section.USERS or difference.key in ("databases", _KEYSPACE_EVENTS)


def unserved(successor: Node, master: Node, links: int) -> Iterator[Obstacle]:
    yield from locked_out(successor, master)
    yield from _connections(successor, master, links)
    for each in master.profile.differences(successor.profile):
        if each.section is Section.MODULES and each.theirs == ABSENT:
            yield from _module(each.key, successor, master)
        elif each.section is Section.COMMANDS and each.theirs == ABSENT:
            yield from _command(each.key, successor, master)
        elif each.section is Section.SETTINGS:
            yield from _setting(each.key, each.ours, each.theirs, successor, master)


def _connections(successor: Node, master: Node, links: int) -> Iterator[Obstacle]:
    limit = amount(successor.profile.settings.get("maxclients"))
    present_limit = amount(master.profile.settings.get("maxclients"))
    clients, readers = (n.sample and n.sample.info.connected_clients for n in (master, successor))
    if limit is None or not clients:
        return
    # Sentinels, redismon and the link itself are connected to both already.
    shared = 2 + 2 * (master.sentinel_count or 3 * (master.sentinel_says is not None))
    peers = 2 * (len(master.membership.cluster.members) - 1) if master.membership else 0
    # A cluster's clients keep a connection to every node, so its readers are the same clients.
    others = max((readers or 0) - (clients if master.membership else shared), 0)
    needed = clients + others + links + peers
    is_full_already = present_limit == limit and clients >= NEARLY_FULL * limit
    if needed > limit and not is_full_already:
        yield Obstacle(
            Kind.CLIENTS,
            f"{successor.address} has a maxclients of {limit:,}, and as a master it would need "
            f"about {plural(needed, 'connection')}",
            f"Raise maxclients on {successor.address}.",
        )


def _module(name: str, successor: Node, master: Node) -> Iterator[Obstacle]:
    if name not in _PART_OF_THE_ENGINE:
        yield Obstacle(
            Kind.CLIENTS,
            f"{successor.address} does not have the module {name}, which {master.address} has, "
            "so its commands and data types would fail",
            f"Load the module {name} on {successor.address}.",
        )


def _command(name: str, successor: Node, master: Node) -> Iterator[Obstacle]:
    def has_it(commands: Iterable[str]) -> bool:
        return any(each.partition("|")[0] == name for each in commands)

    is_in_use = has_it(in_use(master))
    if is_in_use or has_it(may_be_held_open(master)):
        yield Obstacle(
            Kind.CLIENTS if is_in_use else Kind.UNREAD,
            f"{successor.address} does not have the command {command_name(name)}, which clients "
            f"of {master.address} {'use' if is_in_use else 'have used'}",
            f"Give {successor.address} the same version, modules and rename-command lines as "
            f"{master.address}.",
        )


def _announces_elsewhere(name: str, ours: str, theirs: str, successor: Node) -> bool:
    """Unlike the master, it sends clients somewhere that redismon has not reached it."""
    if name not in _ANNOUNCED or ours not in ("", "0") or successor.membership is None:
        return False
    host, port = split_address(successor.address)
    return theirs not in ("", "0", host, successor.host, str(port))


def _setting(
    name: str, ours: str, theirs: str, successor: Node, master: Node
) -> Iterator[Obstacle]:
    remedy = f"Give {successor.address} the same {name} as {master.address}."
    if _announces_elsewhere(name, ours, theirs, successor):
        reason = f'only {successor.address} has a {name}, "{theirs}", so clients may not find it'
        yield Obstacle(Kind.UNREAD, reason, f"Correct or remove {name} on {successor.address}.")
    if effect := _effect_on_clients(name, ours, theirs, master):
        values = f'"{theirs}" on {successor.address} and "{ours}" on {master.address}'
        yield Obstacle(Kind.CLIENTS, f"{name} is {values}, so {effect}", remedy)
    if name == "databases" and _has_keys_from(theirs, master):
        reason = f"{successor.address} has too few databases for the keys of {master.address}"
        yield Obstacle(Kind.DATA, reason, remedy)


def _effect_on_clients(name: str, ours: str, theirs: str, master: Node) -> str | None:
    survey, sample = master.survey, master.sample
    if name == "databases":
        used = (*(survey.databases if survey else ()), *((sample and sample.databases) or ()))
        missing = [number for number in used if not above(amount(theirs), number)]
        return f"database {max(missing)}, which is in use, would be missing" if missing else None
    if name in ("port", "tls-port") and theirs == "0":
        return f"{'TLS' if name == 'tls-port' else 'plain-text'} clients could not connect"
    if name == "tls-auth-clients" and theirs == "yes":
        serves_tls = master.profile.settings.get("tls-port", "0") != "0"
        return "clients without a certificate could not connect" if serves_tls else None
    if name == _KEYSPACE_EVENTS and (survey is None or survey.subscribers):
        sent, would_send = (set(flags.replace("A", _ALL_EVENTS)) for flags in (ours, theirs))
        is_on = not sent.isdisjoint("KE")
        return "subscribers would miss keyspace events" if is_on and sent - would_send else None
    if name in _CLIENT_LIMITS and sample is not None:
        limit, needed = amount(theirs.partition(" ")[0]), getattr(sample.info, _CLIENT_LIMITS[name])
        if limit and above(needed, limit) and not above(needed, _or_no_limit(ours)):
            return f"clients that now use {format_bytes(needed)} would be disconnected"
    return None


def _or_no_limit(text: str) -> float:
    return amount(text.partition(" ")[0]) or float("inf")


def _has_keys_from(first: str, master: Node) -> bool:
    numbers = (master.sample and master.sample.databases) or ()
    return any(number >= known(amount(first), 0)[0] for number in numbers)
