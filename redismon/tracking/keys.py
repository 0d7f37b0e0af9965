"""What key counts prove, where Redis reports no fork."""

from redismon.facts.sample import Sample
from redismon.facts.timeline import Keys
from redismon.facts.unknown import above, at_least, below, difference, known
from redismon.tracking.counters import Interval

LAST_MOMENT = 10.0
EMPTY_AOF_BASE = 100  # bytes: an RDB header alone is smaller
FEW_KEYS = 100  # so few can come and go between two samples


def counted(keys: Keys, sample: Sample, interval: Interval | None) -> Keys:
    """With the counts of a sample. An interval of the master also shows how they move."""
    fall, inserts = keys.largest_fall, keys.inserts
    before, now = interval.before.lasting_keys if interval else None, sample.lasting_keys
    if interval is not None and before is not None and now is not None:
        fall = max(fall, before - now)
        if changes := interval.changes():
            inserts = min(inserts + changes, now) if now - before == changes else 0
    return Keys(sample.keys, now, fall, inserts)


def has_collapsed(had: Keys, sample: Sample) -> bool:
    """By the keys without an expiry, since the others may rightly be gone after an outage."""
    left = sample.lasting_keys
    return left is not None and at_least(had.lasting, max(FEW_KEYS, 10 * left))


def started_empty(had: Keys, sample: Sample) -> bool:
    """For a process that is newer than the keys. Clients may have begun to fill it."""
    info, keys = sample.info, sample.keys
    if has_collapsed(had, sample):
        return True
    # One that names a parent was given its keys.
    if not had.total or keys is None or sample.parent_replid:
        return False
    if keys == 0:
        loaded, expired = info.rdb_last_load_keys_loaded, info.rdb_last_load_keys_expired
        may_have_expired = loaded is None and not had.lasting and had.total < FEW_KEYS
        return not (loaded or expired or (may_have_expired and info.aof_base_size != 0))
    halved = 2 * keys < had.total
    if info.aof_enabled:
        # From 7.0 the base is only one of the AOF's files, and can be empty in a full AOF.
        return info.aof_base_size == 0 and (halved or 0 < sample.major < 7)
    if info.rdb_last_load_keys_loaded is not None:
        return info.rdb_last_load_keys_loaded == 0
    return halved and may_all_be_new(sample)  # older versions do not say what they loaded


def kept_its_aof(interval: Interval) -> bool:
    before, after = interval.before.info, interval.after.info
    if not after.aof_enabled or not before.aof_current_size or before.aof_rewrite_in_progress:
        return False
    return at_least(after.aof_current_size, before.aof_current_size) and after.aof_base_size != 0


def had_nothing_to_load(interval: Interval, never_saved: bool) -> bool:
    """For a restart: its AOF is gone, or it had changes that it was never going to save."""
    before, after = interval.before.info, interval.after.info
    if after.rdb_last_load_keys_loaded:
        return False
    if not after.aof_enabled:
        return never_saved and not before.aof_enabled and bool(before.rdb_changes_since_last_save)
    if not before.aof_current_size or before.aof_rewrite_in_progress:
        return False
    is_new = below(after.aof_base_size, EMPTY_AOF_BASE)
    return is_new and below(after.aof_current_size, before.aof_current_size / 2)


def has_keys_of_its_own(interval: Interval) -> bool:
    """For a restart: a master with no replicas is back with keys that its last sample lacked."""
    before, after = interval.before, interval.after
    was_alone = before.role == "master" and not before.replicas
    return was_alone and above(difference(after.lasting_keys, before.lasting_keys), 0)


def most_loaded(sample: Sample) -> int:
    """For a server that has lost its keys: how many of them it can still have."""
    info = sample.info
    if info.aof_enabled:
        loaded = 0 if info.aof_base_size == 0 and 0 < sample.major < 7 else None
    else:
        loaded = info.rdb_last_load_keys_loaded
    return min(known(sample.keys, loaded), default=0)


def may_all_be_new(sample: Sample) -> bool:
    """Whether clients can have written each of its keys since it started."""
    calls = sample.stats.write_calls if sample.stats else None
    changes = None if sample.info.aof_enabled else sample.info.rdb_changes_since_last_save
    return sample.keys is None or any(count >= sample.keys for count in known(calls, changes))


def was_watched_to_the_end(interval: Interval, stopped_at: float | None) -> bool:
    """Whether a process that has restarted ran for only a moment after its last sample."""
    return below(stopped_at or interval.after.started_at, interval.before.time + LAST_MOMENT)


def lost_in_restart(had: Keys, interval: Interval, stopped_at: float | None) -> int:
    """How many keys the new process lacks, unless clients can have deleted them."""
    before, sample = interval.before.info, interval.after.info
    if kept_its_aof(interval):
        return 0
    if unsaved := _unsaved_inserts(had, interval):
        return unsaved
    loaded = None if sample.aof_enabled else sample.rdb_last_load_keys_loaded or None
    short = difference(had.lasting, min(known(interval.after.lasting_keys, loaded), default=None))
    if short is None or short <= 2 * had.largest_fall:
        return 0
    unsaved_then = before.rdb_changes_since_last_save
    if short == unsaved_then:
        return short
    if was_watched_to_the_end(interval, stopped_at):
        # Where no key has ever been seen to go, a fall in these very seconds is no coincidence.
        return short if short >= FEW_KEYS or not had.largest_fall else 0
    # Clients have had time to delete keys. It takes what was unsaved, or most of the data.
    is_plausible = at_least(unsaved_then, short) or below(had.lasting, 2 * short)
    return short if short >= FEW_KEYS and is_plausible and not had.largest_fall else 0


def _unsaved_inserts(had: Keys, interval: Interval) -> int:
    """Clients that only add keys soon hide a shortfall, but the counts still add up to it."""
    before, sample = interval.before, interval.after
    unsaved, keys = before.info.rdb_changes_since_last_save, before.lasting_keys
    if (
        not unsaved
        or keys is None
        or sample.info.aof_enabled
        or had.inserts < min(unsaved, FEW_KEYS)
    ):
        return 0
    added = difference(sample.lasting_keys, keys - unsaved)
    calls = sample.stats.write_calls if sample.stats else None
    return unsaved if added and added in (calls, sample.info.rdb_changes_since_last_save) else 0


def lost_to_unrelated_timeline(had: Keys, stranger: Sample) -> int:
    """How many keys a master gave up, when it was made a replica of an unrelated one."""
    is_session_store = below(had.lasting, FEW_KEYS) and at_least(had.total, FEW_KEYS)
    if is_session_store and had.total and not stranger.parent_replid:
        is_nearly_empty = below(stranger.keys, had.total / 10)
        return max(known(difference(had.total, stranger.keys))) if is_nearly_empty else 0
    short = difference(had.lasting, stranger.lasting_keys)
    if not short or not had.lasting:
        return 0
    if stranger.keys == 0 or has_collapsed(had, stranger):
        return short
    # One that names a parent may have taken over before the first poll, and deleted keys since.
    is_large = short >= max(FEW_KEYS, had.lasting / 10, 2 * had.largest_fall)
    return short if is_large and not stranger.parent_replid else 0
