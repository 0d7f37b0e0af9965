"""The files or the URL of one inventory entry: when each is read, and what its faults are."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from msgspec import Struct

from redismon.config.files import version_of
from redismon.config.schema import Inventory
from redismon.facts.text import printable
from redismon.inventory import fetch
from redismon.inventory.listing import ListedTargets, Listing, listing_of
from redismon.inventory.lists import TargetGroup
from redismon.inventory.removals import LastingTargets

RETRY_AFTER = 5.0
SETTLES_WITHIN = 3.0  # a file that is rewritten all the time is read this often
_KEPT = "; redismon continues to use its last good list"

Lists = dict[str, ListedTargets]  # by file or URL


class InventoryReading(Struct, frozen=True):
    lists: Lists = {}
    faults: tuple[str, ...] = ()


class _Source:
    def __init__(self, targets: ListedTargets) -> None:
        self.lasting = LastingTargets(targets)
        self.fault: str | None = None
        self.target_faults: list[str] = []
        self.read_at = float("-inf")
        self.read_version: object = "unread"
        self.seen_version: object = "unseen"  # at the last check
        self.changing_since: float | None = None

    def is_due(self, now: float) -> bool:
        """Whether to read it again although it shows no change."""
        is_retry_due = self.fault is not None and now - self.read_at >= RETRY_AFTER
        return is_retry_due or self.lasting.is_removal_due(now)

    def has_settled(self, version: object, now: float) -> bool:
        """A file that is being written may name a server that does not exist."""
        before, self.seen_version = self.seen_version, version
        if version == before:
            self.changing_since = None
        elif self.changing_since is None:
            self.changing_since = now
        return self.changing_since is None or now - self.changing_since >= SETTLES_WITHIN


class Sources:
    """Only one thread at a time may call `read`."""

    def __init__(
        self,
        inventory: Inventory,
        lists: Lists | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`lists` are those known from before. Those of other sources are ignored."""
        self._inventory, self._clock = inventory, clock
        self._title = fetch.title_of(inventory.url) if inventory.url else None
        self._sources = {
            name: _Source(targets)
            for name, targets in (lists or {}).items()
            if name == self._title or self._patterns_of(name)
        }
        self._has_checked = False

    def read(self) -> InventoryReading:
        now, faults = self._clock(), list[str]()
        if url := self._inventory.url:
            self._check_url(url, now)
        else:
            faults += self._check_files(now)
        self._has_checked = True
        sources = sorted(self._sources.items())
        for name, source in sources:
            if source.fault is not None:
                kept = _KEPT if source.lasting.targets else ""
                faults.append(f"the inventory {name} {source.fault}{kept}")
            faults += (f"the inventory {name}, {fault}" for fault in source.target_faults)
        lists = {name: each.lasting.targets for name, each in sources if each.lasting.targets}
        return InventoryReading(lists, tuple(map(printable, faults)))

    def _check_url(self, url: str, now: float) -> None:
        source = self._sources.setdefault(fetch.title_of(url), _Source({}))
        if now - source.read_at >= self._inventory.refresh or source.is_due(now):
            self._take(source, partial(fetch.read_url, url), now)

    def _check_files(self, now: float) -> Iterator[str]:
        """Yields the faults of the patterns."""
        found: dict[Path, list[Path]] = {}
        unreadable: dict[Path, str] = {}
        for pattern in self._inventory.files:
            try:
                found[pattern] = fetch.files_matching(pattern)
            except ValueError as error:
                unreadable[pattern] = str(error)
        present = {printable(str(path)): path for paths in found.values() for path in paths}
        for name, path in present.items():
            self._check_file(self._sources.setdefault(name, _Source({})), path, now)
        vanished: set[Path] = set()
        for name in self._sources.keys() - present.keys():
            # Deleting a file is how a pattern drops targets. Losing the directory is a fault.
            own = self._patterns_of(name)
            is_removal = any(pattern in found for pattern in own)
            self._take_absence(name, now, is_removal=is_removal)
            if not is_removal:
                vanished.update(own)
        for pattern, fault in unreadable.items():
            yield f"the inventory {pattern} {fault}{_KEPT if pattern in vanished else ''}"
        if found and not (present or unreadable):
            yield f"the inventory has no file that matches {', '.join(map(str, found))}"

    def _check_file(self, source: _Source, path: Path, now: float) -> None:
        version = version_of(path)
        may_be_read = source.has_settled(version, now) or not self._has_checked
        if may_be_read and (version != source.read_version or source.is_due(now)):
            source.read_version, source.changing_since = version, None
            self._take(source, partial(fetch.read_file, path), now)

    def _take(
        self, source: _Source, read: Callable[[], tuple[TargetGroup, ...]], now: float
    ) -> None:
        source.read_at = now
        try:
            listing = listing_of(read(), self._inventory)
        except ValueError as error:
            source.fault = str(error)
            source.lasting.lose_sight()
        else:
            source.fault, source.target_faults = None, listing.faults
            source.lasting.take(listing, now)

    def _take_absence(self, name: str, now: float, *, is_removal: bool) -> None:
        source = self._sources[name]
        source.fault, source.target_faults, source.read_version = None, [], "unread"
        if is_removal:
            source.lasting.take(Listing(), now)
        else:
            source.lasting.lose_sight()
        if not source.lasting.targets:
            del self._sources[name]

    def _patterns_of(self, name: str) -> list[Path]:
        patterns = self._inventory.files
        return [each for each in patterns if fetch.matches(Path(name), Path(printable(str(each))))]
