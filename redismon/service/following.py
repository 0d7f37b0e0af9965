"""Follows what changes beside the configuration file: the inventory, passwords and certificates."""

import asyncio
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from redismon.config.files import version_of
from redismon.config.schema import Config, Inventory
from redismon.inventory.cache import ListCache
from redismon.inventory.sources import InventoryReading, Sources
from redismon.service.threads import in_thread

CHECKS_EVERY = 1.0
AFTER_A_REFUSAL = (3.0, 30.0)  # the first and the longest wait before the secrets are read again


class FollowedInventory:
    """Each entry has a thread of its own, so a source that hangs delays no other."""

    def __init__(self, inventory: Inventory, directory: Path | None) -> None:
        self.inventory, self.reading = inventory, InventoryReading()
        self._cache = ListCache(directory, inventory)
        self._sources: Sources | None = None
        self._checking: asyncio.Future[InventoryReading] | None = None

    def read(self) -> InventoryReading:
        self._sources = self._sources or Sources(self.inventory, self._cache.load())
        reading = self._sources.read()
        if reading.lists != self.reading.lists:
            self._cache.save(reading.lists)
        return reading

    def has_changed(self) -> bool:
        """Takes the result of the last check, and begins the next."""
        checking, before = self._checking, self.reading
        if checking is not None and not checking.done():
            return False
        self.reading = before if checking is None else checking.result()
        self._checking = in_thread(self.read)
        return self.reading != before


def follow_inventories(
    config: Config, known: Sequence[FollowedInventory] = ()
) -> list[FollowedInventory]:
    """Blocks while it reads the sources that are new."""
    followed = []
    for inventory in config.inventory:
        each = next((each for each in known if each.inventory.has_sources_of(inventory)), None)
        if each is None:
            each = FollowedInventory(inventory, config.state_directory)
            each.reading = each.read()
        followed.append(each)
    return followed


class FollowedSecrets:
    def __init__(self, config: Config, is_refused: Callable[[], bool]) -> None:
        self._versions, self._is_refused = config.secret_files, is_refused
        self._checking: asyncio.Future[dict[Path, object]] | None = None
        self._refused_since: float | None = None
        self._read_at = time.monotonic()

    def note(self, config: Config) -> None:
        self._versions, self._checking = config.secret_files, None

    def are_due(self) -> bool:
        """A file has changed; or a login fails, and not every file system shows a change."""
        now, checking, has_changed = time.monotonic(), self._checking, False
        if not self._versions:
            return False
        if checking is None or checking.done():
            latest = self._versions if checking is None else checking.result()
            has_changed, self._versions = latest != self._versions, latest
            self._checking = in_thread(partial(_versions_of, list(latest)))
        self._refused_since = (self._refused_since or now) if self._is_refused() else None
        is_retry_due = False
        if self._refused_since is not None:
            soonest, latest_wait = AFTER_A_REFUSAL
            wait = min(max(now - self._refused_since, soonest), latest_wait)
            is_retry_due = self._read_at < self._refused_since or now - self._read_at >= wait
        if has_changed or is_retry_due:
            self._read_at = now
        return has_changed or is_retry_due


def _versions_of(paths: list[Path]) -> dict[Path, object]:
    return {path: version_of(path) for path in paths}
