"""A bounded series of timed values."""

from bisect import bisect_right
from typing import TypeVar

from msgspec import Struct

Point = TypeVar("Point")

RECENT = 64  # points kept in full; older ones are thinned, so that hours fit in as many again


class Series(Struct, frozen=True, gc=False):
    times: tuple[float, ...] = ()
    values: tuple[float, ...] = ()

    def plus(self, time: float, value: float) -> "Series":
        times, values = self.times, self.values
        if times and time <= times[-1]:
            return self
        if len(times) + 1 >= 2 * RECENT:
            times, values = thinned(times), thinned(values)
        return Series((*times, time), (*values, value))

    def grown(self, time: float, amount: float) -> "Series":
        """For a running total: a float, since a whole number could outgrow saved state."""
        return self.plus(time, (self.values[-1] if self.values else 0.0) + amount)

    @property
    def last(self) -> float | None:
        return self.values[-1] if self.values else None

    @property
    def span(self) -> float:
        return self.times[-1] - self.times[0] if self.times else 0.0

    @property
    def last_step(self) -> float:
        return self.values[-1] - self.values[-2] if len(self.values) > 1 else 0.0

    def ago(self, seconds: float) -> float:
        """The value that long before the last point, interpolated; the first where none is."""
        times, values = self.times, self.values
        time = times[-1] - seconds
        after = bisect_right(times, time)
        if after == 0:
            return values[0]
        if after == len(times):
            return values[-1]
        share = (time - times[after - 1]) / (times[after] - times[after - 1])
        return values[after - 1] + share * (values[after] - values[after - 1])

    def rate(self, window: float) -> float | None:
        """The change a second over the window, or over as much of it as there is."""
        times, values = self.times, self.values
        if len(times) < 2 or window <= 0:
            return None
        span = times[-1] - times[0]
        if window >= span:
            return (values[-1] - values[0]) / span
        return (values[-1] - self.ago(window)) / window

    def rises_throughout(self, window: float, rate: float) -> bool:
        """Whether it gained over `rate` a second in both halves, which one jump does not."""
        half = min(window, self.span) / 2
        if half <= 0:
            return False
        middle = self.ago(half)
        return min(self.values[-1] - middle, middle - self.ago(2 * half)) > rate * half

    def time_passing(self, value: float) -> float | None:
        """When a series that never falls went past the value. None if not within the series."""
        times, values = self.times, self.values
        after = bisect_right(values, value)
        if after in (0, len(values)):
            return None
        share = (value - values[after - 1]) / (values[after] - values[after - 1])
        return times[after - 1] + share * (times[after] - times[after - 1])

    def seconds_above(self, value: float) -> float:
        """For how long it has been at or above the value."""
        times, values = self.times, self.values
        if not values or values[-1] < value:
            return 0.0
        for i in range(len(values) - 2, -1, -1):
            if values[i] < value:
                share = (value - values[i]) / (values[i + 1] - values[i])
                return times[-1] - times[i] - share * (times[i + 1] - times[i])
        return self.span


NO_POINTS = Series()


def thinned(points: tuple[Point, ...]) -> tuple[Point, ...]:
    return points[:RECENT:2] + points[RECENT:]
