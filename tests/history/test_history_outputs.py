"""The history's routes and its command."""

import json
import re
import socket
import time
from html import escape

import pytest
from markdown_it import MarkdownIt

from redismon.cli import history
from redismon.cli.main import run
from redismon.facts.events import Event, EventKind
from redismon.facts.text import printable
from redismon.output.post_mortem_report import Markdown
from tests.history.stage import opened, slow_link
from tests.reports import COMMAND, HOSTILE, MASTER, NOW, link


def test_the_list_has_the_documented_fields(stage):
    stage.play("a", summary="It is down.")
    assert stage.listed() == [
        {
            "id": "a",
            "deployment": "default",
            "rule": "link_down",
            "severity": "critical",
            "summary": "At the time: It is down. The fault lasted 60 s.",
            "started_at": "2026-01-31T03:07:00Z",
            "ended_at": "2026-01-31T03:08:00Z",
        }
    ]


def test_pages_give_each_incident_once_also_where_they_began_together(stage):
    for number in range(130):
        stage.play(f"i{number:03}", NOW + number // 3 / 7)
    stage.wait_stored("i129")
    seen, cursor = [], ""
    while cursor is not None:
        page = stage.get(f"/api/v1/incidents?limit=13{cursor}")[1]
        seen += [each["id"] for each in page["incidents"]]
        cursor = page["next_cursor"] and f"&cursor={page['next_cursor']}"
    assert seen == [f"i{number:03}" for number in reversed(range(130))]
    assert [each.id for each in stage.call(stage.history.recent)] == seen[:100]


def test_since_and_deployment_narrow_the_list(stage):
    stage.note(opened("open", NOW - 9000, "b"))
    stage.play("old", NOW - 5000)
    stage.play("new")
    stage.wait_stored("new")
    for query, expected in {
        "since=2026-01-31T03:07:30Z": ["new", "open"],
        "deployment=default": ["new", "old"],
    }.items():
        assert [each["id"] for each in stage.listed(f"?{query}")] == expected


@pytest.mark.parametrize("route", ["incidents", "events"])
def test_a_bad_query_gets_400_and_names_the_parameter(stage, route):
    limits = "limit=0", "limit=1001", "limit=x", "limit=", "limit=%C2%B2"
    for query in (*limits, "since=soon", "since=-1h", "cursor=7", "cursor=nan_a", "page=2"):
        status, answer = stage.get(f"/api/v1/{route}?{query}")
        assert (status, query.partition("=")[0] in answer["error"]) == (400, True), query


@pytest.mark.parametrize("name", ["3f9a1c07b2e4", "%ff%00%3Cb%3E"])
def test_an_unknown_incident_gets_a_helpful_404(stage, name):
    status, page = stage.get(f"/incidents/{name}")
    assert (status, "another shard" in page, 'href="../"' in page) == (404, True, True)
    assert stage.get(f"/api/v1/incidents/{name}")[0] == 404


def test_the_page_has_only_relative_links_and_marks_old_advice(stage):
    world, _, replica = slow_link(stage)
    route = f"/incidents/{stage.listed()[0]['id']}"
    during = stage.get(route)[1]
    replica.bandwidth = 1e7
    world.run(200)
    after = stage.get(route)[1]
    assert ["out of date" in page for page in (during, after)] == [False, True]
    assert ['id="now"' in page for page in (during, after)] == [True, False]
    links = re.findall(r'(?:href|src)="([^"]+)"', after)
    assert "../runbook/output_buffer_growth" in links
    assert [each for each in links if not each.startswith(("../", "data:"))] == []


def history_of(stage, capsys, *arguments, code=0):
    assert run(["history", "--url", stage.url, *arguments]) == code
    captured = capsys.readouterr()
    return captured.err if code else captured.out


def test_hostile_text_is_stored_and_stays_text_everywhere(stage, capsys):
    text = HOSTILE
    report = opened(
        "a",
        deployment=text,
        links=[link(text, text, lag_bytes=1)],
        node=text,
        summary=text,
        evidence={"a": text, "b": [text]},
        advice=(text, f"redis-cli {text}"),
    )
    stage.note(report, [Event(EventKind.MAINTENANCE_STARTED, NOW, text, text, during=text)])
    stage.call(stage.history.retain, [])
    stage.wait_stored("a")
    assert stage.story("a")["summary"] == f"At the time: {printable(text)}"
    assert '<b>"a' not in stage.get("/incidents/a")[1]
    for arguments in (["a"], [], ["--events"]):
        for kind in ("text", "json", "markdown"):
            shown = history_of(stage, capsys, *arguments, "--since", "3650d", "--format", kind)
            assert "bold" in shown
            assert shown.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    "text",
    [
        *("# a", "- a", "+ a", "1. a", "12) a", "> a", "---", "===", "```", "~~~", "[a]: b"),
        *(
            "*a* _b_ __c__ ~~d~~ ``e`` `f",
            "<b>a</b> &amp;",
            "![a](b) [c](d) <e:f>",
            "a | b \\| c\\",
        ),
        HOSTILE,
    ],
)
def test_markdown_renders_as_the_text_that_it_was_given(text):
    render = MarkdownIt().enable(["table", "strikethrough"]).render
    html = escape(printable(text)).replace("&#x27;", "'")
    assert render(Markdown().paragraph(text)) == f"<p>{html}</p>\n"
    assert render(Markdown().heading(text, 1)) == f"<h1>{html}</h1>\n"
    assert f"<td>{html}</td>\n<td>z</td>" in render(Markdown().table("ab", [(text, "z")]))
    assert render(Markdown().command(text)).endswith(f'"language-sh">{html}\n</code></pre>\n')


