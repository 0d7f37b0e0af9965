import pytest

from redismon.facts.observations import BUSY_WITH, Failure, FailureKind, Scrape
from tests.synthetic import World, pair


@pytest.mark.parametrize(("restarts", "pages"), [(1, []), (2, []), (3, ["restart_loop"])])
def test_quick_restarts(restarts, pages):
    world, _, replica = pair()
    for _ in range(restarts):
        replica.restart()
        world.run(10)
    assert world.run(120).paged == pages
    assert not world.firing("restart_loop")


def test_a_server_that_is_killed_while_it_loads():
    world, master, _ = pair()
    master.info["loading"] = 1
    for _ in range(3):
        master.restart()
        world.run(6)
    assert world.finding("restart_loop").evidence["likely_cause"] == "killed_while_loading"


@pytest.mark.parametrize(("slots", "verdict"), [(1, "critical"), (0, "warning")])
def test_a_master_without_slots_is_in_charge_of_nothing(slots, verdict):
    world = World()
    masters, _ = world.cluster()
    masters[0].slots -= slots
    master = world.add(member=True, slots=slots)
    world.watch(masters[0]).run(30)
    for _ in range(3):
        master.restart()
        world.run(6)
    assert world.says("restart_loop", master) == verdict
    busy = Failure(FailureKind.BUSY, BUSY_WITH["script"])
    world.step([Scrape(master.address, world.now, world.now, failure=busy)])
    assert world.says("server_blocked", master) == verdict
