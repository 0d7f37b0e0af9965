"""Cause and effect: one incident, one page."""

from collections.abc import Mapping

from msgspec import Struct

from redismon.engine.alerts import Alert, State
from redismon.report.result import Finding, Page, Severity
from redismon.rules.base import AlertKey

# How long a page waits for a cause that is still pending, and for an effect to end after its cause.
GRACE = 15.0

Alerts = Mapping[AlertKey, Alert]


class Paging(Struct):
    """Everything is by alert id."""

    caused_by: dict[str, str] = {}
    explained_at: dict[str, float] = {}  # when a firing cause last stood for it
    paged: set[str] = set()

    def explain(self, alerts: Alerts, now: float) -> None:
        """Finds each alert's cause. A firing alert is explained only by a firing one."""
        ids = {alert.id for alert in alerts.values()}
        self.explained_at = {i: time for i, time in self.explained_at.items() if i in ids}
        self.paged &= ids
        self.caused_by = {}
        for alert in alerts.values():
            for cause in filter(None, map(alerts.get, alert.causes)):
                too_weak = cause.severity is Severity.INFO or (alert.firing and not cause.firing)
                if too_weak or self._root(cause.id) == alert.id:
                    continue
                self.caused_by[alert.id] = cause.id
                if cause.firing:
                    self.explained_at[alert.id] = now
                    self.paged.discard(alert.id)
                break

    def _root(self, alert_id: str) -> str:
        while alert_id in self.caused_by:
            alert_id = self.caused_by[alert_id]
        return alert_id

    def pages(
        self, alerts: Alerts, findings: Mapping[str, Finding], now: float
    ) -> tuple[Page, ...]:
        effects: dict[str, list[Finding]] = {}
        for finding in findings.values():
            if finding.caused_by is not None and finding.state == "firing":
                effects.setdefault(self._root(finding.id), []).append(finding)
        result = []
        for alert in alerts.values():
            if not alert.firing or alert.id in self.caused_by:
                continue
            group = effects.get(alert.id, [])
            severity = max((alert.severity, *(f.severity for f in group)), key=lambda s: s.rank)
            if self._is_due(alert, alerts, now):
                self.paged.add(alert.id)
            if alert.id in self.paged and severity is not Severity.INFO:
                result.append(Page(findings[alert.id], severity, tuple(group)))
        return tuple(sorted(result, key=lambda page: -page.severity.rank))

    def _is_due(self, alert: Alert, alerts: Alerts, now: float) -> bool:
        if alert.state is not State.FIRING:
            return False
        if alert.id in self.explained_at:
            return now - self.explained_at[alert.id] > GRACE
        cause_pending = any(key in alerts and not alerts[key].firing for key in alert.causes)
        return not cause_pending or now - alert.since > GRACE
