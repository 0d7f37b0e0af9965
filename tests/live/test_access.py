"""Passwords and ACL users."""

from pathlib import Path
from urllib.parse import quote

import pytest

from tests.live.harness import check, redismon

pytestmark = pytest.mark.seconds(5)

PASSWORD = "p@ss#w%rd-7391"
_SHIPPED = (Path(__file__).parents[2] / "config/redis-acl.conf").read_text()
LEAST_RIGHTS = _SHIPPED.partition(">CHANGE_ME ")[2].strip() + " +ping"


@pytest.fixture
def pair(lab):
    options = {"requirepass": "admin-1504", "user": f"monitor on >{PASSWORD} {LEAST_RIGHTS}"}
    master = lab.server(**options)
    return master, lab.replica(master, masterauth="admin-1504", **options)


def assert_judged(result, secret):
    assert result.code == 0
    assert [link["state"] for link in result.report["links"]] == ["online"]
    assert secret not in result.stdout + result.stderr


@pytest.mark.parametrize("variable", ["REDISMON_PASSWORD", "REDISCLI_AUTH"])
def test_password_from_the_environment(pair, variable):
    assert_judged(check(*pair, "--window", "2s", env={variable: "admin-1504"}), "admin-1504")


def test_acl_user_in_a_url(pair):
    urls = [f"redis://monitor:{quote(PASSWORD)}@{server.address}" for server in pair]
    assert_judged(check(*urls, "--window", "2s"), "rd-7391")


@pytest.mark.parametrize("env", [{}, {"REDISMON_PASSWORD": "wrong-2207"}], ids=["none", "wrong"])
def test_refused_credentials_are_unknown(pair, env):
    result = redismon("check", *pair, "--window", "1s", env=env)
    output = result.stdout + result.stderr
    assert result.code == 3
    assert "password" in output or "credentials" in output
    assert "wrong-2207" not in output


@pytest.mark.seconds(10)
def test_daemon_as_acl_user_with_a_password_file(lab, watch, pair):
    master, replica = pair
    secret = lab.directory() / "password"
    secret.write_text(PASSWORD + "\n")
    daemon = watch(*pair, deployment={"username": "monitor", "password_file": str(secret)})
    daemon.wait_healthy()
    replica.configure(masterauth="stale")
    master.call("CLIENT", "KILL", "TYPE", "replica")
    daemon.wait_firing("link_down", node=master, replica=replica)
    assert not [entry for entry in master.client.acl_log() if entry["username"] == "monitor"]
    assert "rd-7391" not in daemon.log + daemon.get("/metrics")[1] + daemon.get("/api/v1/report")[1]
