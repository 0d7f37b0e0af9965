"""Steady traffic at little cost: requests are packed once, and replies are thrown away."""

import itertools
import os
import select
import socket
import threading
import time
from collections.abc import Iterable
from contextlib import suppress

from redismon.demo.lab.process import LOOPBACK

TICK = 0.05


def pack(*words: str | bytes) -> bytes:
    encoded = [word.encode() if isinstance(word, str) else word for word in words]
    return b"*%d\r\n" % len(encoded) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in encoded)


def writes(keys: int, size: int, prefix: str = "key") -> list[bytes]:
    return [pack("SET", f"{prefix}:{number}", os.urandom(size)) for number in range(keys)]


class Load:
    """Sends `requests` in a cycle, `rate` a second, and reconnects as a client would."""

    def __init__(
        self, port: int, requests: Iterable[bytes], rate: float, password: str | None = None
    ) -> None:
        self.rate = rate
        self._port = port
        self._requests = itertools.cycle(requests)
        self._greeting = pack("AUTH", password) if password else b""
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Return once the server has run all that was sent, unless it is stuck."""
        self._stopped.set()
        self._thread.join(2)

    def _run(self) -> None:
        while not self._stopped.is_set():
            with suppress(OSError), socket.create_connection((LOOPBACK, self._port), 30) as server:
                server.sendall(self._greeting)
                self._send(server)
                server.shutdown(socket.SHUT_WR)
                while server.recv(1 << 16):
                    pass
            self._stopped.wait(0.2)

    def _send(self, server: socket.socket) -> None:
        replies = select.poll()  # select() fails on descriptors above 1,023
        replies.register(server, select.POLLIN)
        owed, last = 0.0, time.monotonic()
        while not self._stopped.wait(TICK):
            now = time.monotonic()
            owed += min(now - last, 1.0) * self.rate
            last = now
            server.sendall(b"".join(itertools.islice(self._requests, int(owed))))
            owed %= 1
            while replies.poll(0):
                if not server.recv(1 << 18):
                    raise ConnectionResetError
