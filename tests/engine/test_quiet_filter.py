"""A deployment in which nothing happens is evaluated less often, and pages no later for it."""

from collections import Counter

import pytest
from msgspec.structs import replace

from redismon.engine.quiet_filter import HEARTBEAT, LEAD_IN
from redismon.facts.clients import Certificate
from redismon.facts.commands import ACL_LIST, HELLO_LISTENERS
from redismon.facts.observations import FailureKind
from redismon.parse.info import parse_info
from tests.synthetic import INTERVAL, KB, MB, World
from tests.synthetic_replies import answer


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
def test_the_rules_run_once_in_each_heartbeat(writes):
    world, *_ = quiet_pair(writes=writes)
    assert evaluations(world, 180) == 180 / HEARTBEAT


def test_short_saves_and_questions_with_the_same_answer_are_no_news():
    world, master, _ = quiet_pair()
    master.calls["publish"], master.info["pubsub_channels"] = (1, 1), 1
    asked, scrape = Counter(), world.scrape
    world.run(120).scrape = lambda poll: asked.update(poll.commands) or scrape(poll)
    before = len(world.reports)
    world.run(1200, lambda second: second % 45 or master.bgsave(3))
    assert len(world.reports) - before == 1200 / HEARTBEAT
    assert (asked[HELLO_LISTENERS], asked[ACL_LIST]) == (20, 4)


def test_every_round_is_evaluated_while_anything_is_wrong():
    world, master, _ = quiet_pair()
    master.fails = FailureKind.REFUSED
    assert world.run(40).paged == ["node_down"]
    assert evaluations(world, 20) == 20 / INTERVAL
    master.fails = None
    assert evaluations(world.run(200), 120) == 120 / HEARTBEAT


def test_news_brings_the_rounds_that_led_up_to_it():
    world, master, _ = quiet_pair(seconds=120)
    master.kill()
    times = [report.evaluated_at for report in world.run(INTERVAL).reports]
    lead_in = [round(world.now - time) for time in times if world.now - time <= LEAD_IN]
    assert lead_in == list(range(int(LEAD_IN), -1, -INTERVAL))


def test_time_that_was_only_screened_counts_as_watched():
    world, *_ = quiet_pair(seconds=400)
    assert world.core.memory.tracked.unwatched.gaps == ()


def test_the_report_gets_the_figures_of_the_latest_poll():
    world, master, replica = quiet_pair(seconds=100)
    master.writes, master.calls["get"] = 300 * KB, (1000, 2)
    master.keys = replica.keys = 100_500
    assert evaluations(world, 14) == 0
    report = world.quiet_filter.up_to_date(world.report)
    node = report.nodes[0]
    latest = parse_info(answer(master, "INFO"), world.now).info
    assert node.keys == 100_500
    assert node.info.total_commands_processed == pytest.approx(
        latest.total_commands_processed, abs=5
    )
    assert node.write_bytes_per_second == pytest.approx(300 * KB, rel=0.01)
    assert node.ops_per_second == pytest.approx(1000, rel=0.01)
    assert (report.links[0].lag_bytes, report.links[0].lag_seconds) == (0, 0)


def test_a_certificate_is_reported_in_the_round_in_which_it_comes_near_its_end():
    world, *_ = quiet_pair()
    left, scrape = 14 * 86400 + 101, world.scrape
    certificate = Certificate(world.now + left, world.now, left)
    world.scrape = lambda poll: replace(scrape(poll), certificate=certificate)
    world.run(INTERVAL).scrape = scrape
    assert not world.run(98).paged
    assert set(world.run(INTERVAL).paged) == {"certificate_expiring"}


FAULTS = {
    "a dead master": lambda master, replica: master.kill(),
    "a dead replica": lambda master, replica: replica.kill(),
    "a refused login": lambda master, replica: setattr(master, "fails", FailureKind.AUTH),
    "a cut link": lambda master, replica: setattr(replica, "cut", True),
    "a slow link": lambda master, replica: setattr(replica, "bandwidth", 10 * KB),
    "a silent link": lambda master, replica: setattr(replica, "bandwidth", 0),
    "a master that restarts empty": lambda master, replica: master.start_empty(),
}


@pytest.mark.parametrize("quiet_for", [40, 62, 84, 86, 88, 150])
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


def test_staggered_deployments_are_evaluated_in_different_rounds():
    def evaluated_at(share):
        world, *_ = quiet_pair()
        world.quiet_filter.stagger(share)
        return {report.evaluated_at for report in world.run(240).reports[-3:]}

    assert not evaluated_at(0.0) & evaluated_at(0.2)
