"""A log line for each alert that fires, changes severity or resolves."""

import logging

from redismon.model.report import DeploymentReport, Finding, Severity
from redismon.model.units import format_seconds

log = logging.getLogger(__name__)

_LEVELS = {
    Severity.INFO: logging.INFO,
    Severity.WARNING: logging.WARNING,
    Severity.CRITICAL: logging.CRITICAL,
}


class AlertLog:
    def __init__(self) -> None:
        self._firing: dict[str, dict[str, Finding]] = {}  # by deployment, then by id

    def note(self, report: DeploymentReport) -> None:
        before = self._firing.pop(report.name, {})
        firing = {finding.id: finding for finding in report.findings if finding.state == "firing"}
        if firing:
            self._firing[report.name] = firing
        for finding in before.values():
            if finding.id not in firing:
                lasted = format_seconds(max(report.judged_at - finding.started_at, 0))
                log.info("resolved %s after %s", _identity(finding), lasted)
        for finding in firing.values():
            earlier = before.get(finding.id)
            level = _LEVELS[finding.severity]
            if earlier is None:
                log.log(level, "firing %s: %s", _identity(finding), finding.summary)
            elif earlier.severity is not finding.severity:
                change = f"{_identity(finding)} was={earlier.severity}"
                log.log(level, "changed %s: %s", change, finding.summary)


def _identity(finding: Finding) -> str:
    labels = {
        "rule": finding.rule,
        "severity": finding.severity,
        "deployment": finding.deployment,
        "node": finding.node,
        "replica": finding.replica,
    }
    return " ".join([finding.alertname, *(f"{k}={v}" for k, v in labels.items() if v)])
