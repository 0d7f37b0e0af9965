"""Writes that are at risk or lost, although the servers show little of it."""

import pytest

from redismon.facts.observations import FailureKind
from redismon.rules.writes_lost import Settings
from tests.histories.scripted import said
from tests.synthetic import World
from tests.synthetic_exact_world import ExactWorld
from tests.synthetic_failover import Sentinels
from tests.synthetic_ledger import Load


def _late_split(stale, sentinel=False):
    world = ExactWorld()
    old = world.add()
    new = world.add(old)
    world.run(10)
    if sentinel:
        old.hear_hellos(3)
        world.run(2)
    new.promote()
    old.write(stale)
    new.load = Load(100)
    world.run(60)
    return world, old, new


@pytest.mark.parametrize(("stale", "sentinel"), [(25, False), (900, True)])
def test_late_monitor_does_not_clear_a_master_of_writes(stale, sentinel):
    world, old, new = _late_split(stale, sentinel)
    world.watch(old, new).run(40)
    assert (old.held & ~new.held).bit_count() == stale
    assert f"{old.address} may have too" in world.finding("split_brain").summary


def test_session_store_pointed_at_an_empty_server():
    world = ExactWorld()
    master = world.add(keys=5000, expiring=10**9, load=Load(50))
    empty = world.add(keys=0)
    world.watch(master).run(30)
    master.follow(empty)
    world.run(60)
    assert master.keys == 0
    assert said(world, "writes_lost"), said(world)


@pytest.mark.parametrize(("version", "persistence"), [(6.2, "none"), (7.0, "aof")])
def test_queue_restarts_empty_and_producers_recreate_its_key(version, persistence):
    world = ExactWorld()
    master = world.add(keys=1, version=version, persistence=persistence, load=Load(100, adds=False))
    replica = world.add(master)
    world.watch(master).run(60)
    had = master.held
    master.start_empty()
    world.run(60)
    assert had & ~master.held & ~replica.held == had
    assert said(world, "writes_lost"), said(world)


def test_each_of_many_losses_is_reported_once():
    world = World()
    masters = [world.add() for _ in range(260)]
    world.watch(*masters, rules={"writes_lost": Settings(lasts=10.0)}).run(4)
    for m in masters:
        m.start_empty()
    world.run(160)
    assert not world.firing("writes_lost")
    assert len(world.alerts("writes_lost")) == len(masters)


def test_rescue_names_a_replica_that_holds_nearly_all():
    world = ExactWorld()
    a = world.add(keys=5000, load=Load(20))
    b = world.add(a)
    world.watch(a, b).run(30)
    b.cut = True
    world.run(2)
    a.start_empty()
    a.load = None
    world.run(20)
    assert b.keys > 5000
    assert any(b.address in str(x[2:]) for x in said(world, "writes_lost")), said(
        world, "writes_lost"
    )


def test_writes_made_after_an_unseen_promotion_are_lost_wherever_it_forked():
    world = ExactWorld()
    old = world.add(load=Load(20, adds=False))
    new = world.add(old, persistence="rdb")
    world.watch(old, new).run(20)
    new.promote()
    new.stop()
    new.restart()
    world.run(20)
    lost = (old.held & ~new.held).bit_count()
    old.load = None
    old.follow(new)
    assert lost / 2 < world.run(20).finding("writes_lost").evidence["lost_writes"] <= lost


def test_two_promotions_between_two_polls_do_not_hide_what_the_first_master_kept():
    world = ExactWorld()
    old = world.add(load=Load(20))
    first, second = world.add(old), world.add(old)
    world.watch(old).run(20)
    first.swallowed = second.swallowed = True
    world.run(6)
    old.load, first.swallowed, second.swallowed = None, False, False
    first.promote()
    second.follow(first)
    first.write(5)
    world._tick()
    second.promote()
    first.follow(second)
    world.run(10)
    lost = (old.held & ~second.held).bit_count()
    old.follow(second)
    assert 0 < world.run(10).finding("writes_lost").evidence["lost_writes"] <= lost


def test_writes_that_run_just_after_the_poll_that_ends_a_stall_may_have_had_no_reply():
    world = ExactWorld()
    old = world.add()
    new = world.add(old)
    world.watch(old, new).run(20)
    new.promote()
    old.latency = 7.0
    world.run(2)
    old.latency = 0.0
    old.write(40)
    world.run(2)
    old.follow(new)
    assert "may not have received a reply" in world.run(10).finding("writes_lost").summary


@pytest.mark.parametrize("waited", [7.0, 1.5, 0.0])
def test_lost_writes_may_have_had_no_reply_if_the_new_master_took_over_during_a_stall(waited):
    world = ExactWorld()
    old = world.add()
    new = world.add(old)
    world.watch(old, new).run(20)
    old.write(30)
    world._tick()
    new.promote()
    new.write(100)  # which hides how many it had from the old master
    old.latency = waited
    old.write(40)
    world.run(2)
    old.latency = 0.0
    old.follow(new)
    summary = world.run(10).finding("writes_lost").summary
    assert ("may not have received a reply" in summary) == bool(waited)


def _fail_over_unwatched(lost, messages=0):
    """Sentinel fails over 20 s into a pause of the polls, and the old master goes on as one."""
    world = ExactWorld()
    old = world.add(load=Load(20))
    new = world.add(old)
    sentinels = Sentinels(old, [old, new])
    sentinels.corrects_after = 20
    world.watch(*sentinels.members).run(20)
    for server in world.servers:
        server.fails = FailureKind.TIMEOUT
    world.run(20)
    sentinels.fail_over()
    old.write(lost)
    old.chatter("publish", messages, 500)
    world.run(8)
    for server in world.servers:
        server.fails = None
    world.run(40)
    assert (old.written & ~new.held).bit_count() == lost
    return world


def test_hellos_hide_no_more_than_their_own_size():
    world = _fail_over_unwatched(lost=200)
    assert 0 < world.finding("writes_lost").evidence["lost_writes"] <= 200


@pytest.mark.parametrize("messages", [0, 1, 10, 100])
def test_hellos_and_messages_after_an_unwatched_failover_are_no_loss(messages):
    assert _fail_over_unwatched(lost=0, messages=messages).alerts("writes_lost") == []
