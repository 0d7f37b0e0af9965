"""Each link's recent lag and buffer, for charts. No rule reads them."""

import math
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from redismon.output.downsampling import Downsampler, peak_of
from redismon.report.result import DeploymentReport, LinkReport
from redismon.report.units import format_bytes, format_seconds

POINTS = 120
STEP_SECONDS = 5.0
# A chart's scale is at least this, so that the jitter of a healthy link draws as flat.
QUIET_SECONDS = 5.0
QUIET_BYTES = 1e6
# With a long interval, most steps have no poll: that is no gap in what we know.
LONGEST_PAUSE = 90.0
_LAG_SECONDS, _LAG_BYTES, _BUFFER_BYTES = range(3)

Unit = Literal["seconds", "bytes"]


class Trend(NamedTuple):
    """The worst value of each step, oldest first. NaN where it was unknown."""

    values: Sequence[float]
    step: float
    unit: Unit

    @property
    def peak(self) -> float | None:
        return peak_of(self.values)

    @property
    def scale(self) -> float:
        return max(self.peak or 0, QUIET_SECONDS if self.unit == "seconds" else QUIET_BYTES)

    def describe(self, value: float) -> str:
        return format_seconds(value) if self.unit == "seconds" else format_bytes(value)


class Trends:
    def __init__(self, step: float = STEP_SECONDS) -> None:
        self._step = step
        # By deployment and link. Their time is counted in steps.
        self._tracks: dict[str, dict[tuple[str, str], Downsampler]] = {}

    def note(self, report: DeploymentReport) -> None:
        step = self._step
        slot = report.evaluated_at // step
        known = self._tracks.get(report.name, {})
        tracks = self._tracks[report.name] = {}
        for link in report.links:
            key = link.upstream, link.replica
            track = tracks[key] = known.get(key) or Downsampler(3, 1, POINTS, slides=True)
            passed = slot - track.times[-1] if track.times else 0
            if passed < 0:  # the clock was set back, and the chart goes on from here
                track.times = array("d", (each + passed for each in track.times))
            elif passed > 1 and passed * step > LONGEST_PAUSE:
                track.add(track.times[-1] + 1, (None, None, None))
            elif passed > 1 and report.unwatched_for:
                stopped = max((report.evaluated_at - report.unwatched_for) // step, track.times[-1])
                if stopped + 1 < slot:
                    track.add(stopped + 1, (None, None, None))
            track.add(slot, (link.lag_seconds, link.lag_bytes, link.buffer_bytes))

    def retain(self, deployment_names: Iterable[str]) -> None:
        for name in self._tracks.keys() - set(deployment_names):
            del self._tracks[name]

    def lag(self, link: LinkReport) -> Trend:
        seconds = self._trend(link, _LAG_SECONDS, "seconds")
        return seconds if seconds.peak is not None else self._trend(link, _LAG_BYTES, "bytes")

    def buffer(self, link: LinkReport) -> Trend:
        return self._trend(link, _BUFFER_BYTES, "bytes")

    def _trend(self, link: LinkReport, figure: int, unit: Unit) -> Trend:
        track = self._tracks.get(link.deployment, {}).get((link.upstream, link.replica))
        if track is None:
            return Trend((math.nan,), self._step, unit)
        times, values = track.times, []
        first = max(bisect_right(times, times[-1] - POINTS) - 1, 0)
        ends = [*times[first + 1 :], times[-1] + 1]
        for slot, end, value in zip(
            times[first:], ends, track.columns[figure][first:], strict=True
        ):
            values += [value] * min(int(end - slot), POINTS)
        return Trend(tuple(values[-POINTS:]), self._step, unit)
