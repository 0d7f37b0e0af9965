"""What the history keeps of each hour, for the review. Times are Unix times.

The history's file holds these records by position. A field may be added at the end, with a default.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import astuple

NEVER_SEEN = -1  # lower than any figure, so that the larger of two is the one that is known
# A lag counts as the next of these, in milliseconds.
LAG_STEPS = (
    *(0, 10, 50, 100, 250, 500),
    *(1000 * seconds for seconds in (1, 2, 3, 5, 7, 10, 15, 20, 30, 45, 60, 120, 300, 900, 3600)),
    2**53,
)

Dated = tuple[int, int]  # a figure, and when it was seen
UNDATED_FIGURE: Dated = NEVER_SEEN, 0


class NodePeaks(Struct, array_like=True, gc=False):
    """The highest value of each."""

    write_rate: Dated = UNDATED_FIGURE  # bytes a second, as a master
    used_memory: int = NEVER_SEEN
    footprint: int = NEVER_SEEN  # without a fork
    fork: int = NEVER_SEEN
    connections: int = NEVER_SEEN
    saved_at: int = NEVER_SEEN
    copied_at: int = NEVER_SEEN  # by a backup tool


class PeriodSummary(Struct, array_like=True, gc=False):
    """Of one deployment. Durations are milliseconds."""

    watched: int = 0
    without_safe_replica: int = 0
    master_down: int = 0
    safety_unknown: int = 0
    worst_lag: Dated = UNDATED_FIGURE
    lags: dict[int, int] = {}  # how long the lag was at each of LAG_STEPS
    nodes: dict[str, NodePeaks] = {}

    def note_lag(self, lag: int, lasted: int, time: int) -> None:
        if lag > self.worst_lag[0]:
            self.worst_lag = lag, time
        step = LAG_STEPS[bisect_left(LAG_STEPS, lag, hi=len(LAG_STEPS) - 1)]
        self.lags[step] = self.lags.get(step, 0) + lasted

    def lag_within(self, share: float) -> int | None:
        """The lag was no more than this for that share of the time in which it was measured."""
        left = share * sum(self.lags.values())
        for step in sorted(self.lags):
            left -= self.lags[step]
            if left <= 0:
                return min(step, self.worst_lag[0])
        return None


class FleetSummary(Struct, frozen=True):
    """Of an hour or a day. A restart of the daemon ends an hour early, and begins another."""

    began: float
    ended: float
    data: bytes  # a PeriodSummary by the name of each deployment, packed


_DURATIONS = attrgetter("watched", "without_safe_replica", "master_down", "safety_unknown")


def highest(peaks: Sequence[NodePeaks]) -> NodePeaks:
    return NodePeaks(*map(max, zip(*map(astuple, peaks), strict=True)))


def combined(summaries: Sequence[PeriodSummary]) -> PeriodSummary:
    """Of one deployment, at different times. There must be at least one."""
    lags: dict[int, int] = {}
    nodes: dict[str, list[NodePeaks]] = defaultdict(list)
    for summary in summaries:
        for step, lasted in summary.lags.items():
            lags[step] = lags.get(step, 0) + lasted
        for address, peaks in summary.nodes.items():
            nodes[address].append(peaks)
    watched, unsafe, down, unknown = map(sum, zip(*map(_DURATIONS, summaries), strict=True))
    worst_lag = max([each.worst_lag for each in summaries])
    highest_peaks = {address: highest(peaks) for address, peaks in nodes.items()}
    return PeriodSummary(watched, unsafe, down, unknown, worst_lag, lags, highest_peaks)
