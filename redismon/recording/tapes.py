"""The flight recorder's slow half: packs recent steps, and saves them. It runs in one thread."""

import logging
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from redismon.config.schema import Recorder
from redismon.model.units import KIB
from redismon.recording.records import End, encode
from redismon.recording.shelf import Shelf
from redismon.recording.writer import Writer, pack

log = logging.getLogger(__name__)

PACK_FROM = 64 * KIB
QUEUE_SHARE = 0.25  # of max_memory; the rest is for the tapes


@dataclass
class Take:
    """One file. The event loop reads it, and the thread says what became of it."""

    path: Path
    began: float
    until: float
    named: bool = True
    lost: bool = False


@dataclass
class _Stretch:
    """Steps that can be replayed by themselves, since they begin with the core's state."""

    began: float
    start: bytes
    follows_on: bool  # after the stretch before it, `start` says nothing new
    members: list[bytes] = field(default_factory=list)


@dataclass
class _Tape:
    stretches: deque[_Stretch] = field(default_factory=deque)
    lines: bytearray = field(default_factory=bytearray)  # not packed yet
    size: int = 0
    writer: Writer | None = None


class Tapes:
    def __init__(self, settings: Recorder) -> None:
        self.saved = self.failures = self.size = 0
        self.fault: str | None = None
        self._settings = settings
        self._shelf = Shelf(settings.directory, settings.max_disk)
        self._tapes: dict[str, _Tape] = {}

    def configure(self, settings: Recorder, names: set[str]) -> None:
        moved = settings.directory != self._settings.directory
        for name in list(self._tapes):
            if moved or name not in names:
                self.finish(name)
            if name not in names:
                self.size -= self._tapes.pop(name).size
        self._settings = settings
        self._shelf = Shelf(settings.directory, settings.max_disk)
        try:
            self._shelf.prepare()
        except OSError as error:
            self.failed(error)
        else:
            self.fault = None

    def checkpoint(self, name: str, now: float, lines: bytes, follows_on: bool) -> None:
        tape = self._tapes.setdefault(name, _Tape())
        self._pack(tape)
        stretches, start = tape.stretches, pack(lines)
        stretches.append(_Stretch(now, start, follows_on))
        self._grow(tape, len(start))
        if not follows_on:
            self._write(tape, start)
        while len(stretches) > 1 and stretches[1].began <= now - self._settings.before:
            self._drop_oldest(tape)

    def step(self, name: str, lines: bytes) -> None:
        tape = self._tapes.get(name)
        if tape is not None and (tape.stretches or tape.writer):
            tape.lines += lines
            self._grow(tape, len(lines))
            if tape.writer or len(tape.lines) >= PACK_FROM:
                self._pack(tape)

    def save(self, name: str, take: Take) -> None:
        """Call it right after `checkpoint`."""
        tape = self._tapes[name]
        members = []
        for number, stretch in enumerate(tape.stretches):
            members += [] if number and stretch.follows_on else [stretch.start]
            members += stretch.members
        try:
            tape.writer = self._shelf.create(take.path, b"".join(members))
        except OSError as error:
            take.named, take.lost = False, True
            self.failed(error)
        else:
            take.named = True
            self.saved, self.fault = self.saved + 1, None
            log.info("recording to %s", take.path)

    def finish(self, name: str) -> None:
        tape = self._tapes.get(name)
        if tape is not None:
            self._write(tape, pack(encode(End())))
            writer, tape.writer = tape.writer, None
            try:
                if writer is not None:
                    writer.close()
            except OSError as error:
                self.failed(error)

    def finish_all(self) -> None:
        for name in self._tapes:
            self.finish(name)

    def trim(self) -> None:
        """The deployment that holds the most gives up its oldest steps."""
        while self.size > self._settings.max_memory * (1 - QUEUE_SHARE):
            tape = max(self._tapes.values(), key=lambda tape: tape.size)
            if tape.lines:
                self._pack(tape)
            else:
                self._drop_oldest(tape)

    def failed(self, error: Exception) -> None:
        reason = error.strerror if isinstance(error, OSError) else type(error).__name__
        fault = f"cannot save recordings in {self._settings.directory}: {reason}"
        if fault != self.fault:
            log.error("%s; monitoring goes on", fault)
        self.failures, self.fault = self.failures + 1, fault

    def _pack(self, tape: _Tape) -> None:
        members = pack(bytes(tape.lines))
        self._grow(tape, -len(tape.lines))
        tape.lines.clear()
        if members and tape.stretches:
            tape.stretches[-1].members.append(members)
            self._grow(tape, len(members))
        self._write(tape, members)

    def _write(self, tape: _Tape, members: bytes) -> None:
        if tape.writer is None or not members:
            return
        try:
            self._shelf.append(tape.writer, members)
        except OSError as error:
            # The file ends here: steps after a hole would be judged wrongly.
            with suppress(OSError):
                tape.writer.close()
            tape.writer = None
            self.failed(error)

    def _drop_oldest(self, tape: _Tape) -> None:
        stretch = tape.stretches.popleft()
        self._grow(tape, -len(stretch.start) - sum(map(len, stretch.members)))

    def _grow(self, tape: _Tape, size: int) -> None:
        tape.size += size
        self.size += size
