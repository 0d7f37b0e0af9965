"""Each action that redismon advises ends its fault, and loses no key."""

import os
import re
import signal
import socket

import pytest

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.load import pack
from redismon.demo.lab.process import LOOPBACK, wait_until
from redismon.rules.advice import catalogue as cures
from tests.live.cures import apply, printed, proves, wait_advice
from tests.live.groups import begin_move, guard, role, wait_copied
from tests.live.harness import check, matching, redismon
from tests.live.scenarios import stage


def send(lab, server, *words):
    """Without waiting for the reply."""
    connection = lab.enter_context(socket.create_connection((LOOPBACK, server.port)))
    connection.sendall(pack(*words))
    return connection


def move(lab, server):
    """It starts again on another port."""
    server.stop()
    old, server.port = server.port, lab.port(cluster_bus=True)
    server.address = f"{LOOPBACK}:{server.port}"
    text = server.config_file.read_text()
    server.config_file.write_text(text.replace(f"port {old}\n", f"port {server.port}\n"))


@proves(cures.SAVE_AGAIN)
@pytest.mark.seconds(8)
def test_a_save_lets_writes_in_again(lab, watch):
    incident = stage("failed-save", lab)
    daemon = watch(incident.master)
    incident.start()
    finding = wait_advice(daemon, "persistence_failed", cures.SAVE_AGAIN)
    (incident.master.directory / "dump.rdb").rmdir()
    apply(finding, cures.SAVE_AGAIN)
    daemon.wait_resolved("persistence_failed")
    assert incident.master.client.set("new", 1)
    assert incident.master.client.dbsize() == 11


@proves(cures.OUTLIVE_THE_DISK)
@pytest.mark.seconds(8)
def test_a_replica_that_cannot_save_outlives_the_repair_of_its_master(use_version, lab, watch):
    use_version("redis-7.2")
    master = lab.server(save="3600 1")
    replica = lab.replica(master, save="3600 1")
    daemon = watch(master)
    for server in (replica, master):
        (server.directory / "dump.rdb").unlink(missing_ok=True)
        (server.directory / "dump.rdb").mkdir()
        server.call("BGSAVE")
    finding = wait_advice(daemon, "persistence_failed", cures.OUTLIVE_THE_DISK, node=master.address)
    apply(finding, cures.OUTLIVE_THE_DISK)
    (master.directory / "dump.rdb").rmdir()
    apply(finding, cures.SAVE_AGAIN)
    wait_until(lambda: master.info()["rdb_last_bgsave_status"] == "ok", "the save")
    assert master.client.set("new", 1)
    wait_until(lambda: replica.client.exists("new"), "the write to reach the replica")
    assert replica.info()["rdb_last_bgsave_status"] == "err"


@proves(cures.REWRITE_AGAIN)
@pytest.mark.seconds(8)
def test_a_rewrite_clears_the_failed_one(lab, watch):
    master = lab.server(appendonly="yes", rdb_key_save_delay=1_000_000)
    master.fill(10)
    daemon = watch(master)
    master.call("BGREWRITEAOF")
    child = re.search(r"rewriting started by pid (\d+)", master.log.read_text())
    os.kill(int(child[1]), signal.SIGKILL)
    finding = wait_advice(daemon, "persistence_failed", cures.REWRITE_AGAIN)
    master.configure(rdb_key_save_delay=0)
    apply(finding, cures.REWRITE_AGAIN)
    daemon.wait_resolved("persistence_failed")
    assert master.client.dbsize() == 10


@proves(cures.KILL_CLIENT)
@pytest.mark.seconds(25)
def test_dropping_a_slow_subscriber_frees_its_buffer(lab, watch):
    master = lab.server(client_output_buffer_limit="pubsub 0 0 0")
    master.fill(10)
    daemon = watch(master, rules={"client_buffer_growth": {"for": "1s", "keep_firing_for": "0s"}})
    send(lab, master, "SUBSCRIBE", "news")
    lab.traffic(master, [pack("PUBLISH", "news", "x" * 10_000)], 200)
    apply(wait_advice(daemon, "client_buffer_growth", cures.KILL_CLIENT), cures.KILL_CLIENT)
    daemon.wait_resolved("client_buffer_growth")
    assert master.client.dbsize() == 10


