"""The gate asks about the start that follows a stop, unless the stop is for good."""

import pytest

from redismon.engine.failover import assess
from tests.synthetic import KB, MB, pair
from tests.synthetic_groups import (
    about,
    clustered,
    guarded,
    limit_memory,
    needs_replicas,
    notes,
    refusal,
    verdict,
)

CACHE = {"purpose": "cache"}


def without_persistence(world, server):
    server.config["save"] = ""
    world.core.ask_again()
    return world.run(4)


def first_master(build):
    world, master, *_ = build()
    return world, master[0] if isinstance(master, list) else master


@pytest.mark.parametrize("build", [pair, guarded, clustered])
def test_a_master_without_persistence_may_stop_only_for_good(build):
    world, master = first_master(build)
    without_persistence(world, master)
    assert "would start empty, because it has no persistence" in refusal(world, master)
    assert "planned failover" in verdict(world, master).remedies[0]
    assert verdict(world, master).successor
    assert "nothing restarts it" in notes(world, master, for_good=True)
    assert assess([world.core], about(master), hand_over=True).safe


def test_a_replica_without_persistence_may_restart():
    world, _, replica = pair()
    assert verdict(without_persistence(world, replica), replica).safe


@pytest.mark.parametrize(
    ("info", "reason"),
    [
        ({"rdb_last_bgsave_status": "err"}, "cannot save"),
        ({"aof_enabled": 1, "aof_last_write_status": "err"}, "cannot write its AOF"),
        ({"aof_enabled": 1, "aof_rewrite_in_progress": 1, "aof_base_size": 0}, "first rewrite"),
    ],
)
def test_a_master_whose_files_lack_data(info, reason):
    world, master, _ = pair(info=info)
    assert reason in refusal(world, master)
    assert verdict(world, master, for_good=True).safe


def test_an_aof_makes_up_for_failing_saves():
    world, master, _ = pair(info={"aof_enabled": 1, "rdb_last_bgsave_status": "err"})
    master.config["stop-writes-on-bgsave-error"] = "no"
    world.core.ask_again()
    assert "refuses to shut down" in notes(world.run(4), master)


@pytest.mark.parametrize("aof", [0, 1])
def test_a_master_that_hides_its_save_points(aof):
    world, master, _ = pair(refuses=("CONFIG",), info={"aof_enabled": aof})
    found = verdict(world, master)
    assert found.safe is bool(aof)
    assert aof or "`declared`" in found.remedies[0]


def test_a_replica_that_could_not_connect_again():
    world, master, replica = pair()
    master.info["rdb_last_bgsave_status"] = "err"
    assert "takes no replica" in refusal(world.run(4), replica)
    assert verdict(world, replica, for_good=True).safe


def test_safe_lists_what_was_not_checked():
    world, master, _ = pair()
    restart, for_good = (verdict(world, master, for_good=each).unchecked for each in (False, True))
    assert any("CONFIG SET" in each for each in restart)
    assert any("clients find the new master" in each for each in for_good)
    assert not any("CONFIG SET" in each for each in for_good)


def test_the_keys_that_a_cache_would_lose_are_a_note():
    world, master, replica = pair(settings=CACHE)
    assert "would start empty" in notes(without_persistence(world, master), master)
    replica.bandwidth = 1 * KB
    assert "without all of the data" in notes(world.run(10), master)
    assert "safe copy" not in verdict(world, master).reason


def test_a_cache_may_hand_over_to_a_replica_that_would_evict():
    world, master, (replica,), _ = guarded(**CACHE)
    master.info["maxmemory"] = 0
    limit_memory(replica, 50 * MB)
    assert assess([world.run(4).core], about(master), hand_over=True).safe


def test_a_cache_must_still_take_writes():
    world, master, replica = pair(settings=CACHE)
    assert refusal(world, master, replica)
    needs_replicas(replica, 1)
    assert "would refuse writes" in refusal(world.run(4), master)
    replica.kill()
    assert "cannot take over" in refusal(world.run(10), master)


@pytest.mark.parametrize("state", ["waiting-for-sync", "failover-in-progress"])
def test_a_planned_failover_needs_both_ends(state):
    world, master, replica = pair(info={"master_failover_state": state})
    for server in (master, replica):
        assert "FAILOVER" in refusal(world, server)


@pytest.mark.parametrize(("priority", "is_noted"), [(0, True), (100, False)])
def test_the_only_replica_that_could_be_promoted(priority, is_noted):
    world, _, (replica, other), _ = guarded(replicas=2)
    other.info["slave_priority"] = priority
    assert ("No other replica could be promoted" in notes(world.run(4), replica)) is is_noted


def test_a_master_that_does_not_save_on_sigterm():
    world, master, _ = pair()
    master.config["shutdown-on-sigterm"] = "nosave"
    world.core.ask_again()
    assert "shutdown-on-sigterm is nosave" in refusal(world.run(4), master)


@pytest.mark.parametrize(("save", "is_safe"), [("", False), ("3600 1", True)])
def test_an_aof_that_was_turned_on_at_run_time(save, is_safe):
    world, master, _ = pair(info={"aof_enabled": 0})
    master.config["save"], master.info["aof_enabled"] = save, 1
    world.core.ask_again()
    found = verdict(world.run(4), master)
    assert found.safe is is_safe
    assert "appendonly" in (" ".join(found.unchecked) if is_safe else found.reason)


@pytest.mark.parametrize(
    ("info", "priority", "safe"),
    [
        ({"aof_enabled": 1}, 100, False),
        ({"redis_version": "6.2.14"}, 100, False),
        ({"redis_version": "7.2.4"}, 100, True),
        ({"aof_enabled": 1}, 200, True),
    ],
)
def test_a_restart_that_would_put_a_stale_replica_first(info, priority, safe):
    world, master, (stale, level), _ = guarded(replicas=2)
    for each in (master, stale, level):
        each.info |= info
    stale.info["slave_priority"], stale.cut = priority, True
    stale.disconnect()
    found = verdict(world.run(6), master)
    assert found.safe is safe, found.reason
    assert safe or f"{stale.address} would be chosen" in found.reason
    assert verdict(world, master, for_good=True).safe


def test_a_master_that_would_come_back_above_its_maxmemory():
    world, master, *_ = guarded()
    master.info["used_memory_dataset"] = master.data_bytes
    limit_memory(master, master.data_bytes // 2, "noeviction")
    assert "Sentinel could not demote it" in refusal(world.run(4), master)
    assert verdict(world, master, for_good=True).safe
