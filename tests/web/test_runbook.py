import re
from pathlib import Path

import pytest

from redismon.rules.registry import RULES
from redismon.web.page.render import asset
from redismon.web.page.runbook import Runbook
from tests.reports import FixedMonitor
from tests.web.pages import text_of
from tests.web.test_http import get

RUNBOOK = Runbook()


def entry(rule):
    status, page = RUNBOOK.page(rule)
    assert status == 200
    return page.decode().partition("</h1>")[2].partition("<h2>All rules")[0]


def test_the_text_is_the_manuals():
    assert asset("runbook.md") == (Path(__file__).parents[2] / "docs/runbook.md").read_text()


@pytest.mark.parametrize("rule", RULES)
def test_each_rule_has_a_page_whose_links_lead_to_other_rules(rule):
    html = entry(rule)
    assert "<strong>What to do:</strong>" in html
    assert set(re.findall(r'href="([^"]*)"', html)) <= set(RULES)
    assert html.count("<a ") == html.count("</a>")
    assert not re.search(r"`|\]\(|\|---", html)


def test_tables_and_links_keep_their_meaning():
    assert "<td><code>follows_itself</code></td>" in entry("link_down")
    assert "declared.memory_limit (see docs/configuration.md)" in text_of(entry("memory_pressure"))
    assert any('<a href="split_brain">' in entry(rule) for rule in RULES)


def test_it_is_served_under_a_strict_policy():
    status, headers, body = get("/runbook/node_down")
    assert (status, headers["Content-Type"]) == (200, "text/html; charset=utf-8")
    assert headers["Content-Security-Policy"].startswith("default-src 'none'; style-src 'sha256-")
    assert "<h1>node_down</h1>" in body


def test_the_runbook_itself_lists_every_rule():
    status, _, body = get("/runbook")
    assert status == 200
    assert set(re.findall(r'href="runbook/(\w+)"', body)) == set(RULES)


def test_an_unknown_rule_gets_the_list_of_rules():
    status, _, body = get("/runbook/%3Cimg%3E")
    assert status == 404
    assert 'href="../runbook/node_down"' in body
    assert "<img" not in body


@pytest.mark.parametrize("start", ["", "/", "/ops/redismon"])
def test_a_proxy_may_cut_the_prefix_off_or_pass_it_on(start):
    monitor = FixedMonitor(public_url="https://example.com/ops/redismon")
    assert "<h1>node_down</h1>" in get(f"{start}/runbook/node_down", monitor)[2]
    assert 'value="a+b c"' in get(f"{start or '/'}?q=a%2Bb+c", monitor)[2]


def test_a_trailing_slash_is_taken_off_without_losing_a_prefix():
    status, headers, _ = get("/runbook/node_down/?a=1", allow_redirects=False)
    assert (status, headers["Location"]) == (302, "../node_down?a=1")


@pytest.mark.parametrize(
    ("headers", "root"),
    [({"Host": "example.com"}, "/ops/"), ({"X-Forwarded-Host": "example.com"}, "/ops/"), ({}, "")],
)
def test_links_have_the_prefix_only_at_the_public_address(headers, root):
    body = get("/", FixedMonitor(public_url="https://example.com/ops"), headers=headers)[2]
    for path in ("metrics", "api/v1/report", "runbook/output_buffer_growth"):
        assert f'href="{root}{path}"' in body
