"""Links, clusters and Sentinel groups."""

from typing import Literal

from redismon.storage.format_2.nodes import Stored, StoredLine, StoredSeries

_State = Literal["online", "syncing", "down", "missing", "unknown"]


class StoredPair(Stored):
    upstream: str
    replica: str
    dialled: str | None = None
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
    bandwidth: float | None = None
    saturated_at: float = 0.0
    sync: StoredSync | None = None
    last_sync_seconds: float | None = None
    catching_up: bool = False


class StoredSyncCount(Stored):
    epoch: tuple[str | None, ...] | None = None
    attempts: int = 0
    resynced_at: float | None = None
    first_sync: bool = False


class StoredLink(Stored):
    pair: StoredPair
    progress: StoredProgress
    syncs: StoredSyncCount


class StoredMember(Stored):
    id: str
    address: str | None
    flags: frozenset[str]
    master_id: str | None = None
    slots: int = 0
    hostname: str | None = None


class StoredView(Stored):
    observer: str
    time: float
    members: dict[str, StoredMember]


class StoredCluster(Stored):
    anchor: str
    views: tuple[StoredView, ...]
    members: dict[str, StoredMember]
    failed: frozenset[str]
    covered_slots: int
    addresses: dict[str, str]


class StoredInstance(Stored):
    address: str
    flags: frozenset[str]


class StoredGroup(Stored):
    name: str
    observer: str
    time: float
    master: StoredInstance
    quorum: int | None = None
    replicas: tuple[StoredInstance, ...] = ()
    peers: tuple[StoredInstance, ...] | None = None


class StoredSentinels(Stored):
    anchor: str
    groups: dict[str, StoredGroup]
    addresses: tuple[str, ...]


class StoredGroups(Stored):
    clusters: list[StoredCluster]
    sentinels: list[StoredSentinels]
    ever_in_cluster: set[str]
    retired: set[str]
