"""A server's TLS certificate ends soon, or has ended."""

from collections.abc import Iterator
from datetime import UTC, datetime

from redismon.facts.clients import DAY
from redismon.facts.gauges import Bound, under
from redismon.facts.observations import FailureKind
from redismon.facts.quantities import Duration
from redismon.report.result import Outlook, Severity
from redismon.report.units import format_seconds, on_calendar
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
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot, watched_nodes

_SHUT_OUT = "Clients and replicas that verify it cannot make new connections."
_ADVICE = (
    "Renew the certificate, and have the server load it: set tls-cert-file again with CONFIG SET, "
    "even if the path is the same. That needs no restart, and open connections stay.",
    "A Sentinel needs a restart instead. If a proxy ends TLS at this address, renew it there.",
)


class Settings(RuleSettings, frozen=True, kw_only=True):
    warn_within: Duration = 14 * DAY
    critical_within: Duration = 2 * DAY


def evaluate(node: Node, snapshot: Snapshot, settings: Settings) -> Verdict:
    certificate = node.certificate
    left = certificate.seconds_left(snapshot.now) if certificate else None
    failure = node.failure or (node.trial and node.trial.failure)
    if failure and failure.is_of_an_ended_certificate and (left is None or left > 0):
        return _refused(node)
    if certificate is None or left is None:
        return CLEAR
    if left > _notice(settings):
        return CLEAR
    may_be_replaced = failure and failure.kind is FailureKind.TLS
    is_confirmed = failure and failure.is_of_an_ended_certificate
    if not is_confirmed and (may_be_replaced or node.current is None):
        return WAITING  # other rules say why no handshake succeeds
    date = f"{datetime.fromtimestamp(on_calendar(certificate.ends_at), UTC):%Y-%m-%d %H:%M} UTC"
    if left > 0:
        when = f"ends in {format_seconds(left)}, at {date}. Then clients cannot connect."
    else:
        when = f"ended {format_seconds(-left)} ago, at {date}. {_SHUT_OUT}"
    return Problem(
        critical_if(left <= settings.critical_within),
        f"The TLS certificate of {node.address} {when}",
        {"ends_at": date, "remaining_seconds": left},
        _ADVICE,
        harm=Harm.NONE if left > 0 else Harm.NOT_SERVED,
        outlook=Outlook(when, f"is valid only until {date}.") if left > 0 else None,
    )


def _refused(node: Node) -> Problem:
    """The handshake fails before it shows the date."""
    return Problem(
        Severity.CRITICAL,
        f"The TLS certificate of {node.address}, or one in its chain, has expired. {_SHUT_OUT}",
        {},
        _ADVICE,
        harm=Harm.NOT_SERVED,
    )


def bounds(node: Node, snapshot: Snapshot, settings: Settings) -> Iterator[Bound]:
    if node.certificate is not None:
        margin = node.certificate.seconds_left(snapshot.now) - _notice(settings)
        yield under("time", snapshot.now + margin)


def _notice(settings: Settings) -> float:
    return max(settings.warn_within, settings.critical_within)


RULE = Rule(
    "certificate_expiring",
    "A server's TLS certificate ends within 14 days.",
    Settings,
    watched_nodes,
    evaluate,
    is_never_planned=True,
    bounds=bounds,
)
