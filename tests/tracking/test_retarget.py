from msgspec.structs import replace

from redismon.engine.core import Core
from tests.synthetic import INTERVAL, World


def remove_target(world, server):
    deployment = world.core.deployment
    targets = tuple(target for target in deployment.targets if target.address != server.address)
    world.core = Core(replace(deployment, targets=targets), INTERVAL, memory=world.core.memory)
    world.reports.clear()
    world.step([])
    world.run(60)


def test_dead_nodes_found_through_other_targets_keep_their_alerts():
    world = World()
    masters, replicas = world.cluster()
    master, unrelated = world.add(writes=1000), world.add()
    replica = world.add(master)
    world.add(unrelated)
    world.watch(masters[0], world.sentinels(master)[0], unrelated).run(10)
    replica.kill()
    replicas[1].kill()
    before = {finding.id for finding in world.run(30).firing()}
    assert len(world.firing("node_down")) == 2
    remove_target(world, unrelated)
    assert len(world.nodes) == 11
    for report in world.reports:
        assert {finding.id for finding in report.findings} == before


def test_a_cluster_or_sentinel_group_goes_with_its_only_target():
    world = World()
    masters, _ = world.cluster()
    sentinel, stays = world.sentinels(world.add())[0], world.add()
    world.watch(masters[0], sentinel, stays).run(10)
    remove_target(world, masters[0])
    remove_target(world, sentinel)
    assert (world.nodes, world.alerts()) == ({stays.address}, [])


def test_a_former_target_that_is_still_a_peer_is_found_again_quietly():
    for leaving in (0, 1):
        world = World()
        master = world.add(writes=1000)
        servers = [master, world.add(master), world.add(master)]
        world.watch(*servers[:2]).run(10)
        remove_target(world, servers[leaving])
        assert (len(world.nodes), world.noise) == (3, [])
