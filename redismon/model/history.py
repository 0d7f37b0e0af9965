"""One node's past. All arithmetic on counters, across restarts and resets, is here."""

from msgspec import Struct, field

from redismon.facts.events import Event, EventKind
from redismon.facts.sample import CommandStats, Sample
from redismon.facts.series import Series

RATE_WINDOW = 10.0
EVENTS_OF_A_KIND = 64
_NO_STATS = CommandStats()


class Stall(Struct, frozen=True, gc=False):
    """A slow poll that the time spent in commands does not explain."""

    time: float
    seconds: float


class NodeHistory(Struct):
    began: float | None = None
    offset: Series = field(default_factory=Series)
    # Running totals, which go on rising when the server's counters fall.
    commands: Series = field(default_factory=Series)
    changes: Series = field(default_factory=Series)
    cpu: Series = field(default_factory=Series)
    work_usec: Series = field(default_factory=Series)
    cluster_usec: Series = field(default_factory=Series)
    cluster_calls: Series = field(default_factory=Series)
    # The largest output buffer that no replica accounts for.
    client_buffer: Series = field(default_factory=Series)

    events: dict[EventKind, list[Event]] = {}
    stalls: list[Stall] = []
    wrote_at: float | None = None
    fsync_pending_since: float | None = None
    save_advanced_at: float | None = None
    # Syncs that the counters have shown and that no link has been charged with yet.
    new_full_syncs: int = 0
    new_partial_syncs: int = 0
    refused_partial_sync: bool = False

    def of_kind(self, kind: EventKind) -> list[Event]:
        return self.events.get(kind) or []

    def record(self, event: Event) -> Event:
        events = self.events.setdefault(event.kind, [])
        events.append(event)
        del events[:-EVENTS_OF_A_KIND]
        return event

    def write_rate(self, window: float = RATE_WINDOW) -> float | None:
        return self.offset.rate(window)

    def advance(
        self, address: str, before: Sample | None, state: Sample, own_cluster_calls: int = 0
    ) -> list[Event]:
        """Take in a sample, and return what happened since the one before."""
        if self.began is None:
            self.began = state.time
        restarted = before is not None and has_restarted(before, state)
        if before is not None and restarted and not is_young(before, state):
            # Another server has taken the address, so its counters share no past with ours.
            self.offset.clear()
            before = None
        self._follow_offset(before, state, restarted)
        counters = _Counters(before or state, state, restarted)
        self._add_totals(counters, own_cluster_calls)
        self._follow_persistence(before, state)
        happened = _events(address, counters) if before else _first_events(address, state)
        return [self.record(event) for event in happened]

    def _follow_offset(self, before: Sample | None, state: Sample, restarted: bool) -> None:
        offset = state.offset
        if before is not None:
            same_stream = before.info.master_replid in (
                state.info.master_replid,
                state.info.master_replid2,
            )
            resynced = state.link_up and before.role == "replica" and not before.link_up
            fell = offset is None or offset < (self.offset.last or 0)
            if restarted or fell or resynced or not same_stream:
                self.offset.clear()
        if offset is not None:
            self.offset.add(state.time, offset)

    def _add_totals(self, counters: "_Counters", own_cluster_calls: int) -> None:
        state, rise = counters.state, counters.rise
        time, old, new = state.time, counters.before.info, state.info
        if new.total_commands_processed is not None:
            self.commands.grow(
                time, rise(old.total_commands_processed, new.total_commands_processed)
            )
        if new.rdb_changes_since_last_save is not None:
            # Each save zeroes it, and CONFIG RESETSTAT does not.
            was, now = old.rdb_changes_since_last_save or 0, new.rdb_changes_since_last_save
            changes = now if now < was or counters.restarted else now - was
            self.changes.grow(time, changes)
            if changes:
                self.wrote_at = time

        was_stats, stats = counters.before.stats or state.stats or _NO_STATS, state.stats
        backups = work = 0
        if stats is not None:
            backups = rise(was_stats.backup_calls, stats.backup_calls)
            work = rise(was_stats.work_usec, stats.work_usec)
            calls = rise(was_stats.cluster_calls, stats.cluster_calls)
            if new.cluster_enabled or stats.cluster_calls:
                usec = rise(was_stats.cluster_usec, stats.cluster_usec)
                own_usec = usec * min(own_cluster_calls, calls) / calls if calls else 0
                self.cluster_calls.grow(time, max(calls - own_cluster_calls, 0))
                self.cluster_usec.grow(time, usec - own_usec)
                self.work_usec.grow(time, max(work, usec) - own_usec)
                spent = (new.used_cpu_sys or 0) + (new.used_cpu_user or 0)
                if spent < (self.cpu.last or 0):
                    self.cpu.clear()
                self.cpu.add(time, spent)
        # A first poll's time includes making the connection.
        slow = state.latency > (3.0 if counters.before is state else 0.25)
        if slow and work / 1e6 < state.latency / 2:
            self.stalls = [*self.stalls[-7:], Stall(time, state.latency)]
        self.new_full_syncs += max(rise(old.sync_full, new.sync_full) - backups, 0)
        self.new_partial_syncs += rise(old.sync_partial_ok, new.sync_partial_ok)
        self.refused_partial_sync = rise(old.sync_partial_err, new.sync_partial_err) > 0

    def _follow_persistence(self, before: Sample | None, state: Sample) -> None:
        info = state.info
        if not info.aof_pending_bio_fsync:
            self.fsync_pending_since = None
        elif self.fsync_pending_since is None:
            self.fsync_pending_since = state.time
        running = save_seconds(state)
        if running is None or info.current_save_keys_processed is None:
            self.save_advanced_at = None
        elif not info.current_save_keys_processed:
            self.save_advanced_at = state.time - running
        elif (
            self.save_advanced_at is None
            or before is None
            or before.info.current_save_keys_processed != info.current_save_keys_processed
        ):
            self.save_advanced_at = state.time


