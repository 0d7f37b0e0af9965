"""The last good lists on disk, so that a restart while a source is down forgets no deployment."""

import logging
import os
from hashlib import sha256
from pathlib import Path

import msgspec

from redismon.config.schema import Inventory
from redismon.inventory.sources import Lists

log = logging.getLogger(__name__)


class ListCache:
    def __init__(self, directory: Path | None, inventory: Inventory) -> None:
        name = sha256(repr((inventory.files, inventory.url)).encode()).hexdigest()[:16]
        self._path = directory / f"inventory-{name}.json" if directory else None
        self._kept: Lists = {}

    def load(self) -> Lists:
        try:
            self._kept = (
                msgspec.json.decode(self._path.read_bytes(), type=Lists) if self._path else {}
            )
        except (OSError, msgspec.MsgspecError, UnicodeError):
            self._kept = {}
        return self._kept

    def save(self, lists: Lists) -> None:
        """A list that has a password in a target is not kept."""
        lists = {
            name: groups
            for name, groups in lists.items()
            if not any("@" in target for group in groups for target in group.targets or ())
        }
        if self._path is None or lists == self._kept:
            return
        self._kept, draft = lists, self._path.with_suffix(f".{os.getpid()}")
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft.write_bytes(msgspec.json.encode(lists))
            draft.replace(self._path)
        except (OSError, UnicodeError) as error:
            log.warning("cannot keep a copy of the inventory in %s: %s", self._path.parent, error)
