"""Commands that advice names in a sentence, because only the operator knows when they apply."""

import re

import pytest

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.process import LOOPBACK, wait_until
from redismon.tracking.drift import STARTS_WITHIN
from tests.live.groups import gate, named_master, reject_a_write, role, wait_copied
from tests.live.harness import check, matching, redismon
from tests.live.pager import Pager


def advice_of(daemon, rule, naming):
    def named():
        advice = " ".join(line for each in matching(daemon.firing, rule) for line in each["advice"])
        return advice if naming in advice else None

    return daemon.wait(named, f"the advice to send {naming}")


@pytest.mark.seconds(35)
def test_cluster_forget_ends_the_alerts_for_a_retired_member(lab, watch):
    cluster = LabCluster(lab, replicas=0, cluster_node_timeout=2000)
    master = cluster.masters[0]
    master.client.set(key := cluster.key_on(master), "kept")
    retired = lab.server(cluster_enabled="yes")
    retired.call("CLUSTER", "MEET", LOOPBACK, master.port)
    name = retired.call("CLUSTER", "MYID")
    wait_until(
        lambda: all(name in each.call("CLUSTER", "NODES") for each in cluster.members), "it to join"
    )
    daemon = watch(master, **Pager(lab).settings)
    daemon.wait(lambda: [node["up"] for node in daemon.report["nodes"]] == [True] * 4, "the nodes")
    retired.kill()
    advice_of(daemon, "cluster_degraded", "send CLUSTER FORGET to every other node")
    refusal = redismon("forget", retired, "--config", daemon.config_file).stderr
    command = re.search(r"CLUSTER FORGET \w+", refusal)[0]
    for member in cluster.members:
        member.call(*command.split())
    daemon.wait(lambda: len(daemon.report["nodes"]) == 3, "the member to be forgotten")
    daemon.wait_healthy()
    assert master.client.get(key) == "kept"


@pytest.mark.seconds(25)
def test_sentinel_remove_and_monitor_correct_the_one_that_is_wrong(lab, watch):
    master, stranger = lab.server(), lab.server()
    master.fill(10)
    wait_copied(master, lab.replica(master))
    right, (wrong,) = lab.sentinels(master, 2), lab.sentinels(stranger, 1)
    wrong.call("SENTINEL", "SET", "main", "down-after-milliseconds", 12345)
    daemon = watch(*right, wrong, rules={"sentinel_quorum": {"for": "1s"}})
    advice = advice_of(daemon, "sentinel_quorum", "SENTINEL REMOVE and SENTINEL MONITOR")
    wrong.call("SENTINEL", "REMOVE", "main")
    wrong.call("SENTINEL", "MONITOR", "main", LOOPBACK, master.port, 2)
    assert "also deletes the group's settings" in advice
    assert "12345" not in wrong.config_file.read_text()
    wrong.call("SENTINEL", "SET", "main", "down-after-milliseconds", 12345)
    daemon.wait_resolved("sentinel_quorum")
    wrong.restart()
    assert named_master(wrong) == master.address
    assert "12345" in wrong.config_file.read_text()
    assert master.client.dbsize() == 10


@pytest.mark.seconds(30)
def test_the_count_of_rejected_writes_is_cleared_only_by_a_repair(lab):
    master = lab.server()
    replica = lab.replica(master)
    reject_a_write(master, replica)
    wait_until(lambda: replica.info()["uptime_in_seconds"] > STARTS_WITHIN + 2, "it to age", 60)
    (finding,) = matching(check(master).findings, "replica_diverged")
    assert "RESETSTAT" not in " ".join(finding["advice"])
    assert any(line.startswith(f"Give {replica.address} a full sync") for line in finding["advice"])
    replica.kill()
    (replica.directory / "dump.rdb").unlink(missing_ok=True)
    replica.start()
    replica.wait_synced()
    assert not matching(check(master).findings, "replica_diverged")
    assert replica.client.lrange("queue", 0, -1) == ["first", "second"]


@pytest.mark.seconds(25)
def test_cluster_failover_lets_a_master_of_a_small_cluster_stop(lab):
    cluster = LabCluster(lab, shards=2)
    master, replica = cluster.masters[0], cluster.replicas[0]
    master.client.set(key := cluster.key_on(master), "kept")
    remedies = " ".join(gate(master, master).report["node"]["remedies"])
    replica.call(*re.search(r"(CLUSTER FAILOVER) on its replica", remedies)[1].split())
    wait_until(lambda: role(master) == "slave", "the failover")
    wait_until(lambda: gate(master, master).code == 0, "the gate to allow the stop")
    assert replica.client.get(key) == "kept"
