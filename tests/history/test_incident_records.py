"""What is kept of an incident."""

from redismon.engine.core import Core
from redismon.engine.pages import RECOVERING
from redismon.facts.events import Event, EventKind
from redismon.facts.planned import Window
from redismon.service.history import keeping, series
from redismon.storage.state import freeze, thaw
from tests import reports
from tests.history.stage import Stage, opened, slow_link
from tests.reports import MASTER, NOW, REPLICA
from tests.synthetic import INTERVAL, KB, MB, World, pair


def kinds(story):
    return [moment["kind"] for moment in story["timeline"]]


def test_a_slow_link_keeps_its_summary_advice_and_figures_after_it_ends(stage):
    world, master, replica = slow_link(stage)
    during = stage.story()
    assert during["ended_at"] is None
    assert during["present"]["advice"] == list(world.report.pages[0].finding.advice)
    replica.bandwidth = 10 * MB
    world.run(200)
    story = stage.story()
    assert (story["ending"], story["present"], story["losses"]) == ("resolved", None, [])
    assert "are piling up" in during["summary"]
    assert story["summary"] == (
        f"At the time: Writes for {replica.address} are piling up on {master.address}: "
        "it is 90 MB (90 s) behind. The fault lasted 104 s."
    )
    assert story["advice"][0] == during["advice"][0]
    assert {f["rule"] for f in story["findings"]} == {"output_buffer_growth", "replica_lag"}
    assert (kinds(story)[0], kinds(story)[-1]) == ("finding_started", "incident_ended")
    [link] = story["links"]
    assert (link["upstream"], link["replica"]) == (master.address, replica.address)
    assert link["times"][0] < world.sent[0].finding.started_at - 30
    assert link["lag_seconds"][0] < 2 < 80 < max(link["lag_seconds"])
    assert [each.id for each in stage.history.recent()] == [story["id"]]


def test_the_words_of_recovery_do_not_replace_the_summary(stage):
    stage.note(report := opened("a", summary="It is down."))
    head = reports.replace(report.pages[0].finding, summary=RECOVERING)
    stage.note(reports.deployment(pages=(reports.Page(head, head.severity),), evaluated_at=NOW + 9))
    assert stage.story()["present"]["summary"] == RECOVERING
    stage.note(reports.deployment(evaluated_at=NOW + 20))
    assert [each["summary"] for each in stage.listed()] == [
        "At the time: It is down. The fault lasted 9 s."
    ]
    assert stage.story()["findings"][0]["ended_at"] == "2026-01-31T03:07:09Z"


def test_only_the_evidence_that_its_rule_calls_momentary_is_dropped(stage):
    stage.play("a", evidence={"left": 9, "done_in_seconds": 5}, momentary=("left",))
    assert stage.story("a")["findings"][0]["evidence"] == {"done_in_seconds": 5}


def test_a_forecast_is_shown_but_not_kept(stage):
    world, _, _ = slow_link(stage)
    assert "disconnect_in_seconds" in world.finding("output_buffer_growth").evidence
    kept = {each["rule"]: each["evidence"] for each in stage.story()["findings"]}
    assert {"lag_bytes", "disconnect_in_seconds"} & {*kept["output_buffer_growth"]} == {"lag_bytes"}


def test_a_failover_shows_what_was_lost_and_the_lag_before_it(stage):
    world = World()
    successor = world.add(old := world.add(writes=100 * KB))
    stage.follow(world).watch(old, successor).run(30)
    successor.bandwidth = 10 * KB
    world.run(6)
    old.kill()
    world.run(20)
    successor.promote()
    world.run(40)
    stories = {each["rule"]: stage.story(each["id"]) for each in stage.listed()}
    loss = world.finding("writes_lost")
    for story in (stories["node_down"], stories["writes_lost"]):
        assert [each["evidence"] for each in story["losses"]] == [loss.evidence]
        assert "promoted" in kinds(story)
        assert max(filter(None, story["links"][0]["lag_seconds"])) > 2


def test_an_incident_that_maintenance_takes_over_says_so(stage):
    world, _, replica = pair()
    replica.kill()
    stage.follow(world).run(60)
    world.step([Window("w", None, "new disk", world.now, world.now + 600)])
    story = stage.story()
    assert story["ending"] == "maintenance"
    assert kinds(story)[-2:] == ["maintenance_started", "incident_ended"]


def test_a_removed_deployment_ends_its_incidents(stage):
    stage.note(opened("a"))
    stage.call(stage.history.retain, [])
    assert stage.story("a")["ending"] == "removed"


