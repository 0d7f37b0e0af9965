"""The daemon: poll and serve until a signal says to stop."""

import asyncio
import logging
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

from redismon import __version__
from redismon.config.schema import Config
from redismon.model.report import DeploymentReport
from redismon.model.units import plural
from redismon.output.http import make_app, serving
from redismon.output.source import Source
from redismon.output.wording import format_duration
from redismon.service.alert_log import AlertLog

log = logging.getLogger(__name__)

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


class Watcher(Source, Protocol):
    async def run(self) -> None: ...


MakeWatcher = Callable[[Config, Callable[[DeploymentReport], None]], Watcher]


async def serve(config: Config, make_monitor: MakeWatcher) -> None:
    """Returns after a stop signal. If polling fails it raises: old results must not be served."""
    with _stop_signal() as stop:
        monitor = make_monitor(config, AlertLog().note)
        async with serving(make_app(monitor), config.listen) as addresses:
            log.info(
                "redismon %s polls %s every %s",
                __version__,
                plural(len(config.deployments), "deployment"),
                format_duration(config.interval),
            )
            for address in addresses:
                log.info("listening on http://%s", address)
            await _poll_until(stop, monitor)
    log.info("stopped on %s", stop.result().name)


async def _poll_until(stop: asyncio.Future[signal.Signals], monitor: Watcher) -> None:
    polling = asyncio.create_task(monitor.run())
    try:
        await asyncio.wait((polling, stop), return_when=asyncio.FIRST_COMPLETED)
    finally:
        polling.cancel()
        with suppress(asyncio.CancelledError):
            await polling
    if not stop.done():
        raise RuntimeError("polling ended by itself")


@contextmanager
def _stop_signal() -> Iterator[asyncio.Future[signal.Signals]]:
    loop = asyncio.get_running_loop()
    stop: asyncio.Future[signal.Signals] = loop.create_future()

    def on_signal(number: signal.Signals) -> None:
        if not stop.done():
            stop.set_result(number)

    for number in STOP_SIGNALS:
        loop.add_signal_handler(number, on_signal, number)
    try:
        yield stop
    finally:
        for number in STOP_SIGNALS:
            loop.remove_signal_handler(number)
