"""A TCP relay that stands for the network between a replica and its upstream."""

import socket
import threading
import time
from contextlib import suppress

from redismon.demo.lab.process import LOOPBACK

CHUNK = 256 * 1024
STEPS_PER_SECOND = 20


class Relay:
    def __init__(self, port: int, upstream_port: int) -> None:
        self.port = port
        self.address = f"{LOOPBACK}:{port}"
        self._upstream = (LOOPBACK, upstream_port)
        self._rate: float | None = None
        self._flowing = threading.Event()
        self._lock = threading.Lock()
        self._listener: socket.socket | None = None
        self._sockets: set[socket.socket] = set()
        self.restore()

    def throttle(self, bytes_per_second: float) -> None:
        """Limit what each connection carries away from the upstream."""
        self._rate = bytes_per_second

    def black_hole(self) -> None:
        """Forward nothing, and close nothing."""
        self._flowing.clear()

    def cut(self) -> None:
        """Close every connection, and refuse new ones."""
        with self._lock:
            self._listener = None
            for each in self._sockets:
                _shut(each)
        self._flowing.set()

    def restore(self) -> None:
        self._rate = None
        self._flowing.set()
        with self._lock:
            if self._listener is None:
                self._listener = listener = socket.create_server((LOOPBACK, self.port))
                self._sockets.add(listener)
                threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def _accept(self, listener: socket.socket) -> None:
        # Not every system wakes an accept when its socket is shut down.
        listener.settimeout(0.5)
        while self._listener is listener:
            with suppress(OSError):
                near, _ = listener.accept()
                threading.Thread(target=self._serve, args=(listener, near), daemon=True).start()
        with self._lock, listener:
            self._sockets.discard(listener)

    def _serve(self, listener: socket.socket, near: socket.socket) -> None:
        with near, socket.socket() as far, suppress(OSError):
            # Otherwise the kernel would swallow up to 32 MB on the slow link's behalf.
            far.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, CHUNK // 2)
            far.connect(self._upstream)
            for each in (near, far):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._lock:
                if self._listener is not listener:
                    return
                self._sockets |= {near, far}
            back = threading.Thread(target=self._pump, args=(near, far, False), daemon=True)
            back.start()
            self._pump(far, near, True)
            back.join()
            with self._lock:
                self._sockets -= {near, far}

    def _pump(self, source: socket.socket, sink: socket.socket, limited: bool) -> None:
        due = 0.0
        with suppress(OSError):
            while True:
                rate = self._rate if limited else None
                data = source.recv(int(rate / STEPS_PER_SECOND) + 1 if rate else CHUNK)
                self._flowing.wait()
                if not data:
                    break
                sink.sendall(data)
                if rate:
                    # A little credit keeps the rate true when this thread is woken late.
                    due = max(due, time.monotonic() - 0.25) + len(data) / rate
                    time.sleep(max(0.0, due - time.monotonic()))
        _shut(source)
        _shut(sink)


def _shut(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
