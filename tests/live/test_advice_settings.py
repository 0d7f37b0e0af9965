"""Each setting that redismon advises ends its fault, loses no key and survives a restart."""

import pytest

from redismon.demo.lab.load import writes
from redismon.demo.lab.process import wait_until
from redismon.rules.advice import catalogue as cures
from tests.live.cures import apply, assert_survives_a_restart, printed, proves, wait_advice
from tests.live.harness import check, matching
from tests.live.scenarios import OverflowingSync, TimeoutLoop, full_syncs, saving, stage

ROOMY = {"declared": {"memory_limit": "8gb"}}
QUICK_RISK = {"resync_risk": {"for": "1s", "keep_firing_for": "0s"}}


@proves(cures.BUFFER_LIMIT, cures.REPL_TIMEOUT)
@pytest.mark.seconds(55)
@pytest.mark.parametrize(
    ("recipe", "cure", "useless"),
    [
        (OverflowingSync, cures.BUFFER_LIMIT, cures.REPL_TIMEOUT),
        (TimeoutLoop, cures.REPL_TIMEOUT, cures.BUFFER_LIMIT),
    ],
    ids=["buffer", "timeout"],
)
def test_a_resync_loop_ends(lab, watch, recipe, cure, useless):
    incident = recipe(lab)
    master, replica = incident.servers
    keys = master.client.dbsize()
    daemon = watch(master, replica, deployment=ROOMY)
    incident.start()
    finding = wait_advice(daemon, "full_resync_loop", cure, node=master)
    assert not printed(finding, useless)
    apply(finding, cure)
    replica.wait_synced()
    syncs = full_syncs(master)
    daemon.wait_resolved("full_resync_loop")
    assert full_syncs(master) == syncs
    assert master.client.dbsize() == replica.client.dbsize() == keys
    assert replica.client.config_get(cure.id) == master.client.config_get(cure.id)
    assert_survives_a_restart(cure.id, replica, master)


@proves(cures.BACKLOG)
@pytest.mark.seconds(25)
def test_a_larger_backlog_covers_a_break(lab, watch):
    incident = stage("cut-link", lab, repl_backlog_size="1mb", save="3600 1")
    master, replica = incident.servers
    daemon = watch(master, replica, rules=QUICK_RISK, deployment=ROOMY)
    apply(wait_advice(daemon, "resync_risk", cures.BACKLOG), cures.BACKLOG)
    daemon.wait_resolved("resync_risk")
    syncs, offset = full_syncs(master), master.info()["master_repl_offset"]
    incident.start()
    wait_until(lambda: master.info()["master_repl_offset"] > offset + 4e6, "four old backlogs")
    incident.cure()
    replica.wait_synced()
    assert full_syncs(master) == syncs
    assert master.client.dbsize() == 50
    assert_survives_a_restart("repl-backlog-size", replica, master)


@pytest.mark.seconds(15)
def test_no_backlog_is_advised_that_would_evict(lab, watch):
    incident = stage("cut-link", lab, maxmemory="32mb", maxmemory_policy="allkeys-lru")
    finding = watch(*incident.servers, rules=QUICK_RISK).wait(
        lambda: matching(check(incident.master).findings, "resync_risk"), "the risk"
    )[0]
    assert not printed(finding, cures.BACKLOG)


@proves(cures.TURN_ON_AOF)
@pytest.mark.seconds(15)
def test_aof_keeps_the_data_through_a_restart(lab, watch):
    master = lab.server()
    replica = lab.replica(master)
    master.fill(500)
    daemon = watch(master, rules=QUICK_RISK)
    daemon.wait(lambda: len(daemon.report["nodes"]) == 2, "the replica")
    daemon.wait_healthy()
    apply(wait_advice(daemon, "resync_risk", cures.TURN_ON_AOF), cures.TURN_ON_AOF)
    daemon.wait_resolved("resync_risk")
    for server in (master, replica):
        wait_until(lambda s=server: s.info().get("aof_base_size"), "the first rewrite")
    assert_survives_a_restart("appendonly", master)
    # The full sync makes the replica write its AOF again, and it will not stop until that is done.
    wait_until(lambda: master.info("replication")["connected_slaves"], "the replica to return")
    replica.wait_synced()
    rewriting = ("aof_rewrite_in_progress", "aof_rewrite_scheduled")
    wait_until(lambda: not any(map(replica.info("persistence").get, rewriting)), "its AOF")
    assert_survives_a_restart("appendonly", replica)
    replica.wait_synced()
    assert master.client.dbsize() == replica.client.dbsize() == 500


