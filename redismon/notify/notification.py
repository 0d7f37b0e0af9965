"""A page as receivers know it: labels that identify it, and annotations that describe it."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from redismon.config.links import incident_url, runbook_url
from redismon.facts.text import printable
from redismon.output.json_report import timestamp
from redismon.output.metric_table import page_labels
from redismon.output.wording import at_most, describe_evidence, subject_of
from redismon.report.result import Finding, Page
from redismon.rules.registry import RULES

EFFECTS_LISTED = 20

# `folded`: another incident now stands for it. `replaced`: its severity or other labels changed.
# `muted`: maintenance covers it. `removed`: its deployment left the configuration.
PageEnding = Literal["resolved", "folded", "replaced", "muted", "removed"]
PageSubject = tuple[str, str, str | None, str | None, int]
PageIdentity = PageSubject | tuple[str, str]  # or a deployment and the id of its incident

# Receivers call every ending "resolved", so the summary says when the fault has not ended.
_STILL_WRONG = {
    "replaced": "Not resolved: a newer alert about the same incident replaces this one.",
    "folded": "Not resolved: the alert about its cause replaces this one.",
    "muted": "Not resolved: a maintenance window now covers it.",
    "removed": "Its deployment is no longer monitored.",
}
_HOW_IT_ENDED = {"muted": "a maintenance window covered it", "removed": "its monitoring ended"}


class Notification(Struct, frozen=True):
    page: Page
    labels: Mapping[str, str]
    fingerprint: str
    ending: PageEnding | None = None
    ended_at: float | None = None  # Unix time
    account: str = ""  # its last summary of the fault itself; during a recovery, the page has none
    # If it stands for pages that ended before delivery: how many, and how the last one ended.
    times_missed: int = 0
    missed_ending: PageEnding | None = None

    @classmethod
    def of(
        cls, page: Page, own: Mapping[str, str], earlier: "Notification | None" = None
    ) -> "Notification":
        labels = {"alertname": page.finding.alertname}
        labels |= {k: v for k, v in page_labels(page, own).items() if v}
        key = earlier.fingerprint if earlier and earlier.labels == labels else fingerprint(labels)
        account = page.finding.lasting()
        if earlier and (page.lead is None or page.finding.standing != "current"):
            account = earlier.account
            if page.failover:  # the promotion may have come only with the fault's end
                account = f"{account.removesuffix(earlier.page.failover).rstrip()} {page.failover}"
        return cls(page, labels, key, account=account)

    def as_missed(self, times: int = 1) -> "Notification":
        """A firing alert that tells of this ended one.

        Its extra label keeps it apart from a return of the fault, here or at the other daemon.
        """
        finding, how = self.page.finding, _HOW_IT_ENDED.get(self.ending or "", "it ended")
        summary = (
            f"Already ended: {finding.rule} on {subject_of(finding, with_deployment=True)} began "
            f"at {timestamp(finding.started_at)}, and {how} at {timestamp(self.ended_at or 0)}, "
            "before this alert could be delivered. "
            + (f"It happened {times:,} times; this was the last. " if times > 1 else "")
            + f"The last report was: {self.account or finding.summary}"
        )
        # Its advice was for a fault that is gone, and could do harm now.
        page = replace(self.page, finding=replace(finding, summary=summary, advice=()))
        labels = {**self.labels, "already_ended": "true"}
        key = fingerprint(labels)
        return Notification(page, labels, key, times_missed=times, missed_ending=self.ending)

    def says_as(self, other: "Notification") -> bool:
        """Whether both are the same news, whatever the deployment's own labels."""
        return self._news == other._news

    @property
    def _news(self) -> object:
        return self.incident, self.subject, self.page.severity, self.times_missed

    @property
    def subject(self) -> PageSubject:
        return subject(self.page.finding, self.page.repeat)

    @property
    def incident(self) -> tuple[str, str]:
        finding = self.page.finding
        return finding.deployment, finding.incident or finding.id

    def link(self, base_url: str | None) -> str:
        if base_url is None or self.page.finding.incident is None:
            return f"{base_url}/" if base_url else ""
        return incident_url(base_url, self.page.finding.incident)

    def annotations(self, base_url: str | None = None) -> dict[str, str]:
        finding = self.page.finding
        effects = [f"{effect.alertname} {subject_of(effect)}" for effect in self.page.effects]
        caveat = _STILL_WRONG.get(self.ending or "")
        summary = finding.summary
        if self.ending == "resolved" and finding.standing != "current":
            said = self.account if self.account != summary else ""
            # An alert that cannot be checked resolves when its node or its link is gone.
            ended = "The fault has ended." if finding.standing == "held" else "The alert has ended."
            summary = ended + (f" The last report was: {said}" if said else "")
        lines: dict[str, list[str]] = {
            "summary": [f"{caveat} {summary}" if caveat else summary],
            "standing": [] if self.ending or finding.standing == "current" else [finding.standing],
            "evidence": describe_evidence(finding.evidence),
            "advice": list(finding.advice),
            "effects": at_most(effects, EFFECTS_LISTED),
            "runbook": [runbook_url(base_url, finding.rule)] if finding.rule in RULES else [],
            "incident": [self.link(base_url)] if base_url and finding.incident else [],
        }
        return {name: "\n".join(map(printable, each)) for name, each in lines.items() if each}


class Batch(NamedTuple):
    """What one request tells a receiver."""

    firing: list[Notification]
    ended: list[Notification]


def subject(finding: Finding, repeat: int = 0) -> PageSubject:
    """What an alert is about. Worse news can change it while the incident stays the same."""
    return finding.deployment, finding.rule, finding.node, finding.replica, repeat


def by_identity(alerts: Iterable[Notification]) -> dict[PageIdentity, Notification]:
    return {key: alert for alert in alerts for key in (alert.incident, alert.subject)}


def counterpart(
    alert: Notification, others: Mapping[PageIdentity, Notification]
) -> Notification | None:
    """The alert about the same incident. If its id was lost with the state, the subject tells."""
    return others.get(alert.incident) or others.get(alert.subject)


def fingerprint(labels: Mapping[str, str]) -> str:
    """The one that Alertmanager gives these labels: 64-bit FNV-1a."""
    value = 0xCBF29CE484222325
    for name in sorted(labels):
        for byte in b"%s\xff%s\xff" % (name.encode(), labels[name].encode()):
            value = (value ^ byte) * 0x100000001B3 % 2**64
    return f"{value:016x}"
