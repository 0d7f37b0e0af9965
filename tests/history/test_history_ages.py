"""A record's age is the time for which a daemon has kept it, whatever the clock says."""

import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from redismon.config.schema import Retention
from redismon.facts.events import Event, EventKind
from redismon.storage import history_ages
from tests.history.stage import Stage, opened

DAY = 86400
WEEK = Retention(max_age=7 * DAY)
EARLIER_RELEASE = Path(__file__).parents[1] / "data" / "history-1.history"


@pytest.fixture
def clocks(monkeypatch):
    """`wall` sets the clock, and `running` lets time pass for the history."""
    shifts, wall, steady = SimpleNamespace(wall=0, running=0), time.time, time.monotonic
    monkeypatch.setattr(time, "time", lambda: wall() + shifts.wall)
    running = SimpleNamespace(monotonic=lambda: steady() + shifts.running)
    monkeypatch.setattr(history_ages, "time", running)
    return shifts


def add(stage, name):
    """Writing it also prunes. Gives the ids that are stored, and the number of events."""
    stage.note(opened(name, time.time() - 60), [Event(EventKind.RESTARTED, time.time(), "a")])
    stage.play(name, time.time() - 60)
    stage.wait_stored(name)
    return {each.id for each in stage.stored()}, len(stage.get("/api/v1/events")[1]["events"])


@pytest.mark.parametrize("step", [400 * DAY, -400 * DAY])
def test_a_step_and_its_correction_delete_nothing(path, clocks, step):
    with Stage(path, WEEK) as stage:
        add(stage, "before")
        clocks.wall = step
        add(stage, "running")
    with Stage(path, WEEK) as stage:
        add(stage, "restarted")
    clocks.wall = 0
    with Stage(path, WEEK) as stage:
        assert add(stage, "after") == ({"before", "running", "restarted", "after"}, 4)


def test_age_adds_up_over_restarts_and_then_deletes(path, clocks):
    for name in ("first", "second"):
        with Stage(path, WEEK) as stage:
            add(stage, name)
            clocks.running += 4 * DAY
            clocks.wall += 4 * DAY
    with Stage(path, WEEK) as stage:
        assert add(stage, "third") == ({"second", "third"}, 2)


def test_records_of_an_earlier_release_outlast_a_wrong_clock_and_then_age(path, clocks):
    shutil.copy(EARLIER_RELEASE, path)
    with closing(sqlite3.connect(path)) as database:
        pinned = {name for (name,) in database.execute("SELECT id FROM incidents")}
    clocks.wall = 4000 * DAY
    with Stage(path, WEEK) as stage:
        assert add(stage, "new")[0] == {"new", *pinned} != {"new"}
        clocks.running, clocks.wall = 8 * DAY, clocks.wall + 8 * DAY
        assert add(stage, "later") == ({"later"}, 1)
