"""The report for a person: status, replication tree, findings, and what was not checked."""

import sys
import time
from typing import TextIO

from redismon.output.findings_text import FindingsText
from redismon.output.recent import RecentEvents, show_events
from redismon.output.screen import Screen, Style
from redismon.output.topology_text import show_topology
from redismon.output.wording import overview
from redismon.report.result import Report

MOST_EVENTS = 20


def print_report(
    report: Report,
    *,
    full_tree: bool = False,
    with_events: bool = False,
    file: TextIO | None = None,
) -> None:
    stream = file or sys.stdout
    screen = Screen.fitting(stream)
    show_report(screen, report, full_tree=full_tree)
    if with_events:
        _show_events(screen, report)
    stream.write(screen.text())
    stream.flush()


def show_report(screen: Screen, report: Report, *, full_tree: bool = False) -> None:
    status: Style = report.status.value
    screen.paragraph(overview(report), lead=(f"{status.upper()}  ", status))
    show_topology(screen, report, full_tree=full_tree)
    findings = FindingsText(screen, report, full_lists=full_tree)
    findings.show_findings()
    findings.show_unchecked()


def _show_events(screen: Screen, report: Report) -> None:
    recent = RecentEvents(MOST_EVENTS)
    for deployment in report.deployments:
        recent.add(deployment)
    if recent.newest_first:
        screen.gap()
        screen.line(("Since the last run (UTC, when seen)", "bold"))
        several = len(report.deployments) > 1
        show_events(screen, recent.newest_first[::-1], time.time(), several=several)
