"""Only a replica restores redundancy."""

import pytest

from redismon.config.schema import Discovery
from redismon.engine.forgetting import why_not_forget
from redismon.facts.planned import Retirement
from tests.synthetic import KB, World, group, pair

SOON = {"discovery": Discovery(forget_after=20, forget_lost_after=100)}


def refusal(world, server):
    return why_not_forget(world.core.find(server.address), world.core.snapshot)


def forget(world, server):
    assert refusal(world, server) is None
    world.step([Retirement(server.address)])


def die(world, replica):
    replica.kill()


def come_back_detached(world, replica):
    replica.follow(None)
    replica.start_empty()


def follow_a_stranger(world, replica):
    replica.follow(world.add())


@pytest.mark.parametrize("leave", [die, come_back_detached, follow_a_stranger])
@pytest.mark.parametrize("ending", ["forget", "replacement"])
def test_no_timer_resolves_the_loss_of_the_last_replica(leave, ending):
    world, master, replica = pair(settings=SOON)
    leave(world, replica)
    (page,) = world.run(400).report.pages
    assert page.severity == "critical"
    forget(world, replica) if ending == "forget" else world.add(master, synced=False)
    assert world.run(200).report.pages == ()
    assert {each.finding.id for each in world.sent} == {page.finding.id}


def test_a_replica_that_cannot_be_promoted_replaces_none():
    world, master, replica = pair(settings=SOON)
    replica.kill()
    world.run(20)
    world.add(master, synced=False, info={"slave_priority": 0})
    assert world.run(400).finding("node_down").node == replica.address


def test_a_timer_still_removes_one_of_two_replicas():
    world, _, replica, _ = group(2, settings=SOON)
    replica.kill()
    assert replica.address not in world.run(120).nodes
    assert world.report.pages == ()


def test_a_forgotten_replica_stays_forgotten_though_sentinel_lists_it():
    world = World()
    world.add(master := world.add(writes=KB))
    replica = world.add(master)
    world.watch(world.sentinels(master)[0]).run(20)
    replica.kill()
    forget(world.run(30), replica)
    assert (world.run(200).report.pages, replica.address in world.nodes) == ((), False)
    assert "forgotten" in [event.kind for event in world.report.events]
    replica.restart()
    assert replica.address in world.run(20).nodes


def test_what_cannot_be_forgotten():
    world = World()
    master = world.add()
    replica = world.add(master)
    members, (member, *_) = world.cluster()
    world.watch(replica, members[0]).run(20)
    assert "still replicates from" in refusal(world, master)
    for each in (replica, member):
        each.kill()
    world.run(10)
    assert "is a target" in refusal(world, replica)
    assert f"CLUSTER FORGET {member.node_id}" in refusal(world, member)
