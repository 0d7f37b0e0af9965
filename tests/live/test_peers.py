"""Sentinels and cluster members that disagree with each other, or with the polls."""

import re
import shutil

import pytest

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.process import LOOPBACK, wait_until
from redismon.facts import commands
from redismon.facts.observations import Scrape
from redismon.parse.info import parse_info
from redismon.parse.sentinel import GROUP_SETTINGS, parse_groups
from redismon.rules.advice import catalogue as cures
from tests.live.cures import apply, proves, wait_advice
from tests.live.groups import (
    DOWN_AFTER,
    allowed,
    assert_names,
    assert_stays,
    error_of,
    guard,
    records,
    refused,
    reject_a_write,
    role,
    wait_copied,
)
from tests.live.harness import check, matching

NOT_SETTINGS = {
    *("name", "ip", "port", "runid", "flags", "link-pending-commands", "link-refcount"),
    *("last-ping-sent", "last-ok-ping-reply", "last-ping-reply", "info-refresh", "role-reported"),
    *("role-reported-time", "config-epoch", "num-slaves", "num-other-sentinels"),
}


def test_every_setting_of_a_sentinel_group_is_read(lab):
    [sentinel] = lab.sentinels(lab.server(), 1)
    sentinel.stop()
    with sentinel.config_file.open("a") as file:
        for line in ("notification-script", "client-reconfig-script"):
            file.write(f"sentinel {line} main /bin/true\n")
    sentinel.start()
    sentinel.call("SENTINEL", "SET", "main", "parallel-syncs", 7, "auth-pass", "SECRET")
    [record] = masters = sentinel.call("SENTINEL", "MASTERS")
    assert set(record[::2]) - NOT_SETTINGS == set(GROUP_SETTINGS)

    sample = parse_info(
        "role:sentinel\r\nredis_mode:sentinel\r\nmaster0:name=main,status=ok,address=127.0.0.1:1\r\n",
        0,
    )
    scrape = Scrape(sentinel.address, 0, 0, {commands.SENTINEL_MASTERS: masters})
    settings = parse_groups(scrape, sample)["main"].settings
    assert (settings["parallel-syncs"], settings["notification-script"]) == ("7", "/bin/true")
    assert "SECRET" not in repr(settings)


AT_ONCE = {"sentinel_quorum": {"for": "1s"}, "cluster_degraded": {"for": "2s"}}


def wait_cause(daemon, rule, cause):
    def diagnosed():
        findings = matching(daemon.firing, rule)
        names = ("cause", "likely_cause")
        return [f for f in findings if cause in (f["evidence"].get(name) for name in names)]

    return daemon.wait(diagnosed, f"{rule} to name {cause}")[0]


def has_quorum(sentinel):
    return not error_of(sentinel, "SENTINEL", "CKQUORUM", "main")


def edit_file(server, pattern, text):
    server.config_file.write_text(re.sub(pattern, text, server.config_file.read_text()))


@proves(cures.ALLOW_HELLOS)
@pytest.mark.seconds(30)
def test_an_acl_denies_sentinel_its_hello_channel(lab, watch):
    master = lab.server()
    replica = lab.replica(master)
    for server in (master, replica):
        server.call("ACL", "SETUSER", "guard", "on", ">pw", "+@all", "resetchannels", "allchannels")
    sentinels = guard(lab, master, replica)
    for each in sentinels:
        each.call("SENTINEL", "SET", "main", "auth-user", "guard", "auth-pass", "pw")
    for server in (master, replica):
        for kind in ("normal", "pubsub"):
            server.call("CLIENT", "KILL", "TYPE", kind)  # 6.2 keeps the earlier user's connections
    daemon = watch(*sentinels, rules=AT_ONCE)
    daemon.wait_healthy()
    for server in (master, replica):
        server.call("ACL", "SETUSER", "guard", "resetchannels")
    for each in sentinels:
        each.call("SENTINEL", "RESET", "main")
    for each in sentinels:
        each.call("SENTINEL", "RESET", "main")  # one may have greeted another before its own reset

    finding = wait_cause(daemon, "sentinel_quorum", "hello_denied")
    assert not any(map(has_quorum, sentinels))
    assert_names(finding["summary"], "ACL", master, "hello channel")
    assert "back" not in finding["summary"] and "Bring" not in str(finding["advice"])
    assert_names(matching(check(sentinels[0]).findings, "sentinel_quorum"), "hello channel")
    apply(wait_advice(daemon, "sentinel_quorum", cures.ALLOW_HELLOS), cures.ALLOW_HELLOS)
    wait_until(lambda: all(map(has_quorum, sentinels)), "the Sentinels to meet")