def test_an_incident_goes_on_through_a_restart(path):
    with Stage(path) as stage:
        world, _, replica = slow_link(stage)
        before = stage.story()
    world.core = Core(world.core.deployment, INTERVAL, memory=thaw(freeze(world.core.memory)))
    with Stage(path, first=[world.report]) as stage:
        replica.bandwidth = 10 * MB
        stage.follow(world).run(200)
        stage.wait_stored(before["id"])
        [story] = [stage.story(each["id"]) for each in stage.listed()]
    assert story["ending"] == "resolved"
    assert "it is 90 MB (90 s) behind" in story["summary"]
    assert story["advice"][0] == before["advice"][0]
    assert story["timeline"][: len(before["timeline"])] == before["timeline"]
    assert kinds(story).count("incident_opened") == 1
    assert story["links"][0]["times"][0] == before["links"][0]["times"][0]


def test_an_incident_that_saved_state_lacks_is_closed_when_it_was_last_seen(path):
    with Stage(path) as stage:
        stage.note(report := opened("a"))
        stage.note(reports.replace(report, evaluated_at=NOW + 5))
    with Stage(path) as stage:
        stage.wait_stored("a")
        story = stage.story("a")
    assert (story["ending"], story["seconds"]) == ("unwatched", 5)


def test_a_long_and_noisy_incident_stays_bounded_and_keeps_its_peak(stage):
    for step in range(1200):
        link = reports.link(lag_seconds=999.0 if step == 77 else 1.0)
        report = opened("a", replica=REPLICA, links=[link], advice=("x" * step,))
        event = Event(EventKind.PARTIAL_SYNC, NOW + step, MASTER, REPLICA)
        stage.note(reports.replace(report, evaluated_at=NOW + step), [event])
    story = stage.story()
    assert story["shortened"]
    assert kinds(story).count("partial_sync") == keeping.MOST_EVENTS
    assert len(story["advice"]) == keeping.MOST_ADVICE
    assert [len(story["advice"][end]["advice"][0]) for end in (0, -1)] == [0, 1199]
    lags = story["links"][0]["lag_seconds"]
    assert len(lags) <= series.MOST_POINTS
    assert max(filter(None, lags)) == 999


def test_advice_whose_figures_move_is_kept_once(stage):
    for words in ("Wait for 50 s.", "Wait for 2.5 min.", "Give up."):
        stage.note(opened("a", advice=(words,)))
    assert [a["advice"] for a in stage.story()["advice"]] == [["Wait for 50 s."], ["Give up."]]


def test_every_event_of_a_large_step_is_stored_once(stage):
    world = World()
    masters, replicas = world.cluster(60)
    stage.follow(world).watch(masters[0]).run(10)
    for replica in replicas:
        replica.restart()
    world.run(20)

    def restarts(events):
        return sorted(event["node"] for event in events if event["kind"] == "restarted")

    stage.play("last")
    stage.wait_stored("last")
    expected = sorted(replica.address for replica in replicas)
    assert restarts(stage.get("/api/v1/events?limit=1000")[1]["events"]) == expected
    assert sorted(e.node for e in world.report.events if e.kind == "restarted") == expected


def test_the_list_does_not_say_that_writes_can_be_saved_after_a_restart_of_the_daemon(path):
    world = World()
    world.add(master := world.add(writes=0, sync_takes=(10, 1, 1)))
    with Stage(path) as stage:
        stage.follow(world).watch(master).run(30)
        master.start_empty()
        world.run(6)
    del world.step
    with Stage(path, first=[world.report]) as stage:
        stage.follow(world).run(30)
        stage.play("last")
        stage.wait_stored("last")
        (listed,) = (each for each in stage.listed() if each["rule"] == "writes_lost")
    assert "still has them" not in listed["summary"]


def test_the_story_does_not_say_that_writes_can_be_saved_once_they_are_gone(stage):
    world = World()
    world.add(master := world.add(writes=0, sync_takes=(10, 1, 1)))
    stage.follow(world).watch(master).run(30)
    master.start_empty()
    for seconds, can_be_saved in ((6, True), (30, False), (700, False)):
        world.run(seconds)
        (listed,) = (each for each in stage.listed() if each["rule"] == "writes_lost")
        story = stage.story(listed["id"])
        (loss,) = story["losses"]
        texts = listed["summary"], story["cause"], loss["summary"]
        assert {"still has them" in text for text in texts} == {can_be_saved}
        assert loss["evidence"]["recoverable"] is can_be_saved
