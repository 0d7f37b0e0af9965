"""Saved state as bytes: a line that names the format, then gzip of MessagePack."""

import errno
import gzip
import io
import re
import secrets
import zlib
from collections.abc import Mapping
from functools import partial
from itertools import chain

from msgspec import MsgspecError, Raw, Struct, convert, msgpack
from msgspec.structs import replace

from redismon.engine.state import EngineState
from redismon.facts.quantities import MIB
from redismon.facts.text import printable
from redismon.report.units import on_calendar
from redismon.storage import format_1
from redismon.storage.format_2.links import StoredLink
from redismon.storage.format_2.memory import StoredMemory
from redismon.storage.format_2.nodes import StoredEndpoint

FORMAT = 2
SIGNATURE = b"redismon state "
LARGEST = 256 * MIB  # unpacked; a node takes about 25 KiB
_HEADER = re.compile(SIGNATURE + rb"(\d{1,9})\n")
# A migration finds damage as a record that has the wrong shape.
_DAMAGE = (MsgspecError, ValueError, RecursionError, LookupError, TypeError, AttributeError)


class Unreadable(Exception):
    """Its text completes a sentence that begins with the file's name."""


class Saved(Struct):
    saved_at: float = 0.0  # on the steady clock
    deployments: dict[str, EngineState] = {}
    notifier: bytes | None = None
    wall: float | None = None  # Unix time at that moment

    def resume(self, wall: float) -> None:
        """Prepares for a start at this Unix time, whichever way the clock was set meanwhile."""
        away = 0.0 if self.wall is None else wall - self.wall
        # A steady clock that is ahead of Unix time must still see time pass between two runs.
        self.saved_at += max(away, 0.0)
        # A clock that was set back must not prolong a window.
        for memory in self.deployments.values() if away < 0 else ():
            windows = memory.maintenance.windows
            windows[:] = [
                replace(
                    each,
                    started_at=on_calendar(each.started_at + away),
                    ends_at=on_calendar(each.ends_at + away),
                )
                for each in windows
            ]


class _Body(Struct):
    saved_at: float = 0.0
    deployments: dict[str, Raw] = {}
    notifier: bytes | None = None
    wall: float | None = None


def freeze(memory: EngineState) -> Raw:
    """One deployment, in the present format. Another thread may pack it while the core goes on."""
    # Stored series take several times the memory, so each node and link is converted in its turn.
    tracked, to_stored = memory.tracked, partial(convert, from_attributes=True)
    rest = replace(memory, tracked=replace(tracked, endpoints={}, links=[]))
    stored = to_stored(rest, StoredMemory)
    stored.tracked = replace(
        stored.tracked,
        endpoints={a: partial(to_stored, e, StoredEndpoint) for a, e in tracked.endpoints.items()},
        links=[partial(to_stored, link, StoredLink) for link in tracked.links],
    )
    return Raw(msgpack.encode(stored, enc_hook=lambda conversion: conversion()))


def thaw(data: bytes | Raw, version: int = FORMAT) -> EngineState:
    _check_format(version)
    try:
        if version == 1:
            stored = convert(format_1.migrate(msgpack.decode(data)), StoredMemory)
        else:
            stored = msgpack.decode(data, type=StoredMemory)
        stored.check()
        return convert(stored, EngineState, from_attributes=True)
    except _DAMAGE as error:
        raise _damaged(error) from None
    except MemoryError:
        raise Unreadable("needs more memory than this process may use") from None


def pack(
    saved_at: float,
    deployments: Mapping[str, Raw],
    notifier: bytes | None = None,
    wall: float | None = None,
) -> bytes:
    """Raises OSError rather than make a file that `unpack` would refuse."""
    # The deployments are nearly all of the body. Encoding it whole would copy them.
    gap = secrets.token_bytes(16)
    frame = msgpack.encode(_Body(saved_at, dict.fromkeys(deployments, Raw(gap)), notifier, wall))
    first, *others = frame.split(gap)
    pieces: list[bytes | Raw] = [first]
    pieces += chain.from_iterable(zip(deployments.values(), others, strict=True))
    if sum(map(len, pieces)) > LARGEST:
        raise OSError(
            errno.EFBIG,
            f"the state is larger than the limit of {LARGEST >> 20:,} MiB; "
            "divide the deployments between daemons with --shard",
        )
    return SIGNATURE + b"%d\n" % FORMAT + _zipped(pieces)


def _zipped(pieces: list[bytes | Raw]) -> bytes:
    packed = io.BytesIO()
    stream = gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=1, mtime=0)
    # Small pieces go in together: after each call of zlib, the thread waits for its turn again.
    with io.BufferedWriter(stream, MIB) as buffered:
        buffered.writelines(pieces)
    return packed.getvalue()


def unpack(data: bytes) -> Saved:
    """The state, ready for new cores to go on from."""
    header = _HEADER.match(data)
    if header is None:
        raise Unreadable("is not a redismon state file")
    _check_format(version := int(header[1]))
    try:
        body = msgpack.decode(_unzipped(data[header.end() :]), type=_Body)
    except (OSError, EOFError, zlib.error, *_DAMAGE) as error:
        raise _damaged(error) from None
    memories = {name: thaw(each, version) for name, each in body.deployments.items()}
    for memory in memories.values():
        memory.forget_the_present()
    return Saved(body.saved_at, memories, body.notifier, body.wall)


def _unzipped(data: bytes) -> bytes:
    with gzip.open(io.BytesIO(data)) as stream:
        # Seeking keeps nothing, so a file past the limit is refused in little memory.
        if (size := stream.seek(LARGEST + 1)) > LARGEST:
            raise Unreadable(f"unpacks to more than {LARGEST >> 20:,} MiB, which is the limit")
        stream.seek(0)
        return stream.read(size)


def _check_format(version: int) -> None:
    if not 1 <= version <= FORMAT:
        raise Unreadable(
            f"has state format {version}, and this redismon reads formats 1 to {FORMAT}"
        )


def _damaged(error: Exception) -> Unreadable:
    return Unreadable(f"is damaged ({printable(str(error), 200)})")
