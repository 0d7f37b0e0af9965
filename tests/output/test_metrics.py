import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec.structs import replace
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from redismon.engine.quiet_report import RENEWED
from redismon.facts.info import Info
from redismon.output.metric_table import NODE_METRICS
from redismon.output.metrics import SAMPLES_PER_PIECE, ReportCollector
from redismon.output.source import DeliveryStats
from redismon.parse import screen
from redismon.parse.scrape import parse_scrape
from redismon.report.result import Page, Report, Severity
from tests import reports
from tests.quiet_daemon import QuietDaemon
from tests.reports import MASTER, REPLICA, FixedMonitor, deployment, finding, node

MANUAL = Path(__file__).parents[2] / "docs" / "metrics.md"
NODE = {"deployment": "default", "node": MASTER}


def scrape(sample):
    return b"".join(ReportCollector(FixedMonitor(sample)).pieces()).decode()


def series(sample, name):
    families = text_string_to_metric_families(scrape(sample))
    return [
        (s.labels, s.value) for f in families for s in f.samples if s.name == f"redismon_{name}"
    ]


def mixed_labels():
    return Report(
        (
            deployment([node()], [], [finding()], name="a", labels={"team": "billing"}),
            deployment([node()], [], [finding()], name="b", labels={"tier": "1"}),
        )
    )


@pytest.mark.parametrize(
    "sample",
    [Report(()), reports.slow_chain(), reports.hostile(), reports.cluster(200, 3), mixed_labels()],
)
def test_promtool_finds_nothing_wrong(sample):
    command = ["promtool", "check", "metrics"]
    done = subprocess.run(command, input=scrape(sample).encode(), capture_output=True, timeout=60)
    assert (done.returncode, done.stdout + done.stderr) == (0, b"")


def test_the_manual_lists_every_metric_with_its_help():
    published = dict(re.findall(r"^# HELP (redismon_\w+) (.*)$", scrape(Report(())), re.MULTILINE))
    rows = re.findall(r"^\| `(redismon_\w+)` \| (.*?) \|", MANUAL.read_text(), re.MULTILINE)
    assert dict(rows) == published


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("node_up", 1),
        ("polls_total", 9),
        ("master_link_up", 0),
        ("safe_replicas", 2),
        ("full_syncs_total", 3),
        ("cluster_command_time_ratio", 0.5),
        ("aof_delayed_fsyncs_total", 4),
        ("fork_last_duration_seconds", 0.25),
    ],
)
def test_node_series(name, value):
    info = Info(
        master_link_status="down", sync_full=3, aof_delayed_fsync=4, latest_fork_usec=250000
    )
    known = node(info=info, polls=9, safe_replicas=2, cluster_command_time_ratio=0.5)
    assert series(reports.report([known]), name) == [(NODE, value)]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("lag_bytes", 26e6),
        ("lag_seconds", 26),
        ("buffer_bytes", 23e6),
        ("disconnect_in_seconds", 105),
    ],
)
def test_link_series(name, value):
    assert series(reports.slow_chain(), f"replica_{name}")[0] == (
        NODE | {"replica": REPLICA},
        value,
    )


@pytest.mark.parametrize(
    "name", ["node_up", "full_syncs_total", "bgsave_running_seconds", "backlog_seconds"]
)
def test_an_unknown_value_has_no_sample(name):
    vague = node(up=None, info=Info(rdb_current_bgsave_time_sec=-1), backlog_seconds=float("nan"))
    assert series(reports.report([vague]), name) == []


def test_alerts_carry_exactly_their_own_deployments_labels():
    common = {"rule": "link_down", "severity": "critical", "node": MASTER, "replica": ""}
    assert series(mixed_labels(), "alert_firing") == [
        (common | {"deployment": "a", "team": "billing"}, 1),
        (common | {"deployment": "b", "tier": "1"}, 1),
    ]


def test_a_page_has_the_worst_severity_and_a_pending_alert_has_no_series():
    cause = finding(severity="warning")
    findings = [cause, finding("node_down", state="pending")]
    sample = reports.report([], [], findings, pages=(Page(cause, Severity.CRITICAL),))
    assert [labels["severity"] for labels, _ in series(sample, "alert_firing")] == ["warning"]
    assert [labels["severity"] for labels, _ in series(sample, "page_firing")] == ["critical"]


