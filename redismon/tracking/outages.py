"""The times when a server took no writes: it was silent, refused or held them, or was a replica."""

from msgspec import Struct
from msgspec.structs import replace

from redismon.facts.hangs import Hang, Hold
from redismon.facts.settings import ServerSettings
from redismon.facts.unknown import below
from redismon.tracking.contact import Contact
from redismon.tracking.counters import Interval
from redismon.tracking.hangs import stated_hold

LONG_SILENCE = 1.0  # a poll that waits longer shows a server that stands still
CLUSTER_WRITABLE_AFTER = 2  # seconds from its start, for a master to learn whether it was replaced

Between = tuple[float, float]  # the earliest and the latest time at which something happened


class WriteStop(Struct, frozen=True, gc=False):
    began: Between
    ended: Between | None = None


def silent_since(contact: Contact, now: float) -> float | None:
    """When the first of the polls that it has not answered was sent."""
    if contact.failure is not None:
        return None if contact.failure.blinds else contact.failing_since
    waiting_since = contact.waiting_since
    return waiting_since if below(waiting_since, now - LONG_SILENCE) else None


def with_silence(
    outage: WriteStop | None, answered_at: float, since: float | None
) -> WriteStop | None:
    is_open = outage is not None and outage.ended is None
    return outage if is_open or since is None else WriteStop((answered_at, max(since, answered_at)))


def outage_after(
    outage: WriteStop | None,
    interval: Interval,
    contact: Contact,
    settings: ServerSettings,
    hang: Hang,
) -> WriteStop | None:
    """The latest one. `contact` is as it was before this poll."""
    before, after = interval.before, interval.after
    between = before.time, after.time
    if before.role != "master":
        # As a master, it can have been out only since its promotion.
        outage = WriteStop(between) if after.role == "master" else outage
    elif contact.failure is not None and not contact.failure.blinds:
        outage = with_silence(outage, before.time, contact.failing_since)
        between = max(contact.tried_at or before.time, before.time), after.time
    elif after.latency > LONG_SILENCE:
        outage = with_silence(outage, before.time, after.time - after.latency)
        between = after.time, after.time
    is_open = outage is not None and outage.ended is None
    if after.role == "master" and _takes_writes(interval, settings, hang, is_open):
        return replace(outage, ended=between) if outage and is_open else outage
    if is_open or before.role != "master":
        return outage
    # One late reply between two stops is no recovery.
    was_stalled = before.latency > LONG_SILENCE
    return WriteStop(outage.began if outage and was_stalled else between)


def _takes_writes(interval: Interval, settings: ServerSettings, hang: Hang, was_out: bool) -> bool:
    old, new = interval.before.info, interval.after.info
    # The field is there only if min-replicas-to-write is set.
    lacks_replicas = below(new.min_slaves_good_slaves, settings.min_replicas_to_write or 1)
    cannot_save = new.aof_last_write_status == "err" or (
        new.rdb_last_bgsave_status == "err"
        and settings.save
        and settings.stop_writes_on_bgsave_error
    )
    is_paused = hang.hold is Hold.PAUSE and hang.suspected_since is not None
    has_just_started = new.cluster_enabled and below(new.uptime_in_seconds, CLUSTER_WRITABLE_AFTER)
    is_starting = new.loading or has_just_started
    if is_starting or lacks_replicas or cannot_save or is_paused or stated_hold(new):
        return False
    if interval.before.role != "master":
        return True  # its counters are mostly those of its time as a replica
    # Only refusals show that a cluster member is down. They began or ended if it also took writes.
    has_refused = interval.rise(old.errorstat_CLUSTERDOWN, new.errorstat_CLUSTERDOWN) > 0
    return not has_refused or (was_out and interval.fewest_changes() > 0)
