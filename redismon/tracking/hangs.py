"""Finds writes that hang.

INFO states a FAILOVER and a shutdown, but only Valkey states a pause. Redis counts a paused writer
in `blocked_clients`, together with idle workers. CLIENT LIST tells the two apart.
"""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from redismon.facts.address import split_address
from redismon.facts.blocks import Block, with_block
from redismon.facts.commands import BLOCKING, SCRIPTS, WAITS, may_block, never_blocks_in_a_module
from redismon.facts.events import EventKind
from redismon.facts.hangs import NO_HANG, RETURNS_WITHIN, Hang, Hold
from redismon.facts.history import History
from redismon.facts.info import Info
from redismon.facts.sample import Client, Sample
from redismon.facts.unknown import at_least
from redismon.parse.write_commands import WRITE_COMMANDS
from redismon.tracking.counters import Interval

FORGOTTEN_AFTER = 60.0
LONGEST_SUSPICION = 6.0  # that a later CLIENT LIST can confirm
LONGEST_SAMPLE = 3.0  # that one poll can stand for
HELD_POLL = 0.5  # also half of the time between the polls that follow a pause
LONG_WAIT = 2  # seconds; a replica that works answers WAIT at once
_ALSO_HELD = (
    "exec publish spublish pfcount msetex delex delifeq xackdel xdelex ts.add ts.madd ts.incrby "
    "ts.decrby"
)
# Only a pause blocks a client in one of these.
_NEVER_BLOCK = (WRITE_COMMANDS - BLOCKING) | SCRIPTS | set(_ALSO_HELD.split())


def hang_after(history: History, interval: Interval) -> Hang:
    hang, before, after = history.hang, interval.before, interval.after
    if after.role != "master" or interval.restarted:
        return NO_HANG
    was_blocked, blocked = before.info.blocked_clients or 0, after.info.blocked_clients or 0
    stated = stated_hold(after.info)
    hang = _with_likely_hold(hang, interval)
    if not (stated or hang.hold or was_blocked or blocked):
        return NO_HANG
    hang = replace(hang, stands_from=max(before.time, after.time - LONGEST_SAMPLE))
    if hang.paused_at == after.time and after.latency > HELD_POLL:
        # CLIENT PAUSE ALL held this poll too, and on average began half an interval before it.
        hang = _held(hang, max(before.time, after.time - after.latency - HELD_POLL), after.time)
    if stated:
        return _with_stated_hold(hang, stated, interval)
    idle = min(hang.idle_clients, max(was_blocked, blocked))
    hides_pauses = after.info.paused_actions is None
    may_be_paused = hides_pauses and not interval.fewest_changes()
    is_held = hang.hold is Hold.WAIT or (hang.hold is Hold.PAUSE and may_be_paused)
    has_paused = hides_pauses and hang.paused_at == after.time
    if is_held and was_blocked > idle:
        hang = _held(hang, before.time, after.time)
    elif has_paused and blocked > idle:
        hang = _seen_held(hang, after.time)
    suspected_since = None
    if blocked > idle and has_paused and not may_be_paused:
        suspected_since = after.time
    elif blocked > idle and (is_held or may_be_paused or _may_wait_in_vain(history, interval)):
        suspected_since = hang.suspected_since or (before if was_blocked > idle else after).time
    waits_advance = _waits_advance(interval)
    return replace(
        hang, idle_clients=idle, suspected_since=suspected_since, waits_advance=waits_advance
    )


def stated_hold(info: Info) -> Hold | None:
    if info.shutdown_in_milliseconds is not None:
        return Hold.SHUTDOWN
    if info.master_failover_state not in (None, "no-failover"):
        return Hold.FAILOVER
    return Hold.PAUSE if info.paused_actions in ("write", "all") else None


def _with_stated_hold(hang: Hang, stated: Hold, interval: Interval) -> Hang:
    before, after = interval.before, interval.after
    hang = replace(hang, hold=stated, seen_at=after.time, suspected_since=None)
    if stated is not Hold.PAUSE:
        return _held(hang, before.time, after.time) if stated_hold(before.info) else hang
    # On a master that has been replaced, it matters who waits.
    if after.info.blocked_clients:
        hang = replace(hang, paused_at=after.time, suspected_since=after.time)
    else:
        hang = replace(hang, hosts=())
    if stated_hold(before.info) and not interval.fewest_changes():
        return _held(hang, before.time, after.time)
    return _seen_held(hang, after.time)


def _with_likely_hold(hang: Hang, interval: Interval) -> Hang:
    """What the counters show of CLIENT PAUSE, which serves where clients cannot be listed."""
    before, after = interval.before, interval.after
    old, new = before.stats, after.stats
    paused = _blocked_unasked(hang, interval)
    if paused:
        idle = (after.info.blocked_clients or 0) - paused
    elif old and new and interval.rise(old.pause_calls, new.pause_calls):
        idle = before.info.blocked_clients or 0
        idle = min(idle, hang.idle_clients) if hang.hold is Hold.PAUSE else idle
    elif hang.hold and after.time - hang.seen_at > FORGOTTEN_AFTER:
        return Hang(idle_clients=hang.idle_clients)
    else:
        return replace(hang, paused_clients=0) if hang.paused_clients else hang
    return replace(
        hang,
        hold=Hold.PAUSE,
        seen_at=after.time,
        paused_at=after.time,
        paused_clients=paused,
        idle_clients=idle,
    )


