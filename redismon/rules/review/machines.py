"""Which nodes are on one machine, and which may be. Each pod has an address of its own."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from redismon.snapshot.node import Node


class Placement(NamedTuple):
    hosts: Set[str]  # the names and IP addresses that lead to a node
    machine: str | None = None  # by the inventory


class Machine(NamedTuple):
    name: str
    nodes: list[Node]
    signs: Mapping[str, object]  # all that is on one machine agrees on each of these

    def may_be(self, other: "Machine") -> bool:
        return all(other.signs.get(name, sign) == sign for name, sign in self.signs.items())


def machines_of(nodes: Sequence[Node], placements: Mapping[str, Placement]) -> list[Machine]:
    """As far as is known. Two of them may still be the same."""
    at_host: dict[str, list[Node]] = defaultdict(list)
    for node in nodes:
        for host in placements[node.address].hosts:
            at_host[host].append(node)
    named: dict[str, list[Node]] = defaultdict(list)
    unnamed: dict[tuple[Node, ...], str] = {}
    for node in nodes:
        hosts, machine = placements[node.address]
        beside = (placements[each.address].machine for host in hosts for each in at_host[host])
        # A Sentinel beside a server in its pod is seldom in the inventory.
        names = {machine} if machine else set(filter(None, beside))
        for name in names:
            named[name].append(node)
        for host in sorted(hosts, key=lambda host: (host != node.host, host)) if not names else ():
            unnamed.setdefault(tuple(at_host[host]), host)
    found = [Machine(name, own, {"name": name, **_signs(own)}) for name, own in named.items()]
    found += (Machine(host, [*own], _signs(own)) for own, host in unnamed.items())
    return sorted(found, key=lambda each: each.name)


def _signs(nodes: Sequence[Node]) -> dict[str, object]:
    """A container reports the memory of its machine, and not its own limit."""
    seen: dict[str, Set[object]] = {
        "zone": {node.zone.casefold() for node in nodes if node.zone},
        "memory": {n.current.info.total_system_memory for n in nodes if n.current} - {None, 0},
    }
    return {name: next(iter(values)) for name, values in seen.items() if len(values) == 1}
