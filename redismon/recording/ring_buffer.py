"""The flight recorder's slow half: packs recent steps, and saves them. It runs in one thread."""

import logging
import os
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from redismon.config.schema import Recorder
from redismon.facts.quantities import KIB
from redismon.recording.records import End, encode
from redismon.recording.retention import RecordingRetention
from redismon.recording.writer import Writer, pack

log = logging.getLogger(__name__)

PACK_FROM = 64 * KIB
QUICK = 2  # gzip level: every deployment may be packed at once, in a storm
QUEUE_SHARE = 0.25  # of max_memory; the rest is for the buffers
_BEHIND = "the disk or the processor cannot keep up"


@dataclass
class Take:
    """One file. The event loop reads it, and the thread says what became of it."""

    path: Path
    began: float
    until: float
    written_to: float = float("-inf")  # the time of the latest step in the file
    has_failed: bool = False  # nothing more will be written
    is_deleted: bool = False

    def holds(self, step_at: float) -> bool:
        return self.written_to >= step_at and not self.is_deleted

    def check(self) -> None:
        self.is_deleted = self.written_to >= self.began and not os.path.exists(self.path)


@dataclass
class _Stretch:
    """Steps that can be replayed by themselves, since they begin with the core's state."""

    began: float
    start: bytes
    follows_on: bool  # after the stretch before it, `start` says nothing new
    members: list[bytes] = field(default_factory=list)


@dataclass
class _Buffer:
    stretches: deque[_Stretch] = field(default_factory=deque)
    lines: bytearray = field(default_factory=bytearray)  # not packed yet
    size: int = 0
    latest: float = 0.0  # the time of the latest step
    take: Take | None = None
    writer: Writer | None = None


class RingBuffers:
    def __init__(self, settings: Recorder) -> None:
        self.saved = self.failures = self.size = 0
        self.fault: str | None = None
        self._settings = settings
        self._retention = RecordingRetention(settings.directory, settings.max_disk)
        self._buffers: dict[str, _Buffer] = {}

    def configure(self, settings: Recorder, names: set[str]) -> None:
        moved = settings.directory != self._settings.directory
        for name in list(self._buffers):
            if moved or name not in names:
                self.finish(name)
            if name not in names:
                self.size -= self._buffers.pop(name).size
        self._settings = settings
        self._retention = RecordingRetention(settings.directory, settings.max_disk)
        try:
            self._retention.prepare()
        except OSError as error:
            self.failed(error)
        else:
            self.fault = None

    def checkpoint(self, name: str, now: float, lines: bytes, follows_on: bool) -> None:
        buffer = self._buffers.setdefault(name, _Buffer())
        self._pack(buffer)
        buffer.latest = now
        stretches, start = buffer.stretches, pack(lines, QUICK)
        stretches.append(_Stretch(now, start, follows_on))
        self._grow(buffer, len(start))
        if not follows_on:
            self._write(buffer, start)
        while len(stretches) > 1 and stretches[1].began <= now - self._settings.before:
            self._drop_oldest(buffer)

    def step(self, name: str, now: float, lines: bytes) -> None:
        buffer = self._buffers.get(name)
        if buffer is not None and (buffer.stretches or buffer.writer):
            buffer.lines += lines
            buffer.latest = now
            self._grow(buffer, len(lines))
            if buffer.writer or len(buffer.lines) >= PACK_FROM:
                self._pack(buffer)

    def save(self, name: str, take: Take) -> None:
        """Call it right after `checkpoint`."""
        buffer = self._buffers[name]
        members = []
        for number, stretch in enumerate(buffer.stretches):
            members += [] if number and stretch.follows_on else [stretch.start]
            members += stretch.members
        try:
            buffer.writer = self._retention.create(take.path, b"".join(members))
        except OSError as error:
            take.has_failed = True
            self.failed(error)
        else:
            buffer.take, take.written_to = take, buffer.latest
            self.saved, self.fault = self.saved + 1, None
            log.info("recording to %s", take.path)

    def finish(self, name: str) -> None:
        buffer = self._buffers.get(name)
        if buffer is not None:
            self._write(buffer, pack(encode(End())))
            writer, buffer.writer = buffer.writer, None
            try:
                if writer is not None:
                    writer.close()
            except OSError as error:
                self.failed(error)

    def finish_all(self) -> None:
        for name in self._buffers:
            self.finish(name)

    def trim(self) -> None:
        """The deployment that holds the most gives up its oldest steps."""
        while self.size > self._settings.max_memory * (1 - QUEUE_SHARE):
            buffer = max(self._buffers.values(), key=lambda buffer: buffer.size)
            if buffer.lines:
                self._pack(buffer)
            else:
                self._drop_oldest(buffer)

    def failed(self, error: Exception) -> None:
        reason = error.strerror if isinstance(error, OSError) else type(error).__name__
        fault = f"cannot save recordings in {self._settings.directory}: {reason}"
        if fault != self.fault:
            log.error("%s; monitoring goes on", fault)
        self.failures, self.fault = self.failures + 1, fault

    def fell_behind(self) -> None:
        self.failed(TimeoutError(0, _BEHIND))

    def caught_up(self) -> None:
        if self.fault and self.fault.endswith(_BEHIND):
            self.fault = None

    def _pack(self, buffer: _Buffer) -> None:
        members = pack(bytes(buffer.lines), QUICK)
        self._grow(buffer, -len(buffer.lines))
        buffer.lines.clear()
        if members and buffer.stretches:
            buffer.stretches[-1].members.append(members)
            self._grow(buffer, len(members))
        self._write(buffer, members)

    def _write(self, buffer: _Buffer, members: bytes) -> None:
        take = buffer.take
        if buffer.writer is None or take is None or not members:
            return
        try:
            self._retention.append(take.path, buffer.writer, members)
        except OSError as error:
            # The file ends here: steps after a hole would be replayed wrongly.
            with suppress(OSError):
                buffer.writer.close()
            buffer.writer = None
            take.check()
            take.has_failed = True
            self.failed(error)
        else:
            take.written_to = buffer.latest

    def _drop_oldest(self, buffer: _Buffer) -> None:
        stretch = buffer.stretches.popleft()
        self._grow(buffer, -len(stretch.start) - sum(map(len, stretch.members)))

    def _grow(self, buffer: _Buffer, size: int) -> None:
        buffer.size += size
        self.size += size
