"""The report for a person: status, replication tree, findings, and what was not checked."""

import sys
from typing import TextIO

from redismon.model.report import Report
from redismon.output.findings_text import FindingsText
from redismon.output.screen import Screen, Style
from redismon.output.topology_text import show_topology
from redismon.output.wording import overview


def print_report(report: Report, *, full_tree: bool = False, file: TextIO | None = None) -> None:
    stream = file or sys.stdout
    screen = Screen.fitting(stream)
    show_report(screen, report, full_tree=full_tree)
    stream.write(screen.text())
    stream.flush()


def show_report(screen: Screen, report: Report, *, full_tree: bool = False) -> None:
    status: Style = report.status.value
    screen.paragraph(overview(report), lead=(f"{status.upper()}  ", status))
    show_topology(screen, report, full_tree=full_tree)
    findings = FindingsText(screen, report, full_lists=full_tree)
    findings.show_findings()
    findings.show_unchecked()
