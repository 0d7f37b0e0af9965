"""Files and standard input as numbered lines, in bounded memory."""

import codecs
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import nullcontext
from typing import BinaryIO

from redismon.config.encoding import encoding_of
from redismon.errors import UserError
from redismon.facts.quantities import MIB

MOST_BYTES = 1024 * MIB
LONGEST_LINE = MIB  # characters; a whole reply can be escaped into one line
CHUNK = 256 * 1024
_GZIP = b"\x1f\x8b"
# Rotation with copytruncate leaves one at the start of a log.
_HOLE = re.compile(rb"\A\0{3,}")
# NUL is handled separately: a crash or a log rotation leaves runs of it in a log.
_CONTROLS = frozenset(map(chr, range(1, 32))) - frozenset("\t\n\r\f\x1b")


def read_lines(path: str) -> Iterator[tuple[int, str]]:
    name = "standard input" if path == "-" else path
    if path == "-" and sys.stdin is None:
        raise UserError("cannot read standard input: it is closed")
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as stream:
            if path != "-" and os.fstat(stream.fileno()).st_size > MOST_BYTES:
                raise _too_large(name)
            yield from enumerate(_split(_decode(stream, name)), 1)
    except OSError as error:
        raise UserError(f"cannot read {name}: {error.strerror or error}") from error


def _too_large(name: str) -> UserError:
    return UserError(
        f"{name} is larger than {MOST_BYTES // MIB:,} MiB, which is the limit; "
        "pass the part around the incident, as in `tail -n 100000 FILE | redismon explain -`"
    )


def _decode(stream: BinaryIO, name: str) -> Iterator[str]:
    chunk = stream.read(CHUNK)
    chunk = _HOLE.sub(b"", chunk) or chunk
    encoding = encoding_of(chunk)
    _refuse_unless_text(chunk, encoding, name)
    decoder, total = codecs.getincrementaldecoder(encoding)("replace"), 0
    while chunk:
        total += len(chunk)
        if total > MOST_BYTES:
            raise _too_large(name)
        yield decoder.decode(chunk).replace("\0", "")
        chunk = stream.read(CHUNK)


def _refuse_unless_text(head: bytes, encoding: str, name: str) -> None:
    if _is_recording(head):
        raise UserError(f"{name} is a recording; open it with `redismon replay`")
    if head.startswith(_GZIP):
        raise UserError(f"{name} is compressed; use `zcat FILE | redismon explain -`")
    text = head.decode(encoding, "replace").replace("\0", "")[:4096]
    odd = sum(c in _CONTROLS for c in text) + text.count("\ufffd") / 4
    if (head and not text) or odd > 0.03 * len(text) + 1 or _is_snapshot(head):
        raise UserError(f"{name} is a binary file; explain reads pasted output and logs")


def _is_snapshot(head: bytes) -> bool:
    return head.startswith((b"REDIS0", b"VALKEY0"))


def _is_recording(head: bytes) -> bool:
    if head.startswith(_GZIP):
        try:
            head = zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(head, 200)
        except zlib.error:
            return False
    first = head[:200].partition(b"\n")[0].lower()
    return first.startswith((b"{", b"redismon")) and b"redismon" in first and b"recording" in first


def _split(pieces: Iterator[str]) -> Iterator[str]:
    rest, after_return = "", False
    for piece in pieces:
        text = piece.removeprefix("\n") if after_return else piece
        after_return = piece.endswith("\r")
        if "\r" in text:
            text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
        lines = text.split("\n")
        lines[0] = rest if len(rest) >= LONGEST_LINE else (rest + lines[0])[:LONGEST_LINE]
        rest = lines.pop()
        yield from lines
    if rest:
        yield rest
