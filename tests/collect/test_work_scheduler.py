"""Evaluation takes turns with the polls, and may fall behind them."""

import asyncio
from contextlib import asynccontextmanager
from functools import partial
from itertools import pairwise
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from redismon.collect import work_scheduler
from redismon.collect.monitor import Monitor
from redismon.config.schema import Config, Deployment, Target
from tests.fakes import play


async def until(condition):
    while not condition():
        await asyncio.sleep(0)


@asynccontextmanager
async def running(part):
    task = asyncio.create_task(part.run())
    try:
        async with asyncio.timeout(30):
            await asyncio.sleep(0)
            yield part
        assert not task.done()
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(work_scheduler, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def jobs_done_in_each_pass(clock, count, waited=0.0, turns_each=0.6):
    done = []

    def job(number):
        def work(_):
            clock.now += turns_each * work_scheduler.TURN
            done.append(number)
            return True

        return work

    async def run():
        async with running(work_scheduler.WorkScheduler()) as queue:
            for number in range(count):
                queue.do(job(number))
            clock.now += waited
            totals = [0, len(done)]
            while len(done) < count:
                await asyncio.sleep(0)
                totals.append(len(done))
        return [after - before for before, after in pairwise(totals)]

    passes = asyncio.run(run())
    assert done == list(range(count))
    return passes


def test_jobs_are_done_in_order_and_a_turn_in_each_pass(clock):
    assert jobs_done_in_each_pass(clock, 8) == [2, 2, 2, 2]


def test_jobs_that_are_overdue_get_a_longer_turn(clock):
    assert jobs_done_in_each_pass(clock, 12, waited=work_scheduler.OVERDUE_AFTER + 4) == [2, 5, 5]


@pytest.mark.parametrize(("turns_each", "free_passes"), [(3.5, 2), (100, 5)])
def test_a_job_that_takes_many_turns_leaves_the_next_passes_free(clock, turns_each, free_passes):
    passes = jobs_done_in_each_pass(clock, 2, turns_each=turns_each)
    assert passes == [1, *[0] * free_passes, 1]


def test_a_job_that_never_ends_does_not_keep_the_others_waiting(clock):
    done = []

    def endless(until):
        clock.now = until + 0.001
        return False

    async def run():
        async with running(work_scheduler.WorkScheduler()) as queue:
            queue.do(endless)
            queue.do(lambda _: done.append(clock.now) or True)
            await until(lambda: done)

    asyncio.run(run())
    assert done[0] < 2 * work_scheduler.MOST_IN_A_ROW


def monitor_of(master, on_report=lambda _: None, **options):
    deployment = Deployment(name="test", targets=(Target(master.address),))
    config = Config(deployments=(deployment,), interval=0.05)
    return Monitor(config, on_report, skips_quiet_rounds=True, **options)


def polls_of(monitor):
    return monitor.report().deployments[0].nodes[0].polls


@pytest.fixture
def stalling(pair, clock, monkeypatch):
    """A monitor that gets no turn to evaluate after its first sample, and its reports."""
    reports = []

    def stop_evaluating_at_first(report):
        if not report.nodes[0].up and not reports:
            return
        if not reports:
            monkeypatch.setattr(work_scheduler, "TURN", 0.0)
            monkeypatch.setattr(work_scheduler, "TURN_GROWS_BY", 0.0)
            clock.now += 1  # which uses up this turn
        reports.append(report)

    monkeypatch.setattr("redismon.collect.backlog.time", work_scheduler.time)
    monkeypatch.setattr("redismon.slicing.time", work_scheduler.time)
    return monitor_of(pair[0], stop_evaluating_at_first), reports


def reload(monitor, reconnect=True, **changes):
    deployment = replace(monitor.core("test").deployment, **changes)
    monitor.reconfigure(Config(deployments=(deployment,), interval=0.05), reconnect=reconnect)


@pytest.mark.parametrize(
    "act",
    [
        pytest.param(lambda monitor: monitor.work_off("test"), id="forget"),
        pytest.param(lambda monitor: monitor.catch_up("test"), id="shutdown"),
        pytest.param(partial(reload, labels={"team": "a"}), id="new labels"),
        pytest.param(partial(reload, discover=False), id="new scope"),
        pytest.param(partial(reload, reconnect=False, discover=False), id="new inventory"),
    ],
)
def test_replies_that_wait_are_evaluated_before_the_state_is_used(pair, stalling, act):
    (master, replica), (monitor, reports) = pair, stalling

    def role():
        return monitor.core("test").snapshot.nodes[master.address].role

    async def run():
        async with running(monitor):
            await until(lambda: reports)
            play(replica, master, "healthy")
            swapped_at = polls_of(monitor)
            await until(lambda: polls_of(monitor) > swapped_at + 3)
            assert role() == "master"
            act(monitor)
            assert role() == "replica"

    asyncio.run(run())


def test_a_reload_that_changes_nothing_waits_its_turn_and_then_asks_again(
    pair, stalling, monkeypatch
):
    master, (monitor, reports) = pair[0], stalling
    refused = "CLIENT LIST TYPE replica"

    async def is_sent_again():
        sent = master.received.count(refused)
        await until(lambda: master.received.count(refused) > sent + 2)

    async def run():
        async with running(monitor):
            await until(lambda: reports)
            reply, master.replies[refused] = master.replies[refused], "-NOPERM no permissions"
            await is_sent_again()
            master.replies[refused] = reply
            await is_sent_again()
            reload(monitor)
            assert len(reports) == 1
            monkeypatch.setattr(work_scheduler, "TURN", 1.0)
            await until(lambda: master.received.count("CONFIG GET rep*") > 1)
            await is_sent_again()

    asyncio.run(run())
    assert not any("is refused" in entry.reason for entry in reports[-1].unchecked)


def test_polls_go_on_while_evaluation_waits_until_the_backlog_is_too_long(
    pair, stalling, monkeypatch
):
    monkeypatch.setattr("redismon.collect.watcher.LONGEST_BACKLOG", float("inf"))
    master, (monitor, reports) = pair[0], stalling

    def replies():
        return master.received.count("INFO")

    async def run():
        async with running(monitor):
            await until(lambda: reports and replies() >= 10)
            monkeypatch.setattr("redismon.collect.watcher.LONGEST_BACKLOG", 0.5)
            await until(lambda: monitor.polls_skipped)
            await until(lambda: polls_of(monitor) == replies())
            assert len(reports) == 1
            monkeypatch.setattr(work_scheduler, "TURN", 1.0)
            await until(lambda: reports[-1].nodes[0].polls >= 10)

    asyncio.run(run())
    assert master.received.count("CONFIG GET rep*") == 1


@pytest.fixture
def one_stage_in_each_pass(monkeypatch):
    monkeypatch.setattr(work_scheduler, "TURN", 1e-9)


@pytest.mark.usefixtures("one_stage_in_each_pass")
def test_reading_the_snapshots_does_not_hold_the_loop_for_an_evaluation(pair):
    reports = []

    def has_reported_enough(monitor):
        before = len(reports)
        snapshot = monitor.snapshots()["test"]
        assert len(reports) == before
        return before > 10 and len(snapshot.watched) == 2

    async def run():
        async with running(monitor_of(pair[0], reports.append)) as monitor:
            await until(lambda: has_reported_enough(monitor))

    asyncio.run(run())


@pytest.mark.usefixtures("one_stage_in_each_pass")
def test_no_reader_sees_a_core_in_the_middle_of_an_evaluation(pair):
    steps = []

    def note(step):
        steps.append(step.now)
        return step.report

    def has_stepped_enough(monitor):
        core = monitor.cores()["test"]
        assert core.memory.evaluated_at == core.snapshot.now == steps[-1]
        return len(steps) > 10

    async def run():
        async with running(monitor_of(pair[0], on_judged=note)) as monitor:
            await until(lambda: has_stepped_enough(monitor))

    asyncio.run(run())


@pytest.mark.usefixtures("one_stage_in_each_pass")
def test_every_poll_is_counted_once_whether_it_is_evaluated_or_not(pair):
    master, counts = pair[0], [0]

    def has_counted_all(monitor):
        counts.append(polls_of(monitor))
        assert counts[-2] <= counts[-1] <= master.received.count("INFO")
        return counts[-1] == master.received.count("INFO") > 25

    async def run():
        async with running(monitor_of(master)) as monitor:
            await until(lambda: has_counted_all(monitor))

    asyncio.run(run())


@pytest.mark.usefixtures("one_stage_in_each_pass")
@pytest.mark.parametrize("passes", range(0, 12, 2))
def test_a_removed_deployment_reports_nothing_more(pair, passes):
    master, reports = pair[0], []

    async def run():
        async with running(monitor_of(master, reports.append)) as monitor:
            await until(lambda: master.received.count("INFO") >= 3)
            for _ in range(passes):
                await asyncio.sleep(0)
            monitor.reconfigure(Config(deployments=()))
            before = len(reports)
            for _ in range(100):
                await asyncio.sleep(0)
            return len(reports) - before

    assert asyncio.run(run()) == 0
