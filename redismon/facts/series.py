"""A bounded series of timed values."""

import struct
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TypeVar

from msgspec import Struct

Point = TypeVar("Point")

RECENT = 64  # points kept in full; older ones are thinned, so that hours fit in as many again
_NUMBER = struct.Struct("d")


class Series(Struct, frozen=True, gc=False):
    """Packed, since tuples of floats would take several times the memory."""

    packed_times: bytes = b""
    packed_values: bytes = b""

    @property
    def times(self) -> tuple[float, ...]:
        return tuple(self._times)

    @property
    def values(self) -> tuple[float, ...]:
        return tuple(self._values)

    @property
    def _times(self) -> Sequence[float]:
        return memoryview(self.packed_times).cast("d")

    @property
    def _values(self) -> Sequence[float]:
        return memoryview(self.packed_values).cast("d")

    def plus(self, time: float, value: float) -> "Series":
        times = self._times
        if times and time <= times[-1]:
            return self
        return Series(_with_time(self.packed_times, time), _with_number(self.packed_values, value))

    def grown(self, time: float, amount: float) -> "Series":
        """For a running total: a float, since a whole number could outgrow saved state."""
        return self.plus(time, (self.last or 0.0) + amount)

    @property
    def last(self) -> float | None:
        return self._values[-1] if self.packed_values else None

    @property
    def span(self) -> float:
        times = self._times
        return times[-1] - times[0] if times else 0.0

    @property
    def gain(self) -> float:
        values = self._values
        return values[-1] - values[0] if values else 0.0

    @property
    def last_step(self) -> float:
        values = self._values
        return values[-1] - values[-2] if len(values) > 1 else 0.0

    def ago(self, seconds: float) -> float:
        """The value that long before the last point, interpolated; the first where none is."""
        return _ago(self._times, self._values, seconds)

    def lowest(self, window: float) -> float:
        """From the last point before the window on."""
        times = self._times
        return min(self._values[max(bisect_right(times, times[-1] - window) - 1, 0) :])

    def rate(self, window: float) -> float | None:
        """The change a second over the window, or over as much of it as there is."""
        times, values = self._times, self._values
        if len(times) < 2 or window <= 0:
            return None
        span = times[-1] - times[0]
        if window >= span:
            return (values[-1] - values[0]) / span
        return (values[-1] - _ago(times, values, window)) / window

    def rises_throughout(self, window: float, rate: float) -> bool:
        """Whether it gained over `rate` a second in both halves, which one jump does not."""
        half = min(window, self.span) / 2
        if half <= 0:
            return False
        middle = self.ago(half)
        return min(self._values[-1] - middle, middle - self.ago(2 * half)) > rate * half

    def time_passing(self, value: float) -> float | None:
        """When a series that never falls went past the value. None if not within the series."""
        times, values = self._times, self._values
        after = bisect_right(values, value)
        if after in (0, len(values)):
            return None
        share = (value - values[after - 1]) / (values[after] - values[after - 1])
        return times[after - 1] + share * (times[after] - times[after - 1])

    def seconds_above(self, value: float) -> float:
        """For how long it has been at or above the value."""
        times, values = self._times, self._values
        if not values or values[-1] < value:
            return 0.0
        for i in range(len(values) - 2, -1, -1):
            if values[i] < value:
                share = (value - values[i]) / (values[i + 1] - values[i])
                return times[-1] - times[i] - share * (times[i + 1] - times[i])
        return self.span


NO_POINTS = Series()


def packed(numbers: Iterable[float]) -> bytes:
    return array("d", numbers).tobytes()


def _ago(times: Sequence[float], values: Sequence[float], seconds: float) -> float:
    time = times[-1] - seconds
    after = bisect_right(times, time)
    if after == 0:
        return values[0]
    if after == len(times):
        return values[-1]
    share = (time - times[after - 1]) / (times[after] - times[after - 1])
    return values[after - 1] + share * (values[after] - values[after - 1])


def _with_number(data: bytes, number: float) -> bytes:
    if len(data) // _NUMBER.size + 1 >= 2 * RECENT:
        data = packed(thinned(memoryview(data).cast("d")))
    return data + _NUMBER.pack(number)


# A node's series grow one after the other, and most have the same times. They share one copy.
_with_time = lru_cache(maxsize=8)(_with_number)


def thinned(points: Sequence[Point]) -> tuple[Point, ...]:
    return (*points[:RECENT:2], *points[RECENT:])
