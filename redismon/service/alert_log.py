"""A log line for each alert that fires, changes severity or resolves."""

import logging
from collections.abc import Collection, Iterable

from redismon.facts.text import printable
from redismon.report.changes import firing_in, transitions
from redismon.report.result import DeploymentReport, Finding, Severity
from redismon.report.units import format_seconds

log = logging.getLogger(__name__)

_LEVELS = {
    Severity.INFO: logging.INFO,
    Severity.WARNING: logging.WARNING,
    Severity.CRITICAL: logging.CRITICAL,
}


class AlertLog:
    def __init__(self, logged: Iterable[Finding] = ()) -> None:
        """`logged` are the alerts that an earlier run left firing."""
        self.changes = 0
        self._firing: dict[str, dict[str, Finding]] = {}  # by deployment, then by id
        for finding in logged:
            self._firing.setdefault(finding.deployment, {})[finding.id] = finding

    @property
    def firing(self) -> int:
        return sum(map(len, self._firing.values()))

    def note(self, report: DeploymentReport) -> None:
        before = self._firing.pop(report.name, {})
        firing = firing_in(report)
        if firing:
            self._firing[report.name] = firing
        for what, key, finding in transitions(
            before, firing, lambda f: (f.severity, f.maintenance)
        ):
            earlier = before.get(key, finding)
            level = logging.INFO if finding.maintenance else _LEVELS[finding.severity]
            has_outlasted = earlier.maintenance and not finding.maintenance
            if what == "resolved":
                lasted = format_seconds(max(report.evaluated_at - finding.started_at, 0))
                self._say(logging.INFO, "resolved", finding, f" after {lasted}")
            elif has_outlasted and not finding.incident:
                firing[key] = earlier  # the polls may yet show that the work is done
            elif what == "fired" or has_outlasted:
                self._say(level, "firing", finding, f": {finding.summary}")
            elif earlier.severity is not finding.severity:
                self._say(level, "changed", finding, f" was={earlier.severity}: {finding.summary}")

    def retain(self, deployments: Collection[str]) -> None:
        for name in [name for name in self._firing if name not in deployments]:
            for finding in self._firing.pop(name).values():
                self._say(logging.INFO, "resolved", finding, ": no longer monitored")

    def _say(self, level: int, event: str, finding: Finding, rest: str) -> None:
        self.changes += 1
        labels = {
            "rule": finding.rule,
            "severity": finding.severity.value,
            "deployment": finding.deployment,
            "node": finding.node,
            "replica": finding.replica,
            "maintenance": finding.maintenance,
        }
        labels = {key: printable(value) for key, value in labels.items() if value}
        identity = " ".join([finding.alertname, *(f"{k}={v}" for k, v in labels.items())])
        fields = {"event": event, "id": printable(finding.id), **labels}
        log.log(level, "%s %s%s", event, identity, printable(rest), extra={"fields": fields})
