"""Numbers every command of a replication stream, so that a test knows who holds which.

A set of commands is an integer with one bit for each: `a & ~b` is what `a` has and `b` lacks.
"""

from typing import NamedTuple

PING_BYTES, HELLO_BYTES = 14, 130


class Load(NamedTuple):
    """What clients send to a server each second, while it is a master."""

    rate: int
    size: int = 50  # of one write in the stream
    adds: bool = True  # each write makes a new key; otherwise all overwrite the same one


class Batch(NamedTuple):
    """Commands of one kind and size that follow each other in a stream."""

    command: str
    first: int  # the number of the first one
    count: int
    size: int
    offset: int  # of the stream before the first one

    @property
    def end(self):
        return self.offset + self.count * self.size

    @property
    def numbers(self):
        return ((1 << self.count) - 1) << self.first

    def between(self, start, stop):
        """The whole commands that lie between two offsets."""
        skipped = max(start - self.offset, 0) // self.size
        count = int(min(stop, self.end) - self.offset) // self.size - skipped
        offset = self.offset + skipped * self.size
        return Batch(self.command, self.first + skipped, max(count, 0), self.size, offset)


class Snapshot(NamedTuple):
    applied: int
    replid: str | None  # None where the server had no stream to resume
    offset: int


class Ledger:
    def __init__(self):
        self.writes = 0  # pings and hellos have numbers too, but are not among these
        self._adding = 0
        self._next = 0

    def issue(self, command, count, size, offset, adds=False):
        batch = Batch(command, self._next, count, size, offset)
        self._next += count
        if command == "set":
            self.writes |= batch.numbers
            self._adding |= batch.numbers * adds
        return batch

    def keys(self, applied):
        overwritten = applied & self.writes & ~self._adding
        return (applied & self._adding).bit_count() + bool(overwritten)
