"""The history's file, and disks that fail."""

import random
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from redismon.config.schema import Retention
from redismon.demo.lab.process import wait_until
from redismon.facts.events import Event, EventKind
from redismon.report.result import LostWrites
from redismon.service.history import archive
from tests import reports
from tests.history.stage import FOREVER, Stage, opened
from tests.reports import MASTER, NOW

PINNED = Path(__file__).parents[1] / "data" / "history-1.history"


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(archive, "RETRY_AFTER", 0.02)


def ids(incidents):
    return [each["id"] for each in incidents]


def test_a_file_of_the_first_format_is_read(path):
    shutil.copy(PINNED, path)
    with Stage(path) as stage:
        stories = {each["rule"]: stage.story(each["id"]) for each in stage.listed()}
        events = stage.get("/api/v1/events")[1]["events"]
        assert {stage.get(f"/incidents/{each['id']}")[0] for each in stories.values()} == {200}
        assert stage.archive.fault is None
    slow, lost = stories["output_buffer_growth"], stories["writes_lost"]
    assert (slow["ending"], slow["severity"]) == ("resolved", "critical")
    assert "piling up" in slow["cause"]
    assert "Mbit/s" in slow["advice"][0]["advice"][0]
    assert [bool(each["caused_by"]) for each in slow["findings"]] == [False, True]
    assert max(slow["links"][0]["buffer_bytes"]) > 50e6
    assert lost["losses"][0]["evidence"]["lost_writes"] > 0
    assert "promoted" in [moment["kind"] for moment in lost["timeline"]]
    assert ("repl-timeout", "60", "90") in [(e["setting"], e["old"], e["new"]) for e in events]


def test_a_file_without_typed_losses_gives_them_and_each_incidents_nodes(path):
    shutil.copy(PINNED, path)
    with Stage(path) as stage:
        listed = {each.rule: each for each in stage.stored()}["writes_lost"]
        record = stage.wait_for(stage.history.incident(listed.id))
        recent = wait_until(lambda: stage.call(stage.history.recent), "the first write")
    for finding in (record.findings[0], record.losses[0]):
        evidence = finding.evidence
        assert finding.size == evidence["lost_writes"] > 0
        assert finding.loss == LostWrites(evidence["old_master"], evidence["recoverable"])
    nodes = {each.id: each.nodes for each in recent}[listed.id]
    assert nodes == (record.node, record.losses[0].loss.old_master)


def run_sql(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(statement)


def newer(path):
    shutil.copy(PINNED, path)
    run_sql(path, "PRAGMA user_version = 2")


def overwritten(path):
    data = PINNED.read_bytes()
    path.write_bytes(data[:4096] + random.Random(1).randbytes(len(data) - 4096))


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (newer, "has history format 2"),
        (overwritten, "is damaged"),
        (lambda path: path.write_bytes(PINNED.read_bytes()[:5000]), "is damaged"),
        (lambda path: path.write_text("my notes"), "is not a redismon history"),
        (lambda path: run_sql(path, "CREATE TABLE mine (a)"), "is not a redismon history"),
    ],
    ids=["newer", "overwritten", "cut-off", "text", "another-database"],
)
def test_a_file_that_cannot_be_used_is_set_aside_whole(path, caplog, spoil, reason):
    spoil(path)
    content = path.read_bytes()
    Path(f"{path}.unreadable-1").write_text("an earlier one")
    with Stage(path) as stage:
        stage.play("a")
        stage.wait_stored("a")
        assert reason in stage.archive.fault
        assert (stage.archive.failures, ids(stage.listed())) == (1, ["a"])
    assert Path(f"{path}.unreadable-2").read_bytes() == content
    assert Path(f"{path}.unreadable-1").read_text() == "an earlier one"
    assert "unreadable-2" in caplog.text


def test_one_damaged_record_spoils_no_other(path):
    with Stage(path) as stage:
        stage.play("a")
        stage.note(opened("b"))
    run_sql(path, "UPDATE incidents SET record = x'00' WHERE id = 'b'")
    with Stage(path) as stage:
        stage.wait_stored("b")
        assert stage.get("/incidents/a")[0] == 200
        status, page = stage.get("/incidents/b")
        assert (status, "is damaged" in page) == (503, True)


def test_a_file_that_is_removed_is_made_again(path):
    with Stage(path) as stage:
        stage.play("a")
        stage.wait_stored("a")
        path.unlink()
        stage.play("b")
        stage.wait_stored("b")
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_full_disk_is_reported_and_nothing_is_lost_once_it_has_room(path, caplog, monkeypatch):
    connect, is_full = sqlite3.connect, True

    def limited(*arguments, **options):
        database = connect(*arguments, **options)
        database.execute(f"PRAGMA max_page_count = {2 if is_full else 10_000}")
        return database

    monkeypatch.setattr(sqlite3, "connect", limited)
    with Stage(path) as stage:
        stage.play("ended")
        stage.note(opened("open", NOW + 99), [Event(EventKind.RESTARTED, NOW, MASTER)])
        wait_until(lambda: stage.archive.failures > 2, "several failed writes")
        assert stage.archive.fault == "cannot write the history: database or disk is full"
        assert [stage.get(f"/incidents/{name}")[0] for name in ("open", "ended")] == [200, 200]
        answer = stage.get("/api/v1/incidents")[1]
        assert ids(answer["incidents"]) == ["open", "ended"]
        assert "disk is full" in answer["warning"]
        is_full = False
        wait_until(lambda: stage.archive.is_ok, "a write")
        assert [each.id for each in stage.stored()] == ["open", "ended"]
        assert len(stage.get("/api/v1/events")[1]["events"]) == 1
    assert caplog.text.count("cannot write the history") == 1


