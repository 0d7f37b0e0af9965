"""Memory, refused writes, blocked servers and restart loops."""

import socket
import time

import pytest

from redismon.demo.lab.load import pack, writes
from redismon.demo.lab.process import LOOPBACK, wait_until
from tests.live.groups import guard, role
from tests.live.harness import check, matching, redismon
from tests.live.scenarios import stage

NEW_RULES = ("memory_pressure", "writes_refused", "server_blocked", "restart_loop")


def paging(daemon):
    return [f["rule"] for f in daemon.firing if f["severity"] != "info" and not f["caused_by"]]


@pytest.mark.seconds(45)
def test_maxmemory_is_foreseen_and_then_refuses(lab, watch):
    master = lab.server(maxmemory="30mb")
    daemon = watch(master, defaults=True)
    lab.traffic(master, writes(4000, 10_000), 100)
    finding = daemon.wait_firing("memory_pressure")
    assert "errorstat_OOM" not in master.info()
    assert (finding["evidence"]["growing"], finding["evidence"]["limit"]) == ("data", "maxmemory")
    refusal = daemon.wait_firing("writes_refused")
    assert "maxmemory-policy noeviction" in refusal["summary"]
    assert paging(daemon) == ["memory_pressure"]
    assert check(master).code == 2


@pytest.mark.seconds(50)
def test_the_countdown_of_a_slow_link_without_a_buffer_limit(lab, watch):
    """The middle node of a chain fills up with writes for the last."""
    incident = stage("slow-second-hop", lab, rate=200)
    middle = incident.upstream
    middle.configure(client_output_buffer_limit="replica 0 0 0")
    limit = middle.info()["used_memory_rss"] + 60_000_000
    daemon = watch(*incident.servers, deployment={"declared": {"memory_limit": limit}})
    daemon.wait_healthy()
    incident.start()
    daemon.wait_firing("output_buffer_growth")
    daemon.wait_firing("memory_pressure", node=middle)
    daemon.observe(4)
    (memory,) = matching(daemon.firing, "memory_pressure")
    (link,) = matching(daemon.firing, "output_buffer_growth")
    said_at = time.monotonic()
    assert memory["evidence"]["growing"] == "replica buffers"
    assert memory["caused_by"] == link["id"]
    assert "runs out of memory" in link["summary"]
    wait_until(lambda: middle.info()["used_memory_rss"] >= limit, "the limit", timeout=120)
    took = time.monotonic() - said_at
    print(f"countdowns {memory['evidence']}, {link['evidence']}; it took {took:.1f} s")
    assert memory["evidence"]["full_in_seconds"] == pytest.approx(took, rel=0.2)
    assert link["evidence"]["disconnect_in_seconds"] == pytest.approx(took, rel=0.2)


@pytest.mark.seconds(30)
def test_a_full_cache_a_backup_and_a_restart_page_nobody(lab, watch):
    cache = lab.server(maxmemory="16mb", maxmemory_policy="allkeys-lru", save="3600 1")
    replica = lab.replica(cache, save="3600 1")
    daemon = watch(cache, replica, deployment={"declared": {"memory_limit": "96mb"}})
    lab.traffic(cache, writes(4000, 10_000), 200)
    wait_until(lambda: cache.info()["evicted_keys"] > 1000, "steady eviction")
    backup = ["-p", str(cache.port), "--rdb", lab.directory() / "backup.rdb"]
    assert redismon(*backup, program=["redis-cli"]).code == 0
    replica.restart()
    replica.wait_synced()
    daemon.observe(8)
    assert [f["summary"] for f in daemon.fired if f["rule"] in NEW_RULES] == []


@pytest.mark.seconds(25)
def test_writes_to_a_replica(lab, watch):
    master = lab.server()
    replica = lab.replica(master)
    daemon = watch(master)
    load = lab.load(replica, size=10)
    finding = daemon.wait_firing("writes_refused", node=replica)
    assert "READONLY" in finding["summary"]
    assert master.address in finding["advice"][0]
    load.stop()


@pytest.mark.seconds(35)
def test_too_few_replicas_is_one_page(lab, watch):
    master = lab.server()
    replica = lab.replica(master)
    master.configure(min_replicas_to_write=1)
    lab.load(master, size=10)
    daemon = watch(master)
    daemon.wait_healthy()
    replica.kill()
    assert "min-replicas-to-write requires 1" in daemon.wait_firing("writes_refused")["summary"]
    daemon.wait(lambda: paging(daemon) == ["node_down"], "one cause")


@pytest.mark.seconds(15)
def test_clients_turned_away_while_our_connection_stays(lab, watch):
    master = lab.server(maxclients=4)
    daemon = watch(master)
    for _ in range(2):
        lab.enter_context(socket.create_connection((LOOPBACK, master.port)))
    lab.load(master, size=10)
    assert "maxclients of 4" in daemon.wait_firing("writes_refused")["summary"]


@pytest.mark.seconds(35)
def test_a_command_that_causes_a_failover_is_named(lab, watch):
    # Some versions stop their clock during a script, so DEBUG SLEEP is the slow command.
    is_locked = not lab.server().info()["redis_version"].startswith("6.")
    master = lab.server(**{"enable_debug_command": "yes"} if is_locked else {})
    replica = lab.replica(master)
    sentinels = guard(lab, master, replica)
    lab.load(master, size=100)
    daemon = watch(*sentinels, timeout="20s")
    daemon.wait_healthy()
    master.call("DEBUG", "SLEEP", 12)
    assert role(replica) == "master"
    blocked = daemon.wait_firing("server_blocked", node=master)
    assert blocked["summary"].startswith(f"DEBUG blocked {master.address}")
    assert blocked["evidence"]["blocked_seconds"] == pytest.approx(12, abs=1.5)
    assert f"DEBUG had blocked {master.address}" in daemon.wait_firing("writes_lost")["summary"]


@pytest.mark.seconds(25)
def test_a_saturated_server_names_its_command(lab, watch):
    master = lab.server()
    master.fill(200_000, size=1)
    daemon = watch(master, rules={"server_blocked": {"window": "6s", "max_block": "1m"}})
    with socket.create_connection((LOOPBACK, master.port)) as client:

        def keep_busy():
            client.sendall(pack("KEYS", "nothing*") * 20)
            replies = b""
            while replies.count(b"\n") < 20:
                replies += client.recv(1000)
            return matching(daemon.firing, "server_blocked")

        (finding,) = wait_until(keep_busy, "server_blocked", every=0)
    assert "KEYS takes the most" in finding["summary"]
    assert "SCAN" in " ".join(finding["advice"])


@pytest.mark.seconds(20)
def test_three_crashes_are_one_page(lab, watch):
    master = lab.server(appendonly="yes")
    lab.replica(master)
    daemon = watch(master, rules={"restart_loop": {"quiet": "8s"}})
    daemon.wait_healthy()
    for _ in range(3):
        master.kill()
        master.start()
        daemon.observe(2)
    finding = daemon.wait_firing("restart_loop", node=master)
    assert (finding["severity"], finding["evidence"]["restarts"]) == ("critical", 3)
    assert paging(daemon) == ["restart_loop"]
    daemon.wait_resolved("restart_loop")
