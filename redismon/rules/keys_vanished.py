"""A master has lost a large share of the keys of a database."""

from collections.abc import Sequence

from redismon.facts.keyspace import AT_ONE_STROKE, MAY_BE_LOST_WRITES, Drop, Removal
from redismon.facts.quantities import Count, Duration, Ratio
from redismon.facts.recurrence import happened_again_at
from redismon.report.result import Evidence, Severity
from redismon.report.units import format_bytes, format_seconds, plural
from redismon.rules.advice.lost_keys import keeper_of, rescue_keys
from redismon.rules.advice.rescue import OF_A_CACHE
from redismon.rules.base import CLEAR, Problem, Rule, RuleSettings, Unknown, Verdict, critical_if
from redismon.rules.wording import opening
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot, servers

SAME_EVENT = 30.0
ECHO = 0.1
DATABASES_NAMED = 3

_WARNINGS = frozenset(
    {Removal.DELETE, Removal.EMPTYING, Removal.NEW_EXPIRY, Removal.RENAME, Removal.EVICTION}
)
_REASONS = {
    Removal.FLUSHALL: "A client flushed the server with FLUSHALL.",
    Removal.FLUSHDB: "A client flushed the database with FLUSHDB.",
    Removal.FLUSH: "A client flushed the database, with FLUSHALL or FLUSHDB.",
    Removal.SLOT_FLUSH: "A client flushed hash slots.",
    Removal.SWAP: "A client swapped the database with {other}, with SWAPDB.",
    Removal.DELETE: "Clients deleted them, with DEL or UNLINK.",
    Removal.EMPTYING: "Clients deleted them, by removing all their elements.",
    Removal.NEW_EXPIRY: "They had no expiry, until clients deleted them by setting a short one.",
    Removal.RENAME: "Clients deleted them, by overwriting keys with RENAME.",
    Removal.MOVE: "Clients moved them to {other}, with MOVE.",
    Removal.RESTART: "It restarted, and loaded fewer keys than it had.",
}


class Settings(RuleSettings, frozen=True, kw_only=True):
    lasts: Duration = 600.0
    share: Ratio = 0.4
    min_keys: Count = 1000


def evaluate(node: Node, snapshot: Snapshot, settings: Settings) -> Verdict:
    losses = [
        drop
        for drop in node.history.keyspace.drops
        if _is_a_loss(drop, settings) and not _is_told_elsewhere(drop, node, snapshot)
    ]
    losses = [drop for drop in losses if not _is_an_echo(drop, losses, settings.lasts)]
    recent = [drop for drop in losses if snapshot.now - _last_news(drop) <= settings.lasts]
    if not recent:
        return _why_unchecked(node)
    unusual = [drop for drop in recent if not drop.is_regular]
    found = (drop.found_at or 0.0 for drop in losses if not drop.is_regular)
    again_at = happened_again_at(found, settings.lasts)
    event = _latest_event(unusual or recent)
    main, lost = event[0], sum(drop.lost for drop in event)
    is_harm = bool(unusual) and not snapshot.is_cache
    is_critical = any(drop.cause not in _WARNINGS for drop in unusual)
    keeper = keeper_of(main, node, snapshot)
    summary = f"{_how_many(event, node, snapshot)} {_why(main, node)}"
    if keeper is not None:
        summary += f" {opening(keeper.address)} may still have them."
    if not unusual:
        summary += " This is a regular event here."
    elif main.due_at is not None:
        summary += (
            " That happens regularly here, but this time the keys did not come back as usual."
        )
    elif earlier := sum(drop.lost for drop in unusual if drop not in event):
        summary += f" It had already lost {plural(earlier, 'key')} shortly before."
    advice = OF_A_CACHE if snapshot.is_cache else ()
    return Problem(
        critical_if(is_critical) if is_harm else Severity.INFO,
        summary,
        _evidence(event, keeper),
        rescue_keys(main, node, keeper, snapshot) if is_harm else advice,
        happened_again_at=again_at,
        culprit=_name_of_the_event(main, snapshot),
        span=(min(drop.seen_at for drop in event), max(drop.fell_at for drop in event)),
        size=float(lost),
    )


def _why_unchecked(node: Node) -> Verdict:
    sample = node.current
    if sample and sample.role == "master" and sample.databases is None and node.is_polled:
        return Unknown("its INFO does not count its keys", is_only_a_note=True)
    return CLEAR


def _last_news(drop: Drop) -> float:
    return max(drop.fell_at, drop.found_at or 0.0)


def _is_a_loss(drop: Drop, settings: Settings) -> bool:
    """A regular flush stays a note, since a job that flushes by mistake keeps time too."""
    is_routine = drop.is_regular and drop.cause not in AT_ONE_STROKE
    if drop.found_at is None or is_routine or drop.lost < settings.share * drop.had:
        return False
    return drop.lost >= min(settings.min_keys, settings.share * drop.server_had)


