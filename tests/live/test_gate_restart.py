"""The gate's answer about a restart, against what the restart then does to the data."""

import os
import re
import signal

import pytest
import redis

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.process import LOOPBACK, wait_until
from redismon.recording.reader import Reader
from redismon.recording.records import StartRecord
from redismon.recording.translate import deployment_of
from tests.live.groups import allowed, assert_names, assert_stays, refused, role, wait_copied
from tests.live.harness import redismon
from tests.live.pager import Pager
from tests.live.scenarios import OverflowingSync

pytestmark = pytest.mark.seconds(12)

QUICK = ("--window", "1s")
SOON = (*QUICK, "--wait", "20s")


def filled_pair(lab, **options):
    master = lab.server(**options)
    replica = lab.replica(master)
    master.fill(500)
    wait_copied(master, replica)
    return master, replica


def keys_once_synced(master, replica):
    def follows():
        ours, theirs = (each.info("replication") for each in (replica, master))
        return (
            ours["master_link_status"] == "up" and ours["master_replid"] == theirs["master_replid"]
        )

    wait_until(follows, "the replica to sync")
    return master.client.dbsize(), replica.client.dbsize()


def alone(lab):
    master, replica = filled_pair(lab)
    return master, replica, master


def under_sentinel(lab):
    master, replica = filled_pair(lab)
    return master, replica, lab.sentinels(master)[0]


def in_a_cluster(lab):
    cluster = LabCluster(lab)
    master, replica = cluster.masters[0], cluster.replicas[0]
    master.call("SET", cluster.key_on(master), "kept")
    wait_copied(master, replica)
    return master, replica, master


@pytest.mark.seconds(25)
@pytest.mark.parametrize("build", [alone, under_sentinel, in_a_cluster])
def test_a_master_without_persistence(lab, build):
    master, replica, target = build(lab)
    allowed(master, target, "--for-good", *SOON, noting=["nothing restarts it"])
    allowed(master, target, "--purpose", "cache", *SOON, noting=["Keys may be lost"])
    verdict = refused(master, target, *QUICK, naming=["no persistence"])["node"]
    assert verdict["successor"] == replica.address
    assert_names(verdict["remedies"], "planned failover", "turn on persistence")

    master.restart()
    assert keys_once_synced(master, replica) == (0, 0)


@pytest.mark.parametrize("option", [{"save": "3600 1"}, {"appendonly": "yes"}], ids=["rdb", "aof"])
def test_a_master_with_persistence(lab, option):
    master, replica = filled_pair(lab, **option)
    result = redismon("failover-check", "--node", master, *SOON)
    assert result.code == 0
    assert_names(result.stdout, "^SAFE", "Not checked", r"CONFIG\s+SET")

    master.restart()
    assert keys_once_synced(master, replica) == (500, 500)


def test_a_master_whose_saves_fail(lab):
    master, replica = filled_pair(lab, save="3600 1", stop_writes_on_bgsave_error="no")
    (snapshot := master.directory / "dump.rdb").unlink(missing_ok=True)
    snapshot.mkdir()
    wait_until(lambda: not master.info()["rdb_bgsave_in_progress"], "the sync's child to end")
    master.call("BGSAVE")
    wait_until(lambda: master.info()["rdb_last_bgsave_status"] == "err", "the save to fail")
    refused(master, *QUICK, naming=["cannot save"])

    # It refuses to shut down, so a service manager kills it in the end.
    os.kill(master.info()["process_id"], signal.SIGTERM)
    wait_until(lambda: "can't exit" in master.log.read_text(), "the shutdown to fail")
    master.kill()
    snapshot.rmdir()
    master.start()
    assert keys_once_synced(master, replica) == (0, 0)


def test_a_master_that_does_not_save_on_sigterm(lab, use_version):
    use_version("redis-7.2")
    master, replica = filled_pair(lab, save="3600 1", shutdown_on_sigterm="nosave")
    refused(master, *QUICK, naming=["shutdown-on-sigterm"])

    master.restart()
    assert keys_once_synced(master, replica) == (0, 0)


def test_a_master_whose_aof_is_not_in_its_file(lab, watch, use_version):
    use_version("redis-7.4")
    master, replica = filled_pair(lab)
    daemon = watch(master)
    daemon.wait_healthy()

    def answer():
        return daemon.get(f"/api/v1/can-stop?node={master.address}")

    master.configure(appendonly="yes")
    daemon.wait(lambda: "may not be in its file" in answer()[1], "a no for the unsaved setting")
    master.restart()
    assert keys_once_synced(master, replica) == (0, 0)

    master.configure(appendonly="yes")
    master.call("CONFIG", "REWRITE")
    master.fill(500)
    daemon.wait(lambda: answer()[0] == 200, "a yes")
    master.restart()
    assert keys_once_synced(master, replica) == (500, 500)


