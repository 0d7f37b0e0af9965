"""Clients spend a node's time on asking for the slot map."""

from redismon.facts.quantities import Duration, Rate, Ratio
from redismon.facts.sample import CommandStats
from redismon.facts.unknown import below, difference
from redismon.report.result import Severity
from redismon.report.units import format_seconds
from redismon.rules.base import (
    CLEAR,
    WAITING,
    GraceReason,
    Problem,
    Rule,
    RuleSettings,
    Unknown,
    Verdict,
    critical_if,
    no_sample,
    only_if,
)
from redismon.rules.wording import opening
from redismon.snapshot.load import cluster_load
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot, servers

NEEDS = 2.0  # seconds of samples
COSTLY_SECONDS = 10.0  # for a total whose age is not known
CALLS_PER_POLL = 3  # monitors send CLUSTER too, and INFO with it
_CACHE_THE_MAP = (
    "Cache the slot map, or keep one client object per process (phpredis: "
    "redis.clusters.cache_slots=1)."
)


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 6.0
    keep_firing_for: Duration = 10.0
    window: Duration = 10.0
    min_share: Ratio = 0.3
    min_calls_per_second: Rate = 20.0
    busy_cores: Rate = 0.7


def evaluate(node: Node, snapshot: Snapshot, settings: Settings) -> Verdict:
    sample, history, window = node.current, node.history, settings.window
    if sample is None:
        return no_sample(node) if node.sample is None or node.sample.info.cluster_enabled else CLEAR
    if not sample.info.cluster_enabled and not history.cluster_calls.times:
        return CLEAR
    if sample.stats is None:
        return WAITING if node.refuses("INFO") else Unknown("INFO COMMANDSTATS returned no data")
    load = cluster_load(history, window)
    if not node.is_polled and (load is None or not _lists_other_commands(sample.stats)):
        return _since_start(node, sample.stats, sample.info.uptime_in_seconds, settings)
    if load is None or history.cluster_calls.span < min(NEEDS, window / 2):
        return Unknown("too few samples to measure a rate; use a longer window", needs_time=True)
    if load.calls < settings.min_calls_per_second or load.share < settings.min_share:
        return CLEAR
    requests = difference(history.commands.rate(window), load.calls)
    against = "" if requests is None else f", compared with {requests:,.0f} other requests"
    cores = history.cpu.rate(window) or load.cores
    survey = node.survey
    advice = [
        f"Clients ask for the slot map {load.calls:,.0f} times per second{against}. "
        f"{_CACHE_THE_MAP}",
        "Clients ask the nodes in their seed list, so look for clients whose seed list has the "
        "affected nodes.",
    ]
    evidence: dict[str, float | list[str] | None] = {
        "command_time_ratio": load.share,
        "calls_per_second": load.calls,
        "requests_per_second": requests,
        "cores": load.cores,
        "node_cores": cores,
    }
    if survey is not None and survey.hosts:
        evidence["client_hosts"] = list(survey.hosts)
        using = f", using {', '.join(survey.libraries)}" if survey.libraries else ""
        advice.append(f"The most likely callers are on {', '.join(survey.hosts)}{using}.")
    # One burst, as when every client refreshes after a failover, is no habit.
    habit = history.cluster_calls.rises_throughout(window, settings.min_calls_per_second / 2)
    return Problem(
        critical_if(cores >= settings.busy_cores),
        f"CLUSTER SLOTS and similar commands take {load.share:.0%} of the command time on "
        f"{node.address}, which is {load.cores:.1%} of a core.",
        evidence,
        tuple(advice),
        only_if(not habit, GraceReason.FADING),
    )


def _lists_other_commands(stats: CommandStats) -> bool:
    return stats.work_usec > stats.cluster_usec


def _since_start(
    node: Node, stats: CommandStats, uptime: int | None, settings: Settings
) -> Verdict:
    calls, seconds = stats.cluster_calls, stats.cluster_usec / 1e6
    polls = node.excerpt.info_calls if node.excerpt else None
    by_monitors = polls is not None and calls < CALLS_PER_POLL * polls
    busy = calls / uptime >= settings.min_calls_per_second if uptime else seconds >= COSTLY_SECONDS
    share = stats.cluster_usec / stats.work_usec if _lists_other_commands(stats) else None
    if by_monitors or not busy or below(share, settings.min_share):
        return CLEAR
    outcome = "The text has no lines for other commands, so the share of these calls is not known."
    if share is not None:
        outcome = f"That is {share:.0%} of the time of all commands in the text."
    return Problem(
        Severity.INFO if share is None else Severity.WARNING,
        f"{opening(node.address)} has spent {format_seconds(seconds)} on {calls:,} CLUSTER calls. "
        + outcome,
        {"calls": calls, "command_seconds": seconds, "command_time_ratio": share},
        (
            f"Clients ask for the slot map too often. {_CACHE_THE_MAP}",
            "To measure the current share, paste the complete INFO ALL twice, a few seconds apart.",
        ),
    )


RULE = Rule(
    "cluster_slots_cpu",
    "CLUSTER SLOTS, NODES and SHARDS take a large share of a node's command time.",
    Settings,
    servers,
    evaluate,
    uses=("INFO COMMANDSTATS",),
)
