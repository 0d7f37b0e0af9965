"""Replication streams and their endings, kept because a resync overwrites the evidence."""

from msgspec import Struct

from redismon.model.history import has_restarted
from redismon.model.node import Node
from redismon.model.state import NodeState
from redismon.model.wipes import has_collapsed, started_after, started_empty

KEPT_FOR = 86400.0
MOST_ENDINGS = 256
# Bytes that can follow the last write without holding any: pings, and Sentinel's hellos.
PINGS = 128
HELLOS = 4096
UNWATCHED_TIMES = 12  # as much again and again, for a stretch before the first sample
MOST_ROUTES = 64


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
    keys: int | None = None  # on the node that is furthest
    lasting_keys: int | None = None
    led_at: float = 0.0  # when a master last served it
    routes: set[str] = set()  # the addresses through which replicas were fed it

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
    # Masters that have restarted and are still loading or syncing, with their last sample before.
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
        if state.info.loading or not (state.role == "master" or state.link_up):
            return
        if (old := self.restarting.pop(node.address, None)) is not None:
            self._end_by_restart(node.address, old, state)
        if state.role != "master":
            return
        self.resynced.pop(node.address, None)
        name = state.info.master_replid or ""
        followed = source.info.master_replid if source else None
        if name not in self.endings and (ending := _takeover(node, before, state, followed)):
            self.endings[name] = ending

    def compare(self, upstream: Node, replica: Node) -> None:
        """Find a master that came back empty by the data that its replica holds, or just held.

        Either may answer first, and the master need not have been seen before at its address.
        """
        source, own = upstream.current, replica.current
        if source is None or own is None or source.info.loading:
            return
        held = self.resynced.pop(replica.address, None if own.link_up else own)
        if held is None or source.role != "master":
            return
        name = held.info.master_replid or ""
        stream = self.streams.get(name)
        if stream is None or name in (source.info.master_replid, source.parent_replid):
            return
        if started_after(max(stream.led_at, held.fed_at), source):
            wiped = _came_back_empty(stream, source)
        else:
            # Unless it has taken the old one's place, a replica with other data has joined it.
            wiped = own.master in stream.routes and has_collapsed(stream.lasting_keys, source)
        if wiped:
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
        stream.seen_at = state.time
        if offset >= stream.offset:
            stream.offset = offset
            if not (state.info.loading or (stream.keys and state.info.master_sync_in_progress)):
                stream.keys, stream.lasting_keys = state.keys, state.lasting_keys
        if state.link_up and len(stream.routes) < MOST_ROUTES and (route := state.master):
            stream.routes.add(route)
        if state.stats and state.stats.publishes:
            stream.chatter = HELLOS
        continued = before is not None and _stream_of(before) == name
        wrote = continued and node.history.wrote_at == state.time
        if before and wrote and offset > (stream.write_before or 0):
            stream.write_after, stream.write_before = before.offset, offset

    def _end_by_restart(self, address: str, old: NodeState, state: NodeState) -> None:
        name, info = _stream_of(old) or "", state.info
        stream = self.streams.get(name)
        if stream is None or not started_after(old.time - 3, state):
            return
        if state.role == "master":
            # Each restart begins a stream, so after a second one the snapshot is of the one before.
            own_snapshot = (state.parent_replid or "") in (name, old.parent_replid)
            wiped = not own_snapshot and _came_back_empty(stream, state)
        else:
            wiped = _stream_of(state) != name and has_collapsed(stream.lasting_keys, state)
        if wiped:
            self.endings[_run_of(state)] = Ending(address, state.time, name, 0, True, stream.keys)
        elif state.role == "master" and state.parent_replid and (info.second_repl_offset or 0) > 0:
            kept = (info.second_repl_offset or 0) - 1
            self.endings[info.master_replid or ""] = Ending(address, state.time, name, kept, True)
            if old.info.rdb_changes_since_last_save == 0 and state.keys == old.keys:
                stream.first_offset = min(stream.first_offset, kept)  # only pings came after it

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


def _came_back_empty(stream: Stream, master: NodeState) -> bool:
    if has_collapsed(stream.lasting_keys, master):
        return True
    # One that took over from any stream was given its keys.
    return bool(stream.keys and not master.parent_replid and started_empty(stream.keys, master))
