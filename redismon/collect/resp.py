"""Reads RESP2 replies under limits. redis-py's own parser has none."""

import re
from collections.abc import Generator
from functools import lru_cache
from typing import Any

LARGEST_REPLY = 2 * 1024 * 1024
LARGEST_POLL = 8 * 1024 * 1024
LONGEST_LINE = 16 * 1024
MOST_ITEMS = 200_000
DEEPEST = 10
_HEADS = {size: f"${size}" for size in range(256)}
_SHORT_STRING = re.compile(rb"\$(\d{1,5})\r\n")
# How an entry of COMMAND INFO begins: with its name, its arity and its flags. It holds no secret.
_COMMAND = re.compile(rb"\*10\r\n\$\d\d?\r\n[\w.|-]++\r\n:-?\d\d?\r\n\*")
_LONGEST_COMMAND = 16 * 1024
_COMMAND_DEPTHS = (1, 3)  # subcommands count alone, since each server has its own order for them

# It is sent each piece that arrives, and no bytes at the end of the stream.
ReplyReader = Generator[None, bytes, None]


class ErrorReply(str):
    __slots__ = ()


class BadReply(Exception):
    """The peer does not speak RESP, or went past a limit."""


class TlsReply(BadReply):
    """The peer answered plain text with a TLS record."""


def read_replies(count: int, replies: list[Any]) -> ReplyReader:
    """Append `count` replies. Those that were complete stay in `replies` if reading fails."""
    if not (data := (yield)):
        raise EOFError(0)
    at, total, items = 0, len(data), 0
    # A usual poll is a few strings that arrive together.
    while len(replies) < count and (head := _SHORT_STRING.match(data, at)):
        start = head.end()
        if (end := start + int(head[1])) + 2 > total:
            break
        replies.append(data[start:end].decode("utf-8", "replace"))
        at = end + 2
    unfinished: list[tuple[list[Any], int]] = []
    while len(replies) < count:
        end = data.find(b"\r\n", at)
        if end < 0:
            if len(data) > at and data[at] not in b"+-:$*":
                raise _not_resp(data[at:])
            if len(data) - at > LONGEST_LINE:
                raise BadReply(f"it sent a line of over {LONGEST_LINE // 1024} KB")
            more = yield
            if not more:
                raise EOFError(total)
            data, at, total = data[at:] + more, 0, total + len(more)
            _check_total(total)
            continue
        start = at
        kind, line, at = data[at : at + 1], data[at + 1 : end], end + 2
        value: Any
        if kind == b"$":
            size = _length(line, LARGEST_REPLY, "a reply of {:,} bytes")
            missing = at + size + 2 - len(data)
            if size >= 0 and missing > 0:
                _check_total(total + missing)
                more = yield from _at_least(missing, total)
                data, at, total = data[at:] + more, 0, total + len(more)
            value = None if size < 0 else data[at : at + size].decode("utf-8", "replace")
            at += size + 2 if size >= 0 else 0
        elif kind == b"*":
            size = _length(line, MOST_ITEMS, "an array of {:,} items")
            value = None if size < 0 else []
            is_flat = size > 0 and data[at : at + 1] == b"$"
            may_be_a_command = size == 10 and len(unfinished) in _COMMAND_DEPTHS
            if may_be_a_command and (entry := _command_at(data, start)):
                value, at, items = entry[0], start + entry[1], items + entry[2]
            elif is_flat and (words := _short_words(data[at : at + 32 * size + 256], size)):
                value, at, items = words[0], at + words[1], items + size
            elif size > 0:
                unfinished.append((value, size))
                if len(unfinished) > DEEPEST:
                    raise BadReply(f"it nests arrays over {DEEPEST} deep")
                continue
        elif kind in (b"+", b"-"):
            text = line[:LONGEST_LINE].decode("utf-8", "replace")
            value = ErrorReply(text) if kind == b"-" else text
        elif kind == b":":
            value = _integer(line)
        else:
            raise _not_resp(kind + line)
        items += 1
        if items > MOST_ITEMS:
            raise BadReply(f"its replies hold over {MOST_ITEMS:,} items")
        while unfinished:
            array, size = unfinished[-1]
            array.append(str(value) if isinstance(value, ErrorReply) else value)
            if len(array) < size:
                break
            value = unfinished.pop()[0]
        else:
            replies.append(value)
    if at < len(data):
        raise BadReply("it sent more than it was asked for")


def _at_least(size: int, so_far: int) -> Generator[None, bytes, bytes]:
    pieces = []
    while size > 0:
        if not (piece := (yield)):
            raise EOFError(so_far)
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)


def _short_words(data: bytes, count: int) -> tuple[list[str], int] | None:
    """An array of short strings and its length in bytes, read in one go. Sentinel sends many."""
    if not data.isascii():
        return None
    lines = data.decode().split("\r\n", 2 * count)
    rest, words = lines.pop(), lines[1::2]
    if len(words) < count or list(map(_HEADS.get, map(len, words))) != lines[::2]:
        return None
    return words, len(data) - len(rest)


def _command_at(data: bytes, start: int) -> tuple[list[Any], int, int] | None:
    """An entry of COMMAND INFO that another follows, with its bytes and its lines."""
    if not _COMMAND.match(data, start):
        return None
    following = _COMMAND.search(data, start + 1, start + _LONGEST_COMMAND)
    return _command(data[start : following.start()]) if following else None


@lru_cache(maxsize=1024)
def _command(data: bytes) -> tuple[list[Any], int, int] | None:
    """These are most of a profile. All servers of a version send the same, and share one list."""
    replies: list[Any] = []
    reader = read_replies(1, replies)
    next(reader)
    try:
        reader.send(data)
    except StopIteration:
        return replies[0], len(data), data.count(b"\r\n")
    except BadReply:
        pass
    return None  # it is not exactly one entry, so it is read in the usual way


def _check_total(total: int) -> None:
    if total > LARGEST_POLL:
        raise BadReply(f"its replies to one poll pass the limit of {LARGEST_POLL >> 20} MB")


def _integer(line: bytes) -> int:
    if len(line) > 20 or not line.removeprefix(b"-").isdigit() or abs(int(line)) >= 2**63:
        raise BadReply("it sent a malformed number")
    return int(line)


def _length(line: bytes, limit: int, what: str) -> int:
    size = int(line) if len(line) < 10 and line.isdigit() else _integer(line)
    if size > limit:
        raise BadReply(f"it announced {what.format(size)}, over the limit of {limit:,}")
    return size


def _not_resp(start: bytes) -> BadReply:
    if start.startswith((b"H", b"<")):
        return BadReply("it uses HTTP, not the Redis protocol")
    if start.startswith((b"\x15", b"\x16")):
        return TlsReply("it uses TLS")
    return BadReply("it does not use the Redis protocol")
