"""Keys that vanish on real servers, and those that rightly go. Default settings.

The cases of a test run side by side, each as a deployment of one daemon, so that they share its
waits.
"""

import socket
import threading
from functools import partial

import pytest

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.load import pack, writes
from redismon.demo.lab.process import LOOPBACK, wait_until
from redismon.rules.advice import catalogue as cures
from redismon.tracking.falls import SLIGHT
from tests.live.cures import apply, proves
from tests.live.groups import error_of, role, wait_copied
from tests.live.harness import matching
from tests.live.pager import Pager

KEYS = 20_000
SETTLED = 12
PAGES_WITHIN = 30
FULL_CACHE = {"maxmemory": "30mb", "maxmemory_policy": "allkeys-lru"}


def each_key(server, call, first=1, last=KEYS, db=0, prefix="key:"):
    """Runs a command for a range of keys. `call` is Lua, in which `k` is the key."""
    loop = f"for i={first},{last} do local k='{prefix}'..i redis.call({call}) end"
    server.call("EVAL", f"redis.call('select',{db}) {loop}", 0)


def fill(server, options="", size=10, **which):
    each_key(server, f"'set',k,string.rep('x',{size}){options}", **which)


def filled(lab, expiry="", size=10, **options):
    fill(server := lab.server(**options), expiry, size)
    return server


def keys(server, db=0):
    return server.info("keyspace").get(f"db{db}", {}).get("keys", 0)


def in_background(lab, steps, every):
    stopped = threading.Event()

    def run():
        for step in steps:
            step()
            if stopped.wait(every):
                return

    thread = threading.Thread(target=run)
    thread.start()
    lab.callback(thread.join)
    lab.callback(stopped.set)


def run_a_queue(lab, server):
    cycle = [
        partial(fill, server, prefix="job:"),
        partial(each_key, server, "'del',k", prefix="job:"),
    ]
    in_background(lab, cycle * 30, 3)


class Fleet:
    def __init__(self, lab, watch, masters, caches=(), **settings):
        self.pager = Pager(lab)
        deployments = [
            {
                "name": name,
                "targets": [master.address],
                "purpose": "cache" if name in caches else "store",
            }
            for name, master in masters.items()
        ]
        self.start = partial(
            watch, defaults=True, deployments=deployments, **self.pager.settings, **settings
        )
        self.daemon = self.start()
        self.daemon.observe(SETTLED)

    def pages(self, name=None):
        """An alert is sent again when another node joins it, which pages nobody."""
        pages = {(page["fingerprint"], page["startsAt"]): page for page in self.pager.pages}
        return [page for page in pages.values() if name in (None, page["labels"]["deployment"])]

    def wait_paged(self, *names):
        self.daemon.wait(lambda: all(map(self.pages, names)), f"pages for {names}", PAGES_WITHIN)

    def told(self, name, severity, *words):
        """The finding, which is the deployment's only page."""
        [page] = self.pages(name)
        print(name, page["annotations"])
        assert (page["labels"]["rule"], page["labels"]["severity"]) == ("keys_vanished", severity)
        assert all(word in page["annotations"]["summary"] for word in words), page
        return self.daemon.wait_firing("keys_vanished", deployment=name)


@proves(cures.SWAP_BACK)
@pytest.mark.seconds(45)
def test_flushes_and_swaps_page_once(lab, watch):
    names = ("plain", "refilled", "reset", "failover", "swap", "declared", "queue", "left")
    masters = {name: filled(lab) for name in names} | {"sessions": filled(lab, ",'ex',3600")}
    copy, successor = lab.replica(masters["plain"]), lab.replica(masters["failover"])
    run_a_queue(lab, masters["queue"])
    lab.traffic(masters["reset"], [pack("SET", "lock", "1"), pack("DEL", "lock")], 50)
    fleet = Fleet(lab, watch, masters, caches=["declared"])
    for name in ("plain", "sessions", "declared", "queue"):
        masters[name].call("FLUSHALL")
    refill = masters["refilled"].client.pipeline().flushdb()
    refill.mset({f"key:{number}": "new" for number in range(KEYS)}).execute()
    masters["reset"].client.pipeline(transaction=False).flushall().config_resetstat().execute()
    masters["swap"].call("SWAPDB", 0, 3)
    # From Redis 7.4 on, a flush is not counted if its client does not wait for the reply.
    with socket.create_connection((LOOPBACK, masters["left"].port)) as impatient:
        impatient.sendall(pack("FLUSHALL"))
    masters["failover"].call("FAILOVER")
    wait_until(lambda: role(successor) == "master", "the failover")
    successor.call("FLUSHALL")

    fleet.wait_paged(*masters.keys() - {"declared"})
    assert (keys(masters["plain"]), keys(copy)) == (0, 0)
    plain = fleet.told("plain", "critical", "20,000 of 20,000 keys in db0", "FLUSHALL")
    assert "Restore a backup" in plain["advice"][0]
    fleet.told("sessions", "critical", "20,000 of", "FLUSHALL")
    fleet.told("queue", "critical", "20,000 of", "FLUSHALL")
    fleet.told("left", "critical", "20,000 of", "FLUSHALL")
    fleet.told("refilled", "critical", "20,000 of", "FLUSHDB")
    fleet.told("reset", "critical", "20,000 of", "reset of its statistics")
    assert fleet.told("failover", "critical", "FLUSHALL")["node"] == successor.address
    [note] = matching(fleet.daemon.firing, "keys_vanished", deployment="declared")
    assert (note["severity"], fleet.pages("declared")) == ("info", [])
    apply(fleet.told("swap", "critical", "db3", "SWAPDB"), cures.SWAP_BACK)
    assert keys(masters["swap"]) == KEYS


