"""The monitor's own troubles with time raise no alert."""

import signal
import time

import pytest

from tests.live.scenarios import stage

# Loaded by the daemon's Python: its wall clock is off by the seconds in a file.
JUMPING_CLOCK = """
import os, pathlib, time
real = time.time
time.time = lambda: real() + float(pathlib.Path(os.environ["CLOCK_ERROR"]).read_text() or 0)
"""


@pytest.mark.seconds(35)
def test_monitor_that_was_paused(lab, watch):
    master = lab.server(appendonly="yes", appendfsync="always")
    replica = lab.replica(master)
    lab.load(master, size=100)
    eager = {rule: {"for": "0s"} for rule in ("node_down", "fsync_stall", "link_down")}
    daemon = watch(master, replica, interval="100ms", rules=eager)
    daemon.wait_healthy()
    for _ in range(3):
        # With a poll unanswered when the pause begins, its timeout passes during the pause.
        master.freeze()
        time.sleep(0.15)
        daemon.child.process.send_signal(signal.SIGSTOP)
        master.thaw()
        time.sleep(5)
        daemon.child.process.send_signal(signal.SIGCONT)
        daemon.assert_silent(2)
    assert daemon.metric("redismon_poll_failures_total") == [0, 0]


@pytest.mark.seconds(20)
def test_wall_clock_that_jumps(lab, watch):
    directory = lab.directory()
    (directory / "sitecustomize.py").write_text(JUMPING_CLOCK)
    (error := directory / "error").write_text("0")
    incident = stage("cut-link", lab)
    daemon = watch(*incident.servers, env={"PYTHONPATH": str(directory), "CLOCK_ERROR": str(error)})
    daemon.wait_healthy()
    for seconds in (86400, -86400):
        error.write_text(str(seconds))
        daemon.assert_silent(3)
        [evaluated_at] = daemon.metric("redismon_last_judgement_timestamp_seconds")
        assert evaluated_at == pytest.approx(time.time() + seconds, abs=600)
        assert daemon.get("/healthz")[0] == 200
    incident.start()
    daemon.wait_firing("link_down")
