"""Extends a timeline by one sample: how far it goes, and which part of it holds writes."""

from typing import NamedTuple

from msgspec.structs import replace

from redismon.facts.info import LARGEST
from redismon.facts.sample import Sample
from redismon.facts.series import RECENT, thinned
from redismon.facts.timeline import Mark, Timeline
from redismon.facts.unknown import at_least, known
from redismon.tracking.counters import Interval
from redismon.tracking.hellos import NO_HELLOS, Hellos
from redismon.tracking.keys import counted

AFTER_A_WRITE = 128  # bytes of WAIT's requests for an acknowledgement
# Bytes at the end of a stretch that no poll saw, which are assumed to hold no write.
UNWATCHED_PINGS = 1536
UNWATCHED_HELLOS = 48 * 1024
EXPIRED_KEY = 128  # the DEL that a master adds to its stream


class WritesEnd(NamedTuple):
    """The last write ends at or past this offset."""

    offset: int
    is_assumed: bool = False


def unwatched_writes_end(sample: Sample, offset: int) -> WritesEnd | None:
    """For a first sample. None if the server is known to have taken no write since it started."""
    stats = sample.stats
    may_have_hellos = stats is None or stats.publish_calls > 0
    allowance = UNWATCHED_HELLOS if may_have_hellos else UNWATCHED_PINGS
    if sample.role == "master" and sample.parent_replid:
        # Keys go on expiring on a detached replica that no client uses.
        allowance += EXPIRED_KEY * (sample.info.expired_keys or 0)
    unchanged = sample.info.rdb_changes_since_last_save == 0
    never_wrote = sample.role == "master" and stats is not None and not stats.write_calls
    if never_wrote and unchanged and not sample.keys:
        return None
    return WritesEnd(offset - allowance, is_assumed=True)


def writes_end(
    interval: Interval,
    after: int | None,
    offset: int,
    slack: int = AFTER_A_WRITE,
    hellos: Hellos = NO_HELLOS,
) -> WritesEnd | None:
    """For the writes of an interval, which began past `after`."""
    if not interval.fewest_changes() or (after is not None and offset <= after):
        return None
    earliest = None if after is None else after + 1
    return WritesEnd(max(known(offset - interval.chatter(hellos) - slack, earliest)))


def with_mark(
    timeline: Timeline, sample: Sample, offset: int, writes: int, in_doubt: bool
) -> Timeline:
    """By its master, which has taken at least this many writes since the last mark."""
    marks = timeline.marks
    last = marks[-1] if marks else Mark(sample.time, offset, 0)
    count = min(last.writes + writes, LARGEST)
    mark = Mark(sample.time, max(offset, last.offset), count, last.doubts + in_doubt)
    if len(marks) > 1 and mark.is_level_with(marks[-2]):
        marks = marks[:-1]  # the two ends of an idle stretch say it all
    elif len(marks) + 1 >= 2 * RECENT:
        marks = thinned(marks)
    return replace(timeline, marks=(*marks, mark))


def extended(
    timeline: Timeline,
    sample: Sample,
    offset: int,
    written: WritesEnd | None,
    led_at: float | None,
    of_master: Interval | None = None,
) -> Timeline:
    is_furthest = offset >= timeline.end
    if written is not None and not at_least(timeline.written_to, written.offset):
        timeline = replace(timeline, written_to=written.offset, is_write_assumed=written.is_assumed)
    return replace(
        timeline,
        last_seen=sample.time,
        led_at=max(known(timeline.led_at, led_at), default=None),
        end=offset if is_furthest else timeline.end,
        keys=counted(timeline.keys, sample, of_master)
        if is_furthest or of_master
        else timeline.keys,
    )
