"""What is measured of one replication link: its state, its lag and its full sync."""

from typing import Literal

from msgspec import Struct

from redismon.facts.history import RATE_WINDOW
from redismon.facts.series import NO_POINTS, Series
from redismon.facts.unknown import above, at_least, difference, known

# `missing`: the upstream no longer lists a replica that does not speak for itself.
LinkState = Literal["online", "syncing", "down", "missing", "unknown"]
Phase = Literal["saving", "transferring", "loading"]

SILENT_AFTER = 5  # seconds without the acknowledgement that is due every second
CAUGHT_UP = 2.0  # seconds behind that a healthy link under load can show
TREND_NEEDS = 3.0  # seconds of samples
PING_BYTES = 64  # a gap this small is a keepalive on its way


class Sync(Struct, frozen=True, gc=False):
    """A full sync under way."""

    started: float
    advanced_at: float
    phase: Phase = "saving"
    done: Series = NO_POINTS  # keys or bytes, within the phase
    total: int | None = None
    # False while only the replica's word shows it, which is also what a wrong masterauth gives.
    confirmed: bool = False


class Lag(Struct, frozen=True, gc=False):
    """How far a replica is behind another node."""

    bytes: int | None = None
    seconds: float | None = None
    estimated: bool = False  # the seconds reach back past the first sample
    unbounded: bool = False  # and no rate tells how far
    series: Series = NO_POINTS  # of the bytes, since the link last came online

    @classmethod
    def measured(cls, gap: int | None, series: Series, offsets: Series, working: bool) -> "Lag":
        """Read off the master's past offsets: when did it write what the replica has?"""
        if gap is None or offsets.last is None:
            return cls(gap, series=series)
        if gap == 0 or (gap <= PING_BYTES and working):
            return cls(gap, 0.0, series=series)
        position = offsets.last - gap
        if (written_at := offsets.time_passing(position)) is not None:
            return cls(gap, offsets.times[-1] - written_at, series=series)
        carried = cls(gap, series=series).throughput(offsets)
        rate = max(known(offsets.rate(6 * RATE_WINDOW), carried), default=None)
        if rate is None or rate <= PING_BYTES:
            return cls(gap, offsets.span or None, True, True, series)
        return cls(gap, offsets.span + (offsets.values[0] - position) / rate, True, False, series)

    @property
    def is_behind(self) -> bool:
        return at_least(self.seconds, CAUGHT_UP)

    @property
    def widening(self) -> bool:
        """In the last second; after a burst, longer windows still show growth."""
        return above(self.series.rate(1.0), 0)

    def growth(self, window: float = RATE_WINDOW) -> float | None:
        """Bytes a second by which the gap widens."""
        if self.series.span < min(TREND_NEEDS, window / 2):
            return None
        return self.series.rate(self.trend_window(window))

    def trend_window(self, window: float) -> float:
        """The part of the window since the gap opened: healthy samples would dilute its rates."""
        series = self.series
        if self.is_behind and series.last:
            window = min(window, max(series.seconds_above(series.last / 8), TREND_NEEDS))
        return min(window, series.span)

    def throughput(self, offsets: Series, window: float = RATE_WINDOW) -> float | None:
        """Bytes a second that the link carries, given its upstream's offsets."""
        return difference(offsets.rate(self.trend_window(window)), self.growth(window))


UNKNOWN_LAG = Lag()


class Drift(Struct, frozen=True, gc=False):
    """Signs that a replica's data is not what its offset says, since its last full sync."""

    extra_keys: int = 0  # negative if it lacks keys
    evicted_keys: int = 0
    own_writes: int = 0
    rejected_writes: int = 0
    # It had rejected some before the first poll, perhaps before its last full sync too.
    earlier_rejections: int = 0
    misplaced_keys: int = 0  # in another database than on its upstream


NO_DRIFT = Drift()
