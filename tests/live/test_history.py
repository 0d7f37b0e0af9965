"""The history, with real servers and a daemon that is killed or loses its disk."""

import json
import random
import resource
import signal
import socket
import time

import pytest

from redismon.storage.state import unpack
from tests.inbox import Inbox
from tests.live.harness import redismon

QUICK_LINK = {"link_down": {"for": "1s", "keep_firing_for": "0s"}}


def api(daemon, route):
    return json.loads(daemon.get(f"/api/v1/{route}")[1])


def incidents(daemon):
    return api(daemon, "incidents")["incidents"]


def wait_open(daemon):
    def found():
        return [each for each in incidents(daemon) if not each["ended_at"]]

    return daemon.wait(found, "an open incident")[0]


def wait_ended(daemon):
    daemon.wait(lambda: all(each["ended_at"] for each in incidents(daemon)), "its end")


def kinds(events):
    return [event["kind"] for event in events]


@pytest.fixture
def linked(lab):
    master = lab.server()
    relay = lab.relay(master)
    replica = lab.replica(relay)
    master.fill(10)
    return master, replica, relay


@pytest.mark.seconds(30)
def test_an_ended_incident_a_restart_and_a_failover_leave_their_trace(lab, watch, linked):
    master, replica, relay = linked
    settings = {"state_directory": str(lab.directory()), "rules": QUICK_LINK}
    recordings = lab.directory()
    daemon = watch(master, replica, **settings, recorder={"directory": str(recordings)})
    daemon.wait_healthy()
    relay.cut()
    name = wait_open(daemon)["id"]
    relay.restore()
    wait_ended(daemon)
    replica.restart()
    replica.wait_synced()
    daemon.wait(lambda: "restarted" in kinds(daemon.report["events"]), "the restart")
    master.configure(repl_timeout=77, masterauth="hunter2")
    replica.call("REPLICAOF", "NO", "ONE")
    master.call("REPLICAOF", "127.0.0.1", replica.port)
    expected = {"disconnected", "connected", "restarted", "promoted", "demoted", "setting_changed"}
    daemon.wait(lambda: expected <= set(kinds(daemon.report["events"])), "the failover")
    assert daemon.child.terminate() == 0
    assert [kind for kind in expected if f"event {kind} " not in daemon.log] == []
    assert "hunter2" not in daemon.log

    [recording] = recordings.glob("*.gz")
    assert expected <= set(
        kinds(redismon("replay", recording, "--format", "json").report["events"])
    )
    assert f"{replica.address} became a master" in redismon("replay", recording).stdout

    daemon = watch(master, replica, **settings)
    url = f"http://{daemon.listen}"
    assert name in redismon("history", "--url", url).stdout
    assert f"incidents/{name}" in daemon.get("/")[1]
    story = redismon("history", name, "--url", url, "--format", "markdown").stdout
    assert f"{replica.address} lost its link to {master.address}" in story
    stored = kinds(api(daemon, "events")["events"])
    assert [stored.count(kind) for kind in ("restarted", "promoted", "demoted")] == [1, 1, 1]


@pytest.mark.seconds(20)
@pytest.mark.parametrize("defaults", [True, False])
def test_a_master_that_restarts_after_6_s(lab, watch, defaults):
    master = lab.server()
    daemon = watch(master, lab.replica(master), defaults=defaults)
    daemon.wait_healthy()
    daemon.observe(2)
    master.kill()
    daemon.observe(6)
    master.start()
    daemon.wait(lambda: "full_sync_finished" in kinds(daemon.report["events"]), "the sync")
    daemon.observe(5)
    assert kinds(daemon.report["events"]) == [
        *("went_down", "disconnected", "restarted", "came_back"),
        *("full_sync_started", "full_sync_finished", "connected"),
    ]


def pages(inbox):
    return [
        (alert["generatorURL"].rpartition("/")[2], alert["status"], alert["labels"]["severity"])
        for body in inbox.taken
        for alert in body["alerts"]
    ]


def still_firing(inbox):
    latest = {(name, severity): status for name, status, severity in pages(inbox)}
    return {page for page, status in latest.items() if status == "firing"}