def test_a_replica_whose_user_was_disabled_after_it_connected(lab):
    master = lab.server(user="repl on >secret-4471 +psync +replconf +ping")
    replica = lab.replica(master, masteruser="repl", masterauth="secret-4471")
    master.call("ACL", "SETUSER", "repl", "off")
    refused(replica, master, *QUICK, naming=["user repl"])
    allowed(replica, master, "--for-good", *SOON)

    replica.restart()
    wait_until(lambda: "WRONGPASS" in replica.log.read_text(), "its login to fail")


def test_a_replica_whose_masteruser_has_changed_since_it_connected(lab):
    user = "repl on >secret-4471 +psync +replconf +ping"
    master = lab.server(user=user, appendonly="yes")
    replica = lab.replica(master, masteruser="repl", masterauth="secret-4471", user=user)
    replica.configure(masteruser="")
    refused(master, replica, *QUICK, naming=["masteruser has changed from repl to default"])

    master.restart()
    wait_until(lambda: "Unable to AUTH" in replica.log.read_text(), "its login to fail")


def test_a_master_whose_password_for_replicas_has_changed_under_a_link(lab, watch):
    user = "repl on >secret-4471 +psync +replconf +ping"
    master = lab.server(user=user, appendonly="yes")
    replica = lab.replica(master, masteruser="repl", masterauth="secret-4471", user=user)
    daemon = watch(master)
    daemon.wait_healthy()

    def answer():
        return daemon.get(f"/api/v1/can-stop?node={master.address}")

    daemon.observe(3)  # the age of a link is in whole seconds
    for each in (master, replica):
        each.call("ACL", "SETUSER", "repl", "resetpass", ">secret-9203")
    daemon.wait(lambda: "password of the user repl" in answer()[1], "a no for the old link")
    replica.call("CLIENT", "KILL", "TYPE", "master")
    wait_until(lambda: "WRONGPASS" in replica.log.read_text(), "its login to fail")
    replica.configure(masterauth="secret-9203")
    daemon.wait(lambda: answer()[0] == 200, "a yes for the new link")


@pytest.mark.parametrize(
    ("rule", "command", "named"),
    [
        ("-select", ("SELECT", 3), "may not run SELECT"),
        ("-psubscribe", ("PSUBSCRIBE", "news*"), "may not run PSUBSCRIBE"),
        ("off", ("PING",), "is disabled"),
    ],
)
@pytest.mark.parametrize("everywhere", [False, True], ids=["on the master", "on every node"])
def test_a_client_that_works_only_on_its_old_connection(lab, rule, command, named, everywhere):
    user = "app on >secret-4471 ~* &* +@all"
    master = lab.server(user=user, appendonly="yes")
    replica = lab.replica(master, user=user)
    login = {"username": "app", "password": "secret-4471", "protocol": 2}
    client = redis.Connection(host=LOOPBACK, port=master.port, **login)
    lab.callback(client.disconnect)
    client.send_command(*command)
    client.read_response()
    for node in (master, *[replica] * everywhere):
        node.call("ACL", "SETUSER", "app", rule)
    refused(master, replica, *QUICK, naming=[f"user app {named}"])

    client.disconnect()
    with pytest.raises(redis.RedisError):
        client.send_command(*command)
        client.read_response()


@pytest.mark.parametrize(("old", "new"), [("", "new-5512"), ("old-5512", "new-5512")])
def test_a_password_that_was_set_under_a_working_link(lab, old, new):
    options = {"user": "watcher on >secret-4471 ~* &* +@all", "appendonly": "yes"}
    master = lab.server(**options)
    replica = lab.replica(master, **options)
    asked = [f"redis://watcher:secret-4471@{node.address}" for node in (master, replica)]
    if old:
        replica.configure(masterauth=old, requirepass=old)
        master.configure(requirepass=old)
    allowed(replica, *asked, *QUICK)
    master.configure(requirepass=new)
    refused(replica, *asked, *QUICK, naming=["unlike on the replica"])

    master.call("CLIENT", "KILL", "TYPE", "replica")
    wait_until(lambda: re.search("NOAUTH|WRONGPASS", replica.log.read_text()), "a refused login")
    replica.configure(masterauth=new, requirepass=new)
    replica.wait_synced()
    allowed(replica, *asked, *QUICK)


