"""A post-mortem tells one story, and only what was seen."""

import re

import pytest
from msgspec.structs import replace

from redismon.engine.core import Core
from redismon.facts.failovers import Failover, WriteOutage
from redismon.facts.observations import FailureKind
from redismon.notify.board import Board
from redismon.notify.notification import Notification
from redismon.report.result import LostWrites
from redismon.storage.state import freeze, thaw
from tests import reports
from tests.history.stage import Stage, opened
from tests.synthetic import INTERVAL, KB, MB, World, group, pair


def stories(stage):
    return {each["rule"]: stage.story(each["id"]) for each in stage.listed()}


def kinds(story):
    return [moment["kind"] for moment in story["timeline"]]


def lose_writes(stage):
    """The link lags, the master dies for 20 s, and it returns 30 s after the promotion."""
    world = World()
    new = world.add(old := world.add(writes=MB))
    bystander = world.add(old)
    stage.follow(world).watch(old, new).run(30)
    bystander.info["rdb_last_bgsave_status"] = "err"
    world.run(60)
    old.config["repl-timeout"], old.calls["config|set"] = "90", (1, 1)
    new.bandwidth = 100 * KB
    world.run(30)
    old.kill()
    world.run(20)
    new.promote()
    bystander.follow(new)
    world.run(30)
    old.start_empty()
    old.follow(new)
    return world.run(60), old, new


def test_a_failover_is_told_from_its_first_sign_to_the_recovery(stage):
    world, old, new = lose_writes(stage)
    world.run(700)
    story = stories(stage)["writes_lost"]
    [failover] = story["failovers"]
    steps = {step["title"]: step["summary"] for step in failover["steps"]}
    assert "repl-timeout" in steps["Changes before"]
    assert "output_buffer_growth" in steps["First sign"]
    assert re.match(rf"{new.address} was 2\d s behind", steps["Lag before"])
    assert f"{old.address} went down" in steps["Old master"]
    assert f"{new.address} took over from {old.address}" in steps["New master"]
    assert steps["Write outage"].startswith("No master took writes for about 20 s")
    assert f"{old.address} was a working replica" in steps["Recovery"]
    assert f"A full sync replaced the data of {old.address}" in story["losses"][0]["whereabouts"]
    told = [k for k in kinds(story) if k in ("went_down", "promoted", "outage_ended", "came_back")]
    assert told == ["went_down", "promoted", "outage_ended", "came_back"]
    assert story["seconds"] < 5  # and not the ten minutes for which it pages


def test_the_parts_link_to_each_other_and_only_the_cause_has_the_loss(stage):
    lose_writes(stage)
    told = stories(stage)
    parts = {"output_buffer_growth", "node_down", "writes_lost"}
    for rule in parts:
        assert {each["rule"] for each in told[rule]["related"]} == parts - {rule}
    assert {rule for rule, story in told.items() if story["losses"]} == {"node_down", "writes_lost"}
    assert (told["persistence_failed"]["related"], told["persistence_failed"]["failovers"]) == (
        [],
        [],
    )
    page = stage.get(f"/incidents/{told['output_buffer_growth']['id']}")[1]
    assert f'href="../incidents/{told["writes_lost"]["id"]}"' in page
    assert "listed under a related incident" in page


def test_a_replica_that_was_level_at_its_promotion_is_not_said_to_have_been_behind(stage):
    world, master, replica = pair()
    stage.follow(world).run(30)
    replica.promote()
    world.run(20)
    master.follow(replica)
    world.run(20)
    [loss] = stories(stage)["writes_lost"]["losses"]
    assert f"{master.address}, which accepted them as a master, was made a" in loss["summary"]
    [failover] = stories(stage)["writes_lost"]["failovers"]
    assert "became a replica only after the promotion" in str(failover["steps"])


def test_a_post_mortem_does_not_repeat_itself(stage):
    loss = {"summary": "It lost 5 writes.", "loss": LostWrites("a:1", False)}
    for words in ("Copy the data.", "Restore a backup."):
        stage.note(opened("a", advice=(words,), **loss))
    told, _, advice = stage.get("/incidents/a.md")[1].partition("## Advice given")
    assert ("## Cause" in told, "## What was lost\n\nIt lost 5" in told) == (False, True)
    assert [advice.count(each) for each in ("It lost", "Copy the", "Restore a")] == [1, 1, 1]


