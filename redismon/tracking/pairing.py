"""Pairs what replicas say of their upstream with what upstreams say of their replicas."""

from collections import defaultdict
from functools import cached_property

from redismon.facts.address import is_loopback
from redismon.facts.events import EventKind
from redismon.facts.sample import ReplicaLine, Sample
from redismon.facts.unknown import known, lowest_if_unknown
from redismon.tracking.connections import clients_of
from redismon.tracking.directory import Directory
from redismon.tracking.endpoint import Endpoint
from redismon.tracking.groups import Listings
from redismon.tracking.link import Links, TrackedLink
from redismon.tracking.pair import Pair

Listed = tuple[ReplicaLine, str]  # a slaveN line, and its localised address


class Pairing:
    """One round. Fills in each link's pair, and adds and drops links."""

    def __init__(self, directory: Directory, links: Links, listings: Listings) -> None:
        self._directory = directory
        self._links = links
        self._memberships = listings.memberships
        self._left_cluster = listings.left_cluster
        self._nodes = [node for node in directory.endpoints.values() if not node.same_as]
        pairs = [link.pair for link in links.values()]
        self._previous = {pair.replica: pair for pair in pairs if pair.connected_to}
        self._were_listed = {pair: pair.line.state for pair in pairs if pair.line}
        # Each upstream's lines, with the localised address and the node that is known there.
        self._lines: dict[str, list[tuple[ReplicaLine, str, Endpoint | None]]] = {}
        self._listed_by: dict[str, Endpoint] = {}
        self._in_a_line: set[str] = set()  # also those that are only heard of
        self._followers: dict[str, list[Endpoint]] = defaultdict(list)
        self._upstream: dict[str, Endpoint] = {}

    def run(self) -> None:
        for node in self._nodes:
            if node.current and node.current.replicas:
                self._read_lines(node, node.current)
        for node in self._nodes:
            upstream = self._find_upstream(node)
            if upstream is not None:
                self._upstream[node.address] = upstream
                self._followers[upstream.address].append(node)
        for link in self._links.values():
            pair = link.pair
            pair.replica_sample = pair.line = pair.client = None
            pair.reconnected = False
        for address, upstream in self._upstream.items():
            self._follow(upstream, self._directory.endpoints[address])
        for address in self._lines:
            self._match_lines(self._directory.endpoints[address])
        for key in [key for key, link in self._links.items() if self._is_obsolete(link)]:
            del self._links[key]

    @cached_property
    def _by_stream(self) -> dict[str | None, list[tuple[Endpoint, Sample]]]:
        streams = defaultdict(list)
        for node in self._nodes:
            if node.current is not None:
                streams[node.current.info.master_replid].append((node, node.current))
        return streams

    def _read_lines(self, upstream: Endpoint, sample: Sample) -> None:
        lines = self._lines[upstream.address] = []
        for line in sample.replicas:
            address = self._directory.localise(line.address, upstream)
            node = self._directory.find(address)
            if node is upstream:
                # Address translation has made a replica look like the upstream itself.
                address, node = f"{line.address}@replica", None
            elif node is not None and not node.only_heard_of:
                self._listed_by[node.address] = upstream
            lines.append((line, address, node))

    def _find_upstream(self, replica: Endpoint) -> Endpoint | None:
        directory, sample = self._directory, replica.sample
        by_cluster = self._cluster_master(replica)
        claim = sample.master if sample else None
        if sample is None or (by_cluster and replica.current is None):
            return by_cluster
        if claim is None:
            return None
        address = directory.localise(claim, replica)
        found = directory.find(address)
        if _follows_itself(sample, found is replica):
            return replica
        if found is replica:
            address, found = f"{claim}@upstream", None
        if found is not None and found.sample and address not in found.aliases:
            return found
        connected = replica.current and sample.is_syncing_or_up
        lister = self._listed_by.get(replica.address) if connected else None
        upstream = by_cluster or lister or (found if found and not found.only_heard_of else None)
        if upstream is None:
            previous = self._previous.get(replica.address)
            remembered = directory.endpoints.get(previous.upstream) if previous else None
            if previous and previous.connected_to == claim and remembered and remembered.sample:
                return remembered
            # Guess only once the address itself has proved to be of no use.
            found = directory.mention(address, replica, connect=not sample.info.cluster_enabled)
            if found is None or found.unwatched or found.failure:
                upstream = self._guess_upstream(replica, sample, claim)
        return upstream or found

    def _cluster_master(self, replica: Endpoint) -> Endpoint | None:
        membership = self._memberships.get(replica.address)
        if membership is None or membership.member.master_id is None:
            return None
        address = membership.cluster.addresses.get(membership.member.master_id)
        return self._directory.endpoints.get(address or "") if address != replica.address else None

    def _guess_upstream(self, replica: Endpoint, sample: Sample, claim: str) -> Endpoint | None:
        """Behind a tunnel: the one node of the same stream that has a place for this replica."""
        fits = []
        for node, source in self._by_stream.get(sample.info.master_replid, ()):
            if node is replica or source.master == claim:
                continue
            if self._listed_by.get(node.address) is replica:
                continue
            if sample.link_up:
                fit = any(
                    line.port == sample.info.tcp_port
                    and (listed is None or listed.only_heard_of)
                    and (is_loopback(claim) or is_loopback(line.address) or _tried(listed))
                    for line, _, listed in self._lines.get(node.address, ())
                )
            else:
                served = sum(known(source.info.sync_full, source.info.sync_partial_ok))
                fit = bool(sample.info.master_replid) and served > len(source.replicas)
            if fit:
                fits.append(node)
        return fits[0] if len(fits) == 1 else None

    def _link(self, upstream: Endpoint, replica: str) -> TrackedLink:
        key = upstream.address, replica
        link = self._links.get(key)
        if link is None:
            link = self._links[key] = TrackedLink(Pair(*key))
        return link

    def _follow(self, upstream: Endpoint, replica: Endpoint) -> None:
        link = self._link(upstream, replica.address)
        pair, sample, source = link.pair, replica.sample, upstream.sample
        pair.replica_sample = replica.current
        claim = sample.master if sample else None
        if claim and upstream.named and claim != upstream.address:
            self._directory.note_own_address(upstream, self._directory.localise(claim, replica))
        unsettled = claim and pair.via is None and link.progress.state == "unknown"
        if claim != pair.connected_to or unsettled:
            port = source.info.tcp_port if source else None
            ports = (port, upstream.server.settings.tls_port if upstream.server else None)
            other_port = sample and port and sample.info.master_port not in ports
            pair.connected_to = claim
            pair.via = claim if other_port and claim != upstream.address else None

    def _match_lines(self, upstream: Endpoint) -> None:
        source = upstream.current
        assert source is not None
        matched: dict[str, ReplicaLine] = {}
        loose = []
        for line, address, node in self._lines[upstream.address]:
            if (
                node is None
                or (node.only_heard_of and node.address not in self._memberships)
                or node.address in matched
            ):
                loose.append((line, address))
            else:
                matched[node.address] = line
        waiting = [
            node
            for node in self._followers.get(upstream.address, ())
            if node.address not in matched and not self._was_listed_as_itself(node, upstream)
        ]
        for line, address in self._pair_loose(upstream, loose, waiting, matched):
            # Managed clusters list internal addresses here, which must make no replicas.
            if upstream.address in self._memberships:
                continue
            node = self._directory.mention(
                address, upstream, connect=not source.info.cluster_enabled
            )
            if node is not None and node is not upstream:
                matched.setdefault(node.address, line)

        self._fill_in(upstream, source, matched)

    def _fill_in(self, upstream: Endpoint, source: Sample, lines: dict[str, ReplicaLine]) -> None:
        clients = clients_of(lines, source)
        self._in_a_line.update(lines)
        links = [self._link(upstream, replica) for replica in lines]
        connections = {link.pair.connection for link in links}
        for link in links:
            pair, progress = link.pair, link.progress
            pair.line = line = lines[pair.replica]
            pair.listed_as, pair.client = line.address, clients.get(pair.replica)
            replica = self._directory.endpoints[pair.replica]
            if replica.named and line.address != replica.address:
                listed = self._directory.localise(line.address, upstream)
                self._directory.note_own_address(replica, listed)
            if source.time <= progress.sampled_at:
                continue
            connection = f"{source.info.run_id} {pair.client.id}" if pair.client else None
            if connection and pair.connection:
                pair.reconnected = connection not in connections
            elif pair in self._were_listed:
                syncs_again = self._were_listed[pair] == "online" != line.state
                pair.reconnected = syncs_again or _has_restarted(upstream, progress.sampled_at)
            else:
                # While the upstream gave no answer, only the replica said that it was online.
                may_have_synced = _may_have_synced(upstream, link, links)
                has_stayed = progress.state == "online" and not may_have_synced
                is_back = progress.state != "unknown" and not has_stayed
                pair.reconnected = is_back or not progress.sampled_at
            pair.connection = connection

    def _was_listed_as_itself(self, replica: Endpoint, upstream: Endpoint) -> bool:
        """Then a line with another address is another replica, such as its replacement."""
        listed_as = self._links[upstream.address, replica.address].pair.listed_as
        directory = self._directory
        return bool(
            listed_as and directory.find(directory.localise(listed_as, upstream)) is replica
        )

    def _pair_loose(
        self,
        upstream: Endpoint,
        loose: list[Listed],
        waiting: list[Endpoint],
        matched: dict[str, ReplicaLine],
    ) -> list[Listed]:
        """Give followers the lines that show them under another address. Returns the rest."""
        clustered = upstream.address in self._memberships
        for node in sorted(waiting, key=lambda node: (node.current is not None, -_offset(node))):
            if not loose:
                break
            sample = node.current
            if sample is None:
                pair = self._links[upstream.address, node.address].pair
                fits = [item for item in loose if item[0].address == pair.listed_as]
                # Behind one translated address, the replicas that answer have the first claim.
                fits.sort(key=_acknowledged)
                del fits[max(len(fits) - self._rivals(pair, waiting), 0) :]
                fits = fits or (loose if clustered and node.sample is None else [])
            elif sample.is_syncing_or_up:
                fits = [item for item in loose if item[0].port == sample.info.tcp_port]
                fits = fits or (loose if sample.link_up and len(loose) <= len(waiting) else [])
            else:
                continue
            if not fits:
                continue
            if len(fits) > len(waiting) and not clustered:
                # Some of these are other replicas, and dialling them tells which.
                for _, address in fits:
                    self._directory.mention(address, upstream)
            syncing = sample is not None and not sample.link_up
            best = (min if syncing else max)(fits, key=_acknowledged)
            if len(fits) > len(waiting) and not syncing:
                best = min(fits, key=lambda item: abs(_acknowledged(item) - _offset(node)))
            loose.remove(best)
            matched[node.address] = best[0]
        return loose

    def _rivals(self, pair: Pair, waiting: list[Endpoint]) -> int:
        """How many connected followers were last listed under this link's address."""
        connected = (node for node in waiting if node.current and node.current.link_up)
        others = (self._links[pair.upstream, node.address].pair for node in connected)
        return sum(other.listed_as == pair.listed_as for other in others)

    def _is_obsolete(self, link: TrackedLink) -> bool:
        pair, endpoints = link.pair, self._directory.endpoints
        upstream, replica = endpoints.get(pair.upstream), endpoints.get(pair.replica)
        if upstream is None or replica is None or upstream.same_as or replica.same_as:
            return True
        follows = self._upstream.get(pair.replica)
        if follows is upstream:
            return False
        if pair.line is not None:
            return follows is not None and replica.current is not None
        if (
            follows is not None
            or pair.replica in self._listed_by
            or pair.replica in self._in_a_line
        ):
            return True
        if pair.replica in self._memberships or pair.replica in self._left_cluster:
            return True  # promoted, or gone from the cluster
        if replica.sample is not None:
            # It is a master now: the upstream's successor, unless that went on without it.
            seen_apart = upstream.current is not None or link.progress.last_known == "missing"
            return upstream.role != "master" or not seen_apart
        lines = self._lines.get(pair.upstream, ())
        return any(line.address == pair.listed_as for line, _, _ in lines)


