"""The verdict for a person who watches the report change.

`Report.status` is for programs, and stays OK until a problem is confirmed. A headline says OK only
if every node answers and nothing is in doubt.
"""

from typing import Literal, NamedTuple

from redismon.output.wording import badge_of, is_problem, overview_parts
from redismon.report.result import NodeReport, Report, Status, worst_status
from redismon.report.units import plural

Tone = Literal["ok", "info", "warning", "unknown", "critical"]


class Headline(NamedTuple):
    word: str
    tone: Tone
    verdict: str
    facts: list[str]


def headline_of(report: Report) -> Headline:
    deployments, status = report.with_monitor, report.status
    verdict, *facts = overview_parts(report, is_up=_is_up_now)
    findings = [finding for each in deployments for finding in each.findings]
    silent = sum(not node.answers for each in deployments for node in each.nodes)
    problems = [finding for finding in findings if is_problem(finding)]
    lasting = [Status(each.severity.value) for each in problems if each.standing != "held"]
    if len(lasting) < len(problems) and status is not Status.UNKNOWN:
        status = worst_status([Status.OK, *lasting])
    if silent and not lasting:
        verdict = f"no usable answer from {plural(silent, 'node')}"
        return Headline("UNKNOWN", "unknown", verdict, facts)
    tone: Tone = status.value
    if status is not Status.OK:
        return Headline(status.upper(), tone, verdict, facts)
    if pending := sum(badge_of(finding) == "pending" for finding in findings):
        verdict = f"{plural(pending, 'possible problem')}, not confirmed yet"
        return Headline("PENDING", "unknown", verdict, facts)
    if incidents := sum(len(each.pages) for each in deployments):
        return Headline("RECOVERING", "info", f"{plural(incidents, 'incident')} still open", facts)
    if problems:
        return Headline("RECOVERING", "info", verdict, facts)
    return Headline("OK", "ok", verdict, facts)


def _is_up_now(node: NodeReport) -> bool:
    """One that refuses the login is up. One that only saved state speaks for may not be."""
    return bool(node.up) and node.silence is None
