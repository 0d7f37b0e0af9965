"""Bounds on HTTP clients, so that idle or slow ones cannot use up sockets or memory."""

import asyncio
from collections.abc import Callable
from typing import cast

MOST_CONNECTIONS = 64
LIFETIME_SECONDS = 30.0


class ConnectionLimits:
    """A protocol factory that cuts each connection off after a fixed time.

    When full it drops an old connection, not the new one: idle clients must not lock a scraper out.
    """

    def __init__(
        self,
        make_protocol: Callable[[], asyncio.Protocol],
        most: int = MOST_CONNECTIONS,
        lifetime: float = LIFETIME_SECONDS,
    ) -> None:
        self._make_protocol = make_protocol
        self._most = most
        self._lifetime = lifetime
        self._open: dict[_Connection, asyncio.TimerHandle] = {}  # oldest first

    def __call__(self) -> asyncio.Protocol:
        # Counted from now, since a TLS handshake comes before `connection_made`.
        if len(self._open) >= self._most:
            silent = [other for other in self._open if not other.has_spoken]
            # The last few that are silent have only just come.
            self._drop(silent[0] if len(silent) > self._most // 8 else next(iter(self._open)))
        connection, loop = _Connection(self._make_protocol(), self), asyncio.get_running_loop()
        self._open[connection] = loop.call_later(self._lifetime, self._drop, connection)
        return connection

    def drop_all(self) -> None:
        for connection in list(self._open):
            self._drop(connection)

    def forget(self, connection: "_Connection") -> None:
        if timer := self._open.pop(connection, None):
            timer.cancel()

    def _drop(self, connection: "_Connection") -> None:
        self.forget(connection)
        connection.abort()


class _Connection(asyncio.Protocol):
    def __init__(self, inner: asyncio.Protocol, limits: ConnectionLimits) -> None:
        self._inner = inner
        self._limits = limits
        self._transport: asyncio.Transport | None = None
        self.has_spoken = False
        # asyncio makes each protocol in a task that lasts until the handshake ends.
        accepting = asyncio.current_task()
        assert accepting is not None
        accepting.add_done_callback(self._accepted)
        self._accepting = accepting

    def _accepted(self, _: object) -> None:
        if self._transport is None:
            self._limits.forget(self)

    def abort(self) -> None:
        if self._transport is None:
            self._accepting.cancel()
        else:
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._inner.connection_made(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._limits.forget(self)
        self._inner.connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self.has_spoken = True
        self._inner.data_received(data)

    def eof_received(self) -> bool | None:
        return self._inner.eof_received()

    def pause_writing(self) -> None:
        self._inner.pause_writing()

    def resume_writing(self) -> None:
        self._inner.resume_writing()
