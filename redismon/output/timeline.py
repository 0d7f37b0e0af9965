"""A replay for a person: what happened, fired and resolved when, and a chart of each link."""

import heapq
import sys
import time
from collections import deque
from collections.abc import Sequence
from typing import Literal, NamedTuple

from redismon.facts.events import Event
from redismon.facts.quantities import KIB
from redismon.output.findings_text import FindingsText
from redismon.output.screen import Screen, Span, Style
from redismon.output.sparkline import sparkline
from redismon.output.wording import (
    describe_event,
    format_clock,
    is_problem,
    overview_parts,
    subject_of,
)
from redismon.report.result import DeploymentReport, Finding, Report
from redismon.report.units import format_bytes, format_seconds, plural

MOMENTS_AT_EACH_END = 100
CELLS = 120  # a chart holds between half as many and this many
CHART_WIDTH = 60
CHARTS_KEPT = 5000
CHARTS_SHOWN = 6
FLAT_BELOW = 64 * KIB  # so that a healthy link's jitter does not look like an incident


class Moment(NamedTuple):
    time: float
    what: Literal["fired", "firing", "changed", "resolved", "resumed", "happened"]
    deployment: str
    finding: Finding | None = None
    event: Event | None = None


class Moments:
    """Keeps the first and the last."""

    def __init__(self) -> None:
        self.first: list[Moment] = []
        self.last: deque[Moment] = deque(maxlen=MOMENTS_AT_EACH_END)
        self.left_out = 0

    def add(self, moment: Moment) -> None:
        if len(self.first) < MOMENTS_AT_EACH_END:
            self.first.append(moment)
        else:
            self.left_out += len(self.last) == MOMENTS_AT_EACH_END
            self.last.append(moment)


class Timeline(Moments):
    """The changes of findings, and charts that grow coarser rather than longer."""

    def __init__(self) -> None:
        super().__init__()
        self.events = Moments()  # apart, so that they push out no finding
        self.began: float | None = None
        self.ended = 0.0
        # By deployment, upstream and replica: the peaks of lag and of buffer, by cell.
        self.charts: dict[tuple[str, str, str], tuple[dict[int, int], dict[int, int]]] = {}
        self._cell_seconds = 0.25

    def sample(self, report: DeploymentReport) -> None:
        if self.began is None:
            self.began = report.evaluated_at
        self.ended = max(self.ended, report.evaluated_at)
        while self._cell(report.evaluated_at) >= CELLS:
            self._coarsen()
        cell = self._cell(report.evaluated_at)
        for link in report.links:
            key = report.name, link.upstream, link.replica
            if key in self.charts or len(self.charts) < CHARTS_KEPT:
                chart = self.charts.setdefault(key, ({}, {}))
                for peaks, value in zip(chart, (link.lag_bytes, link.buffer_bytes), strict=True):
                    if value is not None:
                        peaks[cell] = max(peaks.get(cell, 0), value)
                    else:
                        peaks.setdefault(cell, -1)

    def series(self, peaks: dict[int, int], longest_gap: float) -> list[float | None]:
        """A sample stands for the cells up to the next, unless that is far off."""
        values: list[float | None] = []
        sampled, value = 0, -1
        for cell in range(self._cell(self.ended) + 1):
            if cell in peaks:
                sampled, value = cell, peaks[cell]
            stale = (cell - sampled) * self._cell_seconds > longest_gap
            values.append(None if value < 0 or stale else value)
        return values

    def _cell(self, moment: float) -> int:
        return int(max(moment - (self.began or 0), 0) / self._cell_seconds)

    def _coarsen(self) -> None:
        self._cell_seconds *= 2
        for peaks in (peaks for chart in self.charts.values() for peaks in chart):
            finer = dict(peaks)
            peaks.clear()
            for cell, value in finer.items():
                peaks[cell // 2] = max(peaks.get(cell // 2, -1), value)


def print_replay(report: Report, timeline: Timeline, pending: Sequence[Finding] = ()) -> None:
    screen = Screen.fitting(sys.stdout)
    show_replay(screen, report, timeline, pending)
    print(screen.text(), end="", flush=True)


def show_replay(
    screen: Screen, report: Report, timeline: Timeline, pending: Sequence[Finding] = ()
) -> None:
    status: Style = report.status.value
    screen.paragraph(_headline(report, timeline), lead=(f"{status.upper()}  ", status))
    several = len(report.deployments) > 1
    if timeline.first or timeline.events.first or pending:
        screen.gap()
        screen.line(("Timeline (UTC)", "bold"))
    _show_moments(screen, timeline, several)
    for finding in pending[:MOMENTS_AT_EACH_END]:
        subject = subject_of(finding, with_deployment=several)
        screen.line((f"  At the end, not yet confirmed: {finding.rule}  {subject}", "dim"))
    _show_charts(screen, timeline, several)
    findings = FindingsText(screen, report, full_lists=False)
    if any(map(is_problem, report.findings)):
        screen.gap()
        screen.line(("Each finding at its highest severity", "bold"))
    findings.show_findings(brief=True)
    findings.show_unchecked()


def _headline(report: Report, timeline: Timeline) -> str:
    verdict = overview_parts(report)[0]
    if timeline.began is None:
        return verdict
    nodes = plural(sum(len(deployment.nodes) for deployment in report.deployments), "node")
    began = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(timeline.began))
    return f"{verdict}; {nodes} over {format_seconds(timeline.ended - timeline.began)} from {began}"


