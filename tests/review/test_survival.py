"""The loss of a host or a zone."""

from itertools import product

import pytest

from redismon.engine.failover import stop_verdict
from redismon.facts.observations import FailureKind
from redismon.facts.planned import StopQuestion
from redismon.rules.review import survival
from redismon.service.review import placements_of
from tests.synthetic import GB, World

THREE_ZONES = {f"z{n}": [f"10.0.{n}.0/24"] for n in (1, 2, 3)}


def answer(steps):
    try:
        while True:
            next(steps)
    except StopIteration as end:
        return end.value


def guarded(hosts, machines=None, **settings):
    """Those of the master, its replica and any Sentinels. By default, a host is a machine."""
    world = World()
    addresses = [f"10.0.{host}:{6379 + number}" for number, host in enumerate(hosts)]
    master = world.add(address=addresses[0], writes=10_000)
    world.add(master, addresses[1])
    sentinels = [world.add(address=each, monitors=master, quorum=2) for each in addresses[2:]]
    named = zip(addresses, hosts if machines is None else machines, strict=False)
    listed = {address: f"10.0.{name}" for address, name in named if name}
    return world.watch(master, *sentinels, target_machines=listed, **settings).run(32)


def of_hosts(world):
    return answer(survival.of_any_host(world.core.snapshot, placements_of(world.core)))


def of_zones(world):
    return answer(survival.of_any_zone(world.core.snapshot))


def test_three_hosts_with_a_sentinel_each_survive():
    found = of_hosts(guarded(["1.1", "1.2", "1.1", "1.2", "1.3"]))
    assert (found.survives, found.needs_operator, found.reasons) == (True, False, ())


def test_two_sentinels_beside_the_master_leave_no_quorum():
    found = of_hosts(guarded(["1.1", "1.2", "1.1", "1.1", "1.2"]))
    assert (found.survives, found.loses_data, found.place) == (False, False, "10.0.1.1")
    assert "Sentinel" in found.reasons[0]


def test_a_replica_beside_its_master_is_lost_with_it():
    found = of_hosts(guarded(["1.1", "1.1", "1.2", "1.3", "1.4"]))
    assert (found.survives, found.loses_data, found.place) == (False, True, "10.0.1.1")


def test_a_plain_pair_needs_an_operator():
    found = of_hosts(guarded(["1.1", "1.2"]))
    assert (found.survives, found.needs_operator) == (True, True)


def test_a_replica_that_cannot_be_read_makes_it_unknown():
    world = guarded(["1.1", "1.2"])
    world.servers[1].fails = FailureKind.AUTH
    assert of_hosts(world.run(10)).survives is None


@pytest.mark.parametrize(
    ("hosts", "survives"),
    [
        (["1.1", "2.1", "1.2", "2.2", "3.1"], True),
        (["1.1", "1.2", "1.3", "2.2", "3.1"], False),
        (["1.1", "2.1", "1.2", "2.2", "9.1"], None),  # it may be beside another Sentinel
        (["1.1", "1.2", "1.3", "2.2", "9.1"], False),
        (["9.1", "9.2", "9.3", "9.4", "9.5"], None),
    ],
)
def test_zones(hosts, survives):
    world = guarded(hosts, zones=THREE_ZONES)
    assert (of_hosts(world).survives, of_zones(world).survives) == (True, survives)


def test_two_of_three_cluster_masters_on_one_host_leave_no_majority():
    world = World()
    masters, _ = world.cluster()
    listed = {each.address: each.address for each in world.servers}
    assert of_hosts(world.watch(masters[0], target_machines=listed).run(32)).survives
    world = World()
    masters = [
        world.add(address=address, member=True, slots=slots)
        for address, slots in (("10.1.0.1:1", 5462), ("10.1.0.1:2", 5461), ("10.1.0.2:1", 5461))
    ]
    for master in masters:
        world.add(master, member=True)
    found = of_hosts(world.watch(masters[0]).run(32))
    assert (found.survives, found.place) == (False, "10.1.0.1")


def test_it_agrees_with_the_gate_on_every_placement():
    answers = set()
    for others in product(["1.1", "1.2", "1.3"], repeat=4):
        world = guarded(["1.1", *others])
        questions = (
            StopQuestion(hosts=(f"10.0.{host}",), for_good=True) for host in {"1.1", *others}
        )
        is_safe = all(stop_verdict([world.core], each).safe for each in questions)
        assert of_hosts(world).survives is is_safe, others
        answers.add(is_safe)
    assert answers == {True, False}


PODS = ["1.1", "1.2", "1.3", "1.4", "1.5"]


@pytest.mark.parametrize(
    ("pods", "machines", "survives"),
    [
        (PODS, "ababc", True),
        (PODS, "aabcd", False),
        (PODS, "abaac", False),  # two Sentinels are beside the master
        (PODS, "", None),
        (PODS, "ab", None),
        (PODS, "abab", None),
        (["1.1", "1.2", "1.1", "1.2", "1.3"], ["a", "b", None, None, "c"], True),
        (["1.1", "1.1"], "ab", True),  # two tunnels
    ],
)
def test_pods_count_as_the_machines_that_they_are_on(pods, machines, survives):
    found = of_hosts(guarded(pods, machines))
    assert (found.survives, found.survives_if_apart) == (survives, survives is None)


def test_no_placement_that_the_labels_allow_contradicts_a_yes():
    truth = {
        each: of_hosts(guarded(PODS, ("a", *each))).survives for each in product("abc", repeat=4)
    }
    for labels in product([None, "b"], [None, "a"], [None, "b"], [None, "c"]):
        allowed = product(*(label or "abc" for label in labels))
        is_sure = all(truth[each] for each in allowed)
        assert bool(of_hosts(guarded(PODS, ("a", *labels))).survives) is is_sure, labels


def test_other_zones_or_other_memory_show_other_machines():
    assert of_hosts(guarded(["1.1", "2.1"], "", zones=THREE_ZONES)).survives
    world = guarded(["1.1", "1.2"], "", zones=THREE_ZONES)
    assert (of_hosts(world).survives, of_hosts(world).needs_operator) == (None, True)
    world.servers[1].info["total_system_memory"] = 64 * GB
    assert of_hosts(world.run(10)).survives
