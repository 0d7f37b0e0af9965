"""config/rolling-upgrade.sh replaces every process under load, and loses no acknowledged write."""

import itertools
import json
import os
import shutil
import sys
import threading
from pathlib import Path

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.process import LOOPBACK, wait_until
from redismon.demo.lab.server import find_server
from tests.live.groups import assert_names, error_of, named_master, offset, role, tilt, wait_copied
from tests.live.pager import Pager

pytestmark = pytest.mark.seconds(12)

SCRIPT = Path(__file__).parents[2] / "config/rolling-upgrade.sh"
# Leaves a file named after the port, which the test removes once it has restarted that server.
RESTART = 'touch "$2.restart"; while [ -e "$2.restart" ]; do sleep 0.1; done'
KEYS = 1200


class Writer:
    """Numbers its writes to one key. Like most clients, it stays with a server until an error."""

    def __init__(self, lab, key, servers):
        self.key = key
        self.acknowledged = []
        self.served_by = set()
        self._servers = servers
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        lab.callback(self.stop)
        self.wait_for_more()

    def _run(self):
        numbers = itertools.count()
        for server in itertools.cycle(self._servers):
            client = redis.Redis(
                LOOPBACK, server.port, protocol=2, socket_timeout=30, retry=Retry(NoBackoff(), 0)
            )
            try:
                while not self._stopped.wait(0.005):
                    client.rpush(self.key, number := next(numbers))
                    self.acknowledged.append(number)
                    self.served_by.add(server)
                return
            except redis.RedisError:
                continue
            finally:
                client.close()

    def wait_for_more(self):
        enough = len(self.acknowledged) + 20
        wait_until(lambda: len(self.acknowledged) > enough, "writes to be acknowledged")

    def stop(self):
        self._stopped.set()
        self._thread.join()

    def assert_nothing_lost(self):
        self.wait_for_more()
        self.stop()
        [master] = [server for server in self._servers if role(server) == "master"]
        kept = set(map(int, master.call("LRANGE", self.key, 0, -1)))
        lost = [number for number in self.acknowledged if number not in kept]
        print(f"{len(self.acknowledged)} writes acknowledged, {len(lost)} lost")
        assert len(lost) == 0
        assert len(self.served_by) > 1


def find_cli():
    path = os.pathsep.join([str(Path(find_server()).resolve().parent), os.environ["PATH"]])
    cli = shutil.which("redis-cli", path=path) or shutil.which("valkey-cli", path=path)
    assert cli, "found neither redis-cli nor valkey-cli beside the server or on PATH"
    return cli


def fill(master, tag="", size=10_000):
    master.client.mset({f"{{{tag}}}{number}": os.urandom(size) for number in range(KEYS)})


def run_ids(servers):
    return {server.info("server")["run_id"] for server in servers}


def upgrade(lab, servers, restart=RESTART, while_down=lambda server: None, host=LOOPBACK, **env):
    """Gives the script's exit code, its output, and the servers that it restarted, in order."""
    log = lab.directory() / "upgrade.log"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = {"PATH": path, "REDIS_CLI": find_cli(), "WAIT": "40", **env}
    addresses = [f"{host}:{server.port}" for server in servers]
    child = lab.spawn([SCRIPT, restart, *addresses], log, env)
    restarted = []

    def ended():
        for server in servers:
            if (request := log.with_name(f"{server.port}.restart")).exists():
                server.stop()
                while_down(server)
                server.start()
                restarted.append(server)
                request.unlink()
        return not child.running

    try:
        wait_until(ended, "the script to end", timeout=280)
    finally:
        print(log.read_text())
    return child.process.returncode, log.read_text(), restarted


@pytest.mark.seconds(60)
def test_sentinel_group(lab):
    master = lab.server(min_replicas_to_write=1)
    replicas = [lab.replica(master, min_replicas_to_write=1) for _ in range(2)]
    sentinels = lab.sentinels(master)
    servers = [master, *replicas, *sentinels]
    before = run_ids(servers)
    writer = Writer(lab, "numbers", [master, *replicas])

    code, _, restarted = upgrade(lab, servers, GATE_ARGS=f"{sentinels[0].address} --window 1s")
    assert code == 0
    assert restarted == [*sentinels, *replicas, master]
    assert not before & run_ids(servers)
    writer.assert_nothing_lost()
    [successor] = [each for each in replicas if role(each) == "master"]
    assert {named_master(each) for each in sentinels} == {successor.address}


