"""redis-py's asyncio connection, cut down to one pipelined round trip."""

import ssl
from asyncio.sslproto import SSLProtocol
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from redis.asyncio.connection import Connection, UnixDomainSocketConnection
from redis.event import EventDispatcher
from redis.exceptions import RedisError

from redismon.collect.resp import read_replies
from redismon.config.schema import Credentials

# No handshake: HELLO and CLIENT SETINFO would add error replies to older servers' counters.
_QUIET: dict[str, Any] = {
    "protocol": 2,
    "driver_info": None,
    "socket_timeout": None,
    "socket_connect_timeout": None,
    "event_dispatcher": EventDispatcher(),  # unused, and costly to make for each connection
}
RECEIVE_SIZE = 64 * 1024
# asyncio keeps a buffer of this size for each TLS connection. Its own choice is 256 KB.
SSLProtocol.max_size = 8 * 1024  # the replies to a usual poll fit


class _TcpConnection(Connection):
    """Takes a ready TLS context, which costs too much to build for each node."""

    tls: tuple[ssl.SSLContext, str] | None = None

    def _connection_arguments(self) -> Mapping[str, Any]:
        arguments = dict(super()._connection_arguments())
        if self.tls is not None:
            arguments["ssl"], arguments["server_hostname"] = self.tls
        return arguments


class Wire:
    """Raises OSError, EOFError or BadReply. The caller sets the time limit."""

    def __init__(self, connection: Connection | UnixDomainSocketConnection) -> None:
        self._connection = connection

    @classmethod
    def tcp(cls, host: str, port: int, tls: tuple[ssl.SSLContext, str] | None) -> "Wire":
        connection = _TcpConnection(host=host, port=port, **_QUIET)
        connection.tls = tls
        return cls(connection)

    @classmethod
    def unix(cls, path: str) -> "Wire":
        return cls(UnixDomainSocketConnection(path=path, **_QUIET))

    async def open(self) -> None:
        try:
            await self._connection.connect()  # type: ignore[no-untyped-call]
        except RedisError as error:
            raise _underlying(error) from None
        if self._connection._writer is not None:
            # asyncio allocates 256 KB for every read, which costs more than the read.
            self._connection._writer.transport.max_size = RECEIVE_SIZE  # type: ignore[attr-defined]

    @property
    def certificate(self) -> bytes | None:
        """The server's, in DER form."""
        writer = self._connection._writer
        tls: ssl.SSLObject | None = writer.get_extra_info("ssl_object") if writer else None
        return tls.getpeercert(binary_form=True) if tls else None

    async def exchange(self, request: bytes, count: int, replies: list[Any]) -> None:
        stream = self._connection._reader
        if stream is None:
            raise EOFError(0)
        try:
            await self._connection.send_packed_command(request, check_health=False)
        except RedisError as error:
            raise stream.exception() or _underlying(error) from None
        await read_replies(stream, count, replies)

    def close(self) -> None:
        """At once: a frozen peer would never finish a polite TLS goodbye."""
        writer = self._connection._writer
        if writer is not None:
            writer.transport.abort()
        self._connection._reader = self._connection._writer = None


def _underlying(error: BaseException) -> OSError:
    error.__traceback__ = None  # its frames refer to it, which would keep them until a collection
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, OSError):
        cause = cause.__cause__ or cause.__context__
    return cause or ConnectionResetError()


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
