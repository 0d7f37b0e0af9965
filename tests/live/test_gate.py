"""Stops that `failover-check --node` must refuse. Each test then stops the node and sees harm."""

import pytest

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.process import LOOPBACK, wait_until
from tests.live.groups import (
    DOWN_AFTER,
    assert_stays,
    begin_move,
    break_link,
    delete_keys,
    error_of,
    guard,
    in_tilt,
    prediction,
    refused,
    reject_a_write,
    role,
    tilt,
    wait_copied,
    wait_promoted,
)

pytestmark = pytest.mark.seconds(12)


def replace_by_hand(master, replica):
    master.stop()
    replica.call("REPLICAOF", "NO", "ONE")


def test_last_replica_that_the_master_needs_for_writes(lab):
    master = lab.server(min_replicas_to_write=1)
    replica = lab.replica(master)
    wait_until(lambda: not error_of(master, "SET", "key", 1), "writes to be accepted")
    refused(replica, master, naming=["min-replicas-to-write", master])

    replica.stop()
    assert "NOREPLICAS" in wait_until(lambda: error_of(master, "SET", "key", 2), "a refusal")


@pytest.mark.seconds(25)
def test_master_whose_heir_would_refuse_writes(lab):
    master = lab.server()
    replica = lab.replica(master, min_replicas_to_write=1)
    sentinel, *_ = guard(lab, master, replica)
    report = refused(master, sentinel, naming=["min-replicas-to-write", replica])
    assert prediction(report, master)["accepts_writes"] is False

    master.stop()
    assert "NOREPLICAS" in error_of(wait_promoted(replica), "SET", "key", 1)


@pytest.mark.seconds(25)
def test_second_sentinel_of_three(lab):
    master = lab.server()
    first, second, last = guard(lab, master, lab.replica(master))
    first.stop()
    refused(second, last, naming=["quorum"])
    assert not error_of(last, "SENTINEL", "CKQUORUM", "main")

    second.stop()
    wait_until(lambda: "NOQUORUM" in error_of(last, "SENTINEL", "CKQUORUM", "main"), "NOQUORUM")


def test_replica_that_holds_the_only_copy_and_refuses_our_login(lab):
    master = lab.server()
    relay = lab.relay(master)
    replica = lab.replica(relay, requirepass="unknown-4471")
    master.fill(500)
    wait_copied(master, replica)
    relay.cut()
    master.restart()
    refused(replica, master, replica, naming=[replica, "password|credentials|log ?in|NOAUTH"])
    assert replica.client.dbsize() == 500

    replica.restart()
    relay.restore()
    replica.wait_synced()
    assert (master.client.dbsize(), replica.client.dbsize()) == (0, 0)


@pytest.mark.seconds(30)
def test_master_whose_sentinels_are_in_tilt(lab):
    master = lab.server()
    replica = lab.replica(master)
    sentinels = guard(lab, master, replica)
    tilt(*sentinels)
    report = refused(master, sentinels[0], naming=["TILT"])
    assert prediction(report, master)["would_happen"] is False

    tilt(*sentinels)
    master.stop()
    assert_stays(lambda: role(replica) == "slave", "no failover", 3 * DOWN_AFTER)
    assert all(map(in_tilt, sentinels))


@pytest.mark.seconds(25)
@pytest.mark.parametrize("link", ["down", "black hole"])
def test_master_whose_stale_replica_has_the_better_priority(lab, link):
    master = lab.server()
    relay = lab.relay(master)
    good = lab.replica(master, replica_priority=100)
    stale = lab.replica(master if link == "down" else relay, replica_priority=10)
    if link == "down":
        sentinel, *_ = guard(lab, master, good, stale)
        break_link(stale)
    else:
        # Sentinel takes a replica off its relay after the failover timeout. With a long timeout, a
        # split vote would not be repeated in time, so there is one voter.
        [sentinel] = guard(lab, master, good, stale, count=1, failover_timeout=180)
        relay.black_hole()
    master.fill(500)
    wait_copied(master, good)
    predicted = prediction(refused(master, sentinel, naming=[stale]), master)
    assert (predicted["replica"], predicted["loses_data"]) == (stale.address, True)

    master.kill()
    assert wait_promoted(good, stale) is stale
    assert stale.client.dbsize() == 0


@pytest.mark.seconds(25)
def test_master_whose_replica_announces_a_dead_address(lab):
    master = lab.server()
    dead_port = lab.port()
    replica = lab.replica(master, replica_announce_port=dead_port)
    sentinels = guard(lab, master)
    report = refused(master, sentinels[0], replica, naming=[f":{dead_port}|{replica.address}"])
    assert prediction(report, master)["would_happen"] is False

    master.stop()
    wait_until(
        lambda: any("-failover-abort-no-good-slave" in each.log.read_text() for each in sentinels),
        "Sentinel to give up",
    )
    assert role(replica) == "slave"


