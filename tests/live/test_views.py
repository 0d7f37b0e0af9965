"""What Sentinels and cluster members believe, compared; and groups that could not fail over."""

import itertools
import time

import pytest

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.process import LOOPBACK, wait_until
from tests.live.groups import (
    assert_names,
    begin_move,
    break_link,
    guard,
    named_master,
    prediction,
    records,
    role,
    tilt,
    wait_promoted,
)
from tests.live.harness import check, matching

pytestmark = pytest.mark.seconds(20)

# How long a difference of view lasts before the daemon pages.
GRACE = 30


def saying(findings, rule, *causes, **fields):
    """This rule has findings with these fields, and they name all of these causes."""
    __tracebackhide__ = True
    found = matching(findings, rule, **fields)
    assert found, f"no {rule} with {fields}"
    assert_names([[each["summary"], each["evidence"]] for each in found], *causes)


def watch_all(watch, seed, nodes, **settings):
    daemon = watch(seed, **settings)
    daemon.wait(lambda: sum(bool(n["up"]) for n in daemon.report["nodes"]) == nodes, "discovery")
    daemon.wait_healthy()
    return daemon


def assert_settles_without_a_page(daemon):
    def nothing_is_pending():
        findings = daemon.report["findings"]
        return all(f["severity"] == "info" or f["state"] != "pending" for f in findings)

    daemon.observe(3)
    daemon.wait(nothing_is_pending, "pending findings to end")
    daemon.assert_silent(2)


def point_at(sentinel, master):
    sentinel.call("SENTINEL", "REMOVE", "main")
    sentinel.call("SENTINEL", "MONITOR", "main", LOOPBACK, master.port, 2)
    wait_until(lambda: len(records(sentinel, "SENTINELS")) == 2, "its peers to greet it")


def end_move(slot, source, target):
    for member in (target, source):
        member.call("CLUSTER", "SETSLOT", slot, "NODE", target.call("CLUSTER", "MYID"))


def test_tilt_that_blocks_a_failover(lab):
    master = lab.server()
    seed, *others = guard(lab, master, lab.replica(master))
    tilt(*others)
    result = check(seed)
    saying(result.findings, "failover_blocked", "TILT", node=master, severity="warning")
    assert prediction(result.report, master)["would_happen"] is False
    assert result.code == 1


def test_tilt_of_one_sentinel_in_three(lab):
    master = lab.server()
    seed, stalled, _ = guard(lab, master, lab.replica(master))
    tilt(stalled)
    result = check(seed)
    saying(result.findings, "sentinel_quorum", "TILT", stalled, severity="info")
    assert prediction(result.report, master)["would_happen"] is True
    assert result.code == 0


@pytest.mark.seconds(50)
def test_sentinels_that_name_different_masters(lab, watch):
    master, other = lab.server(), lab.server()
    lab.replica(master)
    seed, _, stray = lab.sentinels(master)
    daemon = watch_all(watch, seed, 5)
    began = time.monotonic()
    point_at(stray, other)
    saying(check(seed).findings, "sentinel_quorum", master, other, severity="info")

    daemon.wait_firing("sentinel_quorum", severity="warning")
    assert time.monotonic() - began > GRACE - 1
    saying(daemon.firing, "sentinel_quorum", master, other)
    assert not matching(daemon.fired, "split_brain")
    point_at(stray, master)
    daemon.wait_resolved("sentinel_quorum")


@pytest.mark.seconds(35)
def test_unrelated_masters_under_one_group_name(lab, watch):
    master, other = lab.server(), lab.server()
    seed, _, stray = lab.sentinels(master)
    point_at(stray, other)
    for each in (master, other):
        lab.load(each, size=100)
    daemon = watch(seed, rules={"split_brain": {"for": "2s"}})
    saying(check(seed).findings, "split_brain", master, other)
    daemon.wait_firing("split_brain", severity="critical")
    saying(daemon.firing, "split_brain", master, other)


@pytest.mark.seconds(60)
def test_dead_peers_that_only_some_sentinels_list(lab, watch):
    master = lab.server()
    seed, forgetful, third, *dead = guard(lab, master, lab.replica(master), count=5)
    daemon = watch_all(watch, seed, 7)
    for each in dead:
        each.kill()
    forgetful.call("SENTINEL", "RESET", "main")
    wait_until(lambda: len(records(forgetful, "SENTINELS")) == 2, "the living to be found again")
    listed = []

    def warned():
        known = {node["address"] for node in daemon.report["nodes"]}
        listed.append(known & {each.address for each in dead})
        return matching(daemon.firing, "sentinel_quorum", severity="warning")

    daemon.wait(warned, "sentinel_quorum to fire")
    saying(daemon.firing, "sentinel_quorum", *dead)
    assert all(now <= before for before, now in itertools.pairwise(listed)), "they came back"
    daemon.observe(7)
    ids = [finding["id"] for finding in daemon.fired]
    assert len(ids) == len(set(ids))
    assert matching(daemon.firing, "sentinel_quorum")

    for each in (seed, third):
        each.call("SENTINEL", "RESET", "main")
    daemon.wait_resolved("sentinel_quorum")


