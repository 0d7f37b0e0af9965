"""Phrases that several outputs share. They return raw text: each output escapes its own."""

import math
import re
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal

from redismon.facts.events import Event, EventKind
from redismon.report.result import (
    DeploymentReport,
    Evidence,
    Finding,
    LinkReport,
    NodeReport,
    Prediction,
    Report,
    Severity,
    Status,
    Unchecked,
)
from redismon.report.sentinels import SentinelGroup
from redismon.report.units import format_bytes, format_rate, format_seconds, plural

IDLE_BUFFER = 64 * 1024  # from Redis 7.0, a replica that is level still holds one block
LONGEST_EVIDENCE_LIST = 8
_SPACE_BEFORE_UNIT = re.compile(r"(?<=\d) (?=(?:[KMGT]?B|Mbit|m?s|min|h)\b)")
COMMAND_PREFIX = "redis-cli "
# Healthy servers do these all day, and they would push out the events that matter.
ROUTINE_EVENTS = (EventKind.FORKED, EventKind.SAVE_FINISHED)


def format_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def format_share(ratio: float) -> str:
    return f"{ratio:.1%}" if 0 < ratio < 0.01 else f"{ratio:.0%}"


def format_duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if 0.0005 < seconds < 0.9995 else format_seconds(seconds)


def format_clock(moment: float, now: float) -> str:
    """UTC, as in the logs; with the date unless it is that of `now`."""
    today = moment // 86400 == now // 86400
    return time.strftime("%H:%M:%S" if today else "%b %d %H:%M:%S", time.gmtime(moment))


def format_date(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(moment))


_UNITS: tuple[tuple[str, Callable[[float], str]], ...] = (
    ("_bytes_per_second", format_rate),
    ("_per_second", lambda rate: f"{format_number(rate)}/s"),
    ("_bytes", format_bytes),
    ("_seconds", format_duration),
    ("_ratio", format_share),
)


def describe_evidence(evidence: Evidence) -> list[str]:
    """`{"write_bytes_per_second": 1e6}` reads `write: 1 MB/s`. Unknown values are left out."""
    return [f"{label}: {shown}" for label, shown in evidence_by_label(evidence).items()]


def evidence_by_label(evidence: Evidence) -> dict[str, str]:
    """One quantity in two units has one label: `lag` is `8.1 MB (8 s)`."""
    labelled: dict[str, str] = {}
    for key, value in evidence.items():
        if isinstance(value, bool):
            shown = "yes" if value else "no"
        elif isinstance(value, int | float) and math.isfinite(value):
            suffix, show = next((u for u in _UNITS if key.endswith(u[0])), ("", format_number))
            key, shown = key.removesuffix(suffix), show(value)
        elif isinstance(value, list) and value:
            listed = ", ".join(at_most(value, LONGEST_EVIDENCE_LIST))
            shown = f"[{listed}]" if len(value) > 1 else listed
        elif isinstance(value, str) and value:
            shown = value
        else:
            continue
        label = key.replace("_", " ")
        labelled[label] = f"{labelled[label]} ({shown})" if label in labelled else shown
    return labelled


def describe_event(event: Event) -> str:
    details = []
    # Polls cannot time a sync to less than a second.
    if event.kind is EventKind.FULL_SYNC_FINISHED and (took := round(event.seconds or 0)):
        details.append(f"took {format_duration(took)}")
    if event.kind is EventKind.DISCONNECTED and event.bytes and event.bytes > IDLE_BUFFER:
        details.append(f"an estimated {format_bytes(event.bytes)} buffered")
    return event.describe() + (f" ({', '.join(details)})" if details else "")


def describe_version(node: NodeReport) -> str:
    if node.version and node.product and node.product != "redis":
        return f"{node.product.capitalize()} {node.version}"
    return node.version or ""


def describe_role(node: NodeReport) -> str:
    return "former master" if node.is_former_master else node.role or ""


def describe_condition(node: NodeReport) -> str:
    return node.condition or node.silence or ("not reached" if node.up is None else "")


def describe_votes(group: SentinelGroup) -> str:
    quorum = "" if group.quorum is None else f"Quorum {group.quorum}. "
    if group.voters is None or group.known is None:
        return f"{quorum}It is not known how many Sentinels can vote."
    tilt = f" ({group.in_tilt} in TILT mode)" if group.in_tilt else ""
    return (
        f"{quorum}{group.voters} of {plural(group.known, 'Sentinel')} can vote{tilt}, and a "
        f"failover needs {group.needed}."
    )


def describe_lag(link: LinkReport) -> str:
    if link.state != "online" and not (link.lag_bytes or link.lag_seconds):
        return ""  # a broken link is not level, though no write has been seen to miss it
    lag = []
    if link.lag_bytes is not None:
        lag.append(format_bytes(link.lag_bytes))
    if link.lag_seconds is not None:
        lag.append(format_seconds(link.lag_seconds))
    return ", ".join(lag)


def describe_outlook(link: LinkReport) -> dict[str, str]:
    """A link's progress and countdowns, by kind."""
    outlook = {}
    if link.sync_phase:
        done = "" if link.sync_progress is None else f" {format_share(link.sync_progress)}"
        outlook["phase"] = link.sync_phase + done
    for kind, label, seconds in (
        ("sync", "synced in", link.sync_done_in_seconds),
        ("drop", "dropped in", link.disconnect_in_seconds),
        ("catch-up", "caught up in", link.catch_up_in_seconds),
    ):
        if seconds is not None:
            outlook[kind] = f"{label} {format_seconds(seconds)}"
    if link.no_forecast_reason:
        outlook["none"] = f"no forecast: {link.no_forecast_reason}"
    return outlook


