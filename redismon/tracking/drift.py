"""Watches for a replica's data to differ from its upstream's, without reading any key."""

from collections import Counter

from msgspec import Struct
from msgspec.structs import replace

from redismon.facts.info import LARGEST
from redismon.facts.link import NO_DRIFT, Drift
from redismon.facts.sample import Sample
from redismon.facts.timeline import DEFAULT_PING_PERIOD, PING
from redismon.facts.unknown import above, at_least, difference
from redismon.tracking.counters import Interval
from redismon.tracking.pair import Pair

BYTES_A_KEY = 7  # the least that the stream needs to name one
STARTS_WITHIN = 15  # seconds from a replica's start to its link's


class DriftWatch(Struct):
    found: Drift = NO_DRIFT
    last: Sample | None = None  # the replica's, when it was last online
    suspected: bool = False  # the key counts differed once, between samples at different offsets

    def advance(
        self, pair: Pair, source: Sample | None, has_resynced: bool, ping_period: float | None
    ) -> None:
        sample, last = pair.replica_sample, self.last
        if has_resynced:
            self.found, self.suspected = NO_DRIFT, False
        if sample is None or not sample.link_up or (last and last.time >= sample.time):
            return
        if last is None:
            self.found = _at_first_sight(sample, pair)
        elif not has_resynced:
            self.found = _counted(self.found, Interval(last, sample))
        if self.found != NO_DRIFT and _has_only_had_pings(sample, source, pair, ping_period):
            self.found = replace(self.found, rejected_writes=0, earlier_rejections=0)
        self.last = sample
        if source is not None and source.stream == sample.stream and not source.info.loading:
            self._compare_keys(sample, source)

    def _compare_keys(self, sample: Sample, source: Sample) -> None:
        extra = _extra_keys(sample, source, self.found)
        if extra is None or sample.offset is None or source.offset is None:
            return
        in_flight = abs(source.offset - sample.offset) // BYTES_A_KEY
        # One FLUSHDB or SWAPDB between two samples explains any difference, but not twice running.
        is_sure = self.suspected or source.offset == sample.offset

        def settled(seen: int, known: int) -> int:
            if abs(seen) > in_flight:
                return seen if is_sure else known
            return 0 if 2 * in_flight < abs(known) else known

        found, misplaced = self.found, _misplaced_keys(sample, source)
        self.suspected = max(abs(extra), misplaced) > in_flight
        if self.suspected or found != NO_DRIFT:
            self.found = replace(
                found,
                extra_keys=settled(extra, found.extra_keys),
                misplaced_keys=settled(misplaced, found.misplaced_keys),
            )


def _misplaced_keys(sample: Sample, source: Sample) -> int:
    """Too many in one database, and too few in another. Keys that expire can only do one."""
    ours, theirs = sample.databases, source.databases
    if not ours or not theirs or (len(ours) == 1 and ours.keys() == theirs.keys()):
        return 0
    surplus, shortage = Counter(ours) - Counter(theirs), Counter(theirs) - Counter(ours)
    return min(surplus.total(), shortage.total())


def _has_only_had_pings(
    sample: Sample, source: Sample | None, pair: Pair, ping_period: float | None
) -> bool:
    """Since its last full sync, which began its backlog. It cannot have rejected a write since."""
    held, age = sample.info.repl_backlog_histlen, pair.client.age if pair.client else None
    if held is None or age is None or source is None:
        return False
    if not above(sample.info.repl_backlog_size, held):
        return False  # it has dropped its beginning
    # Before Redis 7, a new repl-backlog-size empties the backlog too.
    if sample.major < 7 and not above(source.replica_syncs, len(source.replicas)):
        return False
    pings, rest = divmod(held, PING)
    return rest == 0 and pings <= age / (ping_period or DEFAULT_PING_PERIOD) + 1


def _extra_keys(sample: Sample, source: Sample, found: Drift) -> int | None:
    """Keys with an expiry count only where the replica can have dropped them by itself."""
    if sample.lasting_keys is None or source.lasting_keys is None:
        return None
    can_drop = (
        sample.info.slave_read_only is False or found.evicted_keys or sample.info.evicted_keys
    )
    lacks = difference(source.keys, sample.keys) if can_drop else None
    return sample.lasting_keys - source.lasting_keys or (-lacks if lacks else 0)


def _at_first_sight(sample: Sample, pair: Pair) -> Drift:
    rejected, uptime = sample.info.unexpected_error_replies, sample.info.uptime_in_seconds
    if not rejected:
        return NO_DRIFT
    age = pair.client.age if pair.client else None
    has_synced_once = uptime is not None and at_least(age, uptime - STARTS_WITHIN)
    return (
        Drift(rejected_writes=rejected) if has_synced_once else Drift(earlier_rejections=rejected)
    )


def _counted(found: Drift, interval: Interval) -> Drift:
    before, after = interval.before, interval.after
    old, new = before.info, after.info
    if interval.reset:
        # An operator's way to say that the old count is dealt with.
        found = replace(found, earlier_rejections=0)
    rejected = interval.rise(old.unexpected_error_replies, new.unexpected_error_replies)
    evicted = interval.rise(old.evicted_keys, new.evicted_keys)
    own = _own_writes(interval) if new.slave_read_only is False else 0
    if not (rejected or evicted or own):
        return found
    return replace(
        found,
        rejected_writes=min(found.rejected_writes + rejected, LARGEST),
        evicted_keys=min(found.evicted_keys + evicted, LARGEST),
        own_writes=min(found.own_writes + own, LARGEST),
    )


def _own_writes(interval: Interval) -> int:
    """Changes while the stream had only a ping. Those to keys that expire do no lasting harm."""
    before, after = interval.before, interval.after
    changes, moved = interval.changes(), difference(after.offset, before.offset)
    has_expiring_keys = after.keys != after.lasting_keys or before.keys != before.lasting_keys
    if not changes or moved is None or has_expiring_keys or moved not in (0, PING):
        return 0
    return changes
