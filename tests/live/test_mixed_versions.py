"""A group in the middle of an upgrade."""

from redismon.demo.lab.process import LOOPBACK, wait_until
from tests.live.groups import allowed, assert_names, prediction, wait_copied
from tests.live.harness import check, matching


def test_promoting_a_newer_replica_strands_the_older_ones(lab, use_version):
    use_version("redis-7.2")
    master = lab.server(appendonly="yes")
    older = lab.replica(master, replica_priority=0)
    use_version("redis-7.4")
    newer = lab.replica(master)
    master.fill(500)
    wait_copied(master, older, newer)
    [risk] = matching(check(master).findings, "redundancy_risk", severity="info")
    assert_names(risk["summary"], f"promoting {newer.address} .* would leave .*{older.address}")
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