@proves(cures.MAXMEMORY)
@pytest.mark.seconds(20)
def test_more_maxmemory_lets_writes_in(lab, watch):
    master = lab.server(maxmemory="16mb")
    replica = lab.replica(master, maxmemory="16mb")
    rules = {"memory_pressure": {"for": "1s", "keep_firing_for": "0s"}}
    daemon = watch(master, deployment={"declared": {"memory_limit": "256mb"}}, rules=rules)
    load = lab.traffic(master, writes(400, 50_000), 400)
    wait_until(lambda: "errorstat_OOM" in master.info(), "a refused write")
    load.stop()
    keys = master.client.dbsize()
    daemon.observe(2)
    apply(wait_advice(daemon, "memory_pressure", cures.MAXMEMORY, node=master), cures.MAXMEMORY)
    daemon.wait_resolved("memory_pressure")
    assert master.client.set("one more", "x" * 50_000)
    assert master.client.dbsize() == keys + 1
    assert replica.client.config_get("maxmemory") == master.client.config_get("maxmemory")
    assert_survives_a_restart("maxmemory", replica, master)


@proves(cures.SAVE_LESS)
@pytest.mark.seconds(40)
def test_saving_less_often_frees_the_disk(lab, watch):
    master = lab.server(rdb_key_save_delay=13_000)
    master.fill(400)
    lab.load(master, size=10)
    daemon = watch(master)
    master.configure(save="1 1")
    finding = wait_advice(daemon, "bgsave_stall", cures.SAVE_LESS)
    assert finding["advice"][0].startswith("This can lose data")
    apply(finding, cures.SAVE_LESS)
    daemon.wait_resolved("bgsave_stall")
    assert not saving(master)
    master.configure(rdb_key_save_delay=0)
    assert_survives_a_restart("save", master)
    assert master.client.dbsize() == 400


@proves(cures.SKIP_FSYNC_IN_SAVES)
@pytest.mark.seconds(45)
def test_no_fsync_during_a_rewrite_ends_its_stalls(lab, watch):
    incident = stage("fsync-everysec", lab)
    master = incident.master
    daemon = watch(master, rules={"fsync_stall": {"quiet": "3s"}})
    master.configure(rdb_key_save_delay=1_000_000)
    master.call("BGREWRITEAOF")
    incident.disk.slow(2.7)
    apply(wait_advice(daemon, "fsync_stall", cures.SKIP_FSYNC_IN_SAVES), cures.SKIP_FSYNC_IN_SAVES)
    daemon.wait_resolved("fsync_stall")
    assert master.info()["aof_rewrite_in_progress"]
    incident.disk.restore()
    assert_survives_a_restart("no-appendfsync-on-rewrite", master)
    assert master.client.dbsize() == 400


@proves(cures.FSYNC_EVERY_SECOND)
@pytest.mark.seconds(30)
def test_fsync_once_a_second_frees_the_clients(lab, watch):
    incident = stage("fsync-always", lab)
    master = incident.master
    daemon = watch(master, rules={"fsync_stall": {"quiet": "3s", "slow_poll": "300ms"}})
    daemon.wait_healthy()
    incident.disk.slow(0.7)
    apply(wait_advice(daemon, "fsync_stall", cures.FSYNC_EVERY_SECOND), cures.FSYNC_EVERY_SECOND)
    daemon.wait_resolved("fsync_stall")
    incident.disk.restore()
    assert_survives_a_restart("appendfsync", master)
    assert master.client.dbsize() == 400
