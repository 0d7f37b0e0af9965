"""Writes that hang or fail, whatever the cause, as the daemon sees them with default settings."""

import resource
import socket
import time

import pytest

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.load import pack
from redismon.demo.lab.process import LOOPBACK, wait_until
from redismon.engine.schedule import SURVEY_MOST_CLIENTS
from redismon.rules.advice import catalogue
from tests.live.cures import apply, proves, wait_advice
from tests.live.pager import Pager
from tests.live.test_acl_files import PASSWORD, shipped_user

PAGES_WITHIN = 30
SET = pack("SET", "counter", "1")
LIBRARY = "#!lua name=lib\nredis.register_function('f', function() return 1 end)"


class Scene:
    """A master with replicas, idle workers, and a daemon that has settled."""

    def __init__(self, lab, watch, replicas=1, options=None, **settings):
        self.lab, self.master, self.pager = lab, lab.server(**options or {}), Pager(lab)
        self.replicas = [lab.replica(self.master, **options or {}) for _ in range(replicas)]
        self.send(pack("BLPOP", "jobs", "0"))
        self.send(pack("XREAD", "BLOCK", "0", "STREAMS", "news", "$"))
        self.daemon = watch(self.master, defaults=True, **self.pager.settings, **settings)
        self.daemon.wait_healthy()

    def send(self, request):
        client = self.lab.enter_context(socket.create_connection((LOOPBACK, self.master.port)))
        client.sendall(request)

    def write(self, *requests, writers=1):
        loads = [self.lab.traffic(self.master, requests or [SET], 20) for _ in range(writers)]
        self.daemon.observe(8)  # until it skips quiet rounds
        return loads

    def only_page(self, *words):
        __tracebackhide__ = True
        return only_page(self.daemon, self.pager, *words)


def only_page(daemon, pager, *words):
    """The critical page comes in time, and nothing else does."""
    __tracebackhide__ = True
    began = time.monotonic()

    def critical():
        return any(page["labels"]["severity"] == "critical" for page in pager.pages)

    daemon.wait(critical, "a critical page", PAGES_WITHIN)
    print(f"paged after {time.monotonic() - began:.0f} s")
    daemon.observe(6)
    summary = pager.only_incident()["annotations"]["summary"]
    print(len(pager.pages), summary)
    assert all(word in summary for word in words), summary


@proves(catalogue.UNPAUSE)
@pytest.mark.seconds(35)
@pytest.mark.parametrize("version", ["redis-6.2", "redis-7.2", "redis-8.8", "valkey-9.1"])
def test_a_long_pause_of_writes(lab, watch, use_version, version):
    use_version(version)
    scene = Scene(lab, watch)
    scene.write(writers=5)
    scene.master.call("CLIENT", "PAUSE", 90_000, "WRITE")
    scene.only_page("writes are paused")
    finding = wait_advice(scene.daemon, "writes_refused", catalogue.UNPAUSE)
    if version != "valkey-9.1":
        assert finding["evidence"]["waiting_clients"] == 5
    apply(finding, catalogue.UNPAUSE)
    assert scene.master.client.set("after", 1)


@pytest.mark.seconds(45)
@pytest.mark.parametrize(
    ("version", "lasts", "every", "words"),
    [
        ("redis-6.2", 2200, 4, "of the last"),
        # Two of these fill over three quarters of the time, which may be told as one pause.
        ("redis-7.0", 5000, 8, "have hung for"),
        ("valkey-9.1", 1200, 2, "of the last"),
    ],
)
def test_short_pauses_that_keep_returning(lab, watch, use_version, version, lasts, every, words):
    use_version(version)
    scene = Scene(lab, watch)
    scene.write()
    lab.traffic(scene.master, [pack("CLIENT", "PAUSE", str(lasts), "WRITE")], 1 / every)
    scene.only_page("writes are paused", words)


@pytest.mark.seconds(45)
def test_short_pauses_of_all_clients_that_keep_returning(lab, watch, use_version):
    use_version("valkey-9.1")
    scene = Scene(lab, watch)
    scene.write()
    lab.traffic(scene.master, [pack("CLIENT", "PAUSE", "2000", "ALL")], 1 / 2.2)
    scene.only_page("writes are paused")


