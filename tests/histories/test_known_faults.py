"""Histories that redismon once got wrong, each with the right result."""

import pytest

from redismon.engine.failover import assess
from redismon.facts.observations import FailureKind
from tests.synthetic import INTERVAL, KB, MB
from tests.synthetic import pair as plain_pair
from tests.synthetic_exact_world import ExactWorld
from tests.synthetic_failover import Sentinels, hand_over
from tests.synthetic_groups import about
from tests.synthetic_ledger import PING_BYTES, Load

LOAD = Load(100)
TWO_POLLS = 2 * INTERVAL


def group(replicas, load=None, settings=None, **traits):
    world = ExactWorld()
    master = world.add(load=load, **traits)
    others = [world.add(master, **traits) for _ in range(replicas)]
    return world.watch(master, **settings or {}).run(20), master, *others


def under_sentinel(load=None):
    world = ExactWorld()
    master = world.add(load=load, persistence="rdb")
    sentinels = Sentinels(master, [master, world.add(master), world.add(master)])
    return world.watch(*sentinels.members).run(20), master, sentinels


def lacks(survivor, writes):
    return (writes & ~survivor.held).bit_count()


def assert_reported(world, truth, *, recoverable):
    """Polls may miss the writes of one interval at each end."""
    evidence = world.finding("writes_lost").evidence
    assert 0 < truth - TWO_POLLS * LOAD.rate <= evidence["lost_writes"] <= truth
    assert evidence["lost_bytes"] > 0
    assert evidence["recoverable"] is recoverable


def assert_keeps_firing(world, rule, seconds):
    since = len(world.reports)
    for report in world.run(seconds).reports[since:]:
        assert any((f.rule, f.state) == (rule, "firing") for f in report.findings)


def test_a_failback_to_an_old_master_that_restarted_from_its_aof():
    world, master, successor = group(1, persistence="aof")
    master.kill()
    world.run(4)
    successor.promote()
    successor.load = LOAD
    world.run(20)
    master.start()
    assert world.run(4).alerts("writes_lost") == []
    successor.follow(master)
    assert_reported(world.run(10), lacks(master, successor.written), recoverable=False)


@pytest.mark.parametrize("persistence", ["rdb", "aof"])
@pytest.mark.parametrize("version", [6.2, 7.0])
def test_an_old_master_returns_takes_a_stale_clients_writes_and_is_demoted(version, persistence):
    world, master, successor = group(1, version=version, persistence=persistence)
    master.kill()
    world.run(4)
    successor.promote()
    world.run(20)
    master.start()
    master.load = LOAD
    assert world.run(12).alerts("writes_lost") == []
    master.follow(successor)
    assert_reported(world.run(10), lacks(successor, master.written), recoverable=False)


def test_a_master_is_pointed_at_an_unrelated_empty_server():
    world = ExactWorld()
    master, empty = world.add(keys=5000), world.add(keys=0)
    world.watch(master, empty).run(10)
    master.follow(empty)
    finding = world.run(10).finding("writes_lost")
    assert master.keys == 0
    assert finding.severity == "critical"
    assert 0 < finding.evidence["lost_writes"] <= 5000
    assert finding.evidence["recoverable"] is False


def test_redis_6_restarts_from_an_older_rdb():
    world, master, _ = group(1, LOAD, version=6.2, persistence="rdb")
    master.save()
    world.run(11)
    master.kill()
    master.start()
    master.load = None
    assert_reported(world.run(10), lacks(master, master.written), recoverable=False)


def split(world, rival):
    rival.promote()
    rival.load = LOAD
    assert world.run(30).finding("split_brain").severity == "critical"


@pytest.mark.parametrize("side", ["old", "new"])
def test_split_brain_stays_when_one_side_hands_over(side):
    world, _, rival, third = group(2, LOAD)
    if side == "new":
        third.follow(rival)
    split(world, rival)
    hand_over(third.upstream, third)
    assert_keeps_firing(world, "split_brain", 120)
    assert world.alerts("writes_lost") == []


