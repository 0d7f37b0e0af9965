"""Adds the nodes that clusters and Sentinels list, and forgets those that have left."""

from redismon.config.schema import Discovery
from redismon.engine.memory import Memory
from redismon.facts.sentinel import Instance
from redismon.model.directory import Directory
from redismon.model.link import Link
from redismon.model.node import Node
from redismon.model.view import Membership, View

JOINS_WITHIN = 1.0  # slack for a newcomer that is first seen in the round of the last sighting


def cluster_memberships(memory: Memory, directory: Directory) -> dict[str, Membership]:
    memberships = {}
    for cluster in memory.clusters:
        observers = (directory.nodes.get(view.observer) for view in reversed(cluster.views))
        reporter = next(filter(None, observers), None)
        known, cluster.addresses = cluster.addresses, {}
        # Where a failed member's address has gone to another member, the living one has it.
        for member in sorted(cluster.members.values(), key=lambda m: m.id in cluster.failed):
            if member.address is None or reporter is None:
                node = directory.nodes.get(known.get(member.id, ""))
            else:
                address = directory.localise(member.address, reporter)
                node = directory.mention(address, reporter, server_name=member.hostname)
            if node is not None and node.address not in memberships:
                node.cluster_id = member.id
                cluster.addresses[member.id] = node.address
                memberships[node.address] = Membership(cluster, member)
    memory.clusters = [cluster for cluster in memory.clusters if cluster.addresses]
    return memberships


def sentinel_listings(memory: Memory, directory: Directory) -> dict[str, Instance]:
    says: dict[str, Instance] = {}
    still_retired = set()
    for sentinels in memory.sentinels:
        addresses: dict[str, None] = {}
        for group in sentinels.groups.values():
            reporter = directory.nodes.get(group.observer)
            if reporter is None:
                continue
            addresses[reporter.same_as or reporter.address] = None
            directory.mentioned.add(reporter.address)
            peers = group.peers or ()
            for instance in (group.master, *group.replicas, *peers):
                address = directory.localise(instance.address, reporter)
                if address in memory.retired and instance.is_down:
                    still_retired.add(address)
                elif node := directory.mention(address, reporter, sentinel=instance in peers):
                    says[node.address] = instance
                    if instance in peers:
                        addresses[node.address] = None
        sentinels.addresses = list(addresses)
    memory.retired = still_retired
    memory.sentinels = [sentinels for sentinels in memory.sentinels if sentinels.addresses]
    return says


class Leavers:
    """One round's decision on which discovered nodes and which links to forget."""

    def __init__(self, view: View, memory: Memory, mentioned: set[str], settings: Discovery):
        self._view = view
        self._memory = memory
        self._mentioned = mentioned
        self._settings = settings
        self._pooled = {address for pool in memory.pools.values() for address in pool}

    def links(self) -> list[Link]:
        return [link for link in self._view.links if link.state == "missing" and self._ended(link)]

    def _ended(self, link: Link) -> bool:
        replica = self._view.nodes[link.replica]
        missing_for = self._view.now - link.state_since
        if replica.current is not None:
            return missing_for > self._settings.forget_after
        return replica.state is None and missing_for > self._settings.forget_lost_after

    def nodes(self) -> list[str]:
        gone = []
        for node in self._memory.nodes.values():
            if node.same_as:
                if node.origin.target and not node.named and node.address not in self._pooled:
                    gone.append(node.address)
                continue
            links = self._links_of(node)
            online = [link for link in links if link.working]
            if online:
                node.last_seen = self._view.now
                node.neighbours = tuple(_other_end(link, node) for link in online)
            if not node.named and node.address not in self._pooled and self._has_left(node, links):
                gone.append(node.address)
        return gone

    def _links_of(self, node: Node) -> list[Link]:
        above = self._view.above.get(node.address)
        below = self._view.links_below(node.address)
        return [above, *below] if above else below

    def _has_left(self, node: Node, links: list[Link]) -> bool:
        view = self._view
        listed = node.address in self._mentioned
        if node.current is not None:
            return self._stands_alone(node, bool(links) or listed)
        if node.state is None and not links and not node.neighbours:
            return not listed and (node.origin.target is None or node.failure is not None)
        if node.failure is None and not node.unwatched:
            return False
        if view.left_cluster(node) or (node.role == "sentinel" and not listed):
            return True
        if node.address in view.memberships or any(link.line or link.own for link in links):
            return False
        if node.state is None and not links and not listed:
            return True
        if self._is_replaced(node):
            self._memory.retired.add(node.address)
            return True
        return not listed and view.now - node.last_seen > self._settings.forget_lost_after

    def _stands_alone(self, node: Node, attached: bool) -> bool:
        """It answers, but has no part in the deployment any more."""
        view = self._view
        parent = node.state.parent_replid if node.state else None
        sole_heir = parent is not None and parent not in view.masters
        wrote_at = node.history.wrote_at
        in_use = wrote_at is not None and view.now - wrote_at < self._settings.forget_after
        if attached or ((sole_heir or in_use) and not view.left_cluster(node)):
            node.alone_since = None
            return False
        node.alone_since = node.alone_since or view.now
        return view.now - node.alone_since > self._settings.forget_after

    def _is_replaced(self, node: Node) -> bool:
        """Whether a newcomer has joined its neighbours since it was last seen."""
        view = self._view
        for address in node.neighbours:
            neighbour = view.nodes.get(address)
            for link in self._links_of(neighbour) if neighbour else ():
                newcomer = view.nodes[link.replica if link.upstream == address else link.upstream]
                is_new = newcomer.first_seen > max(
                    node.last_seen - JOINS_WITHIN, node.first_seen + JOINS_WITHIN
                )
                if link.working and is_new and not newcomer.replaced_another:
                    newcomer.replaced_another = True
                    return True
        return not node.neighbours and self._is_replaced_in_pool(node)

    def _is_replaced_in_pool(self, node: Node) -> bool:
        """For a server without links: whether its name has gained an address that answers."""
        for address in self._memory.pools.get(node.origin.target or "", ()):
            newcomer = self._view.nodes.get(address)
            if newcomer is None or newcomer.current is None or newcomer.replaced_another:
                continue
            if newcomer.first_seen > max(node.last_seen - JOINS_WITHIN, node.first_seen):
                newcomer.replaced_another = True
                return True
        return False


def _other_end(link: Link, node: Node) -> str:
    return link.upstream if link.replica == node.address else link.replica
