"""One check of the deployments: sample for a window, then evaluate."""

import asyncio
from collections.abc import Callable

from redismon.collect.clock import Clock
from redismon.collect.descriptors import room_for_nodes
from redismon.collect.shared import SharedResources
from redismon.collect.watcher import Watcher
from redismon.config.schema import Config
from redismon.engine.core import Core
from redismon.report.result import Report
from redismon.storage.state import Saved

SAMPLES = 5
LONGEST_STEP = 1.0
SHORTEST_STEP = 0.1
MARGIN = 0.6  # of the whole run's time, kept back for starting and for the output
POLLS_NEEDED = 2  # the second brings the settings, and the first rate


class OneShotCheck:
    def __init__(self, config: Config, window: float, saved: Saved | None = None) -> None:
        saved = saved or Saved()
        self._window = window
        self._step = min(max(window / SAMPLES, SHORTEST_STEP), LONGEST_STEP)
        self.clock = Clock(not_before=saved.saved_at)
        self._shared = SharedResources(self.clock, room=room_for_nodes(config))
        self.cores = [
            Core(each, self._step, one_shot=True, memory=saved.deployments.get(each.name))
            for each in config.deployments
        ]
        self._watchers = [
            Watcher(core, self._shared, self._step, config.timeout, lambda _: None)
            for core in self.cores
        ]

    async def take(
        self,
        timeout: float,
        on_progress: Callable[[float], None] | None = None,
        keep_going: Callable[[], bool] = lambda: False,
    ) -> Report:
        """Slow nodes are waited for beyond the window, up to `timeout` for the whole run."""
        clock, step, watchers = self.clock, self._step, self._watchers
        began = clock.now()
        deadline = began + max(timeout - MARGIN, timeout / 2)
        for watcher in watchers:
            watcher.deadline = deadline
        try:
            await asyncio.gather(*(watcher.round(began) for watcher in watchers))
            # The window opens once discovery has had its first go.
            due = clock.now()
            closes = min(due + self._window, deadline - step)
            while due < deadline and (
                due < closes - step / 10
                or any(watcher.unfinished(POLLS_NEEDED, closes + step / 2) for watcher in watchers)
                or keep_going()
            ):
                due = max(due + step, clock.now())
                await asyncio.sleep(min(due, deadline + 0.02) - clock.now())
                await asyncio.gather(*(watcher.round(due) for watcher in watchers))
                if on_progress is not None:
                    on_progress(min((clock.now() - began) / max(closes - began, step), 1.0))
        finally:
            await asyncio.gather(*(watcher.close() for watcher in watchers))
        return Report(tuple(watcher.evaluator.report for watcher in watchers))