@pytest.mark.seconds(50)
def test_slot_left_migrating(lab, watch):
    cluster = LabCluster(lab)
    source, target, seed = cluster.masters
    daemon = watch_all(watch, seed, 6)
    began = time.monotonic()
    begin_move(1234, source, target)
    result = check(seed)
    saying(result.findings, "cluster_degraded", r"\b1234\b", severity="info")
    assert result.code == 0

    daemon.wait_firing("cluster_degraded", severity="warning")
    assert time.monotonic() - began > GRACE - 1
    saying(daemon.firing, "cluster_degraded", r"\b1234\b")
    end_move(1234, source, target)
    daemon.wait_resolved("cluster_degraded")


def test_shard_with_no_replica(lab):
    cluster = LabCluster(lab, replicas=0)
    result = check(cluster.masters[0])
    for master in cluster.masters:
        saying(result.findings, "redundancy_risk", "no replica", node=master, severity="info")
    assert result.code == 0


def test_master_and_its_only_replica_on_one_host(lab):
    master = lab.server()
    lab.replica(master)
    result = check(master)
    saying(result.findings, "redundancy_risk", "host", node=master, severity="info")
    assert result.code == 0


@pytest.mark.parametrize("hole", ["link", "replica"])
def test_no_replica_is_safe_in_a_black_hole(lab, watch, hole):
    master = lab.server()
    relay = lab.relay(master)
    replica = lab.replica(relay)
    lab.load(master, size=100)
    daemon = watch(master, replica)

    def safe_replicas():
        return daemon.metric("redismon_safe_replicas", node=master)

    daemon.wait(lambda: safe_replicas() == [1], "a safe replica")
    relay.black_hole() if hole == "link" else replica.freeze()
    # A safe replica is at most 2 s behind, and it takes a poll to see that it is not.
    daemon.observe(3)
    assert safe_replicas() == [0]
    relay.restore() if hole == "link" else replica.thaw()
    daemon.wait(lambda: safe_replicas() == [1], "the replica to be safe again")


@pytest.mark.seconds(40)
def test_failover_blocked_while_no_replica_is_eligible(lab, watch):
    master = lab.server()
    replica = lab.replica(master, replica_priority=0)
    seed, *_ = guard(lab, master, replica)
    daemon = watch(seed, rules={"failover_blocked": {"for": "2s"}})
    saying(check(seed).findings, "failover_blocked", "priority", node=master, severity="warning")
    daemon.wait_firing("failover_blocked", node=master, severity="warning")
    replica.configure(replica_priority=100)
    daemon.wait_resolved("failover_blocked")


def test_failover_blocked_by_a_stale_favourite(lab):
    master = lab.server()
    good, stale = lab.replica(master), lab.replica(master, replica_priority=10)
    seed, *_ = guard(lab, master, good, stale)
    break_link(stale)
    master.fill(500)
    saying(check(seed).findings, "failover_blocked", stale, node=master, severity="warning")


def test_failover_blocked_in_one_shard(lab):
    cluster = LabCluster(lab)
    cluster.replicas[1].configure(cluster_replica_no_failover="yes")
    wait_until(
        lambda: all("nofailover" in member.call("CLUSTER", "NODES") for member in cluster.members),
        "the flag to spread",
    )
    blocked = matching(check(cluster.masters[0]).findings, "failover_blocked")
    assert [finding["node"] for finding in blocked] == [cluster.masters[1].address]
    saying(blocked, "failover_blocked", "no-?failover", severity="warning")


@pytest.mark.seconds(40)
def test_sentinel_failover_pages_nothing(lab, watch):
    master = lab.server()
    replicas = [lab.replica(master) for _ in range(2)]
    master.fill(500)
    sentinels = lab.sentinels(master)
    daemon = watch_all(watch, sentinels[0], 6, defaults=True)
    sentinels[0].call("SENTINEL", "FAILOVER", "main")
    successor = wait_promoted(*replicas)
    wait_until(
        lambda: {named_master(each) for each in sentinels} == {successor.address}, "agreement"
    )
    master.wait_synced()
    assert_settles_without_a_page(daemon)


@pytest.mark.seconds(30)
def test_cluster_failover_pages_nothing(lab, watch):
    cluster = LabCluster(lab)
    daemon = watch_all(watch, cluster.masters[0], 6, defaults=True)
    for master, replica in zip(cluster.masters, cluster.replicas, strict=True):
        master.call("SET", cluster.key_on(master), 1)
        replica.call("CLUSTER", "FAILOVER")
        master.wait_synced()
        assert role(replica) == "master"
        cluster.wait_settled()
    assert_settles_without_a_page(daemon)


@pytest.mark.seconds(55)
def test_resharding_pages_nothing(lab, watch):
    """Some slot is half moved for longer than the grace, but never the same one for long."""
    cluster = LabCluster(lab)
    source, target, seed = cluster.masters
    daemon = watch_all(watch, seed, 6, defaults=True)
    end, slots = time.monotonic() + GRACE + 5, itertools.count()
    while time.monotonic() < end:
        begin_move(slot := next(slots), source, target)
        daemon.observe(2)
        end_move(slot, source, target)
    assert_settles_without_a_page(daemon)
