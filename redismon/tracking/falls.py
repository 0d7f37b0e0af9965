"""Decides whether a fall in a key count is a loss, or what this server does anyway.

A queue lowers the troughs of a count, or its peaks. A loss lowers both, and they stay down.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

from msgspec.structs import replace

from redismon.facts.keyspace import (
    AT_ONE_STROKE,
    FEWEST_FLUSHED,
    FEWEST_LOST,
    MAY_BE_LOST_WRITES,
    SMALLEST_SHARE,
    Drop,
    Fall,
    Level,
    Removal,
)
from redismon.facts.memory import Part, buffer_sizes
from redismon.facts.sample import Sample
from redismon.facts.unknown import at_least, known
from redismon.tracking.counters import Interval

REFILLS_WITHIN = 18.0  # as long as a page within 30 s allows
BUFFERS_SHOW_WITHIN = 3.0  # a server measures its clients about once a second
ENDS_AFTER = 30.0  # without a further fall
LONGEST = 600.0  # a slower decline is no event
SLIGHT = 0.02
SAME_MOMENT = 0.5  # a poll may follow another at once
SQUEEZES = 0.25  # of maxmemory
DRAINS_WITHIN = 4 * 86400.0  # a long weekend; rarer drops are accidents, unless they keep time
BRIEF_GAP = 0.1  # of its cycle; keys that are missing for no longer are meant to be there
ALIKE_KEPT = 4
DROPS_KEPT = 64
_OF_A_QUEUE = (Removal.DELETE, Removal.EMPTYING, Removal.UNKNOWN)

Drops = tuple[Drop, ...]


def levels_since(levels: Sequence[Level], time: float) -> Sequence[Level]:
    """The level at that time, and the later ones."""
    for at in range(len(levels) - 1, 0, -1):
        if levels[at].time <= time:
            return levels[at:]
    return levels


def eased(fall: Fall, arrived: int, excused: int) -> Fall | None:
    """`arrived` keys have settled in the place of those that went. None once it is made good."""
    gone = fall.gone - arrived
    return replace(fall, gone=gone, peak=fall.peak - excused) if gone > 0 else None


def grown(
    fall: Fall, causes: Mapping[Removal, int], gainer: int | None, interval: Interval
) -> Fall:
    by_cause = Counter(fall.by_cause) + Counter(causes)
    [(cause, _)] = by_cause.most_common(1)
    drop = fall.drop
    was_moved = cause in (Removal.SWAP, Removal.MOVE) and gainer is not None
    drop = replace(
        drop,
        cause=cause,
        fell_at=interval.after.time,
        went_to=gainer if was_moved else drop.went_to,
        counters_were_reset=drop.counters_were_reset or interval.reset,
    )
    return replace(fall, drop=drop, gone=fall.gone + sum(causes.values()), by_cause=dict(by_cause))


def judged(
    fall: Fall, levels: Sequence[Level], drops: Drops, interval: Interval
) -> tuple[Fall | None, Drops]:
    """The fall if it goes on, and the server's drops with what it has come to."""
    now, drop = interval.after.time, fall.drop
    if drop.cause in AT_ONE_STROKE:
        is_kept = fall.gone >= max(FEWEST_FLUSHED, SMALLEST_SHARE * drop.had)
        return None, _with(drops, replace(drop, lost=fall.gone, found_at=now)) if is_kept else drops
    is_overtaken = drop.cause in MAY_BE_LOST_WRITES and interval.after.role != "master"
    if is_overtaken and drop.found_at is None:
        return None, drops
    if drop.cause is Removal.EVICTION:
        drop = _with_what_took_the_memory(drop, interval)
        lost = fall.gone if now - drop.seen_at >= BUFFERS_SHOW_WITHIN else 0
    elif _is_refilled(fall, levels):
        is_a_precedent = drop.found_at is None and fall.is_large
        return None, _with(drops, replace(drop, lost=fall.gone)) if is_a_precedent else drops
    else:
        lost = _still_missing(fall, levels) if now - drop.seen_at >= REFILLS_WITHIN else 0
    if lost >= max(FEWEST_LOST, SMALLEST_SHARE * drop.had):
        drop = replace(
            drop, lost=min(max(lost, drop.lost), drop.had), found_at=drop.found_at or now
        )
    if drop.found_at is not None:
        drops = _with(drops, drop)
    return (None if _has_ended(fall, now) else replace(fall, drop=drop)), drops


def _is_refilled(fall: Fall, levels: Sequence[Level]) -> bool:
    has_risen = len(levels) > 1 and levels[-1].keys > levels[-2].keys
    return has_risen and levels[-1].keys >= fall.peak - fall.gone / 4


def _still_missing(fall: Fall, levels: Sequence[Level]) -> int:
    missing = min(fall.gone, fall.peak - max(level.keys for level in levels))
    if missing <= fall.noise:
        return 0
    # The peak trails a fall that goes on. The count that is told need not.
    only_falls = all(earlier.keys >= later.keys for earlier, later in pairwise(levels))
    return fall.gone if only_falls and missing >= fall.gone / 4 else missing


def _has_ended(fall: Fall, now: float) -> bool:
    drop = fall.drop
    # A slight one ends at once, so that it does not set the start of a real one.
    is_slight = fall.gone < SLIGHT * drop.had and now - drop.fell_at > SAME_MOMENT
    is_over = drop.found_at is not None and now - drop.fell_at > ENDS_AFTER
    return is_slight or is_over or now - drop.seen_at > LONGEST


