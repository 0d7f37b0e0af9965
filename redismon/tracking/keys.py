"""What key counts prove, where Redis reports no fork."""

from redismon.facts.sample import Sample
from redismon.facts.timeline import Keys
from redismon.facts.unknown import at_least, difference, known
from redismon.tracking.counters import Interval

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
        return True
    halved = 2 * keys < had.total
    if info.aof_enabled:
        return info.aof_base_size == 0 and halved
    if info.rdb_last_load_keys_loaded is not None:
        return info.rdb_last_load_keys_loaded == 0
    # Older versions do not say what they loaded. Here every key can have been written since.
    return halved and at_least(info.rdb_changes_since_last_save, keys)


def lost_in_restart(had: Keys, interval: Interval) -> int:
    """How many keys the new process lacks, if that is more than clients are seen to delete."""
    sample = interval.after
    left = sample.lasting_keys
    if left is not None and had.inserts >= FEW_KEYS:
        left -= interval.fewest_changes()  # clients have gone on adding keys
    loaded = None if sample.info.aof_enabled else sample.info.rdb_last_load_keys_loaded
    short = difference(had.lasting, min(known(left, loaded or None), default=None))
    if short is None or short <= 2 * had.largest_fall:
        return 0
    were_unsaved = short == interval.before.info.rdb_changes_since_last_save
    return short if short >= FEW_KEYS or short <= had.inserts or were_unsaved else 0


def lost_to_stranger(had: Keys, stranger: Sample) -> int:
    """How many keys a master gave up, when it was made a replica of an unrelated one."""
    short = difference(had.lasting, stranger.lasting_keys)
    if not short or not had.lasting:
        return 0
    if stranger.keys == 0 or has_collapsed(had, stranger):
        return short
    # One that names a parent may be an heir from before the first poll, whose clients delete keys.
    is_large = short >= max(FEW_KEYS, had.lasting / 10, 2 * had.largest_fall)
    return short if is_large and not stranger.parent_replid else 0
