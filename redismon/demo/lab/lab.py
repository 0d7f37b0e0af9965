"""Starts servers, links and traffic, and takes them all away again."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from redismon.demo.lab.disk import SlowDisk
from redismon.demo.lab.load import Load, writes
from redismon.demo.lab.process import LOOPBACK, Child, reserve_port, wait_until
from redismon.demo.lab.relay import Relay
from redismon.demo.lab.server import LabServer, Option

QUICK: Mapping[str, Option] = {"save": '""', "rdbcompression": "no", "repl_diskless_sync_delay": 0}


class Lab(ExitStack):
    """A context manager. Options are redis.conf directives, with `_` for `-`."""

    def __init__(self) -> None:
        super().__init__()
        self.servers: list[LabServer] = []
        self._root = self.enter_context(
            tempfile.TemporaryDirectory(prefix="redismon-", ignore_cleanup_errors=True)
        )

    def directory(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="", dir=self._root))

    def port(self, *, cluster_bus: bool = False) -> int:
        return reserve_port(self, cluster_bus=cluster_bus)

    def spawn(
        self, command: Sequence[str | Path], log: Path, env: Mapping[str, str] | None = None
    ) -> Child:
        child = Child(command, log, env)
        self.callback(child.kill)
        return child

    def server(self, disk: SlowDisk | None = None, /, **options: Option) -> LabServer:
        port = reserve_port(self, cluster_bus="cluster_enabled" in options)
        env = disk.env if disk else None
        return self._start(LabServer(self.directory(), port, {**QUICK, **options}, env))

    def joining_replica(self, upstream: LabServer | Relay, **options: Option) -> LabServer:
        """A replica whose first sync has yet to finish."""
        return self.server(replicaof=f"{LOOPBACK} {upstream.port}", **options)

    def replica(self, upstream: LabServer | Relay, **options: Option) -> LabServer:
        replica = self.joining_replica(upstream, **options)
        replica.wait_synced()
        return replica

    def sentinels(self, master: LabServer, count: int = 3, name: str = "main") -> list[LabServer]:
        """Sentinels that know each other and the master's replicas."""
        replicas = master.info("replication")["connected_slaves"]
        options = {"sentinel": [f"monitor {name} {LOOPBACK} {master.port} {count // 2 + 1}"]}
        group = [
            self._start(LabServer(self.directory(), self.port(), options, flags=["--sentinel"]))
            for _ in range(count)
        ]

        def acquainted() -> bool:
            views = (each.info("sentinel")["master0"] for each in group)
            return all((v["sentinels"], v["slaves"]) == (count, replicas) for v in views)

        wait_until(acquainted, "the Sentinels to find each other")
        return group

    def _start(self, server: LabServer) -> LabServer:
        self.callback(server.kill)
        self.servers.append(server)
        server.start()
        return server

    def relay(self, upstream: LabServer) -> Relay:
        relay = Relay(self.port(), upstream.port)
        self.callback(relay.cut)
        return relay

    def slow_disk(self) -> SlowDisk:
        return SlowDisk(self.directory())

    def load(
        self,
        server: LabServer,
        rate: float = 100,
        size: int = 10_000,
        keys: int = 50,
        password: str | None = None,
    ) -> Load:
        """Writes of incompressible values: 1 MB a second by default."""
        return self.traffic(server, writes(keys, size), rate, password)

    def traffic(
        self, server: LabServer, requests: Iterable[bytes], rate: float, password: str | None = None
    ) -> Load:
        load = Load(server.port, requests, rate, password)
        self.callback(load.stop)
        return load
