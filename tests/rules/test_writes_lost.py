import pytest

from redismon.facts.observations import FailureKind
from tests.synthetic import KB, MB, World, group, pair
from tests.synthetic_exact_world import ExactWorld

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
    assert "redis-cli -h 10.0.0.2 -p 6379 REPLICAOF NO ONE" in world.run(4).finding(RULE).advice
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


@pytest.mark.parametrize(
    ("keys", "expiring", "aof_base_size", "lost"),
    [
        (1, 0, 89, True),
        (30_000, 0, 0, True),
        (30_000, 100_000, 0, True),
        (100_000, 0, 0, False),  # its base file is empty without an RDB preamble
        (5, 100_000, 89, False),  # they expired while it was down
    ],
)
def test_a_restart_with_aof_on(keys, expiring, aof_base_size, lost):
    world = World()
    master = world.add(expiring=expiring, info={"aof_enabled": 1})
    world.add(master, expiring=expiring)
    world.watch(master).run(10)
    master.start_empty()
    master.keys, master.info["aof_base_size"] = keys, aof_base_size
    assert len(world.run(20).alerts(RULE)) == lost


def test_a_second_crash_that_loads_the_same_snapshot():
    world, master, _ = pair(writes=0)
    snapshot = master.replid, master.offset
    master.restart()
    master.writes = 10 * KB
    written = world.run(20).servers[0].offset
    assert world.alerts(RULE) == []
    master.replid, master.offset = snapshot
    master.keys = 500
    master.restart()
    assert world.run(10).finding(RULE).evidence["lost_bytes"] == written - snapshot[1]


@pytest.mark.parametrize("unsaved", [0, 7])
def test_pings_since_the_snapshot_of_a_long_idle_master_are_no_loss(unsaved):
    world = World()
    world.add(master := world.add())
    master.counters["changes"] = unsaved
    world.watch(master).run(10)
    master.offset -= 50 * KB
    master.restart()
    assert len(world.run(10).alerts(RULE)) == bool(unsaved)


@pytest.mark.parametrize("keys", [0, 100_000], ids=["empty", "migrated"])
def test_an_address_that_moves_to_a_server_that_has_run_for_long(keys):
    world, old, replica = pair()
    old.kill()
    new = world.add(address=old.address, keys=keys, info={"rdb_last_load_keys_loaded": 0})
    replica.follow(new)
    assert len(world.run(20).alerts(RULE)) == (keys == 0)


def test_a_spare_replica_that_is_given_to_a_smaller_master_lost_nothing():
    world = World()
    spare, small = world.add(world.add()), world.add(keys=10, sync_takes=(6, 1, 1))
    world.watch(small).run(10)
    spare.follow(small)
    assert world.run(20).alerts(RULE) == []
    assert spare.keys == 10


def test_a_master_whose_backlog_expired_lost_nothing():
    world = World()
    master = world.add(started=world.now, info={"rdb_last_load_keys_loaded": 0})
    replica = world.add(master, cut=True)
    world.run(3600)
    master.replid = "b" * 40
    assert world.watch(master, replica).run(10).alerts(RULE) == []


@pytest.mark.parametrize("then", ["failover", "restart"])
def test_a_wipe_and_one_more_event_between_two_samples(then):
    world, master, replica = pair()
    master.fails = replica.fails = FailureKind.TIMEOUT
    master.start_empty()
    world.run(6)
    if then == "failover":
        replica.promote()
        master.follow(replica)
    else:
        master.restart()
    world.run(4)
    master.fails = replica.fails = None
    assert f"{master.address} restarted without" in world.run(4).finding(RULE).summary


def test_an_empty_restart_after_a_failover_stays_excused():
    world, master, successor = pair(writes=0)
    master.kill()
    successor.promote()
    world.run(4)
    master.start_empty()
    world.run(10)
    master.follow(successor)
    world.run(30)
    successor.fails = FailureKind.CLOSED
    world.run(2)
    successor.fails = None
    master.promote()
    successor.follow(master)
    assert world.run(20).alerts(RULE) == []


@pytest.mark.parametrize("wiped", [False, True])
def test_a_replica_that_was_detached_long_ago_neither_lost_nor_kept_anything(wiped):
    world, master, detached, _ = group(2)
    detached.promote()
    assert detached.address not in world.run(600).nodes
    master.start_empty() if wiped else master.kill()
    assert [finding.node for finding in world.run(20).alerts(RULE)] == [master.address] * wiped


def test_a_replica_that_was_cut_off_while_all_was_empty_hides_no_wipe():
    world, master, replica = pair()
    replica.cut, replica.keys = True, 0
    world.run(10)
    master.start_empty()
    assert "without its 100,000 keys" in world.run(4).finding(RULE).summary