@pytest.mark.seconds(25)
def test_sentinels_that_share_an_id(lab, watch):
    master = lab.server()
    sentinels = guard(lab, master, lab.replica(master))
    # Denials to another user are no cause.
    master.call("ACL", "SETUSER", "app", "on", ">pw", "+@all", "resetchannels")
    denied = (b"AUTH app pw\r\nPUBLISH news x\r\n" for _ in range(600))
    lab.traffic(master, denied, rate=5)
    for each in sentinels:
        each.stop()
        edit_file(each, r"sentinel known-sentinel .*\n", "")
        edit_file(each, r"myid \w+", "myid " + "a" * 40)
    for each in sentinels:
        each.start()
    daemon = watch(*sentinels, rules=AT_ONCE)

    finding = wait_cause(daemon, "sentinel_quorum", "shared_sentinel_id")
    assert not any(map(has_quorum, sentinels))
    assert_names(finding["summary"], "Sentinels share the id aaaaaaaa")
    assert "ACL" not in str(finding)
    assert_names(matching(check(sentinels[0]).findings, "sentinel_quorum"), "share the id")

    for each in sentinels:
        each.stop()
        edit_file(each, r"sentinel myid .*\n", "")
        each.start()
    daemon.wait_resolved("sentinel_quorum")
    wait_until(lambda: all(map(has_quorum, sentinels)), "the Sentinels to meet")


def test_sentinel_does_not_find_a_replica_without_info(lab):
    master = lab.server()
    replica = lab.replica(master)
    [sentinel] = guard(lab, master, replica, count=1)
    master.call("ACL", "SETUSER", "guard", "on", ">pw", "+@all", "-info", "allchannels")
    sentinel.call("SENTINEL", "SET", "main", "auth-user", "guard", "auth-pass", "pw")
    sentinel.call("SENTINEL", "RESET", "main")
    [finding] = matching(check(sentinel).findings, "sentinel_quorum")
    assert_names(finding["summary"], replica, "does not list", "no reply to INFO")
    assert "NOGOODSLAVE" in error_of(sentinel, "SENTINEL", "FAILOVER", "main")


@pytest.mark.seconds(40)
def test_sentinel_lists_one_replica_at_two_addresses(lab):
    master = lab.server()
    replica = lab.replica(master)
    [sentinel] = guard(lab, master, replica, count=1)
    replica.configure(replica_announce_port=lab.relay(replica).port)
    replica.call("CLIENT", "KILL", "TYPE", "master")

    def run_ids():
        return [each["runid"] for each in records(sentinel, "REPLICAS").values() if each["runid"]]

    wait_until(lambda: len(run_ids()) == 2, "Sentinel to read the second address")
    assert_names(matching(check(sentinel).findings, "sentinel_quorum"), "same run id", replica)
    refused(master, sentinel, naming=["replica of itself"])
    master.kill()
    wait_until(lambda: "+switch-master" in sentinel.log.read_text(), "the failover")
    assert role(replica) == "slave"


