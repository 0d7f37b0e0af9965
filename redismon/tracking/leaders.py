"""The surviving masters of each data set."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from redismon.facts.ancestry import Ancestry
from redismon.facts.timeline import Position
from redismon.facts.unknown import above
from redismon.tracking.endpoint import Endpoint
from redismon.tracking.groups import Listings
from redismon.tracking.link import Wiring
from redismon.tracking.timelines import Timelines

QUICK_RESTART = 7.0
FAILOVER_OVERLAP = 60.0  # for which a failover can leave the old master standing
PINGED_WITHIN = 15.0


class Leader(Struct, frozen=True, gc=False):
    timeline: str
    endpoint: Endpoint | None  # None if only its replicas show that it is there

    @property
    def position(self) -> Position:
        return Position(self.timeline)

    @property
    def address(self) -> str:
        return self.endpoint.address if self.endpoint else ""

    @property
    def answers(self) -> bool:
        return self.endpoint is not None and self.endpoint.failure is None


class Leaders:
    """One round. The lists are by family, with the latest master last."""

    def __init__(
        self,
        endpoints: Iterable[Endpoint],
        timelines: Timelines,
        listings: Listings,
        wiring: Wiring,
        now: float,
    ) -> None:
        self._timelines, self._listings, self._wiring, self._now = timelines, listings, wiring, now
        self._ancestry: Ancestry = timelines.ancestry
        self.standing: dict[str, list[Leader]] = {}  # still masters, as far as is known
        self.surviving: dict[str, list[Leader]] = {}  # less those that have been replaced
        self.replaced: set[str] = set()  # by Sentinel or the cluster
        self.successors: dict[str, str] = {}  # from a master to the later one that answers
        self.standbys: dict[str, str] = {}  # from an idle master to the one that is in use
        masters = self._masters(endpoints)
        for group in self._by_family(masters).values():
            self._separate_unrelated(group)
        staying = [each for each in masters if each.address not in listings.left_cluster]
        for family, group in self._by_family(staying).items():
            if len(group) > 1:
                group.sort(key=self._seniority)
                self._find_standbys(group)
                self._rank(group)
            standing = self.standing[family] = [e for e in group if not self._is_gone(e, group)]
            self.surviving[family] = [
                e for e in standing if e.address not in self.replaced and not self._is_bystander(e)
            ]

    def _masters(self, endpoints: Iterable[Endpoint]) -> list[Leader]:
        masters = []
        for endpoint in endpoints:
            holding = self._timelines.holdings.get(endpoint.server.id) if endpoint.server else None
            if holding and holding.position and holding.sample.role == "master":
                masters.append(Leader(holding.position.timeline, endpoint))
        for timeline in self._timelines.by_id.values():
            if timeline.master is None and above(timeline.led_at, self._now - PINGED_WITHIN):
                masters.append(Leader(timeline.id, None))
        return masters

    def _by_family(self, masters: list[Leader]) -> dict[str, list[Leader]]:
        families = defaultdict(list)
        for master in masters:
            families[self._ancestry.family(master.timeline)].append(master)
        return families

    def _separate_unrelated(self, group: list[Leader]) -> None:
        """A node that has left its cluster, or that leads another shard or Sentinel group now."""
        in_charge, left = self._listings.in_charge, self._listings.left_cluster
        for one in group if len(group) > 1 else ():
            has_left = one.address in left
            for other in group if has_left or one.address in in_charge else ():
                duties = {in_charge.get(each.address) for each in (one, other)}
                both_lead = len(duties - {None}) == 2
                if (has_left or both_lead) and self._seniority(one) > self._seniority(other):
                    self._timelines.separate(one.timeline, other.timeline)

    def _is_bystander(self, leader: Leader) -> bool:
        """A replica that came back as an empty master, which nobody uses, took over nothing."""
        timeline = self._timelines.by_id.get(leader.timeline)
        fork = timeline.fork if timeline and not timeline.writes else None
        if fork is None or fork.cause != "restart" or not fork.kept_nothing or fork.at.is_whole:
            return False
        return not self._is_in_charge(leader) and leader.address not in self._wiring.below

    def _seniority(self, leader: Leader) -> tuple[int, float]:
        timeline = self._timelines.by_id.get(leader.timeline)
        return self._ancestry.term(leader.timeline), timeline.first_seen if timeline else 0.0

    def _is_in_charge(self, leader: Leader) -> bool:
        return leader.address in self._listings.in_charge

    def _find_standbys(self, group: list[Leader]) -> None:
        """Sentinel and the cluster keep none: there, a second master is a fault."""
        watched = [each for each in group if each.endpoint]
        if len(watched) < 2 or any(map(self._is_in_charge, group)):
            return
        for main in sorted(watched, key=self._has_a_copy, reverse=True):
            for other in watched if main.address not in self.standbys else ():
                if other is not main and self._stands_by(other, main):
                    self.standbys.setdefault(other.address, main.address)

    def _stands_by(self, idle: Leader, main: Leader) -> bool:
        """It holds nothing of its own, while `main` has kept the replicas or takes the writes."""
        ancestry = self._ancestry
        if not idle.answers or not ancestry.are_kin(idle.timeline, main.timeline):
            return False
        forks = (each.fork for each in ancestry.branch(idle.timeline, main.timeline))
        has_restarted = any(fork and fork.cause == "restart" for fork in forks)
        # A promotion shortly before the other's end was a failover.
        ran_beside_it = main.answers or above(self._overlap(main, [idle]), FAILOVER_OVERLAP)
        has_gone_on = ancestry.holds(idle.position, main.position) is False
        is_in_use = self._has_a_copy(main) or (has_gone_on and not self._has_a_copy(idle))
        is_idle = ancestry.holds(main.position, idle.position) is True
        return is_idle and is_in_use and ran_beside_it and not has_restarted

    def _has_a_copy(self, leader: Leader) -> bool:
        links = self._wiring.below.get(leader.address, ())
        return any(link.pair.replica_sample or link.pair.line for link in links)

    def _rank(self, group: list[Leader]) -> None:
        terms = {each.timeline: self._ancestry.term(each.timeline) for each in group}
        latest = max(terms.values())
        for leader in (each for each in group if terms[each.timeline] < latest):
            later = [
                other
                for other in group
                if terms[other.timeline] > terms[leader.timeline]
                and self._ancestry.are_kin(leader.timeline, other.timeline)
            ]
            successors = [e for e in later if e.answers and e.address not in self.standbys]
            if successors:
                self.successors[leader.address] = successors[-1].address
            if not self._is_in_charge(leader) and any(map(self._is_in_charge, later)):
                self.replaced.add(leader.address)

    def _is_gone(self, leader: Leader, group: list[Leader]) -> bool:
        """A master that only this monitor has lost sight of, or that restarts at once, is not."""
        endpoint = leader.endpoint
        if endpoint is None or not endpoint.is_down:
            return False
        contact, overlap = endpoint.contact, self._overlap(leader, group)
        if contact.stopped_since is None:
            since, timeline = (
                contact.failing_since or self._now,
                self._timelines.by_id[leader.timeline],
            )
            feeds_replicas = above(timeline.led_at, max(since, self._now - PINGED_WITHIN))
            return self._now - since >= QUICK_RESTART and overlap is None and not feeds_replicas
        if overlap is None:
            return True
        # Its rival was no stand-in for it, and those who relied on it still do.
        is_awaited = self._is_in_charge(leader) or endpoint.address in self._wiring.below
        if is_awaited and overlap > FAILOVER_OVERLAP:
            return False
        return self._now - contact.stopped_since >= QUICK_RESTART

    def _overlap(self, leader: Leader, group: list[Leader]) -> float | None:
        """For how long it was a master beside those that answer. None if one came after it."""
        timeline = self._timelines.by_id.get(leader.timeline)
        if timeline is None or timeline.led_at is None:
            return None
        parted = []
        for other in group:
            if other.answers:
                ours = self._ancestry.branch(leader.timeline, other.timeline)
                theirs = self._ancestry.branch(other.timeline, leader.timeline)
                parted += [branch[0].first_seen for branch in (ours, theirs) if branch]
        return timeline.led_at - max(parted) if parted and timeline.led_at >= max(parted) else None
