"""Follows each database's key count, and books the settled keys that leave it.

Counts do not say which keys left, so the newest are taken to go first. The keys below the lowest
count of the last ten seconds are *settled*; those above it are churn. Expiry, resharding and the
server's usual eviction take keys without a booking. `falls.py` decides what a booking comes to.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from msgspec.structs import replace

from redismon.facts.keyspace import (
    AT_ONE_STROKE,
    FLUSHES,
    Database,
    Drop,
    Fall,
    Keyspace,
    Level,
    Removal,
)
from redismon.facts.sample import Sample
from redismon.tracking import falls, swings
from redismon.tracking.counters import Interval
from redismon.tracking.removals import Removals, gainer

SETTLES_IN = 10.0
PEAK_LASTS = 12.0
USUAL_OVER = 60.0
DOOMED_FOR = 60.0  # a longer expiry is a policy, and no way to delete
TURNOVER = 4.0  # seconds of deletes; polls cannot follow a queue that is as short as this
_BY_CLIENTS = (Removal.DELETE, Removal.EMPTYING)


def keyspace_after(keyspace: Keyspace, interval: Interval) -> Keyspace:
    sample = interval.after
    keyspace = _with_files(keyspace, interval)
    before = interval.before
    is_reloading = interval.restarted or before.info.loading or before.info.master_sync_in_progress
    if before.role == "replica" and is_reloading:
        # It was only a copy. If it now takes over with less, that is a loss of writes.
        keyspace = replace(keyspace, databases={})
    if sample.databases is None or sample.keys is None or sample.info.loading:
        return replace(keyspace, has_restarted=keyspace.has_restarted or interval.restarted)
    has_synced = sample.link_up and not before.link_up
    if has_synced and not keyspace.falls_since(sample.time - falls.ENDS_AFTER):
        # What a sync brings is as old as it was on the master.
        since = sample.time - SETTLES_IN
        loaded = {n: Database((_level(sample, n, since),)) for n in sample.databases}
        return replace(keyspace, databases=loaded, counted_at=sample.time, has_restarted=False)
    return _Count(keyspace, interval).advanced()


def _with_files(keyspace: Keyspace, interval: Interval) -> Keyspace:
    old, new, now = interval.before.info, interval.after.info, interval.after.time
    if interval.restarted:
        return keyspace
    if old.rdb_last_save_time != new.rdb_last_save_time:
        keyspace = replace(keyspace, saved_at=now)
    has_rewritten = old.aof_rewrite_in_progress and not new.aof_rewrite_in_progress
    if has_rewritten or old.aof_base_size != new.aof_base_size:
        keyspace = replace(keyspace, rewritten_at=now)
    return keyspace


def _level(sample: Sample, number: int, time: float) -> Level:
    keys = sample.databases.get(number, 0) if sample.databases else 0
    expiring = sample.expiring.get(number, 0) if sample.expiring else 0
    return Level(time, keys, max(keys - expiring, 0))


def _settled(levels: Sequence[Level], now: float) -> tuple[int, int]:
    """All such keys, and the lasting ones."""
    recent = falls.levels_since(levels, now - SETTLES_IN)
    if recent[0].time > now - SETTLES_IN:
        return 0, 0
    return min(each.keys for each in recent), min(each.lasting for each in recent)


class _Count:
    """One sample's step."""

    def __init__(self, keyspace: Keyspace, interval: Interval) -> None:
        self._keyspace, self._interval = keyspace, interval
        self._removals = Removals(interval, keyspace)
        sample, self._now = interval.after, interval.after.time
        self._before_at = self._now if keyspace.counted_at is None else keyspace.counted_at
        self._drops = keyspace.drops
        self._has_trimmed = False
        empty = Database((Level(self._now, 0, 0),))
        self._databases = dict.fromkeys(sample.databases or (), empty) | dict(keyspace.databases)
        self._pairs = {
            number: (database.levels[-1], _level(sample, number, self._now))
            for number, database in self._databases.items()
        }

    def advanced(self) -> Keyspace:
        keyspace, removals = self._keyspace, self._removals
        databases = dict(self._advanced_databases())
        is_resharding = self._has_trimmed or removals.count(Removal.SLOT_MIGRATION)
        keyspace = replace(
            keyspace,
            databases=databases,
            drops=falls.with_refills(self._drops, self._interval.after),
            counted_at=self._now,
            has_restarted=False,
            resharded_at=self._now if is_resharding else keyspace.resharded_at,
        )
        # A loss must not teach that losses are usual.
        is_unusual = removals.is_restart or keyspace.falls_since(self._now)
        return keyspace if is_unusual else _with_usual_rates(keyspace, removals)

    def _advanced_databases(self) -> Iterator[tuple[int, Database]]:
        strokes = self._removals.strokes(self._pairs)
        for number, database in self._databases.items():
            old, new = self._pairs[number]
            is_unchanged = (old.keys, old.lasting) == (new.keys, new.lasting)
            is_at_rest = database.settled == old.keys and len(database.levels) == 1
            if not (is_unchanged and is_at_rest) or database.fall or number in strokes:
                database = self._advance(number, database, strokes.get(number))
            remembered = falls.levels_since(database.past, self._now - swings.REMEMBERED)
            if database.fall or any(level.keys for level in (*database.levels, *remembered)):
                yield number, database

    def _advance(self, number: int, database: Database, stroke: Removal | None) -> Database:
        now, (old, new) = self._now, self._pairs[number]
        settled, settled_lasting = _settled(database.levels, now)
        expired = self._removals.expired(old, new)
        doomed = database.doomed if now - database.doomed_at <= DOOMED_FOR else 0
        expired_early = 0 if self._removals.is_restart else min(expired, doomed)
        excused = expired - expired_early
        if stroke is None and (rest := old.keys - new.keys - expired) > 0:
            excused += self._removals.routine(rest)
            self._has_trimmed |= self._removals.is_resharding and rest >= old.keys / 100
        at_risk = min(settled, old.keys - excused)
        is_flush = stroke in FLUSHES
        gone = at_risk if is_flush else max(at_risk - new.keys, 0)

        fall = database.fall and falls.eased(
            database.fall, arrived=max(settled - database.settled, 0), excused=settled - at_risk
        )
        if gone and self._is_its_own_doing(stroke):
            if fall is None or stroke or fall.drop.cause in AT_ONE_STROKE:
                fall = self._begin_fall(number, database, at_risk, settled - at_risk)
            causes = {stroke: gone} if stroke else self._causes(gone, expired_early)
            fall = falls.grown(fall, causes, gainer(self._pairs, gone), self._interval)

        levels = _with_level(database.levels, new, is_flush)
        if fall is not None:
            fall, self._drops = falls.judged(fall, levels, self._drops, self._interval)
        past = swings.with_level(database.past, new) if self._may_swing(database, stroke) else ()
        if past and self._finds_loss_beneath_a_queue(number, past, fall):
            fall = None
        # Lasting keys that are now expiring ones.
        newly_doomed = min(settled_lasting, old.lasting - max(old.keys - new.keys, 0)) - new.lasting
        return Database(
            levels,
            _settled(levels, now)[0],
            fall,
            doomed - expired_early + max(newly_doomed, 0),
            now if newly_doomed > doomed / 10 else database.doomed_at,
            past,
        )

    def _may_swing(self, database: Database, stroke: Removal | None) -> bool:
        """Clients remove keys, and nothing else has removed those without an expiry."""
        removals = self._removals
        if stroke or removals.is_restart or removals.is_resharding:
            return False
        if removals.count(Removal.EVICTION) or removals.count(Removal.MIGRATE):
            return False
        is_watched = self._now - self._before_at < falls.REFILLS_WITHIN
        is_master = self._interval.after.role == "master"
        return is_watched and is_master and any((database.past, *map(removals.count, _BY_CLIENTS)))

    def _finds_loss_beneath_a_queue(
        self, number: int, past: Sequence[Level], fall: Fall | None
    ) -> bool:
        usual = self._keyspace.usual
        cause = max(_BY_CLIENTS, key=lambda each: usual.get(each, 0.0))
        drop = swings.sunken(number, past, cause, usual.get(Removal.DELETE, 0.0))
        # A fall that is far larger is about to be judged, and must not end for a part of itself.
        if drop is None or (fall is not None and fall.gone > 2 * drop.lost):
            return False
        drop = replace(drop, server_had=drop.had + self._settled_elsewhere(number))
        earlier, self._drops = self._drops, falls.with_sunken(self._drops, drop, past[0].time)
        return self._drops is not earlier

    def _settled_elsewhere(self, number: int) -> int:
        others = (each for other, each in self._databases.items() if other != number)
        return sum(_settled(each.levels, self._now)[0] for each in others)

    def _is_its_own_doing(self, stroke: Removal | None) -> bool:
        """A replica's flush is booked too, in case its master dies before a poll shows it there."""
        if stroke is not None:
            return True
        is_slow = self._now - self._before_at > falls.LONGEST and not self._removals.is_restart
        return self._interval.after.role == "master" and not is_slow

    def _causes(self, gone: int, expired_early: int) -> Mapping[Removal, int]:
        if expired_early >= gone / 2:
            return {Removal.NEW_EXPIRY: gone}
        return self._removals.causes(gone)

    def _begin_fall(self, number: int, database: Database, had: int, excused: int) -> Fall:
        counts = [level.keys for level in database.levels]
        drop = Drop(
            database=number,
            cause=Removal.UNKNOWN,
            whole_at=self._before_at,
            seen_at=self._now,
            fell_at=self._now,
            had=had,
            server_had=had + self._settled_elsewhere(number),
            as_replica=self._interval.after.role != "master",
        )
        deletes = self._keyspace.usual.get(Removal.DELETE, 0.0)
        swing = max(counts) - min(counts)
        has_swung = any(a > b for a, b in pairwise(counts))
        noise = max(deletes * TURNOVER, swing / 2 * has_swung)
        return Fall(drop=drop, peak=max(counts) - excused, noise=noise)


def _with_level(levels: tuple[Level, ...], new: Level, is_flush: bool) -> tuple[Level, ...]:
    if is_flush:
        levels = (*levels, Level(new.time, 0, 0))
    if (new.keys, new.lasting) != (levels[-1].keys, levels[-1].lasting):
        levels = (*levels, new)
    return tuple(falls.levels_since(levels, new.time - PEAK_LASTS))


def _with_usual_rates(keyspace: Keyspace, removals: Removals) -> Keyspace:
    """Moving averages, which at first are those of all the time watched."""
    seconds = removals.seconds
    if seconds <= 0:
        return keyspace
    watched_for = min(keyspace.watched_for + seconds, USUAL_OVER)
    weight = min(seconds / watched_for, 1.0)

    def moved(rate: float, count: int) -> float:
        return rate + weight * (count / seconds - rate)

    usual = {
        removal: moved(keyspace.usual.get(removal, 0.0), removals.count(removal))
        for removal in keyspace.usual.keys() | removals.counts.keys()
    }
    return replace(
        keyspace,
        usual=usual,
        usual_changes=moved(keyspace.usual_changes, removals.interval.fewest_changes()),
        watched_for=watched_for,
    )