@pytest.mark.seconds(35)
def test_sentinel_waits_after_an_aborted_failover(lab):
    master = lab.server(appendonly="yes")
    replica = lab.replica(master, replica_priority=0, appendonly="yes")
    sentinels = guard(lab, master, replica, failover_timeout=180)
    master.stop()
    logs = [each.log for each in sentinels]
    wait_until(lambda: any("-failover-abort" in log.read_text() for log in logs), "an attempt")
    master.start()
    replica.configure(replica_priority=100)
    replica.wait_synced()
    wait_until(lambda: all("-sdown master" in log.read_text() for log in logs), "the return")
    # Another Sentinel may have tried at the same moment, and waits for votes.
    wait_until(
        lambda: "in_progress" not in str([s.call("SENTINEL", "MASTERS") for s in sentinels]),
        "every attempt to end",
    )

    refused(master, *sentinels, naming=["was aborted", "twice its failover-timeout"])
    master.stop()
    assert_stays(lambda: role(replica) == "slave", "no promotion", DOWN_AFTER + 5)


def restart_without_its_id(node):
    old = node.call("CLUSTER", "MYID")
    node.stop()
    (node.directory / "nodes.conf").unlink()
    node.start()
    return old, node.call("CLUSTER", "MYID")


@pytest.mark.seconds(30)
def test_a_cluster_master_restarts_without_nodes_conf(lab, watch, use_version):
    use_version("redis-7.2")  # Valkey 9 fails such a master over by itself
    cluster = LabCluster(lab, save="3600 1")
    other, master, replica = *cluster.masters[:2], cluster.replicas[1]
    master.client.set(key := cluster.key_on(master), "kept")
    wait_copied(master, replica)
    daemon = watch(other, rules=AT_ONCE)
    daemon.wait_healthy()
    daemon.observe(2)
    old, new = restart_without_its_id(master)

    finding = wait_cause(daemon, "cluster_degraded", "lost_identity")
    assert error_of(other, "GET", key).endswith(" :0")
    assert (finding["node"], finding["severity"]) == (master.address, "critical")
    daemon.wait(lambda: new[:8] in str(daemon.firing), "the new id")
    [event] = [each for each in daemon.report["events"] if each["kind"] == "id_changed"]
    assert_names(event, master, old, new)
    for targets in ([other], cluster.members):
        [found] = matching(check(*targets).findings, "cluster_degraded", severity="critical")
        assert_names(found["summary"], master, "5,461 slots", "new node id", "nodes.conf")
    assert "REPLICAOF" not in str(daemon.firing)

    apply(wait_advice(daemon, "cluster_degraded", cures.TAKE_OVER), cures.TAKE_OVER)
    wait_until(lambda: error_of(other, "GET", key).endswith(replica.address), "the takeover")
    wait_until(lambda: not error_of(replica, "GET", key), "the slots to be served")
    assert replica.call("GET", key) == "kept"


@pytest.mark.seconds(25)
def test_a_cluster_replica_restarts_without_nodes_conf(lab, watch):
    cluster = LabCluster(lab, cluster_node_timeout=2000, save="3600 1")
    master, replica = cluster.masters[0], cluster.replicas[0]
    master.client.set(key := cluster.key_on(master), "before")
    wait_copied(master, replica)
    daemon = watch(*cluster.members, rules=AT_ONCE | {"split_brain": {"for": "1s"}})
    daemon.wait_healthy()
    restart_without_its_id(replica)
    master.client.set(key, "after")

    finding = wait_cause(daemon, "cluster_degraded", "lost_identity")
    assert master.info("replication")["connected_slaves"] == 0
    assert_names(finding["summary"], replica, "new node id", "nodes.conf")
    daemon.wait_resolved("split_brain")
    [found] = matching(check(*cluster.members).findings, "cluster_degraded")
    assert_names(found["summary"], replica, "new node id")
    assert "REPLICAOF" not in str([each["advice"] for each in daemon.fired])
    assert "not allowed in cluster mode" in error_of(replica, "REPLICAOF", LOOPBACK, master.port)


@pytest.mark.seconds(20)
def test_two_cluster_nodes_share_an_id(lab):
    cluster = LabCluster(lab, replicas=0, cluster_node_timeout=2000)
    original, copy = cluster.masters[1], lab.server(cluster_enabled="yes")
    copy.stop()
    shutil.copy(original.directory / "nodes.conf", copy.directory)
    copy.start()
    key = cluster.key_on(original)
    wait_until(lambda: not error_of(copy, "SET", key, "there"), "the copy to take writes")
    assert original.call("GET", key) is None
    findings = matching(check(*cluster.members, copy).findings, "cluster_degraded")
    assert_names([each["summary"] for each in findings], original, copy, "same cluster node id")


