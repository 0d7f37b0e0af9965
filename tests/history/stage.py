"""A history that follows simulated servers, on an event loop in another thread."""

import asyncio
import json
import threading
from contextlib import AsyncExitStack

from redismon.config.schema import Retention, Web
from redismon.demo.lab.process import wait_until
from redismon.facts.events import notable
from redismon.output.trends import Trends
from redismon.report.history import Query
from redismon.service.history.archive import Archive
from redismon.service.history.disk import Disk
from redismon.service.history.history import IncidentHistory
from redismon.web.http import make_app, serving
from redismon.web.post_mortem.routes import add_history_routes
from tests import reports
from tests.live.harness import http_get
from tests.synthetic import KB, MB, World, pair

FOREVER = Retention(max_age=1e10)  # the simulator's dates are fixed


class Stage:
    def __init__(self, path=None, retention=FOREVER, first=()):
        """`first` are the reports that saved state gives before anything is written."""
        self.trends, self.disk = Trends(), Disk(path and (lambda: path))
        self.monitor = reports.FixedMonitor()
        self.archive = Archive(self.disk, retention)
        self.history = IncidentHistory(self.archive, self.trends)
        for report in first:
            self.history.note(report, [])
        self._loop, self._stack = asyncio.new_event_loop(), AsyncExitStack()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        async def start():
            self._writer = asyncio.create_task(self.archive.run())
            app = make_app(self.monitor, self.trends, Web)
            add_history_routes(app, self.history)
            return await self._stack.enter_async_context(serving(app, "127.0.0.1:0"))

        self._thread.start()
        (self.listen,) = self.wait_for(start())
        self.url = f"http://{self.listen}"
        return self

    def __exit__(self, *error):
        async def stop():
            self._writer.cancel()
            await self.history.close()
            await self._stack.aclose()

        self.wait_for(stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def wait_for(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

    def call(self, function, *arguments):
        async def on_the_loop():
            return function(*arguments)

        return self.wait_for(on_the_loop())

    def note(self, report, happened=()):
        self.call(self.history.note, report, happened)
        self.trends.note(report)

    def follow(self, world):
        def step(observations):
            World.step(world, observations)
            self.note(world.report, notable(world.core.happened))

        world.step = step
        return world

    def play(self, name, at=reports.NOW, deployment="default", **fields):
        """An incident that opens and ends."""
        self.note(opened(name, at, deployment, **fields))
        self.note(reports.deployment(name=deployment, evaluated_at=at + 60))

    def get(self, path):
        status, body = http_get(self.listen, path)
        return status, json.loads(body) if path.startswith("/api") else body

    def listed(self, query=""):
        return self.get(f"/api/v1/incidents{query}")[1]["incidents"]

    def story(self, name=None):
        return self.get(f"/api/v1/incidents/{name or self.listed()[0]['id']}")[1]

    def stored(self):
        return self.disk.use(lambda tables: tables.incidents(Query(10_000)))

    def wait_stored(self, name):
        def has_ended():
            return any(each.id == name and each.ended_at for each in self.stored())

        wait_until(has_ended, f"{name} to be stored", every=0.01)


def opened(name, at=reports.NOW, deployment="default", links=(), **fields):
    finding = reports.finding(id=name, incident=name, started_at=at, **fields)
    report = reports.deployment([], links, [finding], deployment, evaluated_at=at)
    pages = (reports.Page(report.findings[0], finding.severity, lead=name),)
    return reports.replace(report, pages=pages)


def slow_link(stage):
    """Left while the incident is open."""
    world, master, replica = pair(writes=1 * MB)
    stage.follow(world).run(60)
    replica.bandwidth = 100 * KB
    return world.run(100), master, replica


def slow_link_record():
    with Stage() as stage:
        world, _, replica = slow_link(stage)
        replica.bandwidth = 10 * MB
        world.run(200)
        return stage.wait_for(stage.history.incident(stage.listed()[0]["id"]))