@pytest.mark.seconds(30)
def test_master_whose_replica_has_no_config_command(lab):
    master = lab.server()
    replica = lab.replica(master, rename_command='CONFIG ""')
    sentinels = guard(lab, master, replica)
    refused(master, sentinels[0], naming=["CONFIG", replica])

    master.stop()
    wait_until(
        lambda: any("-failover-abort-slave-timeout" in each.log.read_text() for each in sentinels),
        "Sentinel to give up",
    )
    assert role(replica) == "slave"


@pytest.mark.seconds(30)
@pytest.mark.parametrize("shards", [1, 2])
def test_master_of_a_cluster_with_too_few_voters(lab, shards):
    cluster = LabCluster(lab, shards, cluster_node_timeout=3000)
    master, replica = cluster.masters[0], cluster.replicas[0]
    predicted = prediction(refused(master, replica, naming=["majority|vote"]), master)
    assert (predicted["manager"], predicted["would_happen"]) == ("cluster", False)

    master.stop()

    def is_down():
        return "cluster_state:fail" in replica.call("CLUSTER", "INFO")

    wait_until(is_down, "the cluster to fail")
    assert_stays(lambda: is_down() and role(replica) == "slave", "no election", 6)


@pytest.mark.seconds(25)
def test_master_of_a_shard_with_no_replica(lab):
    cluster = LabCluster(lab, replicas=0, cluster_node_timeout=3000)
    master, other, _ = cluster.masters
    refused(master, other, naming=["no replica"])

    master.stop()
    key = cluster.key_on(other)
    wait_until(lambda: "down" in error_of(other, "SET", key, 1).lower(), "the cluster to fail")


@pytest.mark.seconds(30)
def test_master_with_a_slot_half_moved(lab):
    cluster = LabCluster(lab, cluster_node_timeout=3000)
    (source, target, _), successor = cluster.masters, cluster.replicas[0]
    key = cluster.key_on(source)
    source.call("SET", key, "kept")
    begin_move(slot := source.call("CLUSTER", "KEYSLOT", key), source, target)
    source.call("MIGRATE", LOOPBACK, target.port, key, 0, 5000)
    refused(source, target, naming=[rf"\b{slot}\b"])

    source.stop()
    wait_promoted(successor)
    wait_until(
        lambda: "cluster_state:ok" in successor.call("CLUSTER", "INFO"), "the cluster to heal"
    )
    assert target.call("CLUSTER", "COUNTKEYSINSLOT", slot) == 1
    # Valkey's replicas know of the move, and send the client on. Those of Redis deny the key.
    assert error_of(successor, "GET", key) or successor.call("GET", key) is None


@pytest.mark.seconds(30)
def test_master_whose_sentinels_name_different_masters(lab):
    master = lab.server()
    replica = lab.replica(master)
    seed, *strays = guard(lab, master, replica)
    for stray in strays:
        stray.call("SENTINEL", "REMOVE", "main")
        stray.call("SENTINEL", "MONITOR", "main", LOOPBACK, lab.server().port, 2)
    refused(master, seed, naming=["Sentinels"])

    master.stop()
    assert_stays(lambda: role(replica) == "slave", "no failover", 3 * DOWN_AFTER)


def test_master_whose_replica_would_evict(lab):
    master = lab.server()
    replica = lab.replica(master, maxmemory="4mb", maxmemory_policy="allkeys-lru")
    master.fill(12_000, size=1000)
    wait_copied(master, replica)
    refused(master, naming=["maxmemory", replica])
    assert replica.client.dbsize() == 12_000

    replace_by_hand(master, replica)
    wait_until(lambda: replica.client.dbsize() < 6000, "most keys to be evicted")


def test_master_whose_replica_had_keys_deleted(lab):
    master = lab.server()
    replica = lab.replica(master)
    delete_keys(master, replica)
    refused(master, naming=[replica, "keys"])

    replace_by_hand(master, replica)
    assert replica.client.dbsize() == 100


def test_master_whose_replica_rejected_a_write(lab):
    master = lab.server()
    replica = lab.replica(master)
    reject_a_write(master, replica)
    refused(master, naming=[replica, "reject|apply|unexpected_error_replies"])
    assert master.call("LRANGE", "queue", 0, -1) == ["first", "second"]

    replace_by_hand(master, replica)
    assert "WRONGTYPE" in error_of(replica, "LRANGE", "queue", 0, -1)


def test_every_reason_is_listed(lab):
    master = lab.server()
    replica = lab.replica(master, min_replicas_to_write=1)
    sentinels = guard(lab, master, replica)
    tilt(*sentinels)
    replica.configure(maxmemory="4mb", maxmemory_policy="allkeys-lru")
    master.fill(12_000, size=1000)
    wait_copied(master, replica)
    report = refused(master, sentinels[0], naming=["TILT", "maxmemory", "min-replicas-to-write"])
    assert len(report["node"]["reasons"]) >= 3
