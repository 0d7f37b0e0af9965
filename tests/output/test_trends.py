import math

import pytest

from redismon.output.sparkline import sparkline
from redismon.output.trends import POINTS, Trend, Trends
from redismon.web.page.figures import chart
from tests.reports import NOW, deployment, link


def noted(samples):
    trends = Trends(step=5)
    for second, lag in samples:
        trends.note(deployment(links=[link(lag_seconds=lag)], evaluated_at=NOW + second))
    return trends


def lags(trends):
    return [None if math.isnan(value) else value for value in trends.lag(link()).values]


@pytest.mark.parametrize(
    ("samples", "values"),
    [
        ([(0, 1), (2, 9), (4, 3), (5, 2)], [9, 2]),
        ([(0, 1), (5, None), (10, 2)], [1, None, 2]),
        ([(0, 1), (15, 2)], [1, 1, 1, 2]),
        ([(0, 1), (100, 2)], [1, *[None] * 19, 2]),
        ([(0, 1), (-3600, 1), (-3595, 2)], [1, 2]),
        ([(0, 1), (1e9, 2)], [*[None] * (POINTS - 1), 2]),
        ([(n * 5, n) for n in range(500)], list(range(500 - POINTS, 500))),
    ],
    ids=["worst", "unknown", "slow polls", "pause", "clock back", "clock ahead", "bounded"],
)
def test_what_is_kept(samples, values):
    assert lags(noted(samples)) == values


def test_a_short_time_that_nobody_watched_is_a_gap_and_a_quiet_time_is_not():
    trends = noted([(0, 1)])
    trends.note(deployment(links=[link(lag_seconds=2)], evaluated_at=NOW + 30, unwatched_for=20))
    assert lags(trends) == [1, 1, 1, None, None, None, 2]


def test_links_and_deployments_that_are_gone_are_forgotten():
    trends = noted([(0, 1)])
    trends.retain(["default"])
    assert lags(trends) == [1]
    trends.retain(["other"])
    assert lags(trends) == [None]
    trends = noted([(0, 1)])
    trends.note(deployment())
    assert lags(trends) == [None]


def test_lag_falls_back_to_bytes():
    trends = Trends()
    trends.note(deployment(links=[link(lag_bytes=7)]))
    assert trends.lag(link()) == Trend((7,), 5, "bytes")


@pytest.mark.parametrize(
    ("values", "options", "line"),
    [
        (range(8), {}, "▁▂▃▄▅▆▇█"),
        ([0, 7, *[0] * 14], {}, "█▁▁▁▁▁▁▁"),
        ([0, None, math.nan, 0], {}, "▁  ▁"),
        ([0, 1], {"least_scale": 100}, "▁▁"),
        ([0, 1], {"unicode": False}, "_#"),
        ([], {}, ""),
    ],
)
def test_sparkline(values, options, line):
    assert sparkline(values, 8, **options) == line


def test_a_chart_leaves_the_unknown_empty():
    html = chart("lag", Trend((0, math.nan, 10), 5, "seconds"))
    assert '<path class="line" d="M90,30 100,30M110,0 120,0"/>' in html
    assert "lag, peak 10 s" in html
    assert chart("buffer", Trend((math.nan,), 5, "bytes")) == ""
