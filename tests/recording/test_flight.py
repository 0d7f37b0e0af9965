"""The flight recorder, fed with the steps of real incidents."""

import asyncio
import errno
import os
import shutil
import sys
import threading
from pathlib import Path

import pytest
from msgspec.structs import replace

from redismon.collect.monitor import Judged
from redismon.config.schema import Config, Recorder
from redismon.engine.core import Core
from redismon.recording import flight as flight_module
from redismon.recording import retention
from redismon.recording.flight import FlightRecorder
from redismon.recording.reader import Reader
from redismon.recording.records import End, StepRecord
from redismon.recording.replay import replay
from redismon.recording.retention import MADE_BY, file_name
from redismon.recording.translate import deployment_of, observation_of
from redismon.recording.writer import header
from tests.recording.kept import NAMES, path_of


class Flight:
    def __init__(self, name, directory, **settings):
        with path_of(name).open("rb") as stream:
            _, start, *self._records = Reader(stream, name)
        self.core = Core(deployment_of(start), 2)
        deployments = (self.core.deployment,)
        self.config = Config(deployments=deployments, recorder=Recorder(directory, **settings))
        self.recorder = FlightRecorder(self.config)
        self.reports = []

    def steps(self):
        seen = []
        for record in self._records:
            if isinstance(record, StepRecord):
                report, _ = self.core.step(seen, record.clock, record.time)
                yield Judged(self.core, 2, seen, record.clock, report)
                seen = []
            elif not isinstance(record, End):
                seen.append(observation_of(record))

    def fly(self, each_step=lambda: None, patience=30):
        asyncio.run(self.recorder.catch_up(patience))
        for step in self.steps():
            asyncio.run(self._note(step, patience))
            each_step()
        if patience:
            asyncio.run(self.recorder.close())
        return self

    async def _note(self, step, patience):
        report, passed_on = self.recorder.note(step), asyncio.Event()
        await self.recorder.catch_up(patience)
        self.recorder.pass_on(report, lambda each: (self.reports.append(each), passed_on.set()))
        await passed_on.wait()

    @property
    def alerts(self):
        """Each as it first fired."""
        findings = (f for r in reversed(self.reports) for f in r.findings if f.state == "firing")
        return {f.id: f for f in findings if f.severity != "info"}

    def assert_replays(self):
        assert self.alerts
        for alert in self.alerts.values():
            with open(alert.evidence["recording"], "rb") as stream:
                digest = replay(stream, "it")
            assert not digest.warnings
            fired = {m.finding.id: m.finding for m in reversed(digest.timeline.first)}
            assert fired[alert.id].summary == alert.summary


@pytest.mark.parametrize("before", [0, 3, 300])
@pytest.mark.parametrize("name", NAMES)
def test_a_window_that_starts_midway_gives_the_same_alert(tmp_path, name, before):
    Flight(name, tmp_path, before=before).fly().assert_replays()
    assert len(list(tmp_path.iterdir())) == 1


def test_window_and_pages(tmp_path):
    flight = Flight("cut-link", tmp_path, before=5, after=4).fly()
    first = next(report for report in flight.reports if report.pages)
    with open(first.pages[0].finding.evidence["recording"], "rb") as stream:
        timeline = replay(stream, "it").timeline
    assert 5 <= first.evaluated_at - timeline.began <= 9
    assert 4 <= timeline.ended - first.evaluated_at <= 7


def test_info_saves_nothing(tmp_path):
    flight = Flight("cut-link", tmp_path)
    rules = flight.core.deployment.rules
    quiet = {i: replace(each, enabled=i == "resync_risk") for i, each in rules.items()}
    flight.core = Core(replace(flight.core.deployment, rules=quiet), 2)
    assert any(f.state == "firing" for report in flight.fly().reports for f in report.findings)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("cap", [1000, 60_000])
def test_memory_is_capped(tmp_path, cap):
    flight, sizes = Flight("cluster-slots", tmp_path, max_memory=cap), []
    flight.fly(lambda: sizes.append(flight.recorder._buffers.size)).assert_replays()
    assert max(sizes) <= cap


def test_deletes_its_own_oldest_files_and_no_others(tmp_path):
    def put(name, content, age):
        (tmp_path / name).write_bytes(content + bytes(100_000))
        os.utime(tmp_path / name, (age, age))
        return tmp_path / name

    others = [
        put("kept.jsonl.gz", header(MADE_BY), 1),
        put(file_name("a", 1), header("record"), 1),
        put(file_name("a", 1), b"notes", 1),
        tmp_path / file_name("a", 1),
    ]
    others[-1].symlink_to(others[0])
    own = [put(file_name("a", age), header(MADE_BY), age) for age in (2, 3, 4)]
    Flight("cut-link", tmp_path, max_disk=305_000).fly().assert_replays()
    assert all(path.exists() for path in others)
    assert [path.exists() for path in own] == [False, True, True]


