"""Successors that could not do the master's job. Each test then promotes one, and sees the harm."""

import socket
import subprocess
from pathlib import Path

import pytest
import redis

from redismon.demo.lab.process import LOOPBACK, wait_until
from tests.live.groups import (
    allowed,
    assert_names,
    assert_stays,
    error_of,
    guard,
    refused,
    role,
    wait_copied,
    wait_promoted,
)

pytestmark = pytest.mark.seconds(10)

MODULE = Path(__file__).parents[1] / "chaos/mutate/tally.c"
AOF = {"appendonly": "yes"}
APP = "app on >app-4471 ~* +@all"
RELEASED_USER = (
    "redismon on >old-3390 -@all +info +client|list +client|setname +config|get +cluster|nodes "
    "+latency|latest"
)


def client(lab, server, **options):
    login = {"username": "app", "password": "app-4471", "single_connection_client": True}
    return lab.enter_context(redis.Redis(LOOPBACK, server.port, **login | options))


def pair(lab, on_master, on_replica):
    master = lab.server(**AOF, **on_master)
    return master, lab.replica(master, **AOF, **on_replica)


def fail_over(master, replica, *followers):
    master.stop()
    replica.call("REPLICAOF", "NO", "ONE")
    for each in followers:
        each.call("REPLICAOF", LOOPBACK, replica.port)


def is_linked(replica):
    return replica.info("replication")["master_link_status"] == "up"


def assert_cannot_sync(replica):
    wait_until(lambda: "WRONGPASS" in (log := replica.log.read_text()) or "NOAUTH" in log, "a try")
    assert not is_linked(replica)


def fill_up(master, replica, **expiry):
    for batch in range(20):
        with master.client.pipeline(transaction=False) as writes:
            for number in range(100):
                writes.set(f"{batch}:{number}", b"x" * 10_000, **expiry)
            writes.execute(raise_on_error=False)
        wait_copied(master, replica)


def refuses_writes(server):
    return any(
        "maxmemory" in error_of(server, "SET", f"new:{n}", b"x" * 10_000) for n in range(500)
    )


@pytest.mark.parametrize("policy", ["noeviction", "volatile-lru"])
def test_a_full_cache_whose_successor_cannot_evict(lab, policy):
    cache = {"maxmemory": "16mb", "maxmemory_policy": "allkeys-lru", "repl_backlog_size": "1mb"}
    master, replica = pair(lab, cache, cache)
    fill_up(master, replica)
    master.call("SET", "the only key that expires", 1, "EX", 1000)
    allowed(master, master)
    replica.configure(maxmemory_policy=policy)
    refused(master, master, naming=[policy, "refuse writes"])

    fail_over(master, replica)
    assert refuses_writes(replica)


@pytest.mark.parametrize(
    ("on_replica", "fault", "error"),
    [
        ({}, "does not exist", redis.AuthenticationError),
        ({"user": "app on >other ~* +@all"}, "another password", redis.AuthenticationError),
        ({"user": f"{APP} -@string"}, "may not run [GS]ET", redis.exceptions.NoPermissionError),
        ({"user": "app on >app-4471 ~a:* +@all"}, "all keys", redis.exceptions.NoPermissionError),
    ],
)
def test_a_user_that_could_not_work_on_the_successor(lab, on_replica, fault, error):
    master, replica = pair(lab, {"user": APP}, on_replica)
    client(lab, master).set("key", 1)
    refused(master, master, naming=["user app", fault, replica])

    fail_over(master, replica)
    with pytest.raises(error):
        client(lab, replica).set("key", 2)


def test_differences_that_harm_nobody(lab):
    others = {"loglevel": "verbose", "hz": 20, "replica_priority": 50, "appendfsync": "no"}
    master, replica = pair(lab, {"user": [APP, "unused on >x +@all"]}, {"user": APP, **others})
    client(lab, master).set("key", 1)
    report = allowed(master, master, noting=["user unused", "appendfsync"])
    assert "loglevel" not in str(report)

    fail_over(master, replica)
    assert client(lab, replica).set("key", 2)


@pytest.mark.parametrize("has_app", [True, False])
def test_the_acl_user_of_the_last_release(lab, has_app):
    master, replica = pair(lab, {"user": RELEASED_USER}, {"user": RELEASED_USER})
    for server in (master, *[replica] * has_app):
        server.call("ACL", "SETUSER", *APP.split())
    client(lab, master).set("key", 1)
    target = f"redis://redismon:old-3390@{master.address}"
    if has_app:
        assert_names(allowed(master, target)["node"], "ACL users", r"\+acl\|list")
    else:
        refused(master, target, naming=["ACL users", "may not read"])


def test_a_replication_user_that_only_the_master_has(lab):
    login = {"masteruser": "repl", "masterauth": "repl-2210", **AOF}
    master = lab.server(user="repl on >repl-2210 +psync +replconf +ping", **login)
    first, second = lab.replica(master, **login), lab.replica(master, **login)
    refused(master, master, naming=["user repl", "does not exist"])

    fail_over(master, first, second)
    assert_cannot_sync(second)


def test_masterauth_is_named_as_not_checked(lab):
    password = {"requirepass": "both-8812"}
    master, replica = pair(lab, password, {"masterauth": "both-8812", **password})
    report = allowed(master, f"redis://:both-8812@{master.address}")
    assert_names(report["node"], "masterauth", "cannot sync")

    fail_over(master, replica)
    master.start()
    master.call("REPLICAOF", LOOPBACK, replica.port)
    assert_cannot_sync(master)


