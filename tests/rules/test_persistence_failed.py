import pytest

from tests.synthetic import World

RULE = "persistence_failed"
SAVE, WRITE = "rdb_last_bgsave_status", "aof_last_write_status"


@pytest.mark.parametrize(
    ("info", "config", "on_replica", "verdict"),
    [
        ({}, {}, False, "clear"),
        ({SAVE: "err"}, {}, False, "critical"),
        ({SAVE: "err"}, {"save": None, "stop-writes-on-bgsave-error": None}, False, "critical"),
        ({SAVE: "err"}, {"stop-writes-on-bgsave-error": "no"}, False, "warning"),
        ({SAVE: "err"}, {"save": ""}, False, "warning"),
        ({SAVE: "err"}, {}, True, "warning"),
        ({WRITE: "err"}, {"save": ""}, False, "critical"),
        ({"aof_last_bgrewrite_status": "err"}, {}, False, "warning"),
        ({SAVE: None, WRITE: None}, {}, False, "unknown"),
    ],
)
def test_verdicts(info, config, on_replica, verdict):
    world = World()
    server = world.add(world.add() if on_replica else None, info=info)
    server.config |= config
    assert world.watch(server).run(6).says(RULE, server) == verdict
    assert bool(world.firing(RULE)) == (verdict in ("warning", "critical"))
    server.info = {}
    assert world.run(2).firing(RULE) == []


@pytest.mark.parametrize(
    ("version", "config", "crashes"),
    [
        ("7.0.15", {}, True),
        ("7.0.15", {"replica-ignore-disk-write-errors": "yes"}, False),
        ("7.0.15", {"save": ""}, False),
        ("6.2.14", {}, False),
    ],
)
def test_a_replica_that_would_crash_at_the_next_write(version, config, crashes):
    world = World()
    replica = world.add(world.add(), info={SAVE: "err", "redis_version": version})
    replica.config |= config
    found = world.watch(replica).run(6).finding(RULE)
    assert ("can crash it" in found.summary) is crashes
    assert ("disk-write-errors yes" in " ".join(found.advice)) is crashes
