import pytest

from redismon.facts.observations import FailureKind
from tests.synthetic import KB, MB, group, pair
from tests.synthetic_groups import clustered, guarded, limit_memory, needs_replicas, prediction


def test_equal_replicas_are_a_tie():
    world, master, replicas, _ = guarded(2)
    predicted = prediction(world, master)
    assert (predicted.manager, predicted.is_ready) == ("sentinel", True)
    assert set(predicted.tie) == {replica.address for replica in replicas}
    assert predicted.replica in predicted.tie


@pytest.mark.parametrize(("priorities", "chosen"), [((100, 10), 1), ((100, 0), 0)])
def test_sentinel_takes_the_lowest_priority_above_zero(priorities, chosen):
    world, master, replicas, _ = guarded(2)
    for replica, priority in zip(replicas, priorities, strict=True):
        replica.info["slave_priority"] = priority
    assert prediction(world.run(4), master).tie == (replicas[chosen].address,)


def test_sentinel_takes_the_highest_offset_among_equal_priorities():
    world, master, (slow, level), _ = guarded(2)
    slow.bandwidth = 1 * KB
    predicted = prediction(world.run(12), master)
    assert (predicted.tie, predicted.loses_data) == ((level.address,), False)


def test_a_stale_favourite_is_chosen_until_its_link_has_been_down_too_long():
    world, master, (good, stale), _ = guarded(2)
    stale.info["slave_priority"], stale.cut = 10, True
    predicted = prediction(world.run(20), master)
    assert (predicted.tie, predicted.loses_data) == ((stale.address,), True)
    assert predicted.at_risk_bytes >= 190 * KB
    assert prediction(world.run(40), master).tie == (good.address,)


def test_each_sentinel_would_act_on_its_own_view():
    world, master, (favourite, other), sentinels = guarded(2)
    favourite.info["slave_priority"] = 10
    sentinels[2].sees = lambda server: server is not favourite
    assert set(prediction(world.run(4), master).tie) == {favourite.address, other.address}


@pytest.mark.parametrize(
    ("count", "quorum", "dead", "tilted", "happens"),
    [
        (3, 2, 1, 0, True),
        (3, 3, 1, 0, False),
        (5, 2, 3, 0, False),
        (3, 2, 0, 2, False),
        (3, 1, 0, 2, True),  # one in TILT still votes for a leader
    ],
)
def test_sentinel_needs_its_quorum_and_a_majority(count, quorum, dead, tilted, happens):
    world, master, _, sentinels = guarded(1, count, quorum)
    for sentinel in sentinels[:dead]:
        sentinel.kill()
    for sentinel in sentinels[:tilted]:
        sentinel.info["sentinel_tilt"] = 1
    assert prediction(world.run(10), master).would_happen is happens


@pytest.mark.parametrize(("shards", "happens"), [(1, False), (2, False), (3, True)])
def test_a_cluster_needs_three_masters(shards, happens):
    world, masters, _ = clustered(shards)
    predicted = prediction(world, masters[0])
    assert (predicted.manager, predicted.would_happen) == ("cluster", happens)


def test_a_cluster_ignores_priority_and_obeys_no_failover():
    world, masters, replicas = clustered()
    replicas[0].info["slave_priority"], replicas[1].never_stands = 0, True
    world.run(10)
    assert [prediction(world, each).would_happen for each in masters] == [True, False, True]


def test_where_nobody_manages_it_the_best_replica_is_named():
    world, master, slow, level = group(2)
    slow.bandwidth = 1 * KB
    predicted = prediction(world.run(12), master)
    assert (predicted.manager, predicted.would_happen) == ("nobody", False)
    assert (predicted.replica, predicted.is_ready) == (level.address, True)


@pytest.mark.parametrize(
    ("policy", "loses_data", "accepts_writes"),
    [("allkeys-lru", True, True), ("noeviction", False, False)],
)
def test_a_smaller_replica_evicts_or_refuses_writes(policy, loses_data, accepts_writes):
    world, master, replica = pair(info={"maxmemory": 0})
    limit_memory(replica, 50 * MB, policy)
    predicted = prediction(world.run(4), master)
    assert (predicted.loses_data, predicted.accepts_writes) == (loses_data, accepts_writes)


@pytest.mark.parametrize("reached", [True, False])
def test_only_replicas_that_sentinel_reaches_would_follow_the_new_master(reached):
    world, master, (successor, sibling), sentinels = guarded(2)
    successor.info["slave_priority"] = 10
    needs_replicas(successor, 1)
    for sentinel in sentinels:
        sentinel.sees = lambda server: reached or server is not sibling
    assert prediction(world.run(6), master).accepts_writes is reached


def test_the_replica_of_a_sibling_would_not_follow_the_new_master():
    world, master, (successor, sibling), _ = guarded(2)
    world.add(sibling)
    successor.info["slave_priority"] = 10
    needs_replicas(successor, 2)
    assert prediction(world.run(10), master).accepts_writes is False


def test_a_newer_replica_strands_the_older_ones():
    world, master, (newer, older), _ = guarded(2)
    newer.info |= {"redis_version": "7.4.7", "slave_priority": 10}
    assert prediction(world.run(4), master).strands == (older.address,)


def test_a_replica_that_only_redismon_cannot_reach_leaves_the_loss_unknown():
    world, master, (replica,), _ = guarded()
    replica.fails = FailureKind.TIMEOUT
    predicted = prediction(world.run(30), master)
    assert (predicted.loses_data, predicted.is_ready) == (None, None)
    assert replica.address in predicted.reasons[0]


def test_nothing_is_claimed_where_sentinel_refuses_to_describe_its_group():
    world, master, _, sentinels = guarded()
    for sentinel in sentinels:
        sentinel.refuses = ("SENTINEL",)
    predicted = prediction(world.run(10), master)
    assert (predicted.would_happen, predicted.accepts_writes, predicted.is_ready) == (None,) * 3
