"""Passwords that a command prints, and that expire."""

import json

import pytest

from tests.inbox import Inbox
from tests.live.harness import check

FIRST, SECOND = "first t0ken", "second t0ken"


class Issuer:
    def __init__(self, lab):
        self._directory = lab.directory()
        self.token = self._directory / "token"
        self.token.write_text(f"{FIRST}\n")
        script = 'echo >> "$0/runs"; echo t0ken >&2; cat "$0/token"'
        command = ["sh", "-c", script, str(self._directory)]
        self.login = {"username": "monitor", "password_command": command}

    @property
    def runs(self):
        return len((self._directory / "runs").read_text())


def accept(password, *servers):
    """As a cloud does when a token expires: it also ends the connections."""
    for each in servers:
        each.call("ACL", "SETUSER", "monitor", "on", "resetpass", f">{password}", "+@all")
        each.call("CLIENT", "KILL", "USER", "monitor")


def is_logged_in(server):
    return any(client["user"] == "monitor" for client in server.client.client_list())


def test_check_logs_in_to_servers_and_sentinels(lab):
    master, issuer = lab.server(), Issuer(lab)
    [sentinel] = lab.sentinels(master, 1)
    accept(FIRST, master)
    sentinel.call("ACL", "SETUSER", "monitor", "on", f">{SECOND}", "+@all")
    own = {"username": "monitor", "password_command": ["echo", SECOND]}
    deployment = {"targets": [sentinel.address], **issuer.login, "sentinel": own}
    (path := lab.directory() / "redismon.yml").write_text(json.dumps({"deployments": [deployment]}))
    sentinel.call("ACL", "SETUSER", "default", "-info")
    result = check("--config", path, "--window", "1s")
    assert [node["condition"] for node in result.report["nodes"]] == [None, None]
    assert issuer.runs == 1
    assert "t0ken" not in result.stdout + result.stderr


@pytest.mark.seconds(20)
def test_an_expired_token_costs_one_run_and_no_page(lab, watch):
    master, issuer = lab.server(), Issuer(lab)
    servers = [master, *(lab.replica(master) for _ in range(3))]
    accept(FIRST, *servers)
    daemon = watch(master, deployment=issuer.login)
    daemon.wait(lambda: all(map(is_logged_in, servers)), "every login")
    daemon.observe(3)
    assert issuer.runs == 1

    issuer.token.write_text(f"{SECOND}\n")
    accept(SECOND, *servers)
    daemon.wait(lambda: all(map(is_logged_in, servers)), "every login with the new token")
    daemon.assert_silent(2)
    assert issuer.runs == 2
    assert "t0ken" not in daemon.log + json.dumps(daemon.report) + daemon.get("/metrics")[1]


@pytest.mark.seconds(25)
def test_a_command_that_fails_is_one_page(lab, watch):
    master, issuer = lab.server(), Issuer(lab)
    servers = master, lab.replica(master)
    accept(FIRST, *servers)
    rules = {"monitor_blind": {"for": "1s"}, "monitor_degraded": {"for": "6s"}}
    daemon = watch(*servers, deployment=issuer.login, rules=rules)
    daemon.wait_healthy()
    issuer.token.unlink()
    accept(SECOND, *servers)
    reason = "password_command exited with status 1"
    daemon.wait(lambda: reason in daemon.wait_firing("monitor_blind")["summary"], "the reason")
    assert "password_command" in daemon.wait_firing("monitor_blind")["advice"][0]
    daemon.assert_silent(8, but=["monitor_blind"])
    assert len(json.loads(daemon.get("/api/v1/incidents")[1])["incidents"]) == 1

    issuer.token.write_text(SECOND)
    daemon.wait_resolved("monitor_blind")


@pytest.mark.seconds(25)
def test_a_command_that_fails_is_a_page_and_hides_no_death(lab, watch):
    master, issuer = lab.server(), Issuer(lab)
    accept(FIRST, master)
    issuer.token.unlink()
    inbox = lab.enter_context(Inbox())
    daemon = watch(
        master,
        f"127.0.0.1:{lab.port()}",
        deployment=issuer.login,
        rules={"monitor_degraded": {"for": "1s"}, "monitor_blind": {"for": "10s"}},
        webhook={"urls": [inbox.url], "headers": {"X-Team": "a"}},
    )
    reason = "deployment default: password_command exited with status 1"
    assert reason in daemon.wait_firing("monitor_degraded")["summary"]
    daemon.wait_firing("node_down")
    daemon.wait(lambda: reason in str(inbox.taken), "the page")
    assert {post.headers["X-Team"] for post in inbox.posts} == {"a"}
    assert daemon.log.count(f" {reason}; run it by hand to see why\n") == 1

    issuer.token.write_text(FIRST)
    daemon.wait_resolved("monitor_degraded")
    daemon.wait(lambda: is_logged_in(master), "a login")
    assert "t0ken" not in daemon.log + str(inbox.taken)


@pytest.mark.seconds(15)
def test_a_command_that_hangs_delays_no_other_deployment(lab, watch):
    waiting, other = lab.server(), lab.server()
    deployments = [
        {"name": "waiting", "targets": waiting.address, "password_command": ["sleep", "20"]},
        {"name": "other", "targets": other.address},
    ]
    daemon = watch(deployments=deployments)
    other.kill()
    daemon.wait_firing("node_down", node=other)
    daemon.wait(lambda: "did not end within 10 s" in str(daemon.report["input_faults"]), "its end")
    assert not [each for each in daemon.fired if each["node"] == waiting.address]
