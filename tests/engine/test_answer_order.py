"""Which node answers first, and how late, must not change who is paged for what."""

import os
from random import Random

import pytest

from tests.synthetic import KB, MB, World

SEEDS = int(os.environ.get("ORDER_SEEDS", "6"))
STORIES = {}


def story(*pages):
    """Takes the pages that it must give, each as a rule and its worst severity."""

    def register(function):
        STORIES[function.__name__] = function, sorted(pages)
        return function

    return register


def trio(world, **traits):
    master = world.add(**{"writes": 10 * KB, **traits})
    replicas = world.add(master), world.add(master)
    world.watch(master).run(world.dice.randrange(30, 40))
    return master, *replicas


def hand_over(old, new, *others):
    new.promote()
    new.writes = old.writes
    for server in (old, *others):
        server.follow(new)


@story()
def planned_failovers(world):
    master, first, second = trio(world)
    for old, new in [(master, first), (first, second), (second, master)]:
        hand_over(old, new, *{master, first, second} - {old, new})
        world.run(world.dice.randrange(3, 30))


@story()
def cluster_failovers(world):
    masters, replicas = world.cluster(writes=10 * KB)
    world.watch(masters[0]).run(30)
    for old, new in zip(masters, replicas, strict=True):
        new.slots, old.slots = old.slots, 0
        hand_over(old, new)
        world.run(world.dice.randrange(1, 9))


@story()
def quick_restarts(world):
    for server in trio(world):
        server.kill()
        world.run(2)
        server.restart()
        world.run(world.dice.randrange(10, 20))


@story()
def replicas_that_join(world):
    master, *_ = trio(world, sync_takes=(3, 3, 3))
    for _ in range(5):
        world.add(master, synced=False)
        world.run(world.dice.randrange(8))


@story()
def replicas_that_restart_empty(world):
    _, *replicas = trio(world)
    for replica in replicas * 2:  # a third time would be a restart loop
        replica.start_empty()
        world.run(world.dice.randrange(15, 25))


@story()
def a_chain_whose_middle_resyncs(world):
    world.add(middle := world.add(master := world.add(writes=10 * KB)))
    world.watch(master).run(30)
    middle.start_empty()


@story()
def a_healthy_busy_link(world):
    trio(world, writes=100 * MB)


@story(*[("node_down", "warning")] * 3)
def a_rolling_upgrade(world):
    master, first, second = trio(world)
    for server in (first, second, master):
        if server is master:
            hand_over(master, first, second)
            world.run(10)
        server.kill()
        world.run(30)
        server.restart()
        world.run(20)


@story(("node_down", "critical"))
def a_dead_master(world):
    master, *_ = trio(world)
    master.kill()
    world.run(40)
    master.restart()


@story(("node_down", "critical"))
def a_failover_and_back(world):
    master, successor, other = trio(world, writes=0)
    master.kill()
    world.run(30)
    successor.promote()
    other.follow(successor)
    world.run(world.dice.randrange(1, 9))
    master.start_empty()
    world.run(5)
    master.follow(successor)
    world.run(30)
    hand_over(successor, master, other)


def failed_over(world):
    """The master has been dead for a while, and its successor has taken writes."""
    master, successor, other = trio(world, writes=0)
    master.kill()
    world.run(30)
    successor.promote()
    other.follow(successor)
    successor.writes = 10 * KB
    world.run(30)
    return master, successor, other


@story(("node_down", "critical"), ("writes_lost", "critical"))
def a_failback_to_the_old_master_without_the_new_writes(world):
    master, *others = failed_over(world)
    world.dice.choice([master.start_empty, master.restart])()
    world.run(8)
    for server in others:
        server.follow(master)


@story(*[("node_down", "critical")] * 2, ("writes_lost", "critical"))
def the_heir_dies_and_the_empty_old_master_is_used(world):
    master, successor, other = failed_over(world)
    successor.kill()
    world.run(30)
    master.start_empty()
    other.follow(master)


def rebuild(world, replica):
    master = replica.upstream
    replica.promote()
    world.run(8)
    replica.follow(master)
    world.run(25)


@story()
def a_rebuilt_replica_and_later_failovers(world):
    master, first, second = trio(world)
    rebuild(world, first)
    hand_over(master, second, first)
    world.run(30)
    hand_over(second, master, first)


@story(("writes_lost", "critical"))
def a_rebuilt_replica_and_then_a_wipe(world):
    master, replica, _ = trio(world, writes=0)
    rebuild(world, replica)
    master.start_empty()


@story(("link_down", "warning"))
def a_cut_link(world):
    trio(world)[1].cut = True


@story(("link_silent", "warning"))
def a_black_hole(world):
    trio(world)[1].swallowed = True


@story(("output_buffer_growth", "warning"))
def a_slow_link(world):
    trio(world, writes=1 * MB, limit=(1 << 30, 0, 0))[1].bandwidth = 100 * KB


@story(("full_resync_loop", "warning"))
def a_resync_loop(world):
    _, replica, _ = trio(world, writes=1 * MB, limit=(2 << 20, 0, 0), sync_takes=(3, 5, 2))
    replica.disconnect()
    replica.offset -= 2 * MB
    world.run(60)


@story(("writes_lost", "critical"))
def an_empty_restart(world):
    trio(world)[0].start_empty()


@story(("node_down", "critical"), ("writes_lost", "critical"))
def an_empty_restart_of_a_master_never_seen(world):
    master = world.add()
    replicas = world.add(master), world.add(master)
    master.kill()
    world.watch(*replicas).run(world.dice.randrange(30, 40))
    master.start_empty()


@story(("writes_lost", "critical"))
def a_failover_to_a_replica_that_is_behind(world):
    master, slow, other = trio(world, writes=1 * KB)
    slow.swallowed = True
    world.run(8)
    slow.swallowed = False
    hand_over(master, slow, other)


@story(("split_brain", "critical"))
def two_masters(world):
    _, replica, _ = trio(world)
    replica.promote()
    replica.writes = 10 * KB


def pages_of(name, seed, aftermath=60):
    world = World()
    world.dice = Random(seed)
    STORIES[name][0](world)
    worst = {}
    for report in world.run(aftermath).reports:
        for page in report.pages:
            before = worst.get(page.finding.id, page)
            worst[page.finding.id] = max(before, page, key=lambda each: each.severity.rank)
    return list(worst.values())


@pytest.mark.parametrize("name", STORIES)
def test_pages_do_not_depend_on_the_order_of_answers(name):
    for seed in range(SEEDS):
        pages = pages_of(name, seed)
        found = sorted((page.finding.rule, page.severity.value) for page in pages)
        assert found == STORIES[name][1], (seed, [page.finding.summary for page in pages])


def test_a_loop_is_one_page_at_an_interval_longer_than_its_quiet(monkeypatch):
    monkeypatch.setattr("tests.synthetic.INTERVAL", 60)
    for seed in range(SEEDS):
        pages = pages_of("a_resync_loop", seed, aftermath=300)
        assert [page.finding.rule for page in pages] == ["full_resync_loop"], seed
