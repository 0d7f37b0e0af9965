"""One incident is one page."""

import random

import pytest

from redismon.facts.observations import FailureKind
from redismon.report.result import Severity
from redismon.rules.registry import RULES
from tests.synthetic import KB, MB, World, group, pair


def the_page(world):
    """It was sent once, or again on becoming critical. Returns it as it was last sent."""
    sent = world.sent
    assert len({page.finding.id for page in sent}) == 1, [p.finding.summary for p in sent]
    return sent[-1]


def assert_resolves_once(world):
    assert not world.run(180).report.pages
    is_open = "".join("x" if report.pages else " " for report in world.reports)
    assert len(is_open.split()) == 1
    labels = {(p.finding.rule, p.finding.node) for r in world.reports for p in r.pages}
    assert len(labels) == 1


def two_hosts():
    """Two masters and two replicas on each."""
    world = World()
    for number in range(4):
        here, there = 1 + number % 2, 2 - number % 2
        master = world.add(address=f"10.0.0.{here}:{7000 + number}", writes=10 * KB)
        world.add(master, f"10.0.0.{there}:{7000 + number}")
    world.watch(*world.servers).run(20)
    return world, [each for each in world.servers if each.address.startswith("10.0.0.1:")]


def test_sentinels_that_are_switched_off():
    world = World()
    world.add(master := world.add(writes=KB))
    sentinels = world.sentinels(master, count=6, quorum=4)
    world.watch(sentinels[0]).run(20)
    for each in sentinels[3:]:
        each.kill()
    page = the_page(world.run(120))
    assert page.severity == "critical"
    assert page.finding.summary.startswith("Sentinel cannot fail over main")
    assert "3 Sentinels of one group do not answer" in page.finding.summary
    for each in sentinels[3:]:
        each.restart()
    assert_resolves_once(world)


def test_a_third_of_a_cluster_dies():
    world = World()
    masters, replicas = world.cluster(45)
    world.watch(masters[-1]).run(30)
    for each in (dead := [*masters[:15], *replicas[10:25]]):
        each.kill()
    world.run(16)
    for each in dead:
        each.failed = True
    world.run(60)
    (page,) = world.sent
    slots = sum(each.slots for each in masters[:15])
    assert page.finding.summary.startswith(f"{slots:,} of the cluster's 16,384 slots are not")
    assert "30 nodes of the cluster failed together" in page.finding.summary


@pytest.mark.parametrize("how", [FailureKind.TIMEOUT, FailureKind.UNREACHABLE])
def test_only_the_monitor_is_cut_off(how):
    world, *servers = group(2)
    for each in servers:
        each.fails = how
    page = the_page(world.run(60))
    assert page.finding.summary.startswith("redismon cannot reach any node")
    assert "promote" not in " ".join(page.finding.advice)
    for each in servers:
        each.fails = None
    assert_resolves_once(world)


@pytest.mark.parametrize("fault", ["cut", "swallowed"])
def test_a_master_is_cut_off_from_its_replicas(fault):
    world, master, *replicas = group(3)
    for each in replicas:
        setattr(each, fault, True)
    page = the_page(world.run(150))
    assert f"{master.address} is cut off from all its replicas" in page.finding.summary
    for each in replicas:
        setattr(each, fault, False)
    assert_resolves_once(world)


def test_a_host_dies_and_comes_back():
    world, dying = two_hosts()
    for each in world.servers:
        each.sync_takes = (5, 70, 5)
    for each in dying:
        each.kill()
    (page,) = world.run(300).sent
    assert "No node on the host 10.0.0.1 answers" in page.finding.summary
    for each in dying:
        each.restart()
        world.run(3)
    assert_resolves_once(world)
    assert world.sent == [page]


def test_an_import_over_a_slow_link():
    world, master, replica = pair()
    replica.bandwidth, master.writes = MB, 3 * MB
    world.run(35)
    master.writes = 10 * KB
    assert_resolves_once(world)
    assert not [each for each in world.sent if "should catch up" in each.finding.summary]


@pytest.mark.parametrize("writes", [0, 10 * KB])
def test_a_master_that_one_replica_still_hears_is_not_dead(writes):
    world, master, cut, _ = group(2, writes)
    master.fails, cut.cut = FailureKind.UNREACHABLE, True
    page = the_page(world.run(90))
    assert page.severity == "warning"
    assert "still in contact with 1 of its 2 replicas" in page.finding.summary
    assert "promote" not in " ".join(page.finding.advice)


def test_one_library_asks_three_seeds_for_the_slot_map():
    world = World()
    masters, _ = world.cluster()
    world.watch(masters[0]).run(20)
    for each in masters:
        each.calls = {"get": (200, 2), "cluster|slots": (500, 200)}
    (page,) = world.run(60).sent
    assert "Clients keep asking 3 nodes for the slot map" in page.finding.summary


def test_a_death_after_the_page_is_a_new_incident():
    world, master, first, second = group(2)
    first.cut = True
    world.run(30)
    second.kill()
    world.run(30)
    master.kill()
    opened = {page.finding.id: page.finding for page in world.run(30).sent}
    assert [(each.rule, each.replica or each.node) for each in opened.values()] == [
        ("link_down", first.address),
        ("node_down", second.address),
        ("node_down", master.address),
    ]


def test_the_last_replica_that_dies_under_a_dead_master_pages():
    world, master, replica = pair()
    master.kill()
    world.run(30)
    replica.kill()
    assert [p.finding.node for p in world.run(30).sent] == [master.address, replica.address]


def test_a_node_that_dies_again_pages_though_its_first_incident_is_open():
    world, (first, *others) = two_hosts()
    for each in (first, *others):
        each.kill()
    world.run(30)
    first.restart()
    world.run(200)
    first.kill()
    old, new = world.run(30).sent
    assert (old.finding.node, old.repeat) == (first.address, 0)
    assert (new.finding.node, new.repeat) == (first.address, 1)


def test_two_replicas_that_die_on_different_hosts_page_apart():
    world, _, first, second, _ = group(3)
    first.kill()
    second.kill()
    assert {p.finding.node for p in world.run(30).sent} == {first.address, second.address}


def test_severity_never_falls():
    world, _, first, second = group(2)
    first.cut = second.cut = True
    world.run(40)
    second.cut = False
    (page,) = world.run(120).report.pages
    assert (page.severity, world.finding("link_down").severity) == ("critical", "warning")


@pytest.mark.parametrize("seed", range(6))
def test_the_labels_do_not_depend_on_the_order_of_answers(seed):
    world, dying = two_hosts()
    world.dice = random.Random(seed)
    for each in dying:
        each.kill()
    assert the_page(world.run(60)).finding.node == "10.0.0.1:7000"


@pytest.mark.parametrize(("limit", "sent"), [("warning", ["warning"]), ("info", [])])
def test_max_severity(limit, sent):
    rule = "persistence_failed"
    rules = {rule: RULES[rule].settings(max_severity=Severity(limit))}
    world, master, _ = pair(settings={"rules": rules})
    master.info["rdb_last_bgsave_status"] = "err"
    assert [page.severity for page in world.run(60).sent] == sent
    assert world.finding(rule).severity == limit
