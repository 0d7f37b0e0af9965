"""The simulator says what Redis 6.2 and 7.4 said after the same steps."""

import pytest

from tests.synthetic_exact_world import ExactWorld
from tests.synthetic_failover import Sentinels
from tests.synthetic_ledger import Load
from tests.synthetic_store import NO_ID


def pair(**traits):
    world = ExactWorld()
    master = world.add(**traits)
    return world, master, world.add(master, **traits)


def sets(server):
    return server.counters["calls", "set"]


@pytest.mark.parametrize(("adds", "keys"), [(True, 1050), (False, 1000)])
def test_a_replica_counts_what_it_is_sent(adds, keys):
    world, master, replica = pair(load=Load(10, adds=adds))
    world.run(5)
    assert (replica.held, replica.offset) == (master.held, master.offset)
    assert (replica.keys, sets(replica), replica.counters["changes"]) == (keys, 50, 50)


def test_a_slow_link_delivers_whole_writes():
    world, master, replica = pair(load=Load(10, 100))
    replica.bandwidth = 250
    world.run(3)
    assert (sets(replica), master.offset - replica.offset) == (7, 2300)


@pytest.mark.parametrize("version", [6.2, 7.4])
def test_a_crash_with_an_rdb(version):
    world, master, replica = pair(version=version, persistence="rdb")
    replid, offset = master.replid, master.offset
    master.write(3)
    world.run(1)
    for server in (master, replica):
        server.kill()
        server.start()
    assert (replica.replid, replica.offset, replica.keys) == (replid, offset, 1000)
    assert master.replid != replid
    expected = (replid, offset + 1, offset) if version > 7 else (NO_ID, -1, 0)
    assert (master.replid2, master.second_offset, master.offset) == expected


def test_a_crash_with_an_aof():
    world, master, replica = pair(persistence="aof")
    master.write(6)
    replid = world.run(1).servers[0].replid
    for server, changes in ((master, 1006), (replica, 6)):
        server.kill()
        server.start()
        assert server.replid != replid
        assert (server.replid2, server.offset, server.keys) == (NO_ID, 0, 1006)
        assert (sets(server), server.counters["changes"]) == (0, changes)


def test_a_master_without_a_backlog():
    world, master, replica = pair(backlog_ttl=3)
    ids = [master.replid]
    replica.cut = True
    world.run(6)
    ids.append(master.replid)
    offset = master.offset
    master.write(5)
    assert master.offset == offset
    replica.cut = False
    world.run(3)
    assert (replica.loading, replica.held) == (True, 0)
    assert len({*ids, master.replid}) == 3
    assert world.run(1).servers[1].held == master.held


def test_a_replica_that_continues_under_a_new_id():
    world, master, successor = pair(load=Load(1))
    below = world.add(behind := world.add(master, swallowed=True))
    world.run(3)
    successor.promote()
    offset, behind.swallowed = behind.offset, False
    behind.follow(successor)
    behind.tick()
    assert (behind.replid2, behind.second_offset) == (master.replid, offset + 1)
    assert behind.second_offset < successor.second_offset
    assert (behind.held, below.link_up) == (successor.held, False)


def test_sentinel_replaces_a_frozen_master_whose_hellos_queue_up():
    world, master, replica = pair()
    sentinels = Sentinels(master, [master, replica])
    world.watch(*sentinels.members).run(10)
    master.freeze()
    world.run(19)
    assert (sentinels.master, sentinels.members[0].known_replicas) == (replica, [master])
    master.thaw()
    assert (master.offset - replica.second_offset + 1, master.held) == (39_000, replica.held)
    assert world.run(8).servers[0].upstream is None
    assert world.run(4).servers[0].upstream is replica
