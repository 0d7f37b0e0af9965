"""What a server's memory holds, and how each part of it has grown."""

from collections.abc import Mapping
from enum import StrEnum

from msgspec import Struct

from redismon.facts.info import Info
from redismon.facts.series import NO_POINTS, Series
from redismon.facts.unknown import difference, known

MOST_OVERHEAD = 1.5
SHORTEST_TREND = 10.0


class Part(StrEnum):
    DATA = "data"
    REPLICA_BUFFERS = "replica buffers"
    CLIENT_BUFFERS = "client buffers"
    BACKLOG = "backlog"
    CLUSTER_LINKS = "cluster link buffers"
    SLOT_MIGRATION = "slot migration buffers"
    SCRIPTS = "scripts"
    FRAGMENTATION = "fragmentation"
    UNEXPLAINED = "unexplained"

    @property
    def phrase(self) -> str:
        return "unexplained memory" if self is Part.UNEXPLAINED else self.value


NOT_IN_MAXMEMORY = frozenset({Part.REPLICA_BUFFERS, Part.SLOT_MIGRATION})


class MemoryUse(Struct, frozen=True, gc=False):
    used: Series = NO_POINTS
    buffers: Mapping[Part, Series] = {}  # only while they are large. The rest is data
    resident: Series = NO_POINTS
    unexplained: int = 0  # what it gained in no known part, while its data did not change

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
            part: ((series.last or 0.0) - series.ago(seconds)) / seconds
            for part, series in self.buffers.items()
        }
        return {Part.DATA: whole - sum(rates.values()), **rates}

    def growth_outside(self, window: float) -> float:
        """Bytes a second by which the process grows, beyond what the server counts as used."""
        used, resident = self.used.rate(window), self.resident.rate(window)
        if used is None or resident is None:
            return 0.0
        outside = resident - max(used, 0) * self.overhead(window)
        # The allocator takes memory in steps, so only steady growth that leads the rest counts.
        is_steady = outside > max(used, 0) and self.resident.rises_throughout(window, resident / 4)
        return outside if is_steady else 0.0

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
    """The parts of `used_memory` that the server names."""
    for_replicas = known(info.mem_clients_slaves, sync_buffer(info))
    for_slots = known(info.mem_cluster_slot_import, info.mem_cluster_slot_export)
    return {
        Part.REPLICA_BUFFERS: sum(for_replicas) if for_replicas else None,
        Part.CLIENT_BUFFERS: info.mem_clients_normal,
        Part.BACKLOG: info.mem_replication_backlog,
        Part.CLUSTER_LINKS: info.mem_cluster_links,
        Part.SLOT_MIGRATION: sum(for_slots) if for_slots else None,
        Part.SCRIPTS: info.used_memory_scripts,
    }


def outside_sizes(info: Info) -> dict[Part, int]:
    """What the process holds beyond `used_memory`."""
    outside = max(difference(info.used_memory_rss, info.used_memory) or 0, 0)
    scripts = min(max(known(info.used_memory_vm_total, info.used_memory_lua, 0)), outside)
    wasted = difference(info.allocator_resident, info.allocator_allocated) or 0
    wasted = min(max(wasted, 0), outside - scripts)
    rest = outside - scripts - wasted
    return {Part.SCRIPTS: scripts, Part.FRAGMENTATION: wasted, Part.UNEXPLAINED: rest}


def footprint(info: Info) -> int | None:
    """What counts against the host's memory or a container's limit, a running fork included."""
    resident, used, copied = info.used_memory_rss, info.used_memory, info.current_cow_size
    own = used if resident is None or (used is not None and used > resident) else resident
    return own if own is None or copied is None else own + copied


def counted_for_maxmemory(info: Info) -> int | None:
    if info.used_memory is None:
        return None
    return max(info.used_memory - sum(known(info.mem_not_counted_for_evict)), 0)


def used_parts(info: Info, keys: int | None, memory: MemoryUse) -> dict[Part, int]:
    """They add up to `used_memory`. What has no name is data, unless that cannot be."""
    sizes = {part: size for part, size in buffer_sizes(info).items() if size}
    rest = max((info.used_memory or 0) - sum(sizes.values()), 0)
    unexplained = rest if keys == 0 else min(memory.unexplained, rest)
    return {Part.DATA: rest - unexplained, **sizes, Part.UNEXPLAINED: unexplained}
