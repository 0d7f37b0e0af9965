from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from redismon.facts.events import EventKind
from redismon.facts.info import Info
from redismon.facts.sample import Sample
from redismon.facts.series import RECENT, Series
from redismon.model.history import EVENTS_OF_A_KIND, NodeHistory

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
steps = st.tuples(
    st.sampled_from(["poll", "poll", "poll", "resetstat", "restart"]),
    st.floats(0.1, 600),
    st.integers(0, 5),
)


def history_of(course):
    """Between polls the server counts the given number of syncs, delays and thousands of bytes."""
    history, before = NodeHistory(), None
    time, run, uptime, counted, commands, offset = 1000.0, 0, 10**6, 7, 10**6, 0
    for what, seconds, count in [("poll", 1, 0), *course]:
        if what == "restart":
            run, uptime, offset = run + 1, 0, 0
        if what != "poll":
            counted, commands = 0, min(commands, 1000) - 1
        else:
            commands += 100
        time, uptime = time + seconds, uptime + seconds
        counted, offset = counted + count, offset + 1000 * count
        info = Info(
            run_id=f"run{run}",
            uptime_in_seconds=int(uptime),
            total_commands_processed=commands,
            sync_full=counted,
            aof_delayed_fsync=counted,
            master_repl_offset=offset,
        )
        state = Sample(time, info, "master")
        history.advance("10.0.0.1:6379", before, state)
        before = state
    return history


@seeded
@given(st.lists(steps, max_size=40))
def test_every_event_counts_once_across_restarts_and_resets(course):
    history, total = history_of(course), sum(count for *_, count in course)
    assert history.new_full_syncs == total
    delays = [event.time for event in history.of_kind(EventKind.FSYNC_DELAYED)]
    assert len(delays) == min(total, EVENTS_OF_A_KIND)
    assert delays == sorted(delays)
    restarts = sum(what == "restart" for what, *_ in course)
    assert len(history.of_kind(EventKind.RESTARTED)) == restarts


@seeded
@given(st.lists(steps, max_size=40), st.floats(0.1, 1000))
def test_no_rate_is_negative(course, window):
    history = history_of(course)
    assert (history.write_rate(window) or 0) >= 0
    assert (history.commands.rate(window) or 0) >= 0


def test_the_counters_of_another_server_at_the_address_are_no_events():
    history = NodeHistory()
    ours = Sample(1, Info(run_id="a", uptime_in_seconds=500, sync_full=1), "master")
    theirs = Sample(3, Info(run_id="b", uptime_in_seconds=900, sync_full=40), "master")
    history.advance("10.0.0.1:6379", None, ours)
    assert history.advance("10.0.0.1:6379", ours, theirs) == []
    assert history.new_full_syncs == 0


@seeded
@given(st.integers(2, 1000), st.floats(0.1, 60), st.floats(1, 1e8), st.floats(0.01, 0.99))
def test_a_series_stays_small_and_keeps_a_steady_rate_exact(points, step, rate, share):
    series = Series()
    for n in range(points):
        series.add(n * step, n * step * rate)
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
        series.add(time, value)
    assert series.values == [0, 0, 100]
    assert not series.rises_throughout(8, 1)
