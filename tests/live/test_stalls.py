"""Slow commands, as the daemon sees them with its default settings."""

import json
import time

import pytest
import redis

from redismon.demo.lab.load import pack
from redismon.demo.lab.process import LOOPBACK, wait_until
from tests.live.pager import Pager
from tests.live.test_acl_files import PASSWORD, shipped_user

# From 7.2, a script's clock stands still.
SPINS = """-- secret-script
local function now() local t = redis.call('TIME') return t[1] + t[2] / 1e6 end
local ends = now() + ARGV[1]
while now() < ends do for i = 1, 100000 do end end"""


def client_of(lab, server, name=None):
    client = redis.Redis(LOOPBACK, server.port, client_name=name, socket_timeout=60, protocol=2)
    return lab.enter_context(client)


def run_until_killed(server, client, seconds):
    connection = client.connection_pool.get_connection()
    connection.send_command("EVAL", "while true do end", 0)
    time.sleep(seconds)  # the script's length
    server.call("SCRIPT", "KILL")
    with pytest.raises(redis.ResponseError, match="killed"):
        connection.read_response()
    client.connection_pool.release(connection)


def event_kinds(daemon):
    return [event["kind"] for event in json.loads(daemon.get("/api/v1/events")[1])["events"]]


def watched_pair(lab, watch, options=None, **settings):
    master, pager = lab.server(**options or {}), Pager(lab)
    lab.replica(master, **options or {})
    daemon = watch(master, defaults=True, **pager.settings, **settings)
    daemon.wait_healthy()
    daemon.observe(2)
    return master, daemon, pager


@pytest.mark.seconds(50)
@pytest.mark.parametrize(
    ("version", "lengths", "gap"), [("redis-7.2", [5.2] * 5, 2), ("redis-8.8", [7, 8], 8)]
)
def test_scripts_with_busy_replies_are_one_page(lab, watch, use_version, version, lengths, gap):
    use_version(version)
    master, daemon, pager = watched_pair(lab, watch)
    client = client_of(lab, master, "report-job")
    for seconds in lengths:
        run_until_killed(master, client, seconds)
        daemon.observe(gap)
    assert "script" in pager.only_incident()["annotations"]["summary"]
    daemon.assert_unbroken("server_blocked")
    assert "report-job" in daemon.wait_firing("server_blocked")["summary"]
    assert master.info()["sync_full"] + master.info()["sync_partial_ok"] == 1
    kinds = event_kinds(daemon)
    assert "blocked" in kinds
    assert not {"connected", "disconnected"} & set(kinds)


@pytest.mark.seconds(25)
def test_the_page_names_the_client_and_nothing_quotes_its_call(lab, watch, use_version):
    use_version("redis-7.0")

    master, daemon, pager = watched_pair(lab, watch)
    client = client_of(lab, master, "report-job")
    for _ in range(2):
        client.eval(SPINS, 1, "secret-key", 4, "secret-argument")
    daemon.wait(lambda: pager.pages, "a page")
    page = pager.only_incident()
    assert f"the client report-job at {LOOPBACK}:" in page["annotations"]["summary"]
    incident = f"/api/v1/incidents/{daemon.wait_firing('server_blocked')['incident']}"
    daemon.wait(lambda: "report-job" in daemon.get(incident)[1], "the incident's history")
    for text in (page, daemon.report, daemon.get(incident), daemon.log):
        assert "secret-" not in str(text)


@pytest.mark.seconds(25)
def test_short_slow_scripts_among_many_fast_ones(lab, watch, use_version):
    use_version("redis-6.2")
    master, _, pager = watched_pair(lab, watch)
    lab.traffic(master, [pack("EVAL", "return 1", "0")], 200)
    client = client_of(lab, master, "report-job")

    def stall():
        client.eval(SPINS, 0, 0.5)
        return pager.pages

    wait_until(stall, "a page", timeout=30, every=0.5)
    summary = pager.only_incident()["annotations"]["summary"]
    assert "again and again" in summary
    assert "report-job" in summary


@pytest.mark.seconds(25)
@pytest.mark.parametrize("slow_log", ["on", "off", "reset", "refused"])
def test_short_stalls_page_whatever_the_slow_log_shows(lab, watch, use_version, slow_log):
    use_version("valkey-9.1")
    user = shipped_user("redis-acl-no-config.conf" if slow_log == "refused" else "redis-acl.conf")
    options = {"enable_debug_command": "yes", "user": user}
    options["commandlog_execution_slower_than"] = -1 if slow_log == "off" else 10_000
    login = {"username": "redismon", "password": PASSWORD}
    master, daemon, pager = watched_pair(lab, watch, options, deployment=login)
    client = client_of(lab, master, "report-job")

    def stall():
        batch = client.pipeline(transaction=False).execute_command("DEBUG", "SLEEP", 0.6)
        if slow_log == "reset":
            batch.execute_command("COMMANDLOG", "RESET", "slow")
        batch.execute()
        return pager.pages

    wait_until(stall, "a page", timeout=30, every=0.6)
    summary = pager.only_incident()["annotations"]["summary"]
    assert summary.startswith(f"DEBUG blocked {master.address} and all its clients again and again")
    assert ("report-job" in summary) == (slow_log == "on")
    advice = " ".join(daemon.wait_firing("server_blocked")["advice"])
    assert ("Its slow log is off" in advice) == (slow_log == "off")
