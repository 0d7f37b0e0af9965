"""Replication streams and their endings, kept because a resync overwrites the evidence."""

from msgspec import Struct

from redismon.model.history import has_restarted
from redismon.model.node import Node
from redismon.model.state import NodeState

KEPT_FOR = 86400.0
MOST_ENDINGS = 256
# Bytes that can follow the last write without holding any: pings, and Sentinel's hellos.
PINGS = 128
HELLOS = 4096
UNWATCHED_TIMES = 12  # as much again and again, for a stretch before the first sample
NOTICED_WITHIN = 65  # seconds: a replica takes repl-timeout to miss a master that vanished


class Stream(Struct):
    """The furthest that one replication id was seen to go."""

    holder: str
    offset: int
    seen_at: float
    # The offsets of the two samples between which its master last took a write.
    write_after: int | None = None
    write_before: int | None = None
    first_offset: int = 0
    chatter: int = PINGS
    keys: int | None = None  # as last seen on any node
    led_at: float = 0.0  # when a master last served it

    def writes_past(self, offset: int) -> bool:
        if self.first_offset - offset > UNWATCHED_TIMES * self.chatter:
            return True
        if self.write_before is None:
            return False
        return (self.write_after or 0) >= offset or self.write_before - offset > self.chatter


class Ending(Struct):
    """A master that took over from a stream, or that came back without it."""

    node: str
    time: float
    stream: str
    offset: int  # how much of the stream it kept
    restart: bool = False
    lost_keys: int | None = None  # set where it came back empty

    @property
    def key(self) -> tuple[str, None]:
        return self.node, None


class Lineage(Struct):
    streams: dict[str, Stream] = {}
    endings: dict[str, Ending] = {}  # by the run or stream that began there
    # Masters that have restarted and are still loading, with their last sample before.
    restarting: dict[str, NodeState] = {}
    # Replicas that have left a stream, with their last sample on it, until their master answers.
    resynced: dict[str, NodeState] = {}

    def observe(self, node: Node, before: NodeState | None, upstream: Node | None) -> None:
        """Take in a node's new sample. `upstream` is the last that it was known to have."""
        state, source = node.state, upstream.state if upstream else None
        if state is None or state.role == "sentinel":
            return
        self._extend(node, before, state)
        if before and before.role == "master" and has_restarted(before, state):
            self.restarting.setdefault(node.address, before)
        if before and _resynced(before, state):
            self.resynced.setdefault(node.address, before)
        if state.info.loading:
            return
        old = self.restarting.pop(node.address, None)
        if state.role != "master":
            return
        self.resynced.pop(node.address, None)
        name = state.info.master_replid or ""
        followed = source.info.master_replid if source else None
        if old is not None:
            self._end_by_restart(node.address, old, state)
        elif name not in self.endings and (ending := _takeover(node, before, state, followed)):
            self.endings[name] = ending

    def compare(self, upstream: Node, replica: Node) -> None:
        """Find a master that came back empty by the data that its replica holds, or just held.

        Either may answer first, and the master need not have been seen before at its address.
        """
        source = upstream.current
        if source is None or source.info.loading:
            return
        held = self.resynced.pop(replica.address, replica.current)
        if held is None or held.info.master_replid == source.info.master_replid:
            return
        name = held.info.master_replid or ""
        stream, uptime = self.streams.get(name), source.info.uptime_in_seconds
        if stream is None or uptime is None or source.role != "master" or source.parent_replid:
            return
        # An older master has only been joined by a replica with some other data.
        is_new = source.time - uptime >= max(stream.led_at - 1, _fed_at(held) - NOTICED_WITHIN)
        if is_new and stream.keys and _came_back_empty(stream.keys, source):
            ending = Ending(upstream.address, source.time, name, 0, True, stream.keys)
            self.endings.setdefault(_run_of(source), ending)

    def _extend(self, node: Node, before: NodeState | None, state: NodeState) -> None:
        name, offset = _stream_of(state), state.offset
        if name is None or offset is None:
            return
        stream = self.streams.get(name)
        if stream is None:
            stream = self.streams[name] = Stream(
                node.address, offset, state.time, None, None, offset
            )
        if state.role == "master":
            stream.holder, stream.led_at = node.address, state.time
        if offset > stream.offset:
            stream.offset = offset
        stream.seen_at = state.time
        if not state.info.loading and (not stream.keys or not state.info.master_sync_in_progress):
            stream.keys = state.keys
        if state.stats and state.stats.publishes:
            stream.chatter = HELLOS
        continued = before is not None and _stream_of(before) == name
        wrote = continued and node.history.wrote_at == state.time
        if before and wrote and offset > (stream.write_before or 0):
            stream.write_after, stream.write_before = before.offset, offset

    def _end_by_restart(self, address: str, old: NodeState, state: NodeState) -> None:
        info, stream = state.info, _stream_of(old)
        if stream is None or (info.uptime_in_seconds or 0) > state.time - old.time + 5:
            return
        if state.parent_replid == stream and (info.second_repl_offset or 0) > 0:
            kept = (info.second_repl_offset or 0) - 1
            ending = Ending(address, state.time, stream, kept, restart=True)
            self.endings[info.master_replid or ""] = ending
        elif old.keys and _came_back_empty(old.keys, state):
            self.endings[_run_of(state)] = Ending(address, state.time, stream, 0, True, old.keys)

    def prune(self, now: float, nodes: int) -> None:
        """Drop what is old, keeping the size in step with the number of nodes."""
        recent = sorted(self.streams.items(), key=lambda item: item[1].seen_at)
        self.streams = {
            name: stream
            for name, stream in recent[-(2 * nodes + MOST_ENDINGS) :]
            if now - stream.seen_at < KEPT_FOR
        }
        self.endings = {n: e for n, e in self.endings.items() if e.stream in self.streams}
        self.restarting = {a: s for a, s in self.restarting.items() if now - s.time < KEPT_FOR}
        self.resynced = {a: s for a, s in self.resynced.items() if _stream_of(s) in self.streams}


