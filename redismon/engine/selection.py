"""Which nodes a question to the gate is about, in every deployment."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from redismon.engine.core import Core
from redismon.facts.address import UNIX_PREFIX, ip_of, split_address
from redismon.facts.planned import StopQuestion
from redismon.snapshot.node import Node


class Selected(NamedTuple):
    core: Core
    node: Node
    name: str  # one address for a server, even if its deployments know it by several


class Selection(NamedTuple):
    certain: list[Selected]
    possible: list[Selected]  # their zone is not known
    unknown_nodes: list[str]
    unknown_places: list[str]  # such as "the zone a"
    unread: list[str]  # the deployments that may have nodes anywhere

    @property
    def whole(self) -> list[Selected]:
        return self.certain + self.possible


def select(cores: Sequence[Core], question: StopQuestion) -> Selection:
    by_node = {name: _named(cores, name, question) for name in question.nodes}
    by_place = {
        f"on the host {host}": [*_on_host(cores, {host, *question.spellings.get(host, ())})]
        for host in question.hosts
    }
    by_place |= {f"in the zone {zone}": [*_in_zone(cores, zone)] for zone in question.zones}
    found = [each for matches in (*by_node.values(), *by_place.values()) for each in matches]
    certain = _in_every_deployment(cores, found)
    taken = {(core, node.address) for core, node, _ in certain}
    possible = [
        (core, node)
        for core, node in (_all_nodes(cores) if question.zones else ())
        if node.zone is None and not node.has_stopped and (core, node.address) not in taken
    ]
    is_read = {core for core, node in _all_nodes(cores if by_place else ()) if node.sample}
    return Selection(
        certain,
        [Selected(core, node, node.address) for core, node in possible],
        [name for name, matches in by_node.items() if not matches],
        [place for place, matches in by_place.items() if not matches],
        [core.deployment.name for core in cores if by_place and core not in is_read],
    )


def find_node(core: Core, name: str) -> Node | None:
    """By an address, or by the run id of its server, which is the same at every address."""
    if ":" in name:
        return core.find(name)
    nodes = core.snapshot.nodes.values()
    address = next((node.address for node in nodes if run_id_of(node) == name), None)
    return core.find(address) if address else None


def run_id_of(node: Node) -> str | None:
    return node.sample.info.run_id if node.sample else None


def _named(cores: Sequence[Core], name: str, question: StopQuestion) -> list[tuple[Core, Node]]:
    """The node at this address, or else the one server that its host name leads to."""
    if found := [(core, node) for core in cores if (node := find_node(core, name))]:
        return found
    spellings = question.spellings.get(name, ())
    found = [(core, node) for core in cores for each in spellings if (node := core.find(each))]
    return found if len({run_id_of(node) or node.address for _, node in found}) == 1 else []


def _all_nodes(cores: Sequence[Core]) -> Iterator[tuple[Core, Node]]:
    return ((core, node) for core in cores for node in core.snapshot.members)


def _on_host(cores: Sequence[Core], names: set[str]) -> Iterator[tuple[Core, Node]]:
    names = set(map(_plain, names))
    # The polls' own lookups count too, since that of the question may have failed.
    endpoints = [each for core in cores for each in core.memory.tracked.endpoints.values()]
    names |= {_host_of(ip) for e in endpoints if _host_of(e.address) in names for ip in e.resolved}
    for core, node in _all_nodes(cores):
        if not names.isdisjoint(hosts_of(core, node)):
            yield core, node


def hosts_of(core: Core, node: Node) -> set[str]:
    """Every name and IP address that is known to lead to it."""
    endpoint = core.memory.tracked.endpoints.get(node.address)
    addresses = (*endpoint.addresses, *endpoint.real_hosts) if endpoint else (node.address,)
    return set(map(_host_of, addresses))


def _host_of(address: str) -> str:
    if address.startswith(UNIX_PREFIX):
        return "localhost"
    if ip_of(address) or "@" in address:  # another machine's loopback is followed by that machine
        return _plain(address.rpartition("@")[2])
    return _plain(split_address(address)[0])


def _plain(host: str) -> str:
    return str(ip_of(host) or host.lower().removesuffix("."))


def _in_zone(cores: Sequence[Core], zone: str) -> Iterator[tuple[Core, Node]]:
    for core, node in _all_nodes(cores):
        if node.zone is not None and node.zone.casefold() == zone.casefold():
            yield core, node


def _in_every_deployment(cores: Sequence[Core], found: list[tuple[Core, Node]]) -> list[Selected]:
    """Each node once, and also where another deployment knows its server by another address."""
    names: dict[str, str] = {}  # by run id
    selected: dict[tuple[str, str], Selected] = {}
    for core, node in sorted(found, key=lambda each: each[1].address):
        name = names.setdefault(run_id_of(node) or node.address, node.address)
        selected[core.deployment.name, node.address] = Selected(core, node, name)
    for core, node in _all_nodes(cores if len(cores) > 1 else ()):
        if same := names.get(run_id_of(node) or ""):
            selected[core.deployment.name, node.address] = Selected(core, node, same)
    return [selected[key] for key in sorted(selected)]
