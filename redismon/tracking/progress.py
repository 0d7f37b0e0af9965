"""How one link is doing: its state, its lag, its buffer and its full sync."""

from msgspec import Struct
from msgspec.structs import replace

from redismon.facts.events import Event, EventKind
from redismon.facts.history import RATE_WINDOW
from redismon.facts.link import SILENT_AFTER, TREND_NEEDS, UNKNOWN_LAG, Lag, LinkState, Phase, Sync
from redismon.facts.sample import Sample
from redismon.facts.series import NO_POINTS, Series
from redismon.facts.unknown import above, at_least, below, difference, known
from redismon.tracking.endpoint import Endpoint
from redismon.tracking.pair import Pair

SAME_MOMENT = 0.25  # samples of the two ends this close together are compared directly
# A save reports its first key, and then every 1,024th. The step from 0 to 1 gives no speed.
KEYS_A_REPORT = 1024
BURSTS_LAST = 1.5  # bytes arrive in bursts, so a shorter span says nothing of the bandwidth


class Progress(Struct):
    state: LinkState = "unknown"
    last_known: LinkState = "unknown"
    state_since: float = 0.0  # of `last_known`
    working: bool = False  # online, and not silent
    online_at: float | None = None
    sampled_at: float = 0.0
    unlisted_since: float | None = None  # the replica's first claim that its upstream denies
    awaits_listing: bool = False  # it broke, and its upstream has yet to show the next connection

    position: int | None = None  # the replica's offset when its upstream was sampled
    lag: Lag = UNKNOWN_LAG
    records_behind: Series = NO_POINTS  # where the lag is not known in bytes
    buffer: Series = NO_POINTS  # of this connection
    buffer_bytes: int | None = None
    # What it carried when it last had more to carry than it could, and when that was.
    bandwidth: float | None = None
    saturated_at: float = 0.0
    most_carried: float | None = None  # bytes a second that it is known to manage

    sync: Sync | None = None
    last_sync_seconds: float | None = None
    catching_up: bool = False  # online after a sync, and not yet level

    def advance(self, pair: Pair, upstream: Endpoint, now: float) -> list[Event]:
        was, state = self.last_known, self._next_state(pair, upstream)
        broken, gaps, events = state in ("down", "missing"), self.lag.series, []
        # The replica may show a new connection before its upstream does. That is no second break.
        is_replaced = pair.reconnected and self.sampled_at and not self.awaits_listing
        if was in ("online", "syncing") and (broken or is_replaced):
            events.append(self._disconnect(pair, now))
        self.state = state
        silent = pair.line is not None and at_least(pair.line.lag, SILENT_AFTER)
        self.working = state == "online" and not silent
        if state not in (was, "unknown") or pair.reconnected:
            self.last_known, self.state_since, gaps = state, now, NO_POINTS
        if pair.reconnected or broken:
            self.buffer, self.sync = NO_POINTS, None
        if state == "syncing":
            self.sync = _next_sync(self.sync, pair, upstream.current, now)
        elif state == "online":
            if self.sync is not None:
                self.last_sync_seconds = took = now - self.sync.started
                self.sync, self.catching_up = None, True
                events.append(Event(EventKind.FULL_SYNC_FINISHED, now, *pair.key, seconds=took))
            self.online_at = now
        self._measure(pair, upstream, gaps, now)
        is_listed = pair.reconnected or (
            pair.line is not None and self.sampled_at > self.state_since
        )
        self.awaits_listing = broken or (self.awaits_listing and not is_listed)
        return events

    def _disconnect(self, pair: Pair, now: float) -> Event:
        held = self.buffer.last
        return Event(
            EventKind.DISCONNECTED,
            now,
            *pair.key,
            seconds=now - (self.sync.started if self.sync else self.state_since),
            # It went on growing for up to one more interval.
            bytes=None if held is None else int(held + max(self.buffer.last_step, 0)),
            during=self.sync.phase if self.sync else None,
        )

    def _next_state(self, pair: Pair, upstream: Endpoint) -> LinkState:
        sample, line, source = pair.replica_sample, pair.line, upstream.current
        unlisted_since, self.unlisted_since = self.unlisted_since, None
        if sample is None:
            if source is None:
                return "unknown"
            if line is None:
                return "missing"
            # A replica that is still loading is listed as online, at offset 0. So is one that was
            # level with an idle master, until it acknowledges the first ping.
            was_level = self.state == "online" and not self.position and not pair.reconnected
            loading = line.offset == 0 and above(source.offset, 0) and not was_level
            has_resumed = self.sync is None and _counted_only_partial_syncs(upstream)
            return (
                "syncing" if line.state != "online" or (loading and not has_resumed) else "online"
            )
        if sample.info.master_link_status is None:
            return "unknown"
        if sample.link_up:
            dropped = line is None and pair.listed_as is not None
            if source is None or not (dropped or source.info.connected_slaves == 0):
                return "online"
            # It may have connected since the upstream was sampled. The next sample settles that.
            self.unlisted_since = unlisted_since or sample.time
            newer = above(sample.fed_at, source.time + 1) and self.unlisted_since > source.time
            return "unknown" if newer else "down"
        # A replica that waits for +CONTINUE is listed like one that loads, but is in no sync.
        is_loading = line is not None and line.offset == 0 and self.sync is not None
        if is_loading or (line is not None and line.state != "online"):
            return "syncing"
        if not sample.info.master_sync_in_progress:
            return "down"
        if source is None:
            unseen = not upstream.is_down
        else:
            unseen = source.hides_replicas or not source.engine.lists_syncing_replicas
        return "syncing" if line or unseen or _received(sample) or sample.info.loading else "down"

    def _measure(self, pair: Pair, upstream: Endpoint, gaps: Series, now: float) -> None:
        source = upstream.current
        if source is None or upstream.server is None:
            self.lag, self.position, self.buffer_bytes = Lag(series=gaps), None, None
            return
        self.position = self._position(pair, source)
        gap, offsets = difference(source.offset, self.position), upstream.server.history.offset
        self.buffer_bytes = _buffer_bytes(pair, source, gap)
        if source.time > self.sampled_at:
            self.sampled_at = source.time
            self._count_records(pair, source.time)
            if gap is not None and self.state == "online":
                gaps = gaps.plus(source.time, gap)
            if self.buffer_bytes is not None:
                self.buffer = self.buffer.plus(source.time, self.buffer_bytes)
        self.lag = lag = Lag.measured(gap, gaps, offsets, self.working)
        if self.state == "online" and not lag.is_behind:
            self.catching_up &= not gaps.span
        elif self.working and (carried := lag.throughput(offsets, RATE_WINDOW / 2)):
            self.bandwidth, self.saturated_at, self.most_carried = carried, now, carried
        self._note_rate(offsets)

    def _count_records(self, pair: Pair, time: float) -> None:
        behind = pair.line.records_behind if pair.line and self.state == "online" else None
        self.records_behind = (
            NO_POINTS if behind is None else self.records_behind.plus(time, behind)
        )

    def _note_rate(self, offsets: Series) -> None:
        sync, rate = self.sync, None
        if sync is not None and sync.phase == "transferring":
            rate = sync.done.rate(RATE_WINDOW) if sync.done.span >= BURSTS_LAST else None
            if rate is not None and above(sync.total, 0):
                self.most_carried = rate  # a finished file goes as fast as the link allows
        elif self.working and not self.lag.is_behind and self.lag.series.span >= TREND_NEEDS:
            rate = self.lag.throughput(offsets)
        if rate is not None and not at_least(self.most_carried, rate):
            self.most_carried = rate

    def _position(self, pair: Pair, source: Sample) -> int | None:
        sample, line = pair.replica_sample, pair.line
        acknowledged = line.offset if line and self.state == "online" else None
        if acknowledged == 0 and source.offset:
            acknowledged = None  # listed while it was still loading
        if sample is None or sample.offset is None or self.state == "syncing":
            return acknowledged
        stream = sample.info.master_replid
        same_stream = stream == source.info.master_replid and (stream is not None or sample.link_up)
        is_later = acknowledged is not None and sample.time > source.time + SAME_MOMENT
        if is_later or not same_stream:
            return acknowledged
        # The replica's own figure is free of the second that an acknowledgement can trail by.
        return max(known(sample.offset, acknowledged))


