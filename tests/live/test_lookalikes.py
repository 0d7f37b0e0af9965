"""Healthy events that resemble incidents. The daemon keeps its default settings throughout."""

import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.load import pack
from redismon.demo.lab.process import wait_until
from redismon.demo.lab.server import find_server
from tests.live.harness import check
from tests.live.scenarios import full_syncs

pytestmark = pytest.mark.seconds(28)

# Longer than any rule's `for`, with polls to spare.
AFTERMATH = 16


@pytest.fixture
def watch_calmly(watch):
    def start(*servers):
        daemon = watch(*servers, defaults=True)
        daemon.assert_silent(2.5)
        return daemon

    return start


def assert_harmless(daemon, *servers):
    """Call it as the event unfolds: `check` looks at once, and the daemon sees it through."""
    end = time.monotonic() + AFTERMATH
    assert check(*servers).code in (0, 1)
    daemon.assert_silent(end - time.monotonic())
    daemon.wait_healthy()
    daemon.assert_silent()


def group(lab, replicas=1, **options):
    master = lab.server(**options)
    master.fill(100)
    return [master, *(lab.replica(master, **options) for _ in range(replicas))]


def role(server):
    return server.info("replication")["role"]


@pytest.mark.seconds(35)
def test_replicas_joining_in_a_row(lab, watch_calmly):
    master = lab.server(repl_diskless_sync="yes", repl_diskless_sync_delay=2)
    lab.load(master)
    named = lab.server()
    daemon = watch_calmly(master, named)
    for _ in range(3):
        lab.replica(master)
    named.call("REPLICAOF", "127.0.0.1", master.port)
    assert_harmless(daemon, master, named)
    assert full_syncs(master) == 4


@pytest.mark.seconds(65)
def test_long_first_sync(lab, watch_calmly):
    """Saving, transferring and loading take 14 s each."""
    master = lab.server(repl_diskless_sync="no", rdb_key_save_delay=35_000)
    master.fill(400, size=100_000)
    lab.load(master, rate=20, keys=10)
    relay = lab.relay(master)
    relay.throttle(40_000_000 / 14)
    replica = lab.server(key_load_delay=35_000)
    daemon = watch_calmly(master, replica)
    replica.call("REPLICAOF", "127.0.0.1", relay.port)
    assert check(master, replica).code in (0, 1)
    wait_until(lambda: replica.info().get("master_sync_read_bytes"), "the transfer")
    assert check(master, replica).code in (0, 1)
    wait_until(lambda: replica.info()["loading"], "loading")
    relay.restore()
    assert check(master, replica).code in (0, 1)
    replica.wait_synced()
    daemon.assert_silent(6)
    daemon.wait_healthy()
    assert full_syncs(master) == 1


def test_burst_that_drains(lab, watch_calmly):
    master = lab.server()
    relay = lab.relay(master)
    replica = lab.replica(relay)
    relay.throttle(4_000_000)
    lab.load(master, size=1000)
    daemon = watch_calmly(master, replica)
    master.fill(200, size=100_000)
    assert_harmless(daemon, master, replica)


@pytest.mark.parametrize("size", [100, 100_000], ids=["10KB/s", "10MB/s"])
def test_steady_load(lab, watch_calmly, size):
    servers = group(lab)
    lab.load(servers[0], size=size)
    assert_harmless(watch_calmly(*servers), *servers)


def test_idle_master(lab, watch_calmly):
    servers = group(lab)
    assert_harmless(watch_calmly(*servers), *servers)


def test_failover(lab, watch_calmly):
    master, successor, _ = servers = group(lab, replicas=2)
    load = lab.load(master)
    daemon = watch_calmly(*servers)
    master.call("FAILOVER", "TO", "127.0.0.1", successor.port)
    wait_until(lambda: role(successor) == "master", "the failover")
    load.stop()
    lab.load(successor)
    assert_harmless(daemon, *servers)
    assert (role(master), role(successor)) == ("slave", "master")


