"""Which alert is the effect of which."""

from collections.abc import Container, Mapping

from redismon.engine.alerts import Alert
from redismon.report.result import Severity
from redismon.rules.base import AlertKey

SAME_MOMENT = 3.0

Alerts = Mapping[AlertKey, Alert]
CausedBy = dict[str, str]  # by alert id


def attribute(alerts: Alerts, planned: Container[str], before: CausedBy) -> CausedBy:
    """A firing alert is explained only by a firing one. Planned work is blamed last."""
    caused_by: CausedBy = {}
    for alert in alerts.values():
        causes = [
            cause
            for cause in filter(None, map(alerts.get, alert.causes))
            if _can_explain(cause, alert) and root_of(cause.id, caused_by) != alert.id
        ]
        causes = [cause for cause in causes if cause.id not in planned] or causes
        if causes:
            caused_by[alert.id] = _choose(alert, causes, before.get(alert.id)).id
    return caused_by


def _choose(effect: Alert, causes: list[Alert], earlier: str | None) -> Alert:
    """Of several alike, the latest is the one that tipped the balance."""
    alike = [cause for cause in causes if cause.rule == causes[0].rule]
    if not effect.firing or all(cause.id != earlier for cause in alike):
        latest = max(cause.started_at for cause in alike)
        alike = [cause for cause in alike if cause.started_at > latest - SAME_MOMENT]
    return next((cause for cause in alike if cause.id == earlier), alike[0])


def _can_explain(cause: Alert, effect: Alert) -> bool:
    return cause.severity is not Severity.INFO and (cause.firing or not effect.firing)


def root_of(alert_id: str, caused_by: CausedBy) -> str:
    while alert_id in caused_by:
        alert_id = caused_by[alert_id]
    return alert_id
