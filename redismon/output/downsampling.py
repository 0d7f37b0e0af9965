"""Figures over time in a bounded number of points, without losing a peak."""

import math
from array import array
from collections.abc import Iterable, Iterator


class Downsampler:
    """Keeps one point for each step of time that has samples, with the worst of each figure.

    A point has the time of its step's first sample. NaN is unknown. When there are too many
    points, the steps grow longer, or with `slides` the oldest point goes.
    """

    __slots__ = ("_most", "_slides", "columns", "step", "times")

    def __init__(self, figures: int, step: float, most: int, *, slides: bool = False) -> None:
        self.step, self._most, self._slides = step, most, slides
        self.times = array("d")
        self.columns = [array("d") for _ in range(figures)]

    def add(self, time: float, figures: Iterable[float | None]) -> None:
        """A sample that is older than the last point counts towards that one."""
        if not self.times or time // self.step > self.times[-1] // self.step:
            self.times.append(time)
            for column in self.columns:
                column.append(math.nan)
        for column, value in zip(self.columns, figures, strict=True):
            if value is not None and _is_worse(value, column[-1]):
                column[-1] = value
        if len(self.times) > self._most:
            self._shorten()

    def points(self) -> Iterator[tuple[float, ...]]:
        """Each is a time, followed by the figures."""
        return zip(self.times, *self.columns, strict=True)

    def evenly(self, figure: int, step: float, slots: range, holds_for: float) -> list[float]:
        """One value for each of these steps since time 0. A point holds until the next one."""
        peaks: dict[int, float] = {}
        for time, value in zip(self.times, self.columns[figure], strict=True):
            slot = int(time // step)
            if slot not in peaks or _is_worse(value, peaks[slot]):
                peaks[slot] = value
        values = []
        sampled = max((slot for slot in peaks if slot < slots.start), default=slots.start)
        for slot in slots:
            sampled = slot if slot in peaks else sampled
            is_held = (slot - sampled) * step <= holds_for
            values.append(peaks.get(sampled, math.nan) if is_held else math.nan)
        return values

    def _shorten(self) -> None:
        if self._slides:
            for values in (self.times, *self.columns):
                del values[0]
            return
        points, self.step = list(self.points()), self.step * 2
        for values in (self.times, *self.columns):
            del values[:]
        for time, *figures in points:
            self.add(time, figures)


def _is_worse(value: float, peak: float) -> bool:
    return math.isfinite(value) and (value > peak or math.isnan(peak))


def peak_of(values: Iterable[float | None]) -> float | None:
    return max((v for v in set(values) if v is not None and math.isfinite(v)), default=None)
