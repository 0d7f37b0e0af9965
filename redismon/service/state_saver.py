"""Keeps the daemon's state on disk, so that a restart neither resolves nor repeats a page."""

import asyncio
import errno
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from msgspec import Raw

from redismon.collect.monitor import Monitor
from redismon.engine.state import EngineState
from redismon.report.units import format_seconds
from redismon.service.shard import Shard
from redismon.service.threads import in_thread
from redismon.slicing import in_slices
from redismon.storage.state import Saved, freeze, pack
from redismon.storage.state_file import StateFile
from redismon.waiting import wait_at_most

log = logging.getLogger(__name__)

SAVE_EVERY = 300.0
RETRY_AFTER = 15.0
REST = 10  # times as long as each save took
# Rest that may be put off. A page's delivery follows its alert at once, and both need a save.
REST_OWED = 30.0
SHORTEST_REST = 1.0
ASKED_SAVE_TAKES = 5.0
CATCHING_UP_TAKES = 2.0  # what is left is as if the daemon had stopped a little sooner
LAST_SAVE_TAKES = 5.0  # of waiting for the disk
USABLE_FOR = 3600.0  # after that, old alerts would page again only to resolve
MOST_TWINS = 16
WORKS_AT_A_TIME = 0.005  # before the polls get a turn


class StateSaver:
    """Without a directory it keeps nothing."""

    def __init__(self, directory: Path | None, shard: Shard, listen: str) -> None:
        self.fault: str | None = None  # why the last save failed
        self.before_writing: Callable[[], Awaitable[None]] | None = None
        self._directory = directory
        self._listen = listen
        # N is left out of the name, so that what a new shard does not take over keeps its state.
        twins = ["", *(f"-twin-{number}" for number in range(1, MOST_TWINS))]
        self._names = [f"shard-{shard.number}{twin}.state" for twin in twins]
        self._file: StateFile | None = None
        self._lock = asyncio.Lock()
        self._writing: asyncio.Future[None] | None = None

    def load(self) -> Saved:
        if self._directory is None:
            return Saved()
        try:
            file, saved = self._claim(self._directory)
        except OSError as error:
            self._failed(error)
            return Saved()
        age = time.time() - saved.saved_at
        if saved.deployments and age > USABLE_FOR:
            log.info("%s is %s old, so redismon starts without it", file.path, format_seconds(age))
            saved.deployments = {
                name: EngineState(maintenance=memory.maintenance)
                for name, memory in saved.deployments.items()
                if memory.maintenance.windows
            }
        else:
            log.info("state is %s %s", "restored from" if saved.saved_at else "kept in", file.path)
        return saved

    def history_path(self) -> Path | None:
        """Beside the state file, whose lock makes it this daemon's alone."""
        file = self._file
        return file.path.with_suffix(".history") if file else None

    def _claim(self, directory: Path) -> tuple[StateFile, Saved]:
        """A file that no running daemon holds: if possible, the one last used at this address."""
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        files = [StateFile(directory / name) for name in self._names]
        for file in sorted(files, key=lambda file: file.last_owner() != self._listen):
            if file.lock(self._listen):
                self._file = file
                return file, file.load()
        raise OSError(errno.EBUSY, f"{MOST_TWINS} other daemons are using it")

    async def run(
        self, monitor: Monitor, notifier: Callable[[], bytes], changed: asyncio.Event
    ) -> None:
        """Save now and then, and at once after a change: a page that is not saved is sent again."""
        patience, rested_at = RETRY_AFTER, 0.0
        while True:
            await wait_at_most(changed, patience)
            changed.clear()
            began = time.monotonic()
            await self._save(monitor, notifier)
            took = time.monotonic() - began
            patience = RETRY_AFTER if self.fault else SAVE_EVERY
            owed = min(max(rested_at - began, 0) + REST * took, REST_OWED + RETRY_AFTER)
            rested_at = began + took + owed
            await asyncio.sleep(max(owed - REST_OWED, SHORTEST_REST if self.fault else 0))

    async def save_now(self, monitor: Monitor, notifier: Callable[[], bytes]) -> bool:
        """Whether the present state is on disk."""
        with suppress(TimeoutError):
            async with asyncio.timeout(ASKED_SAVE_TAKES):
                await self._save(monitor, notifier)
                return self._directory is not None and self.fault is None
        return False

    async def close(self, monitor: Monitor, notifier: Callable[[], bytes]) -> None:
        until = time.monotonic() + CATCHING_UP_TAKES
        for name in monitor.cores() if self._directory else ():
            if time.monotonic() < until:
                monitor.catch_up(name)
        saving = asyncio.create_task(self._save(monitor, notifier))
        # A large fleet takes seconds to pack. Only time that is spent idle is the disk's.
        began = time.monotonic() - time.process_time()
        while not (await asyncio.wait([saving], timeout=0.1))[0]:
            if time.monotonic() - time.process_time() - began > LAST_SAVE_TAKES:
                log.error("cannot save state in %s: the disk does not answer", self._directory)
                saving.cancel()
                return
        if self._file is not None:
            self._file.unlock()

    async def _save(self, monitor: Monitor, notifier: Callable[[], bytes]) -> None:
        directory = self._directory
        if directory is None:
            return
        async with self._lock:
            if self._writing is not None and not self._writing.done():
                await asyncio.wait([self._writing])
            await self._save_in(directory, monitor, notifier)

    async def _save_in(
        self, directory: Path, monitor: Monitor, notifier: Callable[[], bytes]
    ) -> None:
        try:
            # The notifier first, so that it knows of no page whose alert was not saved.
            sent, frozen = notifier(), await _frozen(monitor)
            now = monitor.now()
            if self.before_writing is not None:
                await self.before_writing()
            self._writing = in_thread(lambda: self._write(directory, pack(now, frozen, sent)))
            await asyncio.shield(self._writing)
        except Exception as error:
            self._failed(error)
        else:
            if self.fault is not None:
                log.info("state is saved again in %s", directory)
            self.fault = None

    def _write(self, directory: Path, data: bytes) -> None:
        if self._file is not None and not directory.is_dir():
            self._file.unlock()
            self._file = None
        (self._file or self._claim(directory)[0]).write(data)

    def _failed(self, error: Exception) -> None:
        reason = error.strerror if isinstance(error, OSError) else type(error).__name__
        fault = f"cannot save state in {self._directory}: {reason}"
        if fault != self.fault:
            log.error("%s; monitoring goes on, but a restart may repeat pages", fault)
        self.fault = fault


async def _frozen(monitor: Monitor) -> dict[str, Raw]:
    cores = ((name, monitor.core(name)) for name in monitor.cores())
    # A reload may remove a deployment between two slices.
    frozen = ((name, freeze(core.memory)) for name, core in cores if core)
    return {name: raw async for some in in_slices(frozen, WORKS_AT_A_TIME) for name, raw in some}
