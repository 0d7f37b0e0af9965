import pytest

from tests.synthetic import MB, World, pair
from tests.synthetic_groups import verdict

RULE = "replica_diverged"


def lose_keys(replica):
    replica.keys -= 400


def reject_a_write(replica):
    replica.info["unexpected_error_replies"] = 1


def evict(replica):
    replica.info["evicted_keys"] = 30


@pytest.mark.parametrize(
    ("fault", "evidence", "count"),
    [
        (lose_keys, "extra_keys", -400),
        (reject_a_write, "rejected_writes", 1),
        (evict, "evicted_keys", 30),
    ],
)
def test_fires_until_a_full_sync(fault, evidence, count):
    world, _, replica = pair()
    replica.info |= {"unexpected_error_replies": 0, "evicted_keys": 0}
    world.run(4)
    fault(replica)
    finding = world.run(12).finding(RULE)
    assert (finding.replica, finding.evidence[evidence]) == (replica.address, count)
    assert world.run(120).finding(RULE).id == finding.id
    replica.start_empty()
    replica.info.clear()
    assert world.run(20).firing(RULE) == []


def test_keys_that_expire_are_not_divergence():
    world, master, replica = pair()
    master.expiring, replica.expiring = 5000, 5300
    replica.keys += 300
    assert world.run(30).alerts(RULE) == []


def test_writes_in_flight_are_not_divergence():
    world, master, replica = pair(1 * MB)
    replica.bandwidth = 0.9 * MB

    def add_keys(_):
        master.keys += 1000
        replica.keys += 900

    assert world.run(30, add_keys).alerts(RULE) == []


def test_a_failed_poll_resolves_nothing():
    world, master, replica = pair()
    lose_keys(replica)
    world.run(12)
    replica.kill()
    assert world.run(4).says(RULE, master, replica) == "unknown"
    assert world.finding(RULE)


@pytest.mark.parametrize(("change", "is_safe"), [(0, True), (5, False), (-395, False)])
def test_a_leaf_may_stop_if_only_the_replica_above_it_lost_keys(change, is_safe):
    world = World()
    master = world.add()
    middle = world.add(master)
    leaf = world.add(middle)
    world.watch(master).run(10)
    lose_keys(middle)
    leaf.keys += change
    assert verdict(world.run(12), leaf).safe is is_safe
