"""Cause and effect: one incident, one page."""

from collections.abc import Mapping

from redismon.engine.alerts import Alert
from redismon.report.result import Finding, Page, Severity
from redismon.rules.base import Cause

# How long a page waits for a cause that is still pending, and for an effect to end after its cause.
GRACE = 15.0


def explain(alerts: Mapping[Cause, Alert], now: float) -> None:
    """Set each alert's `caused_by`. A firing alert is explained only by a firing one."""
    parent: dict[Cause, Cause] = {}
    for alert in alerts.values():
        alert.caused_by = None
        for key in alert.causes:
            cause = alerts.get(key)
            if cause is None or cause.severity is Severity.INFO or (alert.firing > cause.firing):
                continue
            top = key
            while top in parent:
                top = parent[top]
            if top != alert.key:
                parent[alert.key], alert.caused_by = key, cause.id
                if cause.firing:
                    alert.explained_at, alert.paged = now, False
                break


def pages(
    alerts: Mapping[Cause, Alert], findings: Mapping[str, Finding], now: float
) -> tuple[Page, ...]:
    effects: dict[str, list[Finding]] = {}
    for finding in findings.values():
        root = finding
        while root.caused_by is not None:
            root = findings[root.caused_by]
        if root is not finding and finding.state == "firing":
            effects.setdefault(root.id, []).append(finding)
    result = []
    for alert in alerts.values():
        if not alert.firing or alert.caused_by is not None:
            continue
        group = effects.get(alert.id, [])
        severity = max((alert.severity, *(f.severity for f in group)), key=lambda s: s.rank)
        alert.paged = alert.paged or _is_due(alert, alerts, now)
        if alert.paged and severity is not Severity.INFO:
            result.append(Page(findings[alert.id], severity, tuple(group)))
    return tuple(sorted(result, key=lambda page: -page.severity.rank))


def _is_due(alert: Alert, alerts: Mapping[Cause, Alert], now: float) -> bool:
    if alert.explained_at is not None:
        return alert.cleared_at is None and now - alert.explained_at > GRACE
    cause_pending = any(key in alerts and not alerts[key].firing for key in alert.causes)
    return not cause_pending or now - (alert.fired_at or now) > GRACE
