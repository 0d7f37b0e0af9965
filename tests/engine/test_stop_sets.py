"""Several nodes, a host or a zone in one question to the gate."""

import sys
from itertools import combinations

import pytest

from redismon.engine.failover import needs_another_poll, stop_verdict
from redismon.facts.observations import FailureKind
from redismon.facts.planned import StopQuestion
from tests.synthetic import World, group, pair
from tests.synthetic_groups import (
    about,
    clustered,
    guarded,
    needs_replicas,
    notes,
    refusal,
    verdict,
)


def subsets(servers, most):
    return (each for size in range(1, most + 1) for each in combinations(servers, size))


def test_every_set_of_a_sentinel_group():
    world, master, replicas, guards = guarded(replicas=2)
    for chosen in subsets(world.servers, 6):
        keeps_quorum = len({*chosen} & {*guards}) <= 1
        has_a_master = not {master, *replicas} <= {*chosen}
        found = verdict(world, *chosen)
        assert found.safe is (keeps_quorum and has_a_master), found
        assert found == verdict(world, *reversed(chosen))


@pytest.mark.parametrize("shards", [3, 5])
def test_every_small_set_of_a_cluster(shards):
    world, masters, replicas = clustered(shards)
    for chosen in map(set, subsets(world.servers, 3)):
        has_votes = len(chosen & {*masters}) <= (shards - 1) // 2
        loses_a_shard = any({*shard} <= chosen for shard in zip(masters, replicas, strict=True))
        found = verdict(world, *chosen)
        assert found.safe is (has_votes and not loses_a_shard), found


def test_a_refusal_blames_the_set_and_not_a_healthy_node():
    world, master, replica = pair()
    found = verdict(world, master, replica)
    assert f"for {master.address}: with {replica.address} stopped too" in found.reason
    assert found.remedies == (f"For {master.address}: Stop fewer nodes at a time.",)


def test_replicas_that_the_master_needs_together():
    world, master, *replicas = group(3)
    needs_replicas(master, 2)
    assert verdict(world.run(4), replicas[0]).safe
    assert "would refuse writes" in refusal(world, *replicas[:2])


def test_all_replicas_of_a_master_that_stays():
    world, _, *replicas = group(2)
    assert "no redundancy" in notes(world, *replicas)


def test_a_chain():
    world = World()
    master = world.add()
    end = world.add(middle := world.add(master))
    world.watch(master).run(20)
    assert verdict(world, middle, end).safe
    assert refusal(world, master, middle)


def test_a_preferred_replica_could_be_back_before_the_failover():
    world, master, (preferred, other), _ = guarded(replicas=2)
    preferred.info["slave_priority"] = 10
    assert "could be back before the failover" in refusal(world.run(4), master, preferred)
    assert verdict(world, master, preferred, for_good=True).safe
    assert verdict(world, master, other).safe


def test_two_spellings_are_one_node():
    world, master, _ = pair()
    found = verdict(world, master, master.run_id, "a:6379", spellings={"a:6379": (master.address,)})
    assert (found.safe, found.address) == (True, master.address)


def test_a_name_that_leads_to_two_nodes_is_neither():
    world, *servers = pair()
    spellings = {"a:6379": tuple(each.address for each in servers)}
    assert verdict(world, "a:6379", spellings=spellings).is_unknown


def test_one_unknown_node_refuses_the_set():
    world, _, replica = pair()
    assert "10.9.9.9:6379 is not among" in refusal(world, replica, "10.9.9.9:6379")


def deployment(name, port, master, replica, **settings):
    """A master and its replica, on the hosts with these numbers."""
    world = World()
    world.add(world.add(address=f"10.0.0.{master}:{port}"), f"10.0.0.{replica}:{port + 1}")
    for server in world.servers:
        server.info["run_id"] = f"{name}{server.address}"
    return world.watch(world.servers[0], name=name, **settings).run(10).core


def test_a_host_is_asked_about_in_every_deployment():
    spread, packed = deployment("a", 7000, 1, 2), deployment("b", 7010, 2, 2)
    assert stop_verdict([spread, packed], StopQuestion(hosts=("10.0.0.1",))).safe
    found = stop_verdict([spread, packed], StopQuestion(hosts=("10.0.0.2",)))
    assert not found.safe
    assert found.nodes == ("10.0.0.2:7001", "10.0.0.2:7010", "10.0.0.2:7011")


@pytest.mark.parametrize("place", [{"hosts": ("10.0.0.9",)}, {"zones": ("nowhere",)}])
def test_a_place_without_nodes_is_not_safe(place):
    world, _, replica = pair()
    assert "no node was found" in refusal(world, **place)
    assert "no node was found" in refusal(world, replica, **place)


def test_a_deployment_that_was_never_read_may_have_nodes_anywhere():
    world = World()
    unread = world.add(address="10.0.5.5:6379", fails=FailureKind.AUTH)
    cores = [deployment("a", 7000, 1, 2), world.watch(unread).run(4).core]
    assert "no node of test has been read" in stop_verdict(cores, about(hosts=("10.0.0.2",))).reason
    assert stop_verdict(cores, about("10.0.0.2:7001")).safe


def test_a_server_is_judged_also_where_it_has_another_address():
    world, _, replica = pair()
    elsewhere = World()
    same = elsewhere.add(address="10.0.7.7:6379", info={"run_id": replica.run_id})
    cores = [world.core, elsewhere.watch(same, name="other").run(4).core]
    found = stop_verdict(cores, about(replica))
    assert (found.safe, found.address) == (False, replica.address)


@pytest.mark.parametrize(
    ("zones", "is_safe"),
    [("abc", True), ("aab", True), ("aaa", False), ("ab?", True), ("a??", False), ("aA?", False)],
)
def test_a_zone(zones, is_safe):
    world, *servers = group(2)
    for server, zone in zip(servers, zones, strict=True):
        server.info["availability_zone"] = zone.strip("?")
    found = verdict(world.run(4), zones=("a",))
    assert found.safe is is_safe
    assert ("is not known" in " ".join((*found.reasons, *found.notes))) is ("?" in zones)


def calls_of(work, *arguments):
    calls = []
    sys.setprofile(lambda frame, event, argument: calls.append(event))
    try:
        work(*arguments)
    finally:
        sys.setprofile(None)
    return len(calls)


def test_the_work_for_a_host_grows_no_faster_than_its_nodes():
    def work(shards):
        world, masters, replicas = clustered(shards)
        question = about(*masters, *replicas)
        steps = (stop_verdict, needs_another_poll)
        return sum(calls_of(each, [world.core], question) for each in steps)

    assert work(32) < 4.4 * work(8)
