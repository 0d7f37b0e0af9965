import pytest

from tests.synthetic import MB, World, group, pair

RULE = "link_silent"


@pytest.mark.parametrize("writes", [0, 1 * MB])
@pytest.mark.parametrize(("replicas", "severity"), [(1, "critical"), (2, "warning")])
def test_a_black_hole_fires_within_25_seconds(writes, replicas, severity):
    world, _, replica, *_ = group(replicas, writes)
    replica.swallowed = True
    finding = world.run(24).finding(RULE)
    assert (finding.replica, finding.severity) == (replica.address, severity)
    assert finding.evidence["silent_seconds"] >= 24
    replica.swallowed = False
    assert world.run(40).firing(RULE) == []
    assert world.paged == [RULE]


def test_it_stays_one_page_after_redis_drops_the_link():
    world, _, replica = pair()
    replica.swallowed = True
    assert world.run(150).finding("link_down").caused_by == world.finding(RULE).id
    assert world.paged == [RULE]


def test_an_idle_master_is_clear():
    world, master, replica = pair(writes=0)
    assert world.run(60).says(RULE, master, replica) == "clear"
    assert world.noise == []


def test_the_replica_alone_can_tell():
    world = World()
    replica = world.add(master := world.add())
    assert world.watch(replica, discover=False).run(30).noise == []
    replica.swallowed = True
    assert world.run(24).finding(RULE).node == master.address
    replica.kill()
    assert world.run(2).says(RULE, master, replica) == "unknown"
