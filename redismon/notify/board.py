"""The pages that fire, and how each one ends."""

from collections.abc import Container, Iterable, Iterator
from operator import attrgetter

from msgspec.structs import replace

from redismon.notify.notification import Notification, PageEnding, PageSubject, subject
from redismon.report.changes import transitions
from redismon.report.result import DeploymentReport

# A daemon that starts without its history needs this long to find an incident again.
SETTLES_AFTER = 60.0
_FINGERPRINT = attrgetter("fingerprint")


class Board:
    def __init__(self, restored: Iterable[Notification] = ()) -> None:
        self._firing: dict[str, dict[PageSubject, Notification]] = {}
        # From before a restart: neither sent nor resolved until a report decides.
        self._restored: dict[str, dict[PageSubject, Notification]] = {}
        self._first_judged: dict[str, float] = {}
        for alert in restored:
            self._restored.setdefault(alert.page.finding.deployment, {})[alert.subject] = alert

    def firing(self) -> Iterator[Notification]:
        return (alert for alerts in self._firing.values() for alert in alerts.values())

    def unresolved(self) -> list[Notification]:
        return [*self.firing(), *(a for each in self._restored.values() for a in each.values())]

    def note(self, report: DeploymentReport) -> tuple[list[Notification], list[Notification]]:
        """The alerts that have begun, and those that have ended."""
        before = self._firing.get(report.name, {})
        restored = self._restored.get(report.name, {})
        if not (report.pages or before or restored):
            return [], []
        now: dict[PageSubject, Notification] = {}
        for page in report.pages:
            key = subject(page.finding, page.repeat)
            now[key] = Notification.of(page, report.labels, before.get(key))
        begun = [a for what, _, a in transitions(before, now, _FINGERPRINT) if what != "resolved"]
        folded = {subject(f) for f in report.findings if f.incident}
        muted = {subject(f) for f in report.findings if f.maintenance}
        undecided = self._undecided(report, now.keys() | folded | muted) if restored else {}
        ended, earlier = [], restored | before
        for what, key, _ in transitions(earlier, now, _FINGERPRINT):
            if what == "fired" or key in undecided:
                continue
            alert = earlier[key]
            ending: PageEnding = (
                "replaced" if key in now else "folded" if key in folded else "resolved"
            )
            if key not in now and not muted.isdisjoint(_subjects(alert, report)):
                ending = "muted"
            ended.append(replace(alert, ending=ending, ended_at=report.evaluated_at))
        self._firing[report.name], self._restored[report.name] = now, undecided
        return begun, ended

    def keep_only(self, deployments: Container[str], now: float) -> list[Notification]:
        """Ends the alerts of all other deployments."""
        return [
            replace(alert, ending="removed", ended_at=now)
            for table in (self._firing, self._restored)
            for name in list(table)
            if name not in deployments
            for alert in table.pop(name).values()
        ]

    def _undecided(
        self, report: DeploymentReport, known: set[PageSubject]
    ) -> dict[PageSubject, Notification]:
        first = self._first_judged.setdefault(report.name, report.evaluated_at)
        settling = report.evaluated_at - first < SETTLES_AFTER
        decided = known | {subject(finding) for finding in report.resolved}
        pending = {subject(f) for f in report.findings if f.state == "pending"}
        return {
            key: alert
            for key, alert in self._restored[report.name].items()
            if key not in decided and (settling or key in pending)
        }


def _subjects(alert: Notification, report: DeploymentReport) -> list[PageSubject]:
    page = alert.page
    lead = (finding for finding in report.findings if finding.id == page.lead)
    return [subject(finding) for finding in (page.finding, *lead, *page.effects)]