def test_what_happened_in_a_gap_is_not_dated_by_the_poll_after_it(stage):
    world, master, replica = pair()
    deployment, memory = world.core.deployment, freeze(world.run(30).core.memory)
    del world.core
    master.kill()
    world.run(10)
    replica.promote()
    world.run(30)
    world.core = Core(deployment, INTERVAL, memory=thaw(memory))
    world.core.memory.forget_the_present()
    stage.follow(world).run(30)
    story = stories(stage)["node_down"]
    steps = {step["title"]: step["summary"] for step in story["failovers"][0]["steps"]}
    assert re.match(r"Between \S+ and \S+, \S+ went down", steps["Old master"])
    assert re.search(r", between \S+ and \S+$", steps["New master"])
    assert steps["Lost"].startswith("Not known")
    undated = [e["kind"] for e in story["timeline"] if "at some time since" in e["summary"]]
    assert undated == ["went_down", "promoted"]


def test_the_page_names_the_new_master_without_paging_again():
    world, master, replica, _ = group(2)
    master.kill()
    [before] = world.run(20).report.pages
    replica.promote()
    after = next(p for p in world.run(4).report.pages if p.finding.id == before.finding.id)
    assert f"{replica.address} took over from {master.address}." in after.finding.summary
    assert "No master took writes for about 20 s." in after.finding.summary
    assert Notification.of(after, {}).labels == Notification.of(before, {}).labels


def test_a_page_that_was_sent_is_updated_once_for_its_failover():
    world, master, replica = pair()
    board = Board()
    master.kill()
    [sent], _ = board.note(world.run(20).report)
    replica.promote()
    later = [alert for _ in range(60) for alert in board.note(world.run(2).report)[0]]
    [update] = [each for each in later if each.incident == sent.incident]
    assert update.fingerprint == sent.fingerprint
    assert f"{replica.address} took over" in update.annotations()["summary"]


@pytest.mark.parametrize("returns_after", [0, 20])
def test_the_resolution_names_the_new_master(stage, returns_after):
    world, master, replica = pair()
    master.kill()
    [page] = stage.follow(world).run(30).report.pages
    alert = Notification.of(page, {})
    replica.promote()
    for second in range(0, 200, 2):
        if second == returns_after:
            master.start_empty()
            master.follow(replica)
        for each in world.run(2).report.pages:
            if each.finding.id == page.finding.id:
                alert = Notification.of(each, {}, alert)
    for said in (
        replace(alert, ending="resolved").annotations()["summary"],
        stage.story(page.finding.id)["summary"],
    ):
        assert said.count(f"{replica.address} took over from {master.address}.") == 1


def test_an_ended_incident_has_its_final_figures_and_not_its_hold_time(stage):
    world, master, replica = pair()
    replica.cut = True
    stage.follow(world).run(150)
    replica.cut = False
    world.run(100)
    story = stories(stage)["link_down"]
    for text in (story["summary"], story["cause"], story["findings"][0]["summary"]):
        assert text.startswith(
            f"At the time: {replica.address} has had no link to {master.address} for 2.5 min"
        )
    assert 147 <= story["seconds"] <= 153
    assert story["fault_ended_at"] < story["ended_at"]


def test_the_last_polls_of_a_fault_give_its_length_but_not_its_words(stage):
    world, _, replica = pair()
    replica.kill()
    stage.follow(world).run(40)
    replica.restart()
    replica.fails = FailureKind.TIMEOUT
    world.run(8)
    replica.fails = None
    world.run(60)
    story = stories(stage)["node_down"]
    [down] = [each for each in story["findings"] if not each["replica"]]
    assert f"for {down['evidence']['down_seconds']:.0f} s: refused" in down["summary"]
    assert down["evidence"]["reason"] == "refused"
    assert 44 <= down["evidence"]["down_seconds"] <= 48
    assert re.search(r"The fault lasted 4[4-8] s", story["summary"])