def test_a_command_in_a_sentence_stays_code_and_can_hold_no_markup():
    render = MarkdownIt().enable(["table"]).render
    text = "Run `CONFIG SET a_ <b>*c*</b> -> [d](e)` *now*"
    html = "Run <code>CONFIG SET a_ &lt;b&gt;*c*&lt;/b&gt; -&gt; [d](e)</code> *now*"
    assert render(Markdown().paragraph(text)) == f"<p>{html}</p>\n"
    table = render(Markdown().table("ab", [(text, "`a | <b>`")]))
    assert f"<td>{html}</td>\n<td>`a | &lt;b&gt;`</td>" in table


def test_the_page_links_to_its_markdown(stage, capsys):
    stage.play("a", advice=(COMMAND,))
    assert 'href="../incidents/a.md"' in stage.get("/incidents/a")[1]
    shown = history_of(stage, capsys, "a", "--format", "markdown")
    assert stage.get("/incidents/a.md") == (200, shown)
    assert stage.get("/incidents/b.md")[0] == 404


def test_a_post_mortem_in_markdown(stage, capsys):
    stage.play("a", summary="It is down.", advice=("Raise the limit:", COMMAND))
    shown = history_of(stage, capsys, "a", "--format", "markdown")
    assert shown.startswith("# Incident a: link_down in default\n\nCritical. From 2026-01-31 03:07")
    assert f"| 03:07:00 | link_down on {MASTER} began |" in shown
    assert f"```sh\n{COMMAND}\n```" in shown
    assert "may be out of date" in shown


def test_the_command_lists_a_day_through_all_pages(stage, capsys, monkeypatch):
    assert history_of(stage, capsys) == "No incidents in the last 24 h.\n"
    monkeypatch.setattr(history, "PAGE", 2)
    for hours in (30, 5, 4, 3):
        stage.play(f"h{hours}", time.time() - hours * 3600)
    rows = history_of(stage, capsys).splitlines()
    assert [row.split()[0] for row in rows] == ["ID", "h3", "h4", "h5"]
    shown = history_of(stage, capsys, "--since", "2d", "--format", "json")
    assert len(json.loads(shown)["incidents"]) == 4


def test_the_command_says_what_is_wrong(stage, capsys):
    assert "no incident with that id" in history_of(stage, capsys, "abc", code=3)
    assert "ID looks like" in history_of(stage, capsys, "a/b c", code=3)
    assert "expected a duration" in history_of(stage, capsys, "--since", "soon", code=3)
    stage.play("a")
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        dead = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        assert f"no answer from {dead}" in history_of(stage, capsys, "--url", dead, code=3)
        assert run(["history", "--url", dead, "--url", stage.url, "a"]) == 0
