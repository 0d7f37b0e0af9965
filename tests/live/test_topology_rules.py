"""The rules about links, peers and clients fire on real servers, and resolve."""

import socket

import pytest

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.load import pack
from redismon.demo.lab.process import LOOPBACK
from tests.live.harness import check, matching
from tests.live.scenarios import stage

pytestmark = pytest.mark.seconds(22)


def settled(watch, *targets, links=1, **settings):
    daemon = watch(*targets, **settings)
    daemon.wait(lambda: len(daemon.report["links"]) == links, "discovery")
    daemon.wait_healthy()
    daemon.assert_silent(1)
    return daemon


def test_replica_lag_names_the_slow_hop(lab, watch):
    master = lab.server()
    relay = lab.relay(master)
    middle = lab.replica(relay)
    last = lab.replica(middle)
    lab.load(master)
    daemon = settled(watch, master, links=2, rules={"replica_lag": {"for": "1s", "max_lag": "4s"}})
    relay.throttle(100_000)
    finding = daemon.wait_firing("replica_lag", node=middle, replica=last)
    assert finding["evidence"]["slow_hop"] == f"{master.address} -> {middle.address}"
    assert 4 <= finding["evidence"]["lag_seconds"] < 30
    cause = daemon.wait_firing("output_buffer_growth", node=master, replica=middle)
    daemon.wait_firing("replica_lag", replica=last, caused_by=cause["id"])
    relay.restore()
    daemon.wait_resolved("replica_lag")


@pytest.mark.seconds(28)
def test_black_hole_is_a_silent_link(lab, watch):
    incident = stage("black-hole", lab)
    master, replica = incident.servers
    daemon = settled(watch, master)
    incident.start()
    daemon.wait_firing("link_silent", node=master, replica=replica, severity="critical")
    assert replica.info()["master_link_status"] == "up"
    assert matching(check(master).findings, "link_silent", node=master, replica=replica)
    incident.cure()
    daemon.wait_resolved("link_silent")


def test_link_flapping_blames_the_right_replica(lab, watch):
    master = lab.server()
    lab.replica(master)
    flapper = lab.replica(master)
    lab.load(master, size=100)
    daemon = settled(watch, master, links=2, rules={"link_flapping": {"quiet": "5s"}})
    for _ in range(3):
        flapper.call("CLIENT", "KILL", "TYPE", "master")
        flapper.wait_synced()
        daemon.observe(1.2)
    daemon.wait_firing("link_flapping", node=master, replica=flapper)
    daemon.wait_resolved("link_flapping")
    daemon.assert_silent(but=["link_flapping"])


def test_replica_missing_is_seen_from_the_master_alone(lab, watch):
    master = lab.server()
    replica = lab.replica(master)
    rules = {"replica_missing": {"for": "2s"}}
    daemon = settled(watch, master, deployment={"discover": False}, rules=rules)
    replica.stop()
    daemon.wait_firing("replica_missing", node=master, replica=replica, severity="critical")
    replica.start()
    daemon.wait_resolved("replica_missing")


def test_replica_missing_is_critical_when_writes_are_refused(lab, watch):
    master = lab.server()
    daemon = settled(watch, master, links=0, rules={"replica_missing": {"for": "1s"}})
    master.configure(min_replicas_to_write=1)
    finding = daemon.wait_firing("replica_missing", node=master, severity="critical")
    assert "refuses writes" in finding["summary"]
    lab.replica(master)
    daemon.wait_resolved("replica_missing")


@pytest.mark.seconds(30)
def test_slow_subscriber_is_named(lab, watch):
    master = lab.server(client_output_buffer_limit="pubsub 0 0 0")
    lab.replica(master)
    subscriber = lab.enter_context(socket.create_connection((LOOPBACK, master.port)))
    subscriber.sendall(pack("CLIENT", "SETNAME", "<b>ticker</b>") + pack("SUBSCRIBE", "news"))
    daemon = settled(watch, master, rules={"client_buffer_growth": {"keep_firing_for": "0s"}})
    lab.traffic(master, [pack("PUBLISH", "news", "x" * 10_000)], rate=200)
    finding = daemon.wait_firing("client_buffer_growth", node=master)
    assert 'subscriber "<b>ticker</b>"' in finding["summary"]
    assert finding["evidence"]["client"] == f"{LOOPBACK}:{subscriber.getsockname()[1]}"
    subscriber.close()
    daemon.wait_resolved("client_buffer_growth")
    daemon.assert_silent(but=["client_buffer_growth"])


