"""The lists of one inventory entry, each as it was last read well."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec import Struct

from redismon.config.files import version_of
from redismon.config.schema import Inventory
from redismon.facts.text import printable
from redismon.inventory import fetch
from redismon.inventory.lists import TargetGroup

Lists = dict[str, tuple[TargetGroup, ...]]  # by file or URL


class InventoryReading(Struct, frozen=True):
    lists: Lists = {}
    faults: tuple[str, ...] = ()


class Sources:
    """Only one thread at a time may call `read`."""

    def __init__(self, inventory: Inventory, lists: Lists | None = None) -> None:
        self._inventory = inventory
        self._lists = dict(lists or {})
        self._faults: dict[str, str] = {}
        self._seen: dict[str, object] = {}  # each file's version at the last check
        self._read: dict[str, object] = {}  # and when it was last read
        self._fetched_at = float("-inf")
        self._has_checked = False

    def read(self) -> InventoryReading:
        """After the first time, a file counts once it has stayed the same for two checks."""
        present: dict[str, object] = {}
        for pattern in self._inventory.files:
            present |= self._files_of(pattern)
        for name in present.keys() | self._read.keys():
            version = present.get(name)
            has_settled = not self._has_checked or self._seen.get(name) == version
            if has_settled and version != self._read.get(name):
                self._take_file(name, version)
        if url := self._inventory.url:
            present[fetch.title_of(url)] = None
            if time.monotonic() - self._fetched_at >= self._inventory.refresh:
                self._fetched_at = time.monotonic()
                self._take(fetch.title_of(url), partial(fetch.read_url, url))
        if not self._has_checked:
            self._lists = {name: each for name, each in self._lists.items() if name in present}
        self._seen = {name: each for name, each in present.items() if each is not None}
        self._has_checked = True
        faults = tuple(self._describe(name) for name in self._faults)
        if not (self._lists or faults or present):
            patterns = ", ".join(map(str, self._inventory.files))
            faults = (printable(f"the inventory has no file that matches {patterns}"),)
        return InventoryReading(dict(self._lists), faults)

    def _files_of(self, pattern: Path) -> dict[str, object]:
        try:
            paths = fetch.files_matching(pattern)
        except ValueError as error:
            self._faults[str(pattern)] = str(error)
            kept = (name for name in self._lists if Path(name).match(str(pattern)))
            return {name: self._read.get(name) for name in kept}
        if paths != [pattern]:
            self._faults.pop(str(pattern), None)
        return {str(path): version_of(path) or "missing" for path in paths}

    def _take_file(self, name: str, version: object) -> None:
        if version is None:
            del self._read[name]
            self._lists.pop(name, None)
            self._faults.pop(name, None)
        else:
            self._read[name] = version
            self._take(name, partial(fetch.read_file, Path(name)))

    def _take(self, name: str, read: Callable[[], tuple[TargetGroup, ...]]) -> None:
        try:
            self._lists[name] = read()
        except ValueError as error:
            self._faults[name] = str(error)
        else:
            self._faults.pop(name, None)

    def _describe(self, name: str) -> str:
        kept = "; redismon continues to use its last good list" if name in self._lists else ""
        return printable(f"the inventory {name} {self._faults[name]}{kept}")
