"""Follows what changes beside the configuration file: the inventory, passwords and certificates."""

import asyncio
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from redismon.config.files import version_of
from redismon.config.schema import Config, Inventory
from redismon.facts.text import printable
from redismon.inventory.cache import ListCache, remove_stored_secrets
from redismon.inventory.fetch import title_of
from redismon.inventory.sources import InventoryReading, Lists, Sources
from redismon.service.threads import in_thread

CHECKS_EVERY = 2.0
READING_TAKES = 30.0
AFTER_A_FAILURE = (3.0, 30.0)  # the first and the longest wait before the secrets are read again


class FollowedInventory:
    """Each entry has a thread of its own, so a source that hangs delays no other."""

    def __init__(self, inventory: Inventory, directory: Path | None, known: Lists) -> None:
        """Blocks while it reads the sources for the first time."""
        self.inventory = inventory
        self._cache = ListCache(directory, inventory) if directory else None
        self._sources = Sources(inventory, (self._cache.load() if self._cache else {}) | known)
        self._checking: asyncio.Future[InventoryReading] | None = None
        self._began_at = 0.0
        self.reading = self._read()

    @property
    def copy_fault(self) -> str | None:
        return self._cache.fault if self._cache else None

    def reads_like(self, other: Inventory) -> bool:
        own = self.inventory
        return own.has_sources_of(other) and own.name_label == other.name_label

    def has_changed(self) -> bool:
        """Takes the result of the last check, and begins the next."""
        checking, before = self._checking, self.reading
        if checking is not None and not checking.done():
            if time.monotonic() - self._began_at > READING_TAKES:
                self.reading = self._failed(f"was not read within {READING_TAKES:g} s")
            return self.reading != before
        if checking is not None and (error := checking.exception()):
            reason = getattr(error, "strerror", None) or type(error).__name__
            self.reading = self._failed(f"cannot be read: {reason}")
        elif checking is not None:
            self.reading = checking.result()
        self._checking, self._began_at = in_thread(self._read), time.monotonic()
        return self.reading != before

    def _read(self) -> InventoryReading:
        reading = self._sources.read()
        if self._cache is not None:
            self._cache.save(reading.lists)
        return reading

    def _failed(self, fault: str) -> InventoryReading:
        url, files = self.inventory.url, self.inventory.files
        title = title_of(url) if url else ", ".join(map(str, files))
        return InventoryReading(self.reading.lists, (printable(f"the inventory {title} {fault}"),))


def follow_inventories(
    config: Config, known: Sequence[FollowedInventory] = ()
) -> list[FollowedInventory]:
    """Blocks while it reads the sources that are new."""
    replaced = [each for each in known if not any(map(each.reads_like, config.inventory))]
    followed = []
    for inventory in config.inventory:
        each = next((each for each in known if each.reads_like(inventory)), None)
        if each is None:
            # An entry that was edited may still have a source that cannot be read just now.
            lists = {name: kept for old in replaced for name, kept in old.reading.lists.items()}
            each = FollowedInventory(inventory, config.state_directory, lists)
        followed.append(each)
    if config.state_directory and not known:
        remove_stored_secrets(config.state_directory)
    return followed


class FollowedSecrets:
    def __init__(self, config: Config, may_be_stale: Callable[[], bool]) -> None:
        self._versions, self._may_be_stale = config.secret_files, may_be_stale
        self._checking: asyncio.Future[dict[Path, object]] | None = None
        self._stale_since: float | None = None
        self._read_at = time.monotonic()

    def note(self, config: Config) -> None:
        self._versions, self._checking = config.secret_files, None

    def are_due(self) -> bool:
        """A file has changed; or a secret fails, and not every file system shows a change."""
        now, checking, has_changed = time.monotonic(), self._checking, False
        if not self._versions:
            return False
        if checking is None or checking.done():
            latest = self._versions if checking is None else checking.result()
            has_changed, self._versions = latest != self._versions, latest
            self._checking = in_thread(partial(_versions_of, list(latest)))
        self._stale_since = (self._stale_since or now) if self._may_be_stale() else None
        is_retry_due = False
        if self._stale_since is not None:
            soonest, latest_wait = AFTER_A_FAILURE
            wait = min(max(now - self._stale_since, soonest), latest_wait)
            is_retry_due = self._read_at < self._stale_since or now - self._read_at >= wait
        if has_changed or is_retry_due:
            self._read_at = now
        return has_changed or is_retry_due


def _versions_of(paths: list[Path]) -> dict[Path, object]:
    return {path: version_of(path) for path in paths}