@proves(cures.KILL_SCRIPT, cures.KILL_FUNCTION)
@pytest.mark.seconds(15)
@pytest.mark.parametrize("cure", [cures.KILL_SCRIPT, cures.KILL_FUNCTION], ids=lambda c: c.id)
def test_an_endless_script_is_stopped(lab, watch, use_version, cure):
    if cure is cures.KILL_FUNCTION:
        use_version("redis-7.4")
    master = lab.server(lua_time_limit=300)
    master.fill(10)
    daemon = watch(master, rules={"server_blocked": {"lasts": "3s"}})
    if cure is cures.KILL_FUNCTION:
        code = "#!lua name=lib\nredis.register_function('spin', function() while true do end end)"
        master.call("FUNCTION", "LOAD", code)
        send(lab, master, "FCALL", "spin", "0")
    else:
        send(lab, master, "EVAL", "while true do end", "0")
    finding = wait_advice(daemon, "server_blocked", cure)
    assert finding["severity"] == "critical"
    apply(finding, cure)
    daemon.wait_resolved("server_blocked")
    assert master.client.dbsize() == 10


@proves(cures.COPY_DATA)
@pytest.mark.seconds(40)
def test_the_copy_of_a_replaced_master_has_the_lost_writes(lab, watch):
    master = lab.server()
    replica = lab.replica(master)
    sentinels = guard(lab, master, replica)
    daemon = watch(*sentinels)
    daemon.wait_healthy()
    sentinels[0].call("SENTINEL", "FAILOVER", "main")
    wait_until(lambda: role(replica) == "master", "the promotion")
    for number in range(300):
        master.client.set(f"late:{number}", "x" * 100)
    finding = wait_advice(daemon, "writes_lost", cures.COPY_DATA)
    rescuer = lab.server(dbfilename="rescued.rdb")
    rescuer.kill()
    apply(finding, cures.COPY_DATA, cwd=rescuer.directory)
    rescuer.start()
    wait_until(lambda: not rescuer.info()["loading"], "the copy to load")
    assert rescuer.client.dbsize() == 300


@proves(cures.DETACH)
@pytest.mark.seconds(12)
def test_detaching_a_replica_saves_the_last_copy(lab, watch):
    master = lab.server(repl_diskless_sync="yes")
    relay = lab.relay(master)
    replica = lab.replica(relay)
    master.fill(500)
    wait_copied(master, replica)
    daemon = watch(master, replica)
    daemon.wait_healthy()
    daemon.observe(1)
    relay.cut()
    master.restart()
    apply(wait_advice(daemon, "writes_lost", cures.DETACH), cures.DETACH)
    relay.restore()
    replica.call("SAVE")
    replica.restart()
    wait_until(lambda: not replica.info()["loading"], "the data to load")
    assert (role(replica), replica.client.dbsize()) == ("master", 500)


@pytest.mark.seconds(25)
def test_no_replica_is_detached_that_sentinel_would_reattach(lab, watch):
    master = lab.server(repl_diskless_sync="yes")
    replica = lab.replica(master)
    master.fill(500)
    daemon = watch(*guard(lab, master, replica))
    daemon.wait_healthy()
    daemon.observe(1)
    master.config_file.write_text(master.config_file.read_text() + "repl-diskless-sync-delay 60\n")
    master.restart()
    finding = daemon.wait_firing("writes_lost")
    assert "REPLICAOF" not in " ".join(finding["advice"])
    assert replica.address in " ".join(finding["advice"])


@proves(cures.PROMOTE)
@pytest.mark.seconds(15)
def test_the_furthest_of_a_ring_is_promoted(lab, watch):
    first = lab.server()
    relay = lab.relay(first)
    second = lab.replica(relay)
    first.fill(100)
    wait_copied(first, second)
    relay.cut()
    first.fill(500)
    first.call("REPLICAOF", LOOPBACK, second.port)
    second.call("REPLICAOF", LOOPBACK, first.port)
    daemon = watch(first, second)
    apply(wait_advice(daemon, "link_down", cures.PROMOTE), cures.PROMOTE)
    daemon.wait_resolved("link_down")
    wait_until(lambda: second.client.dbsize() == 500, "the copy")
    first.restart()
    assert role(first) == "master"


@proves(cures.REPOINT)
@pytest.mark.seconds(15)
def test_a_replica_is_pointed_at_the_masters_new_address(lab, watch):
    old = lab.server()
    successor, replica = lab.replica(old), lab.replica(old)
    old.fill(500)
    wait_copied(old, successor, replica)
    daemon = watch(old, successor, replica)
    daemon.wait_healthy()
    old.kill()
    successor.call("REPLICAOF", "NO", "ONE")
    finding = wait_advice(daemon, "link_down", cures.REPOINT, replica=replica)
    assert f"the master of its data is now {successor.address}" in finding["summary"]
    apply(finding, cures.REPOINT)
    daemon.wait_resolved("link_down")
    replica.restart()
    replica.wait_synced()
    assert replica.client.dbsize() == 500


