"""Alerts about lost writes and split brains, against what really happened to the data."""

import time

import pytest
import redis

from redismon.demo.lab.load import pack
from redismon.demo.lab.process import LOOPBACK, wait_until
from redismon.demo.lab.server import find_server
from redismon.facts.sentinel import Group, Instance, SentinelSet
from redismon.tracking.hellos import hellos_by_node
from tests.chaos.network import BLACK_HOLE, CUT, Loop
from tests.chaos.plan import Plan
from tests.chaos.score import NO_REPLY
from tests.chaos.stage import Stage
from tests.live.harness import matching

pytestmark = pytest.mark.seconds(30)

INTERVAL = 2
TWO_POLLS = 2 * INTERVAL + 1  # and a second for the report to reach the test
REPORTED_WITHIN = 15


@pytest.fixture
def begin(lab, watch):
    """Gives a deployment under numbered writes, and a daemon with default settings on it."""

    def begin(topology="star", replicas=1, persistence="none"):
        plan = Plan(0, topology, find_server(), persistence, replicas)
        stage = Stage(lab, lab.enter_context(Loop()), plan)
        daemon = watch(*stage.topology.everyone, defaults=True)
        daemon.wait_healthy()
        daemon.observe(TWO_POLLS)
        return stage, daemon

    return begin


def pause_writes(stage):
    """So that a failover loses nothing by itself."""
    stage.writing = False
    replicas = [node for node in stage.nodes if node is not stage.master]
    stage.wait(0.5)
    wait_until(lambda: not any(map(stage.ledger.lacked_by, replicas)), "the replicas to catch up")


def promote(stage, successor, but=None):
    stage.topology.promote(successor, but)
    stage.writing = True
    stage.wait(0)


def crash_and_fail_over(stage, daemon):
    old, successor = stage.nodes
    pause_writes(stage)
    old.kill()
    promote(stage, successor)
    daemon.observe(TWO_POLLS)
    old.start()
    return old


def assert_loss_reported(stage, daemon):
    truth = stage.truth()
    assert truth.seen > 0, f"the test lost nothing that a poll saw: {truth}"
    finding = daemon.wait_firing("writes_lost", timeout=REPORTED_WITHIN)
    assert 0 < finding["evidence"]["lost_writes"] <= truth.at_most
    assert NO_REPLY not in finding["summary"]


def test_failback_to_an_old_master_drops_what_its_heir_took(begin):
    stage, daemon = begin(persistence="aof")
    old = crash_and_fail_over(stage, daemon)
    daemon.observe(TWO_POLLS)
    assert not matching(daemon.fired, "writes_lost")
    promote(stage, old)
    stage.heal()
    assert_loss_reported(stage, daemon)


def test_old_master_drops_a_stale_clients_writes_when_it_rejoins(begin):
    stage, daemon = begin(persistence="aof")
    stage.add_stale_writer(crash_and_fail_over(stage, daemon))
    daemon.observe(12)
    stage.heal()
    assert_loss_reported(stage, daemon)


def test_master_is_pointed_at_an_unrelated_empty_server(lab, watch):
    master, stranger = lab.server(), lab.server()
    pipeline = master.client.pipeline(transaction=False)
    for number in range(5000):
        pipeline.set(f"key:{number}", number)
    pipeline.execute()
    daemon = watch(master, defaults=True)
    daemon.observe(TWO_POLLS)
    master.call("REPLICAOF", LOOPBACK, stranger.port)
    master.wait_synced()
    assert master.call("DBSIZE") == stranger.call("DBSIZE") == 0
    finding = daemon.wait_firing("writes_lost", timeout=REPORTED_WITHIN)
    assert 0 < finding["evidence"]["lost_writes"] <= 5000
    daemon.wait(
        lambda: not daemon.wait_firing("writes_lost")["evidence"]["recoverable"], "a later poll"
    )


def test_master_restarts_from_an_older_snapshot(begin):
    stage, daemon = begin()
    stage.master.call("SAVE")
    daemon.observe(2 * TWO_POLLS)
    stage.master.kill()
    stage.heal()
    assert stage.master.call("DBSIZE") > 200
    assert_loss_reported(stage, daemon)


def split(stage, daemon):
    old, successor = stage.nodes[:2]
    promote(stage, successor, but=old)
    stage.add_stale_writer(old)
    daemon.wait_firing("split_brain", severity="critical")


def assert_split_brain_stays(stage, daemon, seconds):
    masters = [node for node in stage.nodes if node.is_master]
    before = [master.call("DBSIZE") for master in masters]
    resolved = stage.wait(seconds, until=lambda: not matching(daemon.firing, "split_brain"))
    one, other = (set(master.call("KEYS", "*")) for master in masters)
    assert len(one) > before[0] and len(other) > before[1], "both should be taking writes"
    lacked = [{write.number for write in stage.ledger.lacked_by(master)} for master in masters]
    assert not lacked[0] & lacked[1], "each write should still be on one master or the other"
    assert not resolved, "split_brain resolved while two masters took writes"
    assert not matching(daemon.fired, "writes_lost")


@pytest.mark.seconds(55)
def test_split_brain_stays_when_one_side_hands_over_to_its_replica(begin):
    stage, daemon = begin(replicas=2)
    old, successor, its_replica = stage.nodes
    split(stage, daemon)
    successor.call("FAILOVER", "TO", its_replica.host, its_replica.port)
    wait_until(lambda: its_replica.is_master and successor.synced, "the handover")
    promote(stage, its_replica, but=old)
    assert_split_brain_stays(stage, daemon, 20)


