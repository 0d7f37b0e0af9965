"""One large cluster. It is simulated, since the gossip of a real one would fill the machine."""

import time

from redismon.engine.core import Core
from redismon.engine.failover import stop_verdict
from redismon.facts.planned import StopQuestion
from tests.synthetic import INTERVAL, World

HOSTS = 10


def address(number, host):
    return f"10.0.0.{host % HOSTS + 1}:{7000 + number}"


def time_cluster(nodes):
    """The CPU seconds of each kind of work, without those of the simulator."""
    world, shards, rounds = World(), nodes // 2, []
    for n in range(shards):
        slots = 16384 // shards + (n < 16384 % shards)
        master = world.add(address=address(2 * n, n), member=True, slots=slots)
        world.add(master, address(2 * n + 1, n + 1), member=True)
    step = world.step
    world.step = lambda polls: (rounds.append((polls, world.now)), step(polls))
    world.watch(world.servers[0]).run(2 * INTERVAL)
    core = Core(world.core.deployment, INTERVAL)
    costs = [_cpu_seconds(core.step, *each) for each in rounds]
    assert len(core.snapshot.watched) == nodes
    node, host = StopQuestion(nodes=(address(0, 0),)), StopQuestion(hosts=("10.0.0.1",))
    return {
        "discovery and three rounds": sum(costs),
        "one evaluated round": costs[-1],
        "the gate for a node": _cpu_seconds(stop_verdict, [core], node),
        "the gate for a host with a tenth": _cpu_seconds(stop_verdict, [core], host),
    }


def _cpu_seconds(work, *arguments):
    began = time.process_time()
    work(*arguments)
    return time.process_time() - began