@contextmanager
def hung(stage):
    has_begun, may_end = threading.Event(), threading.Event()
    thread = threading.Thread(
        target=stage.disk.use, args=(lambda _: has_begun.set() or may_end.wait(),)
    )
    thread.start()
    has_begun.wait()
    try:
        yield
    finally:
        may_end.set()
        thread.join()


def test_a_hung_disk_holds_up_nothing_and_what_waits_is_bounded(path, monkeypatch):
    for name, value in {"WRITE_TAKES": 0.05, "READ_TAKES": 0.01}.items():
        monkeypatch.setattr(archive, name, value)
    monkeypatch.setattr(archive, "MOST_ENDED_WAITING", 3)
    monkeypatch.setattr(archive, "MOST_EVENTS_WAITING", 4)
    with Stage(path) as stage:
        with hung(stage):
            threads = threading.active_count()
            for number in range(5):
                stage.play(f"i{number}", NOW + number)
            stage.note(opened("open", NOW + 99), [Event(EventKind.RESTARTED, NOW, MASTER)] * 5)
            wait_until(lambda: not stage.archive.is_ok, "the fault")
            assert "does not answer" in stage.archive.fault
            assert stage.archive.dropped == 2 + 1
            assert stage.get("/incidents/open")[0] == 200
            assert {stage.get("/incidents/other")[0] for _ in range(40)} == {503}
            assert threading.active_count() <= threads + archive.MOST_READERS + 1
            assert ids(stage.listed()) == ["open", "i4", "i3", "i2"]
        stage.wait_stored("i4")
        wait_until(lambda: stage.archive.is_ok, "the end of the fault")


def test_old_incidents_and_events_go_but_not_an_open_one(path):
    now = time.time()
    with Stage(path, Retention(max_age=86400)) as stage:
        stage.note(opened("open", now - 9e5, "other"), [Event(EventKind.RESTARTED, now - 9e5, "a")])
        stage.play("old", now - 9e4)
        stage.play("new", now - 8e4)
        stage.wait_stored("new")
        assert [each.id for each in stage.stored()] == ["new", "open"]
        assert stage.get("/api/v1/events")[1]["events"] == []


def test_the_file_keeps_to_its_size_by_dropping_the_oldest(path):
    dice, most = random.Random(1), 2**20
    with Stage(path, reports.replace(FOREVER, max_size=most)) as stage:
        for number in range(200):
            stage.play(f"i{number}", NOW + number, summary=dice.randbytes(1900).hex())
            stage.note(reports.deployment(), [Event(EventKind.PARTIAL_SYNC, NOW, MASTER)] * 40)
        stage.wait_stored("i199")
        kept = [each.id for each in stage.stored()]
    assert most * 0.8 < path.stat().st_size <= most
    assert 50 < len(kept) < 200
    assert kept == [f"i{199 - number}" for number in range(len(kept))]


WRITER = """
import itertools, pathlib, sys
from tests.history.stage import Stage
with Stage(pathlib.Path(sys.argv[1])) as stage:
    for number in itertools.count():
        stage.play(name := f"{sys.argv[2]}-{number}")
        stage.wait_stored(name)
        print(name, flush=True)
        for _ in range(50):  # keeps the disk busy, so that a kill often falls inside a write
            stage.play("busy")
"""


def test_a_kill_in_the_middle_of_writing_loses_nothing_that_was_stored(path):
    dice, stored = random.Random(7), set()
    for run in range(6):
        command = [sys.executable, "-c", WRITER, path, str(run)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=PINNED.parents[2]) as writer:
            try:
                stored |= {
                    writer.stdout.readline().decode().strip() for _ in range(dice.randint(1, 4))
                }
                wait_until(Path(f"{path}-journal").exists, "a write", every=0)
            finally:
                writer.kill()
    with Stage(path) as stage:
        assert {stage.story(name)["ending"] for name in stored} == {"resolved"}
        assert stage.archive.fault is None


def test_a_save_of_the_state_can_wait_for_an_ending_but_not_for_a_hung_disk(path, monkeypatch):
    with Stage(path) as stage:
        monkeypatch.setattr(archive, "LAST_WRITE_TAKES", 0.05)
        with hung(stage):
            stage.play("first")
            stage.wait_for(stage.archive.wait_for_endings())
            monkeypatch.setattr(archive, "LAST_WRITE_TAKES", 60.0)
        stage.play("second", NOW + 100)
        stage.wait_for(stage.archive.wait_for_endings())
        assert [each.id for each in stage.stored() if each.ended_at] == ["second", "first"]
