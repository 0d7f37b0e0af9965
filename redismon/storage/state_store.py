"""One daemon's saved state, on a disk that may fail at any time. Every call blocks.

The note in a state file's lock is the daemon's listen address, which tells twins apart. An empty
note says that the file holds a maintenance window that has been ended since.
"""

import logging
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from redismon.engine.state import EngineState
from redismon.storage.owner import Owner
from redismon.storage.state import Saved
from redismon.storage.state_directory import StateDirectory, default_directory
from redismon.storage.state_file import StateFile

log = logging.getLogger(__name__)

WindowEnds = dict[str, float]  # by id


def window_ends(memories: Iterable[EngineState]) -> WindowEnds:
    return {each.id: each.ends_at for memory in memories for each in memory.maintenance.windows}


class StateStore:
    """While its directory cannot be written, it keeps a spare copy under the default one."""

    def __init__(self, directory: Path, shard: int, listen: str, owner: Owner) -> None:
        self._main = _Place(StateDirectory(directory, shard, listen, owner), listen)
        self._spare: _Place | None = None
        if (default := default_directory()) not in (None, directory):
            name = sha256(os.fsencode(os.path.abspath(directory))).hexdigest()[:16]
            path = Path(default or "", f"spare-{name}")
            self._spare = _Place(StateDirectory(path, shard, listen, owner), listen)

    @property
    def path(self) -> Path | None:
        """Of the file that this daemon holds."""
        file = self._main.file
        return file.path if file else None

    def load(self) -> tuple[Saved, OSError | None]:
        """The best state that can be read, and the reason if none can be saved."""
        saved, source, error = self._main.load()
        if self._spare is not None and self._spare.directory.own_files():
            spare, spare_source, _ = self._spare.load()
            if spare.saved_at > saved.saved_at:
                saved, source = spare, spare_source
        if saved.saved_at:
            log.info("state is restored from %s", source)
        if error is None and (source != self.path or not saved.saved_at):
            log.info("state is kept in %s", self.path)
        return saved, error

    def write(self, pack: Callable[[], bytes], windows: WindowEnds) -> None:
        """`windows` are those in the packed state. Raises OSError, also if the spare took it."""
        data, spare = None, self._spare
        try:
            data = pack()
            self._main.write(data, windows)
        except OSError:
            self._main.disown_ended(windows)
            if spare is not None:
                with suppress(OSError):
                    if data is not None:
                        spare.write(data, windows)
                spare.disown_ended(windows)
            raise
        if spare is not None:
            spare.discard()

    def pass_to(self, owner: Owner) -> None:
        """The daemon's configuration has changed. The next write records that."""
        for place in filter(None, (self._main, self._spare)):
            place.directory.owner = owner

    def release(self) -> None:
        for place in filter(None, (self._main, self._spare)):
            place.release()


class _Place:
    """The daemon's file in one directory."""

    def __init__(self, directory: StateDirectory, listen: str) -> None:
        self.directory, self._listen = directory, listen
        self.file: StateFile | None = None
        self._signed_by: Owner | None = None
        self._windows: WindowEnds = {}  # in the file

    def load(self) -> tuple[Saved, Path | None, OSError | None]:
        own_files = self.directory.own_files()
        best = own_files[0] if own_files else None
        has_ended_window = best is not None and best.note() == ""
        error = None
        try:
            self._claim(own_files)
        except OSError as failure:
            error = failure
        if best is None:
            return Saved(), None, error
        is_ours = best is self.file
        # A file that a twin holds, or that cannot be locked, still knows the members.
        saved = best.load() if is_ours else best.peek()
        if is_ours and not has_ended_window:
            self._windows = window_ends(saved.deployments.values())
            with suppress(OSError):
                best.leave_note(self._listen)
        elif window_ends(saved.deployments.values()):
            # Had one been ended, such a file could not have been told.
            log.warning(
                "the maintenance windows in %s may have ended, and are not restored", best.path
            )
            for memory in saved.deployments.values():
                memory.maintenance.windows = []
        return saved, best.path, error

    def _claim(self, own_files: list[StateFile]) -> StateFile:
        self.file, self._signed_by = self.directory.claim(own_files), None
        self._sign(self.file)
        return self.file

    def _sign(self, file: StateFile) -> None:
        if (owner := self.directory.owner) != self._signed_by:
            self.directory.sign(file)
            self._signed_by = owner

    def write(self, data: bytes, windows: WindowEnds) -> None:
        file = self.file
        if file is None or not file.is_locked_by_us():
            # The old lock stays open until there is a new one: its directory may come back.
            old, file = file, self._claim(self.directory.own_files())
            if old is not None:
                old.unlock()
        self._sign(file)
        file.write(data)
        self._windows = windows
        if file.note() != self._listen:
            file.leave_note(self._listen)

    def disown_ended(self, windows: WindowEnds) -> None:
        """If a window in the file has been ended or cut short, a restart must not trust it."""
        if self.file and any(windows.get(id_, 0.0) < end for id_, end in self._windows.items()):
            with suppress(OSError):
                self.file.leave_note("")

    def discard(self) -> None:
        if self.file is not None:
            with suppress(OSError):
                self.file.path.unlink()
            self.release()

    def release(self) -> None:
        if self.file is not None:
            self.file.unlock()
        self.file = None
