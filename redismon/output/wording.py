"""Phrases that several outputs share. They return raw text: each output escapes its own."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

from redismon.model.report import Evidence, Finding, Report, Severity, Status, Unchecked
from redismon.model.units import format_bytes, format_rate, format_seconds, plural

LONGEST_EVIDENCE_LIST = 8


def format_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def format_share(ratio: float) -> str:
    return f"{ratio:.1%}" if 0 < ratio < 0.01 else f"{ratio:.0%}"


def format_duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if 0.0005 < seconds < 0.9995 else format_seconds(seconds)


_UNITS: tuple[tuple[str, Callable[[float], str]], ...] = (
    ("_bytes_per_second", format_rate),
    ("_per_second", lambda rate: f"{format_number(rate)}/s"),
    ("_bytes", format_bytes),
    ("_seconds", format_duration),
    ("_ratio", format_share),
)


def describe_evidence(evidence: Evidence) -> list[str]:
    """`{"write_bytes_per_second": 1e6}` reads `write: 1 MB/s`. Unknown values are left out."""
    phrases = []
    for key, value in evidence.items():
        if isinstance(value, bool):
            shown = "yes" if value else "no"
        elif isinstance(value, int | float) and math.isfinite(value):
            suffix, show = next((u for u in _UNITS if key.endswith(u[0])), ("", format_number))
            key, shown = key.removesuffix(suffix), show(value)
        elif isinstance(value, list) and value:
            shown = f"[{', '.join(at_most(value, LONGEST_EVIDENCE_LIST))}]"
        elif isinstance(value, str) and value:
            shown = value
        else:
            continue
        phrases.append(f"{key.replace('_', ' ')}: {shown}")
    return phrases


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
    nodes = [node for deployment in report.deployments for node in deployment.nodes]
    links = [link for deployment in report.deployments for link in deployment.links]
    unchecked = {entry.rule for deployment in report.deployments for entry in deployment.unchecked}
    parts = [_count_findings(report)]
    if nodes:
        parts.append(f"{sum(bool(node.up) for node in nodes):,} of {plural(len(nodes), 'node')} up")
    if links:
        online = sum(link.state == "online" for link in links)
        parts.append(f"{online:,} of {plural(len(links), 'link')} online")
    if unchecked:
        parts.append(f"{plural(len(unchecked), 'rule')} not fully checked")
    return "; ".join(parts)


def _count_findings(report: Report) -> str:
    counts = Counter[str](f.severity if f.state != "pending" else f.state for f in report.findings)
    kinds = [kind for kind in (*reversed(Severity), "pending") if counts[kind]]
    if not kinds:
        return "could not be judged" if report.status is Status.UNKNOWN else "no problem found"
    if len(kinds) == 1:
        return plural(counts.total(), f"{kinds[0]} finding")
    return f"{counts.total():,} findings ({', '.join(f'{counts[k]:,} {k}' for k in kinds)})"
