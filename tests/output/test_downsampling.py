import math
import random

from redismon.output.downsampling import Downsampler


def known(values):
    return [None if math.isnan(value) else value for value in values]


def test_each_point_has_the_worst_of_the_samples_that_it_stands_for():
    rng = random.Random(1)
    samples = [(n * 0.7, rng.choice([None, rng.random()])) for n in range(5000)]
    peaks = Downsampler(1, 1.0, 50)
    for time, value in samples:
        peaks.add(time, [value])
    assert 25 <= len(peaks.times) <= 50
    for start, peak in peaks.points():
        covered = [(t, v) for t, v in samples if t // peaks.step == start // peaks.step]
        assert (start, peak) == (covered[0][0], max(v for _, v in covered if v is not None))


def test_a_point_holds_until_the_next_one_but_not_for_ever():
    peaks = Downsampler(1, 1.0, 50)
    for time, value in [(0, 1), (1, 5), (4, None), (6, 2), (16, math.inf)]:
        peaks.add(time, [value])
    assert known(peaks.evenly(0, 2, range(9), 4)) == [5, 5, None, 2, 2, 2, None, None, None]
    assert known(peaks.evenly(0, 2, range(4, 7), 4)) == [2, 2, None]