def has_restarted(before: Sample, state: Sample) -> bool:
    if before.info.run_id and state.info.run_id:
        return before.info.run_id != state.info.run_id
    return (state.info.uptime_in_seconds or 0) < (before.info.uptime_in_seconds or 0)


def save_seconds(state: Sample) -> int | None:
    """For how long the current save or rewrite has run."""
    info = state.info
    seconds = (
        info.rdb_current_bgsave_time_sec
        if info.rdb_bgsave_in_progress
        else info.aof_current_rewrite_time_sec
    )
    return seconds if state.saving and seconds is not None and seconds >= 0 else None


def is_young(before: Sample, state: Sample) -> bool:
    return (state.info.uptime_in_seconds or 0) <= state.time - before.time + 5


class _Counters:
    """Two samples, and whether the server's counters began again between them."""

    __slots__ = ("before", "reset", "restarted", "state")

    def __init__(self, before: Sample, state: Sample, restarted: bool) -> None:
        self.before, self.state, self.restarted = before, state, restarted
        old, new = before.info, state.info
        self.reset = before is not state and (
            restarted
            or _fell(old.total_commands_processed, new.total_commands_processed)
            or _fell(old.total_connections_received, new.total_connections_received)
        )

    def rise(self, old: int | None, new: int | None) -> int:
        if old is None or new is None:
            return 0
        return new if self.reset or new < old else new - old


def _fell(old: int | None, new: int | None) -> bool:
    return old is not None and new is not None and new < old


def _first_events(address: str, state: Sample) -> list[Event]:
    return [_fork(address, state)] if state.saving and state.info.latest_fork_usec else []


def _fork(address: str, state: Sample) -> Event:
    seconds = (state.info.latest_fork_usec or 0) / 1e6
    return Event(EventKind.FORKED, state.time, address, seconds=seconds, during=state.saving)


def _events(address: str, counters: _Counters) -> list[Event]:
    before, state = counters.before, counters.state
    time, old, new = state.time, before.info, state.info
    events = []
    if counters.restarted:
        events.append(Event(EventKind.RESTARTED, time, address))
    elif (before.role, state.role) == ("replica", "master"):
        events.append(Event(EventKind.PROMOTED, time, address, bytes=before.offset))
    elif (before.role, state.role) == ("master", "replica"):
        events.append(Event(EventKind.DEMOTED, time, address, bytes=before.offset))
    if new.latest_fork_usec and new.latest_fork_usec != old.latest_fork_usec:
        events.append(_fork(address, state))
    if delayed := counters.rise(old.aof_delayed_fsync, new.aof_delayed_fsync):
        during = state.saving or before.saving
        events += [
            Event(EventKind.FSYNC_DELAYED, moment, address, during=during)
            for moment in spread(before.time, time, delayed)
        ]
    running, was_running = save_seconds(state), save_seconds(before)
    if was_running is not None and not counters.restarted and (running or -1) < was_running:
        rewrite = before.saving != "BGSAVE"
        took = new.aof_last_rewrite_time_sec if rewrite else new.rdb_last_bgsave_time_sec
        for_sync = any(line.state != "online" for line in before.replicas) and not rewrite
        if running != 0 or was_running > 0:
            events.append(
                Event(
                    EventKind.SAVE_FINISHED,
                    time,
                    address,
                    seconds=max(took or 0, was_running),
                    during="full sync" if for_sync else before.saving,
                )
            )
    return events


def spread(start: float, end: float, count: int) -> list[float]:
    """Moments for events known only to have happened between two samples. The last is `end`."""
    step = (end - start) / count
    return [end - step * i for i in reversed(range(min(count, EVENTS_OF_A_KIND)))]
