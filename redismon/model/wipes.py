"""Whether a server has lost the keys of the stream that it, or its replica, had before."""

from redismon.facts.sample import Sample

FEW_KEYS = 100  # so few can come and go between two samples
CLOCKS_DIFFER = 2.0  # uptimes are whole seconds


def has_collapsed(lasting_keys: int | None, state: Sample) -> bool:
    """Keys without an expiry, since the others may rightly be gone after an outage."""
    left = state.lasting_keys
    return left is not None and (lasting_keys or 0) >= max(FEW_KEYS, 10 * left)


def started_empty(old_keys: int, state: Sample) -> bool:
    """For a process that is newer than the old keys. Clients may have begun to fill it."""
    info = state.info
    if not state.keys:
        return state.keys is not None
    halved = 2 * state.keys < old_keys
    if info.aof_enabled:
        return info.aof_base_size == 0 and halved
    if info.rdb_last_load_keys_loaded is not None:
        return info.rdb_last_load_keys_loaded == 0
    # Older versions do not say what they loaded. Here every key can have been written since.
    return state.keys <= (info.rdb_changes_since_last_save or 0) and halved


def started_after(moment: float, state: Sample) -> bool:
    uptime = state.info.uptime_in_seconds
    return uptime is not None and state.time - uptime >= moment - CLOCKS_DIFFER
