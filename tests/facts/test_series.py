import tracemalloc

from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from redismon.facts.series import RECENT, Series

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


@seeded
@given(st.integers(2, 1000), st.floats(0.1, 60), st.floats(1, 1e8), st.floats(0.01, 0.99))
def test_a_series_stays_small_and_keeps_a_steady_rate_exact(points, step, rate, share):
    series = Series()
    for n in range(points):
        series = series.plus(n * step, n * step * rate)
    span = (points - 1) * step
    assert len(series.times) < 2 * RECENT
    assert series.span == span
    assert series.rate(share * span) == approx(rate)
    assert series.time_passing(share * span * rate) == approx(share * span)
    assert series.seconds_above(share * span * rate) == approx((1 - share) * span)
    assert series.rises_throughout(span, rate * 0.99)


def test_a_series_ignores_time_that_runs_backward_and_one_jump_is_no_trend():
    series = Series()
    for time, value in [(0, 0), (4, 0), (3, 999), (8, 100)]:
        series = series.plus(time, value)
    assert series.values == (0, 0, 100)
    assert not series.rises_throughout(8, 1)


def test_the_series_of_a_node_take_little_more_than_their_values():
    def node(start):
        series = [Series()] * 8
        for n in range(2 * RECENT - 1):
            series = [each.plus(start + n, start + n * k) for k, each in enumerate(series)]
        return series

    tracemalloc.start()
    nodes = [node(start / 7) for start in range(50)]
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    points = sum(len(each.values) for series in nodes for each in series)
    assert size / points < 12
