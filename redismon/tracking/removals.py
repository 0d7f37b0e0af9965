"""What a server's counters say of why its keys left, between two samples."""

from collections.abc import Mapping

from redismon.facts.keyspace import (
    AT_ONE_STROKE,
    FEWEST_FLUSHED,
    FEWEST_LOST,
    FLUSHES,
    Keyspace,
    Level,
    Removal,
)
from redismon.facts.unknown import known
from redismon.tracking.counters import Interval

TRIMS_WITHIN = 60.0  # a master deletes the keys of a migrated slot afterwards, and bit by bit
CLOSE_SAMPLES = 30.0
FREES_WITHIN = 1800.0  # a few million keys take a second
SURGE = 4  # times the usual eviction
# Where several are as likely, the first wins.
_BY_COMMAND = (Removal.DELETE, Removal.NEW_EXPIRY, Removal.RENAME, Removal.MOVE, Removal.EMPTYING)


class Removals:
    """The counters are the whole server's, so each is only a limit for one database."""

    def __init__(self, interval: Interval, keyspace: Keyspace) -> None:
        before, after = interval.before, interval.after
        self.interval, self._keyspace = interval, keyspace
        self.seconds = after.time - before.time
        self.counts = _counts(interval, keyspace)
        self.is_restart = keyspace.has_restarted or interval.restarted
        resharded_at = keyspace.resharded_at
        self.is_resharding = Removal.SLOT_MIGRATION in self.counts or (
            resharded_at is not None and before.time - resharded_at <= TRIMS_WITHIN
        )

    def count(self, removal: Removal) -> int:
        return self.counts.get(removal, 0)

    def usual(self, removal: Removal) -> int:
        return round(self._keyspace.usual.get(removal, 0.0) * self.seconds)

    def unusual(self, removal: Removal) -> int:
        return max(self.count(removal) - 2 * self.usual(removal), 0)

    def expired(self, old: Level, new: Level) -> int:
        """Only keys that had an expiry can have gone by it."""
        fewer_expiring = (old.keys - old.lasting) - (new.keys - new.lasting)
        most = max(min(old.keys - new.keys, fewer_expiring), 0)
        return most if self._may_hide_expiry(most) else min(most, self.count(Removal.EXPIRY))

    def _may_hide_expiry(self, keys: int) -> bool:
        interval = self.interval
        if self.is_restart:
            return True
        if any(map(self.count, AT_ONE_STROKE)):
            return False
        # A replica is sent a DEL for each key that expires.
        if interval.before.role != "master" or interval.after.info.expired_keys is None:
            return True
        # Expiry counts as no change, and CONFIG RESETSTAT leaves the count of changes alone.
        changes = interval.changes()
        return interval.reset and changes is not None and changes < keys / 2

    def routine(self, fall: int) -> int:
        """How much of a fall is resharding, or the eviction that this server always shows."""
        if self.is_restart:
            return 0
        if self.is_resharding or self.count(Removal.MIGRATE):
            return max(fall - self.unusual(Removal.DELETE), 0)
        evicted, usual = self.count(Removal.EVICTION), self.usual(Removal.EVICTION)
        # The start of a surge is learned as usual, before the fall is large enough to tell.
        is_a_surge = evicted > SURGE * usual
        return 0 if is_a_surge else min(fall, evicted, usual)

    def causes(self, keys: int) -> dict[Removal, int]:
        if self.is_restart:
            return {Removal.RESTART: keys}
        evicted = min(keys, self.count(Removal.EVICTION))
        return {Removal.EVICTION: evicted, self._likeliest_command(keys - evicted): keys - evicted}

    def _likeliest_command(self, keys: int) -> Removal:
        if self.count(Removal.SLOT_FLUSH):
            return Removal.SLOT_FLUSH
        if self.interval.reset:
            # The calls before the reset are unknown, and a flush may be among them.
            likeliest = max(_BY_COMMAND, key=self.unusual)
            return likeliest if self.unusual(likeliest) > keys / 2 else Removal.UNKNOWN
        # Only a delete takes many keys in one call.
        called = [
            each
            for each in _BY_COMMAND
            if self.count(each) > (0 if each is Removal.DELETE else keys / 2)
        ]
        return max(called, key=self.unusual, default=Removal.UNKNOWN)

    def strokes(self, pairs: Mapping[int, tuple[Level, Level]]) -> dict[int, Removal]:
        """The databases that were flushed or swapped away, even if they are full again."""
        if self.is_restart:
            return {}
        if self.count(Removal.FLUSHALL):
            return dict.fromkeys(pairs, Removal.FLUSHALL)
        if uncounted := self._flushed_uncounted(pairs):
            return dict.fromkeys(uncounted, Removal.FLUSH)
        found = dict.fromkeys(self._flushed(pairs), Removal.FLUSHDB)
        if self.count(Removal.SWAP):
            swapped = (number for number in pairs if _has_traded_places(number, pairs))
            found = dict.fromkeys(swapped, Removal.SWAP) | found
        return found

    def _flushed(self, pairs: Mapping[int, tuple[Level, Level]]) -> list[int]:
        """FLUSHDB does not say which one. Each call goes to the emptiest that it can have been."""
        if not (calls := self.count(Removal.FLUSHDB)):
            return []
        # A bulk load makes any number of changes, so they say nothing of the other databases.
        loaded = {n for n, (old, new) in pairs.items() if new.keys >= 2 * old.keys + FEWEST_LOST}
        candidates = []
        for number, (old, new) in pairs.items():
            remaining = old.keys - self.expired(old, new)
            was_refilled = not loaded - {number} and self._was_refilled(old, new)
            if new.keys < remaining / 2 or was_refilled:
                candidates.append((new.keys / old.keys, -old.keys, number))
        return [number for *_, number in sorted(candidates)[:calls]]

    def _flushed_uncounted(self, pairs: Mapping[int, tuple[Level, Level]]) -> list[int]:
        """From Redis 7.4 on, a flush is counted when its memory is free, or never if its client
        has left by then. Other removals free only large values in the background."""
        interval = self.interval
        halved = {
            number: old.keys for number, (old, new) in pairs.items() if new.keys < old.keys / 2
        }
        if not halved:
            return []
        could_be_counted = (Removal.SLOT_FLUSH, Removal.FLUSHDB, Removal.SWAP)
        is_explained = self.is_resharding or any(map(self.count, could_be_counted))
        if is_explained or not interval.before.role == interval.after.role == "master":
            return []
        freed = _freed_in_the_background(interval)
        freed -= self.count(Removal.EXPIRY) + self.count(Removal.EVICTION)
        freed -= max(self.unusual(Removal.DELETE), self._freed_by_deletes())
        return [number for number, keys in halved.items() if freed >= max(keys / 2, FEWEST_FLUSHED)]

    def _freed_by_deletes(self) -> int:
        """If they free as many for each call as they have so far."""
        before = self.interval.before
        calls = (before.stats.removals or {}).get(Removal.DELETE) if before.stats else None
        for_each_call = (before.info.lazyfreed_objects or 0) / calls if calls else 0
        return round(self.count(Removal.DELETE) * for_each_call)

    def _was_refilled(self, old: Level, new: Level) -> bool:
        """A flush counts one change for each key, with one call. The refill counts them again."""
        interval, changes = self.interval, self.interval.changes()
        before, after = interval.before.stats, interval.after.stats
        if not (old.keys and changes and before and after) or self.seconds > CLOSE_SAMPLES:
            return False
        unusual = changes - self._keyspace.usual_changes * self.seconds
        without_a_call = changes - interval.rise(before.write_calls, after.write_calls)
        return unusual >= new.keys + 0.8 * old.keys and without_a_call >= old.keys / 2


