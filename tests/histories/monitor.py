"""All that these tests know of how the core is set up, saved and restarted."""

from redismon.engine.core import Core
from redismon.rules.registry import RULES
from redismon.storage.state import freeze, pack, unpack
from tests.synthetic import INTERVAL

# Alerts that outlast their cause by design do so briefly here, to keep each history short.
SHORT_TAILS = {
    "writes_lost": {"lasts": 30.0},
    "keys_vanished": {"lasts": 30.0},
    "restart_loop": {"quiet": 10.0, "max_gap": 30.0},
    "link_flapping": {"quiet": 10.0},
    "full_resync_loop": {"quiet": 10.0, "max_gap": 50.0},
}


def short_tails():
    return {rule: RULES[rule].settings(**values) for rule, values in SHORT_TAILS.items()}


def restart_monitor(world, away):
    deployment = world.core.deployment
    if world.quiet_filter.is_holding:
        world.give(world.quiet_filter.release())
        world.step([])
    data = pack(world.now, {"test": freeze(world.core.memory)}, b"{}")
    del world.core
    world.hang_up()
    world.run(away)
    world.core = Core(deployment, INTERVAL, memory=unpack(data).deployments["test"])
    world.step([])
