"""Links, clusters and Sentinel groups."""

from typing import Annotated, Literal

from msgspec import Meta, field

from redismon.storage.format_2.nodes import Stored, StoredLine, StoredSample, StoredSeries

_State = Literal["online", "syncing", "down", "missing", "unknown"]


class StoredPair(Stored):
    upstream: str
    replica: str
    connected_to: str | None = field(default=None, name="dialled")
    via: str | None = None
    listed_as: str | None = None
    line: StoredLine | None = None
    connection: str | None = None


class StoredSync(Stored):
    started: float
    advanced_at: float
    phase: Literal["saving", "transferring", "loading"]
    done: StoredSeries
    total: int | None = None
    confirmed: bool = False


class StoredLag(Stored):
    series: StoredSeries


class StoredProgress(Stored):
    state: _State
    last_known: _State
    state_since: float
    sampled_at: float
    lag: StoredLag
    buffer: StoredSeries
    online_at: float | None = None
    unlisted_since: float | None = None
    awaits_listing: bool = False
    bandwidth: float | None = None
    saturated_at: float = 0.0
    most_carried: float | None = None
    sync: StoredSync | None = None
    last_sync_seconds: float | None = None
    catching_up: bool = False
    records_behind: StoredSeries = field(default_factory=StoredSeries)


class StoredSyncCount(Stored):
    epoch: tuple[str | None, ...] | None = None
    attempts: int = 0
    resynced_at: float | None = None
    first_sync: bool = False


class StoredDrift(Stored):
    extra_keys: int = 0
    evicted_keys: int = 0
    own_writes: int = 0
    rejected_writes: int = 0
    earlier_rejections: int = 0
    misplaced_keys: int = 0


class StoredDriftWatch(Stored):
    found: StoredDrift
    last: StoredSample | None = None
    suspected: bool = False


class StoredLinkEvents(Stored):
    is_down: bool = False
    is_syncing: bool = False
    sync_seconds: float | None = None


class StoredLink(Stored):
    pair: StoredPair
    progress: StoredProgress
    syncs: StoredSyncCount
    drift: StoredDriftWatch
    events: StoredLinkEvents = field(default_factory=StoredLinkEvents)


class StoredMember(Stored):
    id: str
    address: str | None
    flags: frozenset[str]
    master_id: str | None = None
    slots: int = 0
    hostname: str | None = None
    epoch: int | None = None
    ranges: int = 0
    moving: tuple[int, ...] = ()
    bus_port: int | None = None
    was_reached: bool | None = None
    is_out_of_reach: bool = False


class StoredView(Stored):
    observer: str
    time: float
    members: dict[str, StoredMember]


class StoredOpinion(Stored):
    time: float
    slots: int
    epochs: int
    since: float
    moving: tuple[tuple[int, float], ...] = ()
    roster: int = 0
    unreached: tuple[str, ...] = ()


class StoredCluster(Stored):
    anchor: str
    views: tuple[StoredView, ...]
    members: dict[str, StoredMember]
    failed: frozenset[str]
    covered_slots: int
    addresses: dict[str, str]
    opinions: dict[str, StoredOpinion]
    rosters: dict[int, frozenset[str]] = field(default_factory=dict)
    unaddressed: frozenset[str] = frozenset()


class StoredInstance(Stored):
    address: str
    flags: frozenset[str]
    priority: int | None = None
    link_down_seconds: float | None = None
    unanswered_seconds: float | None = None
    was_reached: bool | None = None
    id: str | None = None
    voted_epoch: int | None = None


class StoredGroup(Stored):
    name: str
    observer: str
    time: float
    master: StoredInstance
    quorum: int | None = None
    replicas: tuple[StoredInstance, ...] = ()
    peers: tuple[StoredInstance, ...] | None = None
    epoch: int | None = None
    down_after: float | None = None
    failover_timeout: float | None = None
    settings: dict[str, str] = field(default_factory=dict)
    tried_by: float | None = None


class StoredSentinels(Stored):
    anchor: str
    views: dict[str, Annotated[tuple[StoredGroup, ...], Meta(min_length=1)]]
    addresses: tuple[str, ...]


class StoredGroups(Stored):
    clusters: list[StoredCluster]
    sentinels: list[StoredSentinels]
    ever_in_cluster: set[str]
    retired: set[str]
