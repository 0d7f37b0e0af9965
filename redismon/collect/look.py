"""One look at the deployments: sample for a window, then judge."""

import asyncio
from collections.abc import Callable

from redismon.collect.watcher import Shared, Watcher
from redismon.config.schema import Config
from redismon.engine.core import Core
from redismon.model.report import Report

SAMPLES = 5
LONGEST_STEP = 1.0
SHORTEST_STEP = 0.1
MARGIN = 0.6  # of the whole run's time, kept back for starting and for the output
POLLS_NEEDED = 2  # the second brings the settings, and the first rate


async def look(
    config: Config,
    *,
    window: float,
    timeout: float,
    on_progress: Callable[[float], None] | None = None,
) -> Report:
    cores = [Core(each, step_for(window), one_shot=True) for each in config.deployments]
    return await sample(cores, Shared(), config.timeout, window, timeout, on_progress)


def step_for(window: float) -> float:
    return min(max(window / SAMPLES, SHORTEST_STEP), LONGEST_STEP)


async def sample(
    cores: list[Core],
    shared: Shared,
    poll_timeout: float,
    window: float,
    timeout: float,
    on_progress: Callable[[float], None] | None = None,
) -> Report:
    """Slow nodes are waited for beyond the window, up to `timeout` for the whole run."""
    clock = shared.clock
    began = clock.now()
    deadline = began + max(timeout - MARGIN, timeout / 2)
    window = min(window, (deadline - began) * 0.9)
    step = step_for(window)
    watchers = [Watcher(core, shared, step, poll_timeout, lambda _: None) for core in cores]

    async def watch(watcher: Watcher) -> None:
        watcher.deadline = deadline
        try:
            await watcher.round(began)
            # The window opens once discovery has had its first go.
            due = clock.now()
            closes = min(due + window, deadline - step)
            while due < closes - step / 10 or (watcher.unfinished(POLLS_NEEDED) and due < deadline):
                due = max(due + step, clock.now())
                await asyncio.sleep(min(due, deadline + 0.02) - clock.now())
                await watcher.round(due)
                if on_progress is not None:
                    on_progress(min((clock.now() - began) / max(window, step), 1.0))
        finally:
            await watcher.close()

    beat = asyncio.create_task(clock.beat())
    try:
        await asyncio.gather(*map(watch, watchers))
    finally:
        beat.cancel()
    return Report(tuple(watcher.report for watcher in watchers))
