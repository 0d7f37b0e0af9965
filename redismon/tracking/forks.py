"""Where a new timeline comes from: as Redis reports it, or else as the polls saw it."""

from msgspec import Struct
from msgspec.structs import replace

from redismon.facts.ancestry import Ancestry
from redismon.facts.info import LARGEST
from redismon.facts.sample import Sample
from redismon.facts.timeline import Fork, ForkCause, Keys, Position, Timeline
from redismon.facts.unknown import known
from redismon.tracking.counters import Interval
from redismon.tracking.keys import (
    counted,
    had_nothing_to_load,
    has_collapsed,
    kept_its_aof,
    lost_in_restart,
    may_all_be_new,
    most_loaded,
    started_empty,
    was_watched_to_the_end,
)


class Holding(Struct, frozen=True, gc=False):
    """What one server held at its last sample."""

    sample: Sample
    position: Position | None = None
    is_certain: bool = True  # if not, it holds no more than the position
    is_empty: bool = False  # it has dropped that data, or has never had it
    is_loading: bool = False
    stopped_at: float | None = None  # since this sample
    has_woken: bool = False  # from a stall, so more commands may still be queued
    never_saves: bool = False  # set once it has restarted, if it had no save points
    fed_by: str | None = None  # the address that it connected to when its link was last up
    # What it held before it moved to an unrelated timeline, until that has been looked into.
    left: "Holding | None" = None


def reported_fork(sample: Sample, earlier: Holding | None, ancestry: Ancestry) -> Fork | None:
    """From a master's `master_replid2` and `second_repl_offset`."""
    parent, second = sample.parent_replid, sample.info.second_repl_offset
    if parent is None or second is None or second < 1:
        return None
    at = Position(parent, second - 1)
    repointed = sample.stats is not None and sample.stats.repointed
    if earlier is None or earlier.position is None:
        return Fork(at, "promotion" if repointed else "unseen")
    interval, held = Interval(earlier.sample, sample), earlier.position
    timeline = ancestry.timelines.get(held.timeline)
    if interval.restarted:
        # A master's own files cannot hold what its successor wrote, so it has been a replica.
        is_a_successor = parent != held.timeline and held.timeline in ancestry.points(at)
        has_followed = held.is_whole and is_a_successor
        cause: ForkCause = "promotion" if repointed or has_followed else "restart"
        return Fork(_after_snapshot(at, earlier, interval, timeline), cause)
    if earlier.sample.stream != parent:
        return Fork(at, "promotion")
    if held.timeline != parent or timeline is None:
        # It has never synced, and the parent is only the random id that it started with.
        return replace(
            seen_fork(sample, earlier, ancestry) or Fork(at, "unseen"), cause="promotion"
        )
    if held.is_whole:
        # Even if it was a master at both polls: only a promotion keeps the old id as the parent.
        return Fork(held, "promotion", kept_nothing=earlier.is_empty)
    if held.offset != at.offset:
        held = replace(at, writes=writes_held(timeline, earlier, interval))
    emptied = earlier.is_empty and has_collapsed(timeline.keys, sample)
    return Fork(held, "promotion", kept_nothing=emptied)


def _after_snapshot(
    at: Position, earlier: Holding, interval: Interval, timeline: Timeline | None
) -> Position:
    before, held = earlier.sample, earlier.position
    if timeline is None or held is None or before.role != "master":
        return at
    began_at = before.parent_replid, before.info.second_repl_offset
    if timeline.fork and began_at == (at.timeline, interval.after.info.second_repl_offset):
        return timeline.fork.at  # it has loaded the snapshot that its last run began with
    all_saved = before.info.rdb_changes_since_last_save == 0 and before.keys == interval.after.keys
    is_further = at.timeline == held.timeline and at.offset and at.offset >= timeline.end
    if all_saved and not is_further:
        return Position(held.timeline, before.offset, timeline.writes)  # only pings came after it
    if at.timeline == held.timeline and (
        lost := lost_in_restart(timeline.keys, interval, earlier.stopped_at)
    ):
        return replace(at, writes=timeline.writes - lost)
    return at


