import pytest

from tests.synthetic import group

RULE = "link_flapping"


@pytest.mark.parametrize("refuses", [(), ("CLIENT",)])
@pytest.mark.parametrize(
    ("breaks", "apart", "fires"), [(2, 10, False), (3, 10, True), (6, 60, True), (3, 400, False)]
)
def test_repeated_partial_resyncs(breaks, apart, fires, refuses):
    world, master, replica = group(1, refuses=refuses)
    for _ in range(breaks):
        replica.disconnect()
        world.run(apart)
    found = [(f.replica, f.severity, f.evidence["reconnects"]) for f in world.alerts(RULE)]
    assert found == [(replica.address, "warning", breaks)] * fires
    assert world.run(130).says(RULE, master, replica) == "clear"
    master.kill()
    assert world.run(2).says(RULE, master, replica) == "unknown"


def test_one_break_on_each_of_three_links_is_no_flapping():
    world, _, *replicas = group(3)
    for replica in replicas:
        replica.disconnect()
        world.run(6)
    assert world.noise == []


def test_resuming_several_times_during_a_promotion_is_no_flapping():
    world, master, successor, other = group(2)
    master.kill()
    successor.promote()
    other.follow(successor)
    successor.counters["sync_partial_ok"] += 2
    world.run(40)
    other.disconnect()
    assert world.run(10).alerts(RULE) == []
