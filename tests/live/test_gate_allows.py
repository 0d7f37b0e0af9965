"""Ordinary work that the gate must allow, and the same verdict from the daemon."""

import json

import pytest

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.process import wait_until
from tests.live.groups import (
    allowed,
    assert_names,
    assert_stays,
    break_link,
    error_of,
    guard,
    named_master,
    offset,
    prediction,
    refused,
    wait_copied,
    wait_promoted,
)

pytestmark = pytest.mark.seconds(14)


def test_healthy_lag_under_load(lab):
    master = lab.server(appendonly="yes")
    relay = lab.relay(master)
    replica = lab.replica(relay)
    relay.throttle(2_000_000)
    lab.load(master)
    wait_until(lambda: offset(replica) < offset(master), "the replica to trail", every=0.01)
    allowed(master)
    allowed(replica, master)


def test_only_replica(lab):
    master = lab.server()
    replica = lab.replica(master)
    master.fill(500)
    allowed(replica, master, noting=["redundan|only replica|no replica|only copy"])

    replica.stop()
    master.call("SET", "key", 1)
    assert master.client.dbsize() == 501


def test_replica_that_the_master_can_spare(lab):
    master = lab.server(min_replicas_to_write=1)
    replica, _ = lab.replica(master), lab.replica(master)
    allowed(replica, master)

    replica.stop()
    assert_stays(lambda: not error_of(master, "SET", "key", 1), "writes are accepted", 2)


def test_replica_that_no_target_lists(lab):
    master = lab.server()
    replica = lab.replica(master)
    master.fill(500)
    wait_copied(master, replica)
    break_link(replica)
    allowed(replica, master, "--wait", "1m")


def test_master_whose_sentinels_are_not_targets(lab):
    master = lab.server()
    replicas = [lab.replica(master), lab.replica(master, replica_priority=10)]
    guard(lab, master, *replicas)
    predicted = prediction(refused(master, naming=["Sentinels"]), master)
    assert predicted["would_happen"] is None
    assert set(predicted["tie"]) == {replica.address for replica in replicas}


def test_master_that_nobody_manages(lab):
    master = lab.server(appendonly="yes")
    replica = lab.replica(master)
    master.fill(500)
    predicted = prediction(allowed(master, noting=["promote", replica]), master)
    assert (predicted["manager"], predicted["replica"]) == ("nobody", replica.address)

    master.stop()
    replica.call("REPLICAOF", "NO", "ONE")
    replica.call("SET", "key", 1)
    assert replica.client.dbsize() == 501


def test_config_is_refused(lab):
    master = lab.server(rename_command='CONFIG ""', appendonly="yes")
    replica = lab.replica(master, rename_command='CONFIG ""')
    master.fill(500)
    allowed(replica, master, noting=["assum"])
    allowed(master, noting=["assum"])

    replica.stop()
    master.call("SET", "key", 1)


def test_info_shows_a_needed_replica_although_config_is_refused(lab):
    master = lab.server(rename_command='CONFIG ""', min_replicas_to_write=1)
    replica = lab.replica(master)
    refused(replica, master, naming=["min-replicas-to-write"])

    replica.stop()
    assert "NOREPLICAS" in wait_until(lambda: error_of(master, "SET", "key", 1), "a refusal")


def test_a_master_that_refuses_config_may_need_both_of_its_replicas(lab):
    master = lab.server(rename_command='CONFIG ""', min_replicas_to_write=2)
    replica, _ = lab.replica(master), lab.replica(master)
    refused(replica, master, naming=["min-replicas-to-write"])

    master.call("SET", "key", 1)
    replica.stop()
    assert "NOREPLICAS" in wait_until(lambda: error_of(master, "SET", "key", 1), "a refusal")


@pytest.mark.seconds(25)
def test_one_sentinel_of_three(lab):
    master = lab.server()
    replica = lab.replica(master)
    first, second, _ = guard(lab, master, replica)
    allowed(first, second)

    first.stop()
    master.stop()
    wait_promoted(replica)


