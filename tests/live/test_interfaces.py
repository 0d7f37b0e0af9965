"""The target list and `check --url`, with a real daemon and real servers."""

import json

import pytest

from redismon.demo.lab.cluster import LabCluster
from tests.live.groups import guard, wait_promoted
from tests.live.harness import check, redismon


def roles(daemon):
    status, body = daemon.get("/api/v1/targets")
    groups = json.loads(body) if status == 200 else []
    return {target: group["labels"]["role"] for group in groups for target in group["targets"]}


@pytest.mark.seconds(30)
def test_one_sentinel_leads_to_every_target_and_the_roles_follow_a_failover(
    lab, watch, use_version
):
    use_version("valkey-9.1")
    master = lab.server()
    replica = lab.replica(master)
    sentinels = guard(lab, master, replica)
    daemon = watch(sentinels[0], defaults=True)
    others = {each.address: "sentinel" for each in sentinels}
    first_list = daemon.wait(lambda: roles(daemon), "a list")
    assert first_list == {master.address: "master", replica.address: "replica", **others}
    sentinels[0].call("SENTINEL", "FAILOVER", "main")
    after = {master.address: "replica", replica.address: "master", **others}
    daemon.wait(lambda: roles(daemon) == after, "the new roles")
    assert len(check("--url", f"http://{daemon.listen}").report["nodes"]) == 5


@pytest.mark.seconds(25)
def test_a_clusters_dead_master_is_listed_as_a_replica_once_it_is_replaced(lab, watch):
    cluster = LabCluster(lab, cluster_node_timeout=2000)
    daemon = watch(cluster.masters[0])
    before = daemon.wait(lambda: roles(daemon), "a list")
    assert sorted(before.values()) == ["master"] * 3 + ["replica"] * 3
    (dead := cluster.masters[1]).kill()
    after = before | {dead.address: "replica", wait_promoted(*cluster.replicas).address: "master"}
    daemon.wait(lambda: roles(daemon) == after, "the new roles")


@pytest.mark.seconds(15)
def test_check_asks_a_daemon(lab, watch):
    master = lab.server()
    replica = lab.replica(master)
    daemon = watch(master)
    url = f"http://{daemon.listen}"
    daemon.wait(lambda: len(roles(daemon)) == 2, "both nodes")
    daemon.wait_healthy()
    result = redismon("check", "--url", url)
    assert (result.code, replica.address in result.stdout) == (0, True)
    master.kill()
    finding = daemon.wait_firing("node_down", node=master, severity="critical")
    result = check("--url", url)
    assert (result.code, finding["id"] in [each["id"] for each in result.findings]) == (2, True)
    daemon.child.kill()
    assert check("--url", url).code == 3
