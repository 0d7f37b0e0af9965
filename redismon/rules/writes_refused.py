"""Writes hang or keep failing, or clients are turned away at maxclients."""

from collections.abc import Iterator

from redismon.facts.gauges import EVERY_POLL_COUNTS, Bound
from redismon.facts.quantities import Duration
from redismon.facts.sample import Sample
from redismon.facts.streaks import Streak, Tally
from redismon.report.units import format_bytes, format_seconds, plural
from redismon.rules import connection_limit
from redismon.rules.advice.memory import more_memory
from redismon.rules.base import (
    CLEAR,
    GraceReason,
    Harm,
    Problem,
    Rule,
    RuleSettings,
    Verdict,
    critical_if,
    no_sample,
    only_if,
)
from redismon.rules.hanging_writes import hanging_writes
from redismon.rules.lasting_errors import lasting_errors, may_yet_be_felt
from redismon.rules.wording import opening
from redismon.snapshot.memory import Limit
from redismon.snapshot.node import REFUSALS_END_AFTER, Node
from redismon.snapshot.snapshot import Snapshot, servers

# After a failover or a restart, clients and replicas take this long to find their place.
SETTLES_WITHIN = 15.0

Explained = tuple[str, tuple[str, ...]]  # the end of the summary, and the advice


class Settings(RuleSettings, frozen=True, kw_only=True):
    keep_firing_for: Duration = 10.0
    min_duration: Duration = 4.0
    max_pause: Duration = 11.0  # the servers end their own pauses after 10 s
    quiet: Duration = REFUSALS_END_AFTER


def evaluate(node: Node, snapshot: Snapshot, settings: Settings) -> Verdict:
    """The first problem that could page, or else the first that may yet come to."""
    hanging, sample = hanging_writes(node, snapshot, settings.max_pause), node.current
    if sample is None:
        return hanging or no_sample(node)
    problems = (
        hanging,
        _refusing(node, sample, snapshot, settings),
        lasting_errors(node, snapshot),
        connection_limit.nearing_the_limit(node, sample),
    )
    return min(filter(None, problems), key=lambda each: each.grace is not None, default=CLEAR)


def _refusing(node: Node, sample: Sample, snapshot: Snapshot, settings: Settings) -> Problem | None:
    tally = node.refusal(settings.quiet) if node.history.streaks else None
    if tally is None:
        return CLEAR
    streak = node.history.streaks[tally]
    explained = _explain(tally, node, sample, snapshot)
    if explained is None:
        return CLEAR
    may_pass = tally in (Tally.READONLY, Tally.NOREPLICAS)
    lasts = streak.seconds - streak.breaks >= max(settings.min_duration, SETTLES_WITHIN * may_pass)
    is_connections = tally is Tally.REJECTED_CONNECTIONS
    stops_writes = sample.role == "master" or not is_connections
    return Problem(
        critical_if(stops_writes and (lasts or not may_pass)),
        f"{opening(node.address)} {_count(tally, streak)}: {explained[0]}.",
        {
            "error": _error(tally, node),
            "refusals": streak.count,
            "last_ago_seconds": sample.time - streak.last,
        },
        explained[1],
        only_if(not lasts, GraceReason.THIN_EVIDENCE),
        streak.first,
        span=(streak.first, streak.last),
        momentary=("last_ago_seconds",),
        harm=Harm.NOT_SERVED if stops_writes else Harm.NONE,
    )


def _error(tally: Tally, node: Node) -> str:
    if tally is not Tally.REJECTED_CONNECTIONS:
        return tally.value
    is_protected = connection_limit.is_in_protected_mode(node)
    return "DENIED" if is_protected else "max number of clients reached"


def _count(tally: Tally, streak: Streak) -> str:
    within = f" in {format_seconds(streak.seconds)}" if streak.seconds >= 1 else ""
    if tally is Tally.REJECTED_CONNECTIONS:
        return f"has rejected {plural(streak.count, 'client')}{within}"
    return f"has refused {plural(streak.count, 'write')} with {tally}{within}"


def _explain(tally: Tally, node: Node, sample: Sample, snapshot: Snapshot) -> Explained | None:
    """None once the cause has gone, since its cure could then do harm."""
    if tally is Tally.OOM:
        return _out_of_memory(node, sample, snapshot)
    if tally is Tally.NOREPLICAS:
        return _too_few_replicas(node, sample)
    if tally is Tally.READONLY:
        return _is_a_replica(node, sample, snapshot)
    if connection_limit.is_in_protected_mode(node):
        return connection_limit.PROTECTED_MODE
    return _out_of_connections(sample)


def _out_of_memory(node: Node, sample: Sample, snapshot: Snapshot) -> Explained | None:
    size, used, policy = (
        sample.info.maxmemory,
        sample.info.used_memory,
        sample.info.maxmemory_policy,
    )
    if not size or used is None or (used < size / 2 and not _is_fresh(node, Tally.OOM)):
        return None
    frees = "it evicts nothing" if policy == "noeviction" else "it finds too few keys to evict"
    under = f" under maxmemory-policy {policy}" if policy else ""
    return (
        f"it is at its maxmemory of {format_bytes(size)}, and {frees}{under}",
        more_memory(node, Limit("maxmemory", size, used), snapshot),
    )


def _is_fresh(node: Node, tally: Tally) -> bool:
    return node.streak(tally, 0.0) is not None


def _too_few_replicas(node: Node, sample: Sample) -> Explained | None:
    good, needed = sample.info.min_slaves_good_slaves, node.settings.min_replicas_to_write
    is_short = good is not None and good < (needed or 1)
    if not is_short and not _is_fresh(node, Tally.NOREPLICAS):
        return None
    has = f"it has {plural(good, 'good replica')}" if good is not None and is_short else "at times"
    asks = f"requires {needed}" if needed else "requires more"
    joint = ", and " if is_short else " it has too few good replicas: "
    return (
        f"{has}{joint}min-replicas-to-write {asks}",
        (
            "Repair a replica. Lowering min-replicas-to-write allows writes again, but a "
            "failover can then lose them.",
        ),
    )


def _is_a_replica(node: Node, sample: Sample, snapshot: Snapshot) -> Explained | None:
    if sample.role != "replica":
        return None
    link = snapshot.above.get(node.address)
    master = snapshot.root_of(link).address if link else "the master"
    return (
        "it is a replica (replica-read-only), and clients send it writes",
        (
            f"Point those clients at {master}. After a failover, look for a stale address in DNS, "
            "a proxy or a connection pool.",
            "Do not make the replica writable: its next full sync discards such writes.",
        ),
    )


def _out_of_connections(sample: Sample) -> Explained:
    limit = sample.info.maxclients
    return (
        f"it is at its maxclients{f' of {limit:,}' if limit else ''}",
        connection_limit.ADVICE,
    )


def bounds(node: Node, snapshot: Snapshot, settings: Settings) -> Iterator[Bound]:
    if may_yet_be_felt(node, snapshot.now):
        yield EVERY_POLL_COUNTS


RULE = Rule(
    "writes_refused",
    "Writes hang or keep failing, or maxclients rejects clients or soon will.",
    Settings,
    servers,
    evaluate,
    uses=("CONFIG GET", "CLIENT LIST"),
    is_never_planned=True,
    bounds=bounds,
)