@pytest.mark.parametrize("writes", [0, 10 * KB])
def test_a_promoted_replica_that_is_pointed_back_loses_its_own_writes(writes):
    world, master, replica = pair()
    replica.promote()
    replica.writes = writes
    assert world.run(10).alerts(RULE) == []
    replica.follow(master)
    found = [(f.node, f.evidence["lost_bytes"]) for f in world.run(10).alerts(RULE)]
    assert found == [(master.address, 10 * writes)] * bool(writes)


@pytest.mark.parametrize("wiped", [False, True])
def test_a_replica_that_is_removed_from_its_cluster_takes_over_nothing(wiped):
    world = World()
    (master, *_), (removed, *_) = world.cluster(writes=0 if wiped else 10 * KB)
    world.watch(master, removed).run(10)
    removed.member, removed.refuses = False, ("CLUSTER",)
    removed.promote()
    world.run(20)
    master.start_empty() if wiped else master.kill()
    assert [finding.node for finding in world.run(20).alerts(RULE)] == [master.address] * wiped


def test_a_replica_that_leaves_a_live_master_for_a_brand_new_one_lost_nothing():
    world, master, replica = pair()
    replica.follow(world.add(synced=False))
    world.run(30)
    master.kill()
    assert world.run(20).alerts(RULE) == []


def wiped_pair():
    world = ExactWorld()
    master = world.add(keys=1000, persistence="none")
    replica = world.add(master)
    world.watch(master).run(20)
    master.start_empty()
    return world.run(20), master, replica


def wipe_again(world, master, replica):
    replica.cut = False
    master.write(500)
    world.run(60)
    master.start_empty()
    replica.cut = True
    return world.run(6)


def test_a_second_loss_pages_again_with_its_own_rescue():
    world, master, replica = wiped_pair()
    finding = wipe_again(world, master, replica).finding(RULE)
    assert world.paged.count(RULE) == 2
    assert (finding.evidence["lost_writes"], finding.evidence["recoverable"]) == (500, True)
    assert f"{replica.address} still has them" in finding.summary
    assert "an earlier loss of at least 1,000 writes" in finding.summary
    assert world.run(700).paged.count(RULE) == 2


def test_a_master_that_keeps_losing_its_keys_pages_twice_and_still_names_the_rescue():
    world, *servers = wiped_pair()
    for _ in range(15):
        advice = wipe_again(world, *servers).finding(RULE).advice
        assert "redis-cli -h 10.0.0.2 -p 6379 REPLICAOF NO ONE" in advice
    assert world.paged.count(RULE) == 2


def test_a_replica_that_was_detached_to_save_the_keys_is_not_said_to_take_writes():
    world, master, replica = pair(writes=0, sync_takes=(60, 1, 1))
    master.start_empty()
    world.run(4)
    replica.promote()
    summary = world.run(30).finding("split_brain").summary
    assert summary.endswith(f"only {replica.address} has writes that the other does not have.")


@pytest.mark.parametrize(("purpose", "severity"), [("store", "critical"), ("cache", "info")])
def test_what_a_cache_loses_pages_nobody(purpose, severity):
    world, master, _ = pair(settings={"purpose": purpose})
    master.start_empty()
    assert world.run(40).finding("writes_lost").severity == severity
    assert ("writes_lost" in world.paged) is (purpose == "store")


def test_a_loss_through_a_master_that_no_poll_saw():
    world, master, first, second = group(2)
    first.cut = second.cut = True
    world.run(10)
    master.writes = 0
    world.run(4)
    first.fails = FailureKind.TIMEOUT
    first.promote()
    second.follow(first)
    first.writes, second.cut = 1 * KB, False
    world.run(1)
    second.replid2, second.second_offset = first.replid2, first.second_offset
    world.run(3)
    first.kill()
    master.kill()
    second.promote()
    finding = world.run(30).finding("writes_lost")
    assert finding.loss.old_master == master.address
    assert 90 * KB <= finding.evidence["lost_bytes"] <= 101 * KB


def test_a_master_that_no_poll_saw_is_not_taken_for_its_successor():
    world = World()
    master = world.add(writes=10 * KB)
    other = world.add(master, writes=10 * KB)
    below = world.add(other)
    world.run(20)
    other.promote()
    world.run(20)
    other.cut = True
    other.follow(master)
    summary = world.watch(master, other, below, one_shot=True).run(6).finding(RULE).summary
    assert "an earlier master" in summary
    assert summary.count(master.address) == 1
