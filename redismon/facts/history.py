"""One server's recent past: its rates, and what has happened to it."""

from collections.abc import Mapping

from msgspec import Struct

from redismon.facts.blocks import Block
from redismon.facts.clients import Fate
from redismon.facts.events import AT_A_RESTART, Event, EventKind
from redismon.facts.hangs import NO_HANG, Hang
from redismon.facts.keyspace import NO_KEYSPACE, Keyspace
from redismon.facts.memory import NO_MEMORY_USE, MemoryUse
from redismon.facts.series import NO_POINTS, Series
from redismon.facts.streaks import Streak, Tally

RATE_WINDOW = 10.0


class Stall(Struct, frozen=True, gc=False):
    """A slow poll that the time spent in commands does not explain."""

    time: float
    seconds: float


class History(Struct, frozen=True, gc=False):
    began: float | None = None
    offset: Series = NO_POINTS
    # Running totals, which go on rising when the server's counters fall.
    commands: Series = NO_POINTS
    changes: Series = NO_POINTS
    cpu: Series = NO_POINTS
    work_usec: Series = NO_POINTS
    cluster_usec: Series = NO_POINTS
    cluster_calls: Series = NO_POINTS
    # The largest output buffer that no replica accounts for.
    client_buffer: Series = NO_POINTS

    memory: MemoryUse = NO_MEMORY_USE
    keyspace: Keyspace = NO_KEYSPACE
    streaks: Mapping[Tally, Streak] = {}
    fates: Mapping[Fate, tuple[Streak, ...]] = {}  # of its clients, in slices of a few seconds
    connections: Series = NO_POINTS  # while they are over half of maxclients
    last_run: Mapping[str, float] = {}  # of each command; at the latest, for one from before
    busiest_command: str | None = None  # while commands take much of its time
    blocks: tuple[Block, ...] = ()  # by slow commands, as the counters show them
    slow_log: tuple[Block, ...] = ()
    slow_log_read_at: float | None = None
    hang: Hang = NO_HANG

    events: Mapping[EventKind, tuple[Event, ...]] = {}
    stalls: tuple[Stall, ...] = ()
    wrote_at: float | None = None
    fsync_pending_since: float | None = None
    save_advanced_at: float | None = None

    def of_kind(self, kind: EventKind) -> tuple[Event, ...]:
        return self.events.get(kind, ())

    def since(self, time: float, kind: EventKind) -> list[Event]:
        return [event for event in self.of_kind(kind) if event.time >= time]

    def changed_while_running(self, since: float) -> list[Event]:
        """The changes of its settings and users that did not come with a restart."""
        changes = self.since(since, EventKind.SETTING_CHANGED)
        return [each for each in changes if each.during != AT_A_RESTART]

    def write_rate(self, window: float = RATE_WINDOW) -> float | None:
        return self.offset.rate(window)


NO_HISTORY = History()
