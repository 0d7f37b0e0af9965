"""`redismon demo` tells its story, and leaves nothing behind however it ends."""

import re
import signal
import tempfile
from pathlib import Path

import pytest

from redismon.cli.demo import INCIDENTS
from redismon.demo.lab.process import wait_until
from redismon.demo.show import RECIPES, STORIES
from tests.live.harness import REDISMON, redismon


@pytest.fixture
def scratch(monkeypatch):
    # Not tmp_path, which is too long for a Unix socket's name.
    with tempfile.TemporaryDirectory() as directory:
        monkeypatch.setenv("TMPDIR", directory)
        yield Path(directory)


def processes_under(directory):
    """Those whose working directory is there, as that of each server and fork is."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cwd").readlink().is_relative_to(directory):
                found.append(process.name)
        except OSError:
            continue
    return found


@pytest.mark.seconds(40)
def test_catches_the_slow_link_and_sees_it_cured(scratch):
    result = redismon("demo", cwd=scratch)
    assert result.code == 0
    healthy, broken, cured, story = re.split(r"^[234]\. ", result.stdout, flags=re.MULTILINE)
    assert "OK" in healthy and "OK" in cured
    assert "output_buffer_growth" in broken
    assert re.search(r"^Incident \w+: output_buffer_growth in demo$", story, re.MULTILINE)
    assert "The incident was resolved." in story
    assert not processes_under(scratch)
    assert not list(scratch.iterdir())


@pytest.mark.seconds(10)
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_interrupted(lab, scratch, name):
    log = scratch / "output"
    demo = lab.spawn([*REDISMON, "demo"], log)
    wait_until(lambda: "\n2. " in log.read_text() or not demo.running, "the fault")
    assert len(processes_under(scratch)) >= 3, log.read_text()
    demo.process.send_signal(signal.Signals[name])
    code = demo.process.wait(30)
    wait_until(lambda: not processes_under(scratch), "the servers to end")
    if name != "SIGKILL":
        assert code == 130
        assert "Traceback" not in log.read_text()
        assert list(scratch.iterdir()) == [log]


@pytest.mark.parametrize("name", INCIDENTS)
def test_plays_a_recording_where_no_server_is_installed(scratch, name):
    result = redismon("demo", name, env={"PATH": str(scratch), "REDISMON_SERVER": ""})
    assert (result.code, result.stderr) == (0, "")
    assert "plays a recording" in " ".join(result.stdout.split())
    assert re.search(f"(WARNING|CRITICAL) +{STORIES[name].rule} .* fired", result.stdout)
    assert re.search(f"RESOLVED +{STORIES[name].rule}", result.stdout)
    story = result.stdout.partition("\n4. ")[2]
    assert STORIES[name].rule in story and "The incident was resolved." in story


def test_a_named_server_must_exist(scratch):
    result = redismon("demo", env={"REDISMON_SERVER": str(scratch / "absent")})
    assert result.code == 3
    assert "REDISMON_SERVER" in result.stderr


def test_every_incident_on_offer_has_a_recipe():
    assert set(INCIDENTS) == set(RECIPES)
