"""A cut link reaches a real Alertmanager, and resolves there."""

import http.client
import json
import re
import shlex
import subprocess
import time
from urllib.request import Request, urlopen

import pytest
from msgspec.structs import replace

from redismon.config.schema import Config
from redismon.demo.lab.process import wait_until
from redismon.notify import formats
from redismon.notify.notification import Batch, Notification
from redismon.report.result import Page, Severity
from tests.inbox import HANG, Inbox
from tests.integration.stack import ROOT, Alertmanager, Prometheus
from tests.live.harness import redismon
from tests.live.scenarios import stage
from tests.reports import finding

TEAM = {"labels": {"team": "billing"}}


@pytest.fixture
def incident(lab):
    return stage("cut-link", lab, rate=20, size=100)


def labels_of(incident):
    return {
        "alertname": "RedisLinkDown",
        "rule": "link_down",
        "severity": "critical",
        "deployment": "default",
        "node": incident.master.address,
        "replica": incident.replica.address,
        "team": "billing",
    }


def wait_paged(daemon, manager, incident):
    def only_page():
        alerts = manager.alerts()
        return [alert["labels"] for alert in alerts] == [labels_of(incident)] and alerts[0]

    return daemon.wait(only_page, "Alertmanager to hold the page and nothing else")


def statuses(inbox):
    return [body["status"] for body in inbox.taken]


@pytest.mark.seconds(20)
def test_two_daemons_push_one_alert_past_a_dead_url(lab, watch, incident):
    pager, direct, slack = (lab.enter_context(Inbox()) for _ in range(3))
    manager = Alertmanager(lab).start(pager.url)
    urls = [Alertmanager(lab).url, manager.url]
    settings = {"deployment": TEAM, "alertmanager": {"urls": urls}}
    others = {"webhook": {"urls": direct.url}, "slack": {"webhook_url": slack.url}}
    daemons = [watch(*incident.servers, **settings, **more) for more in (others, {})]

    def has_pushed(daemon):
        return daemon.metric("redismon_receiver_up", receiver="alertmanager-2") == [1]

    incident.start()
    for daemon in daemons:
        daemon.wait(lambda d=daemon: has_pushed(d), "a delivery")
    daemon = daemons[0]
    alert = wait_paged(daemon, manager, incident)
    assert alert["annotations"].keys() >= {"summary", "evidence", "advice"}
    assert alert["annotations"]["runbook"].endswith("/runbook/link_down")
    assert re.fullmatch(r"http://127.0.0.1:\d+/incidents/\w+", alert["generatorURL"])
    assert daemon.metric("redismon_receiver_up", receiver="alertmanager-1") == [0]
    assert "cannot deliver to alertmanager-1" in daemon.log

    def page_in(inbox):
        # The page may begin as a warning.
        for body in inbox.taken:
            for each in body["alerts"]:
                if each["labels"] == labels_of(incident):
                    return body.keys(), each.keys(), each["endsAt"], each["fingerprint"]
        return None

    ours = daemon.wait(lambda: page_in(direct), "our webhook")
    assert ours == daemon.wait(lambda: page_in(pager), "Alertmanager's webhook")
    daemon.wait(lambda: any(m["text"].startswith("CRITICAL") for m in slack.taken), "Slack")

    incident.cure()
    daemon.wait(lambda: not manager.alerts() and "resolved" in statuses(pager), "the resolution")
    daemon.wait(lambda: slack.taken[-1]["text"].startswith("RESOLVED"), "Slack to hear of it")


@pytest.mark.seconds(25)
def test_an_alertmanager_that_starts_late_or_restarts_gets_the_page(lab, watch, incident):
    manager = Alertmanager(lab)
    daemon = watch(*incident.servers, deployment=TEAM, alertmanager={"urls": manager.url})
    incident.start()
    daemon.wait(lambda: daemon.metric("redismon_receiver_up") == [0], "a failed delivery")
    wait_paged(daemon, manager.start(), incident)
    manager.child.kill()
    wait_paged(daemon, manager.start(), incident)


