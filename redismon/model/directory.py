"""The nodes of a deployment, and which of them an address means."""

from collections.abc import Mapping

from redismon.facts.address import ip_of, is_loopback, join_address, split_address
from redismon.model.node import Node, Origin


class Directory:
    def __init__(
        self,
        nodes: dict[str, Node],
        *,
        discover: bool,
        address_map: Mapping[str, str],
        max_nodes: int,
    ) -> None:
        self.nodes = nodes
        self._discover = discover
        self._map = address_map
        self._mapped = set(address_map.values())
        self._max_nodes = max_nodes
        self._index: dict[str, Node] = {}
        self._now = 0.0
        # The addresses that some node has named in this round.
        self.mentioned: set[str] = set()
        self.turned_away = 0

    def begin_round(self, now: float) -> None:
        self._now = now
        self.mentioned = set()
        self.turned_away = 0
        nodes = self.nodes
        index = {alias: node for node in nodes.values() for alias in node.aliases}
        for node in nodes.values():
            index[node.address] = nodes.get(node.same_as or "", node)
        for node in nodes.values():
            for address in node.resolved:
                known = index.get(address)
                if known is None or known.only_heard_of:
                    index[address] = nodes.get(node.same_as or "", node)
        self._index = index

    def localise(self, address: str, reporter: Node) -> str:
        """A reported address as this monitor must spell it."""
        if self._map:
            host, port = split_address(address)
            if address in self._map:
                return self._map[address]
            if mapped := self._map.get(host):
                return mapped if split_address(mapped)[1] else join_address(mapped, port)
        if is_loopback(address) and not reached_over_loopback(reporter):
            # It means the reporter's machine, not ours.
            host = split_address((reporter.resolved or (reporter.address,))[0])[0]
            neighbour = self._index.get(join_address(host, split_address(address)[1]))
            if neighbour is not None and neighbour is not reporter:
                return neighbour.address
            return f"{address}@{split_address(reporter.address)[0]}"
        return address

    def find(self, address: str) -> Node | None:
        return self._index.get(address)

    def mention(
        self,
        address: str,
        reporter: Node,
        *,
        sentinel: bool = False,
        server_name: str | None = None,
        dial: bool = True,
    ) -> Node | None:
        """The node at a localised address, added if it is new. None past the cap."""
        node = self._index.get(address)
        if node is None:
            if len(self.nodes) >= self._max_nodes:
                self.turned_away += 1
                return None
            mapped = address in self._mapped or split_address(address)[0] in self._mapped
            origin = Origin(None, mapped, reached_over_loopback(reporter), sentinel, server_name)
            node = Node(address, self._now, origin, last_seen=self._now)
            node.unwatched = self._why_not_dialled(address, dial)
            self.nodes[address] = self._index[address] = node
        elif node.unwatched and dial:
            node.unwatched = self._why_not_dialled(address, dial)
        self.mentioned.add(node.address)
        return node

    def _why_not_dialled(self, address: str, dial: bool) -> str | None:
        if not self._discover:
            return "not a target, and discovery is off"
        if not split_address(address)[1] or "@" in address:
            return "a loopback address of another machine is never dialled; name it as a target"
        return None if dial else "not among the members that CLUSTER NODES gives"


def reached_over_loopback(node: Node) -> bool:
    address = node.resolved[0] if node.resolved else node.address
    if node.resolved and not ip_of(split_address(address)[0]):
        return False
    return is_loopback(address)
