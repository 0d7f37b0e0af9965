"""Faults that begin while the daemon only screens the replies."""

import json

import pytest

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.process import wait_until
from tests.bench.fleet import Measured
from tests.live.harness import http_get
from tests.live.pager import Pager


def wait_until_quiet(daemon):
    """The daemon goes on polling, and the rules no longer run."""
    readings = []

    def stands_still():
        sums = daemon.scrape()[0]
        readings.append((sums["redismon_evaluations_total"], sums["redismon_polls_total"]))
        evaluations, polls = readings[-1]
        return any(then == evaluations and polls > made + daemon.nodes for then, made in readings)

    wait_until(stands_still, "quiet rounds", timeout=120, every=0.5)


def wait_for_a_poll(master):
    def polls():
        return master.info("commandstats")["cmdstat_client|list" if is_split else "cmdstat_client"]

    is_split = "cmdstat_client|list" in master.info("commandstats")
    before = polls()["calls"]
    wait_until(lambda: polls()["calls"] > before, "a poll")


@pytest.mark.seconds(45)
def test_a_loss_counts_the_writes_of_the_last_poll_that_was_only_screened(lab):
    master, pager = lab.server(), Pager(lab)
    replica = lab.replica(master)
    master.fill(1000)
    with Measured(lab, [{"targets": [master.address]}], 2, **pager.settings) as daemon:
        wait_until_quiet(daemon)
        master.client.mset({f"late:{number}": 1 for number in range(20)})
        keys = master.client.dbsize()
        wait_for_a_poll(master)
        master.kill()
        master.start()
        wait_until(lambda: replica.client.dbsize() == 0, "the replica to copy the empty master")
        wait_until(lambda: "writes_lost" in json.dumps(pager.pages), "the page")
    [page] = [each for each in pager.pages if each["labels"]["rule"] == "writes_lost"]
    assert f"{keys:,}" in str(page["annotations"])


@pytest.mark.seconds(30)
def test_the_gate_answers_from_fresh_polls(lab):
    master = lab.server()
    replica = lab.replica(master)
    with Measured(lab, [{"targets": [master.address]}], 2) as daemon:
        wait_until_quiet(daemon)
        assert http_get(daemon.listen, f"/api/v1/can-stop?node={master.address}")[0] == 200
        wait_until_quiet(daemon)
        replica.kill()
        assert http_get(daemon.listen, f"/api/v1/can-stop?node={master.address}")[0] == 503


@pytest.mark.seconds(50)
def test_a_fault_that_only_cluster_nodes_shows(lab):
    cluster, pager = LabCluster(lab), Pager(lab)
    with Measured(lab, [{"targets": [cluster.masters[0].address]}], 6, **pager.settings) as daemon:
        wait_until_quiet(daemon)
        for member in cluster.members:
            member.call("CLUSTER", "DELSLOTS", 7)
        wait_until(lambda: "1 slot that no master serves" in json.dumps(pager.pages), "the page")


@pytest.mark.seconds(50)
def test_a_fault_that_only_sentinel_shows(lab):
    master, pager = lab.server(), Pager(lab)
    lab.replica(master)
    sentinels = lab.sentinels(master)
    with Measured(lab, [{"targets": [sentinels[0].address]}], 5, **pager.settings) as daemon:
        wait_until_quiet(daemon)
        for sentinel in sentinels:
            sentinel.call("SENTINEL", "SET", "main", "quorum", 4)
        wait_until(lambda: "sentinel_quorum" in json.dumps(pager.pages), "the page")


@pytest.mark.seconds(30)
def test_the_figures_of_a_quiet_deployment_are_those_of_its_latest_poll(lab):
    master = lab.server()
    lab.replica(master)
    with Measured(lab, [{"targets": [master.address]}], 2) as daemon:
        master.client.set("first", 1)
        master.client.mset({"second": 1})
        wait_until_quiet(daemon)
        master.client.mset({f"late:{number}": 1 for number in range(20)})
        wait_until(lambda: daemon.scrape()[0]["redismon_keys"] == 44, "the new keys", timeout=20)
