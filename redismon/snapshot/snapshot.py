"""One deployment at one moment."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from msgspec import Struct

from redismon.facts.ancestry import Ancestry
from redismon.facts.cluster import Cluster
from redismon.facts.link import CAUGHT_UP
from redismon.facts.losses import Loss, Split
from redismon.facts.sample import Role
from redismon.facts.sentinel import Group, SentinelSet
from redismon.facts.unknown import lowest_if_unknown
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.voters import Voters

LONGEST_CHAIN = 64


class Snapshot(Struct, frozen=True, kw_only=True, dict=True):
    now: float
    tls: bool = False
    is_cache: bool = False  # lost keys are then no harm
    fresh_for: float = float("inf")  # seconds for which a sample is evidence that a stop is safe
    nodes: Mapping[str, Node] = {}  # every end of a link is here, polled or not
    links: Sequence[Link] = ()
    clusters: Sequence[Cluster] = ()
    sentinels: Sequence[SentinelSet] = ()
    ancestry: Ancestry = Ancestry()
    losses: Sequence[Loss] = ()
    splits: Sequence[Split] = ()
    voters: Mapping[str, Voters] = {}  # by the cluster's anchor
    # By node address:
    below: Mapping[str, Sequence[Link]] = {}
    above: Mapping[str, Link] = {}
    watched: Sequence[Node] = ()
    servers: Sequence[Node] = ()  # the watched nodes that hold data

    @cached_property
    def hosts(self) -> set[str]:
        return {node.host for node in self.watched if not node.only_heard_of}

    @cached_property
    def silent_hosts(self) -> set[str]:
        reached = (node for node in self.watched if not node.only_heard_of)
        return self.hosts - {node.host for node in reached if not node.is_silent}

    @cached_property
    def by_own_address(self) -> Mapping[str, Node]:
        return {node.own_address: node for node in self.watched if node.own_address}

    @cached_property
    def longest_chain(self) -> int:
        return max((len(list(self.path_up(link))) for link in self.links), default=1)

    @cached_property
    def servers_on(self) -> Counter[str]:
        """By host."""
        return Counter(node.host for node in self.watched)

    @cached_property
    def derived(self) -> dict[object, Any]:
        """For a costly answer that several rules need. A changed copy begins without any."""
        return {}

    def node_at(self, address: str) -> Node:
        """One of which nothing is known, if there is none."""
        return self.nodes.get(address) or Node(address=address)

    @cached_property
    def members(self) -> list[Node]:
        """With those that are never polled, but that a server has as its master or replica."""
        watched = set(self.watched)
        return [
            node
            for address, node in self.nodes.items()
            if node in watched or address in self.above or address in self.below or node.is_managed
        ]

    def links_below(self, address: str) -> Sequence[Link]:
        return self.below.get(address, ())

    def path_up(self, link: Link) -> Iterator[Link]:
        """The link and the hops above it, ending at the root master or where a cycle closes."""
        hop: Link | None = link
        for _ in range(LONGEST_CHAIN):
            if hop is None:
                return
            yield hop
            sample = self.nodes[hop.upstream].current
            hop = None if sample and sample.role == "master" else self.above.get(hop.upstream)
            if hop is link:
                return

    def root_of(self, link: Link) -> Node:
        *_, top = self.path_up(link)
        return self.nodes[top.upstream]

    def slowest_hop(self, link: Link) -> Link:
        """The one to blame for the link's lag behind its master."""
        path = list(self.path_up(link))
        broken = next((hop for hop in path if hop.state != "online"), None)
        return broken or max(path, key=lambda hop: lowest_if_unknown(hop.lag.seconds))

    def why_unread(self, node: Node) -> str | None:
        """Why there is no fresh sample of the node; None if there is one."""
        if node.current is None:
            return node.condition or "not polled yet"
        is_stale = node.waiting_for > CAUGHT_UP or self.now - node.current.time > self.fresh_for
        return "slow to answer" if is_stale else None

    def has_old_profile(self, node: Node) -> bool:
        """Of a server that never stops changing, a fresh one has to be good enough."""
        return node.old_profile_at is not None and self.now - node.old_profile_at > self.fresh_for

    def sentinel_views(self, address: str) -> Iterator[tuple[SentinelSet, tuple[Group, ...]]]:
        """The groups for which any Sentinel names this master, with those views first."""
        for sentinels in self.sentinels:
            for views in sentinels.views.values():
                ours = [view for view in views if sentinels.place_of(view.chosen) == address]
                if ours:
                    yield sentinels, (*ours, *(view for view in views if view not in ours))

    def working_replicas(self, address: str) -> int:
        return sum(link.working for link in self.links_below(address))

    def is_spare(self, node: Node) -> bool:
        """A standby that nothing depends on, since the master in use has a replica besides."""
        return node.standby_for is not None and self.working_replicas(node.standby_for) > 0

    def is_last_copy(self, link: Link) -> bool:
        """Whether the link leaves a master that has no other working replica."""
        upstream = self.nodes[link.upstream]
        if upstream.role == "replica" or upstream.is_replaced or not upstream.lists_every_replica:
            return False
        others = (other for other in self.links_below(link.upstream) if other is not link)
        return not any(other.may_be_working for other in others)

    def has_kept_lost_keys(self, link: Link) -> bool:
        """The replica has more keys because its upstream has lost as many, and sent no command."""
        keyspace, extra = self.nodes[link.upstream].history.keyspace, link.drift.extra_keys
        return extra > 0 and keyspace.largest_fall >= extra / 2

    def has_been_promoted(self, link: Link) -> bool:
        sample = self.nodes[link.replica].last_word
        return sample is not None and sample.role == "master"

    def role_of(self, node: Node) -> Role | None:
        """By its cluster, or by its own last word, or else by what its peers say of it."""
        if node.membership is not None:
            return "master" if node.membership.member.is_master else "replica"
        if node.role is not None:
            return node.role
        if node.address in self.above or node.sentinel_calls_it("slave"):
            return "replica"
        return "master" if node.address in self.below or node.sentinel_calls_it("master") else None

    def is_in_charge(self, node: Node) -> bool:
        """Whether it is a master that clients depend on, whether or not it answers."""
        return self.role_of(node) == "master" and not node.is_out_of_office

    def upstreams_on_host(self, node: Node) -> list[Node]:
        """The shards that share this one's machine, as far as addresses show."""
        roots = (self.nodes[address] for address in self.below if address not in self.above)
        shards = [root for root in roots if root.host == node.host]
        return shards if node in shards else [node]


def watched_nodes(snapshot: Snapshot) -> Iterable[Node]:
    return snapshot.watched


def servers(snapshot: Snapshot) -> Iterable[Node]:
    return snapshot.servers


def links(snapshot: Snapshot) -> Iterable[Link]:
    """Not those to a promoted node: what was true of it as a replica no longer is."""
    return [link for link in snapshot.links if not snapshot.has_been_promoted(link)]
