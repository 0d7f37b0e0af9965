"""A finding whose rule no longer sees the problem says so, in every output."""

from msgspec.structs import replace

from redismon.facts.observations import FailureKind
from redismon.notify.notification import Notification
from redismon.output.headline import headline_of
from redismon.output.json_report import render_json, report_document
from redismon.output.metrics import ReportCollector
from redismon.output.screen import Screen
from redismon.output.trends import Trends
from redismon.output.watch_text import frame
from redismon.output.wording import describe_failover
from redismon.report.result import Report
from tests.reports import FixedMonitor
from tests.storage.test_downtime import start_again
from tests.synthetic import KB, MB, World, pair
from tests.web.pages import boxes, headline, rendered, text_of

COUNTDOWN = "will be disconnected"


def outputs(world):
    report = Report((world.report,))
    watched = frame(Screen(width=400), 200, report, Trends(), now=world.now)
    sent = [Notification.of(page, {}).annotations() for page in world.report.pages]
    return {
        "status page": text_of(rendered(world)),
        "json": render_json(report),
        "watch": "\n".join(watched),
        "notification": str(sent),
    }


def filling_buffer():
    world, master, replica = pair(writes=1 * MB)
    replica.bandwidth = 100 * KB
    world.run(40)
    assert all(COUNTDOWN in text for text in outputs(world).values())
    return world, master, replica


def until(world, rule, standing):
    for _ in range(200):
        if world.run(1).finding(rule).standing == standing:
            return world.finding(rule)
    raise AssertionError(f"{rule} never became {standing}")


def test_a_fault_that_has_ended_is_held_without_its_figures_and_is_current_when_it_returns():
    world, _, replica = pair()
    replica.kill()
    world.run(30)
    before = Notification.of(world.report.pages[0], {})
    replica.restart()
    held = until(world, "node_down", "held")
    assert (held.state, held.advice) == ("firing", ())
    assert not any(isinstance(value, int | float) for value in held.evidence.values())
    assert world.now - 5 < held.seen_at < world.now
    for name, text in outputs(world).items():
        assert "only held" in text, name
    assert headline(rendered(world)).startswith("RECOVERING")
    assert boxes(rendered(world))[replica.address][0] == "ok"
    report = Report((world.report,))
    assert report_document(report)["findings"][0]["standing"] == "held"
    assert b'standing="held"' in b"".join(ReportCollector(FixedMonitor(report)).pieces())

    ended = replace(Notification.of(world.report.pages[0], {}, before), ending="resolved")
    said = ended.annotations()["summary"]
    assert said.startswith("The fault has ended. The last report was: ")
    assert replica.address in said

    replica.kill()
    assert until(world, "node_down", "current").advice


def test_a_restored_finding_has_no_countdown_until_a_poll_confirms_it():
    world, _, _ = filling_buffer()
    seen_at = world.report.evaluated_at
    start_again(world, 0)
    finding = world.finding("output_buffer_growth")
    assert (finding.standing, finding.seen_at) == ("unconfirmed", seen_at)
    for name, text in outputs(world).items():
        assert "Not confirmed" in text, name
        assert (COUNTDOWN in text, 'disconnect_in_seconds": 1' in text) == (False, False), name
    assert COUNTDOWN in until(world, "output_buffer_growth", "current").summary


def test_a_countdown_stops_when_its_master_dies():
    world, master, _ = filling_buffer()
    master.kill()
    for _ in range(20):
        for name, text in outputs(world.run(2)).items():
            assert (COUNTDOWN in text, "dropped in" in text) == (False, False), name


def test_an_unconfirmed_critical_finding_keeps_the_headline_red():
    world, _, replica = pair()
    replica.cut = True
    start_again(world.run(60), 0)
    assert world.finding("link_down").standing == "unconfirmed"
    assert "The report at that time was" in world.finding("link_down").summary
    assert headline_of(Report((world.report,))).word == "CRITICAL"


def test_nothing_says_if_it_died_now_about_a_dead_master():
    world = World()
    master = world.add()
    world.add(master)
    sentinels = world.sentinels(master)
    world.watch(master, *sentinels).run(20)
    for each in sentinels[1:]:
        each.kill()
    assert "died now" in world.run(60).finding("failover_blocked").summary
    master.kill()
    for _ in range(10):
        world.run(2)
        assert [name for name, text in outputs(world).items() if "died now" in text] == []
    said = describe_failover(world.report.failovers[0])
    assert said.startswith(
        f"{master.address} does not answer. If it stays away, Sentinel would not"
    )


def test_a_stopped_replica_is_not_named_as_the_one_to_promote():
    world, master, replica = pair()
    replica.kill()
    (prediction,) = world.run(30).report.failovers
    assert (prediction.replica, prediction.is_ready) == (None, False)
    assert describe_failover(prediction).startswith(
        f"If {master.address} died now, no replica could take over: {replica.address} has stopped"
    )


def test_only_the_countdown_is_left_out_of_a_later_account():
    world, master, replica = filling_buffer()
    [page] = world.report.pages
    account = Notification.of(page, {}).account
    assert account.startswith(f"Writes for {replica.address} are piling up on {master.address}")
    assert (account.endswith(" behind."), COUNTDOWN in page.finding.summary) == (True, True)


def test_the_resolution_of_an_unconfirmed_alert_gives_the_last_real_report():
    world, _, replica = pair()
    replica.kill()
    before = Notification.of(world.run(30).report.pages[0], {})
    replica.fails = FailureKind.AUTH
    replica.restart()
    until(world, "node_down", "unconfirmed")
    page = next(each for each in world.report.pages if each.finding.rule == "node_down")
    said = replace(Notification.of(page, {}, before), ending="resolved").annotations()["summary"]
    assert said == f"The alert has ended. The last report was: {before.page.finding.summary}"
