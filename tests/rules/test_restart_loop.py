import pytest

from tests.synthetic import pair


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
