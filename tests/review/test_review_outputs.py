"""The review's command and routes."""

import json
import re
from urllib.parse import quote

import pytest

from redismon.cli.main import run
from tests.review.desk import Desk
from tests.synthetic import MB

MARKUP = "<img src=x>|*a*\x1b[2J"


@pytest.fixture
def command(capsys):
    def review(*arguments):
        code = run(["review", *arguments])
        out, err = capsys.readouterr()
        return code, out, err

    return review


def test_the_text_leads_with_the_period_and_what_to_fix(desk, command):
    desk.pair(name="cache")
    desk.pair(2 * MB, name="queue")
    code, text, _ = command("--url", desk.url)
    assert code == 0
    assert (
        "(30 days). redismon watched 32 s (under 0.1%) of it. Nothing is known of the rest."
        in " ".join(text.split())
    )
    assert re.findall(r"^\d\. (.*)", text, re.M) == [
        "queue: the backlog is too small for the peak",
        "cache, queue: no automatic failover",
        "cache, queue: redismon cannot tell",
    ]
    assert re.search(r"^queue +only if on separate machines +unknown +no: backlog", text, re.M)


def test_the_json_is_that_of_the_route(desk, command):
    desk.pair(name="cache")
    desk.pair(name="queue")
    code, text, _ = command("--url", desk.url, "--format", "json", "--deployment", "queue")
    assert (code, json.loads(text)) == (0, desk.review("?deployment=queue"))
    assert {each["deployment"] for each in json.loads(text)["fixes"]} == {"queue"}


def test_since_takes_a_time(desk, command):
    desk.pair()
    _, text, _ = command("--url", desk.url, "--format", "json", "--since", "2027-01-01T10:00")
    assert json.loads(text)["since"] == "2027-01-01T10:00:00Z"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--deployment", "cahce"], "cahce"),
        (["--since", "soon"], "--since: expected a duration"),
        (["--since", "2999-01-01"], "in the future"),
    ],
)
def test_bad_input_is_an_error(desk, command, arguments, said):
    desk.pair(name="cache")
    code, text, error = command("--url", desk.url, *arguments)
    assert (code, text) == (3, "")
    assert said in error


@pytest.mark.parametrize("route", ["/review", "/api/v1/review"])
def test_the_routes_refuse_bad_parameters(desk, route):
    desk.pair()
    queries = "since=soon", "limit=1", "deployment=other", "since=0001-01-01", "since=0s"
    assert [desk.get(f"{route}?{each}")[0] for each in queries] == [400, 400, 404, 200, 200]


def test_shards_and_a_pair_give_one_list(desk, command):
    desk.pair(name="cache")
    with Desk() as other:
        other.pair(name="cache")[0].run(100)
        other.pair(2 * MB, name="queue")
        urls = "--url", desk.url, "--url", other.url, "--format", "json"
        found = json.loads(command(*urls)[1])
        assert command(*urls, "--deployment", "queue")[0] == 0
    assert [each["watched_seconds"] > 100 for each in found["deployments"]] == [True, False]
    assert [each["deployment"] for each in found["fixes"]] == ["queue", *["cache", "queue"] * 2]
    code, text, error = command(*urls)
    assert (code, len(json.loads(text)["warnings"])) == (3, 1)
    assert other.url in error


def test_a_name_stays_text(desk, command):
    desk.pair(name=MARKUP)
    desk.pair(name="other")
    assert "\x1b" not in command("--url", desk.url)[1]
    assert r"\<img src=x\>\|\*a\*" in command("--url", desk.url, "--format", "markdown")[1]
    for query in ("", f"?deployment={quote(MARKUP)}", "?deployment=<img>", "?since=<img>"):
        assert "<img" not in desk.get(f"/review{query}")[1]
