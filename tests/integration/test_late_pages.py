"""A person behind a real Alertmanager is paged although it was away, or the clocks differ."""

import asyncio
import json
import sys
import time

import pytest
from msgspec.structs import replace

from redismon.config.schema import Receiver
from redismon.demo.lab.process import wait_until
from tests.inbox import Inbox
from tests.integration.stack import ROOT, Alertmanager
from tests.live import harness
from tests.live.scenarios import stage
from tests.notify.test_notifier import config, delivered, running, until
from tests.reports import deployment, finding


@pytest.fixture
def incident(lab):
    return stage("cut-link", lab, rate=20, size=100)


def heard(pager, status, incident):
    return [
        alert
        for body in pager.taken
        for alert in body["alerts"]
        if (alert["status"], alert["labels"].get("replica")) == (status, incident.replica.address)
    ]


@pytest.mark.seconds(50)
@pytest.mark.parametrize(
    "route",
    [{"group_wait": "0s", "group_interval": "1s"}, {}],
    ids=["no wait", "default timers"],
)
def test_an_incident_that_alertmanager_missed_reaches_a_person(lab, watch, incident, route):
    pager, manager = lab.enter_context(Inbox()), Alertmanager(lab)
    settings = {"alertmanager": {"urls": manager.url}, "state_directory": str(lab.directory())}
    daemon = watch(*incident.servers, **settings)
    incident.start()
    daemon.wait(lambda: daemon.metric("redismon_receiver_up") == [0], "a failed delivery")
    incident.cure()
    daemon.wait(lambda: not daemon.metric("redismon_page_firing"), "the incident to end")
    assert daemon.child.terminate() == 0

    daemon = watch(*incident.servers, **settings)
    manager.start(pager.url, route)
    timeout = 25 if route else 45
    [alert] = daemon.wait(lambda: heard(pager, "firing", incident), "the page", timeout)
    assert alert["annotations"]["summary"].startswith("Already ended")
    assert incident.replica.address in alert["annotations"]["summary"]
    if route:
        daemon.wait(lambda: heard(pager, "resolved", incident), "its resolution")


@pytest.mark.seconds(25)
def test_a_page_that_is_delivered_late_outlasts_group_wait(lab):
    pager, manager = lab.enter_context(Inbox()), Alertmanager(lab)
    receiver = Receiver("alertmanager", "alertmanager-1", f"{manager.url}/api/v2/alerts")
    cut = deployment(findings=[finding(started_at=time.time())])

    async def scenario():
        async with running(replace(config("alertmanager"), receivers=(receiver,))) as notifier:
            notifier.note(cut)
            await until(notifier.faults)
            manager.start(pager.url, {"group_wait": "6s", "group_interval": "1s"})
            await delivered(notifier)
            await delivered(notifier, deployment(evaluated_at=time.time()))

    asyncio.run(scenario())
    wait_until(lambda: len(pager.taken) == 2, "the page and its resolution")
    assert [body["status"] for body in pager.taken] == ["firing", "resolved"]


@pytest.mark.seconds(15)
@pytest.mark.parametrize("ahead", [-7200, -360, 360, 7200])
def test_a_wrong_clock_loses_no_page_and_no_resolution(lab, watch, incident, monkeypatch, ahead):
    pager = lab.enter_context(Inbox())
    manager = Alertmanager(lab).start(pager.url)
    addresses = [manager.listen, *(server.address for server in incident.servers)]
    ports = {port: port for port in (int(each.rpartition(":")[2]) for each in addresses)}
    shifted = sys.executable, ROOT / "tests/released/time_machine.py", str(ahead), json.dumps(ports)
    monkeypatch.setattr(harness, "REDISMON", shifted)
    daemon = watch(*incident.servers, alertmanager={"urls": manager.url})
    incident.start()
    daemon.wait_firing("link_down")
    daemon.wait(lambda: heard(pager, "firing", incident), "the page", 25)
    incident.cure()
    daemon.wait(lambda: not manager.alerts() and heard(pager, "resolved", incident), "its end")
