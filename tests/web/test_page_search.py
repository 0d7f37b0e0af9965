import html
import re
from urllib.parse import parse_qs

import pytest

from redismon.report.history import RECENT_INCIDENTS, IncidentSummary
from redismon.report.result import Report, Severity
from redismon.report.sentinels import SentinelGroup
from tests.reports import deployment, finding, link, node
from tests.web.pages import boxes, cards, deployments, headline, rendered

ODD_NAME = 'my "odd\\ one=1'


def pair(name, number, team, *faults):
    master, replica = f"10.0.{number}.1:6379", f"10.0.{number}.11:6379"
    findings = [finding(rule, master, severity=severity) for rule, severity in faults]
    nodes = [node(master), node(replica, "replica")]
    return deployment(nodes, [link(master, replica)], findings, name=name, labels={"team": team})


def guarded():
    groups = tuple(
        SentinelGroup(name=name, master=f"{host}:1", replicas=(f"{host}:2",), sentinels=("s:1",))
        for name, host in (("orders", "a"), ("orders eu", "b"))
    )
    nodes = [
        *map(node, ("a:1", "a:2", "b:1", "b:2")),
        node("s:1", "sentinel", sentinel_groups=groups),
    ]
    return deployment(nodes, [link("a:1", "a:2"), link("b:1", "b:2")], name="shop")


FLEET = Report(
    (
        pair("cache-eu", 1, "platform-eu"),
        pair("cache", 2, "platform"),
        pair("queue", 3, "platform", ("fsync_stall", "warning")),
        pair("payments", 4, "billing", ("writes_lost", "critical"), ("resync_risk", "info")),
        pair(ODD_NAME, 5, "a b"),
        guarded(),
    )
)


@pytest.mark.parametrize(
    ("query", "names", "word"),
    [
        ("cache", ["cache", "cache-eu"], "OK"),
        ("deployment=cache", ["cache"], "OK"),
        ("cache EU", ["cache-eu"], "OK"),
        ("cache queue", ["queue", "cache", "cache-eu"], "WARNING"),
        ("team=platform", ["queue", "cache"], "WARNING"),
        ("team=platform cache", ["cache"], "OK"),
        ("team=billing team=platform-eu", ["payments", "cache-eu"], "CRITICAL"),
        ("team=plat", [], "NO MATCH"),
        ("10.0.1.1:6379 10.0.3.11:6379", ["queue", "cache-eu"], "WARNING"),
        ("10.0.4.11", ["payments"], "CRITICAL"),
        ("fsync_stall", ["queue"], "WARNING"),
        ("fsync", ["queue"], "WARNING"),
        ("rule=writes_lost", ["payments"], "CRITICAL"),
        ("resync_risk", ["payments"], "CRITICAL"),
        ("critical", ["payments"], "CRITICAL"),
        ("critical warning", ["payments", "queue"], "CRITICAL"),
        ("warning team=platform", ["queue"], "WARNING"),
        ("critical team=platform", [], "NO MATCH"),
        ("orders", ["shop"], "OK"),
        (ODD_NAME, [ODD_NAME], "OK"),
        ('team="a b"', [ODD_NAME], "OK"),
        ('" = == \\', [], "NO MATCH"),
    ],
)
def test_a_search_shows_what_matches_under_its_own_headline(query, names, word):
    page = rendered(FLEET, query)
    assert deployments(page) == names
    assert headline(page).startswith(word)
    assert f"<title>{word} · " in page
    assert len(cards(page)) <= len({"payments", "queue"} & set(names))
    assert re.search(r'Show everything</a>\s*<span class="badge critical">', page)


def test_a_search_is_not_told_no_match_while_older_incidents_were_not_searched():
    newest = tuple(
        IncidentSummary(f"{n:012}", "cache", "link_down", Severity.WARNING, "", n, n + 1)
        for n in range(RECENT_INCIDENTS)
    )
    assert headline(rendered(FLEET, "split_brain", newest[1:])).startswith("NO MATCH")
    page = rendered(FLEET, "split_brain", newest)
    assert headline(page).startswith("NO FINDING")
    assert 'incidents?q=split_brain">Search all past incidents' in page


def test_the_figures_are_those_of_what_is_shown():
    assert "4 of 4 nodes up" in rendered(FLEET, "cache")


@pytest.mark.parametrize(("query", "host"), [("group=orders", "a"), ('group="orders eu"', "b")])
def test_a_sentinel_group_finds_its_servers_and_its_sentinels(query, host):
    page = rendered(FLEET, query)
    assert set(boxes(page)) == {f"{host}:1", f"{host}:2", "s:1"}
    assert page.count("Sentinel group <a") == 1


def test_each_deployments_own_link_finds_only_it():
    links = re.findall(r'<h3><a href="\?([^"]*)">(.*?)</a>', rendered(FLEET))
    assert len(links) == len(FLEET.deployments)
    for query, name in links:
        assert deployments(rendered(FLEET, parse_qs(query)["q"][0])) == [html.unescape(name)]