def _is_an_echo(drop: Drop, losses: Sequence[Drop], lasts: float) -> bool:
    """What goes on removing keys also takes the few that clients have written since."""
    return any(
        (earlier.database, earlier.cause.kind) == (drop.database, drop.cause.kind)
        and 0 < drop.seen_at - earlier.seen_at <= lasts
        and drop.lost < ECHO * earlier.lost
        for earlier in losses
    )


def _is_told_elsewhere(drop: Drop, node: Node, snapshot: Snapshot) -> bool:
    if drop.as_replica:
        return node.role != "master" or any(
            not other.as_replica and _is_same_event(drop, other)
            for each in snapshot.servers
            for other in each.history.keyspace.drops
        )
    if drop.cause not in MAY_BE_LOST_WRITES:
        return False
    # Another master has taken over. If that one lacks anything, it is a loss of writes.
    is_replaced = node.is_out_of_office or node.role != "master"
    return (is_replaced and drop.cause is Removal.RESTART) or any(
        node.address in (loss.successor, loss.old_master)
        and drop.whole_at - SAME_EVENT <= loss.found_at <= drop.seen_at + SAME_EVENT
        for loss in snapshot.losses
    )


def _is_same_event(one: Drop, other: Drop) -> bool:
    return one.cause.kind is other.cause.kind and abs(one.seen_at - other.seen_at) <= SAME_EVENT


def _latest_event(drops: Sequence[Drop]) -> list[Drop]:
    """The drops of one stroke or spree, the largest first."""
    latest = max(drops, key=lambda drop: (drop.found_at or 0.0, drop.lost))
    by_database = {drop.database: drop for drop in drops if _is_same_event(drop, latest)}
    return sorted(by_database.values(), key=lambda drop: -drop.lost)


def _name_of_the_event(drop: Drop, snapshot: Snapshot) -> str:
    """The same on every master that it struck, so that a flushed cluster is one page."""
    everywhere = (other for each in snapshot.servers for other in each.history.keyspace.drops)
    first = min(other.seen_at for other in everywhere if _is_same_event(drop, other))
    return f"{drop.cause.kind} {first:.0f}"


def _how_many(event: Sequence[Drop], node: Node, snapshot: Snapshot) -> str:
    parts = [
        f"{drop.lost:,} of {plural(drop.had, 'key')} in db{drop.database}"
        for drop in event[:DATABASES_NAMED]
    ]
    if more := event[DATABASES_NAMED:]:
        lost = plural(sum(drop.lost for drop in more), "key")
        parts.append(f"{lost} in {plural(len(more), 'other database')}")
    main = event[0]
    ago = format_seconds(max(round(snapshot.now - main.whole_at), 1))
    is_prompt = main.fell_at - main.whole_at <= SAME_EVENT / 5
    when = f"about {ago} ago" if is_prompt else f"within the last {ago}"
    return f"{opening(node.address)} lost {', and '.join(parts)}, {when}."


def _why(drop: Drop, node: Node) -> str:
    if drop.cause is Removal.EVICTION:
        return _why_evicted(drop)
    if reason := _REASONS.get(drop.cause):
        other = "another database" if drop.went_to is None else f"db{drop.went_to}"
        return reason.format(other=other)
    if drop.counters_were_reset:
        return "The cause is not known: a reset of its statistics hides any flush or deletes."
    if node.sample and node.sample.stats is None:
        return "The cause is not known, because the server gives no INFO COMMANDSTATS."
    return "The cause is not known: its counters show no flush, deletes, expiry or eviction."


def _why_evicted(drop: Drop) -> str:
    if drop.squeezed_by is not None:
        return (
            f"They were evicted because {drop.squeezed_by} took "
            f"{format_bytes(drop.squeezed_bytes)} of its maxmemory."
        )
    if drop.old_maxmemory is not None:
        return "They were evicted because maxmemory was lowered."
    return "They were evicted at maxmemory, much faster than is usual on this server."


def _evidence(event: Sequence[Drop], keeper: Node | None) -> Evidence:
    main = event[0]
    evidence: dict[str, float | str | list[str] | None] = {
        "lost_keys": sum(drop.lost for drop in event),
        "keys_before": sum(drop.had for drop in event),
        "databases": [f"db{drop.database}" for drop in event],
        "removed_by": main.cause.value,
        "still_on": keeper.address if keeper else None,
    }
    if main.squeezed_by is not None:
        evidence |= {"memory_held_by": main.squeezed_by.value, "buffer_bytes": main.squeezed_bytes}
    return evidence


RULE = Rule(
    "keys_vanished",
    "A master lost a large share of its keys, and expiry, its usual eviction, its usual churn and "
    "resharding do not explain it.",
    Settings,
    servers,
    evaluate,
    uses=("INFO COMMANDSTATS",),
    is_always_news=True,
    is_never_planned=True,
)
