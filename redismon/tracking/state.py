"""All that tracking remembers of one deployment."""

from msgspec import Struct, field

from redismon.facts.events import Event
from redismon.tracking.absences import Absences
from redismon.tracking.departures import Presence
from redismon.tracking.directory import Pools
from redismon.tracking.endpoint import Endpoint
from redismon.tracking.failovers import Failovers
from redismon.tracking.groups import Groups
from redismon.tracking.link import TrackedLink
from redismon.tracking.losses import Losses
from redismon.tracking.splits import Splits
from redismon.tracking.timelines import Timelines
from redismon.tracking.unwatched import Unwatched


class Tracked(Struct):
    endpoints: dict[str, Endpoint] = {}
    pools: Pools = {}
    presences: dict[str, Presence] = {}
    groups: Groups = field(default_factory=Groups)
    links: list[TrackedLink] = []
    timelines: Timelines = field(default_factory=Timelines)
    losses: Losses = field(default_factory=Losses)
    splits: Splits = field(default_factory=Splits)
    unwatched: Unwatched = field(default_factory=Unwatched)
    absences: Absences = field(default_factory=Absences)
    failovers: Failovers = field(default_factory=Failovers)
    untold: list[Event] = []  # of the round under way, in which the state may be saved