@pytest.mark.seconds(20)
def test_prometheus_pages_once_for_two_daemons(lab, watch, incident):
    manager = Alertmanager(lab).start()
    daemons = [watch(*incident.servers, deployment=TEAM) for _ in range(2)]
    prometheus = Prometheus(lab).start(daemons, manager)
    incident.start()
    daemon = daemons[0]
    daemon.wait(lambda: len(prometheus.query("redismon_page_firing")) == 2, "both daemons' pages")
    alert = wait_paged(daemon, manager, incident)
    assert incident.replica.address in alert["annotations"]["summary"]
    incident.cure()
    daemon.wait(lambda: not manager.alerts(), "the resolution")


@pytest.mark.seconds(20)
def test_a_restart_neither_resolves_nor_repeats_the_page(lab, watch, incident):
    hook, manager = lab.enter_context(Inbox()), Alertmanager(lab).start()
    settings = {
        "deployment": TEAM,
        "alertmanager": {"urls": manager.url},
        "webhook": {"urls": hook.url},
        "state_directory": str(lab.directory()),
    }
    daemon = watch(*incident.servers, **settings)
    incident.start()
    before = wait_paged(daemon, manager, incident)
    daemon.wait(lambda: daemon.metric("redismon_notifications_waiting") == [0, 0], "deliveries")
    posts = len(hook.posts)
    assert daemon.child.terminate() == 0
    assert len(manager.alerts()) == 1

    daemon = watch(*incident.servers, **settings)
    daemon.wait(lambda: daemon.metric("redismon_receiver_up") == [1], "a reminder to Alertmanager")
    daemon.observe(2)
    assert wait_paged(daemon, manager, incident)["startsAt"] == before["startsAt"]
    incident.cure()
    daemon.wait(lambda: not manager.alerts() and "resolved" in statuses(hook), "the resolution")
    assert statuses(hook)[posts:] == ["resolved"]


@pytest.mark.seconds(15)
def test_polling_goes_on_while_receivers_hang_and_fail(lab, watch, incident):
    hung, failing = lab.enter_context(Inbox(HANG)), lab.enter_context(Inbox(500))
    daemon = watch(*incident.servers, webhook={"urls": [hung.url, failing.url]})
    incident.start()
    daemon.wait(lambda: hung.posts and failing.posts, "both requests")

    def polls_during_one_request():
        requests = len(hung.posts)
        [first] = daemon.metric("redismon_polls_total", node=incident.master)
        daemon.observe(2)
        [last] = daemon.metric("redismon_polls_total", node=incident.master)
        return len(hung.posts) == requests and last - first >= 3

    daemon.wait(polls_during_one_request, "polls at the usual pace while a request hangs")
    assert daemon.metric("redismon_notifications_failed_total", receiver="webhook-2") >= [2]


def test_the_test_alert_arrives(lab):
    manager = Alertmanager(lab).start()
    (config := lab.directory() / "redismon.yml").write_text(f"alertmanager:\n  urls: {manager.url}")
    assert redismon("test-alert", "--config", config).code == 0
    assert [alert["labels"]["alertname"] for alert in manager.alerts()] == ["RedisTest"]