def kill_between_deliveries(daemon, inbox, state):
    """A delivery that is not yet saved may be repeated, so the kill waits for that save."""

    def is_frozen_with_all_saved():
        daemon.child.process.send_signal(signal.SIGSTOP)
        sent = json.loads(unpack(state.read_bytes()).notifier) if state.exists() else {}
        told = sum(len(ledger["told"]) for ledger in sent.get("ledgers", {}).values())
        saved = [each["page"] for each in sent.get("unresolved", ())]
        firing = {(page["finding"]["id"], page["severity"]) for page in saved}
        has_endings = any(ledger["ended"] for ledger in sent.get("ledgers", {}).values())
        if told == len(firing) and firing == still_firing(inbox) and not has_endings:
            return True
        daemon.child.process.send_signal(signal.SIGCONT)
        return False

    daemon.wait(is_frozen_with_all_saved, "the save after a delivery")
    daemon.child.kill()


@pytest.mark.seconds(85)
def test_killing_the_daemon_at_random_loses_no_incident_and_repeats_no_page(lab, watch, linked):
    master, replica, relay = linked
    dice, directory, inbox = random.Random(13), lab.directory(), lab.enter_context(Inbox())
    settings = {"state_directory": str(directory), "webhook": {"urls": [inbox.url]}}
    settings |= {"rules": QUICK_LINK | {"link_flapping": {"enabled": False}}}  # it does flap
    daemon = watch(master, replica, **settings)
    daemon.wait_healthy()
    for _ in range(4):
        for change, wait in ((relay.cut, wait_open), (relay.restore, wait_ended)):
            change()
            for _ in range(2):
                time.sleep(dice.uniform(0, 1.5))  # the random moment
                kill_between_deliveries(daemon, inbox, directory / "shard-0.state")
                daemon = watch(master, replica, **settings)
            wait(daemon)
    daemon.wait(lambda: not still_firing(inbox), "the last resolution")
    assert len(pages(inbox)) == len(set(pages(inbox)))
    stories = [api(daemon, f"incidents/{each['id']}") for each in incidents(daemon)]
    assert {story["id"] for story in stories} == {page[0] for page in pages(inbox)}
    assert [story["ending"] for story in stories] == ["resolved"] * 4
    assert all(story["advice"] and story["findings"] for story in stories)
    assert list(directory.glob("*unreadable*")) == []


@pytest.mark.seconds(30)
@pytest.mark.parametrize("trouble", ["hung", "full"])
def test_a_bad_disk_delays_no_page_and_is_reported(lab, watch, linked, trouble):
    master, replica, relay = linked
    disk, inbox = lab.slow_disk(), lab.enter_context(Inbox())
    settings = {"state_directory": str(lab.directory()), "webhook": {"urls": [inbox.url]}}
    daemon = watch(master, replica, **settings, rules=QUICK_LINK, env=disk.env)
    daemon.wait_healthy()
    if trouble == "hung":
        disk.slow(3600)
    else:
        # No file may grow beyond this. The daemon's log stays under it, and SQLite's pages do not.
        resource.prlimit(daemon.child.process.pid, resource.RLIMIT_FSIZE, (4000, -1))
    relay.cut()
    [(name, _, _)] = daemon.wait(lambda: pages(inbox), "the page")
    daemon.wait(lambda: daemon.metric("redismon_history_ok") == [0], "the metric")
    assert "cannot write the history" in daemon.log
    assert daemon.get(f"/incidents/{name}")[0] == 200
    relay.restore()
    daemon.wait(lambda: not still_firing(inbox), "the resolution")
    assert api(daemon, f"incidents/{name}")["ending"] == "resolved"
    assert daemon.get("/healthz")[0] == 200
    if trouble == "full":
        resource.prlimit(daemon.child.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
        daemon.wait(lambda: daemon.metric("redismon_history_ok") == [1], "a write")
        assert "disconnected" in kinds(api(daemon, "events")["events"])
    assert daemon.child.terminate() == 0


def test_a_damaged_file_is_set_aside_and_reported(lab, watch):
    directory = lab.directory()
    (directory / "shard-0.history").write_bytes(b"\xff" * 9000)
    systemd = lab.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind(notify := str(directory / "notify"))
    systemd.settimeout(60)
    daemon = watch(lab.server(), state_directory=str(directory), env={"NOTIFY_SOCKET": notify})
    daemon.wait(lambda: b"is not a redismon history" in systemd.recv(4096), "systemd's status")
    daemon.wait(lambda: daemon.metric("redismon_history_failures_total") == [1], "the metric")
    assert (directory / "shard-0.history.unreadable-1").read_bytes() == b"\xff" * 9000
    assert (incidents(daemon), "unreadable-1" in daemon.log) == ([], True)
