"""The format of saved state: a line that names the version, then gzip of MessagePack.

Every later release must open format 1. Unknown fields are ignored, so a field may be added to
Memory, or to what it holds, if it has a default. None may be renamed or change its type.
"""

import gzip
import io
import re
import zlib
from collections.abc import Mapping

from msgspec import MsgspecError, Raw, Struct, msgpack

from redismon.engine.memory import Memory
from redismon.facts.text import printable

FORMAT = 1
SIGNATURE = b"redismon state "
LARGEST = 2**30  # bytes, unpacked
_HEADER = re.compile(rb"redismon state (\d{1,9})\n")
_FAILURE_RULES = ("node_down", "monitor_blind")


class Unreadable(Exception):
    """Its text completes a sentence that begins with the file's name."""


class Saved(Struct):
    saved_at: float = 0.0  # on the steady clock
    deployments: dict[str, Memory] = {}
    notifier: bytes | None = None


def freeze(memory: Memory) -> Raw:
    """A copy that another thread may pack while the core goes on."""
    return Raw(msgpack.encode(memory))


def pack(saved_at: float, deployments: Mapping[str, Raw], notifier: bytes | None = None) -> bytes:
    body = msgpack.encode({"saved_at": saved_at, "deployments": deployments, "notifier": notifier})
    return b"redismon state %d\n" % FORMAT + gzip.compress(body, compresslevel=1, mtime=0)


def unpack(data: bytes) -> Saved:
    """The state, ready for new cores to go on from."""
    header = _HEADER.match(data)
    if header is None:
        raise Unreadable("is not a redismon state file")
    if (version := int(header[1])) != FORMAT:
        raise Unreadable(f"has state format {version}, and this redismon reads format {FORMAT}")
    try:
        with gzip.open(io.BytesIO(data[header.end() :])) as stream:
            body = bytearray()
            while piece := stream.read(2**20):
                body += piece
                if len(body) > LARGEST:
                    raise Unreadable(f"unpacks to more than {LARGEST >> 20:,} MiB")
        saved = msgpack.decode(body, type=Saved)
        for memory in saved.deployments.values():
            memory.check()
    except (OSError, EOFError, ValueError, RecursionError, zlib.error, MsgspecError) as error:
        raise Unreadable(f"is damaged ({printable(str(error), 200)})") from None
    for memory in saved.deployments.values():
        _forget_the_present(memory)
    return saved


def _forget_the_present(memory: Memory) -> None:
    """Keep the past, and leave it to the first polls to say how things stand now."""
    paged = {a.node for a in memory.alerts if a.firing and a.rule in _FAILURE_RULES}
    for node in memory.nodes.values():
        node.current = node.waiting_since = None
        # Prometheus takes a counter that comes back a little lower for a burst.
        node.polls = node.failed_polls = 0
        if node.address not in paged:
            # Or the time that nobody watched would count as time down.
            node.failure = node.failing_since = node.loading_since = None
    for link in memory.links:
        link.own = None
