"""Pairs what replicas say of their upstream with what upstreams say of their replicas."""

from collections import defaultdict
from functools import cached_property

from redismon.facts.address import is_loopback
from redismon.facts.sample import ReplicaLine, Sample
from redismon.model.connections import assign_clients, note_reconnects
from redismon.model.directory import Directory
from redismon.model.link import Link
from redismon.model.node import Node
from redismon.model.view import Membership

Links = dict[tuple[str, str], Link]


class Matching:
    """One round. Sets each link's `own`, `line` and `client`, and adds and drops links."""

    def __init__(
        self, directory: Directory, links: Links, memberships: dict[str, Membership]
    ) -> None:
        self._directory = directory
        self._links = links
        self._memberships = memberships
        self._nodes = [node for node in directory.nodes.values() if not node.same_as]
        self._previous = {link.replica: link for link in links.values() if link.dialled}
        # Each upstream's lines, with the localised address and the node that is known there.
        self._lines: dict[str, list[tuple[ReplicaLine, str, Node | None]]] = {}
        self._listed_by: dict[str, Node] = {}
        self._followers: dict[str, list[Node]] = defaultdict(list)
        self._upstream: dict[str, Node] = {}

    def run(self) -> None:
        for node in self._nodes:
            if node.current and node.current.replicas:
                self._read_lines(node, node.current)
        for node in self._nodes:
            upstream = self._find_upstream(node)
            if upstream is not None:
                self._upstream[node.address] = upstream
                self._followers[upstream.address].append(node)
        were_listed = {link: link.line.state for link in self._links.values() if link.line}
        for link in self._links.values():
            link.own = link.line = link.client = None
            link.reconnected = False
        for address, upstream in self._upstream.items():
            self._follow(upstream, self._directory.nodes[address])
        for address in self._lines:
            self._match_lines(self._directory.nodes[address], were_listed)
        for key in [key for key, link in self._links.items() if self._is_obsolete(link)]:
            del self._links[key]

    @cached_property
    def _by_stream(self) -> dict[str | None, list[tuple[Node, Sample]]]:
        streams = defaultdict(list)
        for node in self._nodes:
            if node.current is not None:
                streams[node.current.info.master_replid].append((node, node.current))
        return streams

    def _read_lines(self, upstream: Node, state: Sample) -> None:
        lines = self._lines[upstream.address] = []
        for line in state.replicas:
            address = self._directory.localise(line.address, upstream)
            node = self._directory.find(address)
            if node is upstream:
                # Address translation has made a replica look like the upstream itself.
                address, node = f"{line.address}@replica", None
            elif node is not None and not node.only_heard_of:
                self._listed_by[node.address] = upstream
            lines.append((line, address, node))

    def _find_upstream(self, replica: Node) -> Node | None:
        directory, state = self._directory, replica.state
        by_cluster = self._cluster_master(replica)
        claim = state.master if state else None
        if state is None or (by_cluster and replica.current is None):
            return by_cluster
        if claim is None:
            return None
        address = directory.localise(claim, replica)
        found = directory.find(address)
        if found is replica:
            address, found = f"{claim}@upstream", None
        if found is not None and found.state and address not in found.aliases:
            return found
        connected = replica.current and (state.link_up or state.info.master_sync_in_progress)
        lister = self._listed_by.get(replica.address) if connected else None
        upstream = by_cluster or lister or (found if found and not found.only_heard_of else None)
        if upstream is None:
            previous = self._previous.get(replica.address)
            remembered = directory.nodes.get(previous.upstream) if previous else None
            if previous and previous.dialled == claim and remembered and remembered.state:
                return remembered
            # Guess only once the address itself has proved to be of no use.
            found = directory.mention(address, replica, dial=not state.info.cluster_enabled)
            if found is None or found.unwatched or found.failure:
                upstream = self._guess_upstream(replica, state, claim)
        return upstream or found

    def _cluster_master(self, replica: Node) -> Node | None:
        membership = self._memberships.get(replica.address)
        if membership is None or membership.member.master_id is None:
            return None
        address = membership.cluster.addresses.get(membership.member.master_id)
        return self._directory.nodes.get(address or "") if address != replica.address else None

    def _guess_upstream(self, replica: Node, state: Sample, claim: str) -> Node | None:
        """Behind a tunnel: the one node of the same stream that has a place for this replica."""
        fits = []
        for node, source in self._by_stream.get(state.info.master_replid, ()):
            if node is replica or source.master == claim:
                continue
            if self._listed_by.get(node.address) is replica:
                continue
            if state.link_up:
                fit = any(
                    line.port == state.info.tcp_port
                    and (known is None or known.only_heard_of)
                    and (is_loopback(claim) or is_loopback(line.address) or _tried(known))
                    for line, _, known in self._lines.get(node.address, ())
                )
            else:
                served = (source.info.sync_full or 0) + (source.info.sync_partial_ok or 0)
                fit = bool(state.info.master_replid) and served > len(source.replicas)
            if fit:
                fits.append(node)
        return fits[0] if len(fits) == 1 else None

    def _link(self, upstream: Node, replica: Node) -> Link:
        key = upstream.address, replica.address
        link = self._links.get(key)
        if link is None:
            link = self._links[key] = Link(*key)
        return link

    def _follow(self, upstream: Node, replica: Node) -> None:
        link = self._link(upstream, replica)
        link.own = replica.current
        claim = replica.state.master if replica.state else None
        if claim != link.dialled or (claim and link.via is None and link.state == "unknown"):
            link.dialled = claim
            port = upstream.state.info.tcp_port if upstream.state else None
            dialled_port = replica.state.info.master_port if replica.state else None
            indirect = claim != upstream.address and port and dialled_port != port
            link.via = claim if indirect else None

    def _match_lines(self, upstream: Node, were_listed: dict[Link, str]) -> None:
        source = upstream.current
        assert source is not None
        matched: dict[str, tuple[ReplicaLine, Node]] = {}
        loose = []
        for line, address, node in self._lines[upstream.address]:
            if (
                node is None
                or (node.only_heard_of and node.address not in self._memberships)
                or node.address in matched
            ):
                loose.append((line, address))
            else:
                matched[node.address] = line, node
        waiting = [
            node
            for node in self._followers.get(upstream.address, ())
            if node.address not in matched and not self._was_listed_as_itself(node, upstream)
        ]
        for line, address in self._pair_loose(upstream, loose, waiting, matched):
            # Managed clusters list internal addresses here, which must make no replicas.
            if upstream.address in self._memberships:
                continue
            node = self._directory.mention(address, upstream, dial=not source.info.cluster_enabled)
            if node is not None and node is not upstream:
                matched.setdefault(node.address, (line, node))

        links = []
        for line, node in matched.values():
            link = self._link(upstream, node)
            link.line, link.listed_as = line, line.address
            links.append(link)
        assign_clients(links, source)
        note_reconnects(links, source, were_listed)

    def _was_listed_as_itself(self, replica: Node, upstream: Node) -> bool:
        """Then a line with another address is another replica, such as its replacement."""
        listed_as = self._links[upstream.address, replica.address].listed_as
        directory = self._directory
        return bool(
            listed_as and directory.find(directory.localise(listed_as, upstream)) is replica
        )

    def _pair_loose(
        self,
        upstream: Node,
        loose: list[tuple[ReplicaLine, str]],
        waiting: list[Node],
        matched: dict[str, tuple[ReplicaLine, Node]],
    ) -> list[tuple[ReplicaLine, str]]:
        """Give followers the lines that show them under another address. Returns the rest."""
        clustered = upstream.address in self._memberships
        for node in sorted(waiting, key=lambda node: (node.current is not None, -_offset(node))):
            if not loose:
                break
            state = node.current
            if state is None:
                link = self._links.get((upstream.address, node.address))
                fits = [item for item in loose if link and item[0].address == link.listed_as]
                # Behind one translated address, the replicas that answer have the first claim.
                fits.sort(key=lambda item: item[0].offset or 0)
                del fits[max(len(fits) - self._rivals(link, waiting), 0) :]
                fits = fits or (loose if clustered and node.state is None else [])
            elif state.link_up or state.info.master_sync_in_progress:
                fits = [item for item in loose if item[0].port == state.info.tcp_port]
                fits = fits or (loose if state.link_up and len(loose) <= len(waiting) else [])
            else:
                continue
            if not fits:
                continue
            if len(fits) > len(waiting) and not clustered:
                # Some of these are other replicas, and dialling them tells which.
                for _, address in fits:
                    self._directory.mention(address, upstream)
            syncing = state is not None and not state.link_up
            best = (min if syncing else max)(fits, key=lambda item: item[0].offset or 0)
            if len(fits) > len(waiting) and not syncing:
                best = min(fits, key=lambda item: abs((item[0].offset or 0) - _offset(node)))
            loose.remove(best)
            matched[node.address] = best[0], node
        return loose

    def _rivals(self, link: Link | None, waiting: list[Node]) -> int:
        """How many connected followers were last listed under this link's address."""
        if link is None:
            return 0
        connected = (node for node in waiting if node.current and node.current.link_up)
        links = (self._links[link.upstream, node.address] for node in connected)
        return sum(other.listed_as == link.listed_as for other in links)

    def _is_obsolete(self, link: Link) -> bool:
        nodes = self._directory.nodes
        upstream, replica = nodes.get(link.upstream), nodes.get(link.replica)
        if upstream is None or replica is None or upstream.same_as or replica.same_as:
            return True
        follows = self._upstream.get(link.replica)
        if follows is upstream:
            return False
        if link.line is not None:
            return follows is not None and replica.current is not None
        if follows is not None or replica.address in self._listed_by:
            return True
        if replica.cluster_id is not None:
            return True  # promoted, or gone from the cluster
        if replica.current is not None:
            # It has become a master: lost to an upstream that goes on without it, else its heir.
            return upstream.current is None or upstream.role != "master"
        if replica.state is not None:
            return True
        lines = self._lines.get(link.upstream, ())
        return any(line.address == link.listed_as for line, _, _ in lines)


def _tried(node: Node | None) -> bool:
    return node is not None and node.failure is not None


def _offset(node: Node) -> int:
    return (node.state.offset if node.state else None) or 0
