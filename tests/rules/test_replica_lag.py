import pytest
from pytest import approx

from tests.synthetic import KB, MB, World, pair

RULE = "replica_lag"


@pytest.mark.parametrize("writes", [10 * KB, 100 * MB])
@pytest.mark.parametrize(
    ("seconds", "verdict"), [(4, "clear"), (50, "warning"), (140, "critical"), (800, "critical")]
)
def test_a_link_at_half_speed_loses_half_a_second_each_second(writes, seconds, verdict):
    world, master, replica = pair(writes, limit=(0, 0, 0))
    replica.bandwidth = writes / 2
    assert world.run(seconds).says(RULE, master, replica) == verdict
    assert world.report.links[0].lag_seconds == approx(seconds / 2, rel=0.02)
    assert bool(world.firing(RULE)) == (verdict != "clear")
    replica.bandwidth = float("inf")
    assert world.run(14).firing(RULE) == []


def test_lag_counts_from_the_root_and_names_the_slow_hop():
    world = World()
    master = world.add(writes=100 * KB)
    last = world.add(middle := world.add(master))
    world.watch(master).run(10)
    middle.bandwidth = 50 * KB
    below = next(f for f in world.run(60).firing(RULE) if f.replica == last.address)
    assert below.evidence["lag_seconds"] == approx(30, abs=1)
    assert below.evidence["slow_hop"] == f"{master.address} -> {middle.address}"
    assert below.caused_by == world.finding("output_buffer_growth").id


def test_unknown_without_the_master():
    world = World()
    replica = world.add(master := world.add(writes=KB))
    assert world.watch(replica, discover=False).run(4).says(RULE, master, replica) == "unknown"
    assert world.report.links[0].lag_seconds is None
