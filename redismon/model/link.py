"""One replication link, as both of its ends describe it."""

from typing import Literal

from msgspec import Struct, field

from redismon.facts.events import Event, EventKind
from redismon.facts.sample import Client, ReplicaLine, Sample
from redismon.facts.series import Series
from redismon.model.history import RATE_WINDOW
from redismon.model.node import Node
from redismon.report.result import LinkState

Phase = Literal["saving", "transferring", "loading"]

SILENT_AFTER = 5  # seconds without the acknowledgement that is due every second
CAUGHT_UP = 2.0  # seconds behind that a healthy link under load can show
SAME_MOMENT = 0.25  # samples of the two ends this close together are compared directly
TREND_NEEDS = 3.0  # seconds of samples


class Sync(Struct):
    """A full sync under way."""

    started: float
    advanced_at: float
    phase: Phase = "saving"
    done: Series = field(default_factory=Series)  # keys or bytes, within the phase
    total: int | None = None
    # False while only the replica's word shows it, which is also what a wrong masterauth gives.
    confirmed: bool = False


class Link(Struct, eq=False):
    upstream: str
    replica: str
    state: LinkState = "unknown"
    last_known: LinkState = "unknown"
    state_since: float = 0.0  # of `last_known`
    dialled: str | None = None  # the replica's master_host and master_port
    via: str | None = None
    listed_as: str | None = None  # the address in the upstream's slaveN line
    line: ReplicaLine | None = None
    client: Client | None = None
    connection: str | None = None  # names the last client seen, across gaps in the samples
    # The replica's current sample, if it says that it follows this upstream.
    own: Sample | None = None

    gap: Series = field(default_factory=Series)  # since it last came online
    buffer: Series = field(default_factory=Series)  # of this connection
    buffer_bytes: int | None = None
    lag_bytes: int | None = None
    hop_seconds: float | None = None  # behind the upstream
    lag_seconds: float | None = None  # behind the root master
    lag_estimated: bool = False
    lag_unbounded: bool = False  # what it lacks was written before the first sample, at any time

    sync: Sync | None = None
    sampled_at: float = 0.0
    online_at: float | None = None
    unlisted_since: float | None = None  # the replica's first claim that its upstream denies
    # The processes and stream for which it was last online. A sync under others is a first one.
    epoch: tuple[str | None, ...] | None = None
    attempts: int = 0  # full syncs begun since it was last online
    resynced_at: float | None = None  # when it last began one that was not its first
    first_sync: bool = False
    catching_up: bool = False  # online after a sync, and not yet level
    reconnected: bool = False  # in the upstream's latest sample
    last_sync_seconds: float | None = None
    # What it carried when it last had more to carry than it could, and when that was.
    bandwidth: float | None = None
    saturated_at: float = 0.0

    @property
    def key(self) -> tuple[str, str]:
        return self.upstream, self.replica

    @property
    def ack_age(self) -> int | None:
        return self.line.lag if self.line and self.state == "online" else None

    @property
    def working(self) -> bool:
        return self.state == "online" and (self.ack_age or 0) < SILENT_AFTER

    @property
    def widening(self) -> bool:
        """In the last second; after a burst, longer windows still show growth."""
        return (self.gap.rate(1.0) or 0) > 0

    def growth(self, window: float = RATE_WINDOW) -> float | None:
        """Bytes a second by which the gap widens."""
        if self.gap.span < min(TREND_NEEDS, window / 2):
            return None
        return self.gap.rate(self.trend_window(window))

    def trend_window(self, window: float) -> float:
        """The part of the window since the gap opened: healthy samples would dilute its rates."""
        gap = self.gap
        if (self.hop_seconds or 0) >= CAUGHT_UP and gap.last:
            window = min(window, max(gap.seconds_above(gap.last / 8), TREND_NEEDS))
        return min(window, gap.span)

    def throughput(self, upstream: Node, window: float = RATE_WINDOW) -> float | None:
        growth = self.growth(window)
        written = upstream.history.write_rate(self.trend_window(window))
        return None if growth is None or written is None else max(written - growth, 0.0)

    def advance(self, upstream: Node, replica: Node, now: float) -> list[Event]:
        """Update it from `line`, `client` and `own`, which the matching has just set."""
        was, state = self.last_known, self._judge_state(upstream)
        events = []
        if was in ("online", "syncing") and (
            state in ("down", "missing") or (self.reconnected and self.sampled_at)
        ):
            events.append(self._disconnect(now))
        self.state = state
        if state not in (was, "unknown") or self.reconnected:
            self.last_known, self.state_since = state, now
            self.gap.clear()
        if self.reconnected or state in ("down", "missing"):
            self.buffer.clear()
            self.sync = None
        if state == "syncing":
            self._follow_sync(upstream, now)
        elif state == "online":
            if self.sync is not None:
                self.last_sync_seconds = took = now - self.sync.started
                self.sync, self.catching_up = None, True
                events.append(Event(EventKind.FULL_SYNC_FINISHED, now, *self.key, seconds=took))
            self.online_at = now
        self._measure(upstream, replica)
        return [upstream.history.record(event) for event in events]

    def _disconnect(self, now: float) -> Event:
        held = self.buffer.last
        if held is not None:
            # It went on growing for up to one more interval.
            held += max(self.buffer.last_step, 0)
        return Event(
            EventKind.DISCONNECTED,
            now,
            *self.key,
            seconds=now - (self.sync.started if self.sync else self.state_since),
            bytes=None if held is None else int(held),
            during=self.sync.phase if self.sync else None,
        )

    def _judge_state(self, upstream: Node) -> LinkState:
        own, line, source = self.own, self.line, upstream.current
        unlisted_since, self.unlisted_since = self.unlisted_since, None
        if own is None:
            if source is None:
                return "unknown"
            if line is None:
                return "missing"
            # A replica that is still loading is listed as online, at offset 0.
            loading = line.offset == 0 and (source.offset or 0) > 0
            return "syncing" if line.state != "online" or loading else "online"
        if own.info.master_link_status is None:
            return "unknown"
        if own.link_up:
            dropped = line is None and self.listed_as is not None
            if source is None or not (dropped or source.info.connected_slaves == 0):
                return "online"
            # It may have connected since the upstream was sampled. The next sample settles that.
            self.unlisted_since = unlisted_since or own.time
            newer = own.fed_at > source.time + 1 and self.unlisted_since > source.time
            return "unknown" if newer else "down"
        if line is not None and (line.state != "online" or not line.offset):
            return "syncing"
        if not own.info.master_sync_in_progress:
            return "down"
        unseen = source is None and not upstream.is_down
        return "syncing" if line or unseen or _received(own) or own.info.loading else "down"

    def _follow_sync(self, upstream: Node, now: float) -> None:
        sync = self.sync
        if sync is None:
            age = self.client.age if self.client else None
            sync = self.sync = Sync(started=now - (age or 0), advanced_at=now)
        phase, done, total, time = self._sync_position(upstream.current)
        sync.confirmed |= self.line is not None or phase != "saving"
        if phase != sync.phase or (done or 0) < (sync.done.last or 0):
            sync.phase, sync.advanced_at = phase, now
            sync.done.clear()
        if done is None or done != sync.done.last:
            sync.advanced_at = now
        if done is not None:
            sync.done.add(time, done)
        sync.total = total or None

    def _sync_position(self, source: Sample | None) -> tuple[Phase, int | None, int | None, float]:
        own, line = self.own, self.line
        if own is not None and (own.info.loading or own.info.async_loading):
            return "loading", own.info.loading_loaded_bytes, own.info.loading_total_bytes, own.time
        if own is not None and (received := _received(own)):
            return "transferring", received, own.info.master_sync_total_bytes, own.time
        if line is not None and line.state != "wait_bgsave":
            return "loading" if line.state == "online" else "transferring", None, None, 0.0
        if source is None or not source.info.rdb_bgsave_in_progress:
            return "saving", None, None, 0.0
        info = source.info
        return "saving", info.current_save_keys_processed, info.current_save_keys_total, source.time

    def _measure(self, upstream: Node, replica: Node) -> None:
        source = upstream.current
        if source is None:
            self.lag_bytes = self.buffer_bytes = None
            return
        position = self.position(source)
        written = source.offset
        known = position is not None and written is not None
        self.lag_bytes = max((written or 0) - (position or 0), 0) if known else None
        self.buffer_bytes = self.client.omem if self.client else self._buffer_from_info(source)
        if source.time > self.sampled_at:
            self.sampled_at = source.time
            if self.lag_bytes is not None and self.state == "online":
                self.gap.add(source.time, self.lag_bytes)
            if self.buffer_bytes is not None:
                self.buffer.add(source.time, self.buffer_bytes)

    def position(self, source: Sample) -> int | None:
        """How far the replica had come in the upstream's stream when `source` was sampled."""
        own, line = self.own, self.line
        acknowledged = line.offset if line and self.state == "online" else None
        if acknowledged == 0 and source.offset:
            acknowledged = None  # listed while it was still loading
        if own is None or own.offset is None or self.state == "syncing":
            return acknowledged
        stream = own.info.master_replid
        comparable = stream == source.info.master_replid and (stream is not None or own.link_up)
        if not comparable or (acknowledged is not None and own.time > source.time + SAME_MOMENT):
            return acknowledged
        # The replica's own figure is free of the second that an acknowledgement can trail by.
        return max(own.offset, acknowledged or 0)

    def _buffer_from_info(self, source: Sample) -> int | None:
        """Without CLIENT LIST: INFO's figure for the largest buffer, capped by this link's gap."""
        largest = source.info.client_recent_max_output_buffer
        if self.line is None or largest is None:
            return None
        return largest if self.lag_bytes is None else min(largest, self.lag_bytes)


def _received(own: Sample) -> int:
    """Bytes of the snapshot received so far, or a figure that moves with them."""
    info = own.info
    if info.master_sync_read_bytes is not None:
        return info.master_sync_read_bytes
    # Before 6.2 there is only the remainder: -1 until bytes flow, and negative when diskless.
    left = info.master_sync_left_bytes
    return 0 if left is None or left == -1 else abs(left)
