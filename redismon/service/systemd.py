"""systemd's notify protocol. Without $NOTIFY_SOCKET it does nothing."""

import logging
import os
import socket
import time

from redismon.facts.text import printable

log = logging.getLogger(__name__)


class Systemd:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._status = ""
        self._failing = False
        period = os.environ.get("WATCHDOG_USEC", "")
        ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        # Seconds within which the watchdog must be fed, if there is one.
        self.watchdog = int(period) / 1e6 or None if ours and period.isdecimal() else None

    def ready(self, status: str) -> bool:
        self._status = status
        return self._send("READY=1", _status_line(status))

    def status(self, status: str) -> None:
        if status != self._status and self._send(_status_line(status)):
            self._status = status

    def reloading(self) -> None:
        self._send("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    def feed_watchdog(self) -> None:
        if self.watchdog:
            self._send("WATCHDOG=1")

    def _send(self, *lines: str) -> bool:
        if not self._address:
            return True
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.setblocking(False)
                channel.sendto("\n".join(lines).encode(), self._address)
        except OSError as error:
            if not self._failing:
                log.warning("cannot notify systemd: %s", error.strerror or error)
            self._failing = True
        else:
            self._failing = False
        return not self._failing


def _status_line(status: str) -> str:
    # systemd drops a datagram of more than 4,096 bytes.
    return f"STATUS={printable(printable(status), 800)}"
