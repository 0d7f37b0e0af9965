"""The slower, untidier shapes that the incidents take in production, scaled down."""

import json

import pytest

from redismon.demo.lab.process import wait_until
from tests.live.harness import matching
from tests.live.scenarios import HungSave, TimeoutLoop, full_syncs, saving, stage, wait_full_syncs


@pytest.mark.seconds(40)
def test_swinging_link_is_one_unbroken_alert(lab, watch):
    incident = stage("slow-link", lab)
    daemon = watch(*incident.servers)
    daemon.wait_healthy()

    def swing():
        for share in (0.4, 1.1):
            incident.relay.throttle(incident.write_rate * share)
            daemon.observe(3.5)

    for _ in range(6):
        swing()
        if matching(daemon.fired, incident.rule):
            break
    swing()
    swing()
    daemon.assert_unbroken(incident.rule, node=incident.master, replica=incident.replica)
    incident.cure()
    daemon.wait_resolved(incident.rule)


@pytest.mark.seconds(45)
def test_loop_driven_by_repl_timeout(lab, watch):
    incident = TimeoutLoop(lab)
    daemon = watch(*incident.servers)
    incident.start()
    daemon.wait_firing(incident.rule, node=incident.master, replica=incident.replica)
    daemon.assert_unbroken(incident.rule)
    incident.cure()
    incident.replica.wait_synced()
    daemon.wait_resolved(incident.rule)
    daemon.wait_healthy()


@pytest.mark.seconds(35)
def test_replica_that_crashes_in_every_sync(lab, watch):
    master = lab.server(repl_diskless_sync="yes", rdb_key_save_delay=1000)
    master.fill(4000, size=1000)
    daemon = watch(master)
    replica = lab.joining_replica(master)
    for crash in range(1, 4):
        wait_full_syncs(master, crash)
        daemon.observe(1)
        replica.kill()
        assert "sync: Finished with success" not in replica.log.read_text()
        daemon.observe(2)
        replica.start()
    daemon.wait_firing("full_resync_loop", node=master)
    replica.wait_synced()
    assert full_syncs(master) == 4
    daemon.wait_resolved("full_resync_loop")


@pytest.mark.seconds(45)
def test_one_delayed_fsync_in_each_periodic_save(lab, watch):
    incident = stage("fsync-everysec", lab)
    master = incident.master
    daemon = watch(master, rules={"fsync_stall": {"quiet": "2s"}})
    master.configure(rdb_key_save_delay=8000, save="6 1")
    for _ in range(3):
        wait_until(lambda: saving(master), "a save to start")
        incident.disk.slow(2.7, once=True)
        wait_until(lambda: not saving(master), "the save to end")
    daemon.assert_unbroken("fsync_stall", node=master)
    assert "save 6 1" in json.dumps(daemon.wait_firing("fsync_stall"))
    daemon.wait_resolved("fsync_stall")


@pytest.mark.seconds(15)
def test_hung_save(lab, watch):
    incident = HungSave(lab)
    daemon = watch(incident.master, rules={"bgsave_stall": {"stuck_after": "5s", "for": "1s"}})
    incident.start()
    daemon.wait_firing(incident.rule, node=incident.master, replica=None)
    incident.cure()
    daemon.wait_resolved(incident.rule)
