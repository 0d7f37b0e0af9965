"""Incidents and their look-alikes, also where part of the evidence is out of reach."""

import pytest

from redismon.facts.observations import FailureKind
from tests.synthetic import GB, KB, MB, World, online

SIGHTS = ["everything", "INFO only", "master only"]


def watched(sight, replicas=1, **traits):
    world = World()
    refuses = ("CLIENT", "CONFIG", "LATENCY") if sight == "INFO only" else ()
    hidden = FailureKind.TIMEOUT if sight == "master only" else None
    master = world.add(refuses=refuses, **traits)

    def join(synced=False):
        return world.add(master, synced=synced, refuses=refuses, fails=hidden)

    others = [join(synced=True) for _ in range(replicas)]
    return world.watch(master).run(32), master, others, join


@pytest.mark.parametrize("sight", SIGHTS)
class TestWhateverIsSeen:
    def test_a_slow_link(self, sight):
        world, _, (replica,), _ = watched(sight, writes=MB)
        replica.bandwidth = 100 * KB
        assert world.run(24).paged == ["output_buffer_growth"]

    def test_a_black_hole_stays_paged_past_the_timeout(self, sight):
        world, _, (replica,), _ = watched(sight, writes=10 * KB)
        replica.swallowed = True
        world.run(24)
        assert {len(world.run(2).report.pages) for _ in range(50)} == {1}

    @pytest.mark.parametrize("sync_takes", [(0, 0, 0), (1, 1, 0), (5, 20, 5)])
    def test_a_resync_loop_gives_one_page(self, sight, sync_takes):
        world, master, (replica,), _ = watched(sight, writes=10 * KB, sync_takes=sync_takes)
        master.backlog = 0
        for _ in range(8):
            replica.disconnect()
            world.run(11 if sum(sync_takes) < 10 else 21)
        assert world.paged == ["full_resync_loop"]
        assert world.finding("full_resync_loop").replica == replica.address

    def test_a_long_first_sync_is_silent(self, sight):
        traits = {"writes": 50 * KB, "data_bytes": 5 * GB, "sync_takes": (90, 90, 90)}
        world, _, _, join = watched(sight, **traits)
        join().bandwidth = 2 * MB
        assert world.run(320).noise == []

    def test_replicas_that_join_together_are_silent(self, sight):
        world, _, _, join = watched(sight, writes=10 * KB, sync_takes=(5, 5, 5))
        for _ in range(4):
            join()
        assert world.run(60).noise == []

    def test_resetstat_is_silent(self, sight):
        world, master, *_ = watched(sight, 3, writes=MB)
        changes = master.counters["changes"]
        master.counters.clear()
        master.counters["changes"] = changes
        assert world.run(30).noise == []

    def test_quick_restarts_of_the_master_are_silent(self, sight):
        world, master, *_ = watched(sight, 3)
        for _ in range(2):  # a third would be a restart loop
            master.kill()
            world.run(4)
            master.restart()
            world.run(20)
        assert world.noise == []


@pytest.mark.parametrize("clustered", [False, True])
def test_clean_failovers_back_and_forth_are_silent(clustered):
    world = World()
    master = world.cluster(1)[0][0] if clustered else world.add()
    replica = world.servers[1] if clustered else world.add(master)
    master.writes = replica.writes = 100 * KB
    world.watch(master).run(11)
    for _ in range(6):
        replica.promote()
        master.follow(replica)
        master.slots, replica.slots = replica.slots, master.slots
        master, replica = replica, master
        world.run(15)
    assert (world.noise, world.links) == ([], online((master, replica)))


def test_a_master_that_returns_at_a_new_address_after_a_sentinel_failover():
    world = World()
    first, second = world.add(master := world.add()), world.add(master)
    sentinels = world.sentinels(master)
    world.watch(sentinels[0]).run(20)
    master.kill()
    world.run(10)
    first.promote()
    for follower in (second, master):
        follower.follow(first)
    for sentinel in sentinels:
        sentinel.monitors = first
    world.run(20)
    new = world.add(first, synced=False)
    assert world.run(40).links == online((first, second), (first, new))
    assert (master.address in world.nodes, world.firing()) == (False, [])
