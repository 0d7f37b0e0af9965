"""The daemon: poll, page and serve until a signal says to stop."""

import asyncio
import logging
import signal
import ssl
import time
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

from redismon import __version__
from redismon.output.wording import format_duration
from redismon.report.units import plural
from redismon.service import probe
from redismon.service.admin import Admin
from redismon.service.history.disk import Disk
from redismon.service.parts import Parts
from redismon.service.reloader import Reloader
from redismon.service.self_check import daemon_name
from redismon.service.settings import DaemonSettings
from redismon.service.signals import Signals
from redismon.service.state_saver import StateSaver
from redismon.service.systemd import Systemd
from redismon.storage.owner import Owner
from redismon.waiting import next_tick
from redismon.web.admin import add_admin_routes
from redismon.web.http import make_app, serving
from redismon.web.post_mortem.routes import add_history_routes
from redismon.web.review.routes import add_review_routes

log = logging.getLogger(__name__)

READY_WITHIN = 30.0  # systemd gives up on a start after 90 s, which a first round can outlast
STATUS_EVERY = 2.0


async def serve(settings: DaemonSettings, config_file: Path | None = None) -> None:
    """Returns after a stop signal. If a part fails it raises: old results must not be served."""
    with Signals() as signals:
        await Daemon(settings, signals, config_file).run()
    log.info("stopped on %s", signals.stop.result().name)


class Daemon:
    def __init__(
        self, settings: DaemonSettings, signals: Signals, config_file: Path | None = None
    ) -> None:
        config, faults = settings.whole()
        self._shard = shard = settings.shard
        self._signals, self._config_file = signals, config_file
        self._systemd = Systemd()
        self._announced = asyncio.Event()
        owner = Owner.of(settings.written, config_file)
        self._saver = StateSaver(config.state_directory, shard, config.listen, owner)
        saved = self._saver.load()
        disk = Disk(self._saver.history_path if self._saver.has_room_for_history else None)
        self._parts = Parts(config, saved, disk)
        self._reloader = Reloader(settings, self._parts, faults)

    async def run(self) -> None:
        parts, saver, tls = self._parts, self._saver, self._reloader.certificate
        if tls is not None:
            tls.sni_callback = self._use_latest_certificate
        admin = Admin(
            parts.monitor, parts.gate, lambda: saver.save_now(parts.monitor, parts.notifier.save)
        )
        app = make_app(parts, parts.trends, lambda: parts.config.web)
        add_admin_routes(app, admin, parts, lambda: parts.config.web)
        add_history_routes(app, parts.history)
        add_review_routes(app, parts.reviewer)
        async with serving(app, parts.config.listen, tls) as addresses:
            log.info("redismon %s %s", __version__, self._duty())
            urls = [f"{'https' if tls else 'http'}://{address}" for address in addresses]
            for url in urls:
                log.info("listening on %s", url)
            probe.publish(urls[0])
            parts.self_check.name = daemon_name(addresses[0])  # the port may have been 0
            saver.before_writing = parts.history.archive.wait_for_endings
            await _run_until(
                self._signals.stop,
                parts.monitor.run(),
                parts.notifier.run(),
                parts.history.archive.run(),
                saver.run(parts.monitor, parts.notifier.save, parts.changed),
                self._check_itself(),
                self._report_to_systemd(),
                self._reload_on_hangup(),
                self._reloader.follow(),
            )
            self._systemd.stopping()
            parts.hours.store()
            await asyncio.gather(
                saver.close(parts.monitor, parts.notifier.save),
                parts.history.close(),
                parts.recorder.close(),
            )

    def _use_latest_certificate(
        self, connection: ssl.SSLSocket | ssl.SSLObject, *_: object
    ) -> None:
        if self._reloader.certificate is not None:
            connection.context = self._reloader.certificate

    def _duty(self) -> str:
        config = self._parts.config
        shard = f" as shard {self._shard}" if self._shard.total > 1 else ""
        if not config.deployments:
            why = "every deployment belongs to another shard" if shard else "no target is listed"
            return f"polls nothing{shard}: {why}"
        deployments = plural(len(config.deployments), "deployment")
        return f"polls {deployments} every {format_duration(config.interval)}{shard}"

    def _status(self) -> str:
        parts = self._parts
        remarks = [
            "polling has stalled" if parts.stalled else self._duty(),
            f"{plural(parts.alerts_firing, 'alert')} firing",
            self._saver.fault,
            parts.history.archive.fault,
            parts.recorder.fault,
            parts.reload_fault,
            *parts.unreadable_inputs[:1],
        ]
        return "; ".join(filter(None, remarks))

    async def _check_itself(self) -> None:
        while True:
            self._parts.check_itself(self._saver.fault, time.monotonic(), time.time())
            await next_tick(STATUS_EVERY)

    async def _report_to_systemd(self) -> None:
        systemd, deadline = self._systemd, time.monotonic() + READY_WITHIN
        while not self._parts.ready and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        self._announced.set()
        told = False
        while True:
            status = self._status()
            told = told or systemd.ready(status)
            systemd.status(status)
            if not self._parts.stalled:
                systemd.feed_watchdog()
            await next_tick(min(STATUS_EVERY, (systemd.watchdog or float("inf")) / 3))

    async def _reload_on_hangup(self) -> None:
        await self._announced.wait()
        while await self._signals.hangup.wait():
            self._signals.hangup.clear()
            self._systemd.reloading()
            fault = await self._reloader.reload()
            if fault is None:
                self._saver.pass_to(Owner.of(self._reloader.written, self._config_file))
                log.info("reloaded the configuration; %s", self._duty())
            else:
                fault = f"reload failed, so the old configuration stays: {fault}"
                log.error("%s", fault)
            self._parts.reload_fault = fault
            self._systemd.ready(self._status())


async def _run_until(
    stop: asyncio.Future[signal.Signals], *jobs: Coroutine[None, None, None]
) -> None:
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        ends: list[asyncio.Future[Any]] = [*tasks, stop]
        await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        outcomes = await asyncio.gather(*tasks, return_exceptions=True)
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            raise outcome
    if not stop.done():
        raise RuntimeError("a part of the daemon ended by itself")
