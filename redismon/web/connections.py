"""Accepts HTTP clients, within bounds, so that idle or slow ones cannot use up sockets or memory.

Setting up a transport and a handler costs several times as much as sending a page that is ready.
So a request that has a quick answer gets it on the bare socket, in the pass that accepts it.
"""

import asyncio
import errno
import logging
import socket
import ssl
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple, cast

MOST_CONNECTIONS = 64
LIFETIME_SECONDS = 30.0
HANDSHAKE_SECONDS = 5.0
BACKLOG = 100
LONGEST_QUICK_REQUEST = 8192
RESTS_FOR = 1.0  # while the system has no room for a connection
_NO_ROOM = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)
_PEEK = int(socket.MSG_PEEK | socket.MSG_DONTWAIT)
# With MSG_MORE, the end of the connection goes in the packet that has the end of the answer.
_LAST_SEND = int(socket.MSG_DONTWAIT | getattr(socket, "MSG_MORE", 0))

log = logging.getLogger(__name__)


class Received(NamedTuple):
    """All that a client has sent, and the address of this machine to which it has connected."""

    data: bytes
    own_host: str


QuickAnswer = Callable[[Received], Sequence[bytes] | None]


class Listener:
    """It cuts each connection off after a fixed time.

    When full it drops an old connection, not the new one: idle clients must not lock a scraper out.
    """

    def __init__(
        self,
        make_protocol: Callable[[], asyncio.Protocol],
        quick_answer: QuickAnswer,
        ssl_context: ssl.SSLContext | None,
        most: int,
        lifetime: float,
    ) -> None:
        self._make_protocol = make_protocol
        self._quick_answer = quick_answer
        self._ssl_context = ssl_context
        self._most = most
        self._lifetime = lifetime
        self._loop = asyncio.get_running_loop()
        self.sockets: list[socket.socket] = []
        self._open: dict[_Connection, asyncio.TimerHandle] = {}  # oldest first

    async def listen(self, host: str | None, port: int) -> None:
        bound = await self._loop.create_server(asyncio.Protocol, host, port, start_serving=False)
        self.sockets = [each.dup() for each in bound.sockets]
        bound.close()
        for listening in self.sockets:
            if self._ssl_context is None and hasattr(socket, "TCP_DEFER_ACCEPT"):
                # One wake-up, once the request is there. A silent client waits for a second.
                listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT, 1)
            listening.listen(BACKLOG)
            self._watch(listening)

    def close(self) -> None:
        while self.sockets:
            self._loop.remove_reader(listening := self.sockets.pop())
            listening.close()
        for connection in list(self._open):
            self._drop(connection)

    def _watch(self, listening: socket.socket) -> None:
        if listening in self.sockets:
            self._loop.add_reader(listening, self._accept, listening)

    def _accept(self, listening: socket.socket) -> None:
        """At most one answer in each pass, since the polls share this loop."""
        for _ in range(BACKLOG):
            try:
                client = listening.accept()[0]
            except OSError as error:
                if error.errno in _NO_ROOM:
                    log.warning("cannot accept an HTTP client: %s", error.strerror)
                    self._loop.remove_reader(listening)
                    self._loop.call_later(RESTS_FOR, self._watch, listening)
                return
            try:
                if self._ssl_context is None and self._answers_at_once(client):
                    return
            except OSError:  # the client has gone
                client.close()
            else:
                self._keep(client, self._make_protocol())

    def _answers_at_once(self, client: socket.socket) -> bool:
        try:
            data = client.recv(LONGEST_QUICK_REQUEST, _PEEK)
        except BlockingIOError:
            return False
        answer = self._quick_answer(Received(data, client.getsockname()[0]))
        if answer is None:
            return False
        client.recv(len(data))  # to close with unread data would reset the connection
        sent = client.sendmsg(answer, (), _LAST_SEND)
        if sent == sum(map(len, answer)):
            client.close()
        else:
            self._keep(client, _Rest(b"".join(answer)[sent:]))
        return True

    def _keep(self, client: socket.socket, protocol: asyncio.Protocol) -> None:
        if len(self._open) >= self._most:
            silent = [other for other in self._open if not other.has_spoken]
            # The last few that are silent have only just come.
            self._drop(silent[0] if len(silent) > self._most // 8 else next(iter(self._open)))
        connection = _Connection(client, self._ssl_context, protocol, self._forget)
        self._open[connection] = self._loop.call_later(self._lifetime, self._drop, connection)

    def _forget(self, connection: "_Connection") -> None:
        if timer := self._open.pop(connection, None):
            timer.cancel()

    def _drop(self, connection: "_Connection") -> None:
        self._forget(connection)
        connection.abort()


def received_on(transport: asyncio.Transport | None) -> Received | None:
    """None if it came in several pieces."""
    connection = transport and transport.get_protocol()
    return connection.received if isinstance(connection, _Connection) else None


class _Rest(asyncio.Protocol):
    """Sends what did not fit into the socket's buffer."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        cast(asyncio.Transport, transport).write(self._data)
        transport.close()


class _Connection(asyncio.Protocol):
    def __init__(
        self,
        client: socket.socket,
        ssl_context: ssl.SSLContext | None,
        inner: asyncio.Protocol,
        on_end: Callable[["_Connection"], None],
    ) -> None:
        self._inner, self._on_end = inner, on_end
        self._transport: asyncio.Transport | None = None
        self.has_spoken = isinstance(inner, _Rest)
        self.received: Received | None = None
        self._opening = asyncio.create_task(self._open(client, ssl_context))
        self._opening.add_done_callback(partial(self._opened, client))

    async def _open(self, client: socket.socket, context: ssl.SSLContext | None) -> None:
        with suppress(OSError):  # a handshake that fails
            await asyncio.get_running_loop().connect_accepted_socket(
                lambda: self,
                client,
                ssl=context,
                ssl_handshake_timeout=HANDSHAKE_SECONDS if context else None,
            )

    def _opened(self, client: socket.socket, _: object) -> None:
        if self._transport is None:
            client.close()
            self._on_end(self)

    def abort(self) -> None:
        if self._transport is None:
            self._opening.cancel()
        else:
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._inner.connection_made(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._on_end(self)
        self._inner.connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        own_end = self._transport and self._transport.get_extra_info("sockname")
        self.received = Received(data, own_end[0]) if own_end and not self.has_spoken else None
        self.has_spoken = True
        self._inner.data_received(data)

    def eof_received(self) -> bool | None:
        return self._inner.eof_received()

    def pause_writing(self) -> None:
        self._inner.pause_writing()

    def resume_writing(self) -> None:
        self._inner.resume_writing()
