"""A timeline is one unbroken run of writes by one master. A position is a place on one.

Offsets alone do not count writes: pings and Sentinel's hellos move them, and a master without a
backlog does not. So each timeline also keeps its master's write count at each poll.
"""

from bisect import bisect_left
from operator import attrgetter
from typing import Literal

from msgspec import Struct

from redismon.facts.unknown import known

# `unseen`: a promotion or a restart from before the first poll.
# `new_id`: the same process, after its backlog expired or its first replica attached.
ForkCause = Literal["promotion", "restart", "new_id", "unseen"]

PING = 14  # bytes
DEFAULT_PING_PERIOD = 10
MONTH_OF_PINGS = PING * 30 * 8640

_OFFSET, _WRITES, _TIME = attrgetter("offset"), attrgetter("writes"), attrgetter("time")


class Position(Struct, frozen=True, gc=False):
    """With neither figure it is the whole timeline, as its master holds it."""

    timeline: str
    offset: int | None = None
    writes: int | None = None  # at most this many, on the scale of the timeline's marks

    @property
    def is_whole(self) -> bool:
        return self.offset is None and self.writes is None


class Fork(Struct, frozen=True, gc=False):
    """Where a timeline left its parent."""

    at: Position
    cause: ForkCause
    proven: bool = True  # if not, `at` is only the most that it can have kept
    kept_nothing: bool = False
    stray_keys: int = 0  # the few that it may have loaded all the same


class Mark(Struct, frozen=True, gc=False):
    """The master at one poll. Between two marks it took at least the difference in `writes`."""

    time: float
    offset: int
    writes: int
    doubts: int = 0  # rises in each interval whose writes may have gone uncounted

    def is_level_with(self, other: "Mark") -> bool:
        return self.writes == other.writes and self.doubts == other.doubts


class Keys(Struct, frozen=True, gc=False):
    """The key counts on the node that is furthest, and how they have moved."""

    total: int | None = None
    lasting: int | None = None  # those without an expiry
    largest_fall: int = 0  # of the lasting ones, between two polls
    inserts: int = 0  # the latest changes that each added a key


class Missing(Struct, frozen=True, gc=False):
    """What one position lacks of another. Both figures are lower bounds."""

    bytes: int = 0
    writes: int = 0
    maybe_more: bool = False  # there may be writes that were not counted

    def __add__(self, other: "Missing") -> "Missing":
        maybe_more = self.maybe_more or other.maybe_more
        return Missing(self.bytes + other.bytes, self.writes + other.writes, maybe_more)


NOTHING = Missing()


class Timeline(Struct, frozen=True, gc=False):
    id: str
    first_seen: float
    last_seen: float | None = None  # None if it is only known as another's parent
    fork: Fork | None = None
    master: str | None = None  # its address, once it has been polled
    led_at: float | None = None  # when its master, or a replica fed by it, last showed it alive
    start: int = 0
    end: int = 0  # the furthest offset seen on any node
    written_to: int | None = None  # a write is known to end at or past this offset
    is_write_assumed: bool = False  # only from the length of a stretch that no poll saw
    marks: tuple[Mark, ...] = ()
    keys: Keys = Keys()
    # The write count after its master last woke from a stall and ran the commands that had queued.
    queued_to: int | None = None

    @property
    def writes(self) -> int:
        return self.marks[-1].writes if self.marks else 0

    def most_writes(self, position: Position) -> int | None:
        """The highest count that the position can have reached; None if it is past the marks."""
        if position.offset is None:
            return position.writes
        fewest, most = self._counts_around(position.offset)
        highest = min(known(most, position.writes), default=None)
        return None if highest is None else max(known(highest, fewest))

    def fewest_writes(self, position: Position) -> int | None:
        if position.offset is not None:
            return self._counts_around(position.offset)[0]
        return self.writes if position.writes is None else position.writes

    def _counts_around(self, offset: int) -> tuple[int | None, int | None]:
        before, after = self._marks_around(offset)
        return before.writes if before else None, after.writes if after else None

    def _marks_around(self, offset: int) -> tuple[Mark | None, Mark | None]:
        marks = self.marks
        at = bisect_left(marks, offset, key=_OFFSET)
        after = marks[at] if at < len(marks) else None
        if after is not None and after.offset == offset:
            return after, after
        return marks[at - 1] if at else None, after

    def writes_by(self, time: float) -> int | None:
        """The highest count that it can have had at that time; None if that is past the marks."""
        at = bisect_left(self.marks, time, key=_TIME)
        return self.marks[at].writes if at < len(self.marks) else None

    def between(self, kept: Position | None, upto: Position) -> Missing:
        """What `upto` has of this timeline and `kept` lacks. None has nothing of it."""
        if kept is not None and kept.is_whole:
            return NOTHING
        had = 0 if kept is None else self.most_writes(kept)
        has = self.fewest_writes(upto)
        counted = 0 if had is None or has is None else max(has - had, 0)
        low = self.start if kept is None else kept.offset
        high = self.end if upto.offset is None else upto.offset
        if low is None:
            return Missing(max(high - self._offset_by(had), 0) if counted else 0, counted, True)
        # What its master took before it had a backlog is all at the timeline's start.
        may_begin_with_writes = kept is None and bool(self.most_writes(upto))
        if self.is_quiet(low, high) and not may_begin_with_writes:
            return Missing(max(high - low, 0), counted)
        writes = max(counted, int(self._has_a_write(low, high)))
        return Missing(max(high - low, 0), writes, maybe_more=True)

    def _has_a_write(self, low: int, high: int) -> bool:
        may_be_pings = (high - low) % PING == 0 and high - low < MONTH_OF_PINGS
        if self.written_to is None or (self.is_write_assumed and may_be_pings):
            return False
        return low < self.written_to <= high

    def is_quiet(self, low: int, high: int) -> bool:
        """Whether the stream is known to hold no write between two offsets."""
        if high <= low:
            return True
        before, after = self._marks_around(low)[0], self._marks_around(high)[1]
        if before is None and low >= self.start and self.written_to is None:
            before = Mark(self.first_seen, self.start, 0)
        return before is not None and after is not None and after.is_level_with(before)

    def _offset_by(self, writes: int | None) -> int:
        at = len(self.marks) if writes is None else bisect_left(self.marks, writes, key=_WRITES)
        return self.marks[at].offset if at < len(self.marks) else self.end
