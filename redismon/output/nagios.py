"""The report as a Nagios plugin prints it: a status line, performance data, then details."""

import math
import re
from collections.abc import Iterator

from redismon.facts.text import printable
from redismon.output.incidents import incidents_of
from redismon.output.screen import encodable
from redismon.output.wording import at_most, overview, subject_of
from redismon.report.result import Finding, Report, Severity, Status

# NRPE and Nagios cut long output, wherever the limit happens to fall.
MOST_DETAILS = 8
MOST_LINKS = 8
LONGEST_LINE = 300


def render_nagios(report: Report) -> str:
    findings = [finding for finding in report.findings if finding.state != "pending"]
    several = len(report.deployments) > 1
    details = [
        f"{f.severity.upper()} {f.rule} {subject_of(f, with_deployment=several)}: {f.summary}"
        for f in findings
    ]
    reasons = list(dict.fromkeys(e.reason for d in report.deployments for e in d.unchecked))
    lines = [
        *at_most(details, MOST_DETAILS),
        *at_most([f"Not checked: {reason}" for reason in reasons], MOST_DETAILS),
    ]
    first = _status_line(report.status, _headline(report, findings, reasons))
    return "\n".join([f"{first} | {' '.join(_perfdata(report, findings))}", *map(_plain, lines)])


def render_failure(message: str) -> str:
    """For a check that could not run: Nagios shows standard output only."""
    return _status_line(Status.UNKNOWN, " ".join(message.split()))


def _headline(report: Report, findings: list[Finding], reasons: list[str]) -> str:
    problems = [finding for finding in findings if finding.severity is not Severity.INFO]
    if problems and report.status is not Status.OK:
        more = f" (and {len(problems) - 1:,} more)" if len(problems) > 1 else ""
        return incidents_of(problems)[0].cause.summary + more
    if reasons and report.status is Status.UNKNOWN:
        unjudged = [d for d in report.deployments if d.status is Status.UNKNOWN]
        return next((entry.reason for d in unjudged for entry in d.unchecked), reasons[0])
    return overview(report)


def _status_line(status: Status, text: str) -> str:
    return f"REDIS {status.upper()}: {_plain(text)}"


def _plain(text: str) -> str:
    # A bar starts performance data on any line. Plugins often run with no locale.
    return encodable(printable(text, LONGEST_LINE), "ascii").replace("|", "/")


def _perfdata(report: Report, findings: list[Finding]) -> Iterator[str]:
    nodes = [node for deployment in report.deployments for node in deployment.nodes]
    links = [link for deployment in report.deployments for link in deployment.links]
    yield f"nodes_up={sum(bool(node.up) for node in nodes)};;;0;{len(nodes)}"
    yield f"links_online={sum(link.state == 'online' for link in links)};;;0;{len(links)}"
    for severity in (Severity.CRITICAL, Severity.WARNING):
        yield f"{severity}={sum(finding.severity is severity for finding in findings)};;;0"
    yield f"unchecked={sum(len(deployment.unchecked) for deployment in report.deployments)};;;0"
    for name, unit in (("lag_bytes", "B"), ("lag_seconds", "s"), ("buffer_bytes", "B")):
        known = [
            (link, value)
            for link in links
            if (value := getattr(link, name)) is not None and math.isfinite(value)
        ]
        if known:
            yield f"max_{name}={_number(max(value for _, value in known))}{unit};;;0"
        if len(links) <= MOST_LINKS and len(report.deployments) == 1:
            for replica, value in {link.replica: value for link, value in known}.items():
                label = re.sub(r"[^\w.:/\[\]-]", "_", replica, flags=re.ASCII)
                yield f"'{label}_{name}'={_number(value)}{unit};;;0"


def _number(value: float) -> str:
    return f"{value:.3f}".rstrip("0").removesuffix(".")
