"""`explain` on whole kinds of fault, and on routine lines, in the words of a real server."""

import pytest

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.process import wait_until
from tests.live.groups import guard
from tests.live.test_explain import explain, paste, reply, wait_logged, wait_online
from tests.live.test_explain_causes import assert_cause, fail_to_start


def restart_with(server, *lines):
    server.stop()
    with server.config_file.open("a") as file:
        file.writelines(f"{line}\n" for line in lines)
    server.start()


@pytest.mark.seconds(20)
def test_routine_lines_stay_healthy(lab):
    master = lab.server(appendonly="yes", save="3600 1", pidfile="redis.pid", maxmemory="100mb")
    master.fill(100)
    master.call("CONFIG", "REWRITE")
    master.call("BGREWRITEAOF")
    wait_logged(master, "rewrite finished successfully")
    master.kill()
    master.start()
    replica = lab.replica(master)
    sentinels = guard(lab, master, replica)
    sentinels[0].call("SENTINEL", "RESET", "main")
    sentinels[1].kill()
    sentinels[1].start()
    sentinels[2].call("SENTINEL", "REMOVE", "main")
    wait_online(master)
    for server in (*sentinels, master, replica):
        server.stop()
    for server in (*sentinels, master):
        result = explain(server.log)
        assert (result.code, [each["summary"] for each in result.findings]) == (0, [])


def test_a_save_onto_a_directory(lab):
    server = lab.server(save="3600 1")
    (server.directory / "dump.rdb").mkdir()
    server.call("BGSAVE")
    wait_logged(server, "Background saving error")
    assert_cause(server.log, "persistence_failed", "Is a directory")


def test_a_disabled_command_in_the_aof(lab):
    server = lab.server(appendonly="yes", appendfsync="always")
    server.fill(1)
    server.call("FLUSHDB")
    server.stop()
    with server.config_file.open("a") as file:
        file.write('rename-command FLUSHDB ""\n')
    fail_to_start(server)
    assert_cause(server.log, "node_down", "command 'FLUSHDB'")


def test_a_refused_setting(lab):
    server = lab.server()
    server.stop()
    with server.config_file.open("a") as file:
        file.write("maxmemory much\n")
    fail_to_start(server)
    assert_cause(server.log, "node_down", "must be a memory value")


def test_a_save_into_a_directory_of_ssh_keys(lab):
    (keys := lab.directory() / ".ssh").mkdir()
    server = lab.server(dir=str(keys), dbfilename="authorized_keys")
    assert_cause(paste(lab, reply(server, "CONFIG", "GET", "d*")), "persistence_failed", "break-in")
    (keys / "authorized_keys").mkdir()
    server.call("BGSAVE")
    wait_logged(server, "Background saving error")
    assert_cause(server.log, "persistence_failed", "break-in")


@pytest.mark.parametrize(("host", "words"), [("0.0.0.0", "listen on"), ("${POD_IP}", "variable")])
def test_a_replica_that_announces_an_unusable_address(lab, host, words):
    master = lab.server()
    lab.replica(master, replica_announce_ip=host)
    wait_online(master)
    for path in (master.log, paste(lab, reply(master, "INFO"))):
        assert_cause(path, "redundancy_risk", words)


@pytest.mark.seconds(20)
def test_a_sentinel_that_announces_the_wildcard(lab):
    first, second = lab.sentinels(lab.server(), count=2)
    second.call("SENTINEL", "CONFIG", "SET", "announce-ip", "0.0.0.0")
    wait_logged(first, "0.0.0.0")
    wait_until(lambda: "0.0.0.0" in reply(first, "SENTINEL", "SENTINELS", "main"), "the new peer")
    for path in (first.log, paste(lab, reply(first, "SENTINEL", "SENTINELS", "main"))):
        assert_cause(path, "sentinel_quorum", "announces 0.0.0.0")


@pytest.mark.seconds(20)
def test_two_sentinels_with_one_id(lab):
    witness, original, copy = lab.sentinels(lab.server())
    shared = original.call("SENTINEL", "MYID")
    restart_with(copy, f"sentinel myid {shared}")
    wait_logged(witness, "+sentinel-address-switch", 4)
    assert_cause(witness.log, "sentinel_quorum", f"two addresses: {shared[:8]}")


@pytest.mark.seconds(20)
def test_a_master_that_lost_its_cluster_config_file(lab):
    cluster = LabCluster(lab, replicas=0)
    witness, victim = cluster.masters[:2]
    victim.kill()
    (victim.directory / "nodes.conf").unlink()
    victim.start()
    wait_until(lambda: "noaddr" in reply(witness, "CLUSTER", "NODES"), "the address to be dropped")
    findings = explain(paste(lab, reply(witness, "CLUSTER", "NODES"))).findings
    [fault] = [each for each in findings if each["caused_by"] is None]
    assert (fault["severity"], "nodes.conf" in fault["summary"]) == ("critical", True)
