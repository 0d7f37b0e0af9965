"""A server keeps restarting."""

from redismon.facts.events import EventKind, count_of, span_of
from redismon.facts.quantities import Duration, PositiveCount
from redismon.facts.recurrence import latest_run, quiet_needed
from redismon.report.units import plural
from redismon.rules.base import (
    CLEAR,
    WAITING,
    Harm,
    Problem,
    Rule,
    RuleSettings,
    Verdict,
    critical_if,
)
from redismon.rules.wording import opening, over
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot, watched_nodes


class Settings(RuleSettings, frozen=True, kw_only=True):
    count: PositiveCount = 3
    max_gap: Duration = 420.0  # Kubernetes waits up to five minutes between restarts
    quiet: Duration = 60.0


def evaluate(node: Node, snapshot: Snapshot, settings: Settings) -> Verdict:
    restarts = node.history.of_kind(EventKind.RESTARTED)
    run = latest_run(restarts, settings.count, settings.max_gap, settings.quiet)
    if count_of(run) < settings.count:
        return CLEAR
    if node.is_polled and snapshot.now - run[-1].time > quiet_needed(run, settings.quiet):
        # Once it stays down, node_down speaks for it.
        return CLEAR if node.current or node.is_down else WAITING
    is_in_charge = snapshot.is_in_charge(node)
    return Problem(
        critical_if(is_in_charge),
        f"{opening(node.address)} has restarted {plural(count_of(run), 'time')}"
        f"{over(span_of(run), node)}.",
        {"restarts": count_of(run), "span_seconds": span_of(run)},
        harm=Harm.MASTER_DOWN if is_in_charge else Harm.NONE,
        span=(run[0].time, run[-1].time),
        cycle=(run[0].time, span_of(run) / max(count_of(run) - 1, 1)),
    )


RULE = Rule(
    "restart_loop",
    "A server keeps restarting.",
    Settings,
    watched_nodes,
    evaluate,
    stops_a_node=True,
    is_never_planned=True,
)
