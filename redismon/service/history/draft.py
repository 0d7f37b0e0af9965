"""The record of one open incident, as it grows."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from redismon.facts.events import CHANGES_MATTER_FOR, Event, EventKind, notable
from redismon.facts.failovers import Failover
from redismon.report.changes import firing_in
from redismon.report.failovers import LEEWAY, failovers_of
from redismon.report.history import (
    Advice,
    Gap,
    IncidentEnding,
    IncidentRecord,
    LinkPoint,
    LinkSeries,
    PastFinding,
    Peak,
)
from redismon.report.result import DeploymentReport, Finding, LinkReport, Page, Severity
from redismon.rules import split_brain
from redismon.service.history import keeping
from redismon.service.history.keeping import badness, optional_text, past_finding, supersedes, text
from redismon.service.history.series import Track, point_of

LEAD_IN = 120.0  # events and figures are kept from this long before it began
SHORTEST_GAP = 5.0  # a late poll or two are no gap
LOSS_FOLLOWS_WITHIN = 60.0

LinkKey = tuple[str, str]
LinkReports = dict[LinkKey, LinkReport]
PastPoints = Callable[[LinkReport], list[LinkPoint]]


class Draft:
    def __init__(self, page: Page, now: float, gaps: Sequence[Gap] = ()) -> None:
        """`gaps` are the latest times when redismon was stopped."""
        head, summary = page.finding, text(page.finding.lasting())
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
        self._latest: dict[str, Finding] = {}  # what each has said since it last had news
        self._changed_at: dict[str, float] = {}
        self._losses: dict[str, PastFinding] = {}
        self._failovers: dict[str, Failover] = {}
        self._gaps = [each for each in gaps if each.end > head.started_at - LEAD_IN]
        self._unread_since: float | None = None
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
        self._note_gaps(members, report)
        self._page, self._seen_at = page, report.evaluated_at
        have_joined = self._note_findings(members)
        have_joined |= self._note_failovers(page.for_each_node(members), report)
        self._note_page(page, members)
        if have_joined or happened:
            near = len(self._near)
            self._widen(members, links, past)
            rivals = ((each.old_master, each.new_master) for each in report.past_failovers)
            self._near.update(*(both for both in rivals if not self._named.isdisjoint(both)))
            have_joined |= len(self._near) > near  # their earlier events belong to it too
        self._note_events(notable(report.events) if have_joined else happened)
        self._note_losses(report)
        for key, track in self._tracks.items():
            link = links.get(key)
            track.add(point_of(link, self._seen_at) if link else LinkPoint(self._seen_at))
        has_news, self._has_news = self._has_news, False
        return has_news

    def _note_gaps(self, members: Sequence[Finding], report: DeploymentReport) -> None:
        now, standings = report.evaluated_at, {each.standing for each in members}
        is_unchecked = "unconfirmed" in standings and "current" not in standings
        # A rule may also wait while every node can be read, such as for a sync to end.
        is_unread = is_unchecked and any(each.info is None for each in report.nodes)
        stopped_at = now - report.unwatched_for
        if self._unread_since and (report.unwatched_for or not is_unread):
            self._gaps.append(Gap(self._unread_since, stopped_at, "unreadable"))
            self._unread_since = None
        if report.unwatched_for:
            self._gaps.append(Gap(stopped_at, now))
        elif is_unread and not self._unread_since:
            last_seen = max(each.seen_at or now for each in members)
            self._unread_since = max(last_seen, self.head.opened_at)
        if len(self._gaps) > 2 * keeping.MOST_GAPS:
            self._gaps = list(keeping.apart(self._gaps))

    def _note_findings(self, members: Sequence[Finding]) -> bool:
        """Whether any is new."""
        before, self._members = self._members, {each.id: each for each in members}
        for name in before.keys() & self._findings.keys():
            present = self._members.get(name)
            is_still_unconfirmed = present is not None and present.standing == "unconfirmed"
            if before[name].standing == "unconfirmed" and not is_still_unconfirmed:
                self._count_the_wait(before[name])
        for name in (before.keys() - self._members.keys()) & self._findings.keys():
            self._take_latest(name)
            self._findings[name] = keeping.over(self._findings[name], self._seen_at)
            self._has_news = True
        for finding in members:
            name = finding.id
            if name not in self._findings and len(self._findings) >= keeping.MOST_FINDINGS:
                self._is_shortened = True
            elif name not in before or _has_changed(before[name], finding):
                self._note_change(finding)
            elif finding.standing == "current":
                if finding.size < before[name].size:
                    self._take_latest(name)  # it has passed a peak
                self._latest[name] = finding
        return not self._members.keys() <= before.keys()

    def _count_the_wait(self, finding: Finding) -> None:
        """A link stays down while its replica is dead, although the replica cannot say so."""
        since = max([finding.seen_at or self._seen_at, *(gap.end for gap in self._gaps)])
        was_watched = self._unread_since is None and since < self._seen_at
        if finding.replica and was_watched:
            kept = self._findings[finding.id]
            self._findings[finding.id] = keeping.prolonged(kept, self._seen_at - since)

    def _note_change(self, finding: Finding) -> None:
        self._take_latest(finding.id)
        self._changed_at[finding.id] = self._seen_at
        old = self._findings.get(finding.id)
        kept = keeping.merged(old, past_finding(finding))
        if finding.standing == "held":
            kept = keeping.over(kept, (old and old.ended_at) or self._seen_at)
        self._findings[finding.id] = kept
        self._has_news = True

    def _take_latest(self, name: str) -> None:
        if (latest := self._latest.pop(name, None)) is not None:
            changed_at = self._changed_at[name]
            is_typical = self._seen_at - changed_at > changed_at - latest.started_at
            kept = keeping.merged(self._findings[name], past_finding(latest), is_typical)
            self._findings[name] = kept

    def _note_failovers(self, members: Sequence[Finding], report: DeploymentReport) -> bool:
        """Whether any is new. A promotion ends the findings about its link, so those count too."""
        if not report.past_failovers:
            return False
        just_ended = (each for each in report.resolved if each.id in self._findings)
        own = failovers_of([*members, *just_ended], report.past_failovers)
        known = len(self._failovers)
        for failover in report.past_failovers:
            kept = self._failovers.get(failover.id)
            has_room = len(self._failovers) < keeping.MOST_FINDINGS
            if kept != failover and (kept or (has_room and failover in own)):
                self._failovers[failover.id] = failover
                self._has_news |= failover.outage is None or failover.outage.is_over
        return len(self._failovers) > known

    def _note_page(self, page: Page, members: Sequence[Finding]) -> None:
        said, now = page.finding, self._seen_at
        if page.severity is Severity.CRITICAL and self.head.critical_at is None:
            self.head = replace(self.head, severity=page.severity, critical_at=now)
            self._has_news = True
        lead = next((each for each in members if each.id == page.lead), None)
        has_a_peak = self.head.peak.lead is not None
        if lead is None or (has_a_peak and lead.standing != "current"):
            return  # it only says that the fault has ended, or cannot be confirmed
        # Findings that are only held lend no weight to what is left at the end.
        present = [each for each in members if each.standing == "current"] or [lead]
        weight = (*max(map(badness, present)), len(present))
        cause = " ".join(filter(None, (page.shared_cause, lead.lasting())))
        weight = weight if lead.standing == "current" else (-1, 0, 1)  # any real account wins
        summary = said.lasting().removesuffix(page.failover).rstrip()
        peak = Peak(weight, text(summary), text(cause), lead.id)
        if keeping.higher_peak(self.head.peak, peak) is peak:
            quoted = (each for each in members if each is lead or each.lasting() in summary)
            quotes = tuple((each.id, text(each.lasting())) for each in quoted)
            self.head = replace(self.head, peak=replace(peak, quotes=quotes))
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
        own |= {(each.old_master, each.new_master) for each in self._failovers.values()}
        self._named |= nodes.union(*own)
        around = [key for key in links if not self._named.isdisjoint(key)]
        self._near |= self._named.union(*around)
        since = self.head.started_at - LEAD_IN
        for key in sorted(around, key=lambda key: key not in own):
            is_concerned = key in own or not nodes.isdisjoint(key)
            if is_concerned and key not in self._tracks and len(self._tracks) < keeping.MOST_LINKS:
                self._tracks[key] = Track(p for p in past(links[key]) if p.time >= since)

    def _note_events(self, events: Sequence[Event]) -> None:
        began = min([self.head.started_at, *(e.began_at for e in self._failovers.values())])
        for event in events:
            is_a_change = event.kind is EventKind.SETTING_CHANGED
            since = began - (CHANGES_MATTER_FOR if is_a_change else LEAD_IN)
            is_near = event.node in self._near or event.replica in self._near
            # A Sentinel has no links by which to tell what is near it.
            is_of_all = not event.node or not self._tracks
            if event.time >= since and (is_near or is_of_all):
                self._events[keeping.storable(event)] = None
                self._has_news = True
        if len(self._events) > keeping.MOST_EVENTS:
            in_order = sorted(self._events, key=lambda event: event.time)
            self._events = dict.fromkeys(keeping.both_ends(in_order, keeping.MOST_EVENTS))
            self._is_shortened = True

    def _note_losses(self, report: DeploymentReport) -> None:
        """Lost writes page by themselves, and also belong to the incident that caused them."""
        for finding in firing_in(report).values():
            if finding.loss and (finding.id in self._members or self._has_caused(finding)):
                old = self._losses.get(finding.id)
                if old is None or (finding.standing == "current" and supersedes(finding, old)):
                    self._losses[finding.id], self._has_news = past_finding(finding), True

    def _has_caused(self, found: Finding) -> bool:
        """It is about the stop of the master that had the writes, or about its split brain."""
        old_master = found.loss.old_master if found.loss else None
        was_replaced = any(each.old_master == old_master for each in self._failovers.values())
        if was_replaced and found.node == old_master:
            return False  # they were lost when it was made the master again
        return any(
            each.started_at - LEEWAY <= found.started_at
            and found.started_at <= (each.ended_at or found.started_at) + LOSS_FOLLOWS_WITHIN
            for each in self._findings.values()
            if (keeping.stops_a_node(each) and each.node == old_master)
            or (each.rule == split_brain.RULE.id and each.node in (old_master, found.node))
        )

    def ending(self, report: DeploymentReport) -> IncidentEnding:
        is_planned = any(f.maintenance and f.id in self._members for f in report.findings)
        return "maintenance" if is_planned else "resolved"

    def close(self, report: DeploymentReport, happened: Sequence[Event]) -> IncidentRecord:
        self._note_gaps((), report)
        self._note_failovers((), report)
        self._note_events(happened)
        self._note_losses(report)
        return keeping.ended(self.record(), report.evaluated_at, self.ending(report))

    def record(self) -> IncidentRecord:
        for name in list(self._latest):
            self._take_latest(name)
        unread = (
            [Gap(self._unread_since, self._seen_at, "unreadable")] if self._unread_since else []
        )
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
            failovers=tuple(self._failovers.values()),
            gaps=keeping.apart(
                e for e in (*self._gaps, *unread) if e.end - e.start >= SHORTEST_GAP
            ),
            is_shortened=self._is_shortened,
        )


def _has_changed(old: Finding, new: Finding) -> bool:
    """In more than its figures, which move all the time."""
    was, now = ((badness(each), each.standing, each.loss, each.caused_by) for each in (old, new))
    if new.size:  # its words move with its figures, and its largest account is kept anyway
        return was != now or not keeping.say_the_same(old.summary, new.summary)
    return was != now or keeping.gist([old.summary]) != keeping.gist([new.summary])
