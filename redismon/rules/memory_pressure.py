"""A server will soon refuse writes or be killed for lack of memory, or a fork would not fit."""

from collections.abc import Iterator

from redismon.facts.gauges import Bound, same_side, under
from redismon.facts.memory import Part, footprint
from redismon.facts.quantities import MIB, Duration, Ratio
from redismon.facts.sample import Sample
from redismon.facts.unknown import above, known
from redismon.report.result import Evidence, Outlook, Severity
from redismon.report.units import format_bytes, format_rate, format_seconds
from redismon.rules.advice.memory import STOP_GROWTH, more_memory
from redismon.rules.base import (
    CLEAR,
    GraceReason,
    Problem,
    Rule,
    RuleSettings,
    Unknown,
    Verdict,
    critical_if,
    no_sample,
)
from redismon.rules.wording import describe_memory_limit, opening
from redismon.snapshot.client_limits import client_buffers_cap
from redismon.snapshot.forecast import buffer_copies, effective_limit
from redismon.snapshot.full_sync import sync_seconds
from redismon.snapshot.load import sustained_write_rate
from redismon.snapshot.memory import (
    ENOUGH_TO_EVICT,
    PAGE,
    WINDOWS,
    Countdown,
    Limit,
    countdown,
    evictable_share,
    filled_by,
    fork_needs,
    fullest_limit,
    hard_limits,
    parts_toward,
    save_seconds,
    swap_needs,
    tightest_limit,
    too_slow_to_fill,
    windows_of_fast_growth,
)
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot, servers

WORTH_NAMING = 0.1  # of its memory
FULL = 0.995  # a refused write frees its own buffer, so the use stays just under the limit


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 4.0
    keep_firing_for: Duration = 30.0
    max_used: Ratio = 0.95
    warn_within: Duration = 1800.0
    critical_within: Duration = 300.0


def evaluate(node: Node, snapshot: Snapshot, settings: Settings) -> Verdict:
    sample = node.current
    if sample is None:
        return no_sample(node)
    if sample.info.used_memory is None:
        return Unknown("INFO has no used_memory")
    fullest = fullest_limit(node)
    if fullest is None:
        return CLEAR
    soonest = _soonest(node, snapshot)
    if fullest.used >= FULL * fullest.size:
        return _nearly_full(node, fullest, snapshot)
    alerts_within = max(settings.warn_within, settings.critical_within)
    if soonest is not None and soonest.seconds <= alerts_within:
        return _counting_down(node, soonest, snapshot, settings)
    if fullest.used >= settings.max_used * fullest.size:
        return _nearly_full(node, fullest, snapshot)
    return _no_room_to_copy(node, sample, snapshot)


def _soonest(node: Node, snapshot: Snapshot) -> Countdown | None:
    memory = node.history.memory
    if not any(above(each.rate(WINDOWS[0]), 0) for each in (memory.used, memory.resident)):
        return None
    limits = [limit for limit in hard_limits(node) if any(windows_of_fast_growth(node, limit))]
    if not limits:
        return None
    caps = _caps(node, snapshot)
    # Toward maxmemory, that is no cap on the data: it is where writes are refused.
    own_caps: dict[Part, float] = {part: cap for part, cap in caps.items() if part is not Part.DATA}
    found = (
        countdown(node, limit, own_caps if limit.kind == "maxmemory" else caps) for limit in limits
    )
    return min(filter(None, found), key=lambda each: each.seconds, default=None)


def _caps(node: Node, snapshot: Snapshot) -> dict[Part, float]:
    link = snapshot.above.get(node.address)
    master = snapshot.root_of(link) if link and node.role == "replica" else node
    buffer, info = effective_limit(node), node.sample.info if node.sample else None
    caps = {
        Part.DATA: master.sample.info.maxmemory if master.sample else None,
        Part.BACKLOG: info.repl_backlog_size if info else None,
        Part.REPLICA_BUFFERS: buffer.hard * buffer_copies(node, snapshot.below) if buffer else None,
        Part.CLIENT_BUFFERS: client_buffers_cap(node, snapshot.now),
    }
    return {part: size for part, size in caps.items() if size}


def _outcome(limit: Limit) -> str:
    return "refuse writes" if limit.kind == "maxmemory" else "be killed"


def _evidence(limit: Limit, node: Node) -> Evidence:
    evidence = {"limit": limit.kind, "limit_bytes": limit.size, "used_bytes": limit.used}
    parts = parts_toward(limit, node).items()
    return evidence | {f"{part.name.lower()}_bytes": size for part, size in parts if size >= MIB}


def _counting_down(node: Node, ahead: Countdown, snapshot: Snapshot, settings: Settings) -> Problem:
    limit, part = ahead.limit, ahead.growing
    verb = "are" if part.endswith("s") else "is"
    filled = filled_by(fullest_limit(node), node)
    stop_it = [] if filled and filled[0] is part else [STOP_GROWTH[part]]  # or its diagnosis does
    name, when = describe_memory_limit(limit), format_seconds(ahead.seconds)
    outlook = Outlook(
        f"will reach {name} in {when}, and then {_outcome(limit)}", f"is heading for {name}"
    )
    return Problem(
        critical_if(ahead.seconds <= settings.critical_within),
        f"{opening(node.address)} {outlook.words}. Its {part.phrase} {verb} "
        f"growing by {format_rate(ahead.rate)}.",
        {
            **_evidence(limit, node),
            "full_in_seconds": ahead.seconds,
            "growth_bytes_per_second": ahead.rate,
            "growing": part.value,
        },
        (*stop_it, *more_memory(node, limit, snapshot, part)),
        outlook=outlook,
        momentary=("full_in_seconds",),
    )


