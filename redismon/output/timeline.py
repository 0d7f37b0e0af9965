"""A replay for a person: what happened, fired and resolved when, and a chart of each link."""

import heapq
import sys
import time
from collections import deque
from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from typing import Literal, NamedTuple

from redismon.facts.events import Event
from redismon.facts.quantities import KIB
from redismon.output.downsampling import Downsampler, peak_of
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
from redismon.report.changes import Transition
from redismon.report.result import DeploymentReport, Finding, Report
from redismon.report.units import format_bytes, format_seconds, plural

MOMENTS_AT_EACH_END = 100
CELLS = 120  # a chart holds between half as many and this many
SHORTEST_CELL = 0.25
LONGEST_GAP = 10.0  # a sample stands for the cells up to the next, unless that is further off
CHART_WIDTH = 60
CHARTS_KEPT = 5000
CHARTS_SHOWN = 6
FLAT_BELOW = 64 * KIB  # so that a healthy link's jitter does not look like an incident


class Moment(NamedTuple):
    time: float
    what: Transition | Literal["firing", "resumed", "happened"]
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


class ReplayTimeline(Moments):
    """The changes of findings, and charts that grow coarser rather than longer."""

    def __init__(self) -> None:
        super().__init__()
        self.events = Moments()  # apart, so that they push out no finding
        self.began: float | None = None
        self.ended = 0.0
        # By deployment, upstream and replica: lag and buffer, in seconds since it began.
        self.charts: dict[tuple[str, str, str], Downsampler] = {}

    def sample(self, report: DeploymentReport) -> None:
        if self.began is None:
            self.began = report.evaluated_at
        self.ended = max(self.ended, report.evaluated_at)
        since = max(report.evaluated_at - self.began, 0)
        for link in report.links:
            key = report.name, link.upstream, link.replica
            if key not in self.charts and len(self.charts) < CHARTS_KEPT:
                self.charts[key] = Downsampler(2, SHORTEST_CELL, CELLS)
            if chart := self.charts.get(key):
                chart.add(since, (link.lag_bytes, link.buffer_bytes))

    def series(self, chart: Downsampler, figure: int) -> list[float]:
        """In cells that are the same for every chart."""
        length, cell = self.ended - (self.began or 0), SHORTEST_CELL
        while length / cell >= CELLS:
            cell *= 2
        return chart.evenly(figure, cell, range(int(length / cell) + 1), LONGEST_GAP)


def print_replay(report: Report, timeline: ReplayTimeline, pending: Sequence[Finding] = ()) -> None:
    screen = Screen.fitting(sys.stdout)
    show_replay(screen, report, timeline, pending)
    print(screen.text(), end="", flush=True)


def show_replay(
    screen: Screen, report: Report, timeline: ReplayTimeline, pending: Sequence[Finding] = ()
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


def _headline(report: Report, timeline: ReplayTimeline) -> str:
    verdict = overview_parts(report)[0]
    if timeline.began is None:
        return verdict
    nodes = plural(sum(len(deployment.nodes) for deployment in report.deployments), "node")
    began = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(timeline.began))
    return f"{verdict}; {nodes} over {format_seconds(timeline.ended - timeline.began)} from {began}"


def _show_moments(screen: Screen, timeline: ReplayTimeline, several: bool) -> None:
    kinds = {"more event": timeline.events, "more change": timeline}
    gaps = {
        id(each.last[0]): plural(each.left_out, noun)
        for noun, each in kinds.items()
        if each.left_out
    }
    events, changes = ([*each.first, *each.last] for each in kinds.values())
    by_time = attrgetter("time")
    events.sort(key=by_time)  # one can be found late, as when a poll times out
    for moment in heapq.merge(events, changes, key=by_time):
        if gap := gaps.get(id(moment)):
            screen.line((f"  ... {gap} ...", "dim"))
        _show_moment(screen, moment, timeline, several)


def _show_moment(screen: Screen, moment: Moment, timeline: ReplayTimeline, several: bool) -> None:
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


def _show_charts(screen: Screen, timeline: ReplayTimeline, several: bool) -> None:
    peaks = {key: peak_of(chain(*chart.columns)) for key, chart in timeline.charts.items()}
    known = {key: peak for key, peak in peaks.items() if peak is not None}
    links = sorted(known, key=known.__getitem__, reverse=True)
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
        for figure, label in enumerate(("lag", "buffer")):
            values = timeline.series(chart, figure)
            line = sparkline(values, width, least_scale=FLAT_BELOW, unicode=screen.unicode)
            most = peak_of(values)
            remark = "unknown" if most is None else f"peak {format_bytes(most)}"
            screen.line((f"    {label:<8}", "dim"), (line, "plain"), (f"  {remark}", "dim"))
    if len(links) > CHARTS_SHOWN:
        screen.line((f"  and {plural(len(links) - CHARTS_SHOWN, 'more link')}", "dim"))
