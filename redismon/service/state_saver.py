"""Keeps the daemon's state on disk, so that a restart neither resolves nor repeats a page."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from msgspec import Raw

from redismon.collect.monitor import Monitor
from redismon.service.shard import Shard
from redismon.service.threads import in_thread
from redismon.slicing import in_slices
from redismon.storage.owner import Owner
from redismon.storage.state import Saved, freeze, pack
from redismon.storage.state_directory import default_directory
from redismon.storage.state_store import StateStore, WindowEnds, window_ends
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
WORKS_AT_A_TIME = 0.005  # before the polls get a turn


class StateSaver:
    """Without a directory it keeps nothing, and says so."""

    def __init__(
        self, directory: Path | None, shard: Shard, listen: str, owner: Owner | None = None
    ) -> None:
        self.fault: str | None = None  # why the last save failed
        self.before_writing: Callable[[], Awaitable[None]] | None = None
        self._directory = directory
        self._store = (
            StateStore(directory, shard.number, listen, owner or Owner()) if directory else None
        )
        self._lock = asyncio.Lock()
        self._writing: asyncio.Future[None] | None = None

    def load(self) -> Saved:
        if self._store is None:
            self._report("cannot save state: this user has no home, so set state_directory")
            return Saved()
        saved, error = self._store.load()
        if error is not None:
            self._failed(error)
        saved.resume(time.time())
        return saved

    def pass_to(self, owner: Owner) -> None:
        """After a reload, so that a start with the new configuration finds this state."""
        if self._store is not None:
            self._store.pass_to(owner)

    @property
    def has_room_for_history(self) -> bool:
        """A directory that someone chose may yet be mended. The default one may never exist."""
        return self.fault is None or self._directory not in (None, default_directory())

    def history_path(self) -> Path | None:
        """Beside the state file, whose lock makes it this daemon's alone."""
        path = self._store.path if self._store else None
        return path.with_suffix(".history") if path else None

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
        if self._store is not None:
            self._store.release()

    async def _save(self, monitor: Monitor, notifier: Callable[[], bytes]) -> None:
        store = self._store
        if store is None:
            return
        async with self._lock:
            if self._writing is not None and not self._writing.done():
                await asyncio.wait([self._writing])
            await self._save_in(store, monitor, notifier)

    async def _save_in(
        self, store: StateStore, monitor: Monitor, notifier: Callable[[], bytes]
    ) -> None:
        try:
            # The notifier first, so that it knows of no page whose alert was not saved.
            sent, (frozen, windows) = notifier(), await _frozen(monitor)
            now, wall = monitor.now(), time.time()
            if self.before_writing is not None:
                await self.before_writing()
            self._writing = in_thread(
                lambda: store.write(lambda: pack(now, frozen, sent, wall), windows)
            )
            await asyncio.shield(self._writing)
        except Exception as error:
            self._failed(error)
        else:
            if self.fault is not None:
                log.info("state is saved again in %s", self._directory)
            self.fault = None

    def _failed(self, error: Exception) -> None:
        reason = error.strerror if isinstance(error, OSError) else type(error).__name__
        self._report(f"cannot save state in {self._directory}: {reason}")

    def _report(self, fault: str) -> None:
        if fault != self.fault:
            log.error("%s; monitoring goes on, but a restart may repeat pages", fault)
        self.fault = fault


async def _frozen(monitor: Monitor) -> tuple[dict[str, Raw], WindowEnds]:
    memories: dict[str, Raw] = {}
    windows: WindowEnds = {}
    cores = ((name, monitor.core(name)) for name in monitor.cores())
    # A reload may remove a deployment between two slices.
    frozen = ((name, freeze(c.memory), window_ends([c.memory])) for name, c in cores if c)
    async for some in in_slices(frozen, WORKS_AT_A_TIME):
        for name, raw, ends in some:
            memories[name] = raw
            windows |= ends
    return memories, windows