def _nearly_full(node: Node, limit: Limit, snapshot: Snapshot) -> Problem:
    is_full, name = limit.used >= FULL * limit.size, describe_memory_limit(limit)
    if is_full and limit.kind == "maxmemory":
        state = f"has reached {name} and has no key that it can evict, so it refuses writes"
    else:
        who = "is on a host whose servers use" if limit.kind == "host" else "uses"
        share = f"{limit.used / limit.size:.0%}"
        state = f"{who} {share} of {name}, and at that limit it would {_outcome(limit)}"
    return Problem(
        critical_if(is_full),
        f"{opening(node.address)} {state}.{_holders(limit, node)}",
        _evidence(limit, node),
        more_memory(node, limit, snapshot),
    )


def _holders(limit: Limit, node: Node) -> str:
    if filled_by(limit, node):
        return ""  # its diagnosis says it
    parts = parts_toward(limit, node)
    least = WORTH_NAMING * sum(parts.values())
    named = [f"{format_bytes(n)} of {part.phrase}" for part, n in parts.items() if n >= least]
    return f" It holds {', '.join(named)}." if named else ""


def _no_room_to_copy(node: Node, sample: Sample, snapshot: Snapshot) -> Verdict:
    limit = tightest_limit(node)
    if limit is None or not sample.engine.works_like_redis:
        return CLEAR
    link = snapshot.above.get(node.address) if sample.role == "replica" else None
    source = snapshot.nodes[link.upstream].current if link else None
    if source and source.data_bytes and source.data_bytes > limit.size:
        what, needs = "A full sync would not fit: its upstream's data needs", source.data_bytes
        return _would_not_fit(node, limit, what, needs, snapshot)
    if (second_copy := swap_needs(node)) > limit.room:
        what = "A full sync would not fit: with repl-diskless-load swapdb it needs another"
        return _would_not_fit(node, limit, what, second_copy, snapshot)
    links = snapshot.links_below(node.address)
    forks = bool(links or node.settings.save or sample.info.aof_enabled or sample.saving)
    own = footprint(sample.info)
    if not forks or own is None or (not links and limit.room > own):
        return CLEAR
    fork = fork_needs(node)
    if fork is not None and fork > limit.room:
        what = "A fork for a save or a full sync would not fit: it needs about"
        return _would_not_fit(node, limit, what, fork, snapshot)
    rate = sustained_write_rate(node) if links else None
    if rate is None or fork is None:
        return CLEAR
    buffer = effective_limit(node)
    held = min(known(rate * sync_seconds(node, links)[0], buffer.hard or None if buffer else None))
    if fork + held <= limit.room:
        return CLEAR
    what = "A full sync would not fit: its fork and its buffer need about"
    # While one is under way, its buffer is already part of what is used.
    grace = GraceReason.FADING if any(each.sync for each in links) else None
    return _would_not_fit(node, limit, what, fork + held, snapshot, grace)


def _would_not_fit(
    node: Node,
    limit: Limit,
    what: str,
    needs: float,
    snapshot: Snapshot,
    grace: GraceReason | None = None,
) -> Problem:
    return Problem(
        Severity.WARNING,
        f"{opening(node.address)} has {format_bytes(limit.room)} left of "
        f"{describe_memory_limit(limit)}. {what} {format_bytes(needs)}.",
        {**_evidence(limit, node), "needed_bytes": needs},
        more_memory(node, limit, snapshot),
        grace,
        stands_alone=True,
    )


def bounds(node: Node, snapshot: Snapshot, settings: Settings) -> Iterator[Bound]:
    sample = node.current
    if sample is None or (used := sample.info.used_memory) is None or sample.role == "sentinel":
        return
    if sample.info.maxmemory and (sample.info.maxmemory_policy or "").startswith("volatile"):
        yield same_side("expiring_share", evictable_share(sample), ENOUGH_TO_EVICT)
    alerts_within, memory = max(settings.warn_within, settings.critical_within), node.history.memory
    for limit in hard_limits(node):
        sharers = snapshot.servers_on[node.host] if limit.kind == "host" else 1
        spare = (min(settings.max_used, FULL) * limit.size - limit.used) / sharers
        if limit.kind == "maxmemory":
            yield under("toward_maxmemory", limit.used + spare)
        else:
            yield from _room_to_copy(node, sample, limit.room / sharers, snapshot)
            yield under("resident", (memory.resident.last or used) + spare / 2)
            yield under("copied", spare / 2)
            yield Bound("resident", *too_slow_to_fill(memory.resident, limit, alerts_within))
        yield Bound("memory", *too_slow_to_fill(memory.used, limit, alerts_within))


def _room_to_copy(node: Node, sample: Sample, room: float, snapshot: Snapshot) -> Iterator[Bound]:
    """Each of the things that a fork and a sync need gets a share of the room."""
    share, size = (room - swap_needs(node)) / 5, sample.data_bytes or 0
    yield under("resident", (node.history.memory.resident.last or 0) + share / 2)
    links, seconds = snapshot.links_below(node.address), 0.0
    if size > share:
        seconds = save_seconds(sample)
        yield under("copied", 2 * share)
        yield under("change_rate", share / PAGE / seconds)
    limit = effective_limit(node)
    if links and not (limit and 0 < limit.hard < share):
        seconds += sync_seconds(node, links)[0]
    if seconds:
        yield under("write_rate", share / seconds)


RULE = Rule(
    "memory_pressure",
    "A server will soon refuse writes or be killed because it runs out of memory, or a fork "
    "would not fit.",
    Settings,
    servers,
    evaluate,
    bounds=bounds,
)
