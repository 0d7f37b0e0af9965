import pytest

from redismon.facts.address import split_address
from redismon.facts.observations import FailureKind
from tests.synthetic import MB, pair
from tests.synthetic_groups import clustered, guarded, limit_memory, needs_replicas

RULE = "failover_blocked"


def test_fires_while_no_replica_is_eligible():
    world, master, (replica,), _ = guarded()
    replica.info["slave_priority"] = 0
    finding = world.run(30).finding(RULE)
    assert (finding.node, finding.severity) == (master.address, "warning")
    assert "replica-priority is 0" in finding.summary
    replica.info["slave_priority"] = 100
    assert world.run(10).firing(RULE) == []
    assert world.paged == [RULE]


def test_fires_if_the_new_master_would_refuse_writes():
    world, _, (replica,), _ = guarded()
    needs_replicas(replica, 1)
    assert "would stop the writes" in world.run(34).finding(RULE).summary


def test_a_broken_link_pages_once():
    world, _, (_, stale), _ = guarded(2)
    stale.info["slave_priority"], stale.cut = 10, True
    assert "would lose data" in world.run(34).finding(RULE).summary
    assert world.paged == ["link_down"]


def test_only_the_blocked_shard_is_named():
    world, masters, replicas = clustered()
    replicas[1].never_stands = True
    assert world.run(34).finding(RULE).node == masters[1].address


def test_a_restart_of_the_replica_is_no_alert():
    world, _, (replica,), _ = guarded()
    replica.start_empty()
    assert world.run(60).alerts(RULE) == []


def test_unknown_while_the_replica_cannot_be_read():
    world, master, (replica,), _ = guarded()
    replica.fails = FailureKind.TIMEOUT
    assert world.run(60).says(RULE, master) == "unknown"
    assert world.alerts(RULE) == []


def test_how_a_deployment_was_built_is_no_alert():
    for world, *_ in (pair(), guarded(0), clustered(2)):
        assert world.run(40).alerts(RULE) == []


@pytest.mark.parametrize(("age", "verdict"), [(1, "clear"), (2, "unknown"), (3, "warning")])
def test_one_late_acknowledgement_is_no_loss(age, verdict):
    world, master, (replica,), _ = guarded()
    host, port = split_address(replica.address)

    def acknowledge_late(_):
        line = f"ip={host},port={port},state=online,offset={master.offset}"
        master.info["slave0"] = f"{line},lag={age}"

    assert world.run(4, acknowledge_late).says(RULE, master) == verdict


@pytest.mark.parametrize("purpose", ["store", "cache"])
def test_a_cache_may_lose_keys_and_must_take_writes(purpose):
    world, master, (replica,), _ = guarded(purpose=purpose)
    master.info["maxmemory"] = 0
    limit_memory(replica, 50 * MB)
    assert bool(world.run(40).firing(RULE)) is (purpose == "store")
    limit_memory(replica, 50 * MB, "noeviction")
    assert "refuse writes" in world.run(40).finding(RULE).summary
