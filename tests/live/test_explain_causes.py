"""`explain` names the cause from the log of a real server, in the words of its version."""

import contextlib

import pytest

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.process import wait_until
from redismon.errors import UserError
from tests.live.groups import guard, reject_a_write, tilt
from tests.live.test_explain import explain, paste, reply, wait_logged


def assert_cause(path, rule, words):
    findings = explain(path).findings
    faults = [f for f in findings if f["caused_by"] is None and f["severity"] != "info"]
    assert [(f["rule"], words in f["summary"]) for f in faults] == [(rule, True)], findings


@pytest.mark.parametrize(
    ("master_options", "replica_options", "words"),
    [
        ({"requirepass": "right"}, {}, "masterauth is not set"),
        ({}, {"masterauth": "needless"}, "the master has no password"),
        ({"user": "default on nopass ~* +@all -psync -sync"}, {}, "ACL"),
        ({"rename_command": ['PSYNC ""', 'SYNC ""']}, {}, "does not support replication"),
    ],
    ids=["no-masterauth", "needless-masterauth", "acl", "no-psync"],
)
def test_handshake(lab, master_options, replica_options, words):
    replica = lab.joining_replica(lab.server(**master_options), **replica_options)
    wait_logged(replica, "sync started", 3)
    replica.kill()
    assert_cause(replica.log, "link_down", words)


def test_a_replica_of_itself(lab):
    server = lab.server()
    reply(server, "REPLICAOF", "127.0.0.1", str(server.port))
    wait_logged(server, "NOMASTERLINK")
    for path in (server.log, paste(lab, reply(server, "INFO"))):
        assert_cause(path, "link_down", "replicates from itself")


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda rdb: rdb[:9].replace(rdb[6:9], b"999") + rdb[9:], "newer version"),
        (lambda rdb: rdb[: len(rdb) // 2], "RDB is damaged"),
        (lambda rdb: b"garbage" + rdb, "RDB is damaged"),
    ],
    ids=["newer", "cut", "signature"],
)
def test_an_rdb_that_cannot_be_loaded(lab, damage, words):
    server = lab.server()
    server.fill(100)
    server.call("SAVE")
    server.kill()
    rdb = next(server.directory.glob("*.rdb"))
    rdb.write_bytes(damage(rdb.read_bytes()))
    fail_to_start(server)
    assert_cause(server.log, "node_down", words)


def fail_to_start(server):
    """A server answers while it loads, so it may seem to start before it gives up."""
    with contextlib.suppress(UserError):
        server.start()
    wait_until(lambda: not server.running, "the server to give up")


def test_a_damaged_aof(lab):
    server = lab.server(appendonly="yes", appendfsync="always")
    server.fill(100)
    server.kill()
    aof = max(server.directory.rglob("*.aof"), key=lambda path: path.stat().st_size)
    aof.write_bytes(aof.read_bytes() + b"garbage\r\n")
    fail_to_start(server)
    assert_cause(server.log, "node_down", "AOF is damaged")


def test_a_rejected_write(lab):
    master = lab.server()
    replica = lab.replica(master)
    reject_a_write(master, replica)
    assert_cause(replica.log, "replica_diverged", "rejected 1")


@pytest.mark.seconds(20)
def test_a_sentinel_failover_is_nothing_and_tilt_is_not(lab):
    master = lab.server()
    replica = lab.replica(master)
    sentinels = guard(lab, master, replica)
    sentinels[0].call("SENTINEL", "FAILOVER", "main")
    for sentinel in sentinels:
        wait_logged(sentinel, "+switch-master")
    wait_until(lambda: replica.info("replication")["connected_slaves"], "the old master to follow")
    master.wait_synced()
    replies = [reply(each, "SENTINEL", "SENTINELS", "main") for each in sentinels]
    result = explain(paste(lab, *replies), *(server.log for server in lab.servers))
    assert (result.code, result.findings) == (0, [])
    tilt(sentinels[0])
    assert_cause(sentinels[0].log, "failover_blocked", "TILT")


@pytest.mark.seconds(20)
def test_a_sentinel_without_a_replica_to_promote(lab):
    master = lab.server()
    [sentinel] = lab.sentinels(master, count=1)
    sentinel.call("SENTINEL", "SET", "main", "down-after-milliseconds", 1000)
    master.kill()
    wait_logged(sentinel, "-failover-abort-no-good")
    assert_cause(sentinel.log, "failover_blocked", "no replica that it could promote")
    assert_cause(paste(lab, reply(sentinel, "SENTINEL", "MASTERS")), "node_down", "main")


@pytest.mark.seconds(20)
def test_a_planned_cluster_failover_is_nothing(lab):
    cluster = LabCluster(lab)
    successor = cluster.members[-1]
    successor.wait_synced()
    successor.call("CLUSTER", "FAILOVER")
    wait_until(
        lambda: successor.info("replication")["connected_slaves"], "the old master to follow"
    )
    for member in cluster.members:
        if member.info("replication")["role"] == "slave":
            member.wait_synced()
    result = explain(*(member.log for member in cluster.members))
    assert result.code == 0
    # Valkey logs that a new cluster is down until its slots are assigned.
    assert all("this ended later" in finding["summary"] for finding in result.findings)
