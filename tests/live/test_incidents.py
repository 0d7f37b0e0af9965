"""The daemon raises the right alert on the right node, and resolves it after the cure."""

import json

import pytest

from tests.live.harness import subjects
from tests.live.scenarios import full_syncs, stage, wait_full_syncs


def provoke(daemon, incident):
    daemon.wait_healthy()
    daemon.assert_silent(1)
    incident.start()
    findings = [
        daemon.wait_firing(incident.rule, node=node, replica=replica)
        for node, replica in incident.culprits
    ]
    for finding in findings:
        assert finding["severity"] in ("warning", "critical")
        assert finding["summary"] and finding["evidence"] and finding["advice"]
    return findings[0]


def cure(daemon, incident):
    for node, replica in incident.culprits:
        daemon.assert_unbroken(incident.rule, node=node, replica=replica)
    incident.cure()
    daemon.wait_resolved(incident.rule)
    daemon.wait_healthy()
    assert subjects(daemon.fired, incident.rule) == incident.culprits


@pytest.mark.seconds(20)
@pytest.mark.parametrize(
    "name", ["cut-link", "cluster-slots", "fsync-everysec", "failed-save", "frozen-replica"]
)
def test_fires_and_resolves(lab, watch, name):
    incident = stage(name, lab)
    daemon = watch(*incident.servers)
    provoke(daemon, incident)
    daemon.observe(2)
    cure(daemon, incident)


@pytest.mark.seconds(20)
@pytest.mark.parametrize("name", ["slow-link", "slow-second-hop"])
def test_slow_link_is_measured(lab, watch, name):
    incident = stage(name, lab)
    daemon = watch(*incident.servers)
    provoke(daemon, incident)
    daemon.observe(4)
    evidence = daemon.wait_firing(incident.rule)["evidence"]
    assert evidence["write_bytes_per_second"] == pytest.approx(1_000_000, rel=0.5)
    assert evidence["link_bytes_per_second"] == pytest.approx(100_000, rel=0.7)
    [link] = [x for x in daemon.report["links"] if x["replica"] == incident.replica.address]
    assert (link["upstream"], link["state"]) == (incident.upstream.address, "online")
    assert link["lag_bytes"] > 2_000_000
    cure(daemon, incident)


@pytest.mark.seconds(15)
def test_slow_link_at_ten_kilobytes_a_second(lab, watch):
    incident = stage("slow-link", lab, size=100)
    daemon = watch(*incident.servers)
    provoke(daemon, incident)
    cure(daemon, incident)


@pytest.mark.seconds(40)
@pytest.mark.parametrize("name", ["resync-loop", "fast-resync-loop"])
def test_resync_loop_does_not_flap(lab, watch, name):
    incident = stage(name, lab, rate=400)
    daemon = watch(*incident.servers)
    provoke(daemon, incident)
    wait_full_syncs(incident.master, full_syncs(incident.master) + 2)
    cure(daemon, incident)


@pytest.mark.seconds(10)
def test_fsync_stall_names_the_save_that_overlaps_it(lab, watch):
    incident = stage("fsync-during-save", lab)
    finding = provoke(watch(*incident.servers), incident)
    assert "BGSAVE" in json.dumps(finding).upper()


@pytest.mark.seconds(35)
def test_fsync_stall_under_always_is_not_a_dead_node(lab, watch):
    incident = stage("fsync-always", lab)
    daemon = watch(*incident.servers, defaults=True, rules={"fsync_stall": {"quiet": "6s"}})
    provoke(daemon, incident)
    daemon.assert_silent(6, but=["fsync_stall"])
    cure(daemon, incident)


@pytest.mark.seconds(10)
def test_failed_save_is_critical_while_writes_are_refused(lab, watch):
    incident = stage("failed-save", lab)
    daemon = watch(*incident.servers)
    assert provoke(daemon, incident)["severity"] == "critical"
    daemon.assert_silent(3, but=["persistence_failed"])


@pytest.mark.seconds(15)
def test_dead_master_is_critical_until_it_returns(lab, watch):
    master = lab.server()
    daemon = watch(master, lab.replica(master))
    daemon.wait_healthy()
    master.kill()
    finding = daemon.wait_firing("node_down", node=master, severity="critical")
    assert "refuse" in finding["summary"]
    master.start()
    daemon.wait_resolved("node_down")
