"""The pages that fire, and how each one ends."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from redismon.config.schema import Discovery
from redismon.notify.notification import Notification, PageEnding, by_identity, counterpart, subject
from redismon.report.result import DeploymentReport

# A daemon that has lost its state must see a page's nodes this long to find the fault again.
SETTLES_AFTER = 60.0
LONGEST_STEP = 15.0  # between two reports; more is a pause or a step of the clock


@dataclass
class _Unconfirmed:
    """A page from before a restart, of which no report has yet said anything."""

    checked_at: float | None = None
    watched_for: float = 0.0
    looked_well_for: float = 0.0

    def has_ended(self, alert: Notification, report: DeploymentReport, forget_after: float) -> bool:
        since = report.evaluated_at if self.checked_at is None else self.checked_at
        step = min(max(report.evaluated_at - since, 0.0), LONGEST_STEP)
        self.checked_at = report.evaluated_at
        pending = (subject(f) for f in report.findings if f.state == "pending")
        if subject(alert.page.finding) in pending:
            self.looked_well_for = 0.0
            return False
        self.watched_for += step
        self.looked_well_for = self.looked_well_for + step if _is_in_sight(alert, report) else 0.0
        return self.looked_well_for >= SETTLES_AFTER or self.watched_for >= forget_after


class Board:
    def __init__(self, restored: Iterable[Notification] = ()) -> None:
        self._firing: dict[str, dict[str, Notification]] = {}  # by deployment, then fingerprint
        self._unconfirmed: dict[str, _Unconfirmed] = {}  # by fingerprint
        for alert in restored:
            self._firing.setdefault(alert.page.finding.deployment, {})[alert.fingerprint] = alert
            self._unconfirmed[alert.fingerprint] = _Unconfirmed()

    def firing(self) -> Iterator[Notification]:
        return (alert for alerts in self._firing.values() for alert in alerts.values())

    def in_doubt(self) -> set[str]:
        """The fingerprints of pages from before a restart that may have ended meanwhile."""
        return {k for k, each in self._unconfirmed.items() if each.watched_for < SETTLES_AFTER}

    def note(
        self, report: DeploymentReport, forget_after: float = Discovery().forget_lost_after
    ) -> tuple[list[Notification], list[Notification]]:
        """The alerts that have begun or have a new topic, and those that have ended.

        `forget_after` is how long a node that has vanished is remembered.
        """
        before = self._firing.get(report.name, {})
        if not (report.pages or before):
            return [], []
        earlier = by_identity(before.values())
        alerts = [
            Notification.of(page, report.labels, earlier.get(subject(page.finding, page.repeat)))
            for page in report.pages
        ]
        now, successors = {alert.fingerprint: alert for alert in alerts}, by_identity(alerts)
        ended = []
        for key, alert in before.items():
            doubt = self._unconfirmed.pop(key, None)
            if key in now:
                continue
            ending = "replaced" if counterpart(alert, successors) else _stated_ending(alert, report)
            if ending is None and doubt and not doubt.has_ended(alert, report, forget_after):
                now[key], self._unconfirmed[key] = alert, doubt
            else:
                ending = ending or "resolved"
                ended.append(replace(alert, ending=ending, ended_at=report.evaluated_at))
        self._firing[report.name] = now
        return [alert for alert in alerts if _is_news(alert, before.get(alert.fingerprint))], ended

    def keep_only(self, deployments: Container[str], now: float) -> list[Notification]:
        """Ends the alerts of all other deployments."""
        gone = [name for name in self._firing if name not in deployments]
        alerts = [alert for name in gone for alert in self._firing.pop(name).values()]
        for alert in alerts:
            self._unconfirmed.pop(alert.fingerprint, None)
        return [replace(alert, ending="removed", ended_at=now) for alert in alerts]


def _is_news(alert: Notification, earlier: Notification | None) -> bool:
    return earlier is None or not alert.page.topics <= earlier.page.topics


def _stated_ending(alert: Notification, report: DeploymentReport) -> PageEnding | None:
    """What the report says has become of a page that it does not list."""
    page = alert.page
    lead = (finding for finding in report.findings if finding.id == page.lead)
    members = {subject(finding) for finding in (page.finding, *lead, *page.effects)}
    if any(f.maintenance and subject(f) in members for f in report.findings):
        return "muted"
    if any(f.incident and subject(f) == subject(page.finding) for f in report.findings):
        return "folded"
    if any(subject(f) in members or f.incident == page.finding.id for f in report.resolved):
        return "resolved"
    return None


def _is_in_sight(alert: Notification, report: DeploymentReport) -> bool:
    """Whether the rules can see the nodes that the page names."""
    seen = {None, *(node.address for node in report.nodes if node.answers)}
    seen.update(link.replica for link in report.links if link.state == "online")
    return {alert.page.finding.node, alert.page.finding.replica} <= seen
