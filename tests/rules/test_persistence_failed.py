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
