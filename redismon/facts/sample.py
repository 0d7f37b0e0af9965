"""The typed facts of one successful poll."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from redismon.facts.address import join_address
from redismon.facts.engines import Engine, engine_of
from redismon.facts.info import Info
from redismon.facts.keyspace import Removal
from redismon.facts.unknown import at_least

Role = Literal["master", "replica", "sentinel"]


class ReplicaLine(Struct, frozen=True, gc=False):
    """A `slaveN` line."""

    host: str
    port: int
    state: str
    offset: int | None = None  # the last byte acknowledged
    lag: int | None = None  # seconds since that acknowledgement
    records_behind: int | None = None  # on an engine that gives neither of those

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
    user: str | None = None
    database: int | None = None
    idle: int | None = None
    set_up_with: tuple[str, ...] = ()  # commands that it must send again on a new connection

    @property
    def is_sentinel(self) -> bool:
        return self.name.startswith("sentinel-") and self.name.endswith(("-cmd", "-pubsub"))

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
    sentinel_hosts: tuple[str, ...] = ()  # of the clients that are Sentinels
    sentinel_users: tuple[str, ...] = ()
    sentinel_ids: tuple[str, ...] = ()  # the start of the id, for each connection for commands
    youngest_sentinel: int | None = None  # the age of the newest connection of any Sentinel
    # Of the applications' clients. `users` is None if the server names none.
    users: Mapping[str, int] | None = None
    databases: tuple[int, ...] = ()
    subscribers: int = 0
    set_ups: tuple[tuple[str, str], ...] = ()  # a user, and a command that its clients began with


class CommandStats(Struct, frozen=True, gc=False):
    work_usec: int = 0  # all commands but those that monitors send
    cluster_usec: int = 0
    cluster_calls: int = 0
    backup_calls: int = 0  # SYNC, which backup tools and Valkey's snapshot channel send
    config_calls: int = 0  # rises when settings, users or modules may have changed
    write_calls: int = 0
    publish_calls: int = 0  # Sentinel's hellos among them
    pause_calls: int = 0  # from 7.0
    wait_calls: int = 0
    script_loads: int = 0  # SCRIPT LOAD and EVAL
    failed_function_calls: int = 0
    repointed: bool = False  # it has been sent REPLICAOF, as a promoted replica has
    sync_requests: int = 0  # PSYNC, less those that got an error
    counts_refusals: bool = False  # from 6.2
    failed_logins: int = 0
    failed_selects: int = 0
    refused_handshakes: int = 0
    refused_pubsub: int = 0
    refused_housekeeping: int = 0  # see facts/clients.py
    refused_infos: int = 0
    refused_pings: int = 0
    refused_execs: int = 0
    refused_others: int = 0
    kills: int = 0  # CLIENT KILL, from 7.0
    user_changes: int = 0
    logins: int = 0
    used: Mapping[str, int] = {}  # the calls of each command that it has run. Not saved.
    # The calls and microseconds of each command that has taken noticeable time. Not saved.
    costly: Mapping[str, tuple[int, int]] | None = None
    removals: Mapping[Removal, int] | None = None  # the calls that can remove keys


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
    keys_with_expiring_fields: int = 0  # from Redis 7.4 and Valkey 9
    databases: Mapping[int, int] | None = None  # the keys in each one that has any
    modules: Mapping[str, str] | None = None  # the version of each
    expiring: Mapping[int, int] | None = None  # by database, with those whose fields expire
    hides_replicas: bool = False  # it may have some, and lists none, as managed services do

    @property
    def engine(self) -> Engine:
        return engine_of(self.info)

    @property
    def version(self) -> str | None:
        version: str | None = getattr(self.info, self.engine.version_field)
        return version

    @property
    def major(self) -> int:
        """The Redis major version that the server behaves as; 0 where unknown."""
        major = (self.info.redis_version or "").partition(".")[0]
        return int(major) if major.isascii() and major.isdigit() else 0

    @property
    def master(self) -> str | None:
        """The address that a replica connects to."""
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
    def started_at(self) -> float | None:
        uptime = self.info.uptime_in_seconds
        return None if uptime is None else self.time - uptime

    @property
    def fed_at(self) -> float | None:
        """When a replica last heard from a master, or else started."""
        ago = self.info.master_last_io_seconds_ago if self.link_up else self.link_down_seconds
        return self.started_at if ago is None else self.time - ago

    @property
    def stream(self) -> str | None:
        """Its replication id. Before 4.0 a master's run_id stands for it."""
        return self.info.master_replid or (self.info.run_id if self.role == "master" else None)

    @property
    def is_syncing_or_up(self) -> bool:
        return self.link_up or bool(self.info.master_sync_in_progress)

    @property
    def parent_replid(self) -> str | None:
        """The stream that this node's own stream took over from."""
        replid = self.info.master_replid2
        return replid if replid and replid.strip("0") else None

    @property
    def replica_syncs(self) -> int | None:
        """`sync_full`, less the part that is known to have gone to backup tools."""
        syncs = self.info.sync_full
        return syncs and syncs - self.backups

    @property
    def backups(self) -> int:
        """A Valkey replica sends SYNC too, after a PSYNC that no counter of syncs shows."""
        stats, full, partial = self.stats, self.info.sync_full, self.info.sync_partial_ok
        if stats is None:
            return 0
        if not self.info.valkey_version or full is None or partial is None:
            return stats.backup_calls
        by_replicas = stats.sync_requests - partial - (full - stats.backup_calls)
        return max(stats.backup_calls - max(by_replicas, 0), 0)

    @property
    def connections(self) -> int | None:
        """All that count toward maxclients."""
        info = self.info
        others = (info.connected_slaves or 0) + (info.cluster_connections or 0)
        return None if info.connected_clients is None else info.connected_clients + others

    @property
    def saving(self) -> str | None:
        if self.info.rdb_bgsave_in_progress:
            return "BGSAVE"
        return "AOF rewrite" if self.info.aof_rewrite_in_progress else None

    @property
    def save_seconds(self) -> int | None:
        """For how long the current save or rewrite has run."""
        info = self.info
        if info.rdb_bgsave_in_progress:
            seconds = info.rdb_current_bgsave_time_sec
        else:
            seconds = info.aof_current_rewrite_time_sec
        return seconds if self.saving and at_least(seconds, 0) else None

    @property
    def data_bytes(self) -> int | None:
        return self.info.used_memory_dataset or self.info.used_memory
