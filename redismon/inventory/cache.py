"""The lists on disk, so that a restart during a gap in the inventory forgets no deployment.

A copy holds no password, and only the labels that alerts carry.
"""

import errno
import logging
import os
import re
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from redismon.config.fields import parse_name
from redismon.config.files import read_text
from redismon.config.schema import Inventory
from redismon.errors import hide_passwords
from redismon.facts.address import UNIX_PREFIX
from redismon.facts.quantities import MIB
from redismon.inventory.deployments import by_deployment
from redismon.inventory.labels import agreed_labels, label_text, used_labels
from redismon.inventory.listing import ListedTarget, TargetKey, listed_target
from redismon.inventory.sources import Lists
from redismon.storage.disk import replace_file

log = logging.getLogger(__name__)

LARGEST_COPY = 32 * MIB
RETRY_AFTER = 15.0
USUAL_NAME_LABEL = "deployment"  # copies with this one have the file names of earlier releases
DRAFT_IS_ABANDONED_AFTER = 60.0
_COPY_OR_DRAFT = re.compile(r"inventory-[0-9a-f]{16}\.(json|\d+)")


class StoredTargetGroup(Struct, frozen=True, omit_defaults=True):
    targets: tuple[str, ...]
    labels: dict[str, str | int | float | bool | None] | None = None
    # Earlier releases stored every label instead, the one that names the deployment among them.
    deployment: str | None = None


StoredLists = dict[str, list[StoredTargetGroup]]


class ListCache:
    """Daemons that share a directory share a copy only if they read the same lists alike."""

    def __init__(self, directory: Path, inventory: Inventory) -> None:
        self._inventory = inventory
        sources, label = (inventory.files, inventory.url), inventory.name_label
        self._earlier_path = _path_for(directory, sources)
        is_usual = label == USUAL_NAME_LABEL
        self._path = self._earlier_path if is_usual else _path_for(directory, (*sources, label))
        self._saved: Lists | None = None
        self.fault: str | None = None  # why the copy is not up to date
        self._failed_at: float | None = None

    def load(self) -> Lists:
        is_own = os.path.lexists(self._path)
        lists: Lists = {}
        for source, groups in _read(self._path if is_own else self._earlier_path).items():
            for group in groups:
                if is_own or group.deployment is None:
                    with suppress(ValueError):  # earlier releases stored bad groups too
                        lists.setdefault(source, {}).update(self._targets_of(group))
        return lists

    def save(self, lists: Lists) -> None:
        """Call it again and again: it writes only what is not on disk."""
        now = time.monotonic()
        if lists == self._saved and os.path.lexists(self._path):
            self.fault = None
            return
        if self._failed_at is not None and now - self._failed_at < RETRY_AFTER:
            return
        try:
            _write(self._path, _stored(lists, self._inventory.template.name))
        except (OSError, UnicodeError) as error:
            self.fault = f"cannot keep a copy of the inventory in {self._path.parent}: {error}"
            if self._failed_at is None:
                log.warning("%s", self.fault)
            self._failed_at = now
        else:
            self._saved, self._failed_at, self.fault = lists, None, None

    def _targets_of(self, group: StoredTargetGroup) -> dict[TargetKey, ListedTarget]:
        given, name = group.labels or {}, group.deployment
        if name is None:
            name = label_text(given.get(self._inventory.name_label))
        name, labels, targets = name and parse_name(name), used_labels(given), {}
        for text in group.targets:
            with suppress(ValueError):
                listed = listed_target(text, labels, self._inventory)
                targets[TargetKey(name, listed.target.address)] = listed
        return targets


def remove_stored_secrets(directory: Path) -> None:
    """Earlier releases stored every label, also in copies that no entry uses any more."""
    try:
        names = os.listdir(directory)
    except OSError:
        return  # saving the state reports what is wrong with the directory
    for path in (directory / name for name in names if _COPY_OR_DRAFT.fullmatch(name)):
        try:
            if path.suffix == ".json":
                _rewrite_without_secrets(path)
            elif time.time() - path.stat().st_mtime > DRAFT_IS_ABANDONED_AFTER:
                path.unlink()
        except FileNotFoundError:
            continue
        except OSError as error:
            log.warning("cannot remove unused labels from %s: %s", path, error.strerror)


def _rewrite_without_secrets(path: Path) -> None:
    stored = _read(path)
    clean = {source: [*map(_without_secrets, groups)] for source, groups in stored.items()}
    if clean != stored:
        _write(path, clean)


def _without_secrets(group: StoredTargetGroup) -> StoredTargetGroup:
    if group.deployment is not None:
        return group
    given = group.labels or {}
    # It may be the copy of another daemon, which has yet to start and needs the names.
    name = hide_passwords(label_text(given.get(USUAL_NAME_LABEL)))
    return replace(group, labels={**used_labels(given), USUAL_NAME_LABEL: name})


def _stored(lists: Lists, default_name: str) -> StoredLists:
    labels = {
        name: agreed_labels(each.labels for each in targets)
        for name, targets in by_deployment(lists, default_name).items()
    }
    stored: StoredLists = {}
    for source, targets in lists.items():
        texts: dict[str, list[str]] = {}
        for key, listed in targets.items():
            texts.setdefault(key.deployment, []).append(_without_login(listed))
        stored[source] = [
            StoredTargetGroup(tuple(each), {**labels[name or default_name]}, name)
            for name, each in texts.items()
        ]
    return stored


def _without_login(listed: ListedTarget) -> str:
    target = listed.target
    if "@" not in listed.text:
        return listed.text
    if target.address.startswith(UNIX_PREFIX):
        return f"unix://{quote(target.address.removeprefix(UNIX_PREFIX))}"
    return f"{'rediss' if target.tls else 'redis'}://{target.address}"


def _path_for(directory: Path, identity: tuple[object, ...]) -> Path:
    return directory / f"inventory-{sha256(repr(identity).encode()).hexdigest()[:16]}.json"


def _read(path: Path) -> StoredLists:
    if not os.path.isfile(path):
        return {}
    try:
        return msgspec.json.decode(read_text(path, LARGEST_COPY), type=StoredLists)
    except (msgspec.MsgspecError, RecursionError):
        log.warning("%s is damaged, so this copy of the inventory is ignored", path)
    except ValueError as error:
        log.warning("%s %s, so this copy of the inventory is ignored", path, error)
    return {}


def _write(path: Path, stored: StoredLists) -> None:
    data = msgspec.json.encode(stored)
    if len(data) > LARGEST_COPY:
        raise OSError(errno.EFBIG, f"it is larger than the limit of {LARGEST_COPY // MIB} MiB")
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # The two daemons of a pair may share the directory.
    replace_file(path, data, path.with_suffix(f".{os.getpid()}"))
