import re

import pytest

from redismon.facts.events import Event, EventKind
from redismon.output.trends import Trends
from redismon.report.history import IncidentSummary
from redismon.report.result import Report, Severity
from redismon.web.page import render
from tests import reports
from tests.reports import FixedMonitor, deployment, finding, link, node, report, shard_address

SMALL = 100_000  # bytes


def pieces(sample, **query):
    trends = Trends()
    for each in sample.deployments:
        trends.note(each)
    return render.StatusPage(FixedMonitor(sample), trends).pieces(query)


def page(sample, **query):
    return b"".join(pieces(sample, **query)).decode().partition("<body>")[2]


def drawn(html):
    return re.findall(r'<div class="node [^>]*>\s*<b>(.*?)</b>', html)


def fleet(count, troubled):
    pair = [node(), node(reports.REPLICA, "replica")], [link(lag_bytes=0)]
    return Report(
        tuple(
            deployment(*pair, [finding()] * (n == troubled), name=f"d{n}", labels={"n": f"v{n}"})
            for n in range(count)
        )
    )


def test_an_incident_reads_from_status_to_events():
    html = page(reports.slow_chain())
    parts = ["CRITICAL", "output_buffer_growth", "<code>redis-cli", "As a result", "replica_lag"]
    parts += ["via 127.0.0.1:7000", ">dropped in 105 s", "<svg", "Not checked", "Recent events"]
    assert [html.index(part) for part in parts] == sorted(html.index(part) for part in parts)


def test_findings_that_page_nobody_are_folded_unless_they_cause_one_that_does():
    quiet = [finding(state="pending"), finding("resync_risk", severity="info", id="note")]
    assert "<article" not in page(report([node()], [], quiet))
    assert "<article" in page(report([node()], [], [*quiet, finding("x", caused_by="note")]))


def test_paging_reaches_each_of_a_thousand_nodes_once_with_the_troubled_first():
    whole = reports.cluster(500).deployments[0]
    sample = report(whole.nodes, whole.links, [finding(node=shard_address(499))])
    count = int(re.search(r"Page 1 of (\d+)", page(sample))[1])
    pages = [page(sample, page=str(number + 1)) for number in range(count)]
    assert max(map(len, pages)) < SMALL
    assert drawn(pages[0])[0] == shard_address(499)
    assert sorted(a for html in pages for a in drawn(html)) == sorted(
        n.address for n in whole.nodes
    )


@pytest.mark.parametrize("number", ["0", "-1", "x", "²", "99", "9" * 5000])
def test_a_page_number_out_of_range_still_shows_a_page(number):
    assert len(drawn(page(reports.healthy_pair(), page=number))) == 2


@pytest.mark.parametrize(
    ("query", "names"), [("deployment=d4", ["d4"]), ("N=V499", ["d499"]), ("nothing", [])]
)
def test_of_many_deployments_one_can_be_found(query, names):
    html = page(fleet(500, troubled=300), q=query)
    assert re.findall(r'<h3><a href="[^"]*">(\w+)', html) == names
    assert "CRITICAL" in html.partition('id="filter"')[2]


def test_of_many_deployments_the_troubled_come_first():
    html = page(fleet(500, troubled=300))
    assert re.search(r'<h3><a href="[^"]*">(\w+)', html)[1] == "d300"
    assert len(html) < SMALL


@pytest.mark.parametrize("chained", [True, False])
def test_one_huge_shard_in_trouble_stays_small_and_searchable(chained):
    names = [f"n{number}" for number in range(1000)]
    links = map(link, names if chained else ["n0"] * 999, names[1:])
    findings = [finding(f"rule{n % 50}", name) for n, name in enumerate(names)]
    unchecked = tuple(reports.unchecked(node=name, reason=name) for name in names)
    sample = report(map(node, names), links, findings, unchecked=unchecked)
    assert len(page(sample)) < SMALL
    assert drawn(page(sample, q="n777"))[:2] == ["n0", "n777"]


@pytest.mark.parametrize("edges", ["ab ba", "aa", "ab bc cb", "ac bc", "xa", "ab ac bd cd"])
def test_any_graph_has_each_link_drawn_once(edges):
    html = page(report(map(node, "abcd"), [link(*edge) for edge in edges.split()]))
    assert html.count('class="edge') == len(edges.split())
    assert set(drawn(html)) >= set("abcd")


def test_events_are_newest_first_without_the_routine():
    kinds = EventKind.RESTARTED, EventKind.PROMOTED, *[EventKind.FORKED] * 50
    events = tuple(Event(kind, reports.NOW + n, "a") for n, kind in enumerate(kinds))
    html = page(reports.healthy_pair(events=events))
    assert html.index("a became a master") < html.index("a restarted")
    assert "forked" not in html


def test_server_text_and_the_query_stay_text():
    for query in ("", reports.HOSTILE):
        html = page(reports.hostile(), q=query)
        assert r"\x1b[31m[bold]&lt;b&gt;" in html
        assert "[bold]<b>" not in html
        assert html.replace("\n", "").isprintable()


def test_rendering_can_pause_at_every_deployment():
    assert list(pieces(fleet(500, troubled=1))).count(b"") > 500


def test_advice_shows_quoted_words_as_code():
    advice = ("Run `redismon failover-check` in 5 s, with `<b>`. One ` is left.",)
    html = page(report([node()], [], [finding(advice=advice)]))
    assert (
        'Run <code class="quoted">redismon failover-check</code> in 5&nbsp;s, with '
        '<code class="quoted">&lt;b&gt;</code>. One ` is left.'
    ) in html


@pytest.mark.parametrize("state", ["down", "missing", "syncing", "unknown"])
def test_a_link_that_does_not_work_is_never_called_level(state):
    broken = link(state=state, lag_bytes=0, lag_seconds=0.0)
    html = page(report([node(), node(reports.REPLICA, "replica")], [broken]))
    assert f"<p><b>{state}</b></p>" in html


def test_ended_incidents_are_listed_with_a_link_and_can_be_searched():
    def incident(name, rule, **times):
        what = name, "default", rule, Severity.CRITICAL, "A master has not answered."
        return IncidentSummary(*what, 100.0, nodes=(f"{name}:6379",), **times)

    monitor = FixedMonitor(reports.healthy_pair())
    monitor.incidents = (
        incident("open", "node_down"),
        incident("a", "node_down", ended_at=250.0),
        incident("b", "link_down", ended_at=110.0),
    )

    def listed(query):
        html = b"".join(render.StatusPage(monitor, Trends()).pieces({"q": query})).decode()
        return re.findall(r'href="incidents/(\w+)">.*?closed ([^<]*)', html, re.DOTALL)

    assert listed("") == [("a", "Jan 01 00:04:10"), ("b", "Jan 01 00:01:50")]
    assert listed("link_down") == listed("node=b:6379") == [("b", "Jan 01 00:01:50")]


def test_an_event_about_the_whole_deployment_is_shown_with_any_of_its_nodes():
    events = (Event(EventKind.MAINTENANCE_STARTED, reports.NOW, "", during="move"),)
    for query in ("", reports.REPLICA):
        assert "of the deployment began: move" in page(reports.healthy_pair(events=events), q=query)


def test_a_storm_of_incidents_stays_small():
    sample = Report(
        tuple(deployment([node(up=False)], [], [finding()], name=f"d{n}") for n in range(500))
    )
    html = page(sample)
    assert "500 open incidents" in html
    assert "480 more incidents" in html
    assert len(html) < SMALL
