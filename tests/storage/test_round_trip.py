import pytest

from redismon.engine.core import Core
from redismon.storage.state import freeze, thaw
from tests.synthetic import INTERVAL, KB, MB, World


def troubled_world():
    """A slow link, a loop, lost writes, a dead cluster member and a Sentinel group."""
    world = World()
    slow = world.add(master := world.add(writes=MB // 4))
    looping = world.add(world.add(writes=MB, limit=(2 * MB, 0, 0)), synced=False)
    successor = world.add(old := world.add(writes=10 * KB))
    members, _ = world.cluster(2)
    world.watch(world.sentinels(master)[0], looping, successor, members[0]).run(10)
    slow.bandwidth, successor.swallowed = 100 * KB, True
    world.run(4)
    for dead in (old, members[1]):
        dead.kill()
    members[1].failed = True
    successor.promote()
    return world.run(40)


def reloaded(core):
    memory = thaw(freeze(core.memory))
    return Core(core.deployment, INTERVAL, memory=memory)


@pytest.mark.parametrize("every", [2, 20])
def test_a_core_that_is_saved_and_loaded_judges_alike(every):
    def course(reload):
        world = troubled_world()
        for _ in range(20 // every):
            if reload:
                world.core = reloaded(world.core)
            world.run(every)
        return world.report

    plain, interrupted = course(False), course(True)
    rules = {"output_buffer_growth", "full_resync_loop", "writes_lost", "cluster_degraded"}
    assert rules <= {finding.rule for finding in plain.findings}
    assert interrupted.links == plain.links
    assert interrupted.events == plain.events
    assert [(f.id, f.state, f.summary, f.caused_by) for f in interrupted.findings] == [
        (f.id, f.state, f.summary, f.caused_by) for f in plain.findings
    ]
    assert [p.finding.id for p in interrupted.pages] == [p.finding.id for p in plain.pages]
