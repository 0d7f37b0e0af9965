"""The figures that move on a healthy server. The templates leave holes, which are filled here.

Drawing a deployment from its templates costs more than a minute of its polls, so that is done
only for news. Only the evidence has text from a user or a server.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

from markupsafe import Markup
from msgspec.structs import replace

from redismon.facts.info import NO_FIELDS
from redismon.facts.text import printable
from redismon.output.trends import Trend, Trends
from redismon.output.wording import describe_lag, evidence_by_label, format_clock
from redismon.report.result import (
    DeploymentReport,
    Evidence,
    Finding,
    LinkReport,
    NodeReport,
    Severity,
)
from redismon.report.sentinels import SentinelGroup
from redismon.report.units import format_bytes, format_rate, format_seconds
from redismon.web.chart import draw

HOLE = Markup("<!--hole-->")  # in any other text, the templates escape it
LOOK_PRESENT = 5.0  # older figures are given with their time
CHART_WIDTH, CHART_HEIGHT = 120, 30
SHORTEST_CHART = 12  # steps
LEFT_OUT: Evidence = {}  # by its identity
_ENTRY = Markup("<div><dt>%s</dt><dd>%s</dd></div>")
_OF_NODES: dict[str, Any] = {"polls": 0, "failed_polls": 0, "sentinel_groups": ()} | dict.fromkeys(
    [
        *("poll_seconds", "ops_per_second", "write_bytes_per_second", "keys", "backlog_seconds"),
        *("cluster_command_time_ratio", "cluster_calls_per_second", "certificate_seconds"),
    ]
)
_OF_LINKS: dict[str, Any] = dict.fromkeys(
    ["lag_bytes", "lag_seconds", "buffer_bytes", "link_bytes_per_second", "ack_age_seconds"]
)

Filler = Callable[[DeploymentReport, float], str]  # of a report with its figures, and the time


def without_figures(report: DeploymentReport) -> DeploymentReport:
    """With `groups_of`, all that the templates see. A report that differs in it is news."""
    return replace(
        report,
        evaluated_at=0.0,
        nodes=tuple([replace(n, info=n.info and NO_FIELDS, **_OF_NODES) for n in report.nodes]),
        links=tuple([replace(link, **_OF_LINKS) for link in report.links]),
        findings=tuple(
            [
                replace(f, evidence=LEFT_OUT, size=0.0) if f.severity is Severity.INFO else f
                for f in report.findings
            ]
        ),
        failovers=tuple(
            [replace(each, at_risk_bytes=None, at_risk_seconds=None) for each in report.failovers]
        ),
    )


def groups_of(report: DeploymentReport) -> list[SentinelGroup]:
    """The Sentinels take turns to report a group, and each has its own order of the replicas."""
    groups = [group for node in report.nodes for group in node.sentinel_groups]
    groups.sort(key=lambda group: (group.sentinels, group.name))
    return [replace(group, replicas=tuple(sorted(group.replicas))) for group in groups]


class Holes:
    """Those of one deployment, in the order in which the templates have made them."""

    def __init__(self, report: DeploymentReport, trends: Trends) -> None:
        self._trends = trends
        self._nodes = {node.address: place for place, node in enumerate(report.nodes)}
        self._links = {link: place for place, link in enumerate(report.links)}
        self.fillers: list[Filler] = []

    def time(self) -> Markup:
        return self._hole(lambda report, now: format_clock(report.evaluated_at, now))

    def writes(self, node: NodeReport) -> Markup:
        place = self._nodes[node.address]
        return self._hole(lambda report, _: _writes(report.nodes[place]))

    def lag_and_buffer(self, link: LinkReport) -> Markup:
        place = self._links[link]
        return self._hole(lambda report, _: _lag_and_buffer(report.links[place]))

    def charts(self, link: LinkReport) -> Markup:
        lag, buffer = self._trends.lag, self._trends.buffer
        return self._hole(lambda *_: chart("lag", lag(link)) + chart("buffer", buffer(link)))

    def _hole(self, filler: Filler) -> Markup:
        self.fillers.append(filler)
        return HOLE


def filled(around: Sequence[str], fillings: Sequence[str]) -> str:
    """`around` is a text that was split at its holes."""
    texts = [""] * (len(around) + len(fillings))
    texts[::2], texts[1::2] = around, fillings
    return "".join(texts)


def times(polled_at: float, figures_at: float | None, now: float) -> str:
    """Those of the whole page."""
    html = f"<span>as of {format_clock(polled_at, now)} UTC</span>"
    if figures_at is not None and now - figures_at > LOOK_PRESENT:
        html += (
            ' <span title="A quiet deployment is still polled. Its figures are renewed less often, '
            'and at once if something changes.">'
            f"oldest figures from {format_clock(figures_at, now)}</span>"
        )
    return html


def evidence(finding: Finding) -> Markup:
    labelled = {} if finding.standing == "held" else evidence_by_label(finding.evidence)
    entries = (_ENTRY % (printable(name), printable(shown)) for name, shown in labelled.items())
    return Markup(f"<dl>{' '.join(entries)}</dl>")


def _writes(node: NodeReport) -> str:
    rate = node.write_bytes_per_second
    return f"<span>writes {format_rate(rate)}</span>" if rate else ""


def _lag_and_buffer(link: LinkReport) -> str:
    if link.state == "online" and link.lag_bytes == 0 and not link.lag_seconds:
        lag = " no lag"
    else:
        lag = f" {words} behind" if (words := describe_lag(link)) else ""
    html = f"<p><b>{link.state}</b>{lag}</p>"
    if link.buffer_bytes:
        html += f' <p class="muted">{format_bytes(link.buffer_bytes)} in the buffer</p>'
    return html


@lru_cache(maxsize=128)  # most links have the same flat line
def chart(name: str, trend: Trend) -> str:
    """The latest value is at the right edge."""
    steps = max(len(trend.values), SHORTEST_CHART)
    shape = draw(trend, _edges(steps)[-len(trend.values) - 1 :], CHART_HEIGHT)
    if shape.peak is None:
        return ""
    span = format_seconds(steps * trend.step)
    return (
        f'<figure><span class="axis">{span} ago</span> '
        f'<svg viewBox="0 0 {CHART_WIDTH} {CHART_HEIGHT}" preserveAspectRatio="none" role="img" '
        f'aria-label="{name} over the last {span}">'
        f'<path class="area" d="{shape.area}"/><path class="line" d="{shape.line}"/></svg> '
        f"<figcaption><span>{name}, peak {shape.peak}</span></figcaption></figure> "
    )


@cache
def _edges(steps: int) -> list[float]:
    return [n * CHART_WIDTH / steps for n in range(steps + 1)]
