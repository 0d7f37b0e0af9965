"""A dead master's page always has a way out, and never the one that loses more."""

import pytest

from redismon.facts.observations import FailureKind
from tests.rules.test_rehearsed_advice import advice, exact
from tests.synthetic import MB, World, group, pair
from tests.synthetic_failover import Sentinels
from tests.synthetic_groups import clustered, limit_memory, needs_replicas
from tests.synthetic_ledger import Load


def after_the_death_of(master, world):
    world.run(10)
    master.kill()
    return advice(world.run(30), "node_down", master)


@pytest.mark.parametrize("one_shot", [False, True])
def test_a_stale_replica_is_not_promoted_over_the_masters_disk(one_shot):
    world, master, replica = exact("rdb", load=Load(100))
    world.watch(master).run(10)
    replica.cut = True
    world.run(60)
    master.stop()
    if one_shot:
        world.watch(master, replica, one_shot=True)
    said = advice(world.run(6 if one_shot else 30), "node_down")
    assert "redis-cli" not in said
    assert f"Keep a copy of the RDB and AOF files of {master.address}" in said
    assert "Check first whether those files changed" in said


def evicts(world, replica):
    limit_memory(replica, 4 * MB, "allkeys-random")


def lacks_keys(world, replica):
    replica.keys -= 50_000
    world.run(30)


def is_reserved(world, replica):
    replica.info["slave_priority"] = 0


@pytest.mark.parametrize("flaw", [evicts, lacks_keys, is_reserved])
def test_the_sound_replica_is_promoted(flaw):
    world, master, flawed, sound = group(2)
    for server in (master, sound):
        limit_memory(server, 0)
    flaw(world, flawed)
    assert f"Promote {sound.address}" in after_the_death_of(master, world)


def test_a_replica_that_cannot_be_read_may_have_the_latest_data():
    world, master, cut, unread = exact("none", replicas=2, load=Load(100))
    world.watch(master).run(10)
    cut.cut, unread.fails = True, FailureKind.AUTH
    said = after_the_death_of(master, world)
    assert f"Check first the offset of {unread.address}" in said
    assert "This can lose data" in said


def test_the_last_copy_is_not_wiped_because_it_has_diverged():
    world, master, replica = group(1)
    lacks_keys(world, replica)
    after_the_death_of(master, world)
    said = advice(world, "replica_diverged")
    assert ("stop it" in said, "Do not promote" in said) == (False, False)


def test_nothing_is_promoted_while_a_replica_hears_the_master():
    world, master, _, cut = group(2)
    cut.cut = True
    world.run(30)
    master.fails = FailureKind.REFUSED
    lines = [line for finding in world.run(30).firing() for line in finding.advice]
    assert lines
    assert not any("REPLICAOF" in line for line in lines)


def test_the_promotion_is_printed_once():
    world, master, *_ = group(3)
    after_the_death_of(master, world)
    lines = [line for finding in world.firing() for line in finding.advice]
    assert sum(line.endswith("REPLICAOF NO ONE") for line in lines) == 1


def test_a_stray_master_gives_way_to_the_one_with_the_replicas():
    world, master, stray, _ = exact("aof", replicas=2)
    world.watch(master).run(10)
    stray.promote()
    lines = [line for finding in world.run(60).firing() for line in finding.advice]
    hosts = {line.split()[2] for line in lines if "REPLICAOF" in line}
    assert hosts == {stray.address.partition(":")[0]}


def test_a_replica_is_not_pointed_at_the_monitors_tunnel():
    world = World()
    master = world.add(writes=10_000)
    servers = (master, world.add(master), world.add(master))
    world.routes = {f"127.0.0.1:{7001 + n}": server for n, server in enumerate(servers)}
    world.watch(*world.routes).run(30)
    master.kill()
    said = advice(world.run(30), "node_down")
    assert ("REPLICAOF 10.0.0." in said, "REPLICAOF 127." in said) == (True, False)


def test_what_would_refuse_writes_is_named_and_does_not_stop_the_promotion():
    world, master, replica = group(1)
    needs_replicas(replica, 1)
    limit_memory(master, 0)
    limit_memory(replica, 90 * MB, "noeviction")
    said = after_the_death_of(master, world)
    for words in ("lower min-replicas-to-write", "Raise maxmemory", "REPLICAOF NO ONE"):
        assert words in said


def test_an_older_master_does_not_stop_the_promotion_of_a_newer_replica():
    world, master, replica = pair()
    master.info["redis_version"], replica.info["redis_version"] = "7.2.4", "7.4.1"
    said = after_the_death_of(master, world)
    assert ("REPLICAOF NO ONE" in said, f"Do not point {master.address}" in said) == (True, True)


def test_a_shard_without_a_running_node_has_a_way_out():
    world, masters, replicas = clustered()
    for server in (masters[1], replicas[1]):
        server.kill()
        server.failed = True
    assert "start it before its replicas" in advice(world.run(30), "node_down", masters[1])


def test_a_master_that_sentinel_cannot_replace_has_a_way_out():
    world, master, replica = exact("rdb")
    sentinels = Sentinels(master, [master, replica])
    sentinels.fail_over = lambda: None
    world.watch(*sentinels.members)
    assert f"send SAVE to {replica.address}" in after_the_death_of(master, world)


def test_a_replaced_master_that_was_never_read_may_have_the_last_writes_on_disk():
    world, masters, replicas = clustered()
    old, new = masters[1], replicas[1]
    old.kill()
    new.promote()
    old.failed, old.slots, new.slots = True, 0, old.slots
    said = advice(world.watch(masters[0], one_shot=True).run(6), "cluster_degraded", old)
    for words in ("This can lose data", "Copy its RDB and AOF files first", f"Start {old.address}"):
        assert words in said