def gainer(pairs: Mapping[int, tuple[Level, Level]], keys: int) -> int | None:
    """The database that has gained about so many keys."""
    gain, number = max((new.keys - old.keys, number) for number, (old, new) in pairs.items())
    return number if gain >= keys / 2 else None


def _has_traded_places(number: int, pairs: Mapping[int, tuple[Level, Level]]) -> bool:
    old, new = pairs[number]
    return new.keys < old.keys and gainer(pairs, old.keys - new.keys) is not None


def _freed_in_the_background(interval: Interval) -> int:
    """Objects that were handed over for that. A flush hands over one for each key."""
    old, new = interval.before.info, interval.after.info
    if interval.reset or old.lazyfreed_objects is None:
        return 0
    pending = (new.lazyfree_pending_objects or 0) - (old.lazyfree_pending_objects or 0)
    return interval.rise(old.lazyfreed_objects, new.lazyfreed_objects) + pending


def _awaits_the_call_of_a_flush(interval: Interval, keyspace: Keyspace) -> bool:
    """The call of a flush that was booked while its memory was being freed is no second flush."""
    if not interval.before.info.lazyfree_pending_objects:
        return False
    booked = (drop for drop in keyspace.drops if drop.cause is Removal.FLUSH)
    return any(interval.after.time - drop.seen_at <= FREES_WITHIN for drop in booked)


def _counts(interval: Interval, keyspace: Keyspace) -> dict[Removal, int]:
    before, after, rise = interval.before, interval.after, interval.rise
    old, new = before.info, after.info
    counts = {Removal.EVICTION: rise(old.evicted_keys, new.evicted_keys)}
    counts[Removal.EXPIRY] = rise(
        sum(known(old.expired_keys, old.expired_subkeys, old.expired_fields)),
        sum(known(new.expired_keys, new.expired_subkeys, new.expired_fields)),
    )
    earlier = before.stats.removals if before.stats else None
    if earlier is not None and after.stats and after.stats.removals:
        for removal, calls in after.stats.removals.items():
            counts[removal] = rise(earlier.get(removal, 0), calls)
    if _awaits_the_call_of_a_flush(interval, keyspace):
        for late in counts.keys() & FLUSHES:
            counts[late] -= 1
    return {removal: count for removal, count in counts.items() if count > 0}
