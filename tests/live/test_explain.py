"""`explain` on the logs and replies of real servers, each end on its own."""

import subprocess

import pytest

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.process import wait_until
from tests.live.harness import matching, redismon
from tests.live.scenarios import OverflowingSync, TimeoutLoop, stage, wait_full_syncs


def explain(*paths):
    return redismon("explain", "--format", "json", *paths)


def problems(*paths):
    return {f["rule"] for f in explain(*paths).findings if f["severity"] != "info"}


def wait_logged(server, words, times=1):
    wait_until(lambda: server.log.read_text().count(words) >= times, f"`{words}` in the log", 60)


def paste(lab, *texts):
    path = lab.directory() / "paste.txt"
    path.write_text("\n".join(texts))
    return path


def reply(server, *words):
    command = ["redis-cli", "-p", str(server.port), *words]
    output = subprocess.run(command, capture_output=True, text=True, check=True, timeout=30).stdout
    return f"$ {' '.join(command)}\n{output}"


def wait_online(master, replicas=1):
    def online():
        info = master.info("replication")
        states = [info.get(f"slave{n}", {}).get("state") for n in range(info["connected_slaves"])]
        return states == ["online"] * replicas

    wait_until(online, "the replicas to be online")


@pytest.mark.parametrize("diskless", ["yes", "no"])
def test_a_healthy_life_is_nothing(lab, diskless):
    master = lab.server(repl_diskless_sync=diskless)
    two_channels = master.client.config_get("dual-channel-replication-enabled")
    options = dict.fromkeys(two_channels, diskless)
    master.configure(**options)
    master.fill(100)
    replica = lab.replica(master, **options)
    for _ in range(3):
        backup = ["redis-cli", "-p", str(master.port), "--rdb", lab.directory() / "backup.rdb"]
        subprocess.run(backup, capture_output=True, check=True, timeout=60)
    replica.restart()
    replica.wait_synced()
    wait_online(master)
    master.call("FAILOVER")
    wait_until(lambda: replica.info("replication")["role"] == "master", "the failover")
    master.wait_synced()
    wait_online(replica)
    replies = [reply(each, "INFO", "ALL") + reply(each, "CLIENT", "LIST") for each in lab.servers]
    logs = [server.log.read_text() for server in lab.servers]
    for path in (master.log, replica.log, paste(lab, *logs, *replies)):
        result = explain(path)
        assert (result.code, result.findings) == (0, [])


def test_link_down_until_it_is_back(lab):
    incident = stage("cut-link", lab, rate=1, size=10)
    incident.start()
    wait_logged(incident.replica, "Error condition on socket")
    assert problems(incident.replica.log) == {"link_down"}
    assert problems(incident.master.log) == {"replica_missing"}
    findings = explain(paste(lab, reply(incident.replica, "INFO"))).findings
    assert matching(findings, "link_down", replica=incident.replica)
    incident.cure()
    incident.replica.wait_synced()
    assert problems(incident.replica.log, incident.master.log) == set()


def test_wrong_password(lab):
    replica = lab.joining_replica(lab.server(requirepass="right"), masterauth="wrong")
    wait_logged(replica, "Unable to AUTH")
    [finding] = explain(replica.log).findings
    assert finding["rule"] == "link_down"
    assert "credentials" in finding["summary"]


def test_flapping(lab):
    master = lab.server()
    replica = lab.replica(master)
    for number in (1, 2, 3):
        wait_online(master)
        master.call("CLIENT", "KILL", "TYPE", "replica")
        wait_logged(replica, "Successful partial resync", number)
    assert problems(master.log) == problems(replica.log) == {"link_flapping"}


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        (OverflowingSync, "buffer"),
        (TimeoutLoop, None),
        (lambda lab: stage("fast-resync-loop", lab), "buffer"),
    ],
    ids=["overflow", "timeout", "slow-link"],
)
@pytest.mark.seconds(25)
def test_resync_loop(lab, recipe, cause):
    incident = recipe(lab)
    incident.start()
    wait_full_syncs(incident.master, 4)
    wait_until(lambda: "full_resync_loop" in problems(incident.replica.log), "a loop", every=1)
    [loop] = matching(explain(incident.master.log).findings, "full_resync_loop")
    assert loop["replica"] == incident.replica.address
    if cause:
        assert cause in loop["summary"]
        assert "output_buffer_growth" in problems(incident.master.log)


def test_slow_link_from_two_snapshots(lab):
    incident = stage("slow-link", lab)
    first = reply(incident.master, "INFO")
    incident.start()

    def gap():
        info = incident.master.info("replication")
        return info["master_repl_offset"] - info["slave0"]["offset"]

    wait_until(lambda: gap() > 5_000_000, "the replica to fall behind")
    findings = explain(paste(lab, first, reply(incident.master, "INFO"))).findings
    [finding] = matching(findings, "output_buffer_growth", replica=incident.replica)
    evidence = finding["evidence"]
    assert evidence["write_bytes_per_second"] > 2 * evidence["link_bytes_per_second"]


def test_fsync_stall(lab):
    incident = stage("fsync-during-save", lab)
    incident.start()
    wait_logged(incident.master, "Asynchronous AOF fsync")
    [finding] = explain(incident.master.log).findings
    assert (finding["rule"], finding["evidence"]["during_saves"] > 0) == ("fsync_stall", True)


def test_failed_save(lab):
    incident = stage("failed-save", lab)
    incident.start()
    wait_logged(incident.master, "Background saving error")
    for path in (incident.master.log, paste(lab, reply(incident.master, "INFO"))):
        result = explain(path)
        assert (result.code, [f["rule"] for f in result.findings]) == (2, ["persistence_failed"])
    incident.cure()
    wait_logged(incident.master, "terminated with success")
    assert problems(incident.master.log) == set()


@pytest.mark.seconds(20)
def test_cluster(lab):
    cluster = LabCluster(lab)
    witness, victim = cluster.masters[0], cluster.members[-1]
    assert problems(witness.log, paste(lab, reply(witness, "CLUSTER", "NODES"))) == set()
    victim.kill()
    wait_until(lambda: ",fail " in reply(witness, "CLUSTER", "NODES"), "the member to fail", 60)
    findings = explain(paste(lab, reply(witness, "CLUSTER", "NODES"))).findings
    assert matching(findings, "cluster_degraded", node=victim)
    assert "cluster_degraded" in problems(witness.log)
