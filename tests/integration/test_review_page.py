"""The review's page in headless Chromium."""

import pytest
from playwright.sync_api import expect

from redismon.config.schema import ServerSettings
from tests.integration.test_status_page import MARKUP, page  # noqa: F401
from tests.review.desk import Desk
from tests.synthetic import GB, MB

SIZES = {"desktop": {"width": 1200, "height": 900}, "phone": {"width": 360, "height": 740}}


def a_small_fleet(desk):
    desk.pair(2 * MB, name="queue", settings={"declared": ServerSettings(memory_limit=8 * GB)})
    desk.pair(name=MARKUP)
    world, master, replica = desk.pair(name="orders")
    replica.swallowed = True
    world.run(10)
    master.kill()
    world.run(6)
    replica.promote()
    world.run(10)
    master.start_empty()
    master.follow(replica)
    world.run(200)


def fits(browser):
    return browser.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.seconds(10)
@pytest.mark.parametrize("size", SIZES)
def test_a_lead_finds_the_first_fix_and_one_deployment(page, size, tmp_path):  # noqa: F811
    with Desk() as desk:
        a_small_fleet(desk)
        page.set_viewport_size(SIZES[size])
        page.goto(f"{desk.url}/review")
        page.screenshot(path=tmp_path / f"review-{size}.png", full_page=True)
        expect(page.locator("h1")).to_have_text("Review of 3 deployments")
        expect(page.locator("h3").first).to_have_text("1. orders: writes were lost")
        expect(page.locator("h3").first).to_be_in_viewport()
        expect(page.locator(".command").first).to_contain_text("repl-backlog-size 128mb")
        expect(page.locator("td.critical").first).to_contain_text("at least")
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert (page.locator("img").count(), fits(page)) == (0, True)

        page.get_by_role("link", name="queue").first.click()
        page.get_by_role("link", name="7d").click()
        expect(page.locator("h1")).to_have_text("Review of queue")
        expect(page.locator("main")).to_contain_text("(7 days)")
        assert fits(page)
        page.get_by_role("link", name="JSON").click()
        expect(page.locator("body")).to_contain_text("worst_lag_seconds")
