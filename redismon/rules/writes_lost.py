"""The master in charge lacks writes that its data set once had."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from redismon.facts.losses import Loss
from redismon.facts.quantities import Duration
from redismon.facts.recurrence import happened_again_at
from redismon.facts.timeline import Position
from redismon.facts.unknown import above
from redismon.report.result import LostWrites, Severity
from redismon.report.units import format_bytes, format_seconds, plural
from redismon.rules.advice.rescue import OF_A_CACHE, rescue
from redismon.rules.base import CLEAR, Key, Problem, Rule, RuleSettings, Verdict
from redismon.rules.server_blocked import longest_block
from redismon.rules.wording import command_name, opening
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

LEADS_TO_IT_WITHIN = 60.0

_STORIES = {
    "was_behind": "{successor} took over from {old} while it was behind",
    "older_snapshot": "{old} restarted from an older snapshot",
    "empty_restart": "{old} restarted without its {keys}",
    "demoted": "{old}, which accepted them as a master, was made a replica of {successor}",
    "left_behind": "{old}, which accepted them as a master, was replaced by {successor}",
    "other_data": "{successor}, which has different data, replaced {old}",
}


class Settings(RuleSettings, frozen=True, kw_only=True):
    lasts: Duration = 600.0


class Successor(Struct, frozen=True, gc=False):
    key: Key
    losses: list[Loss]


def successors(snapshot: Snapshot) -> Iterable[Successor]:
    by_successor = defaultdict(list)
    for loss in snapshot.losses:
        by_successor[loss.successor].append(loss)
    return [Successor((a, None), losses) for a, losses in by_successor.items()]


def evaluate(successor: Successor, snapshot: Snapshot, settings: Settings) -> Verdict:
    recent = [loss for loss in successor.losses if snapshot.now - loss.time <= settings.lasts]
    if not recent:
        return CLEAR
    again_at = happened_again_at((loss.found_at for loss in successor.losses), settings.lasts)
    losses = [loss for loss in recent if not above(again_at, loss.found_at)] or recent
    earlier = sum(loss.writes for loss in recent if loss not in losses)
    main = max(losses, key=lambda loss: loss.writes)
    writes = sum(loss.writes for loss in losses)
    size = sum(max(loss.bytes, loss.writes) for loss in losses)  # a write is at least a byte
    keeper = next((node for node in snapshot.servers if _holds(node, losses, snapshot)), None)
    unanswered = any(loss.maybe_unanswered for loss in losses)
    summary = _summary(main, writes, size, keeper, unanswered) + _what_led_to(main, snapshot)
    if earlier:
        summary += (
            f" This is in addition to an earlier loss of at least {plural(earlier, 'write')}."
        )
    return Problem(
        Severity.INFO if snapshot.is_cache else Severity.CRITICAL,
        summary,
        {"lost_writes": writes, "lost_bytes": size, "recoverable": keeper is not None},
        OF_A_CACHE if snapshot.is_cache else rescue(main, recent, keeper, unanswered, snapshot),
        happened_again_at=again_at,
        span=(min(loss.found_at for loss in losses), max(loss.time for loss in losses)),
        size=float(writes),
        loss=LostWrites(main.old_master, is_recoverable=keeper is not None, story=main.story),
    )


def _holds(node: Node, losses: list[Loss], snapshot: Snapshot) -> bool:
    lost = (loss.upto or Position(loss.timeline) for loss in losses)
    return bool(node.current) and all(snapshot.ancestry.holds(node.position, p) for p in lost)


def _summary(loss: Loss, writes: int, size: int, keeper: Node | None, unanswered: bool) -> str:
    keys = plural(loss.keys, "key") if loss.keys else "keys"
    # If no poll saw the master that took the writes, the loss has its successor's address twice.
    is_unnamed = loss.old_master == loss.successor and "{successor}" in _STORIES[loss.story]
    old = "an earlier master" if is_unnamed else loss.old_master
    story = _STORIES[loss.story].format(successor=loss.successor, old=old, keys=keys)
    # Where a data set went whole, or its master had no backlog, the offsets measure nothing.
    is_measured = loss.keys is None and loss.story != "other_data" and size > writes
    amount = plural(writes, "write") + (f" ({format_bytes(size)})" if is_measured else "")
    summary = f"At least {amount} {'was' if writes == 1 else 'were'} lost when {story}."
    if unanswered:
        summary += " Clients may not have received a reply to the writes that it ran after a stall."
    if keeper is not None:
        summary += f" {opening(keeper.address)} still has {'it' if writes == 1 else 'them'}."
    return summary


def _what_led_to(loss: Loss, snapshot: Snapshot) -> str:
    old = snapshot.nodes.get(loss.old_master)
    block = longest_block(old, loss.time - LEADS_TO_IT_WITHIN) if old else None
    if block is None or block.time > loss.time + LEADS_TO_IT_WITHIN or not block.seconds:
        return ""
    return (
        f" {command_name(block.during or '')} had blocked {loss.old_master} for "
        f"{format_seconds(block.seconds)}."
    )


RULE = Rule(
    "writes_lost",
    "Writes were lost in a failover, after a REPLICAOF, or when a master restarted without its "
    "data.",
    Settings,
    successors,
    evaluate,
    pages_alone=True,
)
