"""What a node's recent rates add up to."""

from msgspec import Struct

from redismon.facts.history import RATE_WINDOW, History
from redismon.facts.unknown import known
from redismon.snapshot.node import Node

WRITE_WINDOW = 6 * RATE_WINDOW
IDLE_BYTES_A_SECOND = 1000  # pings and Sentinel's hellos stay under this


class ClusterLoad(Struct, frozen=True, gc=False):
    """CLUSTER SLOTS, NODES and SHARDS, less the monitor's own calls."""

    share: float  # of command time
    calls: float  # a second
    cores: float


def cluster_load(history: History, window: float) -> ClusterLoad | None:
    if history.cluster_calls.last is None:
        return None
    calls, usec = history.cluster_calls.rate(window), history.cluster_usec.rate(window)
    if calls is None or usec is None:
        return None
    work = history.work_usec.rate(window)
    return ClusterLoad(min(usec / work, 1.0) if work else 0.0, calls, usec / 1e6)


def sustained_write_rate(node: Node) -> float | None:
    """The higher of the recent and the longer rate. None while idle, or too new to tell."""
    offsets = node.history.offset
    if offsets.span < 2 or offsets.gain < IDLE_BYTES_A_SECOND:
        return None
    rate = max(known(offsets.rate(RATE_WINDOW), offsets.rate(WRITE_WINDOW)))
    return rate if rate > IDLE_BYTES_A_SECOND else None


def backlog_seconds(node: Node) -> float | None:
    """For how long a replica may be away and still resume without a full sync."""
    size = node.current.info.repl_backlog_size if node.current else None
    rate = sustained_write_rate(node)
    return None if size is None or rate is None else size / rate
