"""Turns two samples of a server into its next history, and into events."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from redismon.facts.events import Event, EventKind
from redismon.facts.history import History, Stall
from redismon.facts.memory import footprint
from redismon.facts.sample import Sample
from redismon.facts.series import NO_POINTS, Series
from redismon.facts.unknown import below, known, total
from redismon.tracking.clients import levels_after
from redismon.tracking.counters import Interval
from redismon.tracking.hangs import hang_after
from redismon.tracking.keyspace import keyspace_after
from redismon.tracking.lasting_errors import with_lasting_errors
from redismon.tracking.pressure import costliest, memory_after, streaks_after

EVENTS_OF_A_KIND = 64
STALLS_KEPT = 24
SLOW_POLL = 0.25
BUSY_SHARE = 0.25
SLOW_FIRST_POLL = 3.0  # it includes making the connection


def advanced(history: History, interval: Interval, own_cluster_calls: int) -> History:
    sample, rise = interval.after, interval.rise
    time, old, new = sample.time, interval.before.info, sample.info
    commands, changes, changed = history.commands, history.changes, interval.fewest_changes()
    if new.total_commands_processed is not None:
        ran = rise(old.total_commands_processed, new.total_commands_processed)
        commands = commands.grown(time, ran)
    if new.rdb_changes_since_last_save is not None:
        changes = changes.grown(time, changed)
    pending_since = (history.fsync_pending_since or time) if new.aof_pending_bio_fsync else None
    history = replace(
        history,
        began=time if history.began is None else history.began,
        offset=_offsets(history.offset, interval),
        commands=commands,
        changes=changes,
        memory=memory_after(history.memory, interval),
        keyspace=keyspace_after(history.keyspace, interval),
        connections=levels_after(history.connections, interval),
        streaks=with_lasting_errors(streaks_after(history.streaks, interval), interval),
        last_run=_last_run(history.last_run, interval),
        hang=hang_after(history, interval),
        stalls=_stalls(history.stalls, interval),
        wrote_at=time if changed else history.wrote_at,
        fsync_pending_since=pending_since,
        save_advanced_at=_save_advanced_at(history.save_advanced_at, interval),
    )
    return _with_load(history, interval, own_cluster_calls)


def with_events(history: History, events: Iterable[Event]) -> History:
    by_kind = dict(history.events)
    for event in events:
        by_kind[event.kind] = (*by_kind.get(event.kind, ())[1 - EVENTS_OF_A_KIND :], event)
    return replace(history, events=by_kind)


def _last_run(last_run: Mapping[str, float], interval: Interval) -> Mapping[str, float]:
    old, new, time = interval.before.stats, interval.after.stats, interval.after.time
    if new is None:
        return last_run
    # Saved state has no counts, and then only the names that are new show a run.
    earlier = old.used if old and old.used else new.used
    return {
        name: last_run.get(name, time) if earlier.get(name) == calls else time
        for name, calls in new.used.items()
    }


def _offsets(offsets: Series, interval: Interval) -> Series:
    """They give rates, so the series starts again wherever the offset jumps."""
    before, sample = interval.before, interval.after
    offset = sample.offset
    if offset is None:
        return NO_POINTS
    renamed = before.stream not in (sample.stream, sample.info.master_replid2)
    resynced = sample.link_up and before.role == "replica" and not before.link_up
    fell = offsets.last is not None and offset < offsets.last
    if interval.restarted or renamed or resynced or fell:
        offsets = NO_POINTS
    return offsets.plus(sample.time, offset)


def _work_usec(interval: Interval) -> int:
    old, new = interval.before.stats, interval.after.stats
    return interval.rise(old.work_usec, new.work_usec) if old and new else 0


def _stalls(stalls: tuple[Stall, ...], interval: Interval) -> tuple[Stall, ...]:
    sample = interval.after
    slow = sample.latency > (SLOW_FIRST_POLL if interval.before is sample else SLOW_POLL)
    if slow and _work_usec(interval) / 1e6 < sample.latency / 2:
        return (*stalls[1 - STALLS_KEPT :], Stall(sample.time, sample.latency))
    return stalls


def _with_load(history: History, interval: Interval, own_calls: int) -> History:
    """Only cluster members and busy servers need these series."""
    sample = interval.after
    time, info, stats = sample.time, sample.info, sample.stats
    work = _work_usec(interval)
    is_busy = work > BUSY_SHARE * 1e6 * (time - interval.before.time)
    if is_busy or history.busiest_command:
        history = replace(history, busiest_command=costliest(interval)[0] if is_busy else None)
    if stats is None or not (info.cluster_enabled or stats.cluster_calls):
        if not (is_busy or history.work_usec.packed_times):
            return history
        return replace(
            history, work_usec=history.work_usec.grown(time, work) if is_busy else NO_POINTS
        )
    old = interval.before.stats or stats
    calls = interval.rise(old.cluster_calls, stats.cluster_calls)
    usec = interval.rise(old.cluster_usec, stats.cluster_usec)
    own_usec = usec * min(own_calls, calls) / calls if calls else 0
    cpu, spent = history.cpu, known(info.used_cpu_sys, info.used_cpu_user)
    if seconds := total(spent):
        cpu = (NO_POINTS if cpu.last and seconds < cpu.last else cpu).plus(time, seconds)
    return replace(
        history,
        cluster_calls=history.cluster_calls.grown(time, max(calls - own_calls, 0)),
        cluster_usec=history.cluster_usec.grown(time, usec - own_usec),
        work_usec=history.work_usec.grown(time, max(work, usec) - own_usec),
        cpu=cpu,
    )


def _save_advanced_at(advanced_at: float | None, interval: Interval) -> float | None:
    sample = interval.after
    running, done = sample.save_seconds, sample.info.current_save_keys_processed
    if running is None or done is None:
        return None
    if not done:
        return sample.time - running
    stands_still = done == interval.before.info.current_save_keys_processed
    return advanced_at if stands_still and advanced_at is not None else sample.time


def _was_promoted(before: Sample, sample: Sample) -> bool:
    """Also a master that was demoted and promoted again between two polls."""
    has_taken_over = sample.parent_replid is not None and sample.stream != before.stream
    return sample.role == "master" and (before.role == "replica" or has_taken_over)


def events_in(interval: Interval, address: str) -> list[Event]:
    before, sample = interval.before, interval.after
    time, old, new = sample.time, before.info, sample.info
    events = []
    if interval.restarted:
        during = "loading" if old.loading else None
        events.append(
            Event(EventKind.RESTARTED, time, address, bytes=footprint(old), during=during)
        )
    elif _was_promoted(before, sample):
        events.append(Event(EventKind.PROMOTED, time, address, bytes=before.offset))
    elif (before.role, sample.role) == ("master", "replica"):
        events.append(Event(EventKind.DEMOTED, time, address, bytes=before.offset))
    forked = sample.saving if before is sample else new.latest_fork_usec != old.latest_fork_usec
    if forked and new.latest_fork_usec:
        seconds = new.latest_fork_usec / 1e6
        events.append(Event(EventKind.FORKED, time, address, seconds=seconds, during=sample.saving))
    if delayed := interval.rise(old.aof_delayed_fsync, new.aof_delayed_fsync):
        during = sample.saving or before.saving
        events += [
            Event(EventKind.FSYNC_DELAYED, moment, address, during=during)
            for moment in spread(before.time, time, delayed)
        ]
    if before.saving and not interval.restarted:
        events += _finished_save(before, sample, address)
    return events


def _finished_save(before: Sample, sample: Sample, address: str) -> list[Event]:
    ran, running = before.save_seconds, sample.save_seconds
    if ran is None or not (running is None or below(running, ran)):
        return []
    info, rewrite = sample.info, before.saving != "BGSAVE"
    took = info.aof_last_rewrite_time_sec if rewrite else info.rdb_last_bgsave_time_sec
    for_sync = not rewrite and any(line.state != "online" for line in before.replicas)
    # A save that leaves no file went to a socket, as Redis 8's slot migrations do.
    saved_at = info.rdb_last_save_time
    left_no_file = saved_at is not None and saved_at == before.info.rdb_last_save_time
    is_transfer = not rewrite and left_no_file and info.rdb_last_bgsave_status == "ok"
    during = "full sync" if for_sync else "transfer" if is_transfer else before.saving
    seconds = max(known(took, ran))
    return [Event(EventKind.SAVE_FINISHED, sample.time, address, seconds=seconds, during=during)]


def spread(start: float, end: float, count: int) -> list[float]:
    """Moments for events known only to have happened between two samples. The last is `end`."""
    step = (end - start) / count
    return [end - step * i for i in reversed(range(min(count, EVENTS_OF_A_KIND)))]
