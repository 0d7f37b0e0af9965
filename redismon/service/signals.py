"""The signals that the daemon obeys."""

import asyncio
import signal
from typing import Self

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


class Signals:
    """A context manager, for use on the event loop."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self.stop: asyncio.Future[signal.Signals] = self._loop.create_future()
        self.hangup = asyncio.Event()

    def __enter__(self) -> Self:
        for number in STOP_SIGNALS:
            self._loop.add_signal_handler(number, self._on_stop, number)
        self._loop.add_signal_handler(signal.SIGHUP, self.hangup.set)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGHUP})
        return self

    def __exit__(self, *error: object) -> None:
        for number in (*STOP_SIGNALS, signal.SIGHUP):
            self._loop.remove_signal_handler(number)

    def _on_stop(self, number: signal.Signals) -> None:
        if not self.stop.done():
            self.stop.set_result(number)