def _stream_of(state: NodeState) -> str | None:
    """Before 4.0 a master's run_id names its stream."""
    return state.info.master_replid or (state.info.run_id if state.role == "master" else None)


def _run_of(master: NodeState) -> str:
    """An empty master changes its replication id when its first replica comes."""
    return master.info.run_id or master.info.master_replid or ""


def _resynced(before: NodeState, state: NodeState) -> bool:
    return (
        before.info.master_replid not in (state.info.master_replid, state.info.master_replid2)
        and before.role == state.role == "replica"
        and not has_restarted(before, state)
    )


def _fed_at(replica: NodeState) -> float:
    """When it last had word from a master, or else started."""
    info = replica.info
    ago = info.master_last_io_seconds_ago if replica.link_up else replica.link_down_seconds
    return replica.time - ((info.uptime_in_seconds or 0) if ago is None else ago)


def _takeover(
    node: Node, before: NodeState | None, state: NodeState, followed: str | None
) -> Ending | None:
    promoted = before is not None and before.role == "replica" and not has_restarted(before, state)
    parent, second = state.parent_replid, state.info.second_repl_offset
    if promoted and followed and before and before.offset is None and parent != followed:
        return Ending(node.address, state.time, followed, 0)  # it never had the data
    if parent and second and second > 0:
        return Ending(node.address, state.time, parent, second - 1)
    return None


def _came_back_empty(old_keys: int, state: NodeState) -> bool:
    info = state.info
    if not state.keys:
        return state.keys is not None
    if info.aof_enabled:
        return False
    if info.rdb_last_load_keys_loaded is not None:
        return info.rdb_last_load_keys_loaded == 0
    # Older versions do not say what they loaded. Here every key can have been written since.
    return state.keys <= (info.rdb_changes_since_last_save or 0) and 2 * state.keys < old_keys
