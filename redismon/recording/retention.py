"""The flight recorder's directory, kept under its cap."""

import errno
import fcntl
import os
import re
import secrets
import time
from contextlib import suppress
from pathlib import Path

from redismon.errors import UserError
from redismon.recording.reader import Reader
from redismon.recording.records import Header
from redismon.recording.writer import Writer, header

MADE_BY = "flight-recorder"
LISTS_EVERY = 10.0  # to see what people, and daemons that share the directory, have done to it
_TICK = 1_000_000  # nanoseconds
_OWN_NAME = re.compile(r"redismon-\d{8}T\d{6}Z-[\w-]*-[0-9a-f]{6}\.jsonl\.gz", re.ASCII)


def file_name(deployment: str, wall: float) -> str:
    """Names sort by time."""
    moment = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(wall))
    slug = re.sub(r"[^\w-]+", "_", deployment, flags=re.ASCII)[:60]
    return f"redismon-{moment}-{slug}-{secrets.token_hex(3)}.jsonl.gz"


class RecordingRetention:
    """Its methods raise OSError."""

    def __init__(self, directory: Path, cap: int) -> None:
        self.directory = directory
        self.cap = cap
        self._used = 0
        self._sizes: dict[Path, int] = {}  # of the recorder's files, oldest first
        self._listed_at = float("-inf")
        self._latest = 0  # of their modification times, in nanoseconds

    def prepare(self) -> None:
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.access(self.directory, os.W_OK | os.X_OK):
            raise OSError(errno.EACCES, "the directory is not writable")
        self._make_room(0)

    def create(self, path: Path, members: bytes) -> Writer:
        content = header(MADE_BY) + members
        if not self.directory.is_dir():
            self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._list()
        self._make_room(len(content))
        writer = Writer.create(path, content)
        self._count(path, len(content))
        return writer

    def append(self, path: Path, writer: Writer, members: bytes) -> None:
        if not path.exists():
            raise FileNotFoundError(errno.ENOENT, "a recording was deleted while it was written")
        if self._used + len(members) > self.cap:
            self._make_room(len(members))
        writer.write(members)
        self._count(path, len(members))

    def _count(self, path: Path, size: int) -> None:
        self._sizes[path] = self._sizes.pop(path, 0) + size
        self._used += size
        self._keep_in_order(path)

    def _keep_in_order(self, path: Path) -> None:
        """After the clock was set back, the newest file must not look like the first to delete."""
        with suppress(OSError):
            written_at = path.stat().st_mtime_ns
            if written_at < self._latest:
                written_at = self._latest + _TICK
                os.utime(path, ns=(written_at, written_at))
            self._latest = written_at

    def _make_room(self, size: int) -> None:
        if size > self.cap:
            raise OSError(errno.EDQUOT, "recorder.max_disk is too small")
        if time.monotonic() - self._listed_at > LISTS_EVERY:
            self._list()
        while self._used + size > self.cap:
            removed = next(filter(_remove_unless_open, self._sizes), None)
            if removed is None:
                break
            self._used -= self._sizes.pop(removed)
        if size and self._used + size > self.cap:
            raise OSError(errno.EDQUOT, "recorder.max_disk is too small")

    def _list(self) -> None:
        own = []
        for path in self.directory.iterdir():
            if path in self._sizes or (_OWN_NAME.fullmatch(path.name) and _is_own(path)):
                with suppress(FileNotFoundError):  # to a daemon that shares the directory
                    status = path.stat()
                    own.append((status.st_mtime_ns, path, status.st_size))
        self._sizes = {path: size for _, path, size in sorted(own)}
        self._latest = max((written_at for written_at, _, _ in own), default=0)
        self._used, self._listed_at = sum(self._sizes.values()), time.monotonic()


def _is_own(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    try:
        with path.open("rb") as stream:
            first = next(iter(Reader(stream, path.name)))
    except (OSError, UserError):
        return False
    return isinstance(first, Header) and first.made_by == MADE_BY


def _remove_unless_open(path: Path) -> bool:
    try:
        with path.open("rb") as stream:
            fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
            path.unlink()
    except BlockingIOError:
        return False
    except FileNotFoundError:
        pass
    return True
