"""The server settings that rules need, read with CONFIG GET or declared by the user."""

from typing import Literal

from msgspec import Struct

from redismon.facts.quantities import Count, Duration, Size


class BufferLimit(Struct, frozen=True):
    """One class of `client-output-buffer-limit`. Zero disables a limit."""

    hard: Size = 0
    soft: Size = 0
    soft_seconds: Duration = 0


class ServerSettings(Struct, frozen=True, omit_defaults=True):
    """None means unknown."""

    replica_buffer: BufferLimit | None = None
    pubsub_buffer: BufferLimit | None = None
    repl_timeout: Duration | None = None
    repl_ping_period: Duration | None = None
    min_replicas_to_write: Count | None = None
    appendfsync: Literal["always", "everysec", "no"] | None = None
    save: str | None = None  # as in redis.conf: "3600 1 60 10000", or "" for none
    stop_writes_on_bgsave_error: bool | None = None
    cluster_node_timeout: Duration | None = None
    cluster_replica_validity_factor: Count | None = None
    memory_limit: Size | None = None  # a container's, which only the user can tell
    tls_replication: bool | None = None
    tls_port: Count | None = None
    diskless_sync: bool | None = None
    diskless_load: str | None = None
    two_channel_sync: bool | None = None
    full_sync_buffer_limit: Size | None = None
