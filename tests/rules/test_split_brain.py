import pytest

from redismon.facts.observations import FailureKind
from tests.synthetic import World, group, pair

RULE = "split_brain"


@pytest.mark.parametrize(
    ("old", "new", "severity"), [(0, 0, "warning"), (100, 0, "info"), (100, 100, "critical")]
)
def test_two_masters_of_one_data_set(old, new, severity):
    world, master, replica = pair(writes=old)
    replica.promote()
    replica.writes = new
    finding = world.run(30).finding(RULE)
    assert (finding.node, finding.severity) == (replica.address, severity)
    assert finding.evidence["other_master"] == master.address
    master.follow(replica)
    assert world.run(10).firing(RULE) == []
    replica.kill()
    assert world.run(2).says(RULE, replica) == "unknown"


@pytest.mark.parametrize("writes", [0, 100])
def test_a_detached_replica_is_forgotten_unless_it_takes_writes(writes):
    world, _, replica, _ = group(2)
    replica.promote()
    replica.writes = writes
    assert (replica.address in world.run(300).nodes) == bool(world.firing(RULE)) == bool(writes)


@pytest.mark.parametrize(
    ("kind", "lasts"),
    [(FailureKind.TIMEOUT, True), (FailureKind.AUTH, True), (FailureKind.REFUSED, False)],
)
def test_a_rival_that_is_only_out_of_sight_has_not_stepped_down(kind, lasts):
    world, master, replica = pair()
    replica.promote()
    replica.writes = 100
    world.run(30)
    master.fails = kind
    assert bool(world.run(30).firing(RULE)) == lasts


def test_the_overlap_of_a_sentinel_failover_is_silent():
    world, master, replica = pair(writes=0)
    replica.promote()
    world.run(11)
    master.follow(replica)
    assert world.run(60).noise == []


@pytest.mark.parametrize("parent", ["0" * 40, "a" * 40], ids=["unrelated", "from one backup"])
def test_other_masters_are_no_rivals(parent):
    world = World()
    masters = [world.add(writes=100, replid2=parent, second_offset=5) for _ in range(2)]
    assert world.watch(*masters).run(30).noise == []
