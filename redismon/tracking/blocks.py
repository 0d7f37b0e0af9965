"""Finds the time that slow commands took, in a server's counters and in its slow log."""

from collections.abc import Mapping

from msgspec.structs import replace

from redismon.facts.blocks import SLOW_CALL, Block, with_block
from redismon.facts.events import Event
from redismon.facts.history import History
from redismon.facts.sample import Sample
from redismon.parse.slow_log import blocks_in
from redismon.tracking.counters import Interval
from redismon.tracking.pressure import Cost


def with_slow_calls(
    history: History, interval: Interval, cost: Cost, longest: Event | None
) -> History:
    """Fast calls of the same command hide slow ones from the average, but not from a poll."""
    name, calls, seconds = cost
    if name is None:
        return history
    # A module's command also counts the time of its own threads, in which nobody waits.
    is_slow = seconds >= SLOW_CALL * max(calls, 1) and "." not in name
    if not is_slow:
        seconds = (longest.seconds or 0.0) if longest else 0.0
    if not seconds:
        return history
    block = Block(interval.before.time, interval.after.time, seconds, name)
    return replace(history, blocks=with_block(history.blocks, block))


def with_slow_log(history: History, answer: Mapping[str, str], sample: Sample) -> History:
    """Calls that have left the log, as after SLOWLOG RESET, are remembered."""
    if sample.info.server_time_usec is None:
        return history
    calls = blocks_in(answer, sample.info.server_time_usec / 1e6, sample.time)
    # The log gives whole seconds, so a call that is read twice moves a little.
    oldest = calls[0].ended - 0.5 if calls else sample.time
    kept = tuple(call for call in history.slow_log if call.ended < oldest)
    for call in calls:
        kept = with_block(kept, call)
    return replace(history, slow_log=kept, slow_log_read_at=sample.time)
