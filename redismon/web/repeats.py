"""Answers the requests that an open status page and a scraper repeat, without parsing them.

The same bytes, sent to the same address under the same settings, would pass the same guards and
take the same route as before. Only the body is made anew.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from redismon.slicing import take_slice
from redismon.web.connections import Received

MOST_KNOWN = 32


class _Known(NamedTuple):
    settings: object
    head: bytes  # up to the length of the body
    body: Callable[[], Iterator[bytes]]
    seconds: float


class Repeats:
    def __init__(self, settings: Callable[[], object]) -> None:
        """`settings` gives all else that the guards and the routes go by."""
        self.settings = settings
        self._known: dict[Received, _Known] = {}  # the last one used is last

    def learn(
        self,
        request: Received,
        settings: object,
        headers: Mapping[str, str],
        body: Callable[[], Iterator[bytes]],
        seconds: float,
    ) -> None:
        """It was answered with 200 under these settings. Its body may take so many seconds."""
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        head = f"HTTP/1.1 200 OK\r\n{lines}Connection: close\r\nContent-Length: ".encode()
        self._known[request] = _Known(settings, head, body, seconds)
        if len(self._known) > MOST_KNOWN:
            del self._known[next(iter(self._known))]

    def answer(self, request: Received) -> tuple[bytes, bytes] | None:
        """With None, the request takes the usual way, which can pause, and which logs an error."""
        known = self._known.pop(request, None)
        if known is None or known.settings != self.settings():
            return None
        try:
            pieces, is_whole = take_slice(known.body(), time.monotonic() + known.seconds)
        except Exception:
            return None
        if not is_whole:
            return None
        self._known[request] = known
        body = b"".join(pieces)
        return b"%b%d\r\n\r\n" % (known.head, len(body)), body
