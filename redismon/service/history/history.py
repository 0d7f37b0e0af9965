"""Follows each deployment's incidents and events, and answers questions about them."""

import heapq
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from redismon.facts.events import Event, EventKind
from redismon.output.trends import Trends
from redismon.report.history import (
    RECENT_INCIDENTS,
    Gap,
    HistoryUnavailable,
    IncidentRecord,
    IncidentSummary,
    LinkPoint,
    PastEvent,
    Query,
)
from redismon.report.result import DeploymentReport, Finding, LinkReport
from redismon.service.history import keeping
from redismon.service.history.archive import Archive
from redismon.service.history.draft import LEAD_IN, Draft, LinkKey
from redismon.service.history.related import are_related, around
from redismon.service.history.series import recent_points

STORE_EVERY = 15.0  # an open incident whose figures alone have changed
# After a crash, a gap begins at the last write. That matters only to an incident that is short.
SHORT_INCIDENT = 600.0
STORE_SHORT_EVERY = 2.5  # and a second more for each open incident, so that many cost no more


@dataclass(slots=True)
class _Followed:
    report: DeploymentReport
    drafts: dict[str, Draft] = field(default_factory=dict)
    gaps: list[Gap] = field(default_factory=list)  # the latest time when redismon was stopped
    # A promotion ends a link, and the lag that it had explains the writes that were lost.
    promoted: dict[LinkKey, tuple[LinkReport, list[LinkPoint]]] = field(default_factory=dict)


class IncidentHistory:
    def __init__(self, archive: Archive, trends: Trends) -> None:
        self.archive, self._trends = archive, trends
        self._watched: dict[str, _Followed] = {}

    def note(self, report: DeploymentReport, happened: Sequence[Event]) -> None:
        """Call it before the trends see the report. `happened` are the events of this step."""
        watched = self._watched.get(report.name)
        if watched is None:
            watched = self._watched[report.name] = _Followed(report)
        if happened:
            self.archive.add_events(keeping.text(report.name), map(keeping.storable, happened))
            self._note_promotions(watched, happened, report.evaluated_at)
        if report.pages or watched.drafts:
            self._note_incidents(watched, report, happened)
        if report.unwatched_for:
            watched.gaps = [Gap(report.evaluated_at - report.unwatched_for, report.evaluated_at)]
        watched.report = report

    def _note_promotions(self, watched: _Followed, happened: Sequence[Event], now: float) -> None:
        before = watched.report
        successors = {event.node for event in happened if event.kind is EventKind.PROMOTED}
        for link in before.links if successors else ():
            if link.replica in successors:
                points = recent_points(self._trends, link, before.evaluated_at)
                points.append(LinkPoint(now))  # its line ends here
                watched.promoted[link.upstream, link.replica] = link, points

    def _note_incidents(
        self, watched: _Followed, report: DeploymentReport, happened: Sequence[Event]
    ) -> None:
        now, drafts = report.evaluated_at, watched.drafts
        members: dict[str | None, list[Finding]] = defaultdict(list)
        for finding in report.findings:
            members[finding.incident].append(finding)
        promoted = watched.promoted = {
            key: (link, points)
            for key, (link, points) in watched.promoted.items()
            if now - points[-1].time < LEAD_IN
        }
        links = {key: LinkReport(report.name, *key, "unknown") for key in promoted}
        links |= {(link.upstream, link.replica): link for link in report.links}

        def past(link: LinkReport) -> list[LinkPoint]:
            if link.state == "unknown" and (former := promoted.get((link.upstream, link.replica))):
                return former[1]
            return recent_points(self._trends, link, watched.report.evaluated_at)

        pages = {page.finding.id: page for page in report.pages}
        for over in drafts.keys() - pages.keys():
            self.archive.put(drafts.pop(over).close(report, happened))
        sooner = min(STORE_SHORT_EVERY + self.archive.open_count, STORE_EVERY)
        for name, page in pages.items():
            draft = drafts[name] = drafts.get(name) or Draft(page, now, watched.gaps)
            has_news = draft.note(page, members[name], report, happened, links, past)
            is_short = now - draft.head.started_at < SHORT_INCIDENT
            if has_news or abs(now - draft.stored_at) >= (sooner if is_short else STORE_EVERY):
                draft.stored_at = now
                self.archive.put(draft.record())

    def retain(self, deployments: Collection[str]) -> None:
        for name in [name for name in self._watched if name not in deployments]:
            for draft in self._watched.pop(name).drafts.values():
                self.archive.put(keeping.ended(draft.record(), time.time(), "removed"))

    async def close(self) -> None:
        for draft in self._drafts():
            self.archive.put(draft.record())
        await self.archive.close()

    def _drafts(self) -> Iterable[Draft]:
        return (draft for each in self._watched.values() for draft in each.drafts.values())

    def recent(self) -> list[IncidentSummary]:
        return _newest(self.archive.in_memory(), RECENT_INCIDENTS)

    async def incidents(self, query: Query) -> tuple[list[IncidentSummary], str | None]:
        """With the reason, if the list holds only what is in memory."""
        try:
            stored, fault = await self.archive.read(lambda tables: tables.incidents(query)), None
        except HistoryUnavailable as error:
            stored, fault = [], str(error)
        return _newest(
            [*stored, *filter(query.matches, self.archive.in_memory())], query.limit
        ), fault

    async def incident(self, incident_id: str) -> IncidentRecord | None:
        for draft in self._drafts():
            if draft.head.id == incident_id:
                return self.archive.whole(draft.record())
        return await self.archive.get(incident_id)

    async def related(self, record: IncidentRecord) -> list[IncidentRecord]:
        """The other parts of the same failure, oldest first, as far as they can be read now."""
        query, found = around(record), []
        if self.archive.is_ok:
            candidates, _ = await self.incidents(query)
        else:
            candidates = _newest(filter(query.matches, self.archive.in_memory()), query.limit)
        with suppress(HistoryUnavailable):
            for each in candidates:
                if self.archive.is_ok or each.ended_at is None:
                    other = await self.incident(each.id)
                    found += [other] if other and are_related(record, other) else []
        return found[::-1]

    async def events(self, query: Query) -> list[PastEvent]:
        return await self.archive.read(lambda tables: tables.events(query))


def _newest(incidents: Iterable[IncidentSummary], most: int) -> list[IncidentSummary]:
    """Of two with one id, the later one counts."""
    by_id = {each.id: each for each in incidents}
    return heapq.nlargest(most, by_id.values(), key=lambda each: each.place)
