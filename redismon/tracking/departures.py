"""Decides which discovered nodes have left the deployment, and which links have ended."""

from msgspec import Struct

from redismon.facts.unknown import above, known
from redismon.tracking.directory import Directory
from redismon.tracking.endpoint import Endpoint
from redismon.tracking.link import TrackedLink
from redismon.tracking.round import Round

JOINS_WITHIN = 1.0  # slack for a newcomer that is first seen in the round of the last sighting


class Presence(Struct):
    """One node's part in the deployment."""

    linked_at: float | None = None  # when it last had a working link, at either end
    neighbours: tuple[str, ...] = ()  # at that time
    alone_since: float | None = None
    replaced_another: bool = False
    had_copy: bool = False  # a working replica, whose loss nobody has accepted since
    replicas: tuple[str, ...] = ()  # the last that worked
    uncopied_since: float | None = None

    def rename(self, old: str, new: str) -> None:
        self.neighbours = tuple(new if each == old else each for each in self.neighbours)
        self.replicas = tuple(new if each == old else each for each in self.replicas)


class Departures:
    """One round."""

    def __init__(
        self,
        presences: dict[str, Presence],
        present: Round,
        directory: Directory,
        forget_after: float,
        forget_lost_after: float,
    ) -> None:
        self._presences, self._present, self._directory = presences, present, directory
        self._forget_after, self._forget_lost_after = forget_after, forget_lost_after
        self._pooled = {address for pool in directory.pools.values() for address in pool}
        self.replaced: set[str] = set()
        self._retired: set[str] = set()
        for address in presences.keys() - present.endpoints.keys():
            del presences[address]
        for address in present.endpoints:
            self._note_links(address)

    def _note_links(self, address: str) -> None:
        presence = self._presences.get(address) or self._presences.setdefault(address, Presence())
        wiring, now = self._present.wiring, self._present.now
        working = [link.pair for link in wiring.around(address) if link.progress.working]
        if working:
            presence.linked_at = now
            presence.neighbours = tuple(
                pair.upstream if pair.replica == address else pair.replica for pair in working
            )
        below = wiring.below.get(address, ())
        if replicas := tuple(link.pair.replica for link in below if link.progress.working):
            presence.had_copy, presence.replicas, presence.uncopied_since = True, replicas, None
        elif not below and not self._was_deserted(address):
            presence.had_copy, presence.replicas, presence.uncopied_since = False, (), None
        elif presence.had_copy and all(link.progress.state != "unknown" for link in below):
            presence.uncopied_since = presence.uncopied_since or now

    def _was_deserted(self, address: str) -> bool:
        """Its replicas follow the master of other data now, and nobody has relieved it."""
        present, replicas = self._present, self._presences[address].replicas
        if not replicas or present.endpoints[address].role != "master":
            return False
        is_relieved = address in present.leaders.successors or address in present.leaders.replaced
        in_a_cluster = address in present.listings.memberships
        return not (is_relieved or in_a_cluster) and any(
            r in present.wiring.above for r in replicas
        )

    def retire(self, addresses: set[str]) -> None:
        """An operator has said that they are gone on purpose."""
        self._retired = addresses
        for presence in self._presences.values() if addresses else ():
            presence.replicas = tuple(each for each in presence.replicas if each not in addresses)
            if not presence.replicas:
                presence.had_copy, presence.uncopied_since = False, None

    def has_ended(self, link: TrackedLink) -> bool:
        if link.progress.state != "missing":
            return False
        if link.pair.replica in self._retired:
            return True
        if self._is_missed(link):
            return False
        replica = self._present.endpoints[link.pair.replica]
        missing_for = self._present.watched_since(link.progress.state_since)
        if replica.current is not None:
            return missing_for > self._forget_after
        return replica.server is None and missing_for > self._forget_lost_after

    def _is_missed(self, link: TrackedLink) -> bool:
        """Whether it leaves a master with no stand-in. No timer ends such a link."""
        present, (address, replica) = self._present, link.pair.key
        upstream = present.endpoints[address]
        is_in_charge = upstream.role == "master" and address not in present.leaders.replaced
        if not is_in_charge or upstream.server is None or link.progress.online_at is None:
            return False
        if address in present.leaders.successors:
            # After a migration the writes go to the successor.
            cut_over = link.progress.state_since + self._forget_after / 2
            if not above(upstream.server.history.wrote_at, cut_over):
                return False
        others = (
            each.pair.replica for each in present.wiring.below[address] if each.progress.working
        )
        return not any(self._can_stand_in(each, replica) for each in others)

    def _can_stand_in(self, newcomer: str, lost: str) -> bool:
        """A replica that may never be promoted does not replace one that could be."""
        new, old = (self._present.endpoints[address] for address in (newcomer, lost))
        if new.sample is None:
            return bool(new.unwatched or new.failure)  # otherwise its first poll will tell
        was_barred = old.sample is not None and old.sample.info.slave_priority == 0
        return was_barred or new.sample.info.slave_priority != 0

    def has_left(self, endpoint: Endpoint) -> bool:
        address, present = endpoint.address, self._present
        if endpoint.named or address in self._pooled:
            return False
        if endpoint.same_as:
            return endpoint.origin.target is not None
        if address in self._retired and not self._replicates(address):
            self.replaced.add(address)
            return True
        links, listed = present.wiring.around(address), address in self._directory.mentioned
        if endpoint.current is not None:
            return self._stands_alone(endpoint, bool(links) or listed)
        never_seen = endpoint.server is None and not links
        if never_seen and not self._presences[address].neighbours:
            return not listed and (endpoint.origin.target is None or endpoint.failure is not None)
        if endpoint.failure is None and not endpoint.unwatched:
            return False
        if address in present.listings.left_cluster or (endpoint.role == "sentinel" and not listed):
            return True
        is_spoken_of = any(link.pair.line or link.pair.replica_sample for link in links)
        if address in present.listings.memberships or is_spoken_of:
            return False
        if never_seen and not listed:
            return True
        if self._is_replaced(endpoint):
            self.replaced.add(address)
            return True
        is_missed = any(link.pair.replica == address and self._is_missed(link) for link in links)
        is_long_gone = present.watched_since(self._last_seen(endpoint)) > self._forget_lost_after
        return is_long_gone and not listed and not is_missed

    def _replicates(self, address: str) -> bool:
        return any(link.progress.working for link in self._present.wiring.around(address))

    def _last_seen(self, endpoint: Endpoint) -> float:
        answered_at = endpoint.sample.time if endpoint.sample else None
        linked_at = self._presences[endpoint.address].linked_at
        return max(known(endpoint.first_seen, answered_at, linked_at))

    def _stands_alone(self, endpoint: Endpoint, attached: bool) -> bool:
        """It answers, but has no part in the deployment any more."""
        presence, now = self._presences[endpoint.address], self._present.now
        if attached or self._is_needed(endpoint):
            presence.alone_since = None
            return False
        presence.alone_since = presence.alone_since or now
        return self._present.watched_since(presence.alone_since) > self._forget_after

    def _is_needed(self, endpoint: Endpoint) -> bool:
        """It takes writes, or it has data of the deployment that no other master has."""
        present = self._present
        if endpoint.server is None or endpoint.address in present.listings.left_cluster:
            return False
        wrote_at = endpoint.server.history.wrote_at
        if wrote_at is not None and present.watched_since(wrote_at) < self._forget_after:
            return True
        holding, ancestry = present.holding(endpoint), present.ancestry
        if holding is None or holding.position is None:
            return False
        family = ancestry.family(holding.position.timeline)
        others = [e for e in present.leaders.standing.get(family, ()) if e.endpoint is not endpoint]
        if not others:
            return family != holding.position.timeline
        return all(ancestry.holds(other.position, holding.position) is False for other in others)

    def _is_replaced(self, endpoint: Endpoint) -> bool:
        """Whether a newcomer has joined its neighbours, or its name, since it was last seen."""
        endpoints, neighbours = (
            self._present.endpoints,
            self._presences[endpoint.address].neighbours,
        )
        if neighbours:
            after = endpoint.first_seen + JOINS_WITHIN
            candidates = [
                link.pair.replica if link.pair.upstream == address else link.pair.upstream
                for address in neighbours
                for link in self._present.wiring.around(address)
                if link.progress.working
            ]
        else:
            after, pool = (
                endpoint.first_seen,
                self._directory.pools.get(endpoint.origin.target or ""),
            )
            candidates = [a for a in pool or () if a in endpoints and endpoints[a].current]
        after = max(after, self._last_seen(endpoint) - JOINS_WITHIN)
        for address in candidates:
            presence = self._presences[address]
            is_new = endpoints[address].first_seen > after and not presence.replaced_another
            if is_new and self._can_stand_in(address, endpoint.address):
                presence.replaced_another = True
                return True
        return False
