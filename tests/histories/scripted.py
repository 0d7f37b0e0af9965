"""Steps for histories that are written out by hand."""

from redismon.engine.core import Core
from redismon.storage.state import freeze, pack, unpack


def said(world, rule=None):
    return [
        (f.rule, f.severity.value, f.summary, *f.advice)
        for f in world.alerts(rule)
        if f.severity != "info"
    ]


def delete(world, master, count):
    """One replicated DEL of `count` keys."""
    ledger = world.ledger
    for _ in range(count):
        ledger._adding &= ledger._adding - 1
    master.write(1, adds=False)


def away(world, seconds, meanwhile=lambda: None, one_shot=False):
    """The monitor saves its state, is stopped, and starts again."""
    core = world.core
    data = pack(world.now, {"test": freeze(core.memory)})
    del world.core
    meanwhile()
    world.run(seconds)
    world.core = Core(
        core.deployment, 2, one_shot=one_shot, memory=unpack(data).deployments["test"]
    )
    world._connections.clear()
    world.step([])
    world._round()
