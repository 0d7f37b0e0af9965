"""Runs a `password_command`, and keeps its password for every node that uses it.

No message repeats a command's arguments, output or standard error: each may hold a secret.
"""

import asyncio
import atexit
import os
import signal
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired

from redismon.config.files import MAX_SECRET_BYTES, decode_text
from redismon.config.schema import Deployment, PasswordCommand
from redismon.facts.quantities import KIB
from redismon.facts.text import printable

TIME_LIMIT = 10.0
SHORTEST_PAUSE, LONGEST_PAUSE = 2.0, 30.0  # between two runs
MOST_AT_ONCE = 8  # a cloud's command-line tool can take 100 MB
LOOKS_EVERY = 0.02
# With these, a command could speak to systemd for the daemon, or get secrets that it does not need.
_OWN_VARIABLES = ("NOTIFY_SOCKET", "WATCHDOG_", "REDISMON_ADMIN_TOKEN", "REDISMON_PASSWORD")

_turns = threading.Semaphore(MOST_AT_ONCE)


class CommandPassword:
    """The command runs in a thread, and only one run of it is under way."""

    def __init__(self, command: PasswordCommand) -> None:
        self._command = command
        self.value = ""  # of the last run that succeeded
        self.fault: str | None = None  # of the last run
        self._thread: threading.Thread | None = None
        self._ended_at, self._pause = float("-inf"), 0.0

    @property
    def is_running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    @property
    def has_run(self) -> bool:
        return bool(self.value or self.fault)

    def renew(self) -> None:
        """Begins a run, unless the last one was too recent. Each in a row doubles the pause."""
        if not self.is_running and time.monotonic() - self._ended_at >= self._pause:
            self._pause = min(max(2 * self._pause, SHORTEST_PAUSE), LONGEST_PAUSE)
            self._thread = threading.Thread(target=self._run, daemon=True)
            self._thread.start()

    def note_login(self) -> None:
        if self.fault is None:
            self._pause = SHORTEST_PAUSE

    async def wait(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while self.is_running and time.monotonic() < until:
            await asyncio.sleep(LOOKS_EVERY)

    def join(self) -> None:
        if self._thread is not None:
            self._thread.join()

    def _run(self) -> None:
        try:
            with _turns:
                self.value, self.fault = _password_in(_output_of(self._command)), None
        except ValueError as error:
            self.fault = f"password_command {error}"
        except OSError as error:
            self.fault = f"password_command cannot be started: {(error.strerror or '').lower()}"
        finally:
            self._ended_at = time.monotonic()


@cache
def password_of(command: PasswordCommand) -> CommandPassword:
    """One in the process, so that deployments share it and a reload keeps it."""
    return CommandPassword(command)


def passwords_of(deployments: Iterable[Deployment]) -> dict[CommandPassword, str]:
    """Each with the words that say whose it is."""
    owners: dict[CommandPassword, str] = {}
    for each in deployments:
        for key, login in ("", each.credentials), (", sentinel", each.sentinel_credentials):
            if login and login.command:
                owners.setdefault(password_of(login.command), f"deployment {each.name}{key}")
    return owners


def faults_of(owners: dict[CommandPassword, str]) -> list[str]:
    return [printable(f"{owner}: {each.fault}") for each, owner in owners.items() if each.fault]


def run_all(deployments: Iterable[Deployment]) -> list[str]:
    """Blocks until each command has ended, and gives the faults."""
    owners = passwords_of(deployments)
    for each in owners:
        each.renew()
    for each in owners:
        each.join()
    return faults_of(owners)


def _output_of(command: PasswordCommand) -> bytes:
    env = {name: value for name, value in os.environ.items() if not name.startswith(_OWN_VARIABLES)}
    process = Popen(
        command.words,
        cwd=command.directory,
        env=env,
        stdin=DEVNULL,
        stdout=PIPE,
        stderr=DEVNULL,
        start_new_session=True,  # so that its children can be ended with it
    )
    assert process.stdout is not None

    def kill() -> None:
        if process.poll() is None:
            with suppress(OSError, TimeoutExpired):  # it may run as another user
                os.killpg(process.pid, signal.SIGKILL)
                process.wait(1)

    atexit.register(kill)
    try:
        with process.stdout as pipe:
            output = _read_until_it_ends(process, pipe.fileno())
    finally:
        kill()
        atexit.unregister(kill)
    if code := process.returncode:
        how = f"exited with status {code}" if code > 0 else f"was ended by signal {-code}"
        raise ValueError(f"{how}; run it by hand to see why")
    return output


def _read_until_it_ends(process: Popen[bytes], pipe: int) -> bytes:
    """Not until the pipe closes: an agent that the command has started may keep it open."""
    output, deadline = b"", time.monotonic() + TIME_LIMIT
    os.set_blocking(pipe, False)
    while time.monotonic() < deadline:
        has_ended, piece = process.poll() is not None, b""
        with suppress(BlockingIOError):
            piece = os.read(pipe, MAX_SECRET_BYTES)
        output += piece
        if len(output) > MAX_SECRET_BYTES:
            raise ValueError(f"printed more than {MAX_SECRET_BYTES // KIB} KiB")
        if not piece:
            if has_ended:
                return output
            time.sleep(LOOKS_EVERY)
    raise ValueError(f"did not end within {TIME_LIMIT:g} s")


def _password_in(output: bytes) -> str:
    try:
        lines = [line for line in decode_text(output).split("\n") if line.strip()]
    except ValueError:
        raise ValueError("printed text that is not UTF-8") from None
    if len(lines) != 1:
        printed = f"{len(lines)} lines" if lines else "nothing"
        raise ValueError(f"printed {printed}; it must print only the password")
    return lines[0]
