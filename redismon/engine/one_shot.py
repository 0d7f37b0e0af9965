"""What a single check makes of a problem that a daemon would go on watching."""

from msgspec.structs import replace

from redismon.report.result import Severity
from redismon.rules import node_down
from redismon.rules.base import AnyRule, GraceReason, Key, Problem, Unknown, Verdict
from redismon.snapshot.snapshot import Snapshot


def for_one_check(rule: AnyRule, key: Key, problem: Problem, snapshot: Snapshot) -> Verdict:
    if problem.grace is GraceReason.ANSWER_AWAITED:
        return Unknown("its last poll was still unanswered when the check ended")
    if problem.grace is GraceReason.MAY_BE_RECONFIGURING:
        return replace(problem, severity=Severity.INFO)  # it cannot tell how long that has lasted
    node = snapshot.nodes.get(key[0]) if rule is node_down.RULE else None
    if node is not None and node.named and node.failure and node.polls == node.failed_polls:
        # The user asked about this very node, and it was down for the whole check.
        return replace(problem, severity=Severity.CRITICAL)
    return problem