@pytest.mark.seconds(60)
@pytest.mark.parametrize("size", [1, 2, 3], ids=["one shard", "two shards", "three shards"])
def test_cluster(lab, size):
    cluster = LabCluster(lab, size)
    for master in cluster.masters:
        fill(master, tag=cluster.key_on(master), size=10)
    before = run_ids(cluster.members)
    shards = zip(cluster.masters, cluster.replicas, strict=True)
    writers = [Writer(lab, cluster.key_on(shard[0]), shard) for shard in shards]

    seed = cluster.masters[0].address
    # The script must end long before WAIT, although a small cluster can never elect a replica.
    code, _, restarted = upgrade(lab, cluster.members, GATE_ARGS=f"{seed} --window 1s", WAIT="600")
    assert code == 0
    assert restarted == [*cluster.replicas, *cluster.masters]
    assert not before & run_ids(cluster.members)
    for writer in writers:
        writer.assert_nothing_lost()
    cluster.wait_settled()
    wait_until(
        lambda: {each.call("DBSIZE") for each in cluster.members} == {KEYS + 1},
        "every node to have the keys of its shard, and its writer's",
    )


def shard_with_a_small_replica(lab, shards):
    """The master, with 12 MB of data, the replica that it lists first, and its other replica."""
    cluster = LabCluster(lab, shards, replicas=2)
    master = cluster.masters[0]
    first_port = master.info("replication")["slave0"]["port"]
    small, other = sorted(cluster.replicas[::shards], key=lambda each: each.port != first_port)
    small.configure(maxmemory="4mb", maxmemory_policy="allkeys-random")
    fill(master, tag=cluster.key_on(master))
    wait_copied(master, small, other)
    return master, small, other


@pytest.mark.seconds(30)
def test_promotes_the_replica_that_the_gate_approved(lab):
    master, small, fit = shard_with_a_small_replica(lab, shards=3)
    small.configure(cluster_replica_no_failover="yes")

    code, _, restarted = upgrade(lab, [master])
    assert (code, restarted) == (0, [master])
    assert [role(each) for each in (master, small, fit)] == ["slave", "slave", "master"]
    assert [each.call("DBSIZE") for each in (master, fit)] == [KEYS, KEYS]


@pytest.mark.seconds(20)
@pytest.mark.parametrize("shards", [1, 3])
def test_stops_when_no_replica_is_fit(lab, shards):
    master, *replicas = shard_with_a_small_replica(lab, shards)
    replicas[1].configure(maxmemory="4mb", maxmemory_policy="allkeys-random")

    code, output, restarted = upgrade(lab, [master], WAIT="4")
    assert (code, restarted) == (2, [])
    assert_names(output, r"would\s+evict\s+keys")
    assert_names(output.splitlines()[-1], "STOPPED", master, "still the master")
    assert [role(each) for each in (master, *replicas)] == ["master", "slave", "slave"]
    assert {each.call("DBSIZE") for each in (master, *replicas)} == {KEYS}


@pytest.mark.seconds(20)
@pytest.mark.parametrize(
    "spelling", ["{0.address}", "unix://{0.socket_path}"], ids=["ip", "socket"]
)
def test_the_gate_may_know_the_nodes_by_other_addresses(lab, spelling):
    master, replica = LabCluster(lab, shards=1).members
    targets = [master.address, spelling.format(replica)]
    (config := lab.directory() / "redismon.yml").write_text(
        json.dumps({"deployments": [{"targets": targets}]})
    )
    arguments = f"--config {config} --window 1s --format json"
    code, output, restarted = upgrade(lab, [master], host="localhost", GATE_ARGS=arguments)
    assert (code, restarted) == (0, [master])
    assert_names(output, rf"may\s+promote\s+{targets[1]}")
    assert role(replica) == "master"


@pytest.mark.seconds(30)
def test_sentinel_gets_no_chance_to_promote_a_replica_that_catches_up_in_the_pause(lab):
    master = lab.server()
    links = {lab.replica(relay): relay for relay in (lab.relay(master), lab.relay(master))}
    # Between equal offsets, Sentinel prefers the lower run id.
    small, fit = sorted(links, key=lambda each: each.info("server")["run_id"])
    small.configure(maxmemory="4mb", maxmemory_policy="allkeys-random")
    fill(master)
    wait_copied(master, small, fit)
    sentinel, *_ = lab.sentinels(master)
    links[small].throttle(250_000)
    lab.load(master, rate=28)
    master.call("SET", "burst", os.urandom(1_200_000))
    assert offset(small) < offset(master)

    code, output, restarted = upgrade(lab, [master, sentinel], WAIT="10")
    assert [role(each) for each in (master, small, fit)] == ["master", "slave", "slave"]
    assert (code, restarted) == (2, [sentinel])
    assert_names(output, rf"{small.address}\s+is\s+behind")
    assert master.call("DBSIZE") > KEYS


