"""Every output of a core's verdict, each held to its format."""

import json
import re
from functools import cache

from prometheus_client.parser import text_string_to_metric_families

from redismon.engine.failover import assess
from redismon.output.failover_text import render_failover_json, show_failover
from redismon.output.json_report import render_json
from redismon.output.metrics import ReportCollector
from redismon.output.nagios import render_nagios
from redismon.output.screen import Screen
from redismon.output.terminal import show_report
from redismon.output.trends import Trends
from redismon.report.result import Report
from redismon.web.page.render import StatusPage
from tests.reports import FixedMonitor
from tests.synthetic_groups import about

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


def assert_safe_to_show(text):
    found = _CONTROL.search(text)
    assert not found, text[max(found.start() - 80, 0) : found.end() + 20]


@cache
def _status_page():
    """Shared, since its templates take long to compile."""
    monitor, trends = FixedMonitor(), Trends()
    return monitor, trends, StatusPage(monitor, trends)


def show_everywhere(core, reports):
    monitor, trends, page = _status_page()
    monitor.latest = report = Report((reports[-1],))
    nodes = list(core.snapshot.nodes)[:2]
    failover = assess([core], about(*nodes) if nodes else None)
    screen = Screen(width=80)
    show_report(screen, report, full_tree=True)
    show_failover(screen, failover)
    assert_safe_to_show(screen.text())
    assert_safe_to_show(render_nagios(report))
    json.loads(render_json(report))
    json.loads(render_failover_json(report, failover))
    metrics = b"".join(ReportCollector(monitor).pieces()).decode()
    # The parser is slow, and only escapes can confuse it.
    escaped = [line for line in metrics.split("\n") if "\\" in line]
    list(text_string_to_metric_families("\n".join(escaped)))
    trends.__init__()
    for each in reports:
        trends.note(each)
    assert (
        b"<script>" not in b"".join(page.pieces({})).partition(b"<main")[2].partition(b"</main")[0]
    )
