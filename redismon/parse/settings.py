"""CONFIG GET and LATENCY LATEST."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from redismon.facts.numbers import amount
from redismon.facts.settings import BufferLimit, ServerSettings


def _buffer(text: str) -> BufferLimit | None:
    limits = [limit for word in text.split() if (limit := amount(word)) is not None]
    return BufferLimit(*limits) if len(limits) == 3 else None


def _milliseconds(text: str) -> float | None:
    count = amount(text)
    return None if count is None else count / 1000


def _save(text: str) -> str | None:
    words = text.split()
    valid = len(words) % 2 == 0 and len(words) < 64 and None not in map(amount, words)
    return " ".join(words) if valid else None


_yes_or_no = {"yes": True, "no": False}.get

_READERS: tuple[tuple[str, str, Callable[[str], Any]], ...] = (
    ("client-output-buffer-limit replica", "replica_buffer", _buffer),
    ("client-output-buffer-limit pubsub", "pubsub_buffer", _buffer),
    ("repl-timeout", "repl_timeout", amount),
    ("repl-ping-replica-period", "repl_ping_period", amount),
    ("min-replicas-to-write", "min_replicas_to_write", amount),
    ("appendfsync", "appendfsync", lambda t: t if t in ("always", "everysec", "no") else None),
    ("save", "save", _save),
    ("stop-writes-on-bgsave-error", "stop_writes_on_bgsave_error", _yes_or_no),
    ("cluster-node-timeout", "cluster_node_timeout", _milliseconds),
    ("cluster-replica-validity-factor", "cluster_replica_validity_factor", amount),
    ("tls-replication", "tls_replication", _yes_or_no),
    ("tls-port", "tls_port", amount),
    ("repl-diskless-sync", "diskless_sync", _yes_or_no),
    ("repl-diskless-load", "diskless_load", lambda text: text[:40]),
    ("repl-rdb-channel", "two_channel_sync", _yes_or_no),
    ("dual-channel-replication-enabled", "two_channel_sync", _yes_or_no),
    ("replica-full-sync-buffer-limit", "full_sync_buffer_limit", amount),
)


def parse_settings(values: Mapping[str, str], declared: ServerSettings) -> ServerSettings:
    """What the server says, with the declared values where it says nothing."""
    read = {field: parse(values[name]) for name, field, parse in _READERS if name in values}
    return replace(declared, **{field: v for field, v in read.items() if v is not None})


def parse_fsync_latency(reply: object) -> float | None:
    for row in reply if isinstance(reply, list) else ():
        if isinstance(row, list) and len(row) >= 3 and row[0] == "aof-fsync-always":
            milliseconds = amount(row[2])
            return None if milliseconds is None else milliseconds / 1000
    return None
