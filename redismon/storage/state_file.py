"""Saved state on disk. Every call blocks, and a disk's faults raise OSError."""

import errno
import fcntl
import logging
import os
from pathlib import Path

from redismon.errors import UserError
from redismon.storage.disk import open_regular, replace_file, set_aside
from redismon.storage.state import LARGEST, SIGNATURE, Saved, Unreadable, unpack

log = logging.getLogger(__name__)

LONGEST_NOTE = 1024


class StateFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock: int | None = None
        self._in_the_way = False  # an unreadable file that could not be moved

    def lock(self) -> bool:
        """Become its only writer, until `unlock` or the end of the process. False if it has one."""
        if self._lock is None:
            lock = os.open(self._beside("lock"), os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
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

    def is_locked_by_us(self) -> bool:
        """False too once the lock's file was removed or replaced: it then keeps nobody out."""
        try:
            return self._lock is not None and os.path.samestat(
                os.fstat(self._lock), self._beside("lock").stat()
            )
        except OSError:
            return False

    def note(self) -> str | None:
        """What was last left in the lock's file."""
        try:
            with open_regular(self._beside("lock")) as file:
                return file.read(LONGEST_NOTE).decode(errors="replace")
        except OSError:
            return None

    def leave_note(self, text: str) -> None:
        """Hold the lock. An empty note needs neither free space nor a writable directory."""
        assert self._lock is not None
        size = os.pwrite(self._lock, text.encode(), 0) if text else 0
        os.ftruncate(self._lock, size)
        os.fsync(self._lock)

    def peek(self) -> Saved:
        """Like `load`, for a file that may be another's: it is left as it is."""
        try:
            return unpack(self._read())
        except (OSError, Unreadable, MemoryError):
            return Saved()

    def refuse_foreign(self) -> None:
        """For a path that a user gave. An empty or cut-off file can be ours; no other is."""
        try:
            with open_regular(self.path) as file:
                start = file.read(len(SIGNATURE))
        except (FileNotFoundError, NotADirectoryError):
            return
        except OSError as error:
            fault = f"cannot be read ({error.strerror})"
        else:
            if SIGNATURE.startswith(start):
                return
            fault = "is not a redismon state file"
        raise UserError(f"{self.path} {fault}. It was not changed. Give --state another path.")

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
        except MemoryError:
            fault = "needs more memory than this process may use"
        self._in_the_way = True
        try:
            fate = f"it is kept as {self._set_aside().name}"
        except OSError as error:
            fate = f"it cannot be moved ({error.strerror})"
        log.warning("%s %s; %s, and redismon starts with an empty state", self.path, fault, fate)
        return Saved()

    def write(self, data: bytes) -> None:
        """A crash at any moment leaves the old file or the new one. Hold the lock."""
        if self.path.exists() and not self.path.is_file():
            raise OSError(errno.EINVAL, "Not a regular file")
        if self._in_the_way:
            self._set_aside()
        replace_file(self.path, data, self._beside("redismon-draft"))

    def _read(self) -> bytes:
        with open_regular(self.path) as file:
            if os.fstat(file.fileno()).st_size > LARGEST:
                raise Unreadable(f"is larger than {LARGEST >> 20:,} MiB, which is the limit")
            return file.read()

    def _set_aside(self) -> Path:
        aside = set_aside(self.path)
        self._in_the_way = False
        return aside

    def _beside(self, suffix: str) -> Path:
        return self.path.with_name(f"{self.path.name}.{suffix}")