@pytest.mark.seconds(30)
def test_cluster_degraded_by_a_dead_master_and_by_unassigned_slots(lab, watch):
    cluster = LabCluster(lab, replicas=0, cluster_node_timeout=3000)
    seed, victim, _ = cluster.masters
    daemon = settled(watch, seed, links=0, rules={"cluster_degraded": {"for": "1s"}})
    victim.kill()
    cause = daemon.wait_firing("node_down", node=victim, severity="critical")
    daemon.wait_firing("cluster_degraded", node=victim, severity="critical", caused_by=cause["id"])
    victim.start()
    daemon.wait_resolved("cluster_degraded")
    for member in cluster.members:
        member.call("CLUSTER", "DELSLOTS", 0)
    finding = daemon.wait_firing("cluster_degraded", severity="critical")
    assert finding["evidence"]["unassigned_slots"] == 1
    seed.call("CLUSTER", "ADDSLOTS", 0)
    daemon.wait_resolved("cluster_degraded")


@pytest.mark.seconds(30)
def test_sentinel_quorum(lab, watch):
    master = lab.server()
    lab.replica(master)
    seed, *others = lab.sentinels(master)
    seed.call("SENTINEL", "SET", "main", "down-after-milliseconds", 3000)
    daemon = settled(watch, seed, rules={"sentinel_quorum": {"for": "1s"}})
    for sentinel in others:
        sentinel.kill()
    finding = daemon.wait_firing("sentinel_quorum", severity="critical")
    assert "main: 1 of 3" in finding["summary"]
    others[0].start()
    daemon.wait_resolved("sentinel_quorum")


def test_split_brain(lab, watch):
    master, unrelated = lab.server(), lab.server()
    rebel = lab.replica(master)
    for server in (master, unrelated):
        lab.load(server, size=100)
    daemon = settled(watch, master, unrelated, rules={"split_brain": {"for": "2s"}})
    rebel.call("REPLICAOF", "NO", "ONE")
    load = lab.load(rebel, size=100)
    finding = daemon.wait_firing("split_brain", node=rebel, severity="critical")
    assert finding["evidence"]["other_master"] == master.address
    load.stop()
    rebel.call("REPLICAOF", LOOPBACK, master.port)
    daemon.wait_resolved("split_brain")
    assert {f["node"] for f in matching(daemon.fired, "split_brain")} == {rebel.address}


def test_monitor_blind(lab, watch):
    server = lab.server(user="watcher on >secret-8812 +@all")
    deployment = {"username": "watcher", "password": "secret-8812"}
    rules = {"monitor_blind": {"for": "1s"}}
    daemon = settled(watch, server, links=0, deployment=deployment, rules=rules)
    server.call("ACL", "SETUSER", "watcher", "-info")
    assert "may not run INFO" in daemon.wait_firing("monitor_blind", node=server)["summary"]
    assert daemon.report["status"] == "unknown"
    server.call("ACL", "SETUSER", "watcher", "+info")
    daemon.wait_resolved("monitor_blind")
    daemon.assert_silent(but=["monitor_blind"])


def test_witnesses_tell_a_dead_master_from_a_blind_spot(lab, watch):
    master = lab.server()
    replicas = [lab.replica(master) for _ in range(2)]
    lab.load(master, size=100)
    way_in = lab.relay(master)
    daemon = settled(watch, way_in, *replicas, links=2)
    way_in.cut()

    def says(words):
        findings = matching(daemon.firing, "node_down", node=way_in)
        return [finding for finding in findings if words in finding["summary"]]

    [finding] = daemon.wait(lambda: says("only this monitor cannot reach it"), "the blind spot")
    assert finding["severity"] == "warning"
    master.kill()
    daemon.wait(lambda: says("its 2 replicas lost contact with it too"), "the witnesses")
    daemon.wait_firing("node_down", node=way_in, severity="critical")


def test_old_master_that_restarts_after_a_failover_is_a_split_brain(lab, watch):
    master = lab.server(save="3600 1", appendonly="yes")
    successor = lab.replica(master)
    lab.load(master, size=100)
    daemon = settled(watch, master, rules={"split_brain": {"for": "2s"}})
    master.stop()
    successor.call("REPLICAOF", "NO", "ONE")
    lab.load(successor, size=100)
    master.start()
    finding = daemon.wait_firing("split_brain", node=successor, severity="critical")
    assert finding["evidence"]["other_master"] == master.address


def test_replicas_of_each_other_have_no_master(lab):
    one = lab.server()
    other = lab.replica(one)
    one.call("REPLICAOF", LOOPBACK, other.port)
    result = check(one)
    assert any("replicate from each other" in f["summary"] for f in result.findings)
    assert result.code == 2


def test_sentinel_that_cannot_log_in_to_a_living_master(lab, watch):
    master = lab.server()
    [sentinel] = lab.sentinels(master, count=1)
    sentinel.call("SENTINEL", "SET", "main", "down-after-milliseconds", 1000)
    access = {"password": "rotated-3141"}
    daemon = watch(sentinel, deployment=access, rules={"sentinel_quorum": {"for": "1s"}})
    master.configure(requirepass="rotated-3141")
    master.call("CLIENT", "KILL", "TYPE", "normal")
    assert "though it answers redismon" in daemon.wait_firing("sentinel_quorum")["summary"]
