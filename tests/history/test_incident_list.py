"""The list of incidents, its search, and the names of deployments."""

import html
import re

import pytest

from redismon.report.result import Report
from redismon.web.post_mortem import listing
from tests import reports
from tests.history.stage import Stage, opened
from tests.live.harness import redismon
from tests.reports import NOW, REPLICA

COUNT = 230  # more than are kept in memory, and than one read of a search


@pytest.fixture(scope="module")
def stage():
    assert COUNT > listing.READ_AT_ONCE
    with Stage() as stage:
        labelled = reports.deployment(name="cache", labels={"team": "Data Science"})
        stage.monitor.latest = Report(
            (labelled, reports.deployment([reports.node()], name="queue"))
        )
        stage.play("oldest", NOW - 9000, "cache", replica=REPLICA, summary="It lost <b>all</b>.")
        stage.play("gone", NOW - 8000, "removed", rule="node_down", severity="warning")
        for number in range(COUNT):
            stage.play(f"i{number}", NOW + number, "queue", summary="The cache is cold.")
        stage.note(opened("now", NOW + 999, "queue", rule="split_brain"))
        stage.wait_stored(f"i{COUNT - 1}")
        yield stage


def shown(markup):
    return re.findall(r'href="incidents/(\w+)"', markup)


def test_the_pages_lead_through_all_of_the_history(stage):
    seen, link = [], [""]
    while link:
        status, markup = stage.get(f"/incidents{html.unescape(link[0])}")
        assert status == 200
        assert re.findall(r'href="incidents/(\w+)\.md"', markup) == shown(markup)
        seen += shown(markup)
        link = re.findall(r'rel="next" href="(.*?)"', markup)
    assert seen == ["now", *(f"i{n}" for n in reversed(range(COUNT))), "gone", "oldest"]
    assert "It lost &lt;b&gt;all" in markup
    assert stage.get("/incidents/oldest.md")[0] == 200


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("team=Data+Science", ["oldest"]),
        ("critical+TEAM=data+science+link_down", ["oldest"]),
        ("cache", ["oldest"]),
        (REPLICA, ["oldest"]),
        ("LOST", ["oldest"]),
        ("removed", ["gone"]),
        ("warning", ["gone"]),
        ("state=open", ["now"]),
        ("node_down+split_brain", ["now", "gone"]),
        ("%25", []),
    ],
)
def test_a_search_reaches_the_oldest_incident(stage, search, found):
    assert [each["id"] for each in stage.listed(f"?q={search}")] == found
    assert shown(stage.get(f"/incidents?q={search}")[1]) == found


def test_an_open_incident_is_listed_as_it_is_now():
    with Stage() as stage:
        stage.note(opened("a", summary="It will be dropped in 9 s."))
        stage.monitor.latest = Report((opened("a", summary="Ended.", standing="held"),))
        markup = stage.get("/incidents")[1]
    assert ("dropped in" in markup, "open: recovering" in markup) == (False, True)


def test_a_search_has_pages_too(stage):
    first = stage.get("/api/v1/incidents?q=cold&limit=220")[1]
    rest = stage.get(f"/api/v1/incidents?q=cold&cursor={first['next_cursor']}")[1]
    assert (len(first["incidents"]), len(rest["incidents"]), rest["next_cursor"]) == (220, 10, None)


@pytest.mark.parametrize(
    "route", ["/api/v1/incidents", "/api/v1/events", "/api/v1/report", "/incidents"]
)
def test_an_unknown_deployment_is_an_error_on_every_route(stage, route):
    status, answer = stage.get(f"{route}?deployment=cahce")
    assert (status, "cahce" in str(answer), "cache, queue" in str(answer)) == (404, True, True)
    assert stage.get(f"{route}?deployment=%ff%3Cimg%3E")[0] == 404
    assert stage.get(f"{route}?deployment=cache")[0] == 200


def test_a_bad_parameter_gets_a_page_that_says_so(stage):
    status, markup = stage.get("/incidents?since=soon")
    assert (status, "expected a duration" in markup) == (400, True)


def test_the_report_of_one_deployment(stage):
    assert stage.get("/api/v1/report?deployment=cache")[1]["nodes"] == []
    assert len(stage.get("/api/v1/report?deployment=queue")[1]["nodes"]) == 1


def test_the_command_knows_a_removed_deployment_and_not_a_misspelt_one(stage):
    def history(*arguments):
        return redismon("history", "--url", stage.url, *arguments)

    misspelt = history("--deployment", "cahce")
    assert (misspelt.code, "cahce" in misspelt.stderr) == (3, True)
    assert "gone" in history("--deployment", "removed", "--since", "2026-01-30T10:00").stdout
    nothing = history("--deployment", "removed", "--since", "2026-02-01T12:00+02:00")
    assert (nothing.code, nothing.stdout) == (0, "No incidents since 2026-02-01 10:00:00 UTC.\n")
    assert "--since: expected a duration" in history("--since", "soon").stderr
    with Stage() as other_shard:
        both = history("--url", other_shard.url, "--deployment", "cache", "--since", "2026-01-30")
    assert (both.code, "oldest" in both.stdout) == (0, True)