def test_a_master_that_would_hold_back_a_full_sync(lab):
    master = lab.server(appendonly="yes", repl_diskless_sync="yes")
    replica = lab.replica(master)
    master.configure(repl_diskless_sync_delay=100)
    for node in (master, replica):
        refused(node, master, replica, *QUICK, naming=["begins one only after"])

    replica.kill()
    master.call("SET", "more than the backlog", os.urandom(2_000_000))
    master.call("SET", "key", 1)
    replica.start()
    wait_until(lambda: "wait_bgsave" in str(master.info()), "the replica to ask for a sync")
    assert_stays(lambda: "wait_bgsave" in str(master.info()), "the wait", 2)
    master.configure(repl_diskless_sync_delay=5)
    replica.wait_synced()
    allowed(replica, master, *QUICK)


@pytest.mark.seconds(30)
def test_a_replica_whose_full_sync_would_overflow_the_buffer(lab):
    scenario = OverflowingSync(lab)
    master, replica = scenario.master, scenario.replica
    small = master.client.config_get("client-output-buffer-limit")["client-output-buffer-limit"]
    scenario.cure()
    scenario.start()
    replica.wait_synced()
    allowed(replica, master, "--wait", "20s")

    master.configure(client_output_buffer_limit=small)
    refused(replica, master, naming=["overflow the replica buffer"])

    syncs = master.info("stats")["sync_full"]
    replica.kill()
    replica.start()
    scenario.start()  # its file has no replicaof
    wait_until(lambda: master.info("stats")["sync_full"] >= syncs + 3, "the syncs to loop")
    assert replica.info("replication")["master_link_status"] == "down"


def test_a_replica_that_a_failover_waits_for(lab):
    master = lab.server(appendonly="yes")
    relay = lab.relay(master)
    replica = lab.replica(relay)
    wait_until(lambda: master.info()["slave0"]["state"] == "online", "the master to list it")
    relay.throttle(20_000)
    master.call("SET", "large", os.urandom(2_000_000))
    master.call("FAILOVER", "TO", LOOPBACK, replica.port)
    refused(replica, master, *QUICK, naming=["FAILOVER", "waiting"])

    replica.kill()
    wait_until(lambda: not master.info()["connected_slaves"], "the master to miss it")
    assert_stays(lambda: master.info()["master_failover_state"] == "waiting-for-sync", "a pause", 1)
    assert role(master) == "master"


def test_clients_that_wait_for_every_replica(lab):
    master = lab.server()
    replica, _ = lab.replica(master), lab.replica(master)

    def acknowledgements(milliseconds):
        master.call("SET", "key", 1)
        return master.call("WAIT", 2, milliseconds)

    assert acknowledgements(20_000) == 2
    allowed(replica, master, *SOON, noting=["use WAIT, and 1 replica would be left"])

    replica.stop()
    assert acknowledgements(500) < 2


def test_a_cache_that_restarts_empty_pages_nobody(lab, watch):
    master, replica = filled_pair(lab)
    pager = Pager(lab)
    daemon = watch(master, deployment={"purpose": "cache"}, **pager.settings)
    daemon.wait(lambda: daemon.report["links"], "discovery")
    daemon.wait_healthy()

    master.restart()
    assert keys_once_synced(master, replica) == (0, 0)
    assert daemon.wait_firing("writes_lost")["severity"] == "info"
    daemon.observe(3)
    assert pager.pages == []


def test_a_recording_keeps_the_purpose(lab):
    path = lab.directory() / "cache.jsonl.gz"
    result = redismon("record", lab.server(), "--purpose", "cache", "-o", path, "--duration", "1s")
    assert result.code == 0
    with path.open("rb") as stream:
        [start] = (each for each in Reader(stream, "it") if isinstance(each, StartRecord))
    assert deployment_of(start).purpose == "cache"


def test_the_daemon_never_answers_from_settings_that_have_just_changed(lab, watch):
    master, _ = filled_pair(lab, save="3600 1")
    daemon = watch(master)

    def status():
        return daemon.get(f"/api/v1/can-stop?node={master.address}")[0]

    daemon.wait(lambda: status() == 200, "a yes")
    # More changes in a row than redismon reads at once.
    for _ in range(12):
        master.configure(hz=10)
        daemon.observe(0.3)
    master.configure(save="")
    assert status() == 503