@pytest.mark.seconds(25)
@pytest.mark.parametrize("priorities", [(100, 10, 0), (100, 100)], ids=["priority", "equal"])
def test_sentinel_promotes_the_predicted_replica(lab, priorities):
    master = lab.server(appendonly="yes")
    replicas = [lab.replica(master, replica_priority=each) for each in priorities]
    master.fill(500)
    sentinel, *_ = guard(lab, master, *replicas)
    predicted = prediction(allowed(master, sentinel), master)
    assert (predicted["manager"], predicted["would_happen"]) == ("sentinel", True)
    assert (predicted["loses_data"], predicted["accepts_writes"]) == (False, True)
    if 10 in priorities:
        assert {predicted["replica"], *predicted["tie"]} == {replicas[1].address}

    master.stop()
    successor = wait_promoted(*replicas)
    assert successor.address in {predicted["replica"], *predicted["tie"]}
    wait_until(
        lambda: named_master(sentinel) == successor.address, "Sentinel to name the new master"
    )
    successor.call("SET", "key", 1)
    assert successor.client.dbsize() == 501


@pytest.mark.seconds(35)
def test_cluster_promotes_the_predicted_replica(lab):
    cluster = LabCluster(lab, replicas=2, cluster_node_timeout=4000, appendonly="yes")
    master, barred, successor = cluster.masters[0], cluster.replicas[0], cluster.replicas[3]
    barred.configure(cluster_replica_no_failover="yes")
    wait_until(
        lambda: all("nofailover" in member.call("CLUSTER", "NODES") for member in cluster.members),
        "the flag to spread",
    )
    key = cluster.key_on(master)
    master.call("SET", key, "kept")
    wait_copied(master, successor)
    predicted = prediction(allowed(master, cluster.masters[1]), master)
    assert (predicted["manager"], predicted["would_happen"]) == ("cluster", True)
    assert {predicted["replica"], *predicted["tie"]} == {successor.address}

    master.stop()
    assert wait_promoted(barred, successor) is successor
    wait_until(
        lambda: "cluster_state:ok" in successor.call("CLUSTER", "INFO"), "the cluster to heal"
    )
    assert successor.call("GETSET", key, "new") == "kept"


def can_stop(daemon, node):
    status, body = daemon.get(f"/api/v1/can-stop?node={node.address}")
    verdict = json.loads(body)
    assert (status, verdict["safe"]) in [(200, True), (503, False)]
    return verdict


def test_can_stop(lab, watch):
    master = lab.server()
    replica = lab.replica(master)
    daemon = watch(master)
    daemon.wait(lambda: daemon.report["links"], "discovery")
    daemon.wait(lambda: can_stop(daemon, master)["safe"], "the master to be safe")
    assert_names(can_stop(daemon, master)["notes"], "promote")
    assert can_stop(daemon, replica)["safe"]
    assert daemon.get(f"/api/v1/can-stop?node=127.0.0.1:{lab.port()}")[0] == 404

    master.configure(min_replicas_to_write=1)
    verdict = can_stop(daemon, replica)
    assert not verdict["safe"]
    assert_names(verdict["reasons"], "min-replicas-to-write")
    assert verdict["remedies"]


@pytest.mark.seconds(20)
@pytest.mark.parametrize(("fault", "cure"), [("kill", "start"), ("freeze", "thaw")])
def test_can_stop_is_never_safe_just_after_the_replica_went(lab, watch, fault, cure):
    master = lab.server(appendonly="yes")
    replica = lab.replica(master)
    master.fill(500)
    daemon = watch(master, replica, defaults=True)
    daemon.wait(lambda: can_stop(daemon, master)["safe"], "the master to be safe")

    getattr(replica, fault)()
    verdict = can_stop(daemon, master)
    assert not verdict["safe"]
    assert_names(verdict["reasons"], replica)
    assert_stays(lambda: not can_stop(daemon, master)["safe"], "the master is not safe", 5)

    getattr(replica, cure)()
    daemon.wait(lambda: can_stop(daemon, master)["safe"], "the master to be safe again")
