"""Sums up each deployment's present hour, and keeps its failovers.

A quiet deployment is evaluated seldom and a troubled one often, so each evaluation counts for the
time since the one before.
"""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from redismon.engine.core import Core
from redismon.facts.failovers import Failover
from redismon.facts.gauges import ScreenedPeaks
from redismon.facts.text import printable
from redismon.facts.unknown import known
from redismon.report.result import DeploymentReport
from redismon.report.summaries import FleetSummary, NodePeaks, PeriodSummary
from redismon.rules.review.peaks import raise_peaks, raise_to
from redismon.rules.review.safety import Safety, safety_of
from redismon.service.history.archive import Archive
from redismon.snapshot.snapshot import Snapshot
from redismon.storage.history_ages import HOUR
from redismon.storage.history_summaries import pack_summaries

STORE_EVERY = 30.0
STORE_EVERY_IN_TROUBLE = 5.0
_TEXTS = ("id", "old_master", "new_master")


class Hours:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._summaries: dict[str, PeriodSummary] = {}
        self._began = self._ended = self._stored_at = 0.0  # Unix times
        self._before: dict[str, Snapshot] = {}
        self._failovers: dict[str, tuple[Failover, ...]] = {}  # as last reported

    def note(
        self, core: Core, report: DeploymentReport, screened: Mapping[str, ScreenedPeaks]
    ) -> None:
        self._note_failovers(report)
        snapshot, wall = core.snapshot, report.evaluated_at
        before, self._before[report.name] = self._before.get(report.name), snapshot
        is_read = any(node.current or (node.polls and node.is_down) for node in snapshot.servers)
        if before is None or not is_read:
            return
        summary = self._summary_at(printable(report.name), wall)
        lasted = max(
            round(1000 * core.memory.tracked.unwatched.watched(before.now, snapshot.now)), 0
        )
        _note_time(summary, lasted, report, snapshot)
        for node in snapshot.servers:
            if node.current is not None:
                address = printable(node.address)
                if (peaks := summary.nodes.get(address)) is None:
                    peaks = summary.nodes[address] = NodePeaks()
                raise_peaks(peaks, node, before.nodes.get(node.address), wall)
                if unseen := screened.get(node.address):
                    raise_to(peaks, unseen, node, wall)
                    if node.address in snapshot.below:
                        summary.note_lag(round(1000 * unseen.lag_seconds), 0, int(wall))
        is_troubled = report.pages or core.happened
        if abs(wall - self._stored_at) >= (STORE_EVERY_IN_TROUBLE if is_troubled else STORE_EVERY):
            self.store()

    def _note_failovers(self, report: DeploymentReport) -> None:
        before = self._failovers.get(report.name, ())
        if report.past_failovers != before:
            self._failovers[report.name] = report.past_failovers
            for each in set(report.past_failovers).difference(before):
                texts = {name: printable(getattr(each, name)) for name in _TEXTS}
                self._archive.put_failover(printable(report.name), replace(each, **texts))

    def _summary_at(self, name: str, wall: float) -> PeriodSummary:
        # An evaluation that had to wait can be dated a little before the one that began the hour.
        is_set_back = wall < self._ended - HOUR / 10
        if wall // HOUR > self._began // HOUR or is_set_back:
            self.store()
            self._summaries, self._began, self._ended = {}, wall, wall
        self._ended = max(self._ended, wall)
        if (summary := self._summaries.get(name)) is None:
            summary = self._summaries[name] = PeriodSummary()
        return summary

    def present(self) -> FleetSummary:
        return FleetSummary(self._began, self._ended, pack_summaries(self._summaries))

    def store(self) -> None:
        if self._summaries:
            self._stored_at = self._ended
            self._archive.put_hour(self.present())

    def retain(self, deployments: Collection[str]) -> None:
        for name in self._before.keys() - set(deployments):
            del self._before[name]
            self._failovers.pop(name, None)


def _note_time(
    summary: PeriodSummary, lasted: int, report: DeploymentReport, snapshot: Snapshot
) -> None:
    summary.watched += lasted
    if lags := known(*[link.lag_seconds for link in report.links]):
        summary.note_lag(round(1000 * max(lags)), lasted, int(report.evaluated_at))
    states = safety_of(report, snapshot)
    if Safety.MASTER_DOWN in states:
        summary.master_down += lasted
    if Safety.NO_SAFE_REPLICA in states:
        summary.without_safe_replica += lasted
    elif Safety.UNKNOWN in states:
        summary.safety_unknown += lasted
