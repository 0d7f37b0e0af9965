"""The page keeps its parts between requests, and must never show an old one."""

import time

from msgspec.structs import replace

from redismon.output.trends import Trends
from redismon.report.history import IncidentSummary
from redismon.report.result import Report, Severity
from redismon.web.page import drawing, render
from tests import reports
from tests.synthetic import KB, MB, group
from tests.web.pages import headline, text_of


def html_of(page, query="", root=""):
    return b"".join(page.pieces({"q": query}, root)).decode()


def test_a_kept_page_is_the_same_as_a_new_one_through_faults_and_recovery(monkeypatch):
    world, master, replica, other = group(2, writes=1 * MB)
    monitor, trends = reports.FixedMonitor(), Trends()
    kept = render.StatusPage(monitor, trends)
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
        for query, root in (("", ""), (replica.address, ""), ("", "/prefix/")):
            fresh._kept = render.Kept()
            assert html_of(kept, query, root) == html_of(fresh, query, root)


def test_only_a_deployment_with_new_figures_is_drawn_again(monkeypatch):
    drawn = []
    monkeypatch.setattr(drawing, "chart_of", drawn.append)
    first, second = (reports.healthy_pair(name=name).deployments[0] for name in "ab")
    first = replace(first, figures_at=reports.NOW)
    monitor = reports.FixedMonitor(Report((first, second)))
    trends = Trends()
    for each in (first, second):
        trends.note(each)
    page = render.StatusPage(monitor, trends)
    html_of(page)
    assert len(drawn) == 4
    polled = replace(first, evaluated_at=reports.NOW + 20)
    monitor.latest = Report((polled, replace(second, links=(reports.link(lag_bytes=5),))))
    html_of(page)
    assert len(drawn) == 6


def test_a_quiet_deployments_figures_have_their_own_time_and_are_not_stale(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: reports.NOW + 28)
    (quiet,), trends = reports.healthy_pair().deployments, Trends()
    trends.note(quiet)
    quiet = replace(quiet, evaluated_at=reports.NOW + 27, figures_at=reports.NOW)
    monitor = reports.FixedMonitor(Report((quiet,)))
    markup = html_of(render.StatusPage(monitor, trends))
    assert headline(markup) == "OK No problem found"
    assert "as of 03:07:27 UTC oldest figures from 03:07:00" in text_of(markup)
    assert "figures of 03:07:00" in text_of(markup)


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


def test_a_healthy_page_is_sent_again_until_anything_changes_or_it_is_old(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: reports.NOW)
    (quiet,) = reports.healthy_pair().deployments
    monitor = reports.FixedMonitor(Report((quiet,)))
    page = render.StatusPage(monitor, Trends())
    html = html_of(page).encode()
    monitor.latest = Report((replace(quiet, evaluated_at=reports.NOW + 2),))
    assert page.unchanged({"q": ""}, "") == html
    assert page.unchanged({"q": "other"}, "") is page.unchanged({"q": ""}, "/prefix/") is None
    for name, value in (
        ("stalled", True),
        ("ready", False),
        ("latest", Report((replace(quiet, links=(reports.link(lag_bytes=5),)),))),
        ("latest", Report((quiet,), ("cannot read a list",))),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(monitor, name, value)
            assert page.unchanged({"q": ""}, "") is None
    monkeypatch.setattr(time, "time", lambda: reports.NOW + render.PAGE_LASTS)
    assert page.unchanged({"q": ""}, "") is None
