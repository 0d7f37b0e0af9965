"""The page is green only when it knows that all is well."""

import re

import pytest

from redismon.engine.core import Core
from redismon.facts.observations import FailureKind, Waiting
from redismon.output.screen import Screen
from redismon.output.watch_text import show_headline
from redismon.report.result import Page, Report
from tests import reports
from tests.synthetic import INTERVAL, pair
from tests.web.pages import boxes, headline, rendered, text_of

GREEN_ICON = "%232a8"


def assert_in_doubt(world, word, status="ok"):
    """Everywhere a person looks, even while the status for programs is still OK."""
    assert world.report.status == status
    page = rendered(world)
    assert headline(page).startswith(word)
    assert f"<title>{word} · " in page
    assert GREEN_ICON not in page
    assert not re.search(r'class="(\w+ )?ok\b(?![^>]*>\s*<b>)', page)
    screen = Screen()
    show_headline(screen, Report((world.report,)), now=world.now, stalled=False)
    assert screen.text().startswith(word)
    assert "no problem found" not in (screen.text() + page).lower()
    return page


def test_a_healthy_pair_is_green():
    page = rendered(pair()[0])
    assert headline(page) == "OK No problem found"
    assert GREEN_ICON in page
    assert {tone for tone, _ in boxes(page).values()} == {"ok"}


@pytest.mark.parametrize("victim", [1, 2])
@pytest.mark.parametrize("how", [FailureKind.REFUSED, FailureKind.TIMEOUT, FailureKind.DNS])
def test_a_node_that_has_only_just_stopped_answering(victim, how):
    world, server = (parts := pair())[0], parts[victim]
    server.fails = how
    page = assert_in_doubt(world.run(2), "UNKNOWN")
    assert headline(page) == "UNKNOWN No usable answer from 1 node"
    assert boxes(page)[server.address][0] == "critical"


def test_a_node_that_keeps_a_poll_waiting():
    world, _, replica = pair()
    world.step([Waiting(replica.address, world.now - 3)])
    tone, words = boxes(assert_in_doubt(world, "UNKNOWN"))[replica.address]
    assert tone == "unknown"
    assert "slow to answer" in words


def test_a_node_that_has_not_answered_since_redismon_restarted():
    world, master, replica = pair()
    memory = world.core.memory
    for endpoint in memory.tracked.endpoints.values():
        endpoint.contact.start_afresh(keep_failure=False)
    world.core = Core(world.core.deployment, INTERVAL, memory=memory)
    world.step([])
    world.step([world.scrape(world.plan[master.address])])
    page = assert_in_doubt(world, "UNKNOWN", "unknown")
    assert "1 of 2 nodes up" in page
    tone, words = boxes(page)[replica.address]
    assert tone == "unknown"
    assert "no answer since redismon started" in words


def test_a_problem_that_is_still_pending():
    world, _, replica = pair()
    replica.cut = True
    page = assert_in_doubt(world.run(4), "PENDING")
    assert headline(page) == "PENDING 1 possible problem, not confirmed yet"
    assert boxes(page)[replica.address][0] == "unknown"


def test_a_node_that_refuses_the_login_is_up_but_not_well():
    world, _, replica = pair()
    replica.fails = FailureKind.AUTH
    page = rendered(world.run(2))
    assert headline(page).startswith("UNKNOWN")
    assert "2 of 2 nodes up" in page
    assert boxes(page)[replica.address][0] == "unknown"


def test_the_badge_of_one_deployment_among_several():
    silent = reports.deployment([reports.node(up=False)], name="silent")
    page = rendered(Report((reports.deployment([reports.node()], name="well"), silent)))
    assert "silent UNKNOWN" in text_of(page)
    assert "well OK" in text_of(page)


def test_an_incident_whose_nodes_still_recover():
    head = reports.finding(id="abc", summary="The fault has ended.")
    page = rendered(reports.healthy_pair(pages=(Page(head, head.severity),)))
    assert headline(page) == "RECOVERING 1 incident still open"
    assert 'href="incidents/abc"' in page
