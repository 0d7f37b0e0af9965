"""The successor of a master, as `failover-check` and the daemon give it."""

import json

from redismon.demo.lab.cluster import LabCluster
from tests.live.groups import assert_names, gate
from tests.live.harness import redismon

QUICK = ("--window", "1s")
LONGER_THAN_A_TEST = ("--wait", "1h")


def test_a_cluster_too_small_to_elect_names_a_successor_everywhere(lab, watch):
    master, replica = LabCluster(lab, shards=1).members
    daemon = watch(master)

    result = redismon(
        "failover-check", "--node", master, "--hand-over", *QUICK, *LONGER_THAN_A_TEST
    )
    assert (result.code, result.stdout) == (0, f"{replica.address}\n")
    assert_names(result.stderr, "^SAFE", "can hand over")

    result = gate(master, "--hand-over", *QUICK, *LONGER_THAN_A_TEST)
    assert (result.code, result.report["safe"]) == (0, True)
    assert result.report["node"]["successor"] == replica.address

    result = gate(master, *QUICK)
    assert (result.code, result.report["node"]["successor"]) == (2, replica.address)
    result = redismon("failover-check", "--node", master, *QUICK)
    assert_names(result.stdout, "^NOT SAFE", f"planned failover may promote {replica.address}")

    def answer(node):
        status, body = daemon.get(f"/api/v1/can-stop?node={node.address}")
        return status, json.loads(body).get("successor")

    daemon.wait(lambda: answer(master) == (503, replica.address), "a no with a successor")
    daemon.wait(lambda: answer(replica) == (200, None), "a yes without one")


def test_a_master_that_would_be_a_writable_replica_may_not_hand_over(lab):
    master = lab.server(replica_read_only="no")
    replica = lab.replica(master)
    result = gate(master, "--hand-over", *QUICK)
    assert result.code == 2
    assert_names(result.report["node"]["remedies"], "replica-read-only")

    master.call("FAILOVER")
    master.call("SET", "acknowledged", 1)  # it waits for the end of the failover
    assert (replica.info()["role"], replica.call("EXISTS", "acknowledged")) == ("master", 0)


def test_a_replica_is_told_at_once_that_it_has_no_role_to_hand_over(lab):
    replica = lab.replica(lab.server())
    result = redismon(
        "failover-check", "--node", replica, "--hand-over", *QUICK, *LONGER_THAN_A_TEST
    )
    assert (result.code, result.stdout) == (2, "")
    assert_names(result.stderr, r"not\s+an\s+active\s+master")


def test_a_handover_needs_a_node(lab):
    result = redismon("failover-check", f"127.0.0.1:{lab.port()}", "--hand-over")
    assert result.code == 3
    assert_names(result.stderr, "--node")


def test_a_host_name_finds_the_node_that_the_configuration_has_by_its_ip(lab):
    master = lab.server(appendonly="yes")
    replica = lab.replica(master, appendonly="yes")
    (config := lab.directory() / "redismon.yml").write_text(
        json.dumps({"deployments": [{"targets": [master.address, replica.address]}]})
    )
    for node in (master, replica):
        result = gate(f"localhost:{node.port}", "--config", config, *QUICK, "--wait", "20s")
        assert (result.code, result.report["node"]["address"]) == (0, node.address)
    assert gate(f"localhost:{lab.port()}", "--config", config, *QUICK).code == 2
