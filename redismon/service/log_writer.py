"""Writes the log from a thread, so that a reader that stops cannot stop the daemon.

The standard QueueListener does not fit: at exit it waits without limit for a blocked stream.
"""

import logging
import os
import select
import threading
import time
from queue import SimpleQueue

MOST_WAITING = 4 * 1024 * 1024  # bytes; a storm of several thousand alerts fits
LAST_LINES_TAKE = 1.0


class LogWriter(logging.Handler):
    def __init__(self, descriptor: int) -> None:
        super().__init__()
        self._descriptor = descriptor
        self._lines: SimpleQueue[bytes] = SimpleQueue()
        self._thread: threading.Thread | None = None
        # Each count has one writer, so none needs a lock.
        self._queued = self._done = 0  # bytes
        self._no_room = self._not_written = self._admitted = 0  # lines

    @property
    def dropped(self) -> int:
        return self._no_room + self._not_written

    def emit(self, record: logging.LogRecord) -> None:
        if self._queued - self._done > MOST_WAITING:
            self._no_room += 1
            return
        line = self._line(record)
        self._queued += len(line)
        self._lines.put(line)
        if self._thread is None:
            self._thread = threading.Thread(target=self._work, daemon=True)
            self._thread.start()

    def flush(self) -> None:
        """The logging module calls this at exit."""
        deadline = time.monotonic() + LAST_LINES_TAKE
        while self._done < self._queued and time.monotonic() < deadline:
            time.sleep(0.005)

    def _line(self, record: logging.LogRecord) -> bytes:
        try:
            text = self.format(record)
        except Exception as error:
            text = f"a log line of {record.name} could not be formatted: {type(error).__name__}"
        return f"{text}\n".encode(errors="backslashreplace")

    def _work(self) -> None:
        while True:
            line = self._lines.get()
            if not self._write(line):
                self._not_written += 1
            elif self._lines.empty() and self.dropped > self._admitted:
                self._admit_loss()
            self._done += len(line)

    def _admit_loss(self) -> None:
        dropped = self.dropped
        message = f"{dropped - self._admitted:,} log lines were dropped: the log did not take them"
        record = logging.LogRecord(__name__, logging.WARNING, "", 0, message, None, None)
        if self._write(self._line(record)):
            self._admitted = dropped

    def _write(self, data: bytes) -> bool:
        """Not through sys.stderr: a thread that is stuck with its lock would crash the exit."""
        while data:
            try:
                data = data[os.write(self._descriptor, data) :]
            except BlockingIOError:
                select.select([], [self._descriptor], [])
            except OSError:
                return False
        return True
