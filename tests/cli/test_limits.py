"""Past a stated limit comes a clear refusal, within caps on memory and time."""

import json
import subprocess
import sys

import pytest

from redismon.cli.main import COMMANDS
from tests.capped import capped
from tests.fakes import FakeNode, play

ALIASES = "x-0: &a0 [a, a, a, a, a, a, a, a, a]\n" + "".join(
    f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: "#" * 17 * 2**20, "larger than the limit"),
        (lambda: "deployments: " + "[" * 100_000, "32"),
        (lambda: ALIASES + "deployments: [{targets: *a11}]", "1,000,000"),
        (lambda: f"deployments: [{{targets: [{'a, ' * 100_001}]}}]", "100,000 targets"),
    ],
    ids=["size", "nesting", "aliases", "targets"],
)
def test_config_past_a_limit(tmp_path, make, words):
    (path := tmp_path / "redismon.yml").write_text(make())
    done = capped("validate", "--config", path)
    assert (done.returncode, words in done.stderr) == (3, True), done.stderr


@pytest.mark.parametrize("command", ["check", "run"])
def test_too_few_file_descriptors_is_found_at_start(command):
    # Refused before anything is dialled.
    done = capped(command, *(f"127.0.0.1:{port}" for port in range(1, 101)), files=64)
    assert done.returncode == 3
    assert "100 targets need 196 file descriptors, and the limit is 64" in done.stderr
    assert "ulimit -n" in done.stderr


def test_discovery_past_the_file_descriptors_is_reported():
    with FakeNode() as master, FakeNode() as replica:
        play(master, replica, "healthy")
        done = capped("check", master.address, "--window", "0.3s", "--format", "json", files=37)
    [finding] = [f for f in json.loads(done.stdout)["findings"] if f["rule"] != "redundancy_risk"]
    assert (finding["rule"], finding["node"]) == ("monitor_blind", replica.address)
    assert "ulimit -n" in finding["summary"]


def test_help_loads_no_redis_or_http_library():
    script = f"""
import sys
from redismon.cli.main import run
for words in [[], *([name] for name in {COMMANDS!r})]:
    assert run([*words, "--help"]) == 0
loaded = {{"redis", "aiohttp", "prometheus_client", "yaml", "jinja2"}} & sys.modules.keys()
assert not loaded, loaded
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
