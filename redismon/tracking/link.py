"""All that is remembered of the links, and how they join up."""

from collections.abc import Iterable

from msgspec import Struct, field

from redismon.tracking.drift import DriftWatch
from redismon.tracking.link_events import LinkEvents
from redismon.tracking.pair import Pair
from redismon.tracking.progress import Progress
from redismon.tracking.sync_count import SyncCount


class TrackedLink(Struct, frozen=True, eq=False):
    pair: Pair
    progress: Progress = field(default_factory=Progress)
    syncs: SyncCount = field(default_factory=SyncCount)
    drift: DriftWatch = field(default_factory=DriftWatch)
    events: LinkEvents = field(default_factory=LinkEvents)


Links = dict[tuple[str, str], TrackedLink]


class Wiring:
    """The links above and below each address, in one round."""

    def __init__(self, links: Iterable[TrackedLink]) -> None:
        self.above: dict[str, TrackedLink] = {}
        self.below: dict[str, list[TrackedLink]] = {}
        for link in links:
            pair = link.pair
            self.below.setdefault(pair.upstream, []).append(link)
            if pair.replica_sample is not None or pair.replica not in self.above:
                self.above[pair.replica] = link

    def around(self, address: str) -> list[TrackedLink]:
        above, below = self.above.get(address), self.below.get(address, [])
        return [above, *below] if above else below