def _with_what_took_the_memory(drop: Drop, interval: Interval) -> Drop:
    before, after = interval.before, interval.after
    if after.time - drop.fell_at > BUFFERS_SHOW_WITHIN or not (limit := after.info.maxmemory):
        return drop
    old_limit = before.info.maxmemory
    if drop.old_maxmemory is None and old_limit is not None and not 0 < old_limit <= limit:
        drop = replace(drop, old_maxmemory=old_limit)
    size, part = _largest_buffer(before, after)
    if size >= max(SQUEEZES * limit, drop.squeezed_bytes):
        drop = replace(drop, squeezed_by=part, squeezed_bytes=size)
    return drop


def _largest_buffer(before: Sample, sample: Sample) -> tuple[int, Part]:
    """Of those that count toward maxmemory. The recent peaks outlast a client that has gone."""
    info, sizes = sample.info, buffer_sizes(sample.info)
    output = info.client_recent_max_output_buffer or 0
    for_replicas = known(info.mem_clients_slaves, info.mem_total_replication_buffers)
    is_a_replicas = any(size >= output / 2 for size in for_replicas)
    peaks = known(0 if is_a_replicas else output, info.client_recent_max_input_buffer)
    # A full backlog is there all the time, so only its growth pushes keys out.
    backlog = min(known(sizes[Part.BACKLOG], info.repl_backlog_size), default=0)
    return max(
        (max(sizes[Part.CLIENT_BUFFERS] or 0, *peaks), Part.CLIENT_BUFFERS),
        (sizes[Part.CLUSTER_LINKS] or 0, Part.CLUSTER_LINKS),
        (sizes[Part.SCRIPTS] or 0, Part.SCRIPTS),
        (backlog - (before.info.mem_replication_backlog or 0), Part.BACKLOG),
    )


def _with(drops: Drops, drop: Drop) -> Drops:
    """It replaces its earlier self."""
    others = [e for e in drops if (e.database, e.seen_at) != (drop.database, drop.seen_at)]
    alike = [e for e in others if (e.database, e.cause.kind) == (drop.database, drop.cause.kind)]
    forgotten = alike[: 1 - ALIKE_KEPT]
    kept = [each for each in others if each not in forgotten]
    is_regular = _is_regular(drop, alike)
    due_at = _due_back_at(drop, alike) if is_regular else None
    return (*kept[1 - DROPS_KEPT :], replace(drop, is_regular=is_regular, due_at=due_at))


def with_sunken(drops: Drops, drop: Drop, since: float) -> Drops:
    """A loss that `swings.py` has found. What was known of it may have been only a part."""
    for known_part in reversed(drops):
        if known_part.database == drop.database and at_least(known_part.found_at, since):
            if known_part.cause not in _OF_A_QUEUE or not _says_more(drop, known_part):
                return drops
            return _with(drops, replace(known_part, lost=drop.lost, had=drop.had))
    return _with(drops, drop)


def _says_more(drop: Drop, other: Drop) -> bool:
    is_a_larger_share = drop.lost * other.had > other.lost * drop.had
    return drop.left < other.left and (is_a_larger_share or other.is_regular)


def _due_back_at(drop: Drop, alike: Sequence[Drop]) -> float | None:
    """A queue may stay empty. Data that a job removes and at once loads again may not."""
    cycle = drop.seen_at - alike[-1].seen_at
    gaps = [each.back_at - each.seen_at for each in alike if each.back_at is not None]
    brief = [gap for gap in gaps if gap <= BRIEF_GAP * cycle]
    if len(brief) < 2:
        return None
    return drop.seen_at + max(3 * max(brief), REFILLS_WITHIN)


def with_refills(drops: Drops, sample: Sample) -> Drops:
    """Notes which drops have been made good. One that is overdue is no longer regular."""

    def followed(drop: Drop) -> Drop:
        if drop.back_at is not None:
            return drop
        if (sample.databases or {}).get(drop.database, 0) >= drop.had - drop.lost / 4:
            return replace(drop, back_at=sample.time)
        if drop.is_regular and drop.due_at is not None and sample.time >= drop.due_at:
            return replace(drop, is_regular=False, found_at=drop.due_at)
        return drop

    return drops and tuple(map(followed, drops))


def _is_regular(drop: Drop, alike: Sequence[Drop]) -> bool:
    """A queue drains when its work comes. Anything else must keep time, as a scheduled job does."""
    times = [each.seen_at for each in (*alike[-2:], drop)]
    is_frequent = all(later - earlier <= DRAINS_WITHIN for earlier, later in pairwise(times))
    needed, slack = (2, 4.0) if drop.cause in _OF_A_QUEUE and is_frequent else (3, 1.25)
    earlier = alike[-needed:]
    if len(earlier) < needed or drop.cause is Removal.RESTART:
        return False
    is_no_larger = drop.lost <= 1.5 * max(each.lost for each in earlier)
    is_no_deeper = drop.left >= min(each.left for each in earlier) / 2 - SMALLEST_SHARE * drop.had
    gaps = [b.seen_at - a.seen_at for a, b in pairwise((*earlier, drop))]
    return is_no_larger and is_no_deeper and max(gaps) <= slack * min(gaps)
