"""A connection for pipelined round trips.

There is no handshake: HELLO and CLIENT SETINFO would add error replies to older servers' counters.
"""

import asyncio
import ssl
from asyncio.sslproto import SSLProtocol
from collections.abc import Awaitable, Callable
from functools import lru_cache
from typing import Any

from redismon.collect.resp import BadReply, read_replies
from redismon.config.schema import Credentials

RECEIVE_SIZE = 64 * 1024
# asyncio keeps a buffer of this size for each TLS connection. Its own choice is 256 KB.
SSLProtocol.max_size = 8 * 1024  # the replies to a usual poll fit


class Exchange:
    """One round trip. It fails with OSError, EOFError or BadReply."""

    __slots__ = ("_reader", "at_end", "error", "is_done", "replies")

    def __init__(self, count: int) -> None:
        self.replies: list[Any] = []  # those that were complete stay if it fails
        self.error: Exception | None = None
        self.is_done = False
        self.at_end: Callable[[], None] | None = None  # for a caller that has no task
        self._reader = read_replies(count, self.replies)
        next(self._reader)

    def is_ended_by(self, data: bytes, lost_with: Exception | None) -> bool:
        """No bytes stand for the end of the connection."""
        try:
            self._reader.send(data)
            return False
        except StopIteration:
            pass
        except BadReply as bad:
            self.error = bad.with_traceback(None)
        except EOFError as end:
            self.error = lost_with or end.with_traceback(None)
        return True

    def end(self) -> None:
        self.is_done = True
        at_end, self.at_end = self.at_end, None
        if at_end is not None:
            at_end()

    async def result(self) -> list[Any]:
        if not self.is_done:
            ended = asyncio.Event()
            self.at_end = ended.set
            await ended.wait()
        if self.error is not None:
            raise self.error
        return self.replies


class Wire(asyncio.Protocol):
    """The caller sets the time limit."""

    def __init__(self, connect: Callable[[Callable[[], "Wire"]], Awaitable[object]]) -> None:
        self._connect = connect
        self._transport: asyncio.Transport | None = None
        self._exchange: Exchange | None = None
        self._unasked = b""  # such as the greeting of a server that turns clients away
        self._error: Exception | None = None

    @classmethod
    def tcp(cls, host: str, port: int, tls: tuple[ssl.SSLContext, str] | None) -> "Wire":
        context, name = tls or (None, None)
        loop = asyncio.get_running_loop
        return cls(
            lambda wire: loop().create_connection(
                wire, host, port, ssl=context, server_hostname=name
            )
        )

    @classmethod
    def unix(cls, path: str) -> "Wire":
        return cls(lambda wire: asyncio.get_running_loop().create_unix_connection(wire, path))

    async def open(self) -> None:
        self._unasked, self._error = b"", None
        await self._connect(lambda: self)

    @property
    def certificate(self) -> bytes | None:
        """The server's, in DER form."""
        transport = self._transport
        tls: ssl.SSLObject | None = transport.get_extra_info("ssl_object") if transport else None
        return tls.getpeercert(binary_form=True) if tls else None

    def exchange(self, request: bytes, count: int) -> Exchange:
        self._exchange = exchange = Exchange(count)
        if self._transport is not None and not self._transport.is_closing():
            self._transport.write(request)
        if self._unasked:
            unasked, self._unasked = self._unasked, b""
            self._feed(unasked)
        if self._transport is None:
            self._feed(b"")
        return exchange

    def close(self) -> None:
        """At once: a frozen peer would never finish a polite TLS goodbye."""
        if self._transport is not None:
            self._transport.abort()
        self._transport = self._exchange = None

    def connection_made(self, transport: Any) -> None:
        # asyncio allocates 256 KB for every read, which costs more than the read.
        self._transport, transport.max_size = transport, RECEIVE_SIZE

    def data_received(self, data: bytes) -> None:
        if self._exchange is not None:
            self._feed(data)
        elif len(self._unasked) < RECEIVE_SIZE:
            self._unasked += data
        else:
            self.close()

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport, self._error = None, exc and exc.with_traceback(None)
        self._feed(b"")

    def _feed(self, data: bytes) -> None:
        exchange = self._exchange
        if exchange is not None and exchange.is_ended_by(data, self._error):
            self._exchange = None
            exchange.end()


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
