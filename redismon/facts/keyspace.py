"""What a server's key counts normally do, and the times when they fell."""

from collections.abc import Mapping
from enum import StrEnum

from msgspec import Struct

from redismon.facts.memory import Part

FEWEST_FLUSHED = 10
FEWEST_LOST = 100  # so few come and go on any server
SMALLEST_SHARE = 0.1  # of a database; a smaller drop is not kept


class Removal(StrEnum):
    """A way for keys to leave a database."""

    FLUSHALL = "flushall"
    FLUSHDB = "flushdb"
    FLUSH = "flush"  # one of those two, before the server has counted the call
    SLOT_FLUSH = "slot_flush"
    SWAP = "swap"
    DELETE = "delete"
    EMPTYING = "emptying"  # a key goes with its last element
    NEW_EXPIRY = "new_expiry"  # for keys that had none
    RENAME = "rename"
    MOVE = "move"
    MIGRATE = "migrate"
    SLOT_MIGRATION = "slot_migration"
    EXPIRY = "expiry"
    EVICTION = "eviction"
    RESTART = "restart"
    UNKNOWN = "unknown"

    @property
    def kind(self) -> "Removal":
        """Whether a flush has a name depends on when the poll came, so all are of one kind."""
        return Removal.FLUSH if self in FLUSHES else self


FLUSHES = frozenset({Removal.FLUSHALL, Removal.FLUSHDB, Removal.FLUSH})
# One call takes a whole database, so there is nothing more to wait for.
AT_ONE_STROKE = FLUSHES | {Removal.SWAP}
MAY_BE_LOST_WRITES = frozenset({Removal.RESTART, Removal.UNKNOWN})


class Level(Struct, frozen=True, gc=False):
    """A database's counts, from this time until the next level."""

    time: float
    keys: int
    lasting: int  # those with no expiry, neither of their own nor of a field


class Drop(Struct, frozen=True, gc=False, kw_only=True):
    """Settled keys that left one database."""

    database: int
    cause: Removal
    whole_at: float  # the last sample that had them
    seen_at: float  # the first that did not
    fell_at: float  # the last that showed it grow
    had: int  # settled keys in the database
    server_had: int
    lost: int = 0
    found_at: float | None = None  # None for one that was made good before it counted as a loss
    is_regular: bool = False
    as_replica: bool = False
    went_to: int | None = None  # the database that gained them
    squeezed_by: Part | None = None  # the buffer that took the memory of evicted keys
    squeezed_bytes: int = 0
    old_maxmemory: int | None = None  # if it was lowered; 0 for no limit
    counters_were_reset: bool = False
    back_at: float | None = None  # when the database had most of its count again
    due_at: float | None = None  # by when it should, as it did after the drops before

    @property
    def left(self) -> int:
        return self.had - self.lost


class Fall(Struct, frozen=True, gc=False, kw_only=True):
    """A drop that may still grow, or be made good."""

    drop: Drop
    gone: int = 0  # less the keys that have settled since
    peak: int  # the most keys that the database held shortly before
    noise: float  # how far its count moves anyway
    by_cause: Mapping[Removal, int] = {}

    @property
    def is_large(self) -> bool:
        return self.gone >= max(FEWEST_LOST, SMALLEST_SHARE * self.drop.had)


class Database(Struct, frozen=True, gc=False):
    levels: tuple[Level, ...]
    settled: int = 0
    fall: Fall | None = None
    doomed: int = 0  # settled keys that have just been given an expiry
    doomed_at: float = 0.0
    past: tuple[Level, ...] = ()  # further back, where clients remove keys. Not saved.


class Keyspace(Struct, frozen=True, gc=False):
    databases: Mapping[int, Database] = {}
    drops: tuple[Drop, ...] = ()  # oldest first
    usual: Mapping[Removal, float] = {}  # calls or keys a second
    usual_changes: float = 0.0  # a second
    watched_for: float = 0.0
    counted_at: float | None = None
    has_restarted: bool = False  # since its keys were last counted
    resharded_at: float | None = None
    # When a poll last showed that the file was being replaced, or had been.
    saved_at: float | None = None
    rewritten_at: float | None = None

    @property
    def largest_fall(self) -> int:
        """Of those under way, and the latest loss."""
        under_way = [each.fall.gone for each in self.databases.values() if each.fall]
        found = [each.lost for each in self.drops if each.found_at is not None]
        return max((*under_way, *found[-1:]), default=0)

    def falls_since(self, time: float) -> bool:
        falls = (database.fall for database in self.databases.values())
        return any(fall.is_large and fall.drop.fell_at >= time for fall in falls if fall)


NO_KEYSPACE = Keyspace()
