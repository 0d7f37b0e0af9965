import pytest

from redismon.facts.observations import FailureKind
from redismon.facts.settings import ServerSettings
from tests.synthetic import KB, MB, World, group, pair
from tests.synthetic_groups import (
    clustered,
    guarded,
    limit_memory,
    needs_replicas,
    notes,
    prediction,
    refusal,
    verdict,
)


@pytest.mark.parametrize("build", [lambda: pair(5 * MB), guarded, clustered])
def test_any_one_node_of_a_healthy_deployment_can_be_stopped(build):
    world, *_ = build()
    assert [s.address for s in world.servers if not verdict(world, s).safe] == []


def test_notes_say_what_is_left_to_do():
    world, master, replica = pair()
    assert f"someone has to promote {replica.address}" in notes(world, master)
    assert "no redundancy" in notes(world, replica)


def test_a_master_with_no_replica():
    world, master = group(0)
    assert "has no replica" in refusal(world, master)


@pytest.mark.parametrize(
    ("trait", "value", "reason"),
    [
        ("bandwidth", 1 * KB, "behind by"),
        ("swallowed", True, "silent"),
        ("cut", True, "its link is down"),
        ("keys", 20_000, "keys fewer"),
    ],
)
def test_a_master_whose_replica_lacks_data(trait, value, reason):
    world, master, replica = pair()
    setattr(replica, trait, value)
    assert reason in refusal(world.run(10), master)


@pytest.mark.parametrize("kind", [FailureKind.AUTH, FailureKind.TIMEOUT, FailureKind.REFUSED])
@pytest.mark.parametrize("seconds", [2, 30])
@pytest.mark.parametrize("unread", [0, 1], ids=["master", "replica"])
def test_a_peer_that_cannot_be_read_is_named(kind, seconds, unread):
    world, *servers = pair()
    servers[unread].fails = kind
    assert servers[unread].address in refusal(world.run(seconds), servers[1 - unread])


def test_a_replica_with_the_only_copy():
    world, master, replica = pair()
    replica.cut = True
    master.start_empty()
    assert master.address in refusal(world.run(6), replica)


@pytest.mark.parametrize(("replicas", "safe"), [(1, False), (2, True)])
def test_a_replica_that_min_replicas_to_write_may_need(replicas, safe):
    world, master, replica, *_ = group(replicas)
    needs_replicas(master, 1)
    assert verdict(world.run(6), replica).safe is safe


@pytest.mark.parametrize("still_counted", [True, False])
def test_a_silent_replica_is_needed_for_as_long_as_its_master_counts_it(still_counted):
    world, master, replica = pair()
    needs_replicas(master, 1)
    replica.swallowed = True
    master.info["min_slaves_good_slaves"] = int(still_counted)
    if still_counted:
        assert "would refuse writes" in refusal(world.run(6), replica)
    else:
        assert "already refuses writes" in notes(world.run(12), replica)


def test_a_full_sync_is_not_advised_without_a_copy():
    world, master, replica = pair()
    replica.keys += 5000
    assert "Copy its data first" in verdict(world.run(6), master).remedies[0]


def test_what_is_assumed_without_config_is_said():
    world, _, replica, _ = group(2, refuses=("CONFIG",))
    assert "assumes the default" in notes(world.run(4), replica)


@pytest.mark.parametrize(("declared", "safe"), [(None, False), (2, True), (3, False)])
def test_min_replicas_to_write_is_not_guessed(declared, safe):
    world = World()
    master = world.add(writes=10 * KB, refuses=("CONFIG",))
    servers = [master, *(world.add(master, refuses=("CONFIG",)) for _ in range(3))]
    world.watch(master, declared=ServerSettings(min_replicas_to_write=declared))
    for server in servers:
        needs_replicas(server, declared or 3)
    world.run(12)
    for server in servers[:2]:
        found = verdict(world, server, for_good=True)
        assert found.safe is safe
        assert safe or "min-replicas-to-write" in found.reason
    assert prediction(world, servers[0]).accepts_writes is (safe if declared else None)
    assert declared or world.paged == []


def test_a_replica_of_a_master_that_sentinel_has_marked_as_down():
    world, master, (replica,), sentinels = guarded()
    for sentinel in sentinels:
        sentinel.sees = lambda server: server is not master
    assert "a failover may need it" in refusal(world.run(4), replica)


def test_a_second_sentinel_of_three():
    world, master, _, (first, second, _) = guarded()
    first.kill()
    assert "would lose their quorum" in refusal(world.run(10), second)
    assert verdict(world, master).safe


@pytest.mark.parametrize("strays", [(0, 1), (0, 2), (1, 2)])
def test_a_master_that_only_one_sentinel_names(strays):
    world, master, _, sentinels = guarded()
    other = world.add()
    for index in strays:
        sentinels[index].monitors = other
    assert "do not agree" in refusal(world.run(6), master)


@pytest.mark.parametrize("stray", range(3))
def test_one_stray_sentinel_does_not_hide_the_others(stray):
    world, master, _, sentinels = guarded()
    sentinels[stray].monitors = world.add()
    assert "Sentinel would promote" in verdict(world.run(6), master).reason


def test_a_sentinel_whose_peer_cannot_be_read():
    world, _, _, (first, second, _) = guarded()
    first.fails = FailureKind.AUTH
    assert first.address in refusal(world.run(4), second)


def test_a_second_master_of_a_cluster_of_three():
    world, masters, _ = clustered()
    masters[1].kill()
    masters[1].failed = True
    assert "have no quorum" in refusal(world.run(10), masters[0])


def test_only_a_few_of_many_unread_voters_are_named():
    world, masters, _ = clustered(shards=12)
    for master in masters[1:]:
        master.fails = FailureKind.AUTH
    reason = refusal(world.run(10), masters[0])
    assert reason.count("and the answer depends on it") == 5
    assert "6 more masters cannot be read either" in reason
    assert prediction(world, masters[0]).would_happen is None


def test_a_master_with_a_slot_half_moved():
    world, masters, _ = clustered()
    masters[0].migrating = [77]
    assert "being migrated (77)" in refusal(world.run(10), masters[0])


def test_every_reason_is_listed():
    world, master, (replica,), sentinels = guarded()
    master.info["maxmemory"] = 0
    limit_memory(replica, 50 * MB)
    needs_replicas(replica, 1)
    for sentinel in sentinels:
        sentinel.info["sentinel_tilt"] = 1
    reason = refusal(world.run(6), master)
    assert [w for w in ("TILT", "maxmemory", "min-replicas-to-write") if w not in reason] == []


def test_an_unknown_node_is_not_safe():
    world, *_ = pair()
    found = verdict(world, "10.9.9.9:6379")
    assert (found.is_unknown, found.safe) == (True, False)