@pytest.mark.seconds(60)
def test_pauses_that_hold_the_polls_too_page_once(lab, watch):
    scene = Scene(lab, watch)
    is_old = scene.master.info()["redis_version"].startswith("6.")
    scene.write()
    lab.traffic(scene.master, [pack("CLIENT", "PAUSE", "5000", "ALL")], 1 / 6)
    frozen = scene.daemon.wait_firing("node_down", timeout=60)
    scene.daemon.observe(10)
    # Redis 6.2 does not count CLIENT PAUSE, so there it shows only as freezes.
    assert bool(frozen["caused_by"]) is not is_old
    scene.only_page("keeps freezing" if is_old else "writes are paused")


@pytest.mark.seconds(35)
def test_a_pause_of_a_redis_6_with_too_many_clients_to_list(lab, watch, use_version):
    use_version("redis-6.2")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    scene = Scene(lab, watch, options={"maxclients": 3000})
    for _ in range(SURVEY_MOST_CLIENTS):
        scene.send(pack("PING"))
    scene.write(writers=2)
    scene.master.call("CLIENT", "PAUSE", 25_000, "WRITE")
    scene.only_page("writes are paused", "2 clients are blocked.")


@pytest.mark.seconds(35)
def test_a_pause_where_clients_cannot_be_listed(lab, watch, use_version):
    use_version("redis-7.4")
    user = shipped_user("redis-acl-no-config.conf").replace(" +client|list", "")
    login = {"username": "redismon", "password": PASSWORD}
    scene = Scene(lab, watch, 0, {"user": user}, deployment=login)
    scene.write()
    scene.master.call("CLIENT", "PAUSE", 20_000, "WRITE")
    scene.only_page("writes are paused")


@pytest.mark.seconds(35)
@pytest.mark.parametrize("version", ["redis-6.2", "redis-8.8", "valkey-9.1"])
def test_a_pause_that_holds_the_polls_too(lab, watch, use_version, version):
    use_version(version)
    scene = Scene(lab, watch)
    scene.write()
    scene.master.call("CLIENT", "PAUSE", 20_000, "ALL")
    scene.only_page("CLIENT PAUSE ALL")
    assert "only this monitor" not in str(scene.daemon.fired)


@proves(catalogue.ABORT_FAILOVER, catalogue.ABORT_SHUTDOWN)
@pytest.mark.seconds(40)
@pytest.mark.parametrize(
    ("version", "command", "cure"),
    [
        ("redis-6.2", "FAILOVER", catalogue.ABORT_FAILOVER),
        ("valkey-9.1", "FAILOVER", catalogue.ABORT_FAILOVER),
        ("redis-7.4", "SHUTDOWN", catalogue.ABORT_SHUTDOWN),
    ],
    ids=lambda value: getattr(value, "id", value),
)
def test_a_master_that_waits_for_a_frozen_replica(lab, watch, use_version, version, command, cure):
    use_version(version)
    scene = Scene(lab, watch, options={"shutdown_timeout": 90} if command == "SHUTDOWN" else {})
    scene.write()
    scene.replicas[0].freeze()
    scene.master.call("SET", "unacknowledged", 1)
    scene.send(pack(command))
    scene.only_page()
    finding = wait_advice(scene.daemon, "writes_refused", cure)
    assert f"{command} that waits".lower() in finding["summary"].lower()
    apply(finding, cure)
    assert scene.master.client.set("after", 1)


@pytest.mark.seconds(40)
@pytest.mark.parametrize(("version", "replicas"), [("redis-6.2", 1), ("redis-8.8", 2)])
def test_writers_that_wait_for_a_replica_that_is_gone(lab, watch, use_version, version, replicas):
    use_version(version)
    scene = Scene(lab, watch, replicas)
    lab.traffic(scene.master, [SET], 20)  # these go on
    scene.write(SET + pack("WAIT", str(replicas), "0"), writers=3)
    scene.replicas[0].kill()
    scene.only_page()
    assert "blocked in WAIT" in scene.daemon.wait_firing("writes_refused")["summary"]


