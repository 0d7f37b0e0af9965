"""The record of a failover, against what the simulated servers did."""

import pytest

from redismon.engine.core import Core
from redismon.facts.observations import FailureKind
from redismon.report.failovers import failovers_of
from redismon.storage.state import freeze, thaw
from tests.synthetic import INTERVAL, KB, World, group, pair


@pytest.fixture(autouse=True, params=[False, True], ids=["every round", "quiet rounds skipped"])
def quiet_rounds(request, monkeypatch):
    monkeypatch.setattr(World, "skips_quiet_rounds", request.param)


def only_failover(world):
    [failover] = world.report.past_failovers
    return failover


def assert_outage(failover, seconds):
    assert failover.outage.is_over
    assert failover.outage.least <= seconds <= failover.outage.most + 0.1
    assert abs(failover.write_outage_seconds - seconds) <= 2


def kinds_of(world, node):
    return [e.kind.value for e in world.report.events if e.node == node.address and not e.replica]


def freeze_up(master):
    master.fails, master.writes = FailureKind.TIMEOUT, 0


@pytest.mark.parametrize("delay", [0, 1])
@pytest.mark.parametrize("stop", [lambda master: master.kill(), freeze_up])
def test_the_outage_runs_from_the_death_to_the_promotion(stop, delay):
    world, master, replica = pair()
    world.run(20 + delay)
    stop(master)
    world.run(7)
    replica.promote()
    promoted_at = world.now
    failover = only_failover(world.run(10))
    assert (failover.old_master, failover.new_master) == (master.address, replica.address)
    assert 0 <= failover.at - promoted_at <= INTERVAL + 0.1
    assert_outage(failover, 7)
    assert kinds_of(world, master) == ["stopped_answering" if master.alive else "went_down"]


def test_a_short_outage_that_a_poll_saw_is_not_left_in_doubt():
    world, master, replica = pair()
    world.run(1)
    master.kill()
    world.run(2)
    replica.promote()
    assert 0 < only_failover(world.run(4)).outage.least < 2


def test_it_has_the_loss_and_the_return_of_the_old_master():
    world, master, replica = pair()
    replica.swallowed = True
    world.run(10)
    master.kill()
    world.run(4)
    replica.promote()
    world.run(20)
    assert only_failover(world).lost_writes == world.finding("writes_lost").size > 0
    master.start_empty()
    master.follow(replica)
    assert kinds_of(world.run(10), master) == ["went_down", "restarted", "came_back"]
    assert_outage(only_failover(world), 4)


@pytest.mark.parametrize("behind_for", [0, 10])
def test_it_does_not_have_what_the_return_of_an_empty_master_lost(behind_for):
    world, master, replica = pair()
    replica.swallowed = True
    world.run(behind_for)
    master.kill()
    replica.promote()
    lost = only_failover(world.run(4)).lost_writes
    master.start_empty()
    replica.swallowed = False
    replica.follow(master)
    assert max(each.size for each in world.run(20).firing("writes_lost")) > lost
    assert world.report.past_failovers[0].lost_writes == lost


def test_a_loss_that_is_found_after_a_second_failover_is_that_of_the_first():
    world, master, second, third = group(2)
    second.swallowed = third.swallowed = True
    master.fails = FailureKind.TIMEOUT
    world.run(10)
    second.swallowed = third.swallowed = False
    second.promote()
    third.follow(second)
    world.run(20)
    third.promote()
    second.follow(third)
    world.run(20)
    master.fails, master.writes = None, 0
    world.run(4)
    master.follow(third)
    first, later = failovers = world.run(20).report.past_failovers
    loss = world.finding("writes_lost")
    assert (first.lost_writes, later.lost_writes) == (loss.size, 0)
    assert failovers_of([loss], failovers) == [first]


def test_a_master_that_is_demoted_and_promoted_between_two_polls_was_promoted():
    world, master, replica = pair()
    master.follow(replica)
    master.promote()
    assert kinds_of(world.run(4), master) == ["promoted"]


def test_a_restart_from_before_its_own_promotion_is_no_second_failover():
    world, master, replica = pair()
    master.kill()
    replica.promote()
    snapshot = replica.replid2, replica.second_offset - 1, replica.keys
    replica.writes = 10 * KB
    world.run(20)
    replica.kill()
    world.run(4)
    replica.replid, replica.offset, replica.keys = snapshot
    replica.restart()
    replica.calls["replicaof"] = (1, 1)  # NO ONE, which changes nothing
    assert only_failover(world.run(20)).old_master == master.address
    assert "restarted from an older snapshot" in world.finding("writes_lost").summary


def test_the_outage_goes_on_while_the_new_master_has_too_few_replicas():
    world, master, replica = pair()
    master.kill()
    world.run(5)
    replica.promote()
    replica.info["min_slaves_good_slaves"] = 0
    assert not only_failover(world.run(200)).outage.is_over
    replica.info["min_slaves_good_slaves"] = 1
    assert_outage(only_failover(world.run(4)), 205)


def test_it_begins_when_the_old_master_begins_to_refuse_writes():
    world, master, replica = pair()
    master.info["min_slaves_good_slaves"] = 0
    world.run(9)
    master.kill()
    world.run(4)
    replica.promote()
    assert_outage(only_failover(world.run(4)), 13)


