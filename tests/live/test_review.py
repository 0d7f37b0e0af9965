"""`redismon review`, against what real servers and a real writer saw."""

import shlex
import subprocess
import threading
import time

import pytest
import redis

from redismon.demo.lab.process import wait_until
from redismon.rules.advice import catalogue as cures
from tests.live.cures import apply, assert_survives_a_restart, proves
from tests.live.groups import guard, named_master, wait_promoted
from tests.live.harness import redismon


def review(daemon):
    result = redismon("review", "--url", f"http://{daemon.listen}", "--format", "json")
    assert result.code == 0
    return result.report


def longest_pause(servers, over, pauses):
    """It writes to whichever server takes writes, as a client with perfect discovery would."""
    wrote_at = time.monotonic()
    while not over.wait(0.02):
        for server in servers:
            try:
                server.call("INCR", "counter")
            except (OSError, redis.RedisError):
                continue
            pauses.append(time.monotonic() - wrote_at)
            wrote_at = time.monotonic()


@pytest.mark.seconds(35)
def test_a_failover_has_the_outage_that_its_writer_measured(lab, watch):
    master = lab.server()
    replica = lab.replica(master)
    sentinels = guard(lab, master, replica)
    for each in sentinels:
        each.call("SENTINEL", "SET", "main", "down-after-milliseconds", 3000)
    settings = {"defaults": True, "state_directory": str(lab.directory())}
    daemon = watch(sentinels[0], **settings)
    daemon.wait(lambda: daemon.report["links"], "discovery")
    daemon.wait_healthy()
    over, pauses = threading.Event(), []
    writer = threading.Thread(target=longest_pause, args=([master, replica], over, pauses))
    writer.start()
    lab.callback(writer.join)
    lab.callback(over.set)
    daemon.observe(3)
    master.kill()
    wait_promoted(replica)
    wait_until(lambda: named_master(sentinels[0]) == replica.address, "Sentinel to switch")
    daemon.observe(4)

    [found] = review(daemon)["deployments"]
    [failover] = found["failovers"]
    assert (failover["old_master"], failover["new_master"]) == (master.address, replica.address)
    assert max(pauses) > 2
    assert abs(failover["write_outage_seconds"] - max(pauses)) <= 3
    acknowledged_and_gone = len(pauses) + 1 - int(replica.call("GET", "counter"))
    assert failover["lost_writes"] <= max(acknowledged_and_gone, 0)
    assert found["worst_lag_seconds"] < 3
    assert (found["host_loss"]["survives"], found["host_loss"]["loses_data"]) == (False, True)

    assert daemon.child.terminate() == 0
    [again] = review(watch(sentinels[0], **settings))["deployments"]
    assert again["failovers"] == [failover]
    assert again["watched_seconds"] >= found["watched_seconds"] > 7


@pytest.mark.seconds(25)
def test_a_past_peak_sizes_the_advice_and_only_a_real_save_counts(lab, watch):
    master = lab.server(
        repl_backlog_size="1mb", repl_diskless_sync="yes", repl_diskless_sync_delay=0
    )
    replica = lab.replica(master)
    daemon = watch(master, deployment={"declared": {"memory_limit": "4gb"}})
    daemon.wait_healthy()
    load = lab.load(master)
    daemon.observe(5)
    load.stop()
    daemon.observe(2)
    found = review(daemon)
    [deployment] = found["deployments"]
    assert deployment["last_backup_age_seconds"] is None
    assert 300_000 < deployment["peak_write_bytes_per_second"] < 2_000_000
    [fix] = [each for each in found["fixes"] if each["harm"] == "small_backlog"]
    commands = [line for line in fix["advice"] if "CONFIG SET" in line]
    assert len(commands) == 2
    for command in commands:
        subprocess.run(shlex.split(command), check=True, capture_output=True, timeout=20)
    replica.call("SAVE")
    daemon.observe(2)
    [deployment] = review(daemon)["deployments"]
    assert 1 <= deployment["last_backup_age_seconds"] < 30
    assert {room["fits_peak"] for room in deployment["headroom"]} == {True}
    daemon.observe(3)
    backup = [commands[0].split()[0], "-p", str(master.port), "--rdb", lab.directory() / "copy.rdb"]
    subprocess.run(backup, check=True, capture_output=True, timeout=20)
    copied_at = time.monotonic()
    daemon.observe(1.5)
    [deployment] = review(daemon)["deployments"]
    assert deployment["last_backup_age_seconds"] <= time.monotonic() - copied_at + 3


@proves(cures.MAXCLIENTS)
@pytest.mark.seconds(10)
def test_the_advised_maxclients_lets_twice_the_clients_in(lab, watch):
    master = lab.server(maxclients=100)
    replica = lab.replica(master, maxclients=100)

    def connect(server, count):
        for _ in range(count):
            client = redis.Redis("127.0.0.1", server.port, single_connection_client=True)
            assert lab.enter_context(client).ping()

    connect(master, 60)
    daemon = watch(master, deployment={"declared": {"memory_limit": "4gb"}})
    daemon.wait_healthy()
    [fix] = daemon.wait(
        lambda: [e for e in review(daemon)["fixes"] if "maxclients" in e["summary"]], "the advice"
    )
    apply(fix, cures.MAXCLIENTS)
    connect(master, 60)
    connect(replica, 120)
    assert_survives_a_restart("maxclients", replica, master)
