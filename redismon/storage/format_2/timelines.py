"""Timelines, positions on them, and what they have shown."""

from msgspec import field

from redismon.storage.format_2.nodes import Stored, StoredSample


class StoredPosition(Stored):
    timeline: str
    offset: int | None = None
    writes: int | None = None


class StoredFork(Stored):
    at: StoredPosition
    cause: str
    proven: bool = True
    kept_nothing: bool = False
    stray_keys: int = 0


class StoredMark(Stored):
    time: float
    offset: int
    writes: int
    doubts: int = 0


class StoredKeys(Stored):
    total: int | None = None
    lasting: int | None = None
    largest_fall: int = 0
    inserts: int = 0


class StoredTimeline(Stored):
    id: str
    first_seen: float
    keys: StoredKeys
    last_seen: float | None = None
    fork: StoredFork | None = None
    master: str | None = None
    led_at: float | None = None
    start: int = 0
    end: int = 0
    written_to: int | None = None
    is_write_assumed: bool = False
    marks: tuple[StoredMark, ...] = ()
    queued_to: int | None = None


class StoredHolding(Stored):
    sample: StoredSample
    position: StoredPosition | None = None
    is_certain: bool = True
    is_empty: bool = False
    is_loading: bool = False
    stopped_at: float | None = None
    has_woken: bool = False
    never_saves: bool = False
    fed_by: str | None = None
    left: "StoredHolding | None" = None


class StoredTimelines(Stored):
    by_id: dict[str, StoredTimeline]
    holdings: dict[str, StoredHolding]


class StoredLoss(Stored):
    timeline: str
    successor: str = field(name="heir")
    old_master: str
    story: str
    time: float
    writes: int
    bytes: int
    kept: StoredPosition | None = None
    upto: StoredPosition | None = None
    keys: int | None = None
    maybe_unanswered: bool = False
    confirmed: bool = False
    found_at: float = 0.0


class StoredLosses(Stored):
    found: tuple[StoredLoss, ...] = ()


class StoredSplit(Stored):
    label: str
    timeline: str
    seen_at: float


class StoredSplits(Stored):
    found: tuple[StoredSplit, ...] = ()


class StoredWriteOutage(Stored):
    began_at: float
    least: float
    most: float
    is_over: bool = True
    was_watched: bool = True


class StoredPromotion(Stored):
    id: str
    seen: tuple[float, float]
    old_master: str
    new_master: str
    timeline: str | None = None
    was_cut_off: bool = False
    cut_off_at: float | None = None
    has_moved: bool = False
    was_unread: bool = False
    is_failover: bool = False
    by: str = "unknown"
    stopped: tuple[float, float] | None = None
    resumed: tuple[float, float] | None = None
    outage: StoredWriteOutage | None = None
    lost_writes: int = 0
    lost_bytes: int = 0
    to_wall: float | None = None


class StoredFailovers(Stored):
    promotions: list[StoredPromotion] = field(default_factory=list)
