"""The hourly summaries in the history's file."""

import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from redismon.report.history import Query
from redismon.report.summaries import FleetSummary, NodePeaks, PeriodSummary
from redismon.storage.history_ages import HOUR
from redismon.storage.history_file import connect
from redismon.storage.history_summaries import DAY, Totals, pack_summaries
from redismon.storage.history_tables import HistoryTables
from tests.history.stage import Stage
from tests.review.desk import Desk
from tests.synthetic import START

RELEASED = Path(__file__).parents[1] / "data" / "history-1.history"
MIDNIGHT = START // DAY * DAY


def hour(number, lag=0):
    began = MIDNIGHT + number * HOUR
    summary = PeriodSummary(watched=HOUR * 1000, nodes={"a:1": NodePeaks(connections=lag)})
    summary.note_lag(lag, HOUR * 1000, int(began))
    return FleetSummary(began, began + HOUR - 1, pack_summaries({"test": summary}))


def total_since(tables, time):
    totals = Totals()
    list(totals.add(tables.summaries.since(time)))
    return totals.summaries["test"]


@pytest.fixture
def tables():
    with closing(connect(None)) as database:
        yield HistoryTables(database)


def test_any_period_counts_each_of_its_hours_once(tables):
    dice = random.Random(1)
    lags = {number: dice.randrange(10_000) for number in range(24 * 9) if dice.random() < 0.8}
    for number, lag in lags.items():
        tables.summaries.put([hour(number)])
        tables.summaries.put([hour(number, lag)])
    for first in range(max(lags) + 1):
        expected = [lag for number, lag in lags.items() if number >= first]
        found = total_since(tables, MIDNIGHT + first * HOUR + dice.choice([0, 1800]))
        assert found.watched == sum(found.lags.values()) == len(expected) * HOUR * 1000
        assert found.worst_lag[0] == found.nodes["a:1"].connections == max(expected)
    assert len(tables.summaries.since(0)) <= 8 + 24


def test_summaries_age_like_the_other_records(tables):
    now = MIDNIGHT + 10 * DAY
    for number in range(24 * 10):
        tables.summaries.put([hour(number)], now)
    tables.prune(3 * DAY, 1 << 30)
    assert total_since(tables, 0).watched == 3 * DAY * 1000


def test_a_full_file_gives_up_old_hours_before_their_days(tables):
    for number in range(24 * 10):
        tables.summaries.put([hour(number)])
    size = "SELECT total(length(data)) FROM summaries"
    tables.summaries.prune([], most := 50 * len(hour(0).data))
    assert tables.database.execute(size).fetchone()[0] <= most
    assert total_since(tables, 0).watched == 10 * DAY * 1000


def lag_for(world, replica, seconds):
    replica.swallowed = True
    world.run(seconds)
    replica.swallowed = False
    world.run(20)


def test_the_hour_under_way_and_a_failover_survive_a_restart(path):
    with Desk(path) as desk:
        world, master, replica = desk.pair()
        lag_for(world, replica, 20)
        master.kill()
        world.run(4)
        replica.promote()
        world.run(10)
        before = desk.only()
    with Desk(path) as desk:
        world.now += 100
        desk.follow(world).run(40)
        after = desk.only()
    assert after["worst_lag_seconds"] == before["worst_lag_seconds"] >= 18
    assert after["watched_seconds"] == pytest.approx(before["watched_seconds"] + 40, abs=3)
    assert after["failovers"] == before["failovers"] != []


def test_a_crash_loses_only_the_last_moments(path, tmp_path):
    with Desk(path) as desk:
        world, _, replica = desk.pair()
        lag_for(world, replica, 20)
        world.run(100)
        desk.wait_written()
        before = desk.only()
        shutil.copy(path, left := tmp_path / "left.history")
    with Desk(left) as desk:
        desk.follow(world).run(2)
        after = desk.only()
    assert after["worst_lag_seconds"] == before["worst_lag_seconds"]
    assert 0 <= before["watched_seconds"] - after["watched_seconds"] <= 30


def test_a_later_period_leaves_out_an_earlier_hour(desk):
    world, _, replica = desk.pair()
    lag_for(world, replica, 20)
    world.now += HOUR
    world.run(60)
    assert desk.only()["worst_lag_seconds"] >= 18
    assert desk.only("?since=10m")["worst_lag_seconds"] < 2


def test_a_released_file_gains_summaries_and_keeps_all_that_it_had(path):
    def contents(stage):
        stories = [stage.story(each.id) for each in stage.stored()]
        return stories, stage.disk.use(lambda tables: tables.events(Query(1000)))

    shutil.copy(RELEASED, path)
    with Stage(path) as stage:
        before = contents(stage)
    shutil.copy(RELEASED, path)
    with Desk(path) as desk:
        assert desk.review()["warnings"] == []
        desk.pair()
    with Stage(path) as stage:
        assert contents(stage) == before
        assert all(before) and stage.archive.fault is None
        assert stage.disk.use(lambda tables: total_since(tables, 0)).watched >= 30_000
    with closing(sqlite3.connect(path)) as database:  # or the first release would refuse it
        assert database.execute("PRAGMA user_version").fetchone() == (1,)


def test_a_damaged_row_is_left_out_with_a_warning(path):
    with Desk(path) as desk:
        world, _, _ = desk.pair()
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE summaries SET data = substr(data, 1, 20)")
    with Desk(path) as desk:
        desk.follow(world).run(10)
        assert "damaged" in desk.review()["warnings"][0]
        assert desk.only()["watched_seconds"] <= 10


def test_without_its_disk_a_review_says_so_and_has_the_present(path):
    path.mkdir()
    with Desk(path) as desk:
        desk.pair()
        assert "only what is in memory" in desk.review()["warnings"][0]
        assert desk.only()["watched_seconds"] >= 30
