"""Whether the present limits would hold a shard's peak load, and twice that."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from redismon.report.review import Headroom, Resource
from redismon.report.units import format_bytes, format_rate, format_seconds
from redismon.rules.advice import sizes
from redismon.rules.advice.memory import more_memory
from redismon.rules.review.peaks import LoadedShard
from redismon.rules.wording import describe_memory_limit
from redismon.snapshot.full_sync import fastest_writes_in_a_sync, sync_seconds
from redismon.snapshot.load import IDLE_BYTES_A_SECOND
from redismon.snapshot.memory import tightest_limit
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

NOT_MEASURED = "its peak was not measured"
NO_CONTAINER_LIMIT = (
    "it fits the host, but Redis cannot see a container's limit; set declared.memory_limit"
)
_FIND_A_LEAK = "Check that no client leaks connections: count the addresses in CLIENT LIST."
_LINK_FIRST = "No replica keeps up now, so redismon gives no size. Fix the link first."


class Margin(NamedTuple):
    headroom: Headroom
    shortage: str = ""  # a sentence, if it does not fit twice the peak
    cure: Callable[[], tuple[str, ...]] = tuple  # it rehearses, so it is asked only if needed

    @property
    def used_share(self) -> float:
        room = self.headroom
        return 0.0 if room.available is None else (room.needed_at_peak or 0) / (room.available or 1)

    @property
    def badness(self) -> tuple[bool, bool, bool, float]:
        fits, fits_twice = self.headroom.fits_peak, self.headroom.fits_twice_peak
        return fits is False, fits_twice is False, fits is None, self.used_share


def margins(shard: LoadedShard, snapshot: Snapshot, min_backlog: float) -> Iterator[Margin]:
    """One for each resource. `min_backlog` is the disconnection that the backlog should cover."""
    if snapshot.links_below(shard.master.address) or shard.master.hides_replicas:
        buffer = _buffer(shard, snapshot)
        yield _backlog(shard, snapshot, min_backlog, buffer.headroom.fits_twice_peak is False)
        yield buffer
    read = [node for node in shard.nodes if node.sample] or [shard.master]
    yield tightest(_fork(node, shard, snapshot) for node in read)
    yield tightest(_connections(node, shard, snapshot) for node in read)


def tightest(found: Iterable[Margin]) -> Margin:
    return max(found, key=lambda each: each.badness)


def _unknown(resource: Resource, node: Node, why: str) -> Margin:
    return Margin(Headroom(resource=resource, node=node.address, note=why))


def _compared(
    resource: Resource, node: Node, available: float, needed: float, twice: float | None = None
) -> Headroom:
    twice = 2 * needed if twice is None else twice
    return Headroom(
        resource=resource,
        node=node.address,
        available=None if available == float("inf") else round(available),
        needed_at_peak=round(needed),
        needed_at_twice_peak=round(twice),
        fits_peak=needed <= available,
        fits_twice_peak=twice <= available,
    )


def _load_that_fails(room: Headroom) -> tuple[int, str]:
    return (2, "At twice its peak") if room.fits_peak else (1, "At its peak")


def _backlog(
    shard: LoadedShard, snapshot: Snapshot, min_backlog: float, buffer_grows: bool
) -> Margin:
    master = shard.master
    size = master.sample.info.repl_backlog_size if master.sample else None
    if size is None:
        return _unknown("backlog", master, "its size is not known")

    def shortage(rate: float) -> str:
        return (
            f"the backlog of {master.address} covers a disconnection of only "
            f"{format_seconds(size / rate)}. A longer one needs a full sync."
        )

    def cure(rate: float) -> tuple[str, ...]:
        beside = sizes.buffer_size(master, rate, _sync_needs(master, snapshot)) * buffer_grows
        seconds = max(2 * min_backlog, sizes.BACKLOG_SHOULD_COVER)
        return sizes.backlog_cure(master, snapshot, rate, seconds, beside)

    return _room_for_writes("backlog", shard, snapshot, size, min_backlog, shortage, cure)


def _buffer(shard: LoadedShard, snapshot: Snapshot) -> Margin:
    master, peak = shard.master, shard.peaks.write_rate[0]
    links = snapshot.links_below(master.address)
    takes, is_measured = sync_seconds(master, links)
    fastest = fastest_writes_in_a_sync(master, snapshot, takes)
    if fastest is None:
        why = "its limit is not known; grant CONFIG GET, or set declared.replica_buffer"
        return _unknown("buffer", master, why)

    def shortage(rate: float) -> str:
        return (
            f"the {format_bytes(rate * takes)} written during a full sync "
            f"({'' if is_measured else 'about '}{format_seconds(takes)}) would overflow the "
            f"replica buffer of {master.address}, so no full sync could finish."
        )

    def cure(rate: float) -> tuple[str, ...]:
        best = max(links, key=lambda link: link.most_carried or 0)
        doubts = sizes.unproven_link(best, master, peak, ()) if peak > IDLE_BYTES_A_SECOND else ()
        return doubts or sizes.buffer_cure(master, snapshot, rate, _sync_needs(master, snapshot))

    return _room_for_writes("buffer", shard, snapshot, fastest * takes, takes, shortage, cure)


def _room_for_writes(
    resource: Resource,
    shard: LoadedShard,
    snapshot: Snapshot,
    size: float,
    seconds: float,
    shortage: Callable[[float], str],
    cure: Callable[[float], tuple[str, ...]],
) -> Margin:
    """Whether `size` holds the writes of `seconds`. The functions get the rate that it does not."""
    master, peak = shard.master, shard.peaks.write_rate[0]
    if peak < 0:
        return _unknown(resource, master, NOT_MEASURED)
    room = _compared(resource, master, size, peak * seconds)
    if room.fits_twice_peak:
        return Margin(room)
    factor, at_that_load = _load_that_fails(room)
    rate = factor * peak
    return Margin(
        room,
        f"{at_that_load} ({format_rate(rate)}), {shortage(rate)}",
        lambda: cure(rate) if _keeps_up(master, snapshot) else (_LINK_FIRST,),
    )


def _keeps_up(master: Node, snapshot: Snapshot) -> bool:
    links = snapshot.links_below(master.address)
    return any(link.working and not link.lag.is_behind for link in links)


def _sync_needs(master: Node, snapshot: Snapshot) -> float:
    return max(2 * sync_seconds(master, snapshot.links_below(master.address))[0], 60)


def _fork(node: Node, shard: LoadedShard, snapshot: Snapshot) -> Margin:
    limit, needed = tightest_limit(node), shard.peaks.fork
    if limit is None or needed < 0:
        return _unknown("fork", node, NOT_MEASURED if limit else "its memory limit is not known")
    # Twice the writes touch twice the pages, but never more than all of them.
    twice = max(min(2 * needed, shard.peaks.used_memory), needed)
    room = _compared("fork", node, limit.room, needed, twice)
    if not node.settings.memory_limit:
        room = replace(
            room,
            fits_peak=None if room.fits_peak else False,
            fits_twice_peak=None if room.fits_twice_peak else False,
            note=NO_CONTAINER_LIMIT if room.fits_peak else None,
        )
    if room.fits_twice_peak is not False:
        return Margin(room)
    at_that_load, size = (
        ("At its peak", needed) if needed > limit.room else ("At twice its peak", twice)
    )
    shortage = (
        f"{at_that_load}, a fork for a save or a full sync needs about {format_bytes(size)}, and "
        f"on {node.address} {describe_memory_limit(limit)} leaves {format_bytes(limit.room)}. The "
        "server could be killed."
    )
    return Margin(room, shortage, partial(more_memory, node, limit, snapshot))


def _connections(node: Node, shard: LoadedShard, snapshot: Snapshot) -> Margin:
    limit, peak = node.sample.info.maxclients if node.sample else None, shard.peaks.connections
    if not limit or peak < 0:
        return _unknown("connections", node, NOT_MEASURED if limit else "maxclients is not known")
    # With all of them in use, the next client is rejected.
    room = replace(_compared("connections", node, limit, peak), fits_peak=peak < limit)
    if room.fits_twice_peak:
        return Margin(room)
    factor, at_that_load = _load_that_fails(room)
    shortage = (
        f"{at_that_load} ({factor * peak:,} connections), {node.address} would reject new clients: "
        f"its maxclients is {limit:,}."
    )

    def cure() -> tuple[str, ...]:
        return _FIND_A_LEAK, *sizes.maxclients_cure(node, shard.nodes, snapshot, factor * peak)

    return Margin(room, shortage, cure)
