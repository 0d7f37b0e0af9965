"""A node answers but cannot be read, or is part of the deployment and is not watched."""

from collections.abc import Iterator

from redismon.facts.gauges import EVERY_POLL_COUNTS, Bound
from redismon.facts.observations import NOT_A_TARGET, Failure, FailureKind
from redismon.facts.quantities import Duration
from redismon.report.result import Severity
from redismon.rules.base import CLEAR, WAITING, Problem, Rule, RuleSettings, Verdict
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

_UNSEEN = "Until then, redismon cannot detect problems on this node."
_LOCKED_OUT = (
    " It let redismon in before, so applications that log in the same way are probably locked out "
    "too."
)
_FIX_THE_COMMAND = "Fix the password_command. redismon keeps trying it, so you need no reload."
_ADVICE = {
    FailureKind.AUTH: "Check `username` and the password of this deployment (`sentinel` for "
    "Sentinels), or REDISMON_USERNAME and REDISMON_PASSWORD.",
    FailureKind.FORBIDDEN: "Grant the user +info; config/redis-acl.conf has the whole line.",
    FailureKind.TLS: "Check the deployment's `tls` settings against the server's.",
    FailureKind.PROTOCOL: "Check that the program at this address is a Redis or Valkey server.",
    FailureKind.LOCAL: "Check redismon's log and its limits, such as `ulimit -n`.",
}


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 10.0


def members(snapshot: Snapshot) -> Iterator[Node]:
    yield from snapshot.watched
    if len(snapshot.watched) < len(snapshot.nodes):
        nodes = snapshot.nodes.values()
        yield from (n for n in nodes if n.is_polled and n.unwatched not in (None, NOT_A_TARGET))


def evaluate(node: Node, snapshot: Snapshot, settings: Settings) -> Verdict:
    failure = node.failure
    if failure is not None and failure.blinds:
        return _unreadable(node, failure)
    if node.unwatched or (failure is not None and node.only_heard_of):
        return _left_out(node)
    if node.spreads_connections:
        return _spreads_connections(node)
    return CLEAR if node.current or failure else WAITING


def _unreadable(node: Node, failure: Failure) -> Problem:
    has_no_password = failure.detail.startswith("password_command ")
    was_let_in = failure.kind is FailureKind.AUTH and node.sample is not None
    return Problem(
        Severity.WARNING,
        f"redismon cannot check {node.address}: {failure.detail}." + _LOCKED_OUT * was_let_in,
        {"reason": failure.kind.value},
        (_FIX_THE_COMMAND if has_no_password else _ADVICE[failure.kind], _UNSEEN),
        since=node.failing_since,
        culprit=failure.kind.value,
    )


def _left_out(node: Node) -> Verdict:
    was_tried = node.failure is not None and node.failure.kind is not FailureKind.NOT_ALLOWED
    if node.declared_dead and (was_tried or node.failure is None):
        return CLEAR  # other rules say that it is down
    advice = (
        "If it is running, add a target with an address that redismon can reach, or translate "
        "this address in discovery.address_map."
    )
    return Problem(
        Severity.INFO,
        f"{node.address} is part of the deployment, but is not monitored: {node.condition}",
        {"reason": node.failure.kind.value if node.failure else "not_polled"},
        (*[advice] * was_tried, "redismon checks only what the other nodes report about it."),
    )


def _spreads_connections(node: Node) -> Problem:
    return Problem(
        Severity.INFO,
        f"{node.address} leads to a different server on each connection, so redismon cannot "
        "monitor the deployment through this address alone.",
        {"reason": "round_robin"},
        ("Turn discovery on, or name each server as a target.",),
    )


def bounds(node: Node, snapshot: Snapshot, settings: Settings) -> Iterator[Bound]:
    if node.spreads_connections:  # that ends with time alone
        yield EVERY_POLL_COUNTS


RULE = Rule(
    "monitor_blind",
    "A node answers but cannot be checked: it refuses the credentials or INFO, or TLS fails.",
    Settings,
    members,
    evaluate,
    reports_failed_polls=True,
    bounds=bounds,
    describes_the_setup=True,
)
