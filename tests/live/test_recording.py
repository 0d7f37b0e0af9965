"""`record`, `replay` and the daemon's recorder, on real servers."""

import gzip
import json
import random
import signal
import time

import pytest
import redis

from redismon.demo.lab.process import wait_until
from redismon.recording.reader import Reader
from redismon.recording.records import StartRecord
from tests.inbox import Inbox
from tests.live.harness import REDISMON, matching, redismon
from tests.live.scenarios import stage

pytestmark = pytest.mark.seconds(15)


def replay(path):
    return redismon("replay", path, "--format", "json")


def start_recording(lab, server, path):
    log = lab.directory() / "log"
    words = ["record", server.address, "--output", path, "--interval", "10ms", "--duration", "5m"]
    child = lab.spawn([*REDISMON, *words], log)
    wait_until(lambda: "Recording" in log.read_text() or not child.running, "it to begin")
    assert child.running, log.read_text()
    return child


def each_run_got_a_reply(path):
    """A run that was killed sooner has no verdict, and so neither has the whole file."""
    answered = []
    with path.open("rb") as stream:
        for record in Reader(stream, "it"):
            if isinstance(record, StartRecord):
                answered.append(False)
            elif getattr(record, "replies", None):
                answered[-1] = True
    return all(answered)


def test_replay_of_the_daemons_file_gives_what_it_fired(lab, watch, tmp_path):
    incident, inbox = stage("cut-link", lab), lab.enter_context(Inbox())
    recorder = {"directory": str(tmp_path), "before": "3s"}
    daemon = watch(*incident.servers, recorder=recorder, webhook={"urls": [inbox.url]})
    daemon.wait_healthy()
    daemon.child.process.send_signal(signal.SIGHUP)
    daemon.assert_silent(3)
    incident.start()
    path = daemon.wait(
        lambda: daemon.wait_firing("link_down")["evidence"].get("recording"), "the file's name"
    )
    daemon.wait(lambda: inbox.taken and list(tmp_path.glob("*.gz")), "a page and a file")
    assert path in json.dumps(inbox.taken[0])
    assert matching(replay(path).findings, "link_down", state="firing")
    incident.cure()
    daemon.wait_healthy()
    assert daemon.metric("redismon_recordings_total") == [1]
    daemon.child.process.terminate()
    assert daemon.child.process.wait(30) == 0

    def paging(findings):
        keys = "id", "rule", "severity", "node", "replica", "started_at"
        return {tuple(f[key] for key in keys) for f in findings if f["severity"] != "info"}

    result = replay(path)
    assert paging(result.findings) == paging(daemon.fired)
    assert result.stderr == ""


def test_daemon_goes_on_without_its_directory(lab, watch, tmp_path):
    incident, directory = stage("cut-link", lab), tmp_path / "recordings"
    daemon = watch(*incident.servers, recorder={"directory": str(directory)})
    daemon.wait(directory.exists, "the directory")
    directory.rmdir()
    directory.touch()
    incident.start()
    daemon.wait_firing("link_down")
    daemon.wait(lambda: daemon.metric("redismon_recorder_failures_total") != [0], "the failure")
    assert "cannot save recordings" in daemon.log
    incident.cure()
    daemon.wait_healthy()


def test_holds_no_secret(lab, tmp_path):
    server, path = lab.server(), tmp_path / "recording"
    server.call("ACL", "SETUSER", "watcher", "on", ">SECRET-password", "+@all")
    server.configure(masterauth="SECRET-master")
    server.call("SET", "SECRET-key", "SECRET-value")
    with pytest.raises(redis.ResponseError):
        server.call("EVAL", "return redis.error_reply('SECRET-key is wrong')", 0)
    url = f"redis://watcher:SECRET-password@{server.address}"
    assert redismon("record", url, "--output", path, "--duration", "3s").code == 0
    text = gzip.decompress(path.read_bytes())
    assert b"role:master" in text and b"SECRET" not in text
    assert replay(path).code == 0


def test_failed_polls_are_recorded(lab, tmp_path):
    path = tmp_path / "recording"
    result = redismon("record", f"127.0.0.1:{lab.port()}", "-o", path, "--duration", "2s")
    assert result.code == 3 and "connection refused" in result.stderr
    assert [node["up"] for node in replay(path).report["nodes"]] == [False]


def test_survives_kills_and_ends_cleanly_on_ctrl_c(lab, tmp_path):
    server, path, count = lab.server(), tmp_path / "recording", 0
    for pause in [0, *(random.uniform(0, 0.8) for _ in range(7))]:
        child = start_recording(lab, server, path)
        time.sleep(pause)
        child.kill()
        with path.open("rb") as stream:
            reader = Reader(stream, "it")
            before, count = count, len(list(reader))
        assert count >= before and reader.damage is None
    assert "cut off" in replay(path).stderr
    size, child = path.stat().st_size, start_recording(lab, server, path)
    wait_until(lambda: path.stat().st_size > size + 5000, "some polls")
    child.process.send_signal(signal.SIGINT)
    assert child.process.wait(30) == 0
    result = replay(path)
    assert (result.code, result.stderr) == (0 if each_run_got_a_reply(path) else 3, "")