@proves(cures.LINK_LIMIT)
@pytest.mark.seconds(25)
def test_the_buffers_of_cluster_links_hold_the_memory(lab, watch, use_version):
    use_version("redis-7.2")  # Redis 6.2 neither shows nor limits them
    cluster = LabCluster(lab, replicas=0, maxmemory="16mb", cluster_node_timeout=6000)
    for member in cluster.members:
        member.configure(cluster_node_timeout=180_000)
    master, stalled = cluster.masters[:2]
    key = cluster.key_on(master)
    daemon = watch(master, rules={"memory_pressure": {"for": "1s"}})
    daemon.wait_healthy()
    stalled.freeze()
    for _ in range(400):
        master.call("PUBLISH", "news", "x" * 100_000)
    lab.traffic(master, (f"SET {key} 1\r\n".encode() for _ in range(1000)), rate=10)
    assert "maxmemory" in error_of(master, "SET", key, 1)

    for rule in ("writes_refused", "memory_pressure"):
        finding = wait_cause(daemon, rule, "buffers_fill_memory")
        assert_names(finding["summary"], "cluster link buffers")
        assert "Delete keys" not in str(finding["advice"])
    apply(finding, cures.LINK_LIMIT)
    wait_until(lambda: not error_of(master, "SET", key, 1), "writes to work again")


@pytest.mark.parametrize(
    ("version", "reason"), [("redis-7.0", "too few votes"), ("redis-7.2", "has forgotten")]
)
@pytest.mark.seconds(25)
def test_a_master_that_has_forgotten_a_replica_does_not_vote(lab, use_version, version, reason):
    use_version(version)  # from 7.2 on, the other nodes forget it too
    cluster = LabCluster(lab, cluster_node_timeout=2000, appendonly="yes")
    master, voter, replica = *cluster.masters[:2], cluster.replicas[0]
    voter.call("CLUSTER", "FORGET", replica_id := replica.call("CLUSTER", "MYID"))
    if version == "redis-7.2":
        others = [each for each in cluster.members if each is not replica]
        wait_until(
            lambda: not any(replica_id in n.call("CLUSTER", "NODES") for n in others), "gossip"
        )
    refused(master, master, naming=[reason])
    master.kill()
    wait_until(lambda: "Starting a failover election" in replica.log.read_text(), "an election")
    assert_stays(lambda: role(replica) == "slave", "no promotion", 2)


@pytest.mark.parametrize("misplaced", ["replica", "voter"])
@pytest.mark.seconds(25)
def test_a_member_that_announces_a_wrong_bus_port_takes_no_part_in_an_election(lab, misplaced):
    cluster = LabCluster(lab, cluster_node_timeout=2000, appendonly="yes")
    master, voter, replica = *cluster.masters[:2], cluster.replicas[0]
    node, peer = (replica, voter) if misplaced == "replica" else (voter, replica)
    node.configure(cluster_announce_bus_port=lab.port())
    wait_until(lambda: "disconnected" in peer.call("CLUSTER", "NODES"), "its peer to lose it")
    refused(master, master, naming=["cluster bus", node.address])
    master.kill()
    wait_until(lambda: "Starting a failover election" in replica.log.read_text(), "an election")
    assert_stays(lambda: role(replica) == "slave", "no promotion", 2)


