"""The answer of `failover-check`, for a person and as JSON."""

import json

from redismon.output.json_report import report_document, verdict_document
from redismon.output.screen import Screen, Span
from redismon.output.wording import describe_failover
from redismon.report.result import Candidate, FailoverReport, MasterVerdict, Report, StopVerdict
from redismon.report.units import format_bytes, format_seconds, plural, sentence, some_of

NODES_NAMED = 20


def render_failover_json(report: Report, failover: FailoverReport) -> str:
    document = report_document(report)
    document["safe"] = failover.safe
    document["candidates"] = [
        {
            "deployment": each.deployment,
            "master": each.master,
            "replica": each.replica,
            "safe": each.safe,
            "at_risk_bytes": each.at_risk_bytes,
            "at_risk_seconds": None
            if each.at_risk_seconds is None
            else round(each.at_risk_seconds, 3),
            "reasons": list(each.reasons),
        }
        for master in failover.masters
        for each in master.candidates
    ]
    if (node := failover.node) is not None:
        document["node"] = verdict_document(node)
    return json.dumps(document, indent=2, allow_nan=False)


def show_failover(screen: Screen, failover: FailoverReport, hand_over: bool = False) -> None:
    lead: Span = ("SAFE  ", "ok") if failover.safe else ("NOT SAFE  ", "critical")
    screen.paragraph(_headline(failover, hand_over), lead=lead)
    if failover.node is not None:
        _show_details(screen, failover.node)
    named = len({master.deployment for master in failover.masters}) > 1
    for master in sorted(failover.masters, key=lambda master: master.safe):
        screen.gap()
        _show_master(screen, master, named)


def _headline(failover: FailoverReport, hand_over: bool) -> str:
    if (node := failover.node) is not None:
        return _answer(node, hand_over)
    if not failover.masters:
        return "No master was found."
    seen = [master for master in failover.masters if not master.is_presumed]
    safe = sum(master.safe for master in seen)
    said = [f"A replica is safe to promote for {safe} of {plural(len(seen), 'master')}."] * bool(
        seen
    )
    if unread := len(failover.masters) - len(seen):
        said.append(f"The role of {plural(unread, 'target')} is not known.")
    return " ".join(said)


def _answer(verdict: StopVerdict, hand_over: bool) -> str:
    reasons, count = verdict.reasons, len(verdict.nodes)
    why = reasons[0] if len(reasons) == 1 else plural(len(reasons), "reason")
    may = "can" if verdict.safe else "should not"
    if count == 0:
        return sentence(why)
    if count == 1:
        return (
            f"{verdict.address} {may} {'hand over its role' if hand_over else 'be stopped'}: {why}."
        )
    return (
        f"These {count:,} nodes {may} be stopped together: {some_of(verdict.nodes, NODES_NAMED)}."
    )


def _show_details(screen: Screen, node: StopVerdict) -> None:
    if node.successor is not None:
        screen.paragraph(f"A planned failover may promote {node.successor}.")
    is_in_the_headline = len(node.reasons) == 1 and len(node.nodes) <= 1
    for title, lines in (
        ("Why", () if is_in_the_headline else tuple(map(sentence, node.reasons))),
        ("To make it safe", node.remedies),
        ("Note", node.notes),
        ("Not checked", node.unchecked if node.safe else ()),
    ):
        if lines:
            screen.gap()
            screen.paragraph(title, "bold")
        for line in lines:
            screen.paragraph(line, indent=2, lead=("- ", "plain"))


def _show_master(screen: Screen, master: MasterVerdict, named: bool) -> None:
    kind = "Target" if master.is_presumed else "Master"
    title = f"{kind} {master.address}" + (f" of {master.deployment}" if named else "")
    screen.paragraph(title + (f": {master.condition}" if master.condition else ""), "bold")
    if master.is_presumed:
        screen.paragraph("redismon could not read its role. It may be a master.", indent=2)
    elif master.prediction is not None:
        screen.paragraph(describe_failover(master.prediction), indent=2)
    if not master.candidates:
        return
    rows = [_row(candidate, master.condition is not None) for candidate in master.candidates]
    screen.table(("REPLICA", "VERDICT", "AT RISK", "WHY"), rows)


def _row(candidate: Candidate, lower_bound: bool) -> list[Span]:
    size, seconds = candidate.at_risk_bytes, candidate.at_risk_seconds
    at_risk = "unknown" if size is None else "at least " * lower_bound + format_bytes(size)
    if seconds is not None:
        at_risk += f", {format_seconds(seconds)}"
    return [
        (candidate.replica, "plain"),
        ("safe", "ok") if candidate.safe else ("not safe", "critical"),
        (at_risk, "plain"),
        ("; ".join(candidate.reasons), "plain"),
    ]
