"""How replication streams ended, kept because a resync overwrites the evidence."""

from collections.abc import Container

from msgspec import Struct

from redismon.facts.sample import Sample
from redismon.model.history import has_restarted, is_young
from redismon.model.node import Node
from redismon.model.stream import Stream, stream_of
from redismon.model.wipes import has_collapsed, started_after, started_empty

KEPT_FOR = 86400.0
MOST_ENDINGS = 256


class Ending(Struct):
    """A master that took over from a stream, or that came back without it."""

    node: str
    time: float
    stream: str
    offset: int  # how much of the stream it kept
    restart: bool = False
    lost_keys: int | None = None  # set where it came back empty
    rejoined: bool = False  # the stream was of a promoted replica, which now follows this node

    @property
    def key(self) -> tuple[str, None]:
        return self.node, None


class Lineage(Struct):
    streams: dict[str, Stream] = {}
    endings: dict[str, Ending] = {}  # by the run or stream that began there
    # Masters that have restarted and are still loading or syncing, with their last sample before.
    restarting: dict[str, Sample] = {}
    # Nodes that have left a stream, with their last sample on it, until their master answers.
    resynced: dict[str, Sample] = {}

    def observe(self, node: Node, before: Sample | None, upstream: Node | None) -> None:
        """Take in a node's new sample. `upstream` is the last that it was known to have."""
        state, source = node.state, upstream.state if upstream else None
        if state is None or state.role == "sentinel":
            return
        name, offset = stream_of(state) or "", state.offset
        if name and offset is not None:
            if name not in self.streams:
                self.streams[name] = Stream(node.address, offset, state.time, first_offset=offset)
            self.streams[name].extend(node, before, state, offset)
        if before and before.role == "master" and has_restarted(before, state):
            self.restarting.setdefault(node.address, before)
        if before and _left_its_stream(before, state):
            self.resynced.setdefault(node.address, before)
        if state.info.loading or not (state.role == "master" or state.link_up):
            return
        if (old := self.restarting.pop(node.address, None)) is not None:
            self._end_by_restart(node.address, old, state)
        if state.role != "master":
            return
        self.resynced.pop(node.address, None)
        followed = source.info.master_replid if source else None
        if name not in self.endings and (ending := _takeover(node, before, state, followed)):
            self.endings[name] = ending

    def compare(self, upstream: Node, replica: Node, led: Container[str]) -> None:
        """Find a master that came back empty by the data that its replica holds, or just held.

        Either may answer first, and the master need not have been seen before at its address.
        `led` has the streams whose masters answer.
        """
        source, own = upstream.current, replica.current
        if source is None or source.info.loading or own is None or own.role != "replica":
            return
        if (left := self.resynced.get(replica.address)) and source.time < left.time:
            return  # the upstream has not answered since
        held = self.resynced.pop(replica.address, None if own.link_up else own)
        if held is None:
            return
        name = held.info.master_replid or ""
        stream = self.streams.get(name)
        if stream is None or name in (source.info.master_replid, source.parent_replid):
            return
        if held.role == "master":
            self._end_by_rejoining(name, upstream.address, source)
            return
        same_route = own.master in stream.routes
        if source.role != "master" or (name in led and not same_route):
            return
        if started_after(max(stream.led_at, held.fed_at), source):
            wiped = (source.keys or 0) < (stream.keys or 0) and _came_back_empty(stream, source)
        else:
            # Unless it has taken the old one's place, a replica with other data has joined it.
            wiped = same_route and has_collapsed(stream.lasting_keys, source)
        if wiped and not self._has_ended(name, upstream.address):
            self._end_by_wipe(name, upstream.address, source)

    def _has_ended(self, name: str, address: str) -> bool:
        return any(e.stream == name and e.node == address for e in self.endings.values())

    def _end_by_wipe(self, name: str, address: str, state: Sample) -> None:
        # By its run, since an empty master changes its replication id when its first replica comes.
        key = f"{state.info.run_id or state.info.master_replid} {name}"
        ending = Ending(address, state.time, name, 0, True, self.streams[name].keys)
        self.endings.setdefault(key, ending)

    def _end_by_rejoining(self, name: str, master: str, source: Sample) -> None:
        """A promoted replica follows a node without its stream, which undoes its takeover."""
        takeover = self.endings.get(name)
        if takeover is None or takeover.restart:
            return
        del self.endings[name]
        if stream_of(source) != takeover.stream and not self._has_ended(takeover.stream, master):
            return  # it has been given to another data set
        if has_collapsed(self.streams[name].lasting_keys, source):
            self._end_by_wipe(name, master, source)
        else:
            self.endings[name] = Ending(master, source.time, name, takeover.offset, rejoined=True)

    def _end_by_restart(self, address: str, old: Sample, state: Sample) -> None:
        name, info = stream_of(old) or "", state.info
        stream = self.streams.get(name)
        if stream is None or not is_young(old, state):
            return
        if state.role == "master":
            # Each restart begins a stream, so after a second one the snapshot is of the one before.
            own_snapshot = (state.parent_replid or "") in (name, old.parent_replid)
            wiped = not own_snapshot and _came_back_empty(stream, state)
        else:
            wiped = stream_of(state) != name and has_collapsed(stream.lasting_keys, state)
        if wiped:
            self._end_by_wipe(name, address, state)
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
        self.resynced = {a: s for a, s in self.resynced.items() if stream_of(s) in self.streams}


def _left_its_stream(before: Sample, state: Sample) -> bool:
    if state.role != "replica":
        return False
    kept = before.info.master_replid in (state.info.master_replid, state.info.master_replid2)
    return before.role == "master" or not (kept or has_restarted(before, state))


def _takeover(
    node: Node, before: Sample | None, state: Sample, followed: str | None
) -> Ending | None:
    promoted = before is not None and before.role == "replica" and not has_restarted(before, state)
    parent, second = state.parent_replid, state.info.second_repl_offset
    if promoted and followed and before and before.offset is None and parent != followed:
        return Ending(node.address, state.time, followed, 0)  # it never had the data
    if parent and second and second > 0:
        return Ending(node.address, state.time, parent, second - 1)
    return None


def _came_back_empty(stream: Stream, master: Sample) -> bool:
    if has_collapsed(stream.lasting_keys, master):
        return True
    # One that took over from any stream was given its keys.
    return bool(stream.keys and not master.parent_replid and started_empty(stream.keys, master))