@pytest.mark.seconds(45)
def test_sprees_page_once(lab, watch):
    sprees = {
        "del": ("'del',k", "warning", "DEL"),
        "expire": ("'expire',k,4", "warning", "no expiry"),
        "expire-now": ("'expire',k,0", "warning", "no expiry"),
        "rename": ("'rename',k,'one'", "warning", "RENAME"),
        "move": ("'move',k,2", "critical", "db2"),
    }
    masters = {name: filled(lab) for name in (*sprees, "slow")}
    fleet = Fleet(lab, watch, masters)
    for name, (call, *_) in sprees.items():
        each_key(masters[name], call)
    delete = partial(each_key, masters["slow"], "'unlink',k")
    in_background(lab, [partial(delete, n + 1, n + 500) for n in range(0, KEYS, 500)], 0.5)
    fleet.wait_paged(*masters)
    for name, (_, severity, word) in sprees.items():
        finding = fleet.told(name, severity, word)
        assert finding["evidence"]["lost_keys"] == KEYS - keys(masters[name])
    fleet.told("slow", "warning", "deleted")


def overflow_a_monitor(lab, master):
    """Returns the client, once its unread replies have pushed most keys out."""
    client = lab.enter_context(socket.create_connection((LOOPBACK, master.port)))
    client.sendall(pack("MONITOR"))
    traffic = lab.traffic(master, [pack("EXISTS", "x" * 10_000)], rate=1500)
    wait_until(lambda: keys(master) < KEYS / 8, "the eviction", every=0.02)
    traffic.stop()
    return client


@pytest.mark.seconds(40)
def test_eviction_for_a_client_buffer_does_not_blame_the_data(lab, watch):
    masters = {name: filled(lab, size=1000, **FULL_CACHE) for name in ("stays", "leaves", "brief")}
    for master in masters.values():
        lab.replica(master)
    fleet = Fleet(lab, watch, masters)
    overflow_a_monitor(lab, masters["brief"]).close()
    leaving = overflow_a_monitor(lab, masters["leaves"])
    fleet.daemon.observe(2)
    leaving.close()
    overflow_a_monitor(lab, masters["stays"])
    fleet.wait_paged(*masters)
    fleet.daemon.observe(10)
    for name, master in masters.items():
        finding = fleet.told(name, "warning", "evicted", "client buffers")
        # A few keys that go a poll before the others are not counted with them.
        assert 0 <= KEYS - keys(master) - finding["evidence"]["lost_keys"] < SLIGHT * KEYS


@pytest.mark.seconds(50)
def test_healthy_work_pages_nobody(lab, watch):
    masters = {name: filled(lab) for name in ("side", "bulk", "failover")}
    masters |= {"queue": lab.server(), "expiry": filled(lab, ",'ex',18")}
    masters["cache"] = cache = filled(lab, size=1000, **FULL_CACHE | {"maxmemory": "20mb"})
    fill(masters["side"], last=20, db=1)
    successor, cluster = lab.replica(masters["failover"]), LabCluster(lab, shards=2, replicas=0)
    source, target = cluster.masters
    fill(source, last=19_000, prefix="{b}")
    fill(source, last=1_000, prefix="{f}")
    lab.traffic(cache, writes(40_000, 1000, "new"), rate=600)
    run_a_queue(lab, masters["queue"])
    fleet = Fleet(lab, watch, masters | {"reshard": source})

    masters["side"].call("EVAL", "redis.call('select',1) redis.call('flushdb')", 0)
    fill(masters["bulk"], last=100_000, prefix="more:")
    masters["failover"].call("FAILOVER")
    slot, (old, new) = 3300, (each.call("CLUSTER", "MYID") for each in cluster.masters)
    target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", old)
    source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", new)
    while batch := source.call("CLUSTER", "GETKEYSINSLOT", slot, 1000):
        source.call("MIGRATE", LOOPBACK, target.port, "", 0, 10_000, "KEYS", *batch)
    for master in (target, source):
        master.call("CLUSTER", "SETSLOT", slot, "NODE", new)
    fleet.daemon.wait(lambda: keys(masters["expiry"]) == 0, "the expiry")
    fleet.daemon.observe(22)
    assert (keys(source), keys(masters["side"], 1), role(successor)) == (1000, 0, "master")
    assert cache.info("stats")["evicted_keys"] > KEYS / 2
    assert (fleet.pages(), matching(fleet.daemon.fired, "keys_vanished")) == ([], [])


