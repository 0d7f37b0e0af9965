import pytest

from redismon.rules.replica_missing import Settings
from tests.synthetic import World, group, pair

RULE = "replica_missing"


@pytest.mark.parametrize(("replicas", "severity"), [(1, "critical"), (2, "warning")])
def test_a_lost_replica_that_is_known_only_from_its_master(replicas, severity):
    world, master, replica, *_ = group(replicas, settings={"discover": False})
    replica.kill()
    finding = world.run(16).finding(RULE)
    assert (finding.replica, finding.severity) == (replica.address, severity)
    replica.restart()
    assert world.run(8).firing(RULE) == []
    master.kill()
    assert world.run(2).says(RULE, master, replica) == "unknown"


@pytest.mark.parametrize(
    ("replicas", "wanted", "verdict"),
    [(0, 0, "clear"), (2, 2, "clear"), (1, 2, "warning"), (0, 1, "critical")],
)
def test_min_replicas(replicas, wanted, verdict):
    world, master, *_ = group(replicas, settings={"rules": {RULE: Settings(min_replicas=wanted)}})
    assert world.says(RULE, master) == verdict


@pytest.mark.parametrize(("good", "verdict"), [(1, "clear"), (0, "critical")])
def test_min_replicas_to_write(good, verdict):
    world, master, _ = pair(info={"min_slaves_good_slaves": good})
    assert world.says(RULE, master) == verdict


def test_sentinel_remembers_a_replica_that_died_earlier():
    world = World()
    replica = world.add(master := world.add())
    replica.kill()
    world.watch(world.sentinels(master)[0]).run(20)
    assert world.finding(RULE).node == replica.address
