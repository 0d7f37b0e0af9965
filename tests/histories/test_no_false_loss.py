"""Ordinary work that looks like a loss of writes, and is none."""

import pytest

from tests.histories.scripted import away, delete, said
from tests.synthetic import World
from tests.synthetic_exact_world import ExactWorld
from tests.synthetic_failover import hand_over
from tests.synthetic_ledger import Load
from tests.synthetic_server import new_id


def test_cluster_scale_in_is_no_loss():
    world = ExactWorld()
    masters, replicas = world.cluster(4)
    for m in masters:
        m.load = Load(20)
    world.watch(masters[0]).run(30)
    old, new = masters[3], masters[0]
    old.load = None
    new.write(old.keys)  # MIGRATE
    new.slots, old.slots = new.slots + old.slots, 0
    old.info = {}
    world.ledger._adding &= ~old.applied
    old.write(1, adds=False)
    world.run(4)
    old.follow(new, None)  # a master that gives up its last slot follows the taker
    replicas[3].follow(new, None)
    world.run(30)
    assert not said(world, "writes_lost")


@pytest.mark.parametrize(("version", "persistence"), [(6.2, "rdb"), (7.0, "aof"), (7.0, "rdb")])
def test_clean_restart_after_ttl_keys_expired(version, persistence):
    world = ExactWorld()
    master = world.add(keys=20, version=version, persistence=persistence, expiring=20)
    world.watch(master).run(10)
    master.stop()
    world.run(3)
    master.start()
    master.keys = 0
    world.run(10)
    assert not said(world, "writes_lost")


def test_drained_queue_then_clean_restart():
    world = ExactWorld()
    master = world.add(keys=1, version=7.0, persistence="aof")
    world.watch(master).run(10)
    master.restart()
    master.keys = 0  # its one list was popped empty after the last poll
    world.run(10)
    assert not said(world, "writes_lost")


@pytest.mark.parametrize("version", [6.2, 7.0])
def test_deletes_then_clean_restart_between_checks(version):
    world = ExactWorld()
    master = world.add(keys=50_000, version=version, persistence="rdb")
    world.add(master, persistence="rdb")
    world.watch(master, one_shot=True).run(6)
    away(world, 300, lambda: (delete(world, master, 150), world.run(60), master.restart()), True)
    world.run(6)
    assert not said(world, "writes_lost")


def test_rolling_upgrade_between_checks_with_deletes():
    world = ExactWorld()
    a = world.add(keys=50_000, persistence="rdb")
    b = world.add(a, persistence="rdb")
    world.watch(a, b, one_shot=True).run(6)

    def upgrade():
        delete(world, a, 150)
        world.run(10)
        b.restart()
        world.run(20)
        hand_over(a, b)
        world.run(20)
        a.restart()
        world.run(20)
        hand_over(b, a)

    away(world, 200, upgrade, True)
    world.run(6)
    assert a.held == world.ledger.writes
    assert not said(world, "writes_lost")


def test_late_monitor_takes_pings_for_no_writes():
    world = ExactWorld()
    old = world.add()
    new, other = world.add(old), world.add(old)
    world.run(10)
    new.promote()
    new.load = Load(10)
    world.run(1500)
    world.watch(old, new).run(40)
    old.follow(new)
    other.follow(new)
    world.run(30)
    assert not old.written & ~new.held
    assert not said(world, "writes_lost"), said(world)


@pytest.mark.parametrize("persistence", ["aof", "rdb"])
def test_cluster_pods_swap_addresses(persistence):
    world = ExactWorld()
    masters, replicas = world.cluster(3, persistence=persistence)
    masters[0].write(500)
    world.watch(masters[0]).run(30)
    everyone = [*masters, *replicas]
    for s in everyone:
        s.stop()
    world.run(4)
    addresses = [s.address for s in everyone]
    for s, address in zip(everyone, addresses[1:] + addresses[:1], strict=True):
        s.address = address
        s.start()
    world.run(90)
    assert not said(world, "writes_lost") + said(world, "split_brain")


def test_master_dies_beside_an_empty_restarted_replica():
    world = ExactWorld()
    a = world.add(load=Load(20), persistence="aof")
    b, c = world.add(a), world.add(a)
    world.watch(a, b, c).run(30)
    b.kill()
    b.upstream = None
    b.start()
    world.run(10)
    a.kill()
    world.run(20)
    assert not a.held & ~c.held
    assert not b.held
    assert not said(world, "writes_lost")


def test_masters_restored_from_one_backup_are_separate_data_sets():
    world, backup = World(), new_id()
    masters = [world.add(replid2=backup, second_offset=1000, writes=1000) for _ in range(20)]
    assert world.watch(*masters).run(30).noise == []