@pytest.mark.seconds(40)
def test_a_sentinel_in_tilt_mode_is_not_asked_to_fail_over(lab):
    master = lab.server()
    replica = lab.replica(master)
    stalled, other, _ = lab.sentinels(master)
    asked = lab.directory() / "asked"
    (cli := lab.directory() / "cli").write_text(
        f'case "$*" in *FAILOVER*) echo "$*" >>{asked} ;; esac; exec {find_cli()} "$@"'
    )

    def while_down(server):
        if server is replica:
            tilt(stalled)

    servers = [stalled, other, replica, master]
    arguments = {"GATE_ARGS": f"{other.address} --window 1s", "REDIS_CLI": f"sh {cli}"}
    code, _, restarted = upgrade(lab, servers, while_down=while_down, **arguments)
    assert asked.read_text() == f"-h {LOOPBACK} -p {other.port} SENTINEL FAILOVER main\n"
    assert (code, restarted) == (0, servers)


def sentinel_group(lab):
    master = lab.server()
    servers = [master, lab.replica(master), lab.replica(master), *lab.sentinels(master)]
    return servers[-1], servers


def cluster(lab):
    members = LabCluster(lab).members
    return members[0], members


@pytest.mark.seconds(110)
@pytest.mark.parametrize("build", [sentinel_group, cluster])
@pytest.mark.parametrize("deaths", [0, 1], ids=["alone", "while an unrelated replica dies"])
def test_an_upgrade_under_maintenance_pages_only_for_other_faults(lab, watch, build, deaths):
    seed, servers = build(lab)
    other = lab.server()
    unrelated, _ = lab.replica(other), lab.replica(other)
    pager = Pager(lab)
    daemon = watch(seed, other, **pager.settings)
    daemon.wait(lambda: len(daemon.report["nodes"]) == len(servers) + 3, "every node")
    daemon.wait_healthy()

    def while_down(server):
        """Long enough for a page, were it not for the window."""
        assert daemon.wait_firing("node_down", node=server)["maintenance"]
        if deaths:
            unrelated.kill()

    arguments = {"GATE_ARGS": f"{seed.address} --window 1s"}
    arguments["DAEMON_ARGS"] = f"--config {daemon.config_file}"
    code, _, restarted = upgrade(lab, servers, while_down=while_down, **arguments)
    assert (code, len(restarted)) == (0, len(servers))
    daemon.observe(8)
    assert [page["labels"]["node"] for page in pager.pages] == [unrelated.address] * deaths
    assert daemon.report["maintenance"] == []


def test_stops_when_the_gate_refuses(lab):
    master = lab.server(min_replicas_to_write=1)
    replica = lab.replica(master)
    sentinels = lab.sentinels(master)
    code, output, restarted = upgrade(lab, [master, replica, sentinels[0]], WAIT="5")
    assert (code, restarted) == (2, [sentinels[0]])
    assert_names(output, "min-replicas-to-write")
    assert_names(output.splitlines()[-1], "STOPPED", replica, "not restarted")
    assert not error_of(master, "SET", "key", 1)


@pytest.mark.seconds(20)
def test_writes_resume_when_sentinel_refuses_the_failover(lab):
    master = lab.server()
    lab.replica(master)
    sentinel, *_ = lab.sentinels(master)
    # A client that answers this one command as a Sentinel with no good replica does.
    (cli := lab.directory() / "cli").write_text(
        f'case "$*" in *FAILOVER*) echo NOGOODSLAVE ;; *) exec {find_cli()} "$@" ;; esac'
    )
    code, output, restarted = upgrade(lab, [master, sentinel], REDIS_CLI=f"sh {cli}")
    assert (code, restarted) == (2, [sentinel])
    assert_names(output.splitlines()[-1], "STOPPED", "NOGOODSLAVE", "still the master")
    with redis.Redis(LOOPBACK, master.port, protocol=2, socket_timeout=5) as client:
        assert client.set("key", 1)


@pytest.mark.parametrize(
    ("restart", "message"), [("false", "restart command failed"), ("true", "no new process")]
)
def test_stops_when_the_restart_does_not_work(lab, restart, message):
    master = lab.server()
    replicas = [lab.replica(master).address for _ in range(2)]
    code, output, _ = upgrade(lab, lab.servers[1:], restart, WAIT="4")
    assert code == 2
    assert_names(output.splitlines()[-1], "STOPPED", message, replicas[0])
    assert f"== {replicas[1]}" not in output


def test_restarts_nothing_if_a_master_could_not_hand_over(lab):
    master = lab.server()
    code, output, restarted = upgrade(lab, [lab.replica(master), master])
    assert (code, restarted) == (2, [])
    assert_names(output, "STOPPED", master, "no Sentinel")
