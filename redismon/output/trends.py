"""Each link's recent lag and buffer, for charts. No rule reads them."""

import math
from array import array
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from redismon.report.result import DeploymentReport, LinkReport
from redismon.report.units import format_bytes, format_seconds

POINTS = 120
STEP_SECONDS = 5.0
# A chart's scale is at least this, so that the jitter of a healthy link draws as flat.
QUIET_SECONDS = 5.0
QUIET_BYTES = 1e6
# With a long interval, most steps have no poll: that is no gap in what we know.
LONGEST_PAUSE = 90.0


class Trend(NamedTuple):
    """The worst value of each step, oldest first. NaN where it was unknown."""

    values: Sequence[float]
    step: float
    unit: Literal["seconds", "bytes"]

    @property
    def peak(self) -> float | None:
        return max((value for value in self.values if not math.isnan(value)), default=None)

    @property
    def scale(self) -> float:
        return max(self.peak or 0, QUIET_SECONDS if self.unit == "seconds" else QUIET_BYTES)

    def describe(self, value: float) -> str:
        return format_seconds(value) if self.unit == "seconds" else format_bytes(value)


class _Track:
    __slots__ = ("buffer_bytes", "lag_bytes", "lag_seconds", "slot")

    def __init__(self, slot: int) -> None:
        self.slot = slot
        self.lag_seconds, self.lag_bytes, self.buffer_bytes = (
            array("f", [math.nan]) for _ in range(3)
        )

    def note(self, link: LinkReport, slot: int, step: float) -> None:
        passed, self.slot = slot - self.slot, slot
        for values, value in (
            (self.lag_seconds, link.lag_seconds),
            (self.lag_bytes, link.lag_bytes),
            (self.buffer_bytes, link.buffer_bytes),
        ):
            if passed > 0:
                skipped = values[-1] if passed * step <= LONGEST_PAUSE else math.nan
                values.extend([skipped] * min(passed - 1, POINTS))
                values.append(math.nan)
                del values[:-POINTS]
            if value is not None and (math.isnan(values[-1]) or value > values[-1]):
                values[-1] = value


class Trends:
    def __init__(self, step: float = STEP_SECONDS) -> None:
        self._step = step
        self._tracks: dict[str, dict[tuple[str, str], _Track]] = {}

    def note(self, report: DeploymentReport) -> None:
        slot = int(report.evaluated_at // self._step)
        known = self._tracks.get(report.name, {})
        tracks = self._tracks[report.name] = {}
        for link in report.links:
            key = link.upstream, link.replica
            track = tracks[key] = known.get(key) or _Track(slot)
            track.note(link, slot, self._step)

    def retain(self, deployment_names: Iterable[str]) -> None:
        for name in self._tracks.keys() - set(deployment_names):
            del self._tracks[name]

    def lag(self, link: LinkReport) -> Trend:
        track = self._track(link)
        in_seconds = Trend(track.lag_seconds.tolist(), self._step, "seconds")
        if in_seconds.peak is not None:
            return in_seconds
        return Trend(track.lag_bytes.tolist(), self._step, "bytes")

    def buffer(self, link: LinkReport) -> Trend:
        return Trend(self._track(link).buffer_bytes.tolist(), self._step, "bytes")

    def _track(self, link: LinkReport) -> _Track:
        tracks = self._tracks.get(link.deployment, {})
        return tracks.get((link.upstream, link.replica)) or _Track(0)
