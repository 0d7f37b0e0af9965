"""The shipped unit under a real systemd. `make test-systemd` names this file."""

import json
import os
from pathlib import Path

import pytest

from redismon.demo.lab.lab import Lab
from tests.systemd.guest import Guest

pytestmark = pytest.mark.timeout(900)

ROOT = Path(__file__).parents[2]
PASSWORD = "credential-6120"
CONFIG = "/etc/redismon/redismon.yml"
SECRET = "/etc/redismon/redis.password"
HEALTHY = "polls 1 deployment every 2 s; 0 alerts firing"


def configure(guest, **changes):
    deployment = {
        "targets": ["127.0.0.1:6379"],
        "username": "redismon",
        "password_credential": "redis.password",
    }
    guest.write(CONFIG, json.dumps({"deployments": [deployment | changes]}))


def show(guest, name):
    return guest.run(f"systemctl show --value -p {name} redismon")


def report(guest):
    return json.loads(guest.run("curl -fsS http://127.0.0.1:19121/api/v1/report"))


def redis_user():
    line = (ROOT / "config/redis-acl.conf").read_text().splitlines()[-1]
    return line.replace("CHANGE_ME", PASSWORD)


@pytest.fixture(scope="module")
def machine():
    with Lab() as lab:
        guest = Guest(lab, Path(os.environ["REDISMON_GUEST"]))
        # Redis refuses to stop if it cannot save, and here it has no directory to write to.
        settings = f'bind 127.0.0.1\nsave ""\nuser default off\n{redis_user()}\n'
        guest.write("/etc/redis/redis.conf", settings)
        guest.write("/etc/hosts", "127.0.0.1 localhost\n")
        guest.write(SECRET, PASSWORD)
        guest.run(f"chmod 600 {SECRET}")
        # An emulated start can take most of the usual 90 s, so the tests also share one.
        guest.write(
            "/etc/systemd/system/redismon.service.d/override.conf",
            f"[Service]\nLoadCredential=redis.password:{SECRET}\nTimeoutStartSec=200\n",
        )
        configure(guest)
        guest.run("systemctl restart redis-server")
        guest.run("systemctl enable --now redismon")
        yield guest
        guest.run("systemctl stop redismon")
        assert show(guest, "Result") == "success"


@pytest.fixture
def guest(machine):
    """The service watches a healthy server, and is put back to that after the test."""
    yield machine
    configure(machine)
    machine.run("systemctl start redis-server; systemctl reload redismon")

    def healthy():
        nodes = [(node["deployment"], node["up"]) for node in report(machine)["nodes"]]
        return nodes == [("default", True)] and show(machine, "StatusText") == HEALTHY

    machine.wait(healthy, "the first configuration, and no alert")
    journal = machine.journal()
    machine.run("journalctl -q --rotate --vacuum-time=1us")
    assert "Traceback" not in journal
    assert PASSWORD not in journal


def signal_and_wait_for_restart(guest, signal):
    old, restarts = show(guest, "MainPID"), int(show(guest, "NRestarts"))
    guest.run(f"kill -{signal} {old}")

    def restarted():
        return show(guest, "MainPID") not in (old, "0") and show(guest, "SubState") == "running"

    guest.wait(restarted, "a new process")
    assert int(show(guest, "NRestarts")) == restarts + 1


def test_it_is_ready_when_started_and_has_no_privileges(guest):
    assert guest.run("curl -fsS http://127.0.0.1:19121/readyz") == "ready"
    assert show(guest, "StatusText").startswith("polls 1 deployment every 2 s")
    lines = guest.run(f"cat /proc/{show(guest, 'MainPID')}/status").splitlines()
    status = {name.rstrip(":"): values for name, *values in map(str.split, lines)}
    assert "0" not in status["Uid"]
    assert (status["NoNewPrivs"], status["Seccomp"]) == (["1"], ["2"])
    assert int(status["CapBnd"][0], 16) == 0
    assert "<title>" in guest.run("curl -fsS http://127.0.0.1:19121/")


def test_it_logs_in_with_a_credential_that_only_root_can_read(guest):
    [node] = report(guest)["nodes"]
    assert (node["up"], node["role"]) == (True, "master")
    guest.write(CONFIG, f"deployments: [{{targets: localhost, password_file: {SECRET}}}]")
    guest.run("systemctl reload redismon")
    guest.wait(lambda: "permission denied" in guest.journal().lower(), "a refusal to read the file")


def test_a_reload_applies_a_good_file_and_survives_a_bad_one(guest):
    process = show(guest, "MainPID")
    configure(guest, no_such_key=1)
    guest.run("systemctl reload redismon")
    guest.wait(lambda: "reload failed" in show(guest, "StatusText"), "the failure to show")
    assert "no_such_key" in guest.run("journalctl -q -u redismon -p warning")

    # A host name, so that the resolver is tried within the unit's limits too.
    configure(guest, name="renamed", targets=["localhost:6379"])
    guest.run("systemctl reload redismon")
    guest.wait(
        lambda: ("renamed", True) in [(n["deployment"], n["up"]) for n in report(guest)["nodes"]],
        "the new deployment",
    )
    assert "reload failed" not in show(guest, "StatusText")
    assert (show(guest, "MainPID"), show(guest, "SubState")) == (process, "running")


def test_it_restarts_after_a_crash_and_keeps_its_alert(guest):
    def alerts():
        findings = report(guest)["findings"]
        return [(f["id"], f["started_at"]) for f in findings if f["state"] == "firing"]

    def saved():
        return guest.attempt("find /var/lib/redismon/ -name '*.state' -newer /run/stopped")[1]

    guest.run("systemctl stop redis-server; touch /run/stopped")
    before = guest.wait(alerts, "an alert")
    guest.wait(saved, "the alert to be saved")
    signal_and_wait_for_restart(guest, "KILL")
    assert alerts() == before


def test_the_watchdog_is_fed_and_replaces_a_frozen_daemon(guest):
    fed = show(guest, "WatchdogTimestampMonotonic")
    guest.wait(lambda: show(guest, "WatchdogTimestampMonotonic") != fed, "the watchdog to be fed")
    signal_and_wait_for_restart(guest, "STOP")
    assert "Failed with result 'watchdog'" in guest.journal()
