"""A group in the middle of an upgrade. It needs two servers, so `make test-versions` runs it."""

import subprocess
from pathlib import Path

from redismon.demo.lab.process import LOOPBACK, wait_until
from tests.live.groups import allowed, assert_names, prediction, wait_copied
from tests.live.harness import check, matching

ROOT = Path(__file__).parents[2]


def program(version):
    return subprocess.check_output(["scripts/need-servers", version], cwd=ROOT, text=True).strip()


def test_promoting_a_newer_replica_strands_the_older_ones(lab, monkeypatch):
    monkeypatch.setenv("REDISMON_SERVER", program("redis-7.2"))
    master = lab.server()
    older = lab.replica(master, replica_priority=0)
    monkeypatch.setenv("REDISMON_SERVER", program("redis-7.4"))
    newer = lab.replica(master)
    master.fill(500)
    wait_copied(master, older, newer)
    [risk] = matching(check(master).findings, "redundancy_risk", severity="info")
    assert_names(risk["summary"], f"promoting {newer.address} .* would strand .*{older.address}")
    predicted = prediction(allowed(master, noting=[older, "full sync"]), master)
    assert (predicted["replica"], predicted["strands"]) == (newer.address, [older.address])

    master.stop()
    newer.call("REPLICAOF", "NO", "ONE")
    # It could go on from the backlog, so take away what it would resume from.
    older.kill()
    (older.directory / "dump.rdb").unlink(missing_ok=True)
    older.start()
    older.call("REPLICAOF", LOOPBACK, newer.port)
    wait_until(lambda: "Can't handle RDB format" in older.log.read_text(), "its sync to fail")
    assert older.client.dbsize() == 0
