"""Proxies, servers with two ports, and pods that change their address."""

import json

import pytest

from redismon.demo.lab.process import LOOPBACK, wait_until
from redismon.demo.lab.server import LabServer
from tests.live.groups import guard, role, wait_promoted
from tests.live.haproxy import HAProxy
from tests.live.harness import check, matching
from tests.live.pager import Pager
from tests.live.pki import Pki
from tests.live.test_paging import server_on

either_way = pytest.mark.parametrize("discover", [True, False], ids=["discovery", "no discovery"])


def wait_links(daemon, count):
    daemon.wait(lambda: len(daemon.report["links"]) == count, f"{count} links")
    daemon.wait_healthy()
    daemon.observe(3)


@pytest.mark.seconds(70)
@either_way
def test_a_master_that_dies_behind_haproxy_pages(lab, watch, discover):
    master = lab.server(appendonly="yes")
    replicas = [lab.replica(master) for _ in range(2)]
    guard(lab, master, *replicas)
    proxy, pager = HAProxy(lab, master, *replicas), Pager(lab)
    daemon = watch(
        proxy.primary, defaults=True, deployment={"discover": discover}, **pager.settings
    )
    wait_links(daemon, 2)
    master.kill()
    successor = wait_promoted(*replicas)
    daemon.wait(
        lambda: any(master.address in f["summary"] for f in daemon.firing), "the old master"
    )
    daemon.wait(lambda: pager.pages, "the page")
    assert len(daemon.report["nodes"]) == (3 if discover else 1)
    assert "endpoint_moved" in [event["kind"] for event in daemon.report["events"]]

    master.config_file.write_text(
        f"{master.config_file.read_text()}replicaof {LOOPBACK} {successor.port}"
    )
    master.start()
    pager.assert_resolves_once(daemon)
    pager.only_incident()
    assert (role(master), len(daemon.report["links"])) == ("slave", 2)


@pytest.mark.seconds(45)
@either_way
def test_both_replicas_die_behind_a_reader_endpoint(lab, watch, discover):
    master = lab.server()
    replicas = [lab.replica(master) for _ in range(2)]
    proxy, pager = HAProxy(lab, master, *replicas), Pager(lab)
    targets = proxy.primary, proxy.reader
    daemon = watch(*targets, defaults=True, deployment={"discover": discover}, **pager.settings)
    wait_links(daemon, 2)
    for replica in replicas:
        replica.kill()
    daemon.wait(lambda: "critical" in [p["labels"]["severity"] for p in pager.pages], "a page")
    assert {link["replica"] for link in daemon.report["links"]} == {r.address for r in replicas}
    for replica in replicas:
        replica.start()
    daemon.wait(lambda: pager.resolutions, "the resolution")
    daemon.wait_healthy()


@pytest.mark.seconds(45)
@either_way
def test_a_round_robin_endpoint_pages_nobody(lab, watch, discover):
    master = lab.server()
    proxy = HAProxy(lab, master, lab.replica(master), lab.replica(master), idle="300ms")
    lab.load(master, size=100)
    daemon = watch(proxy.anyone, interval="1s", deployment={"discover": discover})
    assert "leads to a different server" in daemon.wait_firing("monitor_blind")["summary"]
    daemon.assert_silent(20)
    daemon.assert_unbroken("monitor_blind", node=proxy.anyone)


@pytest.mark.seconds(15)
@pytest.mark.parametrize("replicates_over_tls", [True, False])
def test_servers_with_a_plain_and_a_tls_port(lab, replicates_over_tls):
    pki, ports = Pki(lab), (lab.port(), lab.port())
    options = {**pki.server, "tls_replication": "yes" if replicates_over_tls else "no"}
    master = lab.server(tls_port=ports[0], **options)
    upstream = f"{LOOPBACK} {ports[0] if replicates_over_tls else master.port}"
    replica = lab.server(tls_port=ports[1], replicaof=upstream, **options)
    replica.wait_synced()
    # The monitor uses the kind of port that replication does not.
    deployment = {"targets": [master.address, replica.address]}
    if not replicates_over_tls:
        deployment = {"targets": [f"{LOOPBACK}:{port}" for port in ports], "tls": pki.client}
    for count in (2, 1):
        config = lab.directory() / "redismon.yml"
        keys = deployment | {"targets": deployment["targets"][:count]}
        config.write_text(json.dumps({"deployments": [keys]}))
        result = check("--config", config)
        assert (result.code, len(result.report["nodes"])) == (0, 2)
        assert [(link["state"], link["via"]) for link in result.report["links"]] == [
            ("online", None)
        ]
    (note,) = matching(result.findings, "monitor_blind")
    assert "port as a target" in note["summary"]


@pytest.mark.seconds(10)
@pytest.mark.parametrize("announced", ["$(POD_IP)", "a,port=1", "x y"])
def test_a_replica_that_announces_no_address(lab, announced):
    master = lab.server()
    replica = lab.replica(master, replica_announce_ip=f'"{announced}"')
    result = check(master)
    (note,) = matching(result.findings, "monitor_blind")
    assert announced in note["node"]
    assert "replica-announce-ip" in note["summary"]
    assert [link["state"] for link in result.report["links"]] == ["online"]
    assert not matching(check(master, replica).findings, "replica_missing")


@pytest.mark.seconds(25)
@pytest.mark.parametrize("name", ["eu,cache", "my master", "a=b,status=ok"])
def test_a_sentinel_group_with_an_odd_name(lab, watch, name):
    master = lab.server()
    lab.replica(master)
    options = {"sentinel": [f'monitor "{name}" {LOOPBACK} {master.port} 2']}
    sentinel = LabServer(lab.directory(), lab.port(), options, flags=["--sentinel"])
    lab.callback(sentinel.kill)
    sentinel.start()
    daemon = watch(sentinel)
    assert f"Sentinel cannot fail over {name}" in daemon.wait_firing("sentinel_quorum")["summary"]
    assert len(daemon.report["nodes"]) == 3


@pytest.mark.seconds(50)
@pytest.mark.parametrize("returns", [True, False], ids=["replaced", "never replaced"])
def test_the_life_of_a_pod(lab, watch, returns):
    master = server_on(lab, "127.0.0.21")
    pod = server_on(lab, "127.0.0.22", master)
    master.fill(500)
    pager = Pager(lab)
    settings = {"discovery": {"forget_lost_after": "5s"}}
    daemon = watch(master, deployment=settings, **pager.settings)
    wait_links(daemon, 1)
    pod.kill()
    daemon.wait(lambda: pager.pages, "the page")
    daemon.observe(12)
    assert pager.resolutions == 0
    if returns:
        replacement = server_on(lab, "127.0.0.23", master)
        wait_until(lambda: replacement.client.dbsize() == 500, "the replacement to sync")
        pager.assert_resolves_once(daemon)
        addresses = {node["address"] for node in daemon.report["nodes"]}
        assert addresses == {master.address, replacement.address}
    assert pager.only_incident()["labels"]["node"] == pod.address