def test_the_monitor_reports_on_itself():
    sample = reports.report(unchecked=(reports.unchecked(),) * 2, rule_errors={"link_down": 3})
    assert series(sample, "unchecked") == [({"deployment": "default", "rule": "resync_risk"}, 2)]
    assert series(sample, "rule_errors_total")[0][1] == 3
    assert series(sample, "last_judgement_timestamp_seconds")[0][1] == reports.NOW
    assert [count for _, count in series(sample, "poll_lateness_seconds_bucket")] == [5, 7, 8]


@pytest.mark.parametrize(
    "report", [reports.cluster(250, hit=3), reports.hostile()], ids=["large", "odd"]
)
def test_the_pieces_are_small_and_read_as_the_library_would_write_them(report):
    pieces = list(ReportCollector(FixedMonitor(report)).pieces())
    text = b"".join(pieces[:-1])
    families = list(text_string_to_metric_families(text.decode()))
    again = generate_latest(SimpleNamespace(collect=lambda: families))
    assert re.sub(rb" [\d.e+]+\n", b"\n", again) == re.sub(rb" [\d.e+]+\n", b"\n", text)
    assert max(piece.count(b"\n") for piece in pieces) <= SAMPLES_PER_PIECE + 2


def test_deliveries_and_reloads_are_published():
    receivers = DeliveryStats("slack", False, 1, 2, 3, 4), DeliveryStats("idle", None, 0, 0, 0, 0)
    source = FixedMonitor(Report(()), config_reload_ok=False, receivers=receivers)
    lines = b"".join(ReportCollector(source).pieces()).decode().splitlines()
    assert "redismon_config_reload_ok 0.0" in lines
    assert 'redismon_notifications_failed_total{receiver="slack"} 2.0' in lines
    assert [line for line in lines if line.startswith("redismon_receiver_up")] == [
        'redismon_receiver_up{receiver="slack"} 0.0'
    ]


def test_a_scrape_owes_nothing_to_the_one_before():
    source = FixedMonitor()
    collector = ReportCollector(source)
    samples = reports.cluster(3), reports.cluster(3, 1), reports.cluster(2), mixed_labels()
    for source.latest in (*samples, reports.slow_chain(), reports.hostile(), Report(())):
        assert list(collector.pieces())[:-1] == list(ReportCollector(source).pieces())[:-1]


def test_a_quiet_node_has_the_metrics_of_its_latest_poll(monkeypatch):
    daemon = QuietDaemon(monkeypatch)
    before = daemon.parts.report().deployments[0].nodes
    daemon.run(70)
    assert daemon.evaluator.quiet_filter.is_quiet
    for shown, earlier in zip(daemon.parts.report().deployments[0].nodes, before, strict=True):
        sample = parse_scrape(daemon.polled[shown.address])
        parsed = replace(shown, info=sample.info, keys=sample.keys, polls=earlier.polls + 35)
        assert [m.read(shown) for m in NODE_METRICS] == [m.read(parsed) for m in NODE_METRICS]


def test_each_field_behind_a_metric_is_renewed_or_ends_the_quiet_when_it_changes():
    read = set()

    class Spy:
        def __getattr__(self, name):
            read.add(name)
            return 1

    for metric in NODE_METRICS:
        metric.read(node(info=Spy()))
    # A master may evict and stay quiet.
    assert read - (screen._STEADY - {"evicted_keys"}) == set(RENEWED)


def test_no_counter_falls_when_news_follows_the_evaluation_of_an_old_round(monkeypatch):
    daemon, counts = QuietDaemon(monkeypatch), []

    def read(_=None):
        counts.append(daemon.parts.report().deployments[0].nodes[0].info.uptime_in_seconds)

    evaluations = daemon.parts.evaluations
    while daemon.parts.evaluations == evaluations:
        read()
        daemon.run(2)
    daemon.evaluator._on_report = read
    daemon.master.counters["delayed_fsyncs"] += 1
    daemon.run(2)
    assert daemon.parts.evaluations > evaluations + 5
    assert counts == sorted(counts)
