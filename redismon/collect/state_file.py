"""Saved state on disk. Every call blocks, and a disk's faults raise OSError."""

import errno
import fcntl
import logging
import os
import stat
from itertools import count
from pathlib import Path

from redismon.engine.saved import LARGEST, Saved, Unreadable, unpack

log = logging.getLogger(__name__)


class StateFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock: int | None = None
        self._in_the_way = False  # an unreadable file that could not be moved

    def lock(self, owner: str = "") -> bool:
        """Become its only writer, until `unlock` or the end of the process. False if it has one."""
        if self._lock is None:
            lock = os.open(self._beside("lock"), os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                os.ftruncate(lock, 0)
                os.write(lock, owner.encode())
            except OSError as error:
                os.close(lock)
                if isinstance(error, BlockingIOError):
                    return False
                raise
            self._lock = lock
        return True

    def unlock(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
        self._lock = None

    def last_owner(self) -> str | None:
        try:
            return self._beside("lock").read_text(errors="replace")
        except OSError:
            return None

    def load(self) -> Saved:
        """Empty if there is no file, or if it is unreadable: then it is set aside."""
        try:
            return unpack(self._read())
        except (FileNotFoundError, NotADirectoryError):
            return Saved()
        except OSError as error:
            fault = f"cannot be read ({error.strerror})"
        except Unreadable as error:
            fault = str(error)
        self._in_the_way = True
        try:
            fate = f"it is kept as {self._set_aside().name}"
        except OSError as error:
            fate = f"it cannot be moved ({error.strerror})"
        log.warning("%s %s; %s, and history starts afresh", self.path, fault, fate)
        return Saved()

    def write(self, data: bytes) -> None:
        """A crash at any moment leaves the old file or the new one. Hold the lock."""
        if self.path.exists() and not self.path.is_file():
            raise OSError(errno.EINVAL, "Not a regular file")
        if self._in_the_way:
            self._set_aside()
        draft = self._beside("new")
        draft.unlink(missing_ok=True)
        try:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)

    def _read(self) -> bytes:
        # Without O_NONBLOCK, a named pipe would wait here for a writer.
        descriptor = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                # Not Unreadable: a directory or a device is never ours to move.
                raise FileNotFoundError
            if status.st_size > LARGEST:
                raise Unreadable(f"is larger than {LARGEST >> 20:,} MiB")
            with open(descriptor, "rb", closefd=False) as file:
                return file.read()
        finally:
            os.close(descriptor)

    def _set_aside(self) -> Path:
        names = (self._beside(f"unreadable-{number}") for number in count(1))
        aside = next(name for name in names if not os.path.lexists(name))
        if os.path.lexists(self.path):
            self.path.rename(aside)
        self._in_the_way = False
        return aside

    def _beside(self, suffix: str) -> Path:
        return self.path.with_name(f"{self.path.name}.{suffix}")
