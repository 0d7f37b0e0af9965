"""One real Redis or Valkey server on loopback."""

import os
import shutil
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from redismon.demo.lab.process import LOOPBACK, Child, wait_until
from redismon.errors import UserError

# A directive's value as redis.conf spells it; a list repeats the directive.
Option = str | int | Path | list[str]


def find_server() -> str:
    if chosen := os.environ.get("REDISMON_SERVER"):
        if path := shutil.which(chosen):
            return os.path.abspath(path)
        raise UserError(f"REDISMON_SERVER names {chosen}, which is not a program")
    if path := shutil.which("redis-server") or shutil.which("valkey-server"):
        return os.path.abspath(path)
    raise UserError(
        "found neither redis-server nor valkey-server on PATH; "
        "install one, or name it in REDISMON_SERVER"
    )


class LabServer:
    """Steered over a Unix socket, so that TLS and cut links never lock the lab out."""

    def __init__(
        self,
        directory: Path,
        port: int,
        options: Mapping[str, Option],
        env: Mapping[str, str] | None = None,
        flags: Sequence[str] = (),
        program: str | None = None,
    ) -> None:
        self.directory = directory
        self.port = port
        self.address = f"{LOOPBACK}:{port}"
        self.socket_path = directory / "redis.sock"
        self.log = directory / "redis.log"
        self.config_file = directory / "redis.conf"
        self._command = [program or find_server(), str(self.config_file), *flags]
        self._env = env
        self._child: Child | None = None
        self._write_config(
            {"bind": LOOPBACK, "port": port, "unixsocket": f'"{self.socket_path}"', **options}
        )
        password = options.get("requirepass")
        self.client = redis.Redis(
            unix_socket_path=str(self.socket_path),
            password=None if password is None else str(password),
            protocol=2,
            driver_info=None,
            decode_responses=True,
            socket_timeout=60,
            retry=Retry(NoBackoff(), 1, (redis.ConnectionError,)),
        )

    def _write_config(self, options: Mapping[str, Option]) -> None:
        self.config_file.write_text(
            "".join(
                f"{name.replace('_', '-')} {value}\n"
                for name, values in options.items()
                for value in (values if isinstance(values, list) else [values])
            )
        )

    def start(self) -> None:
        self._child = child = Child(self._command, self.log, self._env)

        def answers() -> bool:
            if not child.running:
                raise UserError(f"{self._command[0]} did not start:\n{self.log.read_text()[-600:]}")
            try:
                return bool(self.info("server"))
            except redis.ConnectionError:
                return False

        wait_until(answers, f"{self.address} to start", every=0.02)

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.running

    def stop(self) -> None:
        """Shut down cleanly, as a service manager would."""
        if self._child:
            self._child.terminate()
        self.kill()

    def kill(self) -> None:
        if self._child:
            self._child.kill()
        self._child = None
        self.client.connection_pool.disconnect()

    def restart(self) -> None:
        self.stop()
        self.start()

    def freeze(self) -> None:
        self._signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self._signal(signal.SIGCONT)

    def _signal(self, number: int) -> None:
        assert self._child, f"{self.address} is not running"
        self._child.process.send_signal(number)

    def call(self, *words: str | int | bytes) -> Any:
        return self.client.execute_command(*words)  # type: ignore[no-untyped-call]

    def info(self, section: str = "default") -> dict[str, Any]:
        fields: dict[str, Any] = self.call("INFO", section)
        return fields

    def configure(self, **options: str | int) -> None:
        for name, value in options.items():
            self.call("CONFIG", "SET", name.replace("_", "-"), value)

    def fill(self, keys: int, size: int = 10) -> None:
        value = os.urandom(size)
        self.client.mset({f"key:{number}": value for number in range(keys)})

    def wait_synced(self) -> None:
        """Wait until this replica has its data and the stream behind it."""
        wait_until(
            lambda: self.info("replication").get("master_link_status") == "up",
            f"{self.address} to sync",
        )
