"""A capped buffer, a standby and a slot migration page nobody; what holds the memory is named."""

import socket

import pytest

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.load import pack
from redismon.demo.lab.process import LOOPBACK, wait_until
from tests.live.harness import check, matching
from tests.live.pager import Pager
from tests.live.test_keys_vanished import fill, keys


def stop_reading(lab, server, *command):
    client = lab.enter_context(socket.create_connection((LOOPBACK, server.port)))
    client.sendall(pack(*command))


@pytest.mark.seconds(45)
def test_a_countdown_follows_the_part_that_grows_and_its_own_limit(lab, watch):
    capped, unlimited, scripted = (lab.server(maxmemory=f"{mb}mb") for mb in (256, 256, 64))
    unlimited.configure(client_output_buffer_limit="pubsub 0 0 0")
    servers = {"capped": capped, "unlimited": unlimited, "scripted": scripted}
    deployments = [{"name": name, "targets": [each.address]} for name, each in servers.items()]
    daemon = watch(defaults=True, deployments=deployments)
    for server in (capped, unlimited):
        stop_reading(lab, server, "SUBSCRIBE", "news")
        lab.traffic(server, [pack("PUBLISH", "news", "x" * 10_000)], 110)
    scripts = (pack("SCRIPT", "LOAD", f"return {n} --{'x' * 10_000}") for n in range(2500))
    lab.traffic(scripted, scripts, 60)

    found = daemon.wait_firing("memory_pressure", node=scripted, timeout=40)
    assert found["evidence"]["growing"] == "scripts", found
    assert "Delete keys" not in " ".join(found["advice"])
    found = daemon.wait_firing("memory_pressure", node=unlimited, timeout=40)
    assert found["evidence"]["growing"] == "client buffers", found
    daemon.wait(lambda: capped.call("PUBSUB", "NUMSUB", "news")[1] == 0, "the limit", 45)
    assert capped.info()["used_memory_peak"] < 64 << 20
    assert not matching(daemon.fired, "memory_pressure", node=capped)


@pytest.mark.seconds(45)
def test_a_standby_for_a_rollback_pages_only_when_it_takes_writes(lab, watch):
    master, pager = lab.server(), Pager(lab)
    replica, standby = lab.replica(master), lab.replica(master)
    lab.load(master, size=100)
    daemon = watch(master, replica, standby, defaults=True, **pager.settings)
    daemon.observe(4)
    fill(master, ",'ex',8", last=200)
    wait_until(lambda: keys(standby) >= 200, "keys that will expire on the standby")
    standby.call("REPLICAOF", "NO", "ONE")
    daemon.wait_firing("split_brain", severity="info", timeout=35)
    standby.call("BGSAVE")
    # To one that comes late, the keys that expired there may have been writes.
    [late] = matching(check(master, replica, standby).findings, "split_brain")
    assert late["severity"] != "critical"
    daemon.observe(2)
    assert pager.pages == []

    lab.load(standby, size=100)
    labels = daemon.wait(lambda: pager.pages, "the page")[0]["labels"]
    assert (labels["rule"], labels["severity"]) == ("split_brain", "critical")


def test_a_single_check_knows_a_standby(lab):
    master = lab.server()
    replica, standby = lab.replica(master), lab.replica(master)
    lab.load(master, size=100)
    wait_until(lambda: keys(standby), "the writes to arrive")
    standby.call("REPLICAOF", "NO", "ONE")
    result = check(master, replica, standby)
    assert result.report["status"] == "ok"
    assert "idle standby" in matching(result.findings, "split_brain")[0]["summary"]


@pytest.mark.seconds(45)
def test_a_slow_atomic_migration_under_writes_raises_nothing(lab, watch, use_version):
    use_version("valkey-9.1")
    cluster = LabCluster(lab)
    source, target = cluster.masters[:2]
    fill(source, prefix="{b}", last=5000)
    lab.traffic(source, [pack("SET", f"{{b}}hot{n}", "x" * 10_000) for n in range(20)], 50)
    daemon = watch(source, defaults=True)
    daemon.observe(4)
    source.configure(rdb_key_save_delay=3500)
    new = target.call("CLUSTER", "MYID")
    source.call("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", 3000, 4000, "NODE", new)
    daemon.wait(lambda: keys(source) == 0, "the migration", 40)
    daemon.observe(14)
    assert keys(target) == 5020
    assert [f["summary"] for f in daemon.fired if f["severity"] != "info"] == []


@pytest.mark.seconds(15)
def test_a_valkey_replica_of_redis_7_4_is_not_told_to_upgrade(lab, use_version):
    use_version("redis-7.4")
    master = lab.server()
    master.fill(100)
    use_version("valkey-9.1")
    replica = lab.joining_replica(master)
    wait_until(lambda: "handle RDB format" in replica.log.read_text(), "the sync to fail")
    findings = check(master, replica).findings
    assert any("cannot load the RDB format of Redis 7.4" in f["summary"] for f in findings)
    advice = " ".join(line for finding in findings for line in finding["advice"])
    assert "A newer Valkey does not help" in advice
    assert "Upgrade" not in advice
    assert "rdb-version-check" in advice
    replica.configure(rdb_version_check="relaxed")
    wait_until(lambda: keys(replica) == 100, "the snapshot to load")
    master.call("XADD", "news", "*", "field", 1)
    master.call("XGROUP", "CREATE", "news", "readers", 0)
    master.call("HSET", "session", "field", 1)
    assert "cannot load" not in str(check(master, replica).findings)
    resync(replica, master)
    wait_until(lambda: replica.info()["master_link_status"] == "up", "another full sync")
    assert keys(replica) == 102

    master.call("HEXPIRE", "session", 3600, "FIELDS", 1, "field")
    assert "cannot load" in str(check(master, replica).findings)
    before = len(replica.log.read_text())
    resync(replica, master)
    wait_until(lambda: "Failed trying to load" in replica.log.read_text()[before:], "a failure")


def resync(replica, master):
    replica.call("REPLICAOF", "NO", "ONE")
    replica.call("REPLICAOF", LOOPBACK, master.port)
