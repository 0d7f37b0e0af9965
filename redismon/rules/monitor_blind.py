"""A node answers, but cannot be judged."""

from redismon.facts.observations import FailureKind
from redismon.facts.quantities import Duration
from redismon.report.result import Severity
from redismon.rules.base import CLEAR, WAITING, Problem, Rule, RuleSettings, Verdict
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot, watched_nodes

_ADVICE = {
    FailureKind.AUTH: "Check `username` and the password of this deployment (`sentinel` for "
    "Sentinels), or REDISMON_USERNAME and REDISMON_PASSWORD.",
    FailureKind.FORBIDDEN: "Grant the user +info; config/redis-acl.conf has the whole line.",
    FailureKind.TLS: "Check the deployment's `tls` settings against the server's.",
    FailureKind.PROTOCOL: "Check that a Redis or Valkey server is what listens at this address.",
    FailureKind.LOCAL: "Check redismon's log and its limits, such as `ulimit -n`.",
}


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 10.0


def evaluate(node: Node, snapshot: Snapshot, settings: Settings) -> Verdict:
    failure = node.failure
    if failure is None or not failure.blinds:
        return CLEAR if node.current or failure else WAITING
    return Problem(
        Severity.WARNING,
        f"redismon cannot judge {node.address}: {failure.detail}.",
        {"reason": failure.kind.value},
        (_ADVICE[failure.kind], "Until then, a fault on this node goes unseen."),
        since=node.failing_since,
    )


RULE = Rule(
    "monitor_blind",
    "A node answers but cannot be judged: credentials or INFO are refused, or TLS fails.",
    Settings,
    watched_nodes,
    evaluate,
)
