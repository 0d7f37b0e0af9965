"""Makes a review, a slice at a time, so that it holds up no poll."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from redismon.collect.monitor import Monitor
from redismon.engine.core import Core
from redismon.engine.selection import hosts_of
from redismon.facts.failovers import Failover
from redismon.facts.text import printable
from redismon.report.history import HistoryUnavailable, IncidentSummary, PastFinding
from redismon.report.review import DeploymentReview, Fix, Review, to_the_second
from redismon.report.summaries import FleetSummary, PeriodSummary
from redismon.report.units import on_calendar, plural
from redismon.rules.review.delivered import Past, review_of
from redismon.rules.review.machines import Placement
from redismon.service.history.archive import Archive
from redismon.service.history.hours import Hours
from redismon.slicing import in_slices
from redismon.storage.history_summaries import Totals
from redismon.storage.history_tables import DamagedRecord, HistoryTables

WORKS_AT_A_TIME = 0.01  # a pass of a busy loop is long, so smaller slices make a review slow
MOST_LOSSES_READ = 200  # whole records, for their causes


class _Stored(NamedTuple):
    rows: Sequence[FleetSummary] = ()
    failovers: Sequence[tuple[str, Failover]] = ()
    losses: Sequence[IncidentSummary] = ()
    loss_findings: Mapping[str, Sequence[PastFinding]] = {}  # by deployment


class Reviewer:
    def __init__(self, monitor: Monitor, archive: Archive, hours: Hours) -> None:
        self._monitor, self._archive, self._hours = monitor, archive, hours
        self._one_at_a_time = asyncio.Lock()

    def deployments(self) -> Collection[str]:
        return self._monitor.snapshots().keys()

    async def review(self, deployments: Sequence[str], since: float) -> Review:
        async with self._one_at_a_time:
            now, since = time.time(), on_calendar(since)
            stored, warnings = await self._read(since)
            totals = Totals()
            await _in_slices(totals.add(stored.rows))
            if totals.damaged:
                warnings.append(f"it leaves out {plural(totals.damaged, 'damaged summary record')}")
            # The figures are of whole hours, so the first may have begun before the period.
            began = min([since, *(row.began for row in stored.rows)])
            reviews: list[DeploymentReview] = []
            fixes: list[Fix] = []
            await _in_slices(self._each(deployments, stored, totals, (began, now), reviews, fixes))
            if self._monitor.stalled:
                warnings.append("polling has stalled, so limits and survival may be out of date")
            return Review(
                since=to_the_second(since),
                until=to_the_second(now),
                deployments=tuple(reviews),
                fixes=tuple(sorted(fixes, key=lambda fix: fix.place)),
                warnings=tuple(warnings),
            )

    async def _read(self, since: float) -> tuple[_Stored, list[str]]:
        """With what still waits for the disk, which is newer."""

        def read(tables: HistoryTables) -> _Stored:
            rows, failovers = tables.summaries.since(since), tables.failovers.since(since)
            losses = tables.incidents_of("writes_lost", since)
            findings: dict[str, list[PastFinding]] = defaultdict(list)
            for each in losses[-MOST_LOSSES_READ:]:
                with suppress(DamagedRecord):
                    record = tables.get(each.id)
                    findings[each.deployment] += record.losses if record else ()
            return _Stored(rows, failovers, losses, findings)

        hours = [*self._archive.waiting_hours(), self._hours.present()]
        waiting = self._archive.waiting_failovers()
        try:
            stored, warnings = await self._archive.read(read), []
        except HistoryUnavailable as error:
            stored, warnings = _Stored(), [f"{error}; this review has only what is in memory"]
        rows = {row.began: row for row in (*stored.rows, *hours) if row.ended > since}
        failovers = {(name, each.id): (name, each) for name, each in (*stored.failovers, *waiting)}
        recent = [(name, each) for name, each in failovers.values() if each.at >= since]
        return stored._replace(rows=[*rows.values()], failovers=recent), warnings

    def _each(
        self,
        deployments: Sequence[str],
        stored: _Stored,
        totals: Totals,
        period: tuple[float, float],
        reviews: list[DeploymentReview],
        fixes: list[Fix],
    ) -> Iterator[None]:
        failovers: dict[str, list[Failover]] = defaultdict(list)
        for name, failover in sorted(stored.failovers, key=lambda each: each[1].at):
            failovers[name].append(failover)
        losses: dict[str, list[IncidentSummary]] = defaultdict(list)
        for incident in stored.losses:
            losses[incident.deployment].append(incident)
        for deployment in deployments:
            if core := self._monitor.core(deployment):  # unless a reload has just removed it
                report, name = self._monitor.evaluated_report(deployment), printable(deployment)
                summary = totals.summaries.get(name) or PeriodSummary()
                lost = losses[name], stored.loss_findings.get(name, ())
                past = Past(*period, summary, failovers[name], *lost)
                review, found = yield from review_of(
                    report, core.snapshot, placements_of(core), past, core.deployment.rules
                )
                reviews.append(review)
                fixes += found
                yield


def placements_of(core: Core) -> dict[str, Placement]:
    listed = core.deployment.target_machines.items()
    # Behind a proxy or a shared name, the server may be on another machine than the target.
    machines = {
        node.address: name
        for address, name in listed
        if (node := core.find(address)) and not node.own_address
    }
    return {
        node.address: Placement(hosts_of(core, node), machines.get(node.address))
        for node in core.snapshot.members
    }


async def _in_slices(steps: Iterator[None]) -> None:
    async for _ in in_slices(steps, WORKS_AT_A_TIME):
        pass
