"""TLS, least privilege, refused commands and servers that cannot serve."""

import json
import socket
from pathlib import Path

import pytest

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.load import pack
from redismon.demo.lab.process import LOOPBACK, wait_until
from tests.live.harness import check, matching
from tests.live.pki import Pki
from tests.live.scenarios import stage

pytestmark = pytest.mark.seconds(12)

CONFIG = Path(__file__).parents[2] / "config"
SECRET = "s3cret-4471"
READ_ONLY = {"auth", "info", "client", "config", "cluster", "latency", "sentinel", "acl", "command"}


def shipped_user(name, password=SECRET):
    line = (CONFIG / name).read_text().splitlines()[-1]
    return line.removeprefix("user ").replace("CHANGE_ME", password)


def check_with(lab, target, **deployment):
    config = lab.directory() / "redismon.yml"
    config.write_text(json.dumps({"deployments": [{"targets": [target], **deployment}]}))
    return check("--config", config, "--window", "1s", "--timeout", "20s")


def counters(servers):
    names = ("total_connections_received", "total_error_replies")
    return [[server.info("stats").get(name) for name in names] for server in servers]


@pytest.mark.seconds(20)
def test_slow_link_over_mutual_tls_with_only_info_and_ping(lab, watch):
    pki, port = Pki(lab), lab.port()
    user = f"watcher on >{SECRET} -@all +info +ping"
    master = lab.server(tls_port=port, user=user, **pki.server)
    relay = lab.relay(master)
    lab.replica(relay)
    lab.load(master)
    access = {"username": "watcher", "password": SECRET, "tls": pki.client, "discover": False}
    daemon = watch(f"{LOOPBACK}:{port}", deployment=access)
    daemon.wait_healthy()
    relay.throttle(100_000)
    finding = daemon.wait_firing("output_buffer_growth", node=f"{LOOPBACK}:{port}")
    assert "client-output-buffer-limit is unknown" in finding["evidence"]["no_forecast"]
    before = counters([master])
    daemon.observe(2)
    assert counters([master]) == before


def test_discovery_follows_tls_replication(lab):
    pki, ports = Pki(lab), [lab.port(), lab.port()]
    lab.server(tls_port=ports[0], **pki.server)
    replica = lab.server(
        tls_port=ports[1], tls_replication="yes", replicaof=f"{LOOPBACK} {ports[0]}", **pki.server
    )
    replica.wait_synced()
    result = check_with(lab, f"{LOOPBACK}:{ports[0]}", tls=pki.client)
    assert [node["up"] for node in result.report["nodes"]] == [True, True]
    assert result.code == 0


@pytest.mark.seconds(25)
def test_each_tls_failure_is_named(lab):
    pki, stranger, port = Pki(lab), Pki(lab), lab.port()
    server = lab.server(tls_port=port, **pki.server)
    secure, good = f"{LOOPBACK}:{port}", pki.client
    foreign = {key: stranger.client[key] for key in ("cert_file", "key_file")}
    for target, tls, words in (
        (secure, {**good, "ca_file": stranger.ca_file}, "not from a trusted CA"),
        (secure, {**good, "server_name": "other.test"}, "for another name"),
        (secure, {"ca_file": pki.ca_file, "server_name": "redis.test"}, "client certificate"),
        (secure, {**good, **foreign}, "client certificate"),
        (secure, False, "it uses TLS"),
        (server.address, good, "does not use TLS"),
    ):
        result = check_with(lab, target, tls=tls)
        [finding] = result.findings
        assert (finding["rule"], result.code) == ("monitor_blind", 3)
        assert words in finding["summary"]


@pytest.mark.seconds(18)
def test_shipped_acl_lines_suffice_and_steady_state_does_no_harm(lab, watch):
    user = shipped_user("redis-acl.conf")
    cluster, master = LabCluster(lab, user=user), lab.server(user=user, appendonly="yes")
    replica = lab.replica(master, user=user)
    sentinels = lab.sentinels(master)
    for sentinel in sentinels:
        sentinel.call("ACL", "SETUSER", *shipped_user("sentinel-acl.conf", "other-2203").split())
    access = {"username": "redismon", "password": SECRET}
    access["sentinel"] = {"username": "redismon", "password": "other-2203"}
    daemon = watch(cluster.masters[0], sentinels[0], deployment=access)
    daemon.wait(lambda: [n["up"] for n in daemon.report["nodes"]] == [True] * 11, "all nodes")
    daemon.observe(2)
    servers = [*cluster.members, master, replica, *sentinels]
    before = counters(servers)
    member = cluster.masters[1]
    member.call("CONFIG", "RESETSTAT")
    before[servers.index(member)] = [0, 0]
    daemon.assert_silent(4)
    assert counters(servers) == before
    assert daemon.report["unchecked"] == []
    used = {name.removeprefix("cmdstat_").split("|")[0] for name in member.info("commandstats")}
    assert used - {"replconf", "ping"} <= READ_ONLY
    for server in servers:
        assert [entry for entry in server.client.acl_log() if entry["reason"] != "auth"] == []


