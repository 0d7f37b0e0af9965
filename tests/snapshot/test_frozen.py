from copy import deepcopy

from msgspec import to_builtins

from tests.synthetic import KB, World


def test_later_polls_change_nothing_in_a_snapshot():
    world = World()
    masters, _ = world.cluster(writes=10 * KB)
    slow, successor = world.add(master := world.add(writes=100 * KB)), world.add(master)
    slow.bandwidth = KB
    snapshot = world.watch(masters[0], world.sentinels(master)[0]).run(20).core.snapshot
    before = deepcopy(to_builtins(snapshot))
    master.kill()
    successor.promote()
    masters[1].start_empty()
    assert world.run(30).firing("writes_lost")
    assert to_builtins(snapshot) == before