def test_a_planned_one_has_no_outage_and_opens_no_incident():
    world, master, replica = pair(writes=0)
    replica.promote()
    master.follow(replica)
    failover = only_failover(world.run(10))
    assert_outage(failover, 0)
    assert (failover.lost_writes, world.paged) == (0, [])


def test_a_replica_that_is_only_detached_is_no_failover():
    world, master, replica = pair()
    replica.promote()
    world.run(90)
    master.kill()
    assert not any(report.past_failovers for report in world.run(10).reports)


def test_a_restart_is_no_failover():
    world, master, _ = pair()
    master.restart()
    assert world.run(20).report.past_failovers == ()


def test_sentinel_is_named_once_it_names_the_new_master():
    world = World()
    replica = world.add(master := world.add(writes=KB))
    sentinels = world.sentinels(master)
    world.watch(sentinels[0]).run(20)
    master.kill()
    world.run(4)
    replica.promote()
    for each in sentinels:
        each.monitors = replica
    assert only_failover(world.run(10)).promoted_by == "sentinel"


@pytest.mark.parametrize("away", [15, 100])
def test_the_length_of_an_outage_that_nobody_watched_is_not_guessed(away):
    world, master, replica = pair()
    memory = thaw(freeze(world.core.memory))
    memory.forget_the_present()
    del world.core
    master.kill()
    world.run(5)
    replica.promote()
    world.run(away - 5)
    world.core = Core(pair()[0].core.deployment, INTERVAL, memory=memory)
    failover = only_failover(world.run(10))
    assert failover.write_outage_seconds is None
    assert failover.outage.least <= 5 <= failover.outage.most


@pytest.mark.parametrize("discover", [True, False])
def test_a_failover_behind_an_endpoint_that_follows_the_master(discover):
    world, endpoint = World(), "10.0.9.9:6379"
    replica = world.add(master := world.add(writes=KB))
    world.routes[endpoint] = master
    world.watch(endpoint, discover=discover).run(20)
    master.kill()
    world.run(9)
    replica.promote()
    world.routes[endpoint] = replica
    failover = only_failover(world.run(20))
    assert failover.old_master != failover.new_master
    assert_outage(failover, 9)


def test_the_length_of_an_outage_is_not_guessed_while_no_node_could_be_read():
    world, master, replica = pair()
    master.fails = replica.fails = FailureKind.CLOSED
    world.run(30)
    replica.promote()
    world.run(30)
    master.follow(replica)
    master.fails = replica.fails = None
    failover = only_failover(world.run(20))
    assert (failover.write_outage_seconds, failover.outage.least) == (None, 0)


def test_a_master_that_returns_follows_and_takes_over_between_two_polls():
    world, master, replica = pair()
    master.kill()
    replica.promote()
    world.run(20)
    master.restart()
    master.replid, master.offset = replica.replid, replica.offset
    master.promote()
    replica.follow(master)
    _, failback = world.run(10).report.past_failovers
    assert (failback.old_master, failback.new_master) == (replica.address, master.address)
    assert [kind for kind in kinds_of(world, master) if kind != "came_back"][-2:] == [
        "restarted",
        "promoted",
    ]
    assert not world.alerts("writes_lost")


def test_an_old_master_that_is_promoted_again_before_it_has_synced():
    world, master, replica = pair()
    master.writes, replica.cut = 0, True
    replica.promote()
    world.run(10)
    replica.kill()
    master.follow(replica)
    world.run(6)
    master.promote()
    last = world.run(20).report.past_failovers[-1]
    assert (last.old_master, last.new_master) == (replica.address, master.address)


def test_an_earlier_promotion_that_was_no_failover_does_not_shorten_the_outage():
    world, master, first, second = group(2)
    master.writes = 0
    first.promote()
    world.add(master)
    world.run(4)
    second.follow(first)
    world.run(10)
    first.kill()
    world.run(8)
    second.promote()
    assert_outage(world.run(10).report.past_failovers[-1], 8)


def test_a_late_reply_just_before_the_demotion_does_not_shorten_the_outage():
    world, master, replica = pair()
    world.run(20)
    world.stall(master, 7)
    master.writes, master.latency = 0, 7
    world.run(6)
    replica.promote()
    world.run(1)
    master.latency = 0
    master.follow(replica)
    assert_outage(only_failover(world.run(10)), 6)


@pytest.mark.parametrize(("after", "told"), [(20, 2), (200, 1)])
def test_a_dead_masters_story_goes_on_if_its_heir_is_soon_replaced(after, told):
    world, master, second, third = group(2)
    master.kill()
    second.promote()
    third.follow(second)
    world.run(after)
    third.promote()
    second.follow(third)
    failovers = world.run(20).report.past_failovers
    assert len(failovers) == 2
    assert failovers_of([world.finding("node_down")], failovers) == list(failovers[:told])


def test_a_cluster_master_that_is_replaced_just_after_its_start_has_taken_no_writes():
    world = World()
    (old, *_), (new, *_) = world.cluster(3)
    world.watch(old).run(20)
    old.kill()
    world.run(8)
    old.restart()
    old.started += 1  # so that the next poll comes 1 s after its start
    world.run(2)
    new.promote()
    new.slots, old.slots = old.slots, 0
    old.follow(new)
    assert_outage(only_failover(world.run(10)), 10)
