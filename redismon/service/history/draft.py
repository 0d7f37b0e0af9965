"""The record of one open incident, as it grows."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from redismon.facts.events import CHANGES_MATTER_FOR, Event, EventKind, notable
from redismon.report.changes import firing_in, transitions
from redismon.report.history import (
    Advice,
    IncidentEnding,
    IncidentRecord,
    LinkPoint,
    LinkSeries,
    PastFinding,
    Peak,
)
from redismon.report.result import DeploymentReport, Finding, LinkReport, Page, Severity
from redismon.service.history import keeping
from redismon.service.history.keeping import badness, optional_text, past_finding, supersedes, text
from redismon.service.history.series import Track, point_of

LEAD_IN = 120.0  # events and figures are kept from this long before it began
_FAILOVER = (EventKind.PROMOTED, EventKind.DEMOTED)

LinkKey = tuple[str, str]
LinkReports = dict[LinkKey, LinkReport]
PastPoints = Callable[[LinkReport], list[LinkPoint]]


class Draft:
    def __init__(self, page: Page, now: float) -> None:
        head, summary = page.finding, text(page.finding.summary)
        self._page, self._seen_at = page, now
        self.head = IncidentRecord(
            id=head.id,
            deployment=text(head.deployment),
            rule=head.rule,
            node=optional_text(head.node),
            replica=optional_text(head.replica),
            severity=page.severity,
            peak=Peak((-1, 0, 0), summary, summary),
            started_at=head.started_at,
            opened_at=now,
            seen_at=now,
        )
        self.stored_at = float("-inf")
        self._has_news = True
        self._members: dict[str, Finding] = {}
        self._findings: dict[str, PastFinding] = {}
        self._losses: dict[str, PastFinding] = {}
        self._advice: dict[tuple[str, ...], Advice] = {}
        self._events: dict[Event, None] = {}
        self._tracks: dict[LinkKey, Track] = {}
        self._named: set[str] = set()  # the nodes that its findings are about
        self._near: set[str] = set()  # and those linked to them
        self._is_shortened = False

    def note(
        self,
        page: Page,
        members: Sequence[Finding],
        report: DeploymentReport,
        happened: Sequence[Event],
        links: LinkReports,
        past: PastPoints,
    ) -> bool:
        """Whether there is news that should not wait to be stored."""
        self._page, self._seen_at = page, report.evaluated_at
        have_joined = self._note_findings(members)
        self._note_page(page, members)
        if have_joined or happened:
            self._widen(members, links, past)
        self._note_events(notable(report.events) if have_joined else happened)
        if self._near:
            self._note_losses(report)
        for key, track in self._tracks.items():
            link = links.get(key)
            track.add(point_of(link, self._seen_at) if link else LinkPoint(self._seen_at))
        has_news, self._has_news = self._has_news, False
        return has_news

    def _note_findings(self, members: Sequence[Finding]) -> bool:
        before, self._members = self._members, {each.id: each for each in members}
        have_joined = False
        for what, key, _ in transitions(before, self._members):
            have_joined |= what == "fired"
            if what == "resolved" and key in self._findings:
                self._findings[key] = replace(self._findings[key], ended_at=self._seen_at)
                self._has_news = True
        for finding in members:
            self._keep(finding, self._findings)
        return have_joined

    def _keep(self, finding: Finding, kept: dict[str, PastFinding]) -> None:
        old = kept.get(finding.id)
        if old is None and len(kept) >= keeping.MOST_FINDINGS:
            self._is_shortened = True
        elif old is None or (finding.standing == "current" and supersedes(finding, old)):
            kept[finding.id], self._has_news = past_finding(finding), True
        elif old.ended_at or (finding.caused_by and not old.caused_by):
            cause = old.caused_by or finding.caused_by
            kept[finding.id], self._has_news = replace(old, ended_at=None, caused_by=cause), True

    def _note_page(self, page: Page, members: Sequence[Finding]) -> None:
        said, now = page.finding, self._seen_at
        if page.severity is Severity.CRITICAL and self.head.critical_at is None:
            self.head = replace(self.head, severity=page.severity, critical_at=now)
            self._has_news = True
        lead = next((each for each in members if each.id == page.lead), None)
        has_a_peak = self.head.peak.lead is not None
        if lead is None or (has_a_peak and lead.standing != "current"):
            return  # it only says that the fault has ended, or cannot be confirmed
        weight = (*max(map(badness, members)), len(members))
        cause = " ".join(filter(None, (page.shared_cause, lead.summary)))
        weight = weight if lead.standing == "current" else (-1, 0, 1)  # any real account wins
        peak = Peak(weight, text(said.summary), text(cause), lead.id)
        if keeping.higher_peak(self.head.peak, peak) is peak:
            self.head = replace(self.head, peak=peak)
            if lead.id in self._findings and badness(lead) >= badness(self._findings[lead.id]):
                self._findings[lead.id] = past_finding(lead)  # so that its evidence is the cause's
            self._has_news = True
        if said.advice and (gist := keeping.gist(said.advice)) not in self._advice:
            self._advice[gist] = self._present()
            if len(self._advice) > keeping.MOST_ADVICE:
                kept = keeping.both_ends(list(self._advice.items()), keeping.MOST_ADVICE)
                self._advice, self._is_shortened = dict(kept), True
            self._has_news = True

    def _present(self) -> Advice:
        said = self._page.finding
        lines = said.advice[: keeping.LONGEST_LIST]
        return Advice(self._seen_at, text(said.summary), tuple(map(text, lines)))

    def _widen(self, members: Sequence[Finding], links: LinkReports, past: PastPoints) -> None:
        """A finding about a link is charted by that link; one about a node, by all of its links."""
        own = {(each.node or "", each.replica) for each in members if each.replica}
        nodes = {each.node for each in members if each.node and not each.replica}
        nodes |= {each.loss.old_master for each in members if each.loss}
        self._named |= nodes.union(*own)
        around = [key for key in links if not self._named.isdisjoint(key)]
        self._near |= self._named.union(*around)
        since = self.head.started_at - LEAD_IN
        for key in sorted(around, key=lambda key: key not in own):
            is_concerned = key in own or not nodes.isdisjoint(key)
            if is_concerned and key not in self._tracks and len(self._tracks) < keeping.MOST_LINKS:
                self._tracks[key] = Track(p for p in past(links[key]) if p.time >= since)

    def _note_events(self, events: Sequence[Event]) -> None:
        for event in events:
            is_a_change = event.kind is EventKind.SETTING_CHANGED
            since = self.head.started_at - (CHANGES_MATTER_FOR if is_a_change else LEAD_IN)
            is_near = event.node in self._near or event.replica in self._near
            # A Sentinel has no links by which to tell what is near it.
            is_of_all = not event.node or event.kind in _FAILOVER or not self._tracks
            if event.time >= since and (is_near or is_of_all):
                self._events[keeping.storable(event)] = None
                self._has_news = True
        if len(self._events) > keeping.MOST_EVENTS:
            in_order = sorted(self._events, key=lambda event: event.time)
            self._events = dict.fromkeys(keeping.both_ends(in_order, keeping.MOST_EVENTS))
            self._is_shortened = True

    def _note_losses(self, report: DeploymentReport) -> None:
        """Lost writes are an incident of their own, and belong in the story of the failover too."""
        for finding in firing_in(report).values():
            if finding.loss:
                is_near = finding.node in self._near or finding.loss.old_master in self._near
                is_since = finding.started_at >= self.head.started_at - LEAD_IN
                if finding.id in self._members or (is_near and is_since):
                    self._keep(finding, self._losses)

    def ending(self, report: DeploymentReport) -> IncidentEnding:
        is_planned = any(f.maintenance and f.id in self._members for f in report.findings)
        return "maintenance" if is_planned else "resolved"

    def close(self, report: DeploymentReport, happened: Sequence[Event]) -> IncidentRecord:
        self._note_events(happened)
        self._note_losses(report)
        return keeping.ended(self.record(), report.evaluated_at, self.ending(report))

    def record(self) -> IncidentRecord:
        return replace(
            self.head,
            seen_at=self._seen_at,
            present=self._present(),
            findings=tuple(self._findings.values()),
            losses=tuple(self._losses.values()),
            advice=tuple(self._advice.values()),
            events=tuple(sorted(self._events, key=lambda event: event.time)),
            series=tuple(
                LinkSeries(text(upstream), text(replica), track.points())
                for (upstream, replica), track in self._tracks.items()
            ),
            is_shortened=self._is_shortened,
        )
