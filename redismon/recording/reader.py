"""Reads a recording, one gzip member at a time, in bounded memory."""

import zlib
from collections.abc import Iterator
from io import BytesIO
from typing import IO

from redismon.errors import UserError
from redismon.facts.quantities import MIB
from redismon.facts.text import printable
from redismon.recording.records import FORMAT, AnyRecord, End, Header, decode

LARGEST_MEMBER = 32 * MIB
LARGEST_STATE = 20 * MIB  # in base64 it still fits in a member
# Real replies pack by 10 to 50 times.
LARGEST_RATIO = 300
RATIO_APPLIES_FROM = 4 * MIB
_GZIP = 16 + zlib.MAX_WBITS
_PIECE = 16 * 1024


class Reader:
    """Yields every whole record. Its attributes then tell how the file ended."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self.name = name
        self.header: Header | None = None
        self.finished = False  # the last record is `end`
        self.damage: str | None = None
        # The size of the whole members, and the whole lines of a member that was cut off.
        self.whole_size = 0
        self.salvage: bytes | None = None
        self._stream = stream
        self._unpacked = 0

    def __iter__(self) -> Iterator[AnyRecord]:
        for line in (line for member in self._members() for line in BytesIO(member)):
            try:
                record = decode(line)
            except ValueError as error:
                self.damage = printable(str(error), 120)
                break
            except MemoryError:
                raise UserError(
                    f"{self.name} has a record that needs more memory than this process may use"
                ) from None
            if isinstance(record, Header):
                self._accept(record)
            if self.header is None:
                break
            if record is not None:
                self.finished = isinstance(record, End)
                yield record
        if self.header is None:
            raise UserError(f"{self.name} is not a redismon recording")

    def _accept(self, header: Header) -> None:
        if header.format != FORMAT:
            raise UserError(
                f"{self.name} has recording format {header.format}, and this redismon reads "
                f"format {FORMAT}; upgrade redismon"
            )
        self.header = self.header or header

    def _members(self) -> Iterator[bytes]:
        """Each is held back until its checksum has been seen."""
        unpacker, member, read = zlib.decompressobj(_GZIP), bytearray(), 0
        while data := self._stream.read(_PIECE):
            read += len(data)
            while data:
                try:
                    piece = unpacker.decompress(data, LARGEST_MEMBER + 1 - len(member))
                except zlib.error:
                    self.damage = f"the data after byte {self.whole_size:,} cannot be decompressed"
                    return
                member += piece
                self._unpacked += len(piece)
                self._check_size(len(member), read)
                data = unpacker.unused_data
                if unpacker.eof:
                    yield bytes(member)
                    self.whole_size = read - len(data)
                    unpacker, member = zlib.decompressobj(_GZIP), bytearray()
        if read > self.whole_size:
            self.salvage = bytes(member[: member.rfind(b"\n") + 1])
            yield self.salvage

    def _check_size(self, member: int, read: int) -> None:
        if self._unpacked > max(RATIO_APPLIES_FROM, LARGEST_RATIO * read):
            raise UserError(
                f"{self.name} unpacks to more than {LARGEST_RATIO} times its size, "
                "which is the limit"
            )
        if member > LARGEST_MEMBER:
            raise UserError(
                f"{self.name} has a record or gzip member of more than "
                f"{LARGEST_MEMBER // MIB} MiB, which is the limit"
            )