@pytest.mark.seconds(55)
def test_split_brain_stays_when_the_backlogs_expire(begin):
    stage, daemon = begin()
    split(stage, daemon)
    for node in stage.nodes:
        node.server.configure(repl_backlog_ttl=1)
    wait_until(
        lambda: not any(node.info()["repl_backlog_active"] for node in stage.nodes),
        "the backlogs to expire",
    )
    assert_split_brain_stays(stage, daemon, 20)


def freeze_through_a_failover(stage, daemon):
    old = stage.master
    old.freeze()
    stage.wait(19)
    assert stage.wait(30, until=lambda: stage.master is not old), "Sentinel did not fail over"
    stage.heal()
    daemon.observe(2 * TWO_POLLS)


@pytest.mark.seconds(60)
def test_hellos_queued_for_a_frozen_master_are_no_loss(begin):
    stage, daemon = begin("sentinel")
    pause_writes(stage)
    assert stage.master.call("WAIT", 1, 5000) == 1
    freeze_through_a_failover(stage, daemon)
    assert stage.truth().at_most == 0
    assert [finding["summary"] for finding in matching(daemon.fired, "writes_lost")] == []


@pytest.mark.seconds(60)
def test_writes_queued_for_a_frozen_master_may_never_have_had_a_reply(begin):
    stage, daemon = begin("sentinel")
    pause_writes(stage)
    stage.master.freeze()
    stage.writing = True
    freeze_through_a_failover(stage, daemon)
    truth = stage.truth()
    assert truth.acknowledged == 0 < truth.late
    finding = daemon.wait_firing("writes_lost", timeout=REPORTED_WITHIN)
    assert NO_REPLY in finding["summary"]
    assert 0 < finding["evidence"]["lost_writes"] <= truth.at_most
    assert all(NO_REPLY in each["summary"] for each in matching(daemon.fired, "writes_lost"))


@pytest.mark.seconds(60)
def test_sentinel_replaces_a_master_that_is_cut_off_from_its_replica(begin):
    stage, daemon = begin("sentinel")
    (old, successor), sentinels = stage.nodes, stage.topology.bystanders
    stage.network.impair(old, [successor], BLACK_HOLE)
    daemon.wait_firing("link_silent")
    stage.network.impair(old, stage.topology.everyone, CUT)

    def replaced():
        named = (each.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main") for each in sentinels)
        return all(host == successor.host for host, _ in named)

    assert stage.wait(40, until=replaced), "Sentinel did not fail over"
    assert stage.truth().seen > 0
    finding = daemon.wait_firing("writes_lost", timeout=TWO_POLLS)
    lost = stage.ledger.lacked_by(successor)
    only_on_heir = stage.ledger.lacked_by(old)
    assert not [write for write in lost if write in only_on_heir], "the old master should hold them"
    assert finding["evidence"]["recoverable"]
    assert 0 < finding["evidence"]["lost_writes"] <= len(lost)
    advice = [line for each in daemon.firing for line in each["advice"]]
    assert not [line for line in advice if "Do not promote" in line]

    stage.heal()
    overwritten = stage.ledger.lacked_by(old)
    assert all(write in overwritten for write in lost)
    daemon.observe(TWO_POLLS)
    [finding] = matching(daemon.firing, "writes_lost")
    assert not finding["evidence"]["recoverable"]
    assert not [line for line in finding["advice"] if "copy" in line.lower()]


@pytest.mark.seconds(85)
def test_master_without_a_working_replica_for_a_minute_alerts(lab, watch):
    master = lab.server(appendonly="yes")
    master.fill(200, size=100_000)
    relay = lab.relay(master)
    replica = lab.replica(relay)
    daemon = watch(master, replica, defaults=True)
    daemon.wait_healthy()
    daemon.observe(TWO_POLLS)
    relay.throttle(100_000)  # the full sync will take 200 s
    master.kill()
    master.start()
    due = time.monotonic() + 60 + REPORTED_WITHIN

    def alerts():
        return [finding for finding in daemon.firing if finding["severity"] != "info"]

    daemon.observe(60)
    assert replica.info()["master_link_status"] == "down"
    assert master.call("DBSIZE") == 200
    daemon.wait(alerts, "an alert", timeout=due - time.monotonic())
    assert not matching(daemon.fired, "writes_lost")


@pytest.mark.seconds(10)
def test_a_real_hello_is_a_little_smaller_than_its_allowance(lab):
    master = lab.server()
    [sentinel] = lab.sentinels(master, 1, name="sessions-é")
    with redis.Redis(LOOPBACK, master.port, protocol=2).pubsub() as listener:
        listener.subscribe("__sentinel__:hello")
        hello = wait_until(lambda: listener.get_message(ignore_subscribe_messages=True), "a hello")
    group = Group("sessions-é", sentinel.address, 0, Instance(master.address, frozenset()))
    allowed = hellos_by_node([SentinelSet(sentinel.address, {group.name: (group,)})])
    size = len(pack("PUBLISH", hello["channel"].decode(), hello["data"].decode()))
    assert 0 <= allowed[master.address].size - size < 16