def _follows_itself(sample: Sample, has_our_address: bool) -> bool:
    """Address translation can make any upstream look so. Only a replica sends NOMASTERLINK."""
    is_own_port = sample.info.master_port == sample.info.tcp_port
    looks_so = has_our_address or (is_own_port and is_loopback(sample.master or ""))
    return looks_so and not sample.link_up and bool(sample.info.errorstat_NOMASTERLINK)


def _has_restarted(upstream: Endpoint, since: float) -> bool:
    restarts = upstream.server.history.of_kind(EventKind.RESTARTED) if upstream.server else ()
    return bool(restarts) and restarts[-1].time > since


def _may_have_synced(upstream: Endpoint, link: TrackedLink, links: list[TrackedLink]) -> bool:
    """Each connection begins with a sync, full or partial. Links that were seen away had one."""
    server = upstream.server
    if server is None or server.new_syncs is None or server.sample.info.sync_partial_ok is None:
        return True
    others = (each.progress for each in links if each is not link)
    returns = sum(each.awaits_listing or each.state == "syncing" for each in others)
    return server.new_syncs.full + server.new_syncs.partial > returns


def _tried(node: Endpoint | None) -> bool:
    return node is not None and node.failure is not None


def _offset(node: Endpoint) -> float:
    return lowest_if_unknown(node.sample.offset if node.sample else None)


def _acknowledged(listed: Listed) -> float:
    return lowest_if_unknown(listed[0].offset)
