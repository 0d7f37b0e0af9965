"""The daemon pages about its own faults."""

import json
import signal

import pytest

from tests.inbox import Inbox
from tests.live.harness import Daemon, matching

RULE = "monitor_degraded"
SOON = {RULE: {"for": "3s"}}


def heard(hook):
    alerts = (alert for body in hook.taken for alert in body["alerts"])
    return [alert for alert in alerts if alert["labels"]["rule"] == RULE]


def wait_paged(daemon, hook, words, timeout=60):
    [alert] = daemon.wait(lambda: heard(hook), "the page", timeout)
    assert words in alert["annotations"]["summary"]
    return alert


def wait_resolved(daemon, hook):
    daemon.wait(lambda: len(heard(hook)) > 1, "the resolution")
    assert [alert["status"] for alert in heard(hook)] == ["firing", "resolved"]


@pytest.fixture
def hook(lab):
    return lab.enter_context(Inbox())


@pytest.mark.seconds(55)
def test_a_deleted_inventory_pages_with_the_default_settings(lab, watch, hook):
    targets = lab.directory() / "targets.json"
    targets.write_text(text := json.dumps([{"targets": [lab.server().address]}]))
    settings = {"inventory": [{"files": [str(targets)]}], "webhook": {"urls": hook.url}}
    daemon = watch(defaults=True, deployments=[], **settings)
    targets.unlink()
    alert = wait_paged(daemon, hook, "targets.json", timeout=90)
    daemon.wait_firing(RULE)
    assert daemon.report["status"] == "warning"
    page = daemon.get("/")[1]
    assert "<title>WARNING" in page and "cannot do all of its job" in page
    assert "incidents/" not in page
    assert daemon.metric("redismon_page_firing", deployment=alert["labels"]["deployment"]) == [1]
    assert len(daemon.metric("redismon_deployment_status")) == len(daemon.report["nodes"]) == 1
    assert "firing RedisMonitorDegraded" in daemon.log
    targets.write_text(text)
    wait_resolved(daemon, hook)


@pytest.mark.seconds(15)
def test_each_daemon_of_a_pair_has_its_own_page_although_nothing_is_listed(lab, hook):
    files = [lab.directory() / "targets.json" for _ in "ab"]
    settings = {"deployments": [], "webhook": {"urls": hook.url}, "rules": SOON}
    first, second = (
        lab.enter_context(Daemon(lab, inventory=[{"files": [str(file)]}], **settings))
        for file in files
    )
    first.wait(lambda: len(heard(hook)) == 2, "both pages")
    assert len({body["groupKey"] for body in hook.taken}) == 2
    assert "cannot do all of its job" in first.get("/")[1]
    files[0].write_text("[]")
    first.wait(lambda: len(heard(hook)) == 3, "one resolution")
    [still_open] = matching(second.firing, RULE)
    assert heard(hook)[-1]["labels"]["deployment"] != still_open["deployment"]


@pytest.mark.seconds(30)
def test_a_state_directory_that_became_a_file_pages(lab, watch, hook):
    server, state = lab.server(), lab.directory() / "state"
    daemon = watch(server, state_directory=str(state), webhook={"urls": hook.url}, rules=SOON)
    daemon.wait_healthy()
    state.rename(lab.directory() / "moved")
    state.write_text("")
    server.call("CONFIG", "SET", "repl-timeout", 70)
    wait_paged(daemon, hook, "cannot ")
    daemon.wait(lambda: "cannot save state" in str(daemon.firing), "the reason")
    state.unlink()
    daemon.wait(lambda: heard(hook)[-1]["status"] == "resolved", "the resolution")
    # With so short a `for`, the history's fault and the state's can each be news.
    *firing, _ = heard(hook)
    assert len({alert["startsAt"] for alert in firing}) == 1 <= len(firing) <= 2


@pytest.mark.seconds(20)
def test_a_receiver_that_fails_pages_through_the_other(lab, watch, hook):
    server, failing = lab.server(), lab.enter_context(Inbox(500))
    daemon = watch(server, webhook={"urls": [f"{failing.url}/s3cr3t", hook.url]}, rules=SOON)
    daemon.wait_healthy()
    server.kill()
    alert = wait_paged(daemon, hook, "cannot deliver to webhook-1: HTTP 500")
    assert "s3cr3t" not in str(alert) and failing.url not in str(alert)
    daemon.wait(lambda: daemon.metric("redismon_receiver_knows_degraded") == [0, 1], "the metric")
    failing.status = 200
    wait_resolved(daemon, hook)


@pytest.mark.seconds(15)
def test_a_failed_reload_pages_without_quoting_the_file(lab, watch, hook):
    daemon = watch(lab.server(), webhook={"urls": hook.url}, rules=SOON)
    text = daemon.config_file.read_text()
    daemon.config_file.write_text("s3cr3t: 1")
    daemon.child.process.send_signal(signal.SIGHUP)
    assert "s3cr3t" not in str(wait_paged(daemon, hook, "a reload failed"))
    daemon.config_file.write_text(text)
    daemon.child.process.send_signal(signal.SIGHUP)
    wait_resolved(daemon, hook)


@pytest.mark.seconds(20)
def test_a_missing_secret_pages(lab, watch, hook):
    (secret := lab.directory() / "password").write_text("s3cr3t")
    server, login = lab.server(requirepass="s3cr3t"), {"password_file": str(secret)}
    daemon = watch(server, deployment=login, webhook={"urls": hook.url}, rules=SOON)
    secret.unlink()
    assert "s3cr3t" not in str(wait_paged(daemon, hook, "password"))
    secret.write_text("s3cr3t")
    daemon.child.process.send_signal(signal.SIGHUP)
    wait_resolved(daemon, hook)
