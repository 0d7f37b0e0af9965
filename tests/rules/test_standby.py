"""An idle master that is kept for a rollback."""

import pytest

from redismon.facts.observations import FailureKind
from tests.synthetic import KB, World, group, pair


def with_standby(writes=10 * KB, skips=False):
    world = World()
    world.skips_quiet_rounds = skips
    master = world.add(writes=writes)
    replica, standby = world.add(master), world.add(master)
    world.watch(master, replica, standby).run(30)
    standby.promote()
    return world.run(300), master, replica, standby


def sent(world):
    return [(page.finding.rule, page.severity) for page in world.sent]


@pytest.mark.parametrize("skips", [False, True])
@pytest.mark.parametrize("writes", [0, 10 * KB])
def test_it_pages_only_when_it_takes_writes_too(writes, skips):
    world, master, _, standby = with_standby(writes, skips)
    assert (world.noise, world.report.status) == ([], "ok")
    assert f"{standby.address} is an idle standby" in world.finding("split_brain").summary
    master.writes = standby.writes = 100
    assert sent(world.run(30)) == [("split_brain", "critical")]


@pytest.mark.parametrize("writes", [0, 10 * KB])
def test_it_is_no_successor_of_the_master_in_use(writes):
    world, master, _, _ = with_standby(writes)
    master.kill()
    assert sent(world.run(40))[-1] == ("node_down", "critical")
    assert world.paged == ["node_down"]


def test_the_master_in_use_is_still_watched_for_lost_keys():
    world, master, replica, _ = with_standby()
    master.keys = replica.keys = 0
    assert world.run(30).paged == ["keys_vanished"]


def test_it_is_no_copy():
    world, _, replica = pair()
    replica.promote()
    assert sent(world.run(40))[-1] == ("replica_missing", "critical")
    assert world.paged == ["replica_missing"]


def test_the_old_master_after_a_migration_is_a_standby_too():
    world, old, new, other = group(2, writes=0)
    new.promote()
    other.follow(new)
    new.writes = 10 * KB
    assert f"{old.address} is an idle" in world.run(40).finding("split_brain").summary
    assert world.run(300).noise == []


def test_writes_that_go_to_a_master_without_the_replicas_page():
    world, _, new, _ = group(2, writes=0)
    new.promote()
    new.writes = 100
    assert sent(world.run(40)) == [("split_brain", "warning")]


def test_a_replica_that_restarts_as_a_master_is_none():
    world, _, _, replica = group(2)
    replica.follow(None)
    replica.start_empty()
    assert world.run(40).paged


def test_a_rival_that_goes_out_of_sight_leaves_the_page_open():
    world, _, standby, rival, _ = group(3)
    standby.promote()
    rival.promote()
    rival.writes = 100
    world.run(30)
    rival.fails = FailureKind.TIMEOUT
    assert world.run(20).finding("split_brain").severity == "critical"
