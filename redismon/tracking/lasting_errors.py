"""Errors that are normal for a moment, and are harm only while they come without a break."""

from collections.abc import Mapping

from redismon.facts.streaks import Streak, Tally
from redismon.facts.unknown import above, below
from redismon.tracking.counters import Interval

LONGEST_BREAK = 6.0
SHORTEST_BURST = 2.0  # so that single errors which keep coming add up too


def with_lasting_errors(
    streaks: Mapping[Tally, Streak], interval: Interval
) -> Mapping[Tally, Streak]:
    old, new = interval.before.info, interval.after.info
    for tally, was, count in (
        (Tally.CLUSTERDOWN, old.errorstat_CLUSTERDOWN, new.errorstat_CLUSTERDOWN),
        (Tally.ERR, old.errorstat_ERR, new.errorstat_ERR),
    ):
        if count:
            streaks = _extended(streaks, tally, interval.rise(was or 0, count), interval)
    before, after = interval.before.stats, interval.after.stats
    if before is None or after is None:
        return streaks
    if new.errorstat_NOSCRIPT:
        misses = interval.rise(old.errorstat_NOSCRIPT or 0, new.errorstat_NOSCRIPT)
        loads = interval.rise(before.script_loads, after.script_loads)
        if loads >= max(misses, 1):
            streaks = _without(streaks, Tally.NOSCRIPT)
        streaks = _extended(streaks, Tally.NOSCRIPT, misses - loads, interval)
    if after.failed_function_calls:
        if above(new.number_of_functions, old.number_of_functions or 0):
            return _without(streaks, Tally.MISSING_FUNCTION)
        # The counters do not tell a missing function from an error that a function returns.
        was_removed = below(new.number_of_functions, old.number_of_functions or 1)
        if was_removed or _unbroken(streaks, Tally.MISSING_FUNCTION, interval):
            rise = interval.rise(before.failed_function_calls, after.failed_function_calls)
            streaks = _extended(streaks, Tally.MISSING_FUNCTION, rise, interval)
    return streaks


def breaks_after(streak: Streak, interval: Interval) -> float:
    """For a streak that outlasts its breaks, when its counter has risen again."""
    if interval.before.time - streak.last <= LONGEST_BREAK:
        return streak.breaks
    return streak.breaks + interval.after.time - streak.last - SHORTEST_BURST


def _unbroken(streaks: Mapping[Tally, Streak], tally: Tally, interval: Interval) -> Streak | None:
    streak = streaks.get(tally)
    return streak if streak and interval.before.time - streak.last <= LONGEST_BREAK else None


def _extended(
    streaks: Mapping[Tally, Streak], tally: Tally, rise: int, interval: Interval
) -> Mapping[Tally, Streak]:
    if rise <= 0:
        return streaks
    now = interval.after.time
    # Between samples that are far apart, a few errors are no sign that they came all the time.
    is_sparse = now - interval.before.time > 2 * LONGEST_BREAK * rise
    earlier = None if is_sparse else _unbroken(streaks, tally, interval)
    earlier = earlier or Streak(now, now, 0)
    return {**streaks, tally: Streak(earlier.first, now, earlier.count + rise)}


def _without(streaks: Mapping[Tally, Streak], tally: Tally) -> Mapping[Tally, Streak]:
    return {each: streak for each, streak in streaks.items() if each is not tally}
