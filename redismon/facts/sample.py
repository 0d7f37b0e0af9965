"""The typed facts of one successful poll."""

from typing import Literal

from msgspec import Struct

from redismon.facts.address import join_address
from redismon.facts.info import Info

Role = Literal["master", "replica", "sentinel"]


class ReplicaLine(Struct, frozen=True, gc=False):
    """A `slaveN` line."""

    host: str
    port: int
    state: str
    offset: int | None = None  # the last byte acknowledged
    lag: int | None = None  # seconds since that acknowledgement

    @property
    def address(self) -> str:
        return join_address(self.host, self.port)


class Client(Struct, frozen=True, gc=False):
    """A CLIENT LIST line."""

    id: str
    address: str
    flags: str
    omem: int | None = None
    age: int | None = None
    name: str = ""
    command: str = ""
    library: str = ""
    local_address: str = ""
    subscribed: bool = False

    @property
    def is_replica(self) -> bool:
        return "S" in self.flags and "O" not in self.flags


class ClientSurvey(Struct, frozen=True):
    """What is kept of a full CLIENT LIST."""

    time: float
    largest: Client | None  # by output buffer, replicas left out
    # The commonest first, among the clients that last sent CLUSTER, else among all.
    hosts: tuple[str, ...]
    libraries: tuple[str, ...]


class CommandStats(Struct, frozen=True, gc=False):
    work_usec: int = 0  # all commands but those that monitors send
    cluster_usec: int = 0
    cluster_calls: int = 0
    backup_calls: int = 0  # SYNC, which only backup tools still send
    config_calls: int = 0  # rises when the configuration may have changed
    publishes: bool = False
    repointed: bool = False  # it has been sent REPLICAOF, as a promoted replica has


class Sample(Struct, frozen=True):
    time: float
    info: Info
    role: Role | None
    latency: float = 0.0
    replicas: tuple[ReplicaLine, ...] = ()
    keys: int | None = None
    stats: CommandStats | None = None
    replica_clients: tuple[Client, ...] | None = None
    # A Sentinel's groups: name and master address.
    groups: tuple[tuple[str, str], ...] = ()
    lasting_keys: int | None = None  # those without an expiry

    @property
    def version(self) -> str | None:
        return self.info.valkey_version or self.info.redis_version

    @property
    def major(self) -> int:
        """The Redis major version that the server behaves as; 0 where unknown."""
        major = (self.info.redis_version or "").partition(".")[0]
        return int(major) if major.isascii() and major.isdigit() else 0

    @property
    def master(self) -> str | None:
        """The address that a replica dials."""
        host, port = self.info.master_host, self.info.master_port
        return join_address(host, port) if host and port and self.role == "replica" else None

    @property
    def link_up(self) -> bool:
        return self.info.master_link_status == "up"

    @property
    def offset(self) -> int | None:
        """The position in the replication stream; None for a replica that never synced."""
        info = self.info
        if self.role != "replica":
            return info.master_repl_offset
        if self.link_up:
            return info.slave_repl_offset
        # While down, slave_repl_offset can be a placeholder 1; since 4.0 the other field holds.
        offset = info.master_repl_offset if info.master_replid else info.slave_repl_offset
        return offset if offset and offset > 1 else None

    @property
    def link_down_seconds(self) -> int | None:
        """None if the link has never been up, which old versions spell as a Unix time."""
        seconds, uptime = self.info.master_link_down_since_seconds, self.info.uptime_in_seconds
        if seconds is None or seconds < 0 or seconds > (1e9 if uptime is None else uptime + 5):
            return None
        return seconds

    @property
    def fed_at(self) -> float:
        """When a replica last had word from a master, or else started."""
        ago = self.info.master_last_io_seconds_ago if self.link_up else self.link_down_seconds
        return self.time - ((self.info.uptime_in_seconds or 0) if ago is None else ago)

    @property
    def parent_replid(self) -> str | None:
        """The stream that this node's own stream took over from."""
        replid = self.info.master_replid2
        return replid if replid and replid.strip("0") else None

    @property
    def backup_syncs(self) -> int:
        """The part of `sync_full` that went to backup tools, as far as is known."""
        return self.stats.backup_calls if self.stats else 0

    @property
    def saving(self) -> str | None:
        if self.info.rdb_bgsave_in_progress:
            return "BGSAVE"
        return "AOF rewrite" if self.info.aof_rewrite_in_progress else None

    @property
    def data_bytes(self) -> int | None:
        return self.info.used_memory_dataset or self.info.used_memory
