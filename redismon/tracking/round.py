"""All the tracked records at one moment, for the parts of tracking that look across them."""

from collections.abc import Iterator

from msgspec import Struct, field

from redismon.facts.ancestry import Ancestry
from redismon.tracking.endpoint import Endpoint
from redismon.tracking.forks import Holding
from redismon.tracking.groups import Listings
from redismon.tracking.leaders import Leaders
from redismon.tracking.link import Wiring
from redismon.tracking.timelines import Timelines
from redismon.tracking.unwatched import Unwatched

LONGEST_CHAIN = 64


class Round(Struct, frozen=True):
    now: float
    endpoints: dict[str, Endpoint]  # one for each server
    wiring: Wiring
    listings: Listings
    timelines: Timelines
    leaders: Leaders
    unwatched: Unwatched = field(default_factory=Unwatched)

    def watched_since(self, moment: float) -> float:
        """Seconds, without those for which redismon was stopped or paused."""
        return self.unwatched.watched(moment, self.now)

    @property
    def ancestry(self) -> Ancestry:
        return self.timelines.ancestry

    def holding(self, endpoint: Endpoint) -> Holding | None:
        return self.timelines.holdings.get(endpoint.server.id) if endpoint.server else None

    def holdings(self) -> Iterator[tuple[Endpoint, Holding]]:
        for endpoint in self.endpoints.values():
            if holding := self.holding(endpoint):
                yield endpoint, holding

    def upstream_of(self, endpoint: Endpoint) -> Endpoint | None:
        link = self.wiring.above.get(endpoint.address) if endpoint.role == "replica" else None
        return self.endpoints.get(link.pair.upstream) if link else None

    def master_of(self, endpoint: Endpoint) -> Endpoint | None:
        """The master at the top of its chain, which may be itself."""
        node: Endpoint | None = endpoint
        for _ in range(LONGEST_CHAIN):
            if node is None or node.role == "master":
                return node
            node = self.upstream_of(node)
        return None

    def is_handing_over(self, endpoint: Endpoint) -> bool:
        """A former master follows its own replica, which has not yet been seen as a master."""
        upstream, holding = self.upstream_of(endpoint), self.holding(endpoint)
        if upstream is None or upstream.role != "replica" or upstream.contact.stopped_since:
            return False
        theirs = self.holding(upstream)
        if not (holding and holding.position and theirs and theirs.position):
            return False
        return holding.position.is_whole and theirs.position.timeline == holding.position.timeline