def _blocked_unasked(hang: Hang, interval: Interval) -> int:
    """Redis 6.2 does not count CLIENT PAUSE apart. But it counts a blocking command as soon as the
    client blocks, and a paused command not at all. So a rise beyond those calls is a pause."""
    before, after = interval.before, interval.after
    old, new, was_blocked = before.stats, after.stats, before.info.blocked_clients
    if was_blocked is None or not (old and new and old.used) or interval.reset:
        return 0
    unexplained = (after.info.blocked_clients or 0) - max(was_blocked - hang.paused_clients, 0)
    if unexplained <= 0 or not (after.info.redis_version or "").startswith("6.2."):
        return 0
    names = filter(may_block, new.used)
    calls = sum(interval.rise(old.used.get(name, 0), new.used[name]) for name in names)
    return max(unexplained - calls, 0)


def _held(hang: Hang, began: float, ended: float) -> Hang:
    began = max(began, hang.blocks[-1].ended) if hang.blocks else began
    if ended <= began:
        return hang
    blocks = with_block(hang.blocks, Block(began, ended, ended - began))
    return replace(hang, blocks=blocks, seen_at=ended)


def _seen_held(hang: Hang, now: float) -> Hang:
    """A poll that meets a pause stands for its interval, which is right on average.

    That could overstate a single pause, so the first such poll counts only once the pause returns.
    """
    blocks, began = hang.blocks, hang.stands_from
    if blocks and blocks[-1].ended >= now:
        return hang
    if not blocks or began - blocks[-1].ended > RETURNS_WITHIN:
        return replace(hang, blocks=with_block(blocks, Block(began, now, 0.0)), seen_at=now)
    counted = (b if b.seconds else replace(b, seconds=b.ended - b.began) for b in blocks)
    return _held(replace(hang, blocks=tuple(counted)), began, now)


def _may_wait_in_vain(history: History, interval: Interval) -> bool:
    """Other clients may go on writing meanwhile."""
    after = interval.after
    is_late = any(at_least(line.lag, LONG_WAIT) for line in after.replicas)
    if is_late or history.since(after.time - FORGOTTEN_AFTER, EventKind.DISCONNECTED):
        return True
    has_waited = after.stats is not None and after.stats.wait_calls > 0
    return has_waited and not (after.replicas and _waits_advance(interval))


def _waits_advance(interval: Interval) -> bool:
    old, new = interval.before.stats, interval.after.stats
    return old is None or new is None or interval.rise(old.wait_calls, new.wait_calls) > 0


def _never_blocks(client: Client) -> bool:
    is_of_a_module = never_blocks_in_a_module(client.command)
    return client.command in _NEVER_BLOCK or is_of_a_module or "x" in client.flags


def with_client_list(hang: Hang, clients: Sequence[Client], sample: Sample) -> Hang:
    blocked = [client for client in clients if "b" in client.flags]
    paused = [c for c in blocked if _never_blocks(c)]
    waiting = [c for c in blocked if c.command in WAITS]
    has_a_replica = any(not at_least(line.lag, LONG_WAIT) for line in sample.replicas)
    # A client that goes on sending never looks idle.
    all_are_stuck = not (has_a_replica and hang.waits_advance)
    in_vain = [c for c in waiting if all_are_stuck or at_least(c.idle, LONG_WAIT)]
    stated = stated_hold(sample.info)
    hold = stated or (Hold.PAUSE if paused else Hold.WAIT if in_vain else None)
    if hold and hang.suspected_since is not None:
        began = max(hang.suspected_since, sample.time - LONGEST_SUSPICION)
        hang = _held(hang, began, sample.time)
    if paused:
        hang = replace(_seen_held(hang, sample.time), paused_at=sample.time)
    elif hold is None and hang.may_return(sample.time):
        return _between_pauses(hang, len(blocked), sample.time)
    hosts = Counter(
        split_address(client.address)[0] for client in paused or in_vain if not client.is_sentinel
    )
    return replace(
        hang,
        hold=hold,
        seen_at=sample.time,
        hosts=tuple(host for host, _ in hosts.most_common(3)),
        idle_clients=len(blocked) - len(paused) - len(waiting),
        paused_clients=len(paused),
        suspected_since=hang.suspected_since if hold else None,
    )


def _between_pauses(hang: Hang, blocked: int, now: float) -> Hang:
    """Nobody is held. If this poll's figures said otherwise, workers have misled them."""
    was_misled = blocked > hang.idle_clients and hang.blocks and hang.blocks[-1].ended == now
    blocks = hang.blocks[:-1] if was_misled else hang.blocks
    return replace(
        hang, blocks=blocks, idle_clients=blocked, paused_clients=0, suspected_since=None
    )