def test_split_brain_stays_when_the_backlogs_expire():
    world, master, rival = group(1, LOAD, backlog_ttl=40)
    split(world, rival)
    assert_keeps_firing(world, "split_brain", 120)
    assert master.stream is rival.stream is None
    assert world.alerts("writes_lost") == []


def test_hellos_that_queued_up_in_a_freeze_are_no_loss():
    world, master, sentinels = under_sentinel()
    master.write()
    world.run(1)
    master.freeze()
    world.run(19)
    master.thaw()
    assert master.offset - sentinels.master.second_offset > 35 * KB
    world.run(60)
    assert (master.upstream, lacks(sentinels.master, master.written)) == (sentinels.master, 0)
    assert world.alerts("writes_lost") == []


def test_commands_that_queued_up_in_a_freeze_may_never_have_had_a_reply():
    world, master, sentinels = under_sentinel(Load(5))
    master.freeze()
    world.run(19)
    master.thaw()
    finding = world.run(30).finding("writes_lost")
    assert 0 < finding.evidence["lost_writes"] <= lacks(sentinels.master, master.written)
    assert all("may not have received a reply" in f.summary for f in world.alerts("writes_lost"))


def test_sentinel_replaces_a_master_that_is_cut_off_from_its_replicas():
    world, master, sentinels = under_sentinel(LOAD)
    master.isolated = True
    while sentinels.master is master:
        world.run(1)
    new, since = sentinels.master, len(world.reports)
    assert world.run(TWO_POLLS).finding("writes_lost").evidence["recoverable"] is True
    world.run(40)
    master.isolated = False
    world.run(20)
    assert master.link_up
    assert_reported(world, lacks(new, master.written), recoverable=False)
    for report in world.reports[since:]:
        for finding in report.findings:
            if finding.state == "firing" and new.address in (finding.node, finding.replica):
                words = " ".join([finding.summary, *finding.advice])
                assert "Do not promote" not in words
                assert "point it back" not in words


def test_a_replica_that_is_two_failovers_back_is_only_behind():
    world, first, second, third, behind = group(3, LOAD)
    behind.cut = True
    for old, new in [(first, second), (second, third)]:
        world.run(10)
        hand_over(old, new)
    report = assess([world.run(10).core], about(behind))
    (verdict,) = report.masters
    (candidate,) = [each for each in verdict.candidates if each.replica == behind.address]
    assert (verdict.address, candidate.safe) == (third.address, False)
    assert any(reason.startswith("behind") for reason in candidate.reasons)
    assert "diverged" not in " ".join(candidate.reasons)
    assert report.node.safe


@pytest.mark.parametrize(("how", "discover"), [("kill", False), ("promote", True)])
def test_one_failed_poll_of_the_master_does_not_resolve_replica_missing(how, discover):
    world, master, replica = group(1, LOAD, {"discover": discover})
    getattr(replica, how)()
    alert = world.run(30).finding("replica_missing").id
    master.fails = FailureKind.TIMEOUT
    assert_keeps_firing(world, "replica_missing", INTERVAL)
    master.fails = None
    assert_keeps_firing(world, "replica_missing", 20)
    assert world.finding("replica_missing").id == alert


def test_a_master_that_restarts_and_has_no_working_replica_for_a_minute():
    world, master, replica = group(1, Load(100, 1000), persistence="rdb", backlog=16 * KB)
    replica.bandwidth, master.sync_takes = 50 * KB, (1, 73, 1)
    world.run(4)
    master.restart()
    world.run(64)
    assert not replica.link_up
    critical = [finding for finding in world.firing() if finding.severity == "critical"]
    assert master.address in {finding.node for finding in critical}


def test_lag_that_neither_grows_nor_shrinks_is_not_catching_up():
    world, master, replica = plain_pair(1 * MB, sync_takes=(10, 12, 10), limit=(0, 0, 0))
    replica.start_empty()

    def carry_just_what_is_written(second):
        replica.bandwidth = master.writes + PING_BYTES * (second % 10 == 0)

    finding = world.run(120, carry_just_what_is_written).finding("replica_lag")
    assert finding.evidence["lag_seconds"] == pytest.approx(32, abs=1)
    assert "catch up" not in finding.summary
