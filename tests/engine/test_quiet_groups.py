"""Clusters and Sentinel groups can be quiet too, and their views are then screened."""

import pytest

from redismon.engine.quiet_filter import HEARTBEAT
from tests.synthetic import INTERVAL, KB, World


def quiet_cluster(skips_quiet_rounds, seconds=60, shards=3):
    world = World()
    world.skips_quiet_rounds = skips_quiet_rounds
    masters, replicas = world.cluster(shards, writes=10 * KB)
    return world.watch(masters[0]).run(seconds), masters, replicas


def quiet_sentinels(skips_quiet_rounds, seconds=60):
    world = World()
    world.skips_quiet_rounds = skips_quiet_rounds
    master = world.add(writes=10 * KB)
    replicas = [world.add(master) for _ in range(2)]
    sentinels = world.sentinels(master)
    return world.watch(sentinels[0]).run(seconds), sentinels, replicas


@pytest.mark.parametrize("quiet", [quiet_cluster, quiet_sentinels])
def test_the_rules_run_once_in_each_heartbeat(quiet):
    world, *_ = quiet(True, 40)
    before = len(world.reports)
    assert len(world.run(120).reports) - before == 120 / HEARTBEAT


def test_the_members_of_a_cluster_go_on_taking_turns():
    world, *_ = quiet_cluster(True, 200, shards=15)
    (cluster,) = world.core.snapshot.clusters
    ages = [world.core.snapshot.now - opinion.time for opinion in cluster.opinions.values()]
    assert len(ages) == 30
    assert max(ages) <= 15 * INTERVAL


def set_on(*servers, **traits):
    for server in servers:
        vars(server).update(traits)


def lose_sight_of_each_other(sentinels, replicas):
    set_on(*sentinels, sees=lambda server: server not in sentinels)


FAULTS = {
    "slots without a master": (quiet_cluster, lambda masters, _: set_on(masters[2], slots=9)),
    "a member marked as failed": (
        quiet_cluster,
        lambda masters, _: set_on(masters[1], failed=True),
    ),
    "a dead member": (quiet_cluster, lambda _, replicas: replicas[1].kill()),
    "a half-moved slot": (quiet_cluster, lambda masters, _: set_on(masters[1], migrating=(7,))),
    "a flood of CLUSTER SLOTS": (
        quiet_cluster,
        lambda masters, _: masters[1].calls.update({"cluster|slots": (3000, 35)}),
    ),
    "Sentinels that are apart": (quiet_sentinels, lose_sight_of_each_other),
    "a dead Sentinel": (quiet_sentinels, lambda sentinels, _: sentinels[1].kill()),
    "a dead master": (quiet_sentinels, lambda sentinels, _: sentinels[0].monitors.kill()),
}


@pytest.mark.parametrize("quiet_for", [40, 86, 130])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_pages_as_soon_as_without_the_filter(fault, quiet_for):
    quiet, inflict = FAULTS[fault]

    def pages(skips_quiet_rounds):
        world, *servers = quiet(skips_quiet_rounds, quiet_for)
        inflict(*servers)
        reports = reversed(world.run(100).reports)
        return {(p.finding.rule, p.severity): r.evaluated_at for r in reports for p in r.pages}

    assert pages(True) == pages(False) != {}


@pytest.mark.parametrize("quiet_for", [86, 88])
@pytest.mark.parametrize("number", range(3))
def test_what_one_sentinel_sees_is_evaluated_at_most_one_interval_later(number, quiet_for):
    world, sentinels, _ = quiet_sentinels(True, quiet_for)
    sentinels[number].sees = lambda server: server not in sentinels
    assert world.quiet_filter.is_quiet
    [group] = world.run(2 * INTERVAL).core.snapshot.sentinels
    [views] = group.views.values()
    [view] = [each for each in views if each.observer == sentinels[number].address]
    assert [peer.is_down for peer in view.peers] == [True, True]


def test_the_core_is_given_one_poll_of_each_sentinel_in_a_heartbeat():
    world, sentinels, _ = quiet_sentinels(True, 100)
    before = world.core.snapshot.nodes[sentinels[0].address].polls
    assert world.run(120).core.snapshot.nodes[sentinels[0].address].polls - before == 2
