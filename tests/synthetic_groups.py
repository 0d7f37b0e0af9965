"""Simulated groups that Sentinel or a cluster manages, and the questions of the gate."""

from redismon.engine.failover import stop_verdict
from redismon.facts.planned import StopQuestion
from tests.synthetic import KB, World


def guarded(replicas=1, sentinels=3, quorum=2, **settings):
    """The world, a master, its replicas and its Sentinels, watched while healthy."""
    world = World()
    master = world.add(writes=10 * KB)
    copies = [world.add(master) for _ in range(replicas)]
    guards = world.sentinels(master, sentinels, quorum)
    return world.watch(guards[0], **settings).run(12), master, copies, guards


def clustered(shards=3):
    """The world, the masters and one replica of each, watched while healthy."""
    world = World()
    masters, replicas = world.cluster(shards)
    return world.watch(masters[0]).run(12), masters, replicas


def needs_replicas(server, count):
    server.config["min-slaves-to-write"] = str(count)
    server.info["min_slaves_good_slaves"] = len(server.replicas)
    server.world.core.ask_again()


def limit_memory(server, size, policy="allkeys-lru"):
    server.info |= {"maxmemory": size, "maxmemory_policy": policy}


def prediction(world, master):
    [found] = [each for each in world.report.failovers if each.master == master.address]
    return found


def about(*servers, **more):
    return StopQuestion(tuple(getattr(each, "address", each) for each in servers), **more)


def verdict(world, *servers, **more):
    return stop_verdict([world.core], about(*servers, **more), world.now)


def refusal(world, *servers, **more):
    """The reasons why the servers must not be stopped."""
    found = verdict(world, *servers, **more)
    assert not found.safe, found.reason
    assert found.remedies
    return found.reason


def notes(world, *servers, **more):
    """The notes on a stop that is safe."""
    found = verdict(world, *servers, **more)
    assert found.safe, found.reason
    return " ".join(found.notes)