def test_an_effect_ends_with_its_fault_although_its_alert_is_held_longer(stage):
    world, _, replica = pair(writes=MB)
    replica.bandwidth = 0
    stage.follow(world).run(30)
    replica.bandwidth = 1000 * MB
    world.run(60)
    [story] = stories(stage).values()
    assert {"link_silent", "output_buffer_growth"} <= {f["rule"] for f in story["findings"]}
    assert len({each["ended_at"] for each in story["findings"]}) == 1


def test_a_fault_that_recurs_lasts_from_its_first_to_its_last_sign(stage):
    world, _, replica = pair()
    stage.follow(world)
    for _ in range(4):
        replica.restart()
        world.run(10)
    world.run(900)
    story = stories(stage)["restart_loop"]
    assert (story["ending"], round(story["seconds"])) == ("resolved", 30)


def values_between(story, start, end):
    [link] = story["links"]
    points = list(zip(link["times"], link["lag_seconds"], strict=True))
    held = [value for time, value in points if time <= start][-1:]
    return held + [value for time, value in points if start < time < end]


@pytest.mark.parametrize("away", [10, 120])
@pytest.mark.parametrize("is_killed", [False, True])
def test_the_time_when_the_daemon_was_down_is_a_gap(path, away, is_killed):
    world, _, replica = pair(writes=100 * KB)
    with Stage(path) as stage:
        stage.follow(world).run(10)
        replica.bandwidth = 10 * KB
        world.run(60)
        if is_killed:
            stage.history.close = stage.archive.close  # what it has not stored by now is lost
    del world.step
    deployment, memory, stopped_at = world.core.deployment, freeze(world.core.memory), world.now
    del world.core
    world.run(away)
    world.core = Core(deployment, INTERVAL, memory=thaw(memory))
    world.core.memory.forget_the_present()
    world.step([])
    with Stage(path, first=[world.report]) as stage:
        stage.follow(world).run(20)
        replica.bandwidth = 100 * MB
        world.run(200)
        stage.wait_stored(stage.listed()[0]["id"])
        story = stage.story()
        assert 'class="gap"' in stage.get(f"/incidents/{story['id']}")[1]
    assert away <= story["unwatched_seconds"] + 0.1 <= away + 1 + 4 * is_killed
    assert 60 < story["seconds"] < 100
    assert "that redismon did not watch" in story["summary"]
    assert [kind for kind in kinds(story) if "gap" in kind] == ["gap_started", "gap_ended"]
    assert values_between(story, stopped_at + 1, stopped_at + away - 1) == [None]


def test_a_rule_that_waits_for_a_sync_leaves_no_gap(stage):
    world, _, replica = pair(writes=MB, sync_takes=(10, 10, 10))
    replica.bandwidth = 100 * KB
    stage.follow(world).run(40)
    replica.replid, replica.bandwidth = "f" * 40, 100 * MB
    replica.disconnect()
    world.run(120)
    assert stories(stage)["output_buffer_growth"]["gaps"] == []


def test_the_time_when_a_fault_could_not_be_checked_is_a_gap(stage):
    world, master, _ = pair()
    master.info["rdb_last_bgsave_status"] = "err"
    stage.follow(world).run(40)
    master.fails = FailureKind.AUTH
    world.run(100)
    master.fails, master.info = None, {}
    world.run(100)
    story = stories(stage)["persistence_failed"]
    assert [gap["reason"] for gap in story["gaps"]] == ["unreadable"]
    assert story["summary"].endswith("that redismon could not check.")
    assert (round(story["seconds"], -1), round(story["unwatched_seconds"], -1)) == (40, 100)


def test_an_ended_incident_quotes_its_findings_word_for_word(stage):
    said = 'The user will keeps failing: "it is full". They do not load it.'
    stage.note(opened("a", summary=said))
    assert stage.story()["summary"] == said
    stage.note(reports.deployment(evaluated_at=reports.NOW + 60))
    story = stage.story()
    assert story["cause"] == story["findings"][0]["summary"] == f"At the time: {said}"
    assert stage.listed()[0]["summary"] == f"At the time: {said} The fault lasted 60 s."