@pytest.mark.seconds(45)
@pytest.mark.parametrize("version", ["redis-7.2", "valkey-9.1"])
def test_short_pauses_idle_workers_and_a_planned_failover(lab, watch, use_version, version):
    use_version(version)
    scene = Scene(lab, watch)
    loads = scene.write(SET + pack("WAIT", "1", "0"), writers=5)
    scene.master.call("CLIENT", "PAUSE", 2000, "WRITE")
    scene.daemon.observe(3)
    scene.master.call("CLIENT", "PAUSE", 2000, "ALL")
    scene.daemon.observe(3)
    for load in loads:
        load.stop()
    scene.master.call("CLIENT", "PAUSE", 2000, "WRITE")
    scene.daemon.observe(3)
    for _ in range(5):
        scene.send(pack("BLPOP", "jobs", "0"))
    scene.daemon.observe(16)
    scene.master.call("FAILOVER")
    wait_until(lambda: scene.replicas[0].info()["role"] == "master", "the failover")
    scene.daemon.assert_silent(6)


@pytest.mark.seconds(35)
def test_ordinary_errors_of_applications(lab, watch, use_version):
    use_version("redis-7.4")
    scene = Scene(lab, watch)
    client = scene.master.client
    lab.traffic(scene.master, [SET, pack("LPUSH", "counter", "1"), pack("NOSUCH")], 60)
    script = client.register_script("return redis.call('INCR', 'calls')")
    for _ in range(10):
        client.script_flush()
        script()
        scene.daemon.observe(2)
    errors = scene.master.info("errorstats")
    assert errors["errorstat_NOSCRIPT"]["count"] == 10
    assert errors["errorstat_WRONGTYPE"]["count"] > 100
    scene.daemon.assert_silent()


def follow_nothing(scene):
    scene.master.call("REPLICAOF", LOOPBACK, scene.lab.port())


def follow_its_replica(scene):
    scene.master.call("REPLICAOF", LOOPBACK, scene.replicas[0].port)


def fail_over(scene):
    scene.master.call("FAILOVER")


def need_more_replicas(scene):
    scene.master.configure(min_replicas_to_write=2)


def lose_the_needed_replica(scene):
    scene.master.configure(min_replicas_to_write=1)
    scene.replicas[0].call("REPLICAOF", "NO", "ONE")


def lower_maxmemory(scene):
    scene.master.configure(maxmemory=1)


def fail_a_save(scene):
    scene.master.configure(save="3600 1")
    (scene.master.directory / "dump.rdb").unlink(missing_ok=True)
    (scene.master.directory / "dump.rdb").mkdir()
    wait_until(lambda: not scene.master.info()["rdb_bgsave_in_progress"], "the sync's child to end")
    scene.master.call("BGSAVE")


def flush_scripts(scene):
    scene.master.client.script_flush()


def flush_functions(scene):
    scene.master.client.function_flush()


@pytest.mark.seconds(35)
@pytest.mark.parametrize(
    ("cause", "word"),
    [
        (follow_nothing, ""),
        (follow_its_replica, ""),
        (fail_over, "READONLY"),
        (need_more_replicas, "NOREPLICAS"),
        (lose_the_needed_replica, ""),
        (lower_maxmemory, "maxmemory"),
        (fail_a_save, "refuses writes"),
        (flush_scripts, "NOSCRIPT"),
        (flush_functions, "Function not found"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_commands_that_make_writes_fail(lab, watch, use_version, cause, word):
    use_version("redis-7.4")
    scene = Scene(lab, watch)
    digest = scene.master.client.script_load("return redis.call('INCR', 'calls')")
    scene.master.client.function_load(LIBRARY)
    scene.write(SET, pack("EVALSHA", digest, "0"), pack("FCALL", "f", "0"))
    cause(scene)
    scene.only_page(word)


@pytest.mark.seconds(45)
@pytest.mark.parametrize("command", ["DELSLOTS 0", "FLUSHSLOTS", "RESET"])
def test_a_master_that_gives_up_its_slots(lab, watch, use_version, command):
    use_version("redis-7.4")
    masters = LabCluster(lab).masters
    pager = Pager(lab)
    daemon = watch(masters[1], defaults=True, **pager.settings)
    for master in masters[:2]:
        # It leaves no key, and the second master answers with MOVED.
        lab.traffic(master, [pack("DEL", "b")], 20)
    daemon.assert_silent(8)
    masters[0].call("CLUSTER", *command.split())
    only_page(daemon, pager)
    assert masters[0].info("errorstats")["errorstat_CLUSTERDOWN"]["count"] > 100
