from hypothesis import given, settings
from hypothesis import strategies as st

from redismon.facts.events import EventKind
from redismon.facts.info import Info
from redismon.facts.sample import Sample
from redismon.tracking.directory import Directory
from redismon.tracking.endpoint import Endpoint
from redismon.tracking.history import EVENTS_OF_A_KIND
from redismon.tracking.server import Server

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
steps = st.tuples(
    st.sampled_from(["poll", "poll", "poll", "resetstat", "restart"]),
    st.floats(0.1, 600),
    st.integers(0, 5),
)


def server_after(course):
    """Between polls the server counts the given number of syncs, delays and thousands of bytes."""
    server = None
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
        sample = Sample(time, info, "master")
        server = server or Server("run0", sample)
        server.take_sample(sample, "10.0.0.1:6379", 0)
    return server


@seeded
@given(st.lists(steps, max_size=40))
def test_every_event_counts_once_across_restarts_and_resets(course):
    server, total = server_after(course), sum(count for *_, count in course)
    history = server.history
    assert server.collect_syncs().full == total
    delays = [event.time for event in history.of_kind(EventKind.FSYNC_DELAYED)]
    assert len(delays) == min(total, EVENTS_OF_A_KIND)
    assert delays == sorted(delays)
    restarts = sum(what == "restart" for what, *_ in course)
    assert len(history.of_kind(EventKind.RESTARTED)) == restarts


@seeded
@given(st.lists(steps, max_size=40), st.floats(0.1, 1000))
def test_no_rate_is_negative(course, window):
    history = server_after(course).history
    assert (history.write_rate(window) or 0) >= 0
    assert (history.commands.rate(window) or 0) >= 0


def test_the_counters_of_another_server_at_the_address_are_no_events():
    directory = Directory({}, {}, discover=False, address_map={}, max_nodes=1)
    endpoint = Endpoint("10.0.0.1:6379", 0)
    ours = Sample(1, Info(run_id="a", uptime_in_seconds=500, sync_full=1), "master")
    theirs = Sample(3, Info(run_id="b", uptime_in_seconds=900, sync_full=40), "master")
    for sample in (ours, theirs):
        server = directory.server_behind(endpoint, sample)
        assert server.take_sample(sample, endpoint.address, 0) == []
    assert (server.id, server.collect_syncs().full) == ("b", 0)