@pytest.mark.parametrize("is_recoverable", [False, True])
def test_a_loss_is_quoted_only_if_a_node_still_had_the_writes(stage, is_recoverable):
    stage.play("a", summary="It lost 5 writes.", loss=LostWrites("a:1", is_recoverable))
    story = stage.story()
    for text in (story["summary"], story["cause"], story["losses"][0]["summary"]):
        assert text.startswith("At the time: " * is_recoverable + "It lost 5 writes.")


def test_an_outage_that_outlasted_its_incident_is_not_said_to_go_on(stage):
    outage = WriteOutage(reports.NOW - 5, 5, 7, is_over=False)
    failover = Failover("f", reports.NOW, reports.MASTER, reports.REPLICA, outage=outage)
    stage.note(replace(opened("a"), past_failovers=(failover,)))
    assert str(stage.story()).count("No master has taken writes for at least 5 s") == 2
    stage.call(stage.history.retain, [])
    assert str(stage.story()).count("No master took writes for at least 5 s") == 2


def test_the_history_does_not_say_how_long_ago_a_server_was_blocked(stage):
    world, master, _ = pair()
    stage.follow(world).run(10)
    master.calls["keys"] = (1, 400_000)
    world.run(30)
    master.calls["keys"] = (0, 0)
    assert " ago" in world.run(60).finding("server_blocked").summary
    world.run(200)
    story = stories(stage)["server_blocked"]
    assert "KEYS blocked" in story["summary"]
    assert " ago" not in story["summary"] + story["findings"][0]["summary"]


def test_a_loss_tells_of_the_stand_in_although_it_is_now_far_down_the_chain(stage):
    world = World()
    last = world.add(middle := world.add(first := world.add(writes=10 * KB)))
    stage.follow(world).watch(first, middle, last).run(30)
    first.kill()
    last.promote()
    middle.follow(last)
    world.run(8)
    first.start_empty()
    world.run(4)
    middle.follow(first)
    last.follow(middle)
    world.run(30)
    assert {"promoted", "demoted"} <= set(kinds(stories(stage)["writes_lost"]))


def test_what_a_failback_to_an_empty_master_lost_is_not_listed_under_its_death(stage):
    world, master, replica = pair()
    stage.follow(world).run(30)
    master.kill()
    world.run(4)
    replica.promote()
    world.run(20)
    master.start_empty()
    replica.follow(master)
    world.run(30)
    told = stories(stage)
    assert told["writes_lost"]["losses"]
    assert told["node_down"]["losses"] == []


def test_an_incident_of_a_host_has_the_failover_although_only_its_sentinel_stays_down(stage):
    world = World()
    master = world.add(address="10.0.0.1:6379", writes=KB)
    replica = world.add(master, "10.0.0.2:6379")
    addresses = (f"10.0.0.{host}:7000" for host in (1, 2, 3))
    sentinels = [world.add(address=each, monitors=master, quorum=2) for each in addresses]
    stage.follow(world).watch(*sentinels).run(30)
    sentinels[0].kill()
    world.run(2).stall(master, 9)
    world.run(4)
    replica.promote()
    for each in sentinels:
        each.monitors = replica
    master.follow(replica)
    world.run(10)
    sentinels[0].restart()
    world.run(200)
    [story] = stories(stage).values()
    assert story["node"] == master.address
    assert [each["new_master"] for each in story["failovers"]] == [replica.address]


def test_a_link_is_still_down_while_its_replica_is_dead_too(stage):
    world, master, replica = pair()
    master.kill()
    stage.follow(world).run(20)
    replica.kill()
    world.run(30)
    master.restart()
    replica.restart()
    world.run(200)
    findings = [each for story in stories(stage).values() for each in story["findings"]]
    [link] = [each for each in findings if each["rule"] == "link_down"]
    assert 48 <= link["evidence"]["down_seconds"] <= 54
    assert f"for {link['evidence']['down_seconds']:.0f} s" in link["summary"]
