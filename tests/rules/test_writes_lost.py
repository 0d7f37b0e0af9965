import pytest

from redismon.model.scrape import FailureKind
from tests.synthetic import KB, MB, World, group, pair

RULE = "writes_lost"


@pytest.mark.parametrize("behind_for", [0, 2, 30])
def test_a_failover_reports_what_the_replica_lacked(behind_for):
    world, master, replica = pair(1 * MB)
    replica.bandwidth = 100 * KB if behind_for else 10 * MB
    world.run(behind_for)
    master.kill()
    world.run(4)
    lost = master.offset - replica.offset
    replica.promote()
    found = [(f.node, f.severity, f.evidence["lost_bytes"]) for f in world.run(4).firing(RULE)]
    assert found == [(replica.address, "critical", lost)] * bool(behind_for)


def test_it_outlasts_the_resync_that_wipes_the_evidence_and_then_ends():
    world, master, replica = pair()
    replica.promote()
    assert world.run(10).says(RULE, replica) == "clear"
    master.follow(replica)
    assert world.run(300).finding(RULE).evidence["lost_bytes"] == pytest.approx(100 * KB, abs=28)
    assert world.run(320).firing(RULE) == []
    assert world.paged == [RULE]


def test_pings_are_no_writes():
    world, master, replica = pair(writes=0)
    replica.swallowed = True
    world.run(30)
    master.kill()
    replica.promote()
    assert world.run(10).alerts(RULE) == []


@pytest.mark.parametrize(("how", "lost"), [("restart", False), ("start_empty", True)])
def test_a_restart_without_the_data(how, lost):
    world, master, _ = pair()
    getattr(master, how)()
    summaries = [f.summary for f in world.run(10).firing(RULE)]
    assert ["without its 100,000 keys" in summary for summary in summaries] == [True] * lost


def test_a_sibling_that_was_further_counts_too():
    world, master, slow, level = group(2, 1 * MB)
    slow.bandwidth = 100 * KB
    world.run(11)
    master.kill()
    world.run(3)
    lost = level.offset - slow.offset
    slow.promote()
    assert world.run(4).finding(RULE).evidence["lost_bytes"] == lost


def orphans():
    """Two replicas, first watched when their master is already dead."""
    world = World()
    master = world.add()
    replicas = [world.add(master) for _ in range(2)]
    master.kill()
    return world.run(100).watch(*replicas), master, replicas


@pytest.mark.parametrize("watched_for", [0, 20])
@pytest.mark.parametrize("late", ["nobody", "master", "replicas", "everybody"])
def test_a_wipe_is_found_whoever_answers_first(late, watched_for):
    world, master, replicas = orphans()
    world.run(watched_for)
    slow = {"master": [master], "replicas": replicas, "everybody": world.servers}.get(late, [])
    master.start_empty()
    for server in slow:
        server.fails = FailureKind.TIMEOUT
    world.run(8)
    assert [replica.keys for replica in replicas] == [0, 0]
    for server in slow:
        server.fails = None
    finding = world.run(4).finding(RULE)
    assert finding.node == master.address
    assert "without its 100,000 keys" in finding.summary


def test_a_wipe_is_named_while_a_replica_can_still_be_saved():
    world, master, replicas = orphans()
    master.sync_takes = (60, 1, 1)
    master.start_empty()
    assert "REPLICAOF NO ONE" in world.run(4).finding(RULE).advice[0]
    assert replicas[0].keys == 100_000


def test_a_master_that_was_never_seen_and_returns_with_its_data_lost_nothing():
    world, master, _ = orphans()
    master.restart()
    assert world.run(20).alerts(RULE) == []


def test_a_wipe_by_a_master_that_returns_at_another_address():
    world = World()
    master = world.add()
    replica = world.add(master, dials="127.0.0.1:7000")
    world.watch(master, replica, "10.0.0.9:6379").run(10)
    master.start_empty()
    master.address = "10.0.0.9:6379"
    assert world.run(20).finding(RULE).node == master.address


def test_a_new_replica_with_a_stale_snapshot_is_no_wipe():
    world = World()
    master = world.add(info={"rdb_last_load_keys_loaded": 0})
    joiner = world.add(master, synced=False, cut=True)
    joiner.offset, joiner.keys = 5 * MB, 700
    world.watch(master, joiner).run(4)
    joiner.cut = False
    assert world.run(30).links[master.address, joiner.address] == "online"
    assert world.alerts(RULE) == []
