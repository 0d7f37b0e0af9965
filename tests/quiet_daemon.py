"""The daemon's parts on a simulated pair that has become quiet, in virtual time."""

import time

from redismon.collect.clock import Clock
from redismon.config.schema import Config, Deployment, Target
from redismon.engine.quiet_filter import RoundEnd
from redismon.service.parts import Parts
from redismon.storage.state import Saved
from tests.synthetic import KB, World


class QuietDaemon:
    def __init__(self, monkeypatch):
        self.world = world = World()
        self.master = world.add(writes=5 * KB)
        self.replica = world.add(self.master)
        monkeypatch.setattr(time, "time", lambda: world.now)
        monkeypatch.setattr(Clock, "now", lambda _: world.now)
        deployment = Deployment(name="test", targets=(Target(self.master.address),))
        self.parts = Parts(Config(deployments=(deployment,)), Saved())
        self.evaluator = self.parts.monitor._watches["test"].evaluator
        self.polled = {}  # each address's latest scrape
        self.run(80)
        assert self.evaluator.quiet_filter.is_quiet

    def run(self, seconds):
        world, evaluator = self.world, self.evaluator
        for _ in range(seconds // world.interval):
            world.run(world.interval)
            for poll in list(evaluator.plan.values()):
                self.polled[poll.address] = world.scrape(poll)
                evaluator.observe(self.polled[poll.address])
            evaluator.end_round(RoundEnd(world.now, world.now))
            evaluator.backlog.flush()
        return world.now
