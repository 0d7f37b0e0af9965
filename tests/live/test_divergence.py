"""`replica_diverged`: the offsets agree and the data does not."""

import pytest

from redismon.demo.lab.load import pack
from redismon.demo.lab.process import wait_until
from tests.live.groups import allowed, assert_names, delete_keys, reject_a_write, wait_copied
from tests.live.harness import check, matching

pytestmark = pytest.mark.seconds(25)

RULES = {"replica_diverged": {"for": "2s"}}


def evict_keys(master, replica):
    replica.configure(replica_ignore_maxmemory="no", maxmemory_policy="allkeys-lru")
    master.fill(12_000, size=1000)
    wait_copied(master, replica)
    replica.configure(maxmemory=replica.info("memory")["used_memory"] - 4_000_000)
    wait_until(lambda: replica.client.dbsize() < 11_000, "the replica to evict")
    replica.configure(maxmemory=0)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (delete_keys, "keys"),
        (reject_a_write, "reject|apply|unexpected_error_replies"),
        (evict_keys, "evict"),
    ],
    ids=["deleted", "rejected", "evicted"],
)
def test_fires_until_a_full_sync(lab, watch, fault, cause):
    master = lab.server()
    replica = lab.replica(master)
    daemon = watch(master, replica, rules=RULES)
    daemon.wait_healthy()
    fault(master, replica)
    finding = daemon.wait_firing("replica_diverged", node=master, replica=replica)
    assert_names(finding["summary"], cause)
    assert matching(check(master).findings, "replica_diverged", replica=replica)

    replica.stop()
    for snapshot in replica.directory.glob("*.rdb"):
        snapshot.unlink()
    replica.start()
    replica.wait_synced()
    assert replica.client.dbsize() == master.client.dbsize()
    daemon.wait_resolved("replica_diverged", timeout=30)


def test_deleted_keys_are_seen_under_load(lab, watch):
    master = lab.server()
    replica = lab.replica(master)
    delete_keys(master, replica)
    lab.traffic(master, [pack("INCR", "counter")], rate=500)
    watch(master, replica, rules=RULES).wait_firing("replica_diverged", replica=replica)


def test_keys_that_expire_under_load_are_not_divergence(lab, watch):
    master = lab.server()
    replica = lab.replica(master)
    daemon = watch(master, replica, rules=RULES)
    requests = [pack("SET", f"key:{n}", "x", "PX", str(50 + n % 2000)) for n in range(20_000)]
    load = lab.traffic(master, requests, rate=2000)
    assert not matching(check(master).findings, "replica_diverged")
    allowed(master, "--for-good")
    daemon.observe(5)
    load.stop()
    wait_until(lambda: replica.client.dbsize() == 0, "every key to expire")
    daemon.assert_silent(3)
    assert master.info("stats")["expired_keys"] > 5000
    assert not matching(daemon.fired, "replica_diverged")
