"""A deployment in which nothing happens is evaluated less often, and pages no later for it."""

import pytest
from msgspec.structs import replace

from redismon.engine.quiet_filter import LONGEST
from redismon.facts.observations import FailureKind, Waiting
from tests.synthetic import INTERVAL, KB, MB, World


def quiet_pair(skips_quiet_rounds=True, writes=100 * KB, seconds=40):
    world = World()
    world.skips_quiet_rounds = skips_quiet_rounds
    master = world.add(writes=writes)
    replica = world.add(master)
    return world.watch(master).run(seconds), master, replica


def evaluations(world, seconds):
    before = len(world.reports)
    return len(world.run(seconds).reports) - before


@pytest.mark.parametrize("writes", [0, 100 * KB, 20 * MB])
def test_the_rules_run_every_ten_seconds(writes):
    world, *_ = quiet_pair(writes=writes)
    assert evaluations(world, 60) == 60 / LONGEST


def test_a_lasting_outage_is_quiet_too_and_its_end_is_seen_at_once():
    world, master, _ = quiet_pair()
    master.fails = FailureKind.REFUSED
    assert world.run(40).paged == ["node_down"]
    assert evaluations(world, 20) == 2
    master.fails = None
    assert [node.up for node in world.run(INTERVAL).report.nodes] == [True, True]


FAULTS = {
    "a dead master": lambda master, replica: master.kill(),
    "a dead replica": lambda master, replica: replica.kill(),
    "a refused login": lambda master, replica: setattr(master, "fails", FailureKind.AUTH),
    "a cut link": lambda master, replica: setattr(replica, "cut", True),
    "a slow link": lambda master, replica: setattr(replica, "bandwidth", 10 * KB),
    "a silent link": lambda master, replica: setattr(replica, "bandwidth", 0),
    "a master that restarts empty": lambda master, replica: master.start_empty(),
}


@pytest.mark.parametrize("quiet_for", range(40, 50, INTERVAL))
@pytest.mark.parametrize("writes", [0, MB])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_pages_as_soon_as_without_the_filter(fault, writes, quiet_for):
    def pages(skips_quiet_rounds):
        world, master, replica = quiet_pair(skips_quiet_rounds, writes, quiet_for)
        FAULTS[fault](master, replica)
        reports = reversed(world.run(60).reports)
        return {(p.finding.rule, p.severity): r.evaluated_at for r in reports for p in r.pages}

    plain = pages(False)
    assert pages(True) == plain
    assert plain or (fault, writes) == ("a slow link", 0)


@pytest.mark.parametrize("quiet_for", [40, 42])
@pytest.mark.parametrize("fault", FAULTS)
def test_under_load_the_same_pages_come_at_most_one_poll_later(fault, quiet_for):
    def pages(is_loaded):
        world, master, replica = quiet_pair(is_loaded, MB, quiet_for)
        world.is_loaded = is_loaded
        FAULTS[fault](master, replica)
        reports = reversed(world.run(60).reports)
        return {(p.finding.rule, p.severity): r.evaluated_at for r in reports for p in r.pages}

    plain, loaded = pages(False), pages(True)
    assert loaded.keys() == plain.keys() != set()
    assert all(0 <= loaded[page] - plain[page] <= INTERVAL for page in plain)


def test_under_load_a_pending_alert_needs_fewer_evaluations():
    def while_pending(is_loaded):
        world, master, _ = quiet_pair()
        world.is_loaded = is_loaded
        master.kill()
        return evaluations(world.run(4), 8)

    assert (while_pending(False), while_pending(True)) == (4, 2)


def test_when_evaluation_is_behind_only_rounds_without_news_are_left_out():
    world, master, _ = quiet_pair()
    world.is_loaded = world.is_behind = True
    master.kill()
    assert [node.up for node in world.run(INTERVAL).report.nodes] == [False, True]
    assert evaluations(world.run(2), 6) == 1


@pytest.mark.parametrize(("is_loaded", "expected"), [(False, 10), (True, 6)])
def test_under_load_a_link_that_stays_silent_needs_fewer_evaluations(is_loaded, expected):
    world, _, replica = quiet_pair()
    world.is_loaded, replica.swallowed = is_loaded, True
    assert evaluations(world.run(20), 20) == expected
    assert world.paged


@pytest.mark.parametrize(("is_loaded", "is_news"), [(False, [True]), (True, [False, True])])
def test_under_load_an_unanswered_poll_is_news_in_its_second_round(is_loaded, is_news):
    world, master, _ = quiet_pair()
    world.is_loaded = is_loaded
    quiet_filter, waiting = world.run(20).quiet_filter, Waiting(master.address, world.now)
    assert [waiting in list(quiet_filter.observe(waiting)) for _ in is_news] == is_news


def test_staggered_deployments_are_evaluated_in_different_rounds():
    def evaluated_at(share):
        world, *_ = quiet_pair()
        world.quiet_filter.stagger(share)
        return {report.evaluated_at for report in world.run(60).reports[-3:]}

    assert not evaluated_at(0.0) & evaluated_at(0.2)


@pytest.mark.parametrize(("is_loaded", "is_news"), [(False, True), (True, False)])
def test_a_slow_reply_is_news_unless_the_daemon_itself_is_slow(is_loaded, is_news):
    world, *_ = quiet_pair()
    world.is_loaded = is_loaded
    quiet_filter = world.run(20).quiet_filter
    observe = quiet_filter.observe
    quiet_filter.observe = lambda scrape: observe(replace(scrape, started=scrape.finished - 0.5))
    assert (evaluations(world, 20) > 2) is is_news
