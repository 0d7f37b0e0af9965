"""Nodes that stop together, and stops that the daemon reserves."""

import http.client
import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.process import wait_until
from tests.live.groups import (
    assert_names,
    assert_stays,
    error_of,
    guard,
    role,
    wait_copied,
    wait_promoted,
)
from tests.live.harness import redismon
from tests.live.pager import TOKEN, Pager

pytestmark = pytest.mark.seconds(25)

SOON = ("--wait", "20s")


def ask(*arguments, nodes=()):
    words = [word for node in nodes for word in ("--node", node)]
    result = redismon("failover-check", "--format", "json", "--window", "1s", *arguments, *words)
    assert result.code == (0 if result.report["node"]["safe"] else 2)
    return result.report["node"]


def test_a_master_and_its_only_replica(lab):
    master = lab.server(appendonly="yes")
    replica = lab.replica(master)
    assert ask(*SOON, nodes=[master, f"localhost:{master.port}"])["address"] == master.address
    first, second = ask(nodes=[master, replica]), ask(nodes=[replica, master])
    assert (first["safe"], first) == (False, second)
    assert ask(master, "--host", "localhost")["addresses"] == first["addresses"]
    assert_names(ask(master, "--host", "127.0.0.9")["reason"], "no node was found")


def test_sentinels_and_replicas(lab):
    master = lab.server(appendonly="yes")
    spare, last = lab.replica(master), lab.replica(master)
    first, second, third = guard(lab, master, spare, last)
    assert ask(third, *SOON, nodes=[spare, first, master])["safe"]
    for pair in ([first, second], [second, first]):
        verdict = ask(third, nodes=pair)
        assert (verdict["safe"], "quorum" in verdict["reason"]) == (False, True)

    for server in (spare, first, master):
        server.stop()
    wait_promoted(last)
    second.stop()
    wait_until(lambda: "NOQUORUM" in error_of(third, "SENTINEL", "CKQUORUM", "main"), "NOQUORUM")


def test_two_masters_of_three(lab):
    cluster = LabCluster(lab, cluster_node_timeout=2000, appendonly="yes")
    first, second, third = cluster.masters
    assert ask(third, *SOON, nodes=[first, cluster.replicas[1]])["safe"]
    assert_names(ask(third, nodes=[first, second])["reason"], "no quorum")

    first.kill()
    second.kill()
    wait_until(lambda: "cluster_state:fail" in third.call("CLUSTER", "INFO"), "the cluster to fail")
    assert_stays(lambda: {*map(role, cluster.replicas)} == {"slave"}, "no election", 2)


def test_a_preferred_replica_that_is_back_before_the_failover(lab):
    master = lab.server(appendonly="yes")
    preferred, other = lab.replica(master, replica_priority=10), lab.replica(master)
    sentinel, *_ = guard(lab, master, preferred, other, count=1)
    master.fill(500)
    wait_copied(master, preferred, other)
    assert ask(sentinel, "--for-good", *SOON, nodes=[master, preferred])["safe"]
    assert_names(ask(sentinel, nodes=[master, preferred])["reason"], "replica-priority")

    master.kill()
    preferred.restart()
    assert wait_promoted(preferred, other) is preferred
    assert preferred.client.dbsize() == 0


def test_a_zone_across_deployments(lab, use_version):
    use_version("valkey-9.1")
    masters = [lab.server(availability_zone=zone, appendonly="yes") for zone in "ab"]
    replicas = [lab.replica(master, availability_zone="b") for master in masters]
    deployments = [{"name": f"d{each.port}", "targets": [each.address]} for each in masters]
    (config := lab.directory() / "redismon.yml").write_text(
        json.dumps({"deployments": deployments})
    )
    assert ask("-c", config, "--zone", "a", *SOON)["addresses"] == [masters[0].address]
    verdict = ask("-c", config, "--zone", "b")
    assert (verdict["safe"], len(verdict["addresses"])) == (False, 3)

    replicas[0].configure(availability_zone="")
    verdict = ask("-c", config, "--zone", "a")
    assert not verdict["safe"]
    assert_names(verdict["reason"], f"zone of {replicas[0].address} is not known")


def reserve(daemon, node, token=TOKEN):
    connection = http.client.HTTPConnection(daemon.listen, timeout=30)
    try:
        body, headers = json.dumps({"node": node.address}), {"Authorization": f"Bearer {token}"}
        connection.request("POST", "/api/v1/stops", body, headers)
        return connection.getresponse().status
    finally:
        connection.close()


@pytest.mark.seconds(35)
def test_two_rollouts_take_turns(lab, watch):
    master = lab.server(min_replicas_to_write=1)
    replicas = [lab.replica(master), lab.replica(master)]
    pager = Pager(lab)
    settings = {**pager.settings, "state_directory": str(lab.directory())}
    daemon = watch(master, **settings)

    def status(query):
        return daemon.get(f"/api/v1/can-stop?{query}")[0]

    each_alone = [f"node=localhost:{each.port}" for each in replicas]
    daemon.wait(lambda: [*map(status, each_alone)] == [200, 200], "each to be safe")
    assert [status("&".join(each_alone)), status("host=127.0.0.1")] == [503, 503]
    assert reserve(daemon, replicas[0], token="wrong") == 401
    with ThreadPoolExecutor(6) as pool:
        statuses = list(pool.map(lambda node: reserve(daemon, node), replicas * 3))
    assert sorted(statuses) == [200, *[503] * 5]
    first = replicas[statuses.index(200) % 2]
    [second] = {*replicas} - {first}

    def assert_still_reserved():
        answer, body = daemon.get(f"/api/v1/can-stop?node={second.address}")
        assert answer == 503
        assert_names(body, f"reserved stop of {first.address}")

    # Another timeout makes the reload start its polls anew.
    config = json.loads(daemon.config_file.read_text())
    daemon.config_file.write_text(json.dumps({**config, "timeout": "5s"}))
    daemon.child.process.send_signal(signal.SIGHUP)
    daemon.wait(lambda: "reloaded" in daemon.log, "the reload")
    assert reserve(daemon, second) == 503
    daemon.child.kill()
    daemon = watch(master, **settings)
    daemon.wait_healthy()
    daemon.observe(1)
    assert_still_reserved()

    first.stop()
    assert daemon.wait_firing("node_down", node=first)["maintenance"]
    assert not error_of(master, "SET", "key", 1)
    first.start()
    daemon.wait(lambda: not daemon.report["maintenance"], "the reservation to end")
    daemon.wait(lambda: reserve(daemon, second) == 200, "the other rollout's turn")
    daemon.observe(4)
    assert pager.pages == []


@pytest.mark.seconds(40)
def test_a_master_stays_reserved_until_it_follows_its_successor(lab, watch):
    master = lab.server(appendonly="yes")
    replicas = [lab.replica(master, appendonly="yes") for _ in range(2)]
    sentinel, *_ = guard(lab, master, *replicas, count=1)
    pager = Pager(lab)
    daemon = watch(sentinel, **pager.settings)
    daemon.wait(lambda: reserve(daemon, master) == 200, "a yes for the master")
    assert [reserve(daemon, each) for each in replicas] == [503, 503]

    master.stop()
    successor = wait_promoted(*replicas)
    master.start()
    daemon.wait(lambda: not daemon.report["maintenance"], "the reservation to end")
    assert master.info()["master_port"] == successor.port
    daemon.observe(4)
    assert pager.pages == []
