"""One replication id: how far it went, and what it held."""

from msgspec import Struct

from redismon.facts.sample import Sample
from redismon.model.node import Node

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

    def extend(self, node: Node, before: Sample | None, state: Sample, offset: int) -> None:
        if state.role == "master":
            self.holder, self.led_at = node.address, state.time
        self.seen_at = state.time
        if offset >= self.offset:
            self.offset = offset
            if not (state.info.loading or (self.keys and state.info.master_sync_in_progress)):
                self.keys, self.lasting_keys = state.keys, state.lasting_keys
        if state.link_up and len(self.routes) < MOST_ROUTES and (route := state.master):
            self.routes.add(route)
        if state.stats and state.stats.publishes:
            self.chatter = HELLOS
        continued = before is not None and stream_of(before) == stream_of(state)
        wrote = continued and node.history.wrote_at == state.time
        if before and wrote and offset > (self.write_before or 0):
            self.write_after, self.write_before = before.offset, offset


def stream_of(state: Sample) -> str | None:
    """Before 4.0 a master's run_id names its stream."""
    return state.info.master_replid or (state.info.run_id if state.role == "master" else None)
