"""Watches every deployment until it is cancelled."""

import asyncio
from collections.abc import Callable

from redismon.collect.watcher import Shared, Watcher
from redismon.config.schema import Config
from redismon.engine.core import Core
from redismon.model.histogram import Histogram
from redismon.model.report import DeploymentReport, Report

PHASES = 10  # deployments share this many start times an interval, which saves wake-ups
STALLED_AFTER = 10.0  # seconds, on top of three intervals


class Monitor:
    def __init__(self, config: Config, on_report: Callable[[DeploymentReport], None]) -> None:
        self._config = config
        self._shared = shared = Shared()
        self._began = shared.clock.now()
        self._watchers = [
            Watcher(Core(each, config.interval), shared, config.interval, config.timeout, on_report)
            for each in config.deployments
        ]

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._shared.clock.beat())
            for number, watcher in enumerate(self._watchers):
                tasks.create_task(watcher.run(number % PHASES / PHASES * watcher.interval))

    def report(self) -> Report:
        return Report(tuple(watcher.report for watcher in self._watchers))

    @property
    def ready(self) -> bool:
        return all(watcher.judged_at is not None for watcher in self._watchers)

    @property
    def stalled(self) -> bool:
        oldest = min((w.judged_at or self._began for w in self._watchers), default=float("inf"))
        return self._shared.clock.now() - oldest > 3 * self._config.interval + STALLED_AFTER

    @property
    def lateness(self) -> Histogram:
        return self._shared.lateness

    @property
    def polls_skipped(self) -> int:
        return self._shared.polls_skipped