@proves(cures.TAKE_OVER)
@pytest.mark.seconds(30)
def test_the_replica_with_the_data_takes_over(lab, watch):
    cluster = LabCluster(lab, shards=2, replicas=2, cluster_node_timeout=2000)
    master, (empty, full) = cluster.masters[0], cluster.replicas[::2]
    empty.configure(masterauth="wrong")
    empty.call("CLIENT", "KILL", "TYPE", "master")
    tag = cluster.key_on(master)
    master.client.mset({f"{{{tag}}}{number}": 1 for number in range(500)})
    wait_copied(master, full)
    daemon = watch(*cluster.members)
    daemon.observe(2)
    master.kill()
    (command,) = apply(wait_advice(daemon, "cluster_degraded", cures.TAKE_OVER), cures.TAKE_OVER)
    assert f"-p {full.port} " in command
    wait_until(lambda: "cluster_state:ok" in full.call("CLUSTER", "INFO"), "the cluster to serve")
    assert (role(full), full.client.dbsize()) == ("master", 500)
    daemon.wait(
        lambda: (
            all(f["severity"] != "critical" for f in matching(daemon.firing, "cluster_degraded"))
            or not any(printed(f, cures.TAKE_OVER) for f in daemon.firing)
        ),
        "the slots to be served",
    )


@proves(cures.MEET)
@pytest.mark.seconds(35)
@pytest.mark.parametrize("has_own_bus_port", [False, True])
def test_members_at_new_addresses_meet_again(lab, watch, use_version, has_own_bus_port):
    if has_own_bus_port:
        use_version("redis-7.4")
    cluster = LabCluster(lab, replicas=0, cluster_node_timeout=2000, appendonly="yes")
    first = cluster.masters[0]
    first.client.set(cluster.key_on(first), "kept")
    for member in cluster.members:
        move(lab, member)
        if has_own_bus_port:
            member.config_file.write_text(
                f"{member.config_file.read_text()}cluster-port {lab.port()}\n"
            )
    for member in cluster.members:
        member.start()
    daemon = watch(*cluster.members)
    finding = wait_advice(daemon, "cluster_degraded", cures.MEET)
    assert "no contact with each other" in finding["summary"]
    assert "new addresses" in finding["summary"]
    daemon.observe(5)
    causes = [f for f in daemon.firing if f["severity"] != "info" and not f["caused_by"]]
    assert [f["rule"] for f in causes] == ["cluster_degraded"]
    apply(finding, cures.MEET)
    cluster.wait_settled()
    daemon.wait_resolved("cluster_degraded")
    assert first.client.get(cluster.key_on(first)) == "kept"


@pytest.mark.seconds(25)
def test_the_reset_that_is_advised_drops_retired_sentinels(lab, watch):
    master = lab.server()
    kept, *retired = guard(lab, master, lab.replica(master))
    kept.call("SENTINEL", "SET", "main", "quorum", 1)
    daemon = watch(kept, rules={"sentinel_quorum": {"for": "1s"}})
    daemon.wait(lambda: len(daemon.report["nodes"]) == 5, "the group")
    for each in retired:
        each.kill()
    advice = " ".join(daemon.wait_firing("sentinel_quorum")["advice"])
    assert kept.call(*re.search(r"SENTINEL RESET \S+", advice)[0].split()) == 1
    daemon.wait_resolved("sentinel_quorum")


@pytest.mark.seconds(20)
def test_the_signal_that_is_advised_frees_a_stopped_child(lab, watch):
    master = lab.server(rdb_key_save_delay=100_000)
    master.fill(20)
    daemon = watch(master, rules={"bgsave_stall": {"for": "1s", "stuck_after": "3s"}})
    master.call("BGSAVE")
    child = int(re.search(r"saving started by pid (\d+)", master.log.read_text())[1])
    os.kill(child, signal.SIGSTOP)
    advice = " ".join(daemon.wait_firing("bgsave_stall")["advice"])
    os.kill(child, signal.Signals["SIG" + re.search(r"stopped, and `kill -(\w+)`", advice)[1]])
    daemon.wait_resolved("bgsave_stall")
    assert master.info()["rdb_last_bgsave_status"] == "ok"
    assert master.client.dbsize() == 20


@pytest.mark.seconds(15)
def test_the_fix_that_is_advised_ends_a_half_moved_slot(lab):
    cluster = LabCluster(lab, replicas=0)
    source, target, _ = cluster.masters
    key = cluster.key_on(source)
    source.client.set(key, "kept")
    begin_move(source.call("CLUSTER", "KEYSLOT", key), source, target)
    (finding,) = matching(check(source).findings, "cluster_degraded")
    program, *words = re.search(r"`(redis-cli [^`]+)`", finding["advice"][0])[1].split()
    assert redismon(*words, source, program=[program]).code == 0
    wait_until(lambda: not matching(check(source).findings, "cluster_degraded"), "the move to end")
    assert target.client.get(key) == "kept"
