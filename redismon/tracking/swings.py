"""Finds a loss beneath a queue, whose swings hide it from `falls.py`.

A queue can refill a count to where it was a moment ago. Over several of its cycles, though, a loss
has lowered both the troughs and the peaks.
"""

from collections.abc import Sequence
from itertools import pairwise

from redismon.facts.keyspace import FEWEST_LOST, SMALLEST_SHARE, Drop, Level, Removal
from redismon.tracking.falls import REFILLS_WITHIN, levels_since

REMEMBERED = 90.0
LOSS_TAKES = 45.0  # what is older than this shows the usual swing
SHORTEST_USUAL = 20.0
TURNOVER = 2.0  # seconds of deletes, which can come and go between two polls


def with_level(past: tuple[Level, ...], new: Level) -> tuple[Level, ...]:
    return (*levels_since(past, new.time - REMEMBERED), new)


def has_fallen(past: Sequence[Level]) -> bool:
    """By as much as a queue that could hide a loss."""
    falls = sum(max(earlier.lasting - later.lasting, 0) for earlier, later in pairwise(past))
    return falls >= FEWEST_LOST and falls >= SMALLEST_SHARE * min(each.lasting for each in past)


def sunken(database: int, past: Sequence[Level], cause: Removal, deletes: float) -> Drop | None:
    """Only lasting keys count, since the others may have expired."""
    now = past[-1].time
    recent = [level.lasting for level in levels_since(past, now - REFILLS_WITHIN)]
    if min(recent) > (1 - SMALLEST_SHARE) * past[0].lasting:
        return None
    until = max(now - LOSS_TAKES, past[0].time + SHORTEST_USUAL)
    usual = [level.lasting for level in past if level.time <= until]
    floor, ceiling = min(usual), max(usual)
    steps = [later - earlier for earlier, later in pairwise(usual)]
    rises, falls = sum(s for s in steps if s > 0), -sum(s for s in steps if s < 0)
    is_a_queue = min(rises, falls) >= SMALLEST_SHARE * floor
    lost = min(floor - min(recent), ceiling - max(recent))
    least = max(FEWEST_LOST, SMALLEST_SHARE * floor, TURNOVER * deletes, (ceiling - floor) / 2)
    if not is_a_queue or lost < least:
        return None
    whole, seen = next(pair for pair in pairwise(past) if pair[1].lasting < floor)
    return Drop(
        database=database,
        cause=cause,
        whole_at=whole.time,
        seen_at=seen.time,
        fell_at=now,
        had=floor,
        server_had=floor,
        lost=lost,
        found_at=now,
    )
