"""A directory that daemons share, and which of its state files is whose. Every call blocks."""

import errno
import os
import re
from contextlib import suppress
from pathlib import Path

import platformdirs
from msgspec import MsgspecError, msgpack

from redismon.storage.disk import open_regular, replace_file
from redismon.storage.owner import Owner
from redismon.storage.state import LARGEST
from redismon.storage.state_file import StateFile

MOST_FILES = 10_000  # for one shard


def default_directory() -> Path | None:
    """None for a user without a home."""
    try:
        path = platformdirs.user_state_path("redismon")
    except (RuntimeError, KeyError):
        return None
    return path if path.is_absolute() else None


class StateDirectory:
    """As one daemon sees it."""

    def __init__(self, path: Path, shard: int, listen: str, owner: Owner) -> None:
        self.path, self.owner = path, owner
        # The number of shards is left out, so that adding one does not lose the others' state.
        self._stem, self._listen = f"shard-{shard}", listen

    def own_files(self) -> list[StateFile]:
        """Those of this daemon and its twins, the likeliest first. They may be in use."""
        try:
            names = os.listdir(self.path)
        except OSError:
            return []
        pattern = re.compile(rf"({self._stem}(?:-twin-\d+)?)\.(?:state|owner)")
        stems = sorted({match[1] for match in map(pattern.fullmatch, names) if match})
        ranked = []
        for file in (StateFile(self.path / f"{stem}.state") for stem in stems):
            earlier = _owner_of(file)
            if self.owner.may_succeed(earlier) if earlier else self.owner.recognises(file.peek()):
                written_at = _written_at(file)
                likeness = self.owner.likeness(earlier or self.owner)
                rank = bool(written_at), likeness, file.note() == self._listen, written_at
                ranked.append((rank, file))
        return [file for _, file in sorted(ranked, key=lambda each: each[0], reverse=True)]

    def claim(self, own_files: list[StateFile]) -> StateFile:
        """Locks one of them, or else a file that was never anyone's. Raises OSError."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        for file in own_files:
            if file.lock():
                return file
        for number in range(MOST_FILES):
            file = StateFile(self.path / f"{self._stem}{f'-twin-{number}' if number else ''}.state")
            if _is_vacant(file) and file.lock():
                if _is_vacant(file):  # another daemon may have come and gone meanwhile
                    return file
                file.unlock()
        raise OSError(errno.EBUSY, f"it holds the state of {MOST_FILES:,} other daemons")

    def sign(self, file: StateFile) -> None:
        """Records whose it is. Hold its lock. Raises OSError."""
        path = file.path.with_suffix(".owner")
        replace_file(path, msgpack.encode(self.owner), path.with_suffix(".owner.redismon-draft"))


def _owner_of(file: StateFile) -> Owner | None:
    with (
        suppress(OSError, MsgspecError, ValueError, RecursionError),
        open_regular(file.path.with_suffix(".owner")) as stream,
    ):
        return msgpack.decode(stream.read(LARGEST >> 4), type=Owner)
    return None


def _written_at(file: StateFile) -> float:
    try:
        return file.path.stat().st_mtime
    except OSError:
        return 0.0


def _is_vacant(file: StateFile) -> bool:
    return not any(os.path.lexists(file.path.with_suffix(each)) for each in (".state", ".owner"))