@pytest.mark.seconds(45)
@pytest.mark.parametrize("version", ["redis-8.8", "valkey-9.1"])
def test_atomic_migration_and_expiring_fields_page_nobody(lab, watch, use_version, version):
    use_version(version)
    source, target = LabCluster(lab, shards=2, replicas=0).masters
    fill(source, prefix="{b}")
    each_key(hashes := lab.server(), "'hsetex',k,'ex',15,'fields',1,'f',1")
    fleet = Fleet(lab, watch, {"cluster": source, "hashes": hashes})
    if version.startswith("redis"):
        target.call("CLUSTER", "MIGRATION", "IMPORT", 3000, 4000)
    else:
        new = target.call("CLUSTER", "MYID")
        source.call("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", 3000, 4000, "NODE", new)
    fleet.daemon.wait(lambda: keys(source) == keys(hashes) == 0, "the keys to go")
    fleet.daemon.observe(22)
    assert (fleet.pages(), matching(fleet.daemon.fired, "keys_vanished")) == ([], [])
    assert keys(target) == KEYS


@pytest.mark.seconds(45)
def test_a_restart_and_a_flushed_cluster_are_one_page_each(lab, watch):
    emptied = filled(lab, repl_diskless_sync="yes")  # or the sync leaves a file to restart from
    cluster = LabCluster(lab, shards=2, replicas=0)
    lab.replica(emptied)
    for master, prefix in zip(cluster.masters, ("{b}", "{a}"), strict=True):
        fill(master, prefix=prefix)
    state = str(lab.directory())
    masters = {"restart": emptied, "cluster": cluster.masters[0]}
    fleet = Fleet(lab, watch, masters, state_directory=state)
    emptied.restart()
    for master in cluster.masters:
        master.call("FLUSHALL")
        fleet.daemon.observe(3)
    fleet.daemon.observe(16)
    before = {each["id"] for each in matching(fleet.daemon.firing, "keys_vanished")}
    fleet.daemon.child.terminate()
    daemon = fleet.start()
    daemon.observe(4)
    assert len(before) == len(cluster.masters)
    assert {each["id"] for each in matching(daemon.firing, "keys_vanished")} == before
    rules = [page["labels"]["rule"] for page in fleet.pages()]
    assert sorted(rules) == ["keys_vanished", "writes_lost"]


@pytest.mark.seconds(25)
def test_the_copies_that_it_names_hold_the_keys(lab, watch):
    masters = {
        "replica": filled(lab),
        "aof": filled(lab, appendonly="yes"),
        "rdb": filled(lab, save="3600 1"),
        "overwritten": filled(lab, save="3600 1"),
    }
    relay = lab.relay(masters["replica"])
    keeper = lab.replica(relay)
    wait_copied(masters["replica"], keeper)
    for name in ("rdb", "overwritten"):
        masters[name].call("SAVE")
    fleet = Fleet(lab, watch, masters)
    assert error_of(masters["rdb"], "FLUSHALL", "mistyped")
    relay.cut()
    for name, master in masters.items():
        master.call("FLUSHDB" if name == "rdb" else "FLUSHALL")
    fleet.wait_paged(*masters)
    found = {name: fleet.daemon.wait_firing("keys_vanished", deployment=name) for name in masters}
    print(*(f"{each['summary']} {each['advice']}" for each in found.values()), sep="\n")

    apply(found["replica"], cures.DETACH)
    assert (role(keeper), keys(keeper)) == ("master", KEYS)
    for name, is_named, held in (("rdb", True, KEYS), ("overwritten", False, 0)):
        assert found[name]["advice"][0].startswith("The RDB file of") is is_named
        assert keys(lab.server(dir=masters[name].directory)) == held
    assert found["aof"]["advice"][0].startswith("The AOF of")
    *_, log = sorted(masters["aof"].directory.rglob("*.aof"), key=lambda f: f.stat().st_size)
    masters["aof"].kill()
    log.write_bytes(log.read_bytes().partition(pack("FLUSHALL"))[0])
    masters["aof"].start()
    wait_until(lambda: keys(masters["aof"]) == KEYS, "the AOF to load")
