"""Finds writes that hang.

INFO states a FAILOVER and a shutdown, but only Valkey states a pause. Redis counts a paused writer
in `blocked_clients`, together with idle workers. CLIENT LIST tells the two apart.
"""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from redismon.facts.address import split_address
from redismon.facts.blocks import Block, with_block
from redismon.facts.commands import SCRIPTS
from redismon.facts.events import EventKind
from redismon.facts.hangs import NO_HANG, Hang, Hold
from redismon.facts.history import History
from redismon.facts.info import Info
from redismon.facts.sample import Client, Sample
from redismon.facts.unknown import at_least
from redismon.parse.write_commands import WRITE_COMMANDS
from redismon.tracking.counters import Interval

FORGOTTEN_AFTER = 60.0
LONGEST_SUSPICION = 6.0  # that a later CLIENT LIST can confirm
LONG_WAIT = 2  # seconds; a replica that works answers WAIT at once
_WAITS = ("wait", "waitaof")
_BLOCKS_BY_CHOICE = "blpop brpop blmpop blmove brpoplpush bzpopmin bzpopmax bzmpop xreadgroup"
_ALSO_HELD = (
    "exec publish spublish pfcount msetex delex delifeq xackdel xdelex ts.add ts.madd ts.incrby "
    "ts.decrby"
)
# Only a pause blocks a client in one of these.
_NEVER_BLOCK = (WRITE_COMMANDS - set(_BLOCKS_BY_CHOICE.split())) | SCRIPTS | set(_ALSO_HELD.split())
_MODULES_THAT_NEVER_BLOCK = ("json.", "bf.", "cf.", "cms.", "topk.", "tdigest.")


def hang_after(history: History, interval: Interval) -> Hang:
    hang, before, after = history.hang, interval.before, interval.after
    if after.role != "master" or interval.restarted:
        return NO_HANG
    if stated := stated_hold(after.info):
        hang = replace(hang, hold=stated, seen_at=after.time, suspected_since=None)
        if stated is Hold.PAUSE:
            # On a master that has been replaced, it matters who waits.
            may_wait = (after.info.blocked_clients or 0) > 0
            hang = (
                replace(hang, suspected_since=after.time) if may_wait else replace(hang, hosts=())
            )
        return _held(hang, before.time, after.time) if stated_hold(before.info) else hang
    was_blocked, blocked = before.info.blocked_clients or 0, after.info.blocked_clients or 0
    hang = _with_likely_hold(hang, interval)
    if hang.hold is None and not (was_blocked or blocked):
        return NO_HANG
    idle = min(hang.idle_clients, max(was_blocked, blocked))
    may_be_paused = after.info.paused_actions is None and not interval.fewest_changes()
    is_held = hang.hold is Hold.WAIT or (hang.hold is Hold.PAUSE and may_be_paused)
    if is_held and was_blocked > idle:
        hang = _held(hang, before.time, after.time)
    suspected_since = None
    if blocked > idle and (is_held or may_be_paused or _may_wait_in_vain(history, interval)):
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


def _with_likely_hold(hang: Hang, interval: Interval) -> Hang:
    """From 7.0 the counters show CLIENT PAUSE, which serves where clients cannot be listed."""
    before, after = interval.before, interval.after
    old, new = before.stats, after.stats
    if old and new and interval.rise(old.pause_calls, new.pause_calls):
        is_renewed = hang.hold is Hold.PAUSE
        idle = hang.idle_clients if is_renewed else before.info.blocked_clients or 0
        return replace(hang, hold=Hold.PAUSE, seen_at=after.time, idle_clients=idle)
    if hang.hold and after.time - hang.seen_at > FORGOTTEN_AFTER:
        return Hang(idle_clients=hang.idle_clients)
    return hang


def _held(hang: Hang, began: float, ended: float) -> Hang:
    began = max(began, hang.blocks[-1].ended) if hang.blocks else began
    if ended <= began:
        return hang
    blocks = with_block(hang.blocks, Block(began, ended, ended - began))
    return replace(hang, blocks=blocks, seen_at=ended)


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
    is_of_a_module = client.command.startswith(_MODULES_THAT_NEVER_BLOCK)
    return client.command in _NEVER_BLOCK or is_of_a_module or "x" in client.flags


def with_client_list(hang: Hang, clients: Sequence[Client], sample: Sample) -> Hang:
    blocked = [client for client in clients if "b" in client.flags]
    paused = [c for c in blocked if _never_blocks(c)]
    waiting = [c for c in blocked if c.command in _WAITS]
    has_a_replica = any(not at_least(line.lag, LONG_WAIT) for line in sample.replicas)
    # A client that goes on sending never looks idle.
    all_are_stuck = not (has_a_replica and hang.waits_advance)
    in_vain = [c for c in waiting if all_are_stuck or at_least(c.idle, LONG_WAIT)]
    stated = stated_hold(sample.info)
    hold = stated or (Hold.PAUSE if paused else Hold.WAIT if in_vain else None)
    if hold and hang.suspected_since is not None:
        began = max(hang.suspected_since, sample.time - LONGEST_SUSPICION)
        hang = _held(hang, began, sample.time)
    hosts = Counter(
        split_address(client.address)[0] for client in paused or in_vain if not client.is_sentinel
    )
    return replace(
        hang,
        hold=hold,
        seen_at=sample.time,
        hosts=tuple(host for host, _ in hosts.most_common(3)),
        idle_clients=len(blocked) - len(paused) - len(waiting),
        suspected_since=hang.suspected_since if hold else None,
    )
