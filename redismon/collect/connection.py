"""A connection for pipelined round trips.

There is no handshake: HELLO and CLIENT SETINFO would add error replies to older servers' counters.
"""

import asyncio
import ssl
from asyncio.sslproto import SSLProtocol
from collections.abc import Awaitable, Callable
from functools import lru_cache, partial
from typing import Any

from redismon.collect.resp import read_replies
from redismon.config.schema import Credentials

RECEIVE_SIZE = 64 * 1024
# asyncio keeps a buffer of this size for each TLS connection. Its own choice is 256 KB.
SSLProtocol.max_size = 8 * 1024  # the replies to a usual poll fit

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Wire:
    """Raises OSError, EOFError or BadReply. The caller sets the time limit."""

    def __init__(self, connect: Callable[[], Awaitable[Streams]]) -> None:
        self._connect = connect
        self._streams: Streams | None = None

    @classmethod
    def tcp(cls, host: str, port: int, tls: tuple[ssl.SSLContext, str] | None) -> "Wire":
        context, name = tls or (None, None)
        return cls(partial(asyncio.open_connection, host, port, ssl=context, server_hostname=name))

    @classmethod
    def unix(cls, path: str) -> "Wire":
        return cls(partial(asyncio.open_unix_connection, path))

    async def open(self) -> None:
        self._streams = await self._connect()
        # asyncio allocates 256 KB for every read, which costs more than the read.
        self._streams[1].transport.max_size = RECEIVE_SIZE  # type: ignore[attr-defined]

    @property
    def certificate(self) -> bytes | None:
        """The server's, in DER form."""
        tls: ssl.SSLObject | None = None
        if self._streams is not None:
            tls = self._streams[1].get_extra_info("ssl_object")
        return tls.getpeercert(binary_form=True) if tls else None

    def exchange(self, request: bytes, count: int, replies: list[Any]) -> Awaitable[None]:
        if self._streams is None:
            raise EOFError(0)
        reader, writer = self._streams
        if not writer.is_closing():  # if it is, the reader tells why
            writer.write(request)
        return read_replies(reader, count, replies)

    def close(self) -> None:
        """At once: a frozen peer would never finish a polite TLS goodbye."""
        if self._streams is not None:
            self._streams[1].transport.abort()
        self._streams = None


def _pack(*words: str) -> bytes:
    encoded = [word.encode("utf-8", "surrogateescape") for word in words]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in encoded)


@lru_cache(maxsize=256)
def pack_commands(commands: tuple[str, ...]) -> bytes:
    return b"".join(_pack(*_words(command)) for command in commands)


def _words(command: str) -> list[str]:
    """The last argument of SENTINEL is a group's name, which may hold spaces."""
    return command.split(" ", 2 if command.startswith("SENTINEL ") else -1)


def pack_auth(credentials: Credentials) -> bytes:
    """The default user goes unnamed, as servers before 6.0 require."""
    if credentials.username in (None, "", "default"):
        return _pack("AUTH", credentials.password)
    return _pack("AUTH", credentials.username or "", credentials.password)