@pytest.mark.seconds(32)
def test_cluster_failover(lab, watch_calmly):
    cluster = LabCluster(lab)
    master, successor = cluster.masters[0], cluster.replicas[0]
    lab.traffic(master, [pack("SET", cluster.key_on(master), "value")], 100)
    daemon = watch_calmly(*cluster.members)
    successor.call("CLUSTER", "FAILOVER")
    assert_harmless(daemon, *cluster.members)
    assert (role(master), role(successor)) == ("slave", "master")


@pytest.mark.seconds(40)
def test_sentinel_failover_without_writes(lab, watch_calmly):
    master, *_ = servers = group(lab, replicas=2)
    sentinel, *_ = lab.sentinels(master)
    daemon = watch_calmly(*servers)
    sentinel.call("SENTINEL", "FAILOVER", "main")
    assert check(*servers).code in (0, 1)
    wait_until(lambda: role(master) == "slave", "the old master to be demoted")
    daemon.assert_silent(12)
    daemon.wait_healthy()


@pytest.mark.parametrize("restarted", [0, 1], ids=["master", "replica"])
def test_short_restart(lab, watch_calmly, restarted):
    servers = group(lab, replicas=3, save="3600 1")
    daemon = watch_calmly(*servers)
    servers[restarted].stop()
    daemon.observe(2.5)
    servers[restarted].start()
    assert_harmless(daemon, *servers)


def test_config_resetstat(lab, watch_calmly):
    servers = group(lab, replicas=3)
    lab.load(servers[0], size=1000)
    daemon = watch_calmly(*servers)
    for server in servers:
        server.call("CONFIG", "RESETSTAT")
    assert_harmless(daemon, *servers)


@pytest.mark.seconds(32)
def test_idle_cluster_and_clients_that_refresh_slots_each_second(lab, watch_calmly):
    cluster = LabCluster(lab)
    lab.traffic(cluster.masters[0], [pack("CLUSTER", "SLOTS")], rate=1)
    lab.traffic(cluster.masters[1], [pack("CLUSTER", "SLOTS")], rate=5)
    assert_harmless(watch_calmly(*cluster.members), *cluster.members)


@pytest.mark.seconds(35)
def test_backups_with_redis_cli(lab, watch_calmly):
    # The client of the server's own version, since an older one may not understand its snapshot.
    beside = Path(find_server()).parent
    found = (shutil.which(n, path=p) for p in (beside, None) for n in ("redis-cli", "valkey-cli"))
    cli = next(filter(None, found))
    master, _ = servers = group(lab, rdb_key_save_delay=5000)
    daemon = watch_calmly(*servers)
    for _ in range(4):
        backup = [cli, "-h", "127.0.0.1", "-p", str(master.port), "--rdb", lab.directory() / "rdb"]
        subprocess.run(backup, check=True, capture_output=True, timeout=60)
        daemon.observe(1)
    assert_harmless(daemon, *servers)
    assert full_syncs(master) == 5


def test_two_channel_sync(lab, watch_calmly):
    """Redis 8 and Valkey list the replica twice meanwhile; older servers use one channel."""
    master = lab.server(repl_diskless_sync="yes", rdb_key_save_delay=20_000)
    master.fill(400, size=1000)
    lab.load(master, size=1000)
    replica = lab.server()
    if "valkey_version" in master.info():
        for server in (master, replica):
            server.configure(dual_channel_replication_enabled="yes")
    daemon = watch_calmly(master, replica)
    replica.call("REPLICAOF", "127.0.0.1", master.port)
    daemon.wait(lambda: any(x["state"] == "syncing" for x in daemon.report["links"]), "the sync")
    assert [link["replica"] for link in daemon.report["links"]] == [replica.address]
    assert_harmless(daemon, master, replica)


def test_slow_subscriber_is_not_blamed_on_the_replica(lab, watch_calmly):
    master, _ = servers = group(lab, client_output_buffer_limit="pubsub 0 0 0")
    subscriber = lab.enter_context(socket.create_connection(("127.0.0.1", master.port)))
    subscriber.sendall(pack("SUBSCRIBE", "news"))
    daemon = watch_calmly(*servers)
    lab.traffic(master, [pack("PUBLISH", "news", "x" * 10_000)], rate=250)
    assert check(*servers).code in (0, 1)
    daemon.assert_silent(12, but=["client_buffer_growth"])
    assert master.info("clients")["client_recent_max_output_buffer"] > 20_000_000