@pytest.mark.seconds(18)
def test_managed_service_is_judged_from_what_is_left(lab, watch):
    renamed = [f'{command} ""' for command in ("CONFIG", "CLIENT", "LATENCY")]
    incident = stage("slow-link", lab, rename_command=renamed)
    declared = {"replica_buffer": "256mb 64mb 60", "memory_limit": "8gb"}
    daemon = watch(incident.master, deployment={"declared": declared})
    daemon.wait_healthy()
    daemon.observe(1)
    listed = {
        (e["rule"], e["reason"].split(" is refused; ")[0]) for e in daemon.report["unchecked"]
    }
    assert listed >= {
        ("resync_risk", "CONFIG GET"),
        ("client_buffer_growth", "CLIENT LIST"),
        ("fsync_stall", "LATENCY LATEST"),
    }
    before = counters([incident.master])
    incident.start()
    daemon.wait_firing("output_buffer_growth", node=incident.master)
    daemon.wait(
        lambda: 60 < (daemon.report["links"][0]["disconnect_in_seconds"] or 0) < 300,
        "a countdown from the declared limit",
    )
    assert counters([incident.master]) == before
    incident.cure()
    advice = daemon.wait(lambda: daemon.wait_firing("resync_risk")["advice"], "advice")
    assert "set repl-backlog-size to" in " ".join(advice)
    assert f"{incident.master.port} CONFIG SET" not in " ".join(advice)


def test_cluster_member_that_refuses_cluster(lab):
    cluster = LabCluster(lab, user=f"watcher on >{SECRET} +@all -cluster")
    result = check_with(lab, cluster.masters[0].address, username="watcher", password=SECRET)
    [entry] = [e for e in result.report["unchecked"] if e["rule"] == "cluster_degraded"]
    assert "CLUSTER NODES is refused; grant +cluster|nodes" in entry["reason"]
    assert result.code == 0


def test_two_deployments_never_mix(lab, watch):
    pairs = {}
    for name in ("red", "blue"):
        master = lab.server(requirepass=f"{name}-secret")
        replica = lab.replica(master, requirepass=f"{name}-secret", masterauth=f"{name}-secret")
        pairs[name] = master, replica
    daemon = watch(
        deployments=[
            {"name": name, "targets": [master.address], "password": f"{name}-secret"}
            for name, (master, _) in pairs.items()
        ]
    )
    expected = {(name, server.address, True) for name in pairs for server in pairs[name]}
    daemon.wait(
        lambda: (
            {(n["deployment"], n["address"], n["up"]) for n in daemon.report["nodes"]} == expected
        ),
        "each deployment's own nodes",
    )
    assert all(server.client.acl_log() == [] for server in lab.servers)
    pairs["red"][1].kill()
    daemon.wait_firing("node_down", deployment="red")
    assert {f["deployment"] for f in daemon.fired if f["severity"] != "info"} == {"red"}
    assert "-secret" not in daemon.log + daemon.get("/metrics")[1] + json.dumps(daemon.report)


def test_busy_server_is_reported_as_busy(lab):
    server = lab.server(lua_time_limit=100)
    runaway = lab.enter_context(socket.create_connection((LOOPBACK, server.port)))
    runaway.sendall(pack("EVAL", "while true do end", "0"))
    wait_until(lambda: "script" in server.log.read_text().lower(), "the script to overrun")
    result = check(server, "--window", "1s")
    server.kill()
    down, blocked = sorted(result.findings, key=lambda finding: finding["rule"])
    assert (down["rule"], down["evidence"]["reason"], result.code) == ("node_down", "busy", 2)
    assert (blocked["rule"], blocked["id"]) == ("server_blocked", down["caused_by"])


def test_full_server_is_reported_as_out_of_connections(lab):
    server = lab.server()
    server.configure(maxclients=1)
    [finding] = check(server, "--window", "1s").findings
    assert "out of connections" in finding["summary"]


def test_loading_server_is_reported_as_loading(lab):
    server = lab.server(key_load_delay=20_000, save="3600 1")
    server.fill(1500, size=30_000)
    server.restart()
    [finding] = matching(check(server, "--window", "1s").findings, "node_down")
    assert "is loading its data" in finding["summary"]
