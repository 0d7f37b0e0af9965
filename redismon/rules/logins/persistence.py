"""Whether something keeps happening to clients, and more than it used to."""

from collections.abc import Sequence
from enum import IntEnum
from math import sqrt

from msgspec import Struct

from redismon.facts.clients import count_since
from redismon.facts.streaks import Streak

BURST_SLICES = 2  # about 8 s, in which a password is rotated or clients find a new master
SLOWEST_PACE = 10.0  # with polls further apart, the window grows
PAST = 270.0
CHANCE = 3.0  # standard deviations; failures that come at random come in clumps
# A second. A client that fails more often is harmed, however long it has done so.
MOST_THAT_IS_USUAL = 0.25


class Weight(IntEnum):
    BURST = 1  # so far
    USUAL = 2
    LASTING = 3


class Failures(Struct, frozen=True, gc=False):
    weight: Weight
    count: int
    first: float
    last: float

    @property
    def seconds(self) -> float:
        return self.last - self.first


def run_in(
    slices: Sequence[Streak], now: float, watched_since: float, window: float, least: int
) -> Failures | None:
    """`least` must happen within the window, besides those of its worst moments."""
    latest = slices[-1]
    stretch = max(latest.seconds / SLOWEST_PACE, 1.0)
    start = now - window * stretch
    recent = [each for each in slices if each.last > start]
    if not recent:
        return None
    count = sum(each.count for each in recent)
    spread = sum(sorted(each.count for each in recent)[:-BURST_SLICES])
    if spread >= least * stretch:
        past = min(start - watched_since, PAST)
        usual = (count_since(slices, start - past) - count) / past if past >= window else 0.0
        expected = min(usual, MOST_THAT_IS_USUAL) * window
        is_usual = spread < expected + CHANCE * sqrt(expected)
        weight = Weight.USUAL if is_usual else Weight.LASTING
    elif latest.last == now and latest.count >= max(least, latest.seconds):
        weight = Weight.BURST
    else:
        return None
    return Failures(weight, count, recent[0].first, latest.last)
