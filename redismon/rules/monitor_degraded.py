"""redismon cannot do a part of its job. It is about the daemon, so no deployment has a subject."""

from collections.abc import Mapping, Sequence
from enum import StrEnum

from redismon.facts.quantities import Duration
from redismon.facts.text import printable
from redismon.report.result import Severity
from redismon.rules.base import CLEAR, AnyRule, Problem, Rule, RuleSettings

FAULTS_NAMED = 3  # of each kind
LONGEST_FAULT = 400


class MonitorFault(StrEnum):
    """In the order in which a summary names them."""

    DELIVERY = "delivery"
    INPUT = "input"
    RELOAD = "reload"
    STATE = "state"
    HISTORY = "history"


MonitorFaults = Mapping[MonitorFault, Sequence[str]]

_ADVICE = {
    MonitorFault.DELIVERY: "Fix the receiver, and confirm that with `redismon test-alert`. Its "
    "pages wait until then.",
    MonitorFault.INPUT: "Fix the inventory or the secret. You do not need to reload. Until then, "
    "redismon uses the last valid content, and misses every change.",
    MonitorFault.RELOAD: "Run `redismon validate` to see the error, fix it, and reload. A restart "
    "with this configuration may fail.",
    MonitorFault.STATE: "Check the free space and the permissions of the state directory. Until "
    "then, a restart may repeat a page or forget a node.",
    MonitorFault.HISTORY: "Check the free space and the permissions of the history's file. Until "
    "then, new incidents are only in memory.",
}


class Settings(RuleSettings, frozen=True, kw_only=True):
    # Longer than an inventory's usual `refresh` and one request, so that one failure is no page.
    for_: Duration = 45.0


def problem_of(faults: MonitorFaults) -> Problem:
    kinds = [kind for kind in MonitorFault if kind in faults]
    named = [printable(t, LONGEST_FAULT) for kind in kinds for t in faults[kind][:FAULTS_NAMED]]
    more = sum(map(len, faults.values())) - len(named)
    rest = f"; and {more:,} more" if more else ""
    return Problem(
        Severity.WARNING,
        f"redismon cannot do all of its job: {'; '.join(named)}{rest}.",
        {"faults": [kind.value for kind in kinds]},
        tuple(_ADVICE[kind] for kind in kinds),
    )


RULE: AnyRule = Rule(
    "monitor_degraded",
    "redismon cannot read its inventory or a secret, cannot save, or cannot reach a receiver.",
    Settings,
    lambda snapshot: (),
    lambda subject, snapshot, settings: CLEAR,
)