@pytest.mark.parametrize(("example", "silenced"), [(0, "ABC"), (1, "AB")])
def test_the_manuals_silences(lab, example, silenced):
    alerts = [
        {"alertname": "A", "deployment": "payments", "node": "redis-b:6379"},
        {"alertname": "B", "deployment": "payments", "node": "a:1", "replica": "redis-b:6379"},
        {"alertname": "C", "deployment": "payments", "node": "a:1", "replica": "redis-b:63790"},
        {"alertname": "D", "deployment": "other", "node": "redis-b:6379"},
    ]
    manager = Alertmanager(lab).start()
    examples = re.findall(r"```sh\n(amtool.*?)```", (ROOT / "docs/alerting.md").read_text(), re.S)
    for line in examples[example].splitlines():
        command = [*shlex.split(line), f"--alertmanager.url={manager.url}", "--author=test"]
        subprocess.run(command, check=True, timeout=60)
    connection = http.client.HTTPConnection(manager.listen, timeout=30)
    lab.callback(connection.close)
    body = json.dumps([{"labels": labels} for labels in alerts])
    connection.request("POST", "/api/v2/alerts", body, {"Content-Type": "application/json"})
    assert connection.getresponse().status == 200
    held = wait_until(lambda: len(found := manager.alerts()) == 4 and found, "the alerts")
    names = sorted(alert["labels"]["alertname"] for alert in held if alert["status"]["silencedBy"])
    assert "".join(names) == silenced


@pytest.mark.parametrize("ahead", [-5, 2, 8])
def test_a_resolution_works_although_the_clocks_differ(lab, ahead):
    manager = Alertmanager(lab).start()
    format, now = formats.Alertmanager(Config(deployments=())), time.time() + ahead
    alert = Notification.of(Page(finding(started_at=now - 1), Severity.CRITICAL), {})

    def send(batch):
        body = json.dumps(format.body(batch, set(), now)).encode()
        url, headers = f"{manager.url}/api/v2/alerts", {"Content-Type": "application/json"}
        urlopen(Request(url, body, headers), timeout=30).close()

    send(Batch([alert], []))
    assert len(manager.alerts()) == 1
    send(Batch([], [replace(alert, ending="resolved", ended_at=now)]))
    assert manager.alerts() == []


@pytest.mark.seconds(30)
def test_a_dead_host_is_one_alert_from_a_pair_and_from_prometheus(lab, watch):
    master = lab.server()
    servers = [master, lab.replica(master), lab.replica(master)]
    pushed, scraped = Alertmanager(lab).start(), Alertmanager(lab).start()
    orders = servers, servers[::-1]
    daemons = [watch(*each, alertmanager={"urls": pushed.url}) for each in orders]
    Prometheus(lab).start(daemons, scraped)
    for daemon in daemons:
        daemon.wait_healthy()
    for server in servers:
        server.kill()

    def critical(manager):
        alerts = manager.alerts()
        return [each["labels"]["severity"] for each in alerts] == ["critical"] and alerts[0]

    for daemon in daemons:
        daemon.wait(
            lambda d=daemon: d.metric("redismon_page_firing", severity="critical"), "a page"
        )
    ours, theirs = (wait_until(lambda m=m: critical(m), "one alert") for m in (pushed, scraped))
    assert ours["labels"] == theirs["labels"]
    assert ours["labels"].keys() == {"alertname", "rule", "severity", "deployment", "node"}
    for alert in (ours, theirs):
        assert "No node on the host 127.0.0.1 answers" in alert["annotations"]["summary"]
        assert "/incidents/" in alert["annotations"]["incident"]


@pytest.mark.seconds(25)
def test_min_severity_keeps_warnings_from_a_receiver(lab, watch):
    everything, grave = lab.enter_context(Inbox()), lab.enter_context(Inbox())
    master = lab.server()
    replica, _ = lab.replica(master), lab.replica(master)
    slack = {"webhook_url": grave.url, "min_severity": "critical"}
    daemon = watch(master, replica, webhook={"urls": everything.url}, slack=slack)
    daemon.wait_healthy()
    replica.kill()
    daemon.wait(lambda: everything.taken, "the warning")
    replica.start()
    daemon.wait(lambda: "resolved" in statuses(everything), "its end")
    master.kill()
    (message,) = daemon.wait(lambda: grave.taken, "the critical page")
    assert message["text"].startswith("CRITICAL RedisNodeDown")
    assert "RESOLVED" not in message["text"]