def describe_failover(prediction: Prediction) -> str:
    who = {"sentinel": "Sentinel", "cluster": "the cluster"}.get(prediction.manager)
    successors = " or ".join(prediction.tie)
    if prediction.loses_data and not successors:
        action = "no replica could take over"  # those that would be chosen have stopped
    elif who is None and prediction.would_happen is None:
        action = "the outcome is unknown"
    elif who is None:
        action = (
            f"someone would have to promote {successors}"
            if successors
            else "no replica could take over"
        )
    elif prediction.would_happen is False:
        action = f"{who} would not fail it over"
    else:
        verb = "would" if prediction.would_happen else "might"
        action = f"{who} {verb} promote {successors or 'a replica'}"
    if prediction.is_ready:
        action += ", losing only the writes in flight"
    elif prediction.reasons:
        action += f"{', but' if successors else ':'} {'; '.join(prediction.reasons)}"
    strands = (
        (
            f" After that, {', '.join(prediction.strands)} could not load a full sync from the new "
            "master."
        )
        if prediction.strands
        else ""
    )
    if prediction.is_master_silent:
        return f"{prediction.master} does not answer. If it stays away, {action}.{strands}"
    return f"If {prediction.master} died now, {action}.{strands}"


def glue_units(text: str, glue: str) -> str:
    """Replaces the spaces at which a line must not break: those between a number and its unit."""
    return _SPACE_BEFORE_UNIT.sub(glue, text)


def badge_of(finding: Finding) -> Literal["info", "pending", "warning", "critical"]:
    if finding.severity is Severity.INFO:
        return "info"
    if finding.state == "pending":
        return "pending"
    return "critical" if finding.severity is Severity.CRITICAL else "warning"


def is_problem(finding: Finding) -> bool:
    return finding.state != "pending" and finding.severity is not Severity.INFO


def at_most(items: Sequence[str], limit: int | None) -> list[str]:
    if limit is None or len(items) <= limit + 1:
        return list(items)
    return [*items[:limit], f"and {len(items) - limit:,} more"]


def subject_of(entry: Finding | Unchecked, *, with_deployment: bool = False) -> str:
    subject = " -> ".join(address for address in (entry.node, entry.replica) if address)
    if with_deployment:
        return f"{entry.deployment}/{subject}" if subject else entry.deployment
    return subject


def overview(report: Report) -> str:
    """What follows the status: `2 findings (1 critical, 1 warning); 3 of 3 nodes up`."""
    return "; ".join(overview_parts(report))


def overview_parts(
    report: Report, is_up: Callable[[NodeReport], bool] = lambda node: bool(node.up)
) -> list[str]:
    """The verdict comes first. Findings that page nobody come last, and do not colour it."""
    nodes = [node for deployment in report.deployments for node in deployment.nodes]
    links = [link for deployment in report.deployments for link in deployment.links]
    findings = [finding for each in report.with_monitor for finding in each.findings]
    unchecked = {entry.rule for deployment in report.deployments for entry in deployment.unchecked}
    standings = Counter(finding.standing for finding in findings if is_problem(finding))
    problems = Counter(f.severity for f in findings if is_problem(f) and f.standing != "held")
    pending = sum(badge_of(finding) == "pending" for finding in findings)
    parts = [] if standings["held"] and not problems else [_verdict(problems, report.status)]
    if held := standings["held"]:
        parts.append(f"{plural(held, 'finding')} ended and only held")
    if unconfirmed := standings["unconfirmed"]:
        parts.append(f"{plural(unconfirmed, 'finding')} cannot be confirmed now")
    if nodes:
        parts.append(f"{sum(map(is_up, nodes)):,} of {plural(len(nodes), 'node')} up")
    watched, known = map(sum, zip((0, 0), *map(_coverage, report.deployments), strict=True))
    if watched < known:
        parts.append(f"only {watched:,} of {known:,} nodes monitored")
    if links:
        online = sum(link.state == "online" for link in links)
        parts.append(f"{online:,} of {plural(len(links), 'link')} online")
    if planned := sum(is_problem(f) and f.maintenance is not None for f in findings):
        parts.append(f"{plural(planned, 'finding')} under maintenance")
    if unchecked:
        parts.append(f"{plural(len(unchecked), 'rule')} not fully checked")
    if pending:
        parts.append(f"{plural(pending, 'possible problem')} not confirmed yet")
    if notes := len(findings) - standings.total() - pending:
        parts.append(plural(notes, "note"))
    return parts


def _coverage(deployment: DeploymentReport) -> tuple[int, int]:
    """The nodes that redismon polls or has reached, and all that it has heard of."""
    ends = {address for link in deployment.links for address in (link.upstream, link.replica)}
    left_out = sum(node.up is None and bool(node.condition) for node in deployment.nodes)
    known = ends.union(node.address for node in deployment.nodes)
    return len(deployment.nodes) - left_out, len(known)


def _verdict(problems: Counter[Severity], status: Status) -> str:
    kinds = [kind for kind in reversed(Severity) if problems[kind]]
    if not kinds:
        return "could not be checked" if status is Status.UNKNOWN else "no problem found"
    if len(kinds) == 1:
        return plural(problems.total(), f"{kinds[0]} finding")
    return f"{problems.total():,} findings ({', '.join(f'{problems[k]:,} {k}' for k in kinds)})"
