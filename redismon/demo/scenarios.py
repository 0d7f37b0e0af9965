"""Recipes for real faults. Making one sets up healthy servers; `start` breaks them."""

from abc import ABC, abstractmethod
from typing import ClassVar

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.lab import Lab
from redismon.demo.lab.load import pack
from redismon.demo.lab.process import wait_until
from redismon.demo.lab.server import LabServer, Option


class Scenario(ABC):
    rule: ClassVar[str]
    # What the demo says of the healthy state, the fault and the cure.
    scene: ClassVar[str]
    fault: ClassVar[str]
    remedy: ClassVar[str]

    servers: list[LabServer]
    # The `node` and `replica` of each finding that the rule owes.
    culprits: set[tuple[str, str | None]]

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def cure(self) -> None: ...


class LinkIncident(Scenario):
    """A replica that reaches its upstream through a relay, under `rate` writes a second."""

    scene = "A master receives steady writes, and a replica is connected to it through a TCP relay."

    def __init__(
        self,
        lab: Lab,
        *,
        chained: bool = False,
        rate: int = 100,
        size: int = 10_000,
        keys: int = 50,
        **options: Option,
    ) -> None:
        self.master = lab.server(**options)
        self.upstream = lab.replica(self.master) if chained else self.master
        self.relay = lab.relay(self.upstream)
        self.replica = lab.replica(self.relay)
        self.load = lab.load(self.master, rate, size, keys)
        self.write_rate = rate * size
        self.servers = list(dict.fromkeys([self.master, self.upstream, self.replica]))
        self.culprits = {(self.upstream.address, self.replica.address)}
        wait_until(
            lambda: self.upstream.info("replication").get("slave0", {}).get("offset"),
            "the replica to acknowledge writes",
        )

    def cure(self) -> None:
        self.relay.restore()


class SlowLink(LinkIncident):
    rule = "output_buffer_growth"
    fault = "The link now carries only a tenth of the writes. Redis still reports it as online."
    remedy = "The link has its bandwidth back."

    def start(self) -> None:
        self.relay.throttle(self.write_rate / 10)


class LinkDown(LinkIncident):
    rule = "link_down"
    fault = "The link is cut."
    remedy = "The link is back."

    def start(self) -> None:
        self.relay.cut()


class BlackHole(LinkIncident):
    rule = "link_silent"
    fault = "The link now drops all data but stays open. Both servers still report it as up."
    remedy = "The link carries data again."

    def start(self) -> None:
        self.relay.black_hole()


class ResyncLoop(LinkIncident):
    """With 500 keys no sync gets through; with 50 each does, and the link is mostly up."""

    rule = "full_resync_loop"
    fault = "The link now carries half the writes, so the replica exceeds its 2 MB buffer limit."
    remedy = "The link has its bandwidth back, and the buffer limit is 256 MB."

    def __init__(self, lab: Lab, *, rate: int = 100, keys: int = 500) -> None:
        super().__init__(lab, rate=rate, keys=keys, repl_backlog_size="16kb")
        self.master.fill(keys, 10_000)

    def start(self) -> None:
        self.master.configure(client_output_buffer_limit="replica 2mb 1mb 5")
        self.relay.throttle(self.write_rate / 2)

    def cure(self) -> None:
        self.master.configure(client_output_buffer_limit="replica 256mb 64mb 60")
        super().cure()


class FrozenReplica(LinkIncident):
    rule = "node_down"
    fault = "The replica's process is stopped. Its master still lists it as online."
    remedy = "The replica runs again."

    def start(self) -> None:
        self.culprits = {(self.replica.address, None)}
        self.replica.freeze()

    def cure(self) -> None:
        self.replica.thaw()


class ClusterSlots(Scenario):
    rule = "cluster_slots_cpu"
    scene = (
        "A cluster has three masters and three replicas. Each master serves 200 requests per "
        "second."
    )
    fault = "The clients of two masters now send CLUSTER SLOTS before every request."
    remedy = "The clients cache the slot map."

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self.cluster = LabCluster(lab)
        self.servers = self.cluster.members
        self._seeds = self.cluster.masters[:2]
        self.culprits = {(seed.address, None) for seed in self._seeds}
        for master in self.cluster.masters:
            key = self.cluster.key_on(master)
            lab.traffic(master, [pack("SET", key, "value"), pack("GET", key)], 200)

    def start(self) -> None:
        # Valkey caches its reply to SLOTS, which then costs no more than a GET.
        cached = "valkey_version" in self._seeds[0].info()
        request = pack("CLUSTER", "SHARDS" if cached else "SLOTS")
        self._askers = [self._lab.traffic(seed, [request], 200) for seed in self._seeds]

    def cure(self) -> None:
        for asker in self._askers:
            asker.stop()


class FsyncStall(Scenario):
    rule = "fsync_stall"
    scene = "A master appends its writes to an AOF."
    fault = "A BGSAVE keeps the disk so busy that each fsync takes 5 seconds."
    remedy = "The disk is fast again."

    def __init__(self, lab: Lab, *, appendfsync: str = "everysec", saving: bool = True) -> None:
        self.disk = lab.slow_disk()
        self.master = lab.server(self.disk, appendonly="yes", appendfsync=appendfsync)
        self.master.fill(400)
        self._saving = saving
        self.servers = [self.master]
        self.culprits = {(self.master.address, None)}
        lab.load(self.master, size=100)

    def start(self) -> None:
        if self._saving:
            self.master.configure(rdb_key_save_delay=25_000)
            self.master.call("BGSAVE")
        self.disk.slow(5)

    def cure(self) -> None:
        self.disk.restore()


class FailedSave(Scenario):
    rule = "persistence_failed"
    scene = "A master saves a snapshot every hour."
    fault = "The snapshot cannot be written, so the master refuses writes."
    remedy = "The snapshot can be written again, and a BGSAVE has succeeded."

    def __init__(self, lab: Lab) -> None:
        self.master = lab.server(save="3600 1")
        self.master.fill(10)
        self._obstacle = self.master.directory / "dump.rdb"
        self.servers = [self.master]
        self.culprits = {(self.master.address, None)}

    def start(self) -> None:
        self._obstacle.mkdir()
        self.master.call("BGSAVE")

    def cure(self) -> None:
        self._obstacle.rmdir()
        self.master.call("BGSAVE")
