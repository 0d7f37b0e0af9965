"""The summary names the cause that the servers show."""

import pytest

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.process import LOOPBACK, wait_until
from redismon.rules.advice import catalogue as cures
from tests.live.cures import printed
from tests.live.groups import wait_copied
from tests.live.harness import check, matching
from tests.live.pki import Pki
from tests.live.scenarios import full_syncs, saving, stage


def wait_cause(daemon, rule, cause, **fields):
    def named():
        finding = daemon.wait_firing(rule, **fields)
        evidence = finding["evidence"]
        return finding if cause in (evidence.get("cause"), evidence.get("likely_cause")) else None

    return daemon.wait(named, f"the cause {cause}")


@pytest.mark.seconds(10)
@pytest.mark.parametrize(
    ("master_has", "replica_has", "cause"),
    [
        ({"requirepass": "right"}, {"masterauth": "wrong"}, "wrong_masterauth"),
        ({"requirepass": "right"}, {}, "missing_masterauth"),
        ({}, {"masterauth": "needless"}, "needless_masterauth"),
        (
            {"user": "r on >p +ping"},
            {"masteruser": "r", "masterauth": "p"},
            "replica_not_permitted",
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_refused_login(lab, watch, master_has, replica_has, cause):
    master = lab.server(**master_has)
    replica = lab.joining_replica(master, **replica_has)
    login = {"password": master_has["requirepass"]} if "requirepass" in master_has else {}
    finding = wait_cause(watch(master, replica, deployment=login), "link_down", cause)
    assert "masterauth" in finding["summary"] or "masteruser" in finding["summary"]


@pytest.mark.seconds(10)
def test_a_client_with_a_wrong_password_is_not_a_certain_cause(lab, watch):
    master = lab.server(requirepass="right")
    relay = lab.relay(master)
    replica = lab.replica(relay, masterauth="right")
    daemon = watch(master, replica, deployment={"password": "right"})
    daemon.wait_healthy()
    lab.load(master, size=10, password="wrong")
    relay.cut()
    daemon.observe(4)
    finding = daemon.wait_firing("link_down")
    assert "masterauth" not in finding["summary"]
    assert "tunnel" in " ".join(finding["advice"])


@pytest.mark.seconds(10)
@pytest.mark.parametrize("uses_tls", [False, True])
def test_a_tls_mismatch(lab, watch, uses_tls):
    pki, port = Pki(lab), lab.port()
    master = lab.server(tls_port=port, **pki.server)
    replica = lab.replica(master, tls_port=lab.port(), **pki.server)
    daemon = watch(master, replica)
    daemon.wait_healthy()
    if uses_tls:
        replica.configure(tls_replication="yes")
        replica.call("CLIENT", "KILL", "TYPE", "master")
    else:
        replica.call("REPLICAOF", LOOPBACK, port)
    assert "tls-replication" in wait_cause(daemon, "link_down", "tls_mismatch")["summary"]


@pytest.mark.seconds(15)
def test_a_replica_that_is_too_old(lab, watch, use_version):
    use_version("redis-7.4")
    master = lab.server()
    master.fill(10)
    use_version("redis-7.2")
    daemon = watch(master, lab.joining_replica(master))
    summary = wait_cause(daemon, "full_resync_loop", "rdb_too_new")["summary"]
    assert "Redis 7.2" in summary
    assert "Redis 7.4" in summary


@pytest.mark.seconds(8)
def test_a_replica_of_itself(lab, watch):
    server = lab.server()
    server.call("REPLICAOF", LOOPBACK, server.port)
    daemon = watch(server)
    assert "replica of itself" in wait_cause(daemon, "link_down", "follows_itself")["summary"]
    daemon.wait(lambda: len(daemon.report["nodes"]) == 1, "no invented node")
    result = check(server)
    assert [node["address"] for node in result.report["nodes"]] == [server.address]
    assert result.code == 2


@pytest.mark.seconds(10)
def test_a_master_that_is_back_at_another_address(lab, use_version):
    use_version("redis-7.4")
    old = lab.server(save="3600 1")
    replica = lab.replica(old)
    old.fill(100)
    wait_copied(old, replica)
    old.stop()
    new = lab.server(dir=old.directory)
    (finding,) = matching(check(new, replica).findings, "link_down")
    assert finding["evidence"].get("cause") == "stale_address"
    assert f"REPLICAOF {LOOPBACK} {new.port}" in printed(finding, cures.REPOINT)[0]


@pytest.mark.seconds(15)
def test_a_master_that_cannot_save_its_snapshot(lab, watch):
    master = lab.server(repl_diskless_sync="no", stop_writes_on_bgsave_error="no")
    (master.directory / "dump.rdb").mkdir()
    daemon = watch(master, lab.joining_replica(master))
    wait_cause(daemon, "full_resync_loop", "master_cannot_save")


@pytest.mark.seconds(15)
def test_check_of_a_cluster_whose_masters_were_killed(lab):
    cluster = LabCluster(lab, cluster_node_timeout=60_000)
    for master in cluster.masters:
        master.kill()
    findings = matching(check(cluster.replicas[0]).findings, "link_down")
    assert len(findings) == 3
    for finding in findings:
        assert "refuses connections" in finding["summary"]
        assert "firewall" not in " ".join(finding["advice"])


@pytest.mark.seconds(20)
def test_a_tunnel_that_carries_nothing_is_not_compressed(lab, watch):
    incident = stage("black-hole", lab)
    daemon = watch(*incident.servers)
    daemon.wait_healthy()
    incident.start()
    daemon.wait_firing("link_silent")
    daemon.observe(2)
    assert "Compress" not in " ".join(line for f in daemon.firing for line in f["advice"])


@pytest.mark.seconds(30)
def test_a_small_backlog_is_not_blamed_on_the_timeout(lab, watch):
    options = {"repl_backlog_size": "16kb", "repl_timeout": 3, "repl_ping_replica_period": 1}
    incident = stage("cut-link", lab, keys=10, **options)
    daemon = watch(
        *incident.servers,
        rules={"full_resync_loop": {"quiet": "20s"}},
        deployment={"declared": {"memory_limit": "8gb"}},
    )
    daemon.wait_healthy()
    for _ in range(3):
        incident.start()
        daemon.observe(2)
        incident.cure()
        incident.replica.wait_synced()
        daemon.observe(3)
    finding = daemon.wait_firing("full_resync_loop")
    assert "backlog" in finding["summary"]
    assert printed(finding, cures.BACKLOG)
    assert not printed(finding, cures.REPL_TIMEOUT)


@pytest.mark.seconds(25)
def test_check_gives_no_size_for_a_link_that_it_has_not_measured(lab):
    incident = stage("resync-loop", lab, rate=200)
    incident.start()
    wait_until(lambda: full_syncs(incident.master) >= 4, "a loop", timeout=120)
    for finding in check(*incident.servers).findings:
        assert not printed(finding, cures.BUFFER_LIMIT)
        assert not printed(finding, cures.BACKLOG)


@pytest.mark.seconds(40)
def test_a_loop_over_valkeys_two_channels(lab, watch, use_version):
    use_version("valkey-9.1")
    options = {"dual_channel_replication_enabled": "yes", "repl_backlog_size": "16kb"}
    master = lab.server(**options)
    relay = lab.relay(master)
    replica = lab.replica(relay, **options)
    lab.load(master)
    daemon = watch(master, replica, rules={"full_resync_loop": {"quiet": "20s"}})
    daemon.wait_healthy()
    for _ in range(3):
        relay.cut()
        daemon.observe(1.5)
        relay.restore()
        replica.wait_synced()
        daemon.observe(1.5)
    assert master.info("commandstats")["cmdstat_sync"]["calls"] == 4
    assert daemon.wait_firing("full_resync_loop")["evidence"]["full_syncs"] == 3


@pytest.mark.seconds(35)
def test_the_countdown_includes_what_a_redis_8_replica_buffers(lab, watch, use_version):
    use_version("redis-8.8")
    limit = {"client_output_buffer_limit": "replica 8mb 0 0"}
    master = lab.server(rdb_key_save_delay=1_000_000, repl_backlog_size="16kb", **limit)
    lab.load(master, keys=200)
    wait_until(lambda: master.client.dbsize() == 200, "the keys")
    replica = lab.server(replica_full_sync_buffer_limit="16mb", **limit)
    daemon = watch(master, replica)
    replica.call("REPLICAOF", LOOPBACK, master.port)
    finding = daemon.wait_firing("output_buffer_growth")
    # The master's own buffer is still empty, and lasts for 8 s.
    assert finding["evidence"]["disconnect_in_seconds"] > 10
    assert replica.info()["replica_full_sync_buffer_size"] > 0


@pytest.mark.seconds(20)
def test_a_sync_that_fits_the_replicas_buffer_is_no_risk(lab, watch, use_version):
    use_version("redis-8.8")
    master = lab.server(client_output_buffer_limit="replica 2mb 0 0", repl_backlog_size="16kb")
    lab.replica(master)
    lab.load(master)
    daemon = watch(master, rules={"resync_risk": {"for": "4s"}})
    finding = daemon.wait_firing("resync_risk")
    assert finding["evidence"]["sync_fits_buffer"] is True


@pytest.mark.seconds(45)
def test_slot_migrations_are_no_saves(lab, watch, use_version):
    use_version("redis-8.8")
    cluster = LabCluster(lab, shards=2, replicas=0)
    source, target = cluster.masters
    tags = [f"tag{n}" for n in range(40) if source.call("CLUSTER", "KEYSLOT", f"tag{n}") < 8192]
    for tag in tags[:3]:
        source.client.mset({f"{{{tag}}}{number}": 1 for number in range(60)})
    source.configure(rdb_key_save_delay=100_000)
    daemon = watch(source, target)
    for tag in tags[:3]:
        slot, keys = source.call("CLUSTER", "KEYSLOT", tag), target.client.dbsize()
        target.call("CLUSTER", "MIGRATION", "IMPORT", slot, slot)
        wait_until(lambda: saving(source), "the migration's fork")
        wait_until(lambda keys=keys: target.client.dbsize() == keys + 60, "the keys to move")
        wait_until(lambda: not saving(source), "the fork to end")
        daemon.observe(1.5)
    daemon.assert_silent(2)
