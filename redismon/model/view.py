"""One deployment at one moment: all that a rule may look at."""

from collections.abc import Iterable, Iterator

from msgspec import Struct, field

from redismon.facts.address import split_address
from redismon.facts.cluster import Cluster, Member
from redismon.facts.sentinel import Instance, SentinelSet
from redismon.model.lineage import Lineage
from redismon.model.link import Link
from redismon.model.node import Node

LONGEST_CHAIN = 64


class Membership(Struct, frozen=True, gc=False):
    cluster: Cluster
    member: Member

    @property
    def failed(self) -> bool:
        return self.member.id in self.cluster.failed


class View(Struct):
    now: float
    one_shot: bool = False
    tls: bool = False
    stale_after: float = float("inf")  # seconds for which a sample stays current
    # Every end of a link is here, polled or not.
    nodes: dict[str, Node] = {}
    links: list[Link] = []
    clusters: list[Cluster] = []
    sentinels: list[SentinelSet] = []
    lineage: Lineage = field(default_factory=Lineage)
    # By node address:
    below: dict[str, list[Link]] = {}
    above: dict[str, Link] = {}
    memberships: dict[str, Membership] = {}
    sentinel_says: dict[str, Instance] = {}
    # Masters that answer, by their stream; and, even if slow, by the one that they took over from.
    masters: dict[str, Node] = {}
    heirs: dict[str, list[Node]] = {}
    watched: list[Node] = []
    servers: list[Node] = []  # the watched nodes that hold data

    _by_host: dict[str, list[Node]] = {}

    def index(self) -> None:
        for link in self.links:
            self.below.setdefault(link.upstream, []).append(link)
            if link.own is not None or link.replica not in self.above:
                self.above[link.replica] = link
        self.watched = [node for node in self.nodes.values() if self._is_watched(node)]
        self.servers = [node for node in self.watched if node.role != "sentinel"]
        for node in self.servers:
            state = node.last_word
            if state and state.role == "master" and not self.left_cluster(node):
                if node.current and state.info.master_replid:
                    self.masters[state.info.master_replid] = node
                if parent := state.parent_replid:
                    self.heirs.setdefault(parent, []).append(node)

    def _is_watched(self, node: Node) -> bool:
        """An address that never answered counts only while something is known to be there."""
        if node.unwatched or not node.only_heard_of:
            return not node.unwatched
        known = self.above, self.below, self.memberships, self.sentinel_says
        return any(node.address in each for each in known)

    def links_below(self, address: str) -> list[Link]:
        return self.below.get(address) or []

    def path_up(self, link: Link) -> Iterator[Link]:
        """The link and the hops above it, ending at the root master or where a cycle closes."""
        hop: Link | None = link
        for _ in range(LONGEST_CHAIN):
            if hop is None:
                return
            yield hop
            state = self.nodes[hop.upstream].current
            hop = None if state and state.role == "master" else self.above.get(hop.upstream)
            if hop is link:
                return

    def root_of(self, link: Link) -> Node:
        *_, top = self.path_up(link)
        return self.nodes[top.upstream]

    def is_last_copy(self, link: Link) -> bool:
        """Whether the link leaves a master that has no other working replica."""
        if self.nodes[link.upstream].role == "replica":
            return False
        return not any(
            other is not link and other.working for other in self.links_below(link.upstream)
        )

    def successor(self, node: Node) -> Node | None:
        """The master that took over from this one."""
        stream = node.state.info.master_replid if node.state else None
        heirs = self.heirs.get(stream or "") or []
        return next((heir for heir in heirs if heir is not node), None)

    def upstreams_on_host(self, node: Node) -> list[Node]:
        """The shards that share this one's machine, as far as addresses show."""
        if not self._by_host:
            for address in self.below.keys() - self.above.keys():
                self._by_host.setdefault(_host(self.nodes[address]), []).append(self.nodes[address])
        return [node] if node.address in self.above else self._by_host.get(_host(node)) or [node]

    def declared_dead(self, node: Node) -> bool:
        """By its cluster or by Sentinel, which both wait out a quick restart first."""
        membership, says = self.memberships.get(node.address), self.sentinel_says.get(node.address)
        return bool((membership and membership.failed) or (says and says.is_down))

    def node_of(self, instance: Instance) -> Node | None:
        listed = (address for address, says in self.sentinel_says.items() if says == instance)
        return self.nodes.get(next(listed, ""))

    def left_cluster(self, node: Node) -> bool:
        return node.cluster_id is not None and node.address not in self.memberships


def _host(node: Node) -> str:
    return split_address(node.resolved[0] if node.resolved else node.address)[0]


def watched_nodes(view: View) -> Iterable[Node]:
    return view.watched


def servers(view: View) -> Iterable[Node]:
    return view.servers


def links(view: View) -> Iterable[Link]:
    return view.links
