"""The page keeps its parts between requests, and must never show an old one."""

import re
import time

import pytest
from msgspec.structs import replace

from redismon.output.trends import Trends
from redismon.output.wording import format_clock
from redismon.report.history import IncidentSummary
from redismon.report.result import Page, Report, Severity
from redismon.report.units import format_rate
from redismon.web.page import contents, kept, render
from tests import reports
from tests.quiet_daemon import QuietDaemon
from tests.synthetic import KB, MB, group
from tests.synthetic_groups import guarded
from tests.web.pages import boxes, headline, text_of

OWN_FAULT = reports.deployment([], [], [reports.finding("monitor_degraded")], name="redismon@here")


def html_of(page, query="", root=""):
    return b"".join(page.pieces({"q": query}, root)).decode()


@pytest.mark.parametrize("in_turn", [1, 3])
def test_a_kept_page_is_the_same_as_a_new_one_through_faults_and_recovery(monkeypatch, in_turn):
    world, master, replica, other = group(2, writes=1 * MB)
    monitor, trends = reports.FixedMonitor(), Trends()
    old = render.StatusPage(monitor, trends)
    fresh = render.StatusPage(monitor, trends)
    monkeypatch.setattr(time, "time", lambda: world.now)
    changes = {
        3: lambda: setattr(replica, "bandwidth", 100 * KB),
        20: other.kill,
        30: other.restart,
        40: master.kill,
    }
    bystander = reports.healthy_pair(name="other").deployments[0]
    for step in range(50):
        changes.get(step, lambda: None)()
        trends.note(world.run(2).report)
        monitor.latest = Report((world.report, bystander))
        for query, root in (("", ""), (replica.address, ""), ("", "/prefix/"))[:in_turn]:
            fresh._kept, fresh._frame, fresh._sent = kept.Kept(), None, None
            assert html_of(old, query, root) == html_of(fresh, query, root)


def time_after(words, markup):
    return re.search(rf"{words} (\d\d:\d\d:\d\d)", text_of(markup))[1]


def test_a_quiet_deployment_gets_new_figures_with_their_own_time_and_no_new_drawing(monkeypatch):
    daemon = QuietDaemon(monkeypatch)
    page, rates = render.StatusPage(daemon.parts, daemon.parts.trends), {}
    html_of(page)
    monkeypatch.setattr(contents, "Contents", None)
    evaluations, seen = daemon.parts.evaluations, set()
    for _ in range(75):
        daemon.master.writes += 20
        now = daemon.run(2)
        [report] = daemon.parts.report().deployments
        rates[format_clock(now, now)] = format_rate(report.nodes[0].write_bytes_per_second)
        markup = html_of(page)
        assert headline(markup) == "OK No problem found"
        assert time_after("as of", markup) > format_clock(now - render.PAGE_LASTS, now)
        measured = time_after("figures of", markup)
        assert measured > format_clock(now - kept.FIGURES_LAST, now)
        if measured < format_clock(now - render.PAGE_LASTS - 5, now):
            assert time_after("oldest figures from", markup) == measured
        if measured in rates:
            assert f"writes {rates[measured]}" in text_of(markup)
            seen.add(rates[measured])
    assert len(seen) >= 3
    assert 2 <= daemon.parts.evaluations - evaluations <= 3


def test_news_in_a_quiet_deployment_shows_on_the_next_request(monkeypatch):
    daemon = QuietDaemon(monkeypatch)
    page = render.StatusPage(daemon.parts, daemon.parts.trends)
    assert boxes(html_of(page))[daemon.replica.address][0] == "ok"
    daemon.replica.kill()
    now = daemon.run(2)
    markup = html_of(page)
    assert boxes(markup)[daemon.replica.address][0] == "critical"
    assert time_after("figures of", markup) == format_clock(now, now)


def test_a_notes_new_evidence_shows_at_once_with_no_new_drawing(monkeypatch):
    def with_note(shown):
        note = reports.finding("resync_risk", severity="info", evidence={"seen": shown})
        return reports.report([reports.node()], [], [note])

    monitor = reports.FixedMonitor(with_note("first"))
    page = render.StatusPage(monitor, Trends())
    assert "<dd>first</dd>" in html_of(page)
    monkeypatch.setattr(contents, "Contents", None)
    monitor.latest = with_note("<!--hole-->\x1b")
    assert "<dd>&lt;!--hole--&gt;\\x1b</dd>" in html_of(page)


def test_it_is_no_news_which_sentinel_reports_a_group_but_a_lost_vote_is():
    report = guarded(replicas=2)[0].report
    [group] = [group for node in report.nodes for group in node.sentinel_groups]

    def told_by(address, told):
        nodes = (replace(n, sentinel_groups=(told,) * (n.address == address)) for n in report.nodes)
        return replace(report, nodes=tuple(nodes))

    prepared = kept.Prepared(told_by(group.sentinels[0], group))
    assert prepared.takes(
        told_by(group.sentinels[1], replace(group, replicas=group.replicas[::-1]))
    )
    assert not prepared.takes(told_by(group.sentinels[0], replace(group, voters=2)))


def test_the_age_of_an_incident_that_only_recovers_goes_on(monkeypatch):
    cause = reports.finding(started_at=reports.NOW)
    monitor = reports.FixedMonitor(reports.healthy_pair(pages=(Page(cause, cause.severity),)))
    page = render.StatusPage(monitor, Trends())
    for age in (1, 3):
        monkeypatch.setattr(time, "time", lambda age=age: reports.NOW + age)
        assert f"for {age} s" in html_of(page)


def test_a_search_that_finds_only_the_past_does_not_say_no_match():
    ended = IncidentSummary("a", "removed", "node_down", Severity.CRITICAL, "It died.", 0.0, 9.0)
    monitor = reports.FixedMonitor(reports.healthy_pair(), incidents=[ended])
    page = render.StatusPage(monitor, Trends())
    for query in ("node_down", "deployment=removed"):
        markup = html_of(page, query)
        assert ("It died." in markup, headline(markup)[:10]) == (True, "NO FINDING")
    assert headline(html_of(page, "split_brain")).startswith("NO MATCH")


def test_a_label_with_a_space_needs_no_quotes():
    monitor = reports.FixedMonitor(reports.healthy_pair(labels={"team": "Data Science"}))
    page = render.StatusPage(monitor, Trends())
    assert headline(html_of(page, f"team=Data Science {reports.MASTER}")).startswith("OK")
    assert headline(html_of(page, "team=Data")).startswith("NO MATCH")


@pytest.mark.parametrize(
    ("name", "change", "shown"),
    [
        ("stalled", lambda _: True, "STALE"),
        ("ready", lambda _: False, "Waiting for the first polls"),
        ("latest", lambda old: replace(old, input_faults=("no list",)), "No list."),
        ("latest", lambda old: replace(old, monitor=OWN_FAULT), "monitor_degraded"),
        ("latest", lambda _: reports.healthy_pair(labels={"team": "new"}), "team=new"),
        ("latest", lambda _: Report(()), "UNKNOWN"),
    ],
)
def test_a_healthy_page_is_sent_again_until_anything_changes(monkeypatch, name, change, shown):
    monkeypatch.setattr(time, "time", lambda: reports.NOW)
    monitor = reports.FixedMonitor(reports.healthy_pair())
    page = render.StatusPage(monitor, Trends())
    *_, html = page.pieces({})
    [again] = page.pieces({})
    assert again is html
    setattr(monitor, name, change(monitor.latest))
    assert shown not in html.decode().partition("<body>")[2].partition("<script>")[0]
    assert shown in b"".join(page.pieces({})).decode().partition("<script>")[0]
