"""A replica's first sync, seen from the master alone, is never taken for a repeated one."""

from itertools import product

import pytest

from redismon.facts.observations import FailureKind
from tests.synthetic import KB, World

REPEATS = ("link_down", "full_resync_loop")


class LateAcknowledgements(World):
    """A master lists a new replica as online at offset 0, until the replica first acknowledges."""

    acknowledges_at = 0.0

    def scrape(self, poll):
        for server in self.servers:
            if server.connection is not None and self.now < self.acknowledges_at:
                server.connection.acked = 0
        return super().scrape(poll)


def first_sync(watched_from, sync_takes, writes_from, *, one_shot, misses_a_poll_at=None):
    """The times are in seconds after the replica has connected."""
    world = LateAcknowledgements()
    master = world.add(sync_takes=sync_takes, offset=0)
    for second in range(-2, 16):
        if second == 0:
            world.add(master, synced=False, fails=FailureKind.REFUSED)
            world.acknowledges_at = world.now + sum(sync_takes) + 7
        if second == watched_from:
            world.watch(master, one_shot=one_shot, discover=False)
        master.writes = KB if second >= writes_from else 0
        is_missed = misses_a_poll_at is not None and 0 <= second - misses_a_poll_at < 2
        master.fails = FailureKind.TIMEOUT if is_missed else None
        world.run(1)
    assert master.counters["sync_full"] == 1
    assert list(world.links.values()) == ["online"]
    return world


def repeats_in(world):
    return {f.summary for report in world.reports for f in report.findings if f.rule in REPEATS}


@pytest.mark.parametrize("one_shot", [True, False], ids=["check", "daemon"])
@pytest.mark.parametrize("sync_takes", [(0, 0, 0), (1, 1, 3)], ids=["at once", "slow"])
def test_whenever_the_watching_and_the_writes_begin(sync_takes, one_shot):
    for watched_from, writes_from in product((-2, 0, 1, 2, 4, 7), (-2, 3, 5, 8)):
        world = first_sync(watched_from, sync_takes, writes_from, one_shot=one_shot)
        assert repeats_in(world) == set(), (watched_from, writes_from)


@pytest.mark.parametrize("missed_at", [2, 4, 6])
def test_when_a_poll_of_the_master_fails_meanwhile(missed_at):
    for writes_from in (-2, 3, 5):
        world = first_sync(1, (0, 0, 0), writes_from, one_shot=False, misses_a_poll_at=missed_at)
        assert repeats_in(world) == set(), writes_from


def test_a_second_sync_is_a_repeat():
    world = first_sync(-2, (1, 1, 3), -2, one_shot=True)
    master, replica = world.servers
    replica.disconnect()
    master.offset += 2 * master.backlog
    world.run(4)
    assert master.counters["sync_full"] == 2
    assert any("repeating a full sync" in summary for summary in repeats_in(world))
