"""What a server's memory holds, and how each part of it has grown."""

from collections.abc import Mapping
from enum import StrEnum

from msgspec import Struct

from redismon.facts.info import Info
from redismon.facts.quantities import MIB
from redismon.facts.series import NO_POINTS, Series
from redismon.facts.unknown import known

MOST_OVERHEAD = 1.5
SHORTEST_TREND = 10.0
LARGE_SHARE = 0.5


class Part(StrEnum):
    DATA = "data"
    REPLICA_BUFFERS = "replica buffers"
    CLIENT_BUFFERS = "client buffers"
    BACKLOG = "backlog"
    CLUSTER_LINKS = "cluster link buffers"


class MemoryUse(Struct, frozen=True, gc=False):
    used: Series = NO_POINTS
    buffers: Mapping[Part, Series] = {}  # only while they are large. The rest is data
    resident: Series = NO_POINTS

    def overhead(self, window: float) -> float:
        """Bytes that the process grows by for each that Redis counts: its allocator rounds up."""
        used, resident = self.used.rate(window), self.resident.rate(window)
        if used is None or resident is None or used <= 0:
            return 1.0
        return min(max(resident / used, 1.0), MOST_OVERHEAD)

    def growth(self, window: float) -> dict[Part, float]:
        """Bytes a second. Empty without two samples."""
        whole = self.used.rate(window)
        if whole is None:
            return {}
        seconds = min(window, self.used.span)
        rates = {
            part: (series.values[-1] - series.ago(seconds)) / seconds
            for part, series in self.buffers.items()
        }
        return {Part.DATA: whole - sum(rates.values()), **rates}

    def fastest_growing(self) -> Part | None:
        rates = self.growth(SHORTEST_TREND)
        return max(rates, key=rates.__getitem__, default=None)


NO_MEMORY_USE = MemoryUse()


def sync_buffer(info: Info) -> int | None:
    """The writes that a replica holds back during a sync over two channels."""
    return max(
        known(info.replica_full_sync_buffer_size, info.replicas_repl_buffer_size), default=None
    )


def buffer_sizes(info: Info) -> dict[Part, int | None]:
    for_replicas = known(info.mem_clients_slaves, sync_buffer(info))
    return {
        Part.REPLICA_BUFFERS: sum(for_replicas) if for_replicas else None,
        Part.CLIENT_BUFFERS: info.mem_clients_normal,
        Part.BACKLOG: info.mem_replication_backlog,
        Part.CLUSTER_LINKS: info.mem_cluster_links,
    }


def footprint(info: Info) -> int | None:
    """What counts against the host's memory or a container's limit, a running fork included."""
    resident, used, copied = info.used_memory_rss, info.used_memory, info.current_cow_size
    own = used if resident is None or (used is not None and used > resident) else resident
    return own if own is None or copied is None else own + copied


def counted_for_maxmemory(info: Info) -> int | None:
    if info.used_memory is None:
        return None
    return max(info.used_memory - sum(known(info.mem_not_counted_for_evict)), 0)


def filled_by(info: Info) -> tuple[Part, int] | None:
    """A buffer that counts toward maxmemory, and holds so much that the keys are not to blame."""
    sizes = buffer_sizes(info)
    counted = (Part.CLUSTER_LINKS, Part.CLIENT_BUFFERS, Part.BACKLOG)
    size, part = max((sizes[part] or 0, part) for part in counted)
    used = counted_for_maxmemory(info)
    return (part, size) if used and size >= max(LARGE_SHARE * used, MIB) else None
