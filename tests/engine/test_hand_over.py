"""Whether a master may hand its role over, and to which replica."""

import pytest

from redismon.engine.failover import assess
from tests.synthetic import KB, pair
from tests.synthetic_groups import about, clustered, guarded, limit_memory, verdict


def hand_over(world, server):
    return assess([world.core], about(server), hand_over=True).node


@pytest.mark.parametrize("shards", [1, 2, 3])
def test_a_cluster_of_any_size_can_hand_over(shards):
    world, (master, *_), (replica, *_) = clustered(shards)
    planned, stop = hand_over(world, master), verdict(world, master)
    assert (planned.safe, planned.successor) == (True, replica.address)
    assert (stop.safe, stop.successor) == (shards == 3, replica.address)


@pytest.mark.parametrize("shards", [1, 3])
def test_an_unfit_replica_is_no_successor(shards):
    world, (master, *_), (replica, *_) = clustered(shards)
    master.info["maxmemory"] = 0
    limit_memory(replica, 1000 * KB)
    planned = hand_over(world.run(3), master)
    assert (planned.safe, planned.successor) == (False, None)
    assert "evict" in planned.reason


@pytest.mark.parametrize(("read_only", "is_safe"), [("yes", True), ("no", False), (None, True)])
def test_an_old_master_must_refuse_the_writes_that_still_reach_it(read_only, is_safe):
    config = {"replica-read-only": read_only} if read_only else {}
    world, master, _ = pair()
    master.config |= config
    world.core.ask_again()
    planned = hand_over(world.run(6), master)
    assert planned.safe is is_safe
    assert ("refuse writes as a replica" in " ".join(planned.unchecked)) is (read_only is None)


def test_a_replica_has_no_role_to_hand_over():
    world, _, replica = pair()
    planned = hand_over(world, replica)
    assert (planned.safe, planned.successor) == (False, None)


@pytest.mark.parametrize(("priority", "is_safe"), [(100, False), (200, True), (0, True)])
def test_a_replica_that_is_behind_counts_if_sentinel_could_choose_it(priority, is_safe):
    world, master, (fit, late), _ = guarded(replicas=2)
    late.bandwidth = 1 * KB
    fit.info["slave_priority"], late.info["slave_priority"] = 100, priority
    assert verdict(world.run(10), master).safe
    planned = hand_over(world, master)
    assert (planned.safe, planned.successor) == (is_safe, fit.address if is_safe else None)
    assert (late.address in planned.reason) is not is_safe


def test_a_dead_replica_does_not_hold_up_a_handover():
    world, master, (fit, dead), _ = guarded(replicas=2)
    dead.kill()
    assert hand_over(world.run(10), master).successor == fit.address