def _counted_only_partial_syncs(upstream: Endpoint) -> bool:
    syncs = upstream.server.new_syncs if upstream.server else None
    return syncs is not None and syncs.partial > 0 and not syncs.full


def shows_a_snapshot(pair: Pair) -> bool:
    """Whether either end says that a snapshot is made, sent or loaded for this link."""
    sample, line = pair.replica_sample, pair.line
    if line is not None and line.state != "online":
        return True
    if sample is None or not sample.info.master_sync_in_progress:
        return False
    return bool(_received(sample) or sample.info.loading or sample.info.async_loading)


def _buffer_bytes(pair: Pair, source: Sample, gap: int | None) -> int | None:
    if pair.client is not None:
        return pair.client.omem
    # Without CLIENT LIST: INFO's figure for the largest buffer, capped by this link's gap.
    largest = source.info.client_recent_max_output_buffer
    return None if pair.line is None or largest is None else min(known(largest, gap))


def _next_sync(sync: Sync | None, pair: Pair, source: Sample | None, now: float) -> Sync:
    if sync is None:
        age = pair.client.age if pair.client else None
        sync = Sync(started=now if age is None else now - age, advanced_at=now)
    phase, done, total, time = _sync_position(pair, source)
    series, last = sync.done, sync.done.last
    began_again = phase != sync.phase or (last is not None and (done is None or below(done, last)))
    if began_again:
        series = NO_POINTS
    stands_still = done is not None and done == series.last
    return replace(
        sync,
        advanced_at=sync.advanced_at if stands_still else now,
        phase=phase,
        done=series if done is None else series.plus(time, done),
        total=total or None,
        confirmed=sync.confirmed or pair.line is not None or phase != "saving",
    )


def _sync_position(
    pair: Pair, source: Sample | None
) -> tuple[Phase, int | None, int | None, float]:
    """The phase, how much of it is done, its total, and when that was sampled."""
    sample, line = pair.replica_sample, pair.line
    if sample is not None:
        info = sample.info
        if info.loading or info.async_loading:
            return "loading", info.loading_loaded_bytes, info.loading_total_bytes, sample.time
        if received := _received(sample):
            return "transferring", received, info.master_sync_total_bytes, sample.time
    if line is not None and line.state != "wait_bgsave":
        return "loading" if line.state == "online" else "transferring", None, None, 0.0
    if source is None or not source.info.rdb_bgsave_in_progress:
        return "saving", None, None, 0.0
    done, total = source.info.current_save_keys_processed, source.info.current_save_keys_total
    return "saving", done and done - done % KEYS_A_REPORT, total, source.time


def _received(sample: Sample) -> int | None:
    """Bytes of the snapshot received so far, or a figure that moves with them."""
    info = sample.info
    if info.master_sync_read_bytes is not None:
        return info.master_sync_read_bytes
    # Before 6.2 there is only the remainder: -1 until bytes flow, and negative when diskless.
    left = info.master_sync_left_bytes
    return None if left is None or left == -1 else abs(left)