def test_a_module_that_only_the_master_has(lab):
    module = lab.directory() / "tally.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", module, MODULE], check=True)
    master, equal = pair(lab, {"loadmodule": module}, {"loadmodule": module})
    allowed(master, master)
    equal.stop()
    replica = lab.replica(master, **AOF)
    refused(master, master, naming=["module tally", replica])

    fail_over(master, replica)
    assert "unknown command" in error_of(replica, "TALLY.ADD", "key")


def test_too_few_connections(lab):
    master, replica = pair(lab, {"user": APP}, {"user": APP, "maxclients": 20})
    for _ in range(30):
        client(lab, master).ping()
    refused(master, master, naming=["maxclients of 20"])

    fail_over(master, replica)
    with pytest.raises(redis.ConnectionError):
        [client(lab, replica).ping() for _ in range(30)]


def test_a_database_that_the_successor_lacks(lab):
    master, replica = pair(lab, {"user": APP}, {"user": APP, "databases": 4})
    client(lab, master, db=9).ping()
    refused(master, master, naming=["databases", "database 9"])

    fail_over(master, replica)
    with pytest.raises(redis.ResponseError, match="out of range"):
        client(lab, replica, db=9).ping()


@pytest.mark.seconds(25)
@pytest.mark.parametrize(
    ("on_replica", "name"),
    [
        ({"rename_command": ['SLAVEOF ""', 'REPLICAOF ""']}, "SLAVEOF"),
        ({"rename_command": 'CLIENT ""'}, "CLIENT"),
        ({"user": "default on nopass ~* &* +@all -config"}, "CONFIG"),
    ],
)
def test_a_replica_that_sentinel_cannot_promote(lab, on_replica, name):
    master, replica = pair(lab, {}, on_replica)
    sentinel, *_ = guard(lab, master, replica)
    refused(master, sentinel, naming=[name, replica])

    master.stop()
    wait_until(lambda: replica.info("errorstats").get("errorstat_EXECABORT"), "Sentinel to try")
    assert_stays(lambda: role(replica) == "slave", "no promotion", 2)


@pytest.mark.seconds(45)
def test_sentinel_promotes_a_replica_that_refuses_the_clients(lab, watch):
    master, replica = pair(lab, {"user": APP}, {"user": APP})
    sentinel, *_ = guard(lab, master, replica)
    client(lab, master).ping()
    daemon = watch(sentinel)
    daemon.wait_healthy()
    daemon.wait(lambda: all(each["accepts_writes"] for each in daemon.report["failovers"]), "yes")
    replica.call("ACL", "DELUSER", "app")
    finding = daemon.wait_firing("failover_blocked")
    assert_names(finding["summary"], "user app does not exist", 'from "present" to "absent"')

    master.stop()
    with pytest.raises(redis.AuthenticationError):
        client(lab, wait_promoted(replica)).ping()


@pytest.mark.seconds(15)
@pytest.mark.parametrize("has_sentinels", [True, False])
def test_sentinels_among_600_clients(lab, has_sentinels):
    master, replica = pair(lab, {}, {})
    subscriber = lab.enter_context(master.client.pubsub())
    subscriber.subscribe("news")
    master.call("PUBLISH", "news", 1)
    for _ in range(600):
        lab.enter_context(socket.create_connection((LOOPBACK, master.port)))
    if not has_sentinels:
        allowed(master, master)
        return
    last, *dead = guard(lab, master, replica)
    for each in dead:
        each.stop()
    refused(master, master, naming=["Sentinels", "none of them is a target"])
    wait_until(lambda: "NOQUORUM" in error_of(last, "SENTINEL", "CKQUORUM", "main"), "NOQUORUM")


def test_the_daemon_answers_from_a_new_profile_of_a_server_that_keeps_changing(lab, watch):
    master, replica = pair(lab, {}, {})
    daemon = watch(master)
    daemon.wait_healthy()
    for _ in range(10):
        replica.configure(hz=10)
        daemon.observe(0.3)
    assert daemon.get(f"/api/v1/can-stop?node={master.address}")[0] == 200
    replica.call("ACL", "SETUSER", "default", "-psync")
    status, body = daemon.get(f"/api/v1/can-stop?node={master.address}")
    assert status == 503
    assert_names(str(body), "may not run PSYNC")


def test_an_aof_that_was_turned_on_and_is_not_in_the_file(lab, use_version):
    use_version("redis-7.2")
    master = lab.server()
    replica = lab.replica(master)
    master.fill(500)
    master.configure(appendonly="yes")
    wait_copied(master, replica)
    refused(master, master, naming=["AOF", "may start empty"])

    wait_until(lambda: not master.info("persistence")["aof_rewrite_in_progress"], "the AOF")
    master.restart()
    wait_until(lambda: replica.call("DBSIZE") == 0, "the replica to be emptied")


def test_a_replica_without_a_command_that_a_full_sync_has_repaired(lab):
    master, replica = pair(lab, {}, {"rename_command": 'APPEND ""'})
    master.call("APPEND", "key", "text")
    wait_until(lambda: replica.info("stats")["unexpected_error_replies"], "the write to fail")
    refused(master, master, naming=["rejected"])

    wait_until(lambda: replica.info("server")["uptime_in_seconds"] >= 5, "time to pass")
    replica.call("REPLICAOF", "NO", "ONE")
    replica.call("REPLICAOF", LOOPBACK, master.port)
    wait_until(lambda: is_linked(replica) and replica.call("GET", "key"), "the full sync")
    allowed(master, master, "--wait", "10s")
