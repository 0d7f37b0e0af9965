"""`failover-check` before a failover, and `writes_lost` after it."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.process import LOOPBACK, wait_until
from tests.live.harness import check, matching, redismon
from tests.live.scenarios import stage

pytestmark = pytest.mark.seconds(18)


def failover_check(*arguments):
    return redismon("failover-check", "--format", "json", *arguments)


def ranking(result):
    return [(each["replica"], each["safe"]) for each in result.report["candidates"]]


def offset(server):
    return server.info("replication")["master_repl_offset"]


def fall_behind(incident, size=6_000_000):
    incident.start()
    wait_until(lambda: offset(incident.master) - offset(incident.replica) > size, "a gap")


@pytest.mark.seconds(25)
def test_ranks_replicas_with_and_without_their_master(lab):
    incident = stage("slow-link", lab)
    master, slow = incident.servers
    good, barred = lab.replica(master), lab.replica(master, replica_priority=0)
    fall_behind(incident)
    result = failover_check(master)
    assert ranking(result) == [(good.address, True), (slow.address, False), (barred.address, False)]
    _, behind, priority = result.report["candidates"]
    assert behind["at_risk_bytes"] > 6_000_000
    assert "behind" in behind["reasons"][0]
    assert "replica-priority is 0" in priority["reasons"][0]
    assert result.code == 0

    incident.relay.cut()
    master.kill()
    result = failover_check(slow, good)
    assert ranking(result) == [(good.address, False), (slow.address, False)]
    best, worst = result.report["candidates"]
    assert best["at_risk_bytes"] is None
    assert "last writes are unknown" in " ".join(best["reasons"])
    assert f"behind {good.address}" in " ".join(worst["reasons"])
    assert result.code == 2
    assert "NOT SAFE" in redismon("failover-check", slow, good, "--window", "1s").stdout


def test_never_synced_replica_and_master_without_replicas(lab):
    master = lab.server()
    master.fill(10)
    assert failover_check(master, "--window", "1s").code == 2
    relay = lab.relay(master)
    relay.cut()
    result = failover_check(master, lab.joining_replica(relay), "--window", "1s")
    assert "never synced" in result.report["candidates"][0]["reasons"][0]
    assert result.code == 2


def test_cluster_ignores_priority_and_honours_no_failover(lab):
    cluster = LabCluster(lab, replica_priority=0)
    assert failover_check(cluster.masters[0], "--window", "2s").code == 0
    cluster.replicas[1].configure(cluster_replica_no_failover="yes")
    wait_until(
        lambda: all("nofailover" in member.call("CLUSTER", "NODES") for member in cluster.members),
        "the flag to spread",
    )
    result = failover_check(cluster.masters[0], "--window", "2s")
    assert [replica for replica, safe in ranking(result) if not safe] == [
        cluster.replicas[1].address
    ]
    assert result.code == 2


@pytest.mark.seconds(25)
def test_wait_ends_once_the_node_can_be_stopped(lab):
    incident = stage("slow-link", lab)
    master, replica = incident.servers
    fall_behind(incident)
    with ThreadPoolExecutor() as pool:
        question = (master, "--node", master, "--for-good")
        waiting = pool.submit(failover_check, *question, "--wait", "2m")
        assert failover_check(*question, "--wait", "4s").code == 2
        assert failover_check(master, "--node", replica, "--window", "1s").code == 0
        assert not waiting.done()
        incident.cure()
        assert waiting.result().code == 0


@pytest.mark.seconds(45)
def test_loop_then_failover_loses_writes(lab, watch):
    """Replicas overrun their buffer, every full sync fails, and then the master is killed."""
    incident = stage("resync-loop", lab, rate=200)
    master, replica = incident.servers
    daemon = watch(master, replica, rules={"resync_risk": {"for": "1s"}})
    daemon.wait(
        lambda: "backlog covers" in daemon.wait_firing("resync_risk", node=master)["summary"],
        "the write rate to be measured",
    )
    assert daemon.metric("redismon_safe_replicas", node=master) == [1]
    incident.start()
    daemon.wait_firing("full_resync_loop")
    incident.relay.throttle(10_000)
    assert failover_check(master, replica).code == 2
    assert daemon.metric("redismon_safe_replicas", node=master) == [0]

    incident.load.stop()
    daemon.observe(1.5)
    written = offset(master)
    master.kill()
    incident.relay.cut()
    replica.call("REPLICAOF", "NO", "ONE")
    kept = replica.info("replication")["second_repl_offset"] - 1
    finding = daemon.wait_firing("writes_lost", node=replica, severity="critical", caused_by=None)
    print(f"lost_bytes {finding['evidence']['lost_bytes']}, true difference {written - kept}")
    assert finding["evidence"]["lost_bytes"] == pytest.approx(written - kept, rel=0.01)


def test_failover_that_lost_nothing_reports_nothing(lab, watch):
    master = lab.server()
    replica = lab.replica(master)
    daemon = watch(master, replica)
    master.fill(1000)
    wait_until(lambda: offset(replica) == offset(master), "the replica to have it all")
    daemon.observe(1)
    master.kill()
    replica.call("REPLICAOF", "NO", "ONE")
    assert daemon.wait_firing("node_down", node=master)["severity"] == "warning"
    daemon.assert_silent(2, but=["node_down"])


@pytest.mark.seconds(30)
def test_sentinel_failover_under_load_loses_writes(lab, watch):
    master = lab.server()
    replica = lab.replica(master)
    sentinel, *_ = lab.sentinels(master)
    lab.load(master, size=1000)
    daemon = watch(sentinel)
    daemon.wait(lambda: daemon.report["links"], "discovery")
    daemon.wait_healthy()
    sentinel.call("SENTINEL", "FAILOVER", "main")
    # It fires while the old master still takes writes, and grows with them.
    daemon.wait(
        lambda: daemon.wait_firing("writes_lost", node=replica)["evidence"]["lost_bytes"] > 100_000,
        "the loss to grow",
    )


def test_restart_without_data_loses_it_all(lab, watch):
    master = lab.server()
    replica = lab.replica(master)
    master.fill(500, size=1000)
    daemon = watch(master, replica)
    daemon.wait_healthy()
    master.restart()
    finding = daemon.wait_firing("writes_lost", node=master)
    assert "without its 500 keys" in finding["summary"]
    assert finding["evidence"]["lost_bytes"] > 500_000


def test_promoting_a_replica_that_never_synced_loses_it_all(lab, watch):
    master = lab.server(requirepass="gate-6610")
    lab.replica(master, masterauth="gate-6610").kill()
    empty = lab.server(replicaof=f"{LOOPBACK} {master.port}")
    daemon = watch(master, empty, deployment={"password": "gate-6610"})
    daemon.observe(1)
    master.fill(500, size=1000)
    daemon.observe(1.5)
    master.kill()
    empty.call("REPLICAOF", "NO", "ONE")
    daemon.wait_firing("writes_lost", node=empty)
    assert matching(daemon.firing, "writes_lost")[0]["evidence"]["lost_bytes"] > 500_000


def test_replica_is_not_safe_while_an_earlier_write_is_still_on_its_way(lab):
    master = lab.server(repl_ping_replica_period=60, repl_timeout=120)
    relay = lab.relay(master)
    replica = lab.replica(relay)
    relay.throttle(20_000)
    master.fill(100, size=100_000)
    assert failover_check(master, "--node", master, "--for-good", "--window", "1s").code == 2
    assert matching(check(master).findings, "replica_lag", replica=replica)


def test_wipe_by_a_master_that_died_before_the_daemon_started(lab, watch):
    master = lab.server()
    replicas = [lab.replica(master) for _ in range(2)]
    master.fill(100)
    wait_until(lambda: replicas[0].client.dbsize() == 100, "the keys to be copied")
    master.kill()
    daemon = watch(*replicas)
    cause = daemon.wait_firing("node_down", node=master, severity="critical")
    daemon.wait_firing("link_down", caused_by=cause["id"])
    master.start()
    assert "without its 100 keys" in daemon.wait_firing("writes_lost", node=master)["summary"]


def test_master_that_lost_its_aof_and_is_written_to_at_once(lab, watch):
    master = lab.server(appendonly="yes")
    replica = lab.replica(master)
    master.fill(500)
    daemon = watch(master, replica)
    daemon.wait_healthy()
    master.kill()
    for file in master.directory.glob("appendonly*"):
        shutil.rmtree(file) if file.is_dir() else file.unlink()
    master.start()
    master.call("SET", "session", "new")
    assert "without its 500 keys" in daemon.wait_firing("writes_lost", node=master)["summary"]