@pytest.mark.seconds(35)
def test_votes_that_are_lost_in_different_ways_add_up(lab, use_version):
    use_version("redis-7.0")  # where only the node that is told forgets
    cluster = LabCluster(lab, shards=5, cluster_node_timeout=2000, appendonly="yes")
    master, forgetful, misplaced, replica = *cluster.masters[:3], cluster.replicas[0]
    misplaced.configure(cluster_announce_bus_port=lab.port())
    wait_until(lambda: "disconnected" in replica.call("CLUSTER", "NODES"), "its peer to lose it")
    allowed(master, master)
    forgetful.call("CLUSTER", "FORGET", replica.call("CLUSTER", "MYID"))
    refused(master, master, naming=[f"CLUSTER NODES on {forgetful.address}", misplaced.address])
    master.kill()
    wait_until(lambda: "Starting a failover election" in replica.log.read_text(), "an election")
    assert_stays(lambda: role(replica) == "slave", "no promotion", 2)
    forgetful.call("CLUSTER", "MEET", LOOPBACK, replica.port)
    wait_until(lambda: role(replica) == "master", "one more vote to let it win")


@pytest.mark.parametrize("version", ["valkey-9.1", "redis-8.8"])
@pytest.mark.seconds(20)
def test_a_stop_would_end_an_atomic_slot_migration(lab, use_version, version):
    use_version(version)
    cluster = LabCluster(lab, cluster_node_timeout=2000, appendonly="yes")
    source, target = cluster.masters[:2]
    slot = source.call("CLUSTER", "KEYSLOT", key := cluster.key_on(source))
    source.client.mset({f"{{{key}}}{number}": 1 for number in range(100)})
    source.configure(rdb_key_save_delay=1_000_000)
    if version == "valkey-9.1":
        status, target_id = ["GETSLOTMIGRATIONS"], target.call("CLUSTER", "MYID")
        source.call("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", slot, slot, "NODE", target_id)
    else:
        status = ["MIGRATION", "STATUS", "ALL"]
        target.call("CLUSTER", "MIGRATION", "IMPORT", slot, slot)
    wait_until(lambda: all(n.call("CLUSTER", *status) for n in (source, target)), "it to begin")
    assert "[" not in source.call("CLUSTER", "NODES")

    for node in (source, target):
        refused(node, source, naming=["atomic slot migration"])
    target.kill()
    wait_until(lambda: {"failed", "canceled"} & {*source.call("CLUSTER", *status)[0]}, "it to fail")


def test_valkey_9_cannot_send_hash_fields_with_an_expiry_to_redis(lab, use_version):
    use_version("valkey-9.1")
    master = lab.server()
    master.call("HSET", "session", "token", 1)
    master.call("HEXPIRE", "session", 1000, "FIELDS", 1, "token")
    use_version("redis-7.2")
    replica = lab.joining_replica(master)
    wait_until(lambda: "Can't store key" in master.log.read_text(), "the sync to fail")

    findings = check(master, replica).findings
    assert_names([each["summary"] for each in findings], "hash fields with an expiry")
    assert replica.client.dbsize() == 0
    master.call("HPERSIST", "session", "FIELDS", 1, "token")
    replica.wait_synced()


@pytest.mark.seconds(20)
def test_a_replica_is_no_longer_refused_once_a_full_sync_has_repaired_it(lab, watch):
    master = lab.server(appendonly="yes")
    replica = lab.replica(master, appendonly="yes")
    daemon = watch(master, rules={"replica_diverged": {"for": "1s"}})
    daemon.wait_healthy()
    reject_a_write(master, replica)
    daemon.wait_firing("replica_diverged")
    refused(master, master, naming=["rejected 1 replicated write"])

    replica.call("REPLICAOF", "NO", "ONE")
    replica.call("REPLICAOF", LOOPBACK, master.port)
    replica.wait_synced()
    assert replica.call("LRANGE", "queue", 0, -1) == ["first", "second"]
    daemon.wait_resolved("replica_diverged")
    allowed(master, master)

    # The counter cannot show whether a later write was rejected too.
    master.call("SET", "later", 1)
    refused(master, master, naming=["rejected"])


def test_a_replica_with_its_keys_in_the_wrong_database_has_drifted(lab):
    master = lab.server(appendonly="yes")
    replica = lab.replica(master, appendonly="yes", replica_read_only="no")
    master.fill(500)
    wait_copied(master, replica)
    replica.call("SWAPDB", 0, 1)
    replica.configure(replica_read_only="yes")
    assert replica.call("GET", "key:1") is None
    refused(master, master, naming=["500 keys in the wrong database"])
