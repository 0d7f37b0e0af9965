"""Watches for a replica's data to differ from its upstream's, without reading any key."""

from msgspec import Struct
from msgspec.structs import replace

from redismon.facts.info import LARGEST
from redismon.facts.link import NO_DRIFT, Drift
from redismon.facts.sample import Sample
from redismon.facts.timeline import PING
from redismon.facts.unknown import at_least, difference
from redismon.tracking.counters import Interval
from redismon.tracking.pair import Pair

BYTES_A_KEY = 7  # the least that the stream needs to name one
STARTS_WITHIN = 15  # seconds from a replica's start to its link's


class DriftWatch(Struct):
    found: Drift = NO_DRIFT
    last: Sample | None = None  # the replica's, when it was last online
    suspected: bool = False  # the key counts differed once, between samples at different offsets

    def advance(self, pair: Pair, source: Sample | None, has_resynced: bool) -> None:
        sample, last = pair.replica_sample, self.last
        if has_resynced:
            self.found, self.suspected = NO_DRIFT, False
        if sample is None or not sample.link_up or (last and last.time >= sample.time):
            return
        if last is None:
            self.found = _at_first_sight(sample, pair)
        elif not has_resynced:
            self.found = _counted(self.found, Interval(last, sample))
        self.last = sample
        if source is not None and source.stream == sample.stream and not source.info.loading:
            self._compare_keys(sample, source)

    def _compare_keys(self, sample: Sample, source: Sample) -> None:
        extra = _extra_keys(sample, source, self.found)
        if extra is None or sample.offset is None or source.offset is None:
            return
        in_flight = abs(source.offset - sample.offset) // BYTES_A_KEY
        differs, known = abs(extra) > in_flight, self.found.extra_keys
        # One FLUSHDB between the two samples can explain any difference, but not twice running.
        if differs and (self.suspected or source.offset == sample.offset):
            self.found = replace(self.found, extra_keys=extra)
        elif known and not differs and 2 * in_flight < abs(known):
            self.found = replace(self.found, extra_keys=0)
        self.suspected = differs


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