def test_one_file_stays_under_the_cap(tmp_path):
    flight = Flight("cut-link", tmp_path, before=0, max_disk=12_000).fly()
    assert 0 < sum(path.stat().st_size for path in tmp_path.iterdir()) <= 12_000
    assert "max_disk" in flight.recorder._buffers.fault


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EROFS])
def test_a_failing_disk_is_reported(tmp_path, monkeypatch, caplog, number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(os, "pwrite", fail)
    flight = Flight("cut-link", tmp_path).fly()
    assert flight.recorder.failures and os.strerror(number) in caplog.text
    last = [report for report in flight.reports if report.pages][-1]
    assert "recording" not in last.pages[0].finding.evidence
    assert not list(tmp_path.iterdir())


def test_a_hung_disk_holds_nothing_up(tmp_path, monkeypatch):
    answers = threading.Event()
    monkeypatch.setattr(os, "access", lambda *_: answers.wait())
    flight = Flight("cut-link", tmp_path, max_memory=200_000).fly(patience=0)
    backlog, failures = flight.recorder._queued - flight.recorder._done, flight.recorder.failures
    answers.set()
    asyncio.run(flight.recorder.close())
    assert flight.alerts and failures and backlog < 100_000
    assert not any("recording" in alert.evidence for alert in flight.alerts.values())


def test_a_busy_loop_leaves_the_thread_time_to_record(tmp_path, monkeypatch):
    # So that nothing depends on speed, the thread runs only while the loop waits, and to the end.
    monkeypatch.setattr(flight_module, "GIVES_WAY_FOR", 30)
    monkeypatch.setattr(flight_module, "KEEPS_FOR_ITSELF", 0)
    flight, usual = Flight("cut-link", tmp_path, max_memory=400_000), sys.getswitchinterval()
    sys.setswitchinterval(100)
    try:
        for step in flight.steps():
            flight.recorder.note(step)
    finally:
        sys.setswitchinterval(usual)
    asyncio.run(flight.recorder.close())
    assert (flight.recorder.saved, flight.recorder.failures) == (1, 0)


def test_the_loop_does_not_keep_waiting_for_a_slow_disk(tmp_path, monkeypatch):
    answers, waits = threading.Event(), []
    monkeypatch.setattr(os, "access", lambda *_: answers.wait())
    monkeypatch.setattr(flight_module, "KEEPS_FOR_ITSELF", 10**12)
    flight = Flight("cut-link", tmp_path, max_memory=400_000)
    monkeypatch.setattr(flight.recorder._has_worked_off, "wait", waits.append)
    for step in flight.steps():
        flight.recorder.note(step)
    assert len(waits) == 1 and "cannot keep up" in flight.recorder.fault
    answers.set()
    asyncio.run(flight.recorder.catch_up(30))
    assert flight.recorder.fault is None


def named_files(report):
    return {Path(f.evidence["recording"]) for f in report.findings if "recording" in f.evidence}


@pytest.mark.parametrize("after", [2, 300], ids=["finished", "still open"])
def test_a_deleted_recording_is_no_longer_named(tmp_path, after):
    flight, deleted_at = Flight("slow-link", tmp_path / "in", after=after), []

    def delete_once():
        if named_files(flight.reports[-1]) and not deleted_at:
            shutil.rmtree(tmp_path / "in")
            deleted_at.append(flight.reports[-1].evaluated_at)

    later = [r for r in flight.fly(delete_once).reports if r.evaluated_at > deleted_at[0] + 8]
    assert any(report.pages for report in later)
    assert all(path.exists() for report in later for path in named_files(report))


def test_an_alert_does_not_name_a_file_that_the_full_disk_cut_short(tmp_path, monkeypatch):
    flight, first = Flight("frozen-replica", tmp_path), set()

    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def fill_the_disk():
        if not first and named_files(flight.reports[-1]):
            first.update(flight.alerts)
            monkeypatch.setattr(os, "pwrite", fail)

    findings = [f for report in flight.fly(fill_the_disk).reports for f in report.findings]
    assert flight.alerts.keys() > first
    assert {f.id for f in findings if "recording" in f.evidence} == first


def test_a_new_file_opens_no_old_one(tmp_path, monkeypatch):
    opened, open_path = [], Path.open
    monkeypatch.setattr(Path, "open", lambda *a, **k: opened.append(a[0]) or open_path(*a, **k))
    monkeypatch.setattr(retention, "LISTS_EVERY", 0)
    directory = retention.RecordingRetention(tmp_path, cap=50 * len(header(MADE_BY)))
    for number in range(100):
        directory.create(tmp_path / file_name("a", number), b"").close()
    assert (len(list(tmp_path.iterdir())), len(opened)) == (50, 50)  # each to delete it


def test_reloads(tmp_path):
    flight = Flight("cut-link", tmp_path / "old")

    def reload():
        flight.core = Core(flight.core.deployment, 2, memory=flight.core.memory)
        flight.core.evaluate(flight.core.memory.evaluated_at, 0)
        flight.recorder.reconfigure(replace(flight.config, recorder=Recorder(tmp_path / "new")))

    flight.fly(reload).assert_replays()
    folders = {Path(alert.evidence["recording"]).parent for alert in flight.alerts.values()}
    assert folders == {tmp_path / "new"}
