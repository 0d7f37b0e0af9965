"""`check --state` sees what happened between two runs."""

import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from redismon.demo.lab.process import wait_until
from redismon.storage.state import unpack
from tests.live.harness import REDISMON, check, matching, redismon
from tests.live.scenarios import full_syncs, stage

pytestmark = pytest.mark.seconds(12)


@pytest.fixture
def state(lab):
    return lab.directory() / "check.state"


def quick(state, *targets):
    return check(*targets, "--window", "1s", "--state", state)


def resync(master, replica):
    before = full_syncs(master)
    replica.freeze()
    master.call("CLIENT", "KILL", "TYPE", "replica")
    master.fill(20, size=10_000)
    wait_until(lambda: master.info()["repl_backlog_histlen"] < 100_000, "the backlog's trimming")
    replica.thaw()
    wait_until(lambda: full_syncs(master) > before, "a full sync")
    wait_until(lambda: master.info().get("slave0", {}).get("state") == "online", "its end")
    replica.wait_synced()


def test_resync_loop_between_two_runs(lab, state):
    master = lab.server(repl_backlog_size="16kb")
    replica = lab.replica(master)
    assert quick(state, master).code == 0
    for _ in range(3):
        resync(master, replica)
    [finding] = matching(quick(state, master).findings, "full_resync_loop")
    assert (finding["replica"], finding["evidence"]["full_syncs"]) == (replica.address, 3)


def test_new_replicas_between_two_runs_are_no_loop(lab, state):
    master = lab.server()
    lab.replica(master)
    assert quick(state, master).code == 0
    for _ in range(3):
        lab.replica(master)
    assert quick(state, master).code == 0


def test_lossy_failover_between_two_runs(lab, state):
    incident = stage("cut-link", lab)
    master, replica = incident.servers
    assert quick(state, master, replica).code == 0
    incident.start()
    assert matching(quick(state, master, replica).findings, "link_down")
    master.kill()
    replica.call("REPLICAOF", "NO", "ONE")
    [finding] = matching(quick(state, master, replica).findings, "writes_lost", node=replica)
    assert finding["evidence"]["lost_bytes"] > 500_000


def test_clean_failover_between_two_runs_is_shown_as_events(lab, state):
    master = lab.server()
    replica = lab.replica(master)
    assert quick(state, master).code == 0
    master.call("FAILOVER")
    wait_until(lambda: master.info().get("master_link_status") == "up", "the failover")
    result = redismon("check", master, "--window", "1s", "--state", state)
    assert f"{replica.address} became a master" in result.stdout
    assert result.code == 0


def test_unreadable_file_is_set_aside(lab, state):
    state.write_text("redismon state 1\ntorn")
    result = quick(state, lab.server())
    assert (result.code, "is damaged" in result.stderr) == (0, True)
    assert state.with_name("check.state.unreadable-1").read_text().endswith("torn")
    assert unpack(state.read_bytes()).deployments


def test_file_that_cannot_be_written_is_not_healthy(lab, state):
    result = quick(state / "nowhere", lab.server())
    assert result.code == 3
    assert "cannot be written" in result.report["unchecked"][0]["reason"]


def test_overlapping_runs_and_other_targets_share_a_file(lab, state):
    one, other = lab.server(), lab.server()
    with ThreadPoolExecutor() as pool:
        results = pool.map(lambda target: quick(state, target), (one, other, one, one))
        assert [result.code for result in results] == [0, 0, 0, 0]
    assert len(unpack(state.read_bytes()).deployments) == 2


@pytest.mark.seconds(20)
def test_sigkill_at_random_moments_leaves_a_file_that_opens(lab, state):
    master, moments = lab.server(), random.Random(7)
    command = [*REDISMON, "check", master.address, "--window", "100ms", "--state", state]
    began = time.monotonic()
    subprocess.run(command, check=True, capture_output=True)
    lasts = time.monotonic() - began
    for _ in range(8):
        # The file is written near the end of a run.
        with suppress(subprocess.TimeoutExpired):
            subprocess.run(command, capture_output=True, timeout=lasts * moments.uniform(0.7, 1.05))
        assert unpack(state.read_bytes()).deployments
    assert not list(state.parent.glob("*unreadable*"))