def writes_held(timeline: Timeline, earlier: Holding, interval: Interval) -> int | None:
    """The most writes that a replica can have now: those that it had, and those that it ran."""
    before, after = interval.before, interval.after
    may_have_resynced = not before.link_up and after.offset != before.offset
    if earlier.position is None or earlier.is_loading or may_have_resynced:
        return None
    had, ran = timeline.most_writes(earlier.position), interval.changes()
    return None if had is None or ran is None else min(had + ran, LARGEST)


def seen_fork(sample: Sample, earlier: Holding, ancestry: Ancestry) -> Fork | None:
    """For a server under an id that nothing relates to what it held before."""
    held = earlier.position
    timeline = ancestry.timelines.get(held.timeline) if held else None
    if held is None or timeline is None:
        return None
    interval = Interval(earlier.sample, sample)
    had = timeline.keys if held.is_whole else counted(timeline.keys, earlier.sample, None)
    if interval.restarted:
        return _after_restart(timeline, held, had, earlier, interval)
    if earlier.sample.role == "master" and not sample.parent_replid:
        return Fork(held, "new_id")
    never_synced = earlier.is_empty and earlier.sample.stream == sample.parent_replid
    if never_synced or has_collapsed(had, sample):
        strays = 0 if never_synced or sample.keys is None else sample.keys
        return Fork(held, "promotion", kept_nothing=True, stray_keys=strays)
    # Unless it has sat still since its restart, it may have been fed more.
    if earlier.sample.stream == sample.parent_replid:
        return Fork(held, "promotion", proven=False)
    return Fork(Position(held.timeline, _left_by(interval)), "promotion", proven=False)


def _left_by(interval: Interval) -> int | None:
    """Offsets run on through promotions, so it left each timeline by the offset of its last fork.

    A restart in between would have begun a new count, which is unlikely to be near the old one.
    """
    had, second = interval.before.offset, interval.after.info.second_repl_offset
    if not had or second is None or not interval.after.parent_replid:
        return None
    return second - 1 if had <= second - 1 < 2 * had else None


def _keys_after_wipe(had: Keys, earlier: Holding, interval: Interval) -> int | None:
    """The most old keys that it can have, if it restarted without its data; None if it did not."""
    sample = interval.after
    if has_collapsed(had, sample) or (earlier.is_empty and not sample.keys):
        return most_loaded(sample)
    if kept_its_aof(interval):
        return None
    # Clients refill a few keys at once, so only the files can show that they were gone.
    never_saved = earlier.never_saves and was_watched_to_the_end(interval, earlier.stopped_at)
    may_be_refilled = bool(had.total) and not sample.parent_replid and may_all_be_new(sample)
    if may_be_refilled and had_nothing_to_load(interval, never_saved):
        return 0
    return most_loaded(sample) if started_empty(had, sample) else None


def _after_restart(
    timeline: Timeline, held: Position, had: Keys, earlier: Holding, interval: Interval
) -> Fork | None:
    before, sample = interval.before, interval.after
    if (strays := _keys_after_wipe(had, earlier, interval)) is not None:
        return Fork(held, "restart", kept_nothing=True, stray_keys=strays)
    if lost := lost_in_restart(had, interval, earlier.stopped_at):
        count = max(known(timeline.most_writes(held)), default=timeline.writes)
        return Fork(Position(held.timeline, writes=count - lost), "restart", proven=False)
    if before.role == "replica" and not was_watched_to_the_end(interval, earlier.stopped_at):
        return None  # it may have synced from anywhere since
    if before.link_up:
        # It was fed until it stopped, which is after its last sample.
        count_then = timeline.writes_by(earlier.stopped_at) if earlier.stopped_at else None
        return Fork(Position(held.timeline, writes=count_then), "restart", proven=False)
    # After a clean stop and after a crash, a snapshot looks the same.
    all_on_disk = sample.info.aof_enabled or before.info.rdb_changes_since_last_save == 0
    has_loaded = not had.total or not may_all_be_new(sample)
    # A master that returns as a replica may have synced from another before it stopped.
    is_unchanged = before.role == "master" and (sample.role == "master" or sample.keys == had.total)
    return Fork(held, "restart", proven=bool(all_on_disk) and has_loaded and is_unchanged)
