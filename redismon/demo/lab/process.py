"""Child processes that cannot outlive us, ports that stay ours, and waiting."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar

LOOPBACK = "127.0.0.1"
CLUSTER_BUS_OFFSET = 10_000
# Leads the child's process group. Its input ends when we do, even by SIGKILL.
GUARD = "trap '' HUP INT TERM; read _; kill -s KILL 0"

T = TypeVar("T")


class Child:
    """A program in a process group of its own, so that its forks end with it."""

    def __init__(
        self, command: Sequence[str | Path], log: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self._guard = subprocess.Popen(
            ["sh", "-c", GUARD],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                cwd=log.parent,
                env={**os.environ, **(env or {})},
                process_group=self._guard.pid,
            )

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def terminate(self, timeout: float = 30) -> int:
        """Ask the program to stop, and give its exit code."""
        self.process.terminate()
        try:
            return self.process.wait(timeout)
        finally:
            self.kill()

    def kill(self) -> None:
        # Until the guard is reaped, nobody else can be given its id.
        if self._guard.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._guard.pid, signal.SIGKILL)
            self._guard.communicate()
        self.process.wait()


def reserve_port(stack: ExitStack, *, cluster_bus: bool = False) -> int:
    """Give a loopback port that no other program is handed until `stack` closes."""
    while True:
        with ExitStack() as attempt:
            port = _hold(attempt, 0)
            if cluster_bus:
                try:
                    _hold(attempt, port + CLUSTER_BUS_OFFSET)
                except (OSError, OverflowError):
                    continue
            # Only Linux lets a server listen on a port that we keep bound.
            if sys.platform == "linux":
                stack.push(attempt.pop_all())
            return port


def _hold(stack: ExitStack, port: int) -> int:
    holder = stack.enter_context(socket.socket())
    holder.bind((LOOPBACK, port))
    # Set after the bind, so that the bind fails on a port that another lab holds.
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    return int(holder.getsockname()[1])


def wait_until(
    probe: Callable[[], T | None], what: str, timeout: float = 60, every: float = 0.1
) -> T:
    """Give the first true value of `probe`."""
    deadline = time.monotonic() + timeout
    while True:
        if value := probe():
            return value
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(every)
