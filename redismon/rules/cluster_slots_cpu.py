"""Clients spend a node's time on asking for the slot map."""

from collections.abc import Iterator

from redismon.facts.gauges import Bound, under
from redismon.facts.quantities import Duration, Rate, Ratio
from redismon.facts.unknown import difference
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
from redismon.snapshot.load import cluster_load
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot, servers

NEEDS = 2.0  # seconds of samples
CACHE_THE_MAP = (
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
    if not sample.info.cluster_enabled and history.cluster_calls.last is None:
        return CLEAR
    if sample.stats is None:
        return WAITING if node.refuses("INFO") else Unknown("INFO COMMANDSTATS returned no data")
    load = cluster_load(history, window)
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
        f"{CACHE_THE_MAP}",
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
        size=load.share,
    )


def bounds(node: Node, snapshot: Snapshot, settings: Settings) -> Iterator[Bound]:
    yield under("cluster_calls", settings.min_calls_per_second)


RULE = Rule(
    "cluster_slots_cpu",
    "CLUSTER SLOTS, NODES and SHARDS take a large share of a node's command time.",
    Settings,
    servers,
    evaluate,
    uses=("INFO COMMANDSTATS",),
    bounds=bounds,
)
