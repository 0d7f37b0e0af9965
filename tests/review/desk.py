"""Simulated deployments, followed by the history and reviewed through its routes."""

from types import SimpleNamespace
from unittest.mock import patch

from redismon.config.schema import Web
from redismon.demo.lab.process import wait_until
from redismon.facts.events import notable
from redismon.service import review
from redismon.service.history.hours import Hours
from redismon.web.http import make_app, serving
from redismon.web.review.routes import add_review_routes
from tests import reports
from tests.history.stage import FOREVER, Stage
from tests.synthetic import KB, START, World

ROOMY = {"maxclients": 10_000}


class Desk(Stage):
    """It also stands in for the monitor. The present is that of the latest evaluation."""

    stalled = False

    def __init__(self, path=None, retention=FOREVER):
        super().__init__(path, retention)
        self.hours, self.worlds, self.now = Hours(self.archive), {}, START

    def __enter__(self):
        async def start():
            app = make_app(reports.FixedMonitor(), self.trends, Web)
            add_review_routes(app, review.Reviewer(self, self.archive, self.hours))
            return await self._stack.enter_async_context(serving(app, "127.0.0.1:0"))

        super().__enter__()
        clock = SimpleNamespace(time=lambda: self.now)
        for module in ("service.review", "web.review.routes", "web.post_mortem.query"):
            self._stack.enter_context(patch(f"redismon.{module}.time", clock))
        (self.listen,) = self.wait_for(start())
        self.url = f"http://{self.listen}"
        return self

    def __exit__(self, *error):
        self.call(self.hours.store)
        super().__exit__(*error)

    def core(self, name):
        return self.worlds[name].core

    def snapshots(self):
        return {name: world.core.snapshot for name, world in self.worlds.items()}

    def evaluated_report(self, name):
        return self.worlds[name].report

    def follow(self, world):
        def evaluate(now, wall):
            World._evaluate(world, now, wall)
            self.worlds[world.report.name], self.now = world, wall
            self.note(world.report, notable(world.core.happened))
            self.call(self.hours.note, world.core, world.report, world.quiet_filter.take_peaks())

        world._evaluate = evaluate
        return world

    def pair(self, writes=10 * KB, name="test", settings=None, **traits):
        """On two hosts, watched for half a minute."""
        world = self.follow(World())
        master = world.add(writes=writes, info=dict(ROOMY), **traits)
        replica = world.add(master, info=dict(ROOMY), **traits)
        return world.watch(master, name=name, **settings or {}).run(32), master, replica

    def review(self, query=""):
        status, found = self.get(f"/api/v1/review{query}")
        assert status == 200, found
        return found

    def only(self, query=""):
        [deployment] = self.review(query)["deployments"]
        return deployment

    def room(self, resource):
        [room] = [each for each in self.only()["headroom"] if each["resource"] == resource]
        return room

    def fixes(self, harm):
        return [each for each in self.review()["fixes"] if each["harm"] == harm]

    def wait_written(self):
        wait_until(lambda: not self.call(self.archive.waiting_hours), "the disk", every=0.01)
