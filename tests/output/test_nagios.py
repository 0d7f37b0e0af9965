import re

import pytest

from redismon.output.nagios import render_nagios
from redismon.report.result import Status
from tests import reports

PERFDATA = re.compile(r"(\w+|'[^'=\s]+')=-?[\d.]+(B|s)?;;;0(;\d+)?")


def test_the_first_line_names_the_cause_and_carries_performance_data():
    text, perfdata = render_nagios(reports.slow_chain()).splitlines()[0].split(" | ")
    assert text.startswith("REDIS CRITICAL: Writes for 192.0.2.2:6379 pile up")
    assert text.endswith("(and 1 more)")
    assert {
        "nodes_up=3;;;0;3",
        "critical=1;;;0",
        "max_lag_bytes=26000000B;;;0",
        "'192.0.2.3:6379_lag_bytes'=0B;;;0",
    } <= set(perfdata.split())


def test_an_unknown_value_has_no_performance_data():
    output = render_nagios(reports.healthy_pair())
    assert output.startswith("REDIS OK: no problem found")
    assert "buffer_bytes" not in output


def test_unknown_says_why():
    blind = reports.unchecked(reason="the password was refused")
    sample = reports.report([reports.node()], status=Status.UNKNOWN, unchecked=(blind,))
    assert render_nagios(sample).startswith("REDIS UNKNOWN: the password was refused |")


@pytest.mark.parametrize(
    "sample", [reports.slow_chain(), reports.hostile(), reports.cluster(500, hit=500)]
)
def test_output_is_short_plain_and_has_one_bar(sample):
    output = render_nagios(sample)
    assert output.isascii()
    assert len(output) < 4096
    _, perfdata = output.split("|")
    assert all(PERFDATA.fullmatch(item) for item in perfdata.splitlines()[0].split())