def _show_moments(screen: Screen, timeline: Timeline, several: bool) -> None:
    kinds = {"more event": timeline.events, "more change": timeline}
    gaps = {
        id(each.last[0]): plural(each.left_out, noun)
        for noun, each in kinds.items()
        if each.left_out
    }
    lists = ([*each.first, *each.last] for each in kinds.values())
    for moment in heapq.merge(*lists, key=lambda moment: moment.time):
        if gap := gaps.get(id(moment)):
            screen.line((f"  ... {gap} ...", "dim"))
        _show_moment(screen, moment, timeline, several)


def _show_moment(screen: Screen, moment: Moment, timeline: Timeline, several: bool) -> None:
    clock = f"  {format_clock(moment.time, timeline.began or 0)}  "
    finding = moment.finding
    if moment.event is not None:
        text = f"{moment.deployment}: " * several + describe_event(moment.event)
        screen.line((f"{clock}{'event':<10}", "dim"), (text, "plain"))
        return
    if finding is None:
        which = f" of {moment.deployment}" if several else ""
        screen.line((f"{clock}a new recording{which} begins, and is evaluated separately", "dim"))
        return
    badge: Span = (f"{finding.severity.upper():<10}", finding.severity.value)
    if moment.what == "resolved":
        badge = (f"{'RESOLVED':<10}", "ok")
    what = {"firing": "was already firing", "changed": "changed severity", "fired": "fired"}.get(
        moment.what, f"after {format_seconds(max(moment.time - finding.started_at, 0))}"
    )
    subject = subject_of(finding, with_deployment=several)
    screen.line((clock, "dim"), badge, (f"{finding.rule}  {subject}  ", "plain"), (what, "dim"))


def _show_charts(screen: Screen, timeline: Timeline, several: bool) -> None:
    def peak(key: tuple[str, str, str]) -> int:
        return max(max(peaks.values()) for peaks in timeline.charts[key])

    links = sorted((key for key in timeline.charts if peak(key) >= 0), key=peak, reverse=True)
    if not links:
        return
    began = timeline.began or 0
    span = f"{format_clock(began, began)} to {format_clock(timeline.ended, began)}"
    screen.gap()
    screen.line(("Lag and buffer", "bold"), (f"  {span}", "dim"))
    width = max(min(CHART_WIDTH, (screen.width or 100) - 28), 10)
    for deployment, upstream, replica in links[:CHARTS_SHOWN]:
        screen.line((f"  {f'{deployment}/' * several}{upstream} -> {replica}", "plain"))
        chart = timeline.charts[deployment, upstream, replica]
        for label, peaks in zip(("lag", "buffer"), chart, strict=True):
            values = timeline.series(peaks, longest_gap=10)
            line = sparkline(values, width, least_scale=FLAT_BELOW, unicode=screen.unicode)
            most = max(peaks.values())
            remark = f"peak {format_bytes(most)}" if most >= 0 else "unknown"
            screen.line((f"    {label:<8}", "dim"), (line, "plain"), (f"  {remark}", "dim"))
    if len(links) > CHARTS_SHOWN:
        screen.line((f"  and {plural(len(links) - CHARTS_SHOWN, 'more link')}", "dim"))
