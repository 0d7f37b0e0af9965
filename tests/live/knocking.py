"""Clients that connect again and again, as an application does."""

import socket
import threading
import time
from collections import Counter

from redismon.demo.lab.load import pack
from redismon.demo.lab.process import LOOPBACK

LONGEST = 180


class Knocker:
    """Sends the commands on a new connection, `rate` times a second, and counts the outcomes."""

    def __init__(self, lab, server, *commands, rate, source=LOOPBACK):
        self.outcomes = Counter()
        self._port, self._source, self._rate = server.port, source, rate
        self._requests = [pack(*command.split()) for command in commands]
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        lab.callback(self.stop)

    def stop(self):
        self._stopped.set()
        self._thread.join()

    def _run(self):
        began = time.monotonic()
        for number in range(1, int(LONGEST * self._rate)):
            self.outcomes[self._knock()] += 1
            if self._stopped.wait(began + number / self._rate - time.monotonic()):
                return

    def _knock(self):
        try:
            with socket.create_connection((LOOPBACK, self._port), 5, (self._source, 0)) as wire:
                for request in self._requests:
                    wire.sendall(request)
                    reply = wire.recv(65536)
                    if reply[:1] in (b"", b"-"):
                        return reply[1:].partition(b" ")[0].decode() or "closed"
        except OSError:
            return "closed"
        return "served"


def connect(lab, server, count):
    """Idle connections, as a pool keeps."""
    address = LOOPBACK, server.port
    return [lab.enter_context(socket.create_connection(address, 5)) for _ in range(count)]
