"""An incident's page in headless Chromium."""

import json
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from redismon.demo.scenarios import SlowLink
from tests.history.stage import Stage, opened
from tests.inbox import Inbox
from tests.integration.test_status_page import MARKUP, page  # noqa: F401

PHONE = {"width": 360, "height": 740}


def fits(browser):
    return browser.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.seconds(50)
def test_an_alerts_link_works_during_after_and_after_a_restart(lab, watch, page):  # noqa: F811
    incident, inbox = SlowLink(lab), lab.enter_context(Inbox())
    settings = {"state_directory": str(lab.directory()), "webhook": {"urls": [inbox.url]}}
    daemon = watch(*incident.servers, **settings)
    daemon.wait_healthy()
    incident.start()
    link = daemon.wait(lambda: inbox.taken, "the page")[0]["alerts"][0]["generatorURL"]
    page.set_viewport_size(PHONE)
    page.goto(link)
    expect(page.locator("h1")).to_contain_text("OPEN output_buffer_growth")
    expect(page.locator("#now .advice")).to_contain_text("Mbit/s")
    assert fits(page)

    incident.relay.restore()
    route = urlsplit(link).path
    daemon.wait(lambda: json.loads(daemon.get(f"/api/v1{route}")[1])["ended_at"], "the end", 120)
    assert daemon.child.terminate() == 0
    daemon = watch(*incident.servers, **settings)
    page.goto(f"http://{daemon.listen}{route}")
    expect(page.locator("h1")).to_contain_text("ENDED output_buffer_growth")
    expect(page.locator("#status")).to_contain_text("piling up")
    expect(page.locator("#advice")).to_contain_text("may be out of date")
    expect(page.locator("#timeline li").last).to_contain_text("The incident was resolved")
    assert page.locator(".line").first.bounding_box()["height"] > 20
    assert fits(page)
    page.get_by_text("Runbook for output_buffer_growth").first.click()
    expect(page.locator("main")).to_contain_text("How to confirm it:")


@pytest.mark.seconds(10)
def test_markup_stays_text_and_links_keep_a_path_prefix(page):  # noqa: F811
    with Stage() as stage:

        def proxy(route):
            route.fulfill(response=route.fetch(url=route.request.url.replace("/team/", "/")))

        stage.note(opened("a", node=MARKUP, summary=MARKUP * 9, advice=(f"redis-cli {MARKUP}",)))
        page.route("**/team/**", proxy)
        page.set_viewport_size(PHONE)
        page.goto(f"{stage.url}/team/incidents/a")
        expect(page.locator("#status")).to_contain_text(MARKUP)
        assert (page.locator("img").count(), fits(page)) == (0, True)
        links = page.evaluate("[...document.links].map(link => link.href)")
        assert {link.startswith(f"{stage.url}/team/") for link in links} == {True}
