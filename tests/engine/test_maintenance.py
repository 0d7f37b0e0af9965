import pytest

from redismon.facts.planned import Window
from tests.storage.test_state import restart
from tests.synthetic import KB, MB, World, group, pair


def announce(world, node=None, seconds=600):
    window = Window("work", node and node.address, "upgrade", world.now, world.now + seconds)
    world.step([window])


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("role", ["master", "replica"])
def test_its_findings_are_marked_and_page_nobody(role, whole):
    world, master, replica = pair(sync_takes=(5, 70, 5))
    node = master if role == "master" else replica
    announce(world, None if whole else node)
    node.kill()
    findings = [each for each in world.run(200).firing() if each.severity != "info"]
    assert len(findings) > 1
    assert {each.maintenance for each in findings} == {"work"}
    node.restart()
    assert world.run(600).sent == []
    kinds = [event.kind for event in world.report.events if "maintenance" in event.kind]
    assert (kinds, world.report.windows) == (["maintenance_started", "maintenance_ended"], ())


def test_what_is_still_wrong_at_its_end_pages_then():
    world, _, replica = pair()
    announce(world, replica, 60)
    replica.kill()
    assert world.run(58).sent == []
    assert [page.finding.node for page in world.run(12).sent] == [replica.address]


def test_a_node_that_is_back_just_before_the_end_does_not_page():
    world, _, replica = pair()
    announce(world, replica, 41)
    replica.kill()
    world.run(40)
    replica.restart()
    assert world.run(60).sent == []


@pytest.mark.parametrize("in_maintenance", [0, 1])
def test_a_fault_elsewhere_pages_with_the_harm_that_both_do(in_maintenance):
    world = World()
    world.add(master := world.add(writes=KB))
    sentinels = world.sentinels(master)
    planned, other = sentinels.pop(in_maintenance), sentinels[0]
    world.watch(sentinels[1]).run(20)
    announce(world, planned)
    planned.kill()
    assert world.run(30).sent == []
    other.kill()
    page = world.run(40).sent[-1]
    assert (page.finding.node, page.severity) == (other.address, "critical")
    assert len(world.report.pages) == 1


def test_a_replica_that_dies_while_its_master_is_in_maintenance_pages():
    world, master, replica, _ = group(2)
    announce(world, master)
    replica.kill()
    assert [page.finding.node for page in world.run(60).sent] == [replica.address]


def test_lost_writes_still_page():
    world, master, replica = pair(1 * MB)
    announce(world)
    replica.bandwidth = 100 * KB
    world.run(2)
    master.kill()
    replica.promote()
    assert world.run(20).paged == ["writes_lost"]


def test_a_split_brain_still_pages():
    world, _, replica = pair()
    announce(world)
    replica.promote()
    replica.writes = KB
    assert world.run(60).paged == ["split_brain"]


def test_a_window_takes_over_an_open_incident_and_gives_it_back_as_a_new_one():
    world, _, replica = pair()
    replica.kill()
    world.run(30)
    announce(world, replica, 60)
    assert world.report.pages == ()
    first, second = world.run(90).sent
    assert first.finding.id != second.finding.id


def test_a_window_survives_a_restart():
    world, _, replica = pair()
    announce(world, replica)
    replica.kill()
    assert restart(world.run(30), away=60).run(60).sent == []
    assert [window.reason for window in world.report.windows] == ["upgrade"]


def test_a_migration_by_replicaof():
    world = World()
    world.add(old := world.add(writes=10 * KB, sync_takes=(5, 30, 5)))
    new = world.add(keys=0)
    world.watch(old, new).run(20)
    announce(world)
    new.follow(old)
    world.run(200)
    old.writes = 0
    world.run(2)
    new.promote()
    new.writes = 10 * KB
    world.run(10)
    old.follow(new)
    assert world.run(700).sent == []
