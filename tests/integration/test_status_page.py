"""The status page in headless Chromium."""

import asyncio
import re
import shutil
import socket
import threading
from contextlib import AsyncExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from redismon.config.links import runbook_url
from redismon.config.schema import Web
from redismon.demo.lab.load import pack
from redismon.demo.scenarios import SlowLink
from redismon.output.trends import Trends
from redismon.report.history import IncidentSummary
from redismon.report.result import Report, Severity
from redismon.web.http import make_app, serving
from tests import reports
from tests.history.stage import Stage
from tests.integration.prefix_proxy import prefix_proxy
from tests.live.groups import guard
from tests.live.harness import PATIENCE, redismon
from tests.synthetic import KB, MB, World, pair

pytestmark = pytest.mark.seconds(15)
expect.set_options(timeout=PATIENCE * 1000)
MARKUP = '<img/src=x/onerror=document.title="owned"></script><b>'


@pytest.fixture
def page():
    """Fails the test on a script error, a breach of the policy or a request to another host."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "chromium is not on PATH; `make test-live` provides it"
    faults, hosts = [], set()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(permissions=["clipboard-read", "clipboard-write"])
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda entry: "Policy" in entry.text and faults.append(entry.text))
        page.on("request", lambda request: hosts.add(request.url.split(":")[1]))
        yield page
        browser.close()
    assert (faults, hosts) == ([], {"//127.0.0.1"})


@pytest.fixture
def monitor():
    return reports.FixedMonitor()


@pytest.fixture
def url(monitor):
    """The real routes, over a report that the test chooses."""
    loop, stack = asyncio.new_event_loop(), AsyncExitStack()
    server = serving(make_app(monitor, Trends(), Web), "127.0.0.1:0")
    (address,) = loop.run_until_complete(stack.enter_async_context(server))
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    yield f"http://{address}/"
    asyncio.run_coroutine_threadsafe(stack.aclose(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.mark.seconds(30)
def test_follows_a_real_incident_and_then_the_daemons_death(lab, watch, page):
    incident = SlowLink(lab)
    daemon = watch(*incident.servers)
    daemon.wait_healthy()
    page.goto(f"http://{daemon.listen}/")
    expect(page.locator("h1")).to_have_text("OK No problem found")
    expect(page.locator(".node b")).to_have_text([server.address for server in incident.servers])
    expect(page.locator(".edge.ok")).to_contain_text(f"via 127.0.0.1:{incident.relay.port}")

    incident.start()
    expect(page.locator("article h3").first).to_contain_text("output_buffer_growth")
    expect(page.locator(".edge:not(.ok) .drop")).to_contain_text("dropped in")
    expect(page.locator("figcaption").last).to_contain_text(re.compile(r"buffer, peak .* MB"))
    expect(page.locator(".axis").last).to_have_text(re.compile(r"\d (s|min) ago"))
    expect(page).to_have_title(re.compile("WARNING|CRITICAL"))

    expect(page.locator("#offline")).to_be_hidden()
    daemon.child.kill()
    expect(page.locator("#offline")).to_contain_text("redismon does not answer")
    expect(page).to_have_title(re.compile("STALE"))
    expect(page.locator("h1")).to_have_text("STALE No current data")


@pytest.mark.seconds(25)
def test_a_real_clients_name_and_a_label_stay_text(lab, watch, page):
    server = lab.server(client_output_buffer_limit="pubsub 0 0 0")
    daemon = watch(
        server,
        deployment={"labels": {"team": MARKUP}},
        rules={"client_buffer_growth": {"for": "1s"}},
    )
    subscriber = lab.enter_context(socket.create_connection(("127.0.0.1", server.port)))
    subscriber.sendall(pack("CLIENT", "SETNAME", MARKUP) + pack("SUBSCRIBE", "news"))
    lab.traffic(server, [pack("PUBLISH", "news", "x" * 30_000)], 100)
    page.goto(f"http://{daemon.listen}/")
    expect(page.locator("#findings")).to_contain_text(MARKUP)
    expect(page.locator(".label")).to_have_text(f"team={MARKUP}")
    assert page.locator("img").count() == 0


def test_a_refresh_keeps_the_readers_place(monitor, url, page):
    page.set_viewport_size({"width": 360, "height": 500})
    page.goto(url)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.click("button.copy")
    assert page.evaluate("navigator.clipboard.readText()") == reports.COMMAND
    page.fill("input", "half typed")
    page.click("#unchecked summary")
    page.click("code")
    top = page.locator("code").bounding_box()["y"]
    assert page.evaluate("scrollY") > 0

    before = monitor.latest.deployments[0]
    findings = [reports.finding("split_brain"), *before.findings]
    monitor.latest = reports.report(
        before.nodes, before.links, findings, unchecked=before.unchecked
    )
    expect(page.locator("article").first).to_contain_text("split_brain")
    assert page.evaluate("getSelection().toString()") == reports.COMMAND
    assert page.locator("code").bounding_box()["y"] == pytest.approx(top, abs=2)
    assert page.locator("#unchecked details[open]").count() == 1
    assert page.input_value("input") == "half typed"

    # What the refreshes made must be what a fresh load shows.
    monitor.latest = reports.hostile()
    expect(page.locator(".label")).to_contain_text("[bold]<b>")
    refreshed = page.inner_html("#topology")
    page.reload()
    assert page.inner_html("#topology") == refreshed


def test_a_stall_shows_until_it_ends(monitor, url, page):
    page.goto(url)
    monitor.stalled = True
    expect(page.get_by_role("alert")).to_contain_text("polling has stalled")
    expect(page).to_have_title(re.compile("STALE"))
    monitor.stalled = False
    expect(page.get_by_role("alert")).to_have_count(0)


def test_one_node_of_a_thousand_is_found_in_the_dark(monitor, url, page):
    monitor.latest = reports.cluster(500, hit=3)
    page.goto(url)
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
    page.click("[rel=next]")
    expect(page.locator("#pager")).to_contain_text("Page 2 of")
    page.fill("input", reports.shard_address(444, 2))
    page.press("input", "Enter")
    expect(page.locator(".shard")).to_have_count(1)
    expect(page.locator(".found b")).to_have_text(reports.shard_address(444, 2))


def with_advice(*advice):
    return reports.report([reports.node()], [], [reports.finding(advice=advice)])


def test_a_selected_command_is_replaced_when_the_advice_changes(monitor, url, page):
    monitor.latest = with_advice("Raise the buffer:", reports.COMMAND)
    page.goto(url)
    page.click("code")
    assert page.evaluate("getSelection().toString()") == reports.COMMAND
    later = "redis-cli -h 192.0.2.1 -p 6379 CONFIG SET repl-timeout 120"
    monitor.latest = with_advice("Raise the timeout:", later)
    expect(page.locator(".advice p")).to_have_text("Raise the timeout:")
    assert page.inner_text("code") == later
    assert page.evaluate("getSelection().toString()") == ""


@pytest.mark.parametrize("selected", ["h1", "main"])
def test_selected_text_follows_the_report(monitor, url, page, selected):
    monitor.latest = reports.healthy_pair()
    page.goto(url)
    page.locator(selected).select_text()
    monitor.latest = reports.slow_chain()
    expect(page.locator("#status.critical")).to_be_visible()
    assert page.inner_text("h1") == "CRITICAL 2 findings (1 critical, 1 warning)"
    refreshed = page.inner_text("#topology")
    page.reload()
    assert page.inner_text("#topology") == refreshed


def test_a_selected_address_survives_a_changing_figure(monitor, url, page):
    def down_for(seconds):
        return reports.report([], [], [reports.finding(summary=f"redis-a is down for {seconds}.")])

    monitor.latest = down_for(9)
    page.goto(url)
    page.locator("p.summary").evaluate(
        "p => getSelection().setBaseAndExtent(p.firstChild, 0, p.firstChild, 7)"
    )
    monitor.latest = down_for(11)
    expect(page.locator("p.summary")).to_have_text("redis-a is down for 11.")
    assert page.evaluate("getSelection().toString()") == "redis-a"


@pytest.fixture
def proxied(url):
    with prefix_proxy(url) as address:
        yield address


@pytest.mark.parametrize("ending", ["", "/", "?q=critical"])
def test_links_and_refreshes_keep_a_proxys_prefix(monitor, proxied, page, ending):
    page.goto(proxied + ending)
    links = page.eval_on_selector_all("a", "links => links.map(link => link.href)")
    assert all(link.startswith(f"{proxied}/") for link in links)
    for path in ("api/v1/report", "metrics", "runbook/output_buffer_growth"):
        assert f"{proxied}/{path}" in links
        assert page.request.get(f"{proxied}/{path}").ok
    monitor.latest = with_advice("New advice.")
    expect(page.locator(".advice")).to_have_text("New advice.")


def test_an_alerts_runbook_link_opens_on_a_phone(proxied, page):
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(runbook_url(proxied, "link_down"))
    expect(page.locator("h1")).to_have_text("link_down")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.click("nav >> text=output_buffer_growth")
    page.click("text=Current findings")
    expect(page.locator("article h3")).to_contain_text("output_buffer_growth")
    assert page.url.startswith(f"{proxied}/?q=")


@pytest.mark.seconds(40)
def test_planned_work_on_the_master_of_a_real_sentinel_group(lab, watch, page):
    master = lab.server()
    replica = lab.replica(master)
    daemon = watch(*guard(lab, master, replica), web={"admin_token": "t" * 32})
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(f"http://{daemon.listen}/?q=main")
    expect(page.locator(".group.ok")).to_contain_text("Quorum 2. 3 of 3 Sentinels can vote")
    expect(page.locator("h1")).to_have_text("OK No problem found")

    work = "--for", "10m", "--node", master, "--reason", MARKUP
    assert redismon("maintenance", "start", *work, "--config", daemon.config_file).code == 0
    expect(page.locator("#maintenance")).to_contain_text(MARKUP)
    master.kill()
    expect(page.locator(".group")).to_contain_text(f"master {replica.address}")
    expect(page.locator("article.maintenance").first).to_contain_text("This pages nobody until")
    expect(page.locator(".node.critical .role")).to_have_text("former master")
    expect(page.locator(".role", has_text=re.compile("^master$"))).to_have_count(1)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_green_goes_with_the_first_failed_poll(monitor, url, page):
    world, _, replica = pair()
    monitor.latest = Report((world.report,))
    page.goto(url)
    green = page.get_attribute("link[rel=icon]", "href")
    replica.kill()
    monitor.latest = Report((world.run(2).report,))
    expect(page).to_have_title("UNKNOWN · redismon")
    assert page.get_attribute("link[rel=icon]", "href") != green
    assert page.locator("#status.ok, .edge.ok").count() == 0


@pytest.mark.parametrize("width", [360, 1280])
def test_a_countdown_goes_from_the_open_page_when_the_fault_ends(monitor, url, page, width):
    world, _, replica = pair(writes=1 * MB)
    replica.bandwidth = 100 * KB
    monitor.latest = Report((world.run(40).report,))
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(url)
    expect(page.locator("p.summary")).to_contain_text("will be disconnected")
    replica.bandwidth = 100 * MB
    while any(each.standing != "held" for each in world.report.findings if each.incident):
        world.run(2)
    monitor.latest = Report((world.report,))
    expect(page.locator("h1")).to_contain_text("RECOVERING")
    expect(page.locator("article h3")).to_contain_text("held")
    expect(page.locator("main")).not_to_contain_text(re.compile("will be|dropped in"))
    assert page.evaluate("document.documentElement.scrollWidth") == width


@pytest.mark.parametrize("width", [360, 1280])
def test_a_reader_finds_an_old_incident_and_every_section_behind_a_proxy(page, width):
    with Stage() as stage, prefix_proxy(f"{stage.url}/") as proxied:
        stage.play("oldest", reports.NOW - 900, rule="node_down", summary=MARKUP * 3)
        for number in range(60):
            stage.play(f"i{number}", reports.NOW + number)

        def arrives_at(heading):
            expect(page.locator("h1")).to_contain_text(heading)
            assert page.url.startswith(f"{proxied}/")
            assert page.evaluate("document.documentElement.scrollWidth") == width

        page.set_viewport_size({"width": width, "height": 740})
        page.goto(proxied)
        page.click(".site >> text=Incidents")
        arrives_at("Incidents")
        page.click("[rel=next]")
        expect(page.locator("#history li")).to_have_count(11)
        page.fill("input[name=q]", "node_down")
        page.press("input[name=q]", "Enter")
        expect(page.locator("#history li p")).to_contain_text(MARKUP * 3)
        arrives_at("Incidents")
        page.click("#history >> text=node_down")
        arrives_at("node_down in default")
        page.click(".site >> text=Runbook")
        arrives_at("Runbook")
        page.click("main b:text-is('link_down')")
        arrives_at("link_down")
        page.click("text=Past incidents")
        expect(page.locator("#history li")).to_have_count(50)
        page.click(".site >> text=Review")
        assert page.url == f"{proxied}/review"
        page.go_back()
        page.click(".site >> text=Status")
        arrives_at("CRITICAL")


def test_a_warning_that_one_of_four_masters_has_needs_no_click(monitor, url, page):
    world = World()
    masters = [world.add(address=f"10.0.0.1:{7000 + number}") for number in range(4)]
    world.watch(*masters, world.add(masters[2], "10.0.0.2:7000")).run(20)
    for each in masters:
        each.kill()
    monitor.latest = Report((world.run(60).report,))
    page.goto(url)
    expect(page.get_by_text("Do not start")).to_be_visible()
    part = page.locator(".part", has_text="Do not start")
    expect(part).to_contain_text(f"Master {masters[2].address}")
    expect(part.locator(".effects")).to_contain_text("link_down")


def test_a_phone_shows_the_present_first_with_a_link_to_what_has_just_ended(monitor, url, page):
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(url)
    monitor.incidents = [
        IncidentSummary(f"i{n}", "default", "link_down", Severity.CRITICAL, MARKUP, 0.0, 150.0)
        for n in range(5)
    ]
    monitor.latest = reports.cluster(20)
    newest = page.locator("#recent li").first
    expect(newest).to_contain_text(MARKUP)
    expect(page.locator(".node").first).to_be_in_viewport()
    expect(page.locator("#last-ended")).to_be_in_viewport()
    expect(newest).not_to_be_in_viewport()
    assert newest.locator("a").evaluate("link => link.href") == f"{url}incidents/i0"
    page.click("#recent summary")
    expect(page.locator("#recent li").last).to_be_visible()
