"""The last good lists on disk, so that a restart while a source is down forgets no deployment."""

import errno
import logging
import os
from hashlib import sha256
from pathlib import Path

import msgspec

from redismon.config.files import read_text
from redismon.config.schema import Inventory
from redismon.facts.quantities import MIB
from redismon.inventory.sources import Lists
from redismon.storage.disk import replace_file

log = logging.getLogger(__name__)

LARGEST_COPY = 32 * MIB


class ListCache:
    def __init__(self, directory: Path | None, inventory: Inventory) -> None:
        name = sha256(repr((inventory.files, inventory.url)).encode()).hexdigest()[:16]
        self._path = directory / f"inventory-{name}.json" if directory else None
        self._kept: Lists = {}

    def load(self) -> Lists:
        self._kept = {}
        if self._path is None or not os.path.isfile(self._path):
            return self._kept
        try:
            self._kept = msgspec.json.decode(read_text(self._path, LARGEST_COPY), type=Lists)
        except (msgspec.MsgspecError, RecursionError):
            log.warning("%s is damaged, so this copy of the inventory is ignored", self._path)
        except ValueError as error:
            log.warning("%s %s, so this copy of the inventory is ignored", self._path, error)
        return self._kept

    def save(self, lists: Lists) -> None:
        """A list that has a password in a target is not kept."""
        lists = {
            name: groups
            for name, groups in lists.items()
            if not any("@" in target for group in groups for target in group.targets)
        }
        if self._path is None or lists == self._kept:
            return
        self._kept = lists
        try:
            data = msgspec.json.encode(lists)
            if len(data) > LARGEST_COPY:
                raise OSError(
                    errno.EFBIG, f"it is larger than the limit of {LARGEST_COPY // MIB} MiB"
                )
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # The two daemons of a pair may share the directory.
            replace_file(self._path, data, self._path.with_suffix(f".{os.getpid()}"))
        except (OSError, UnicodeError) as error:
            log.warning("cannot keep a copy of the inventory in %s: %s", self._path.parent, error)
