"""Each event is told once, and in order."""

import json
import logging
import random

import pytest

from redismon.facts.observations import FailureKind
from redismon.output.json_report import report_document
from redismon.report.result import Report
from redismon.service.event_log import log_events
from redismon.service.logs import JsonFormatter
from tests import synthetic_replies
from tests.storage.test_state import restart
from tests.synthetic import World, group, pair

RESYNC = ["full_sync_started", "full_sync_finished", "connected"]


def kinds(world):
    return [event.kind for event in world.report.events]


def test_a_healthy_pair_has_none():
    assert kinds(pair()[0].run(300)) == []


def test_a_link_goes_down_and_up():
    world, _, replica = pair()
    replica.cut = True
    assert kinds(world.run(10)) == ["disconnected"]
    replica.cut = False
    assert kinds(world.run(10)) == ["disconnected", "partial_sync", "connected"]


@pytest.mark.parametrize("seed", [None, *range(12)])
@pytest.mark.parametrize("sync_takes", [(0, 0, 0), (3, 3, 3)], ids=["between-polls", "slow"])
def test_a_master_that_restarts_after_6_s(sync_takes, seed):
    world, master, _ = pair(sync_takes=sync_takes)
    world.dice = None if seed is None else random.Random(seed)
    master.kill()
    world.run(6)
    master.start_empty()
    told = kinds(world.run(40))
    # If an answer is late for all of those seconds, no poll finds it down.
    absence = ["came_back", "went_down"] * any(node.failed_polls for node in world.report.nodes)
    assert sorted(told[:-3]) == sorted(["disconnected", "restarted", *absence])
    assert told[-3:] == RESYNC
    if seed is None:
        assert told[:4] == ["went_down", "disconnected", "restarted", "came_back"]


def test_changed_settings_have_both_values_in_the_report_and_the_log(caplog):
    world, master, _ = pair()
    master.info["maxmemory"] = 0
    world.run(2)
    master.config |= {"repl-timeout": "90", "requirepass": "hunter2"}
    master.limit, master.info["maxmemory"] = (1, 2, 3), 10**12
    master.calls["config|set"] = (1, 1)
    events = report_document(Report((world.run(4).report,)))["events"]
    assert {e["setting"]: (e["old"], e["new"]) for e in events} == {
        "maxmemory": ("0", "1000000000000"),
        "repl-timeout": ("60", "90"),
        "client-output-buffer-limit replica": ("268435456 67108864 60", "1 2 3"),
    }
    with caplog.at_level(logging.INFO):
        log_events("test", world.report.events)
    line = json.loads(
        JsonFormatter().format(next(r for r in caplog.records if "repl-t" in r.getMessage()))
    )
    assert (line["event"], line["old"], line["new"]) == ("setting_changed", "60", "90")
    assert f'repl-timeout on {master.address} changed from "60" to "90"' in line["message"]


def test_a_sync_names_no_replica_if_several_could_have_made_it():
    world, master, _, _ = group(2, refuses=("CLIENT",))
    master.counters["sync_full"] += 1
    [event] = world.run(10).report.events
    assert (event.kind, event.replica) == ("full_sync_started", None)


def test_replicas_that_return_in_one_poll_each_get_their_own_kind_of_sync():
    world, _, resumes, resyncs = group(2, sync_takes=(3, 3, 3))
    resumes.cut = resyncs.cut = True
    world.run(6)
    resyncs.replid, resumes.cut, resyncs.cut = "f" * 40, False, False
    events = world.run(20).report.events
    told = {
        each: [e.kind for e in events if e.replica == each.address] for each in (resumes, resyncs)
    }
    assert told[resumes] == ["disconnected", "partial_sync", "connected"]
    assert told[resyncs] == ["disconnected", *RESYNC]


def test_syncs_are_dated_at_the_poll_that_showed_them():
    world, master, _, _ = group(2)
    master.kill()
    started_at = world.run(30).now
    master.start_empty()
    syncs = [e for e in world.run(20).report.events if e.kind == "full_sync_started"]
    assert len(syncs) == 2
    assert all(each.time > started_at for each in syncs)


def test_a_replica_is_not_given_the_sync_of_one_that_came_and_left():
    world, master, replica = pair()
    replica.disconnect()
    master.counters["sync_partial_ok"] += 1
    syncs = [e.replica for e in world.run(10).report.events if e.kind == "partial_sync"]
    assert sorted(syncs, key=bool) == [None, replica.address]


def test_a_link_that_has_not_acknowledged_anything_yet_was_not_down():
    world = World()
    replica = world.add(master := world.add(writes=1000))
    world.run(2)
    replica.connection.acked = 0
    assert kinds(world.watch(master, discover=False).run(20)) == []


def test_a_node_that_dies_while_out_of_reach_went_down_only_then():
    world, _, replica = pair()
    replica.fails = FailureKind.CLOSED
    world.run(2)
    replica.kill()
    killed_at = world.now
    world.now += 10  # as when that poll hung before its connection was closed
    events = [e for e in world.run(2).report.events if e.node == replica.address]
    assert [e.kind for e in events] == ["stopped_answering", "went_down"]
    assert events[1].time > killed_at


def test_a_promoted_replica_loses_no_link_when_its_old_master_notices():
    world, master, replica = pair()
    ghost = world.add(master, listed_as=replica.address, address="10.0.0.9:6379", fails=None)
    replica.promote()
    world.run(20)
    ghost.kill()
    assert kinds(world.run(10)) == ["promoted"]


def test_a_restart_between_two_polls_has_broken_every_link():
    world, master, *replicas = group(2, refuses=("CLIENT",), sync_takes=(0, 0, 0))
    master.start_empty()
    events = world.run(10).report.events
    for replica in replicas:
        assert [e.kind for e in events if e.replica == replica.address] == ["disconnected", *RESYNC]


def test_a_new_replica_breaks_no_link_of_its_neighbour_in_any_order_of_the_clients(monkeypatch):
    def rotated(server, everyone, client_list=synthetic_replies.client_list):
        return "".join(reversed(client_list(server, everyone).splitlines(keepends=True)))

    monkeypatch.setattr(synthetic_replies, "client_list", rotated)
    world = World()
    neighbour = world.add(master := world.add(), "10.0.0.2:6379")
    world.watch(master).run(30)
    newcomer = world.add(master, "10.0.0.2:6380", synced=False)
    replicas = {event.replica for event in world.run(30).report.events}
    assert newcomer.address in replicas
    assert neighbour.address not in replicas


def test_a_replica_gets_neither_kind_of_sync_if_one_that_came_and_left_made_the_other():
    world, master, replica = pair()
    replica.disconnect()
    master.counters["sync_full"] += 1
    told = {(e.kind, e.replica) for e in world.run(10).report.events}
    assert told == {
        ("disconnected", replica.address),
        ("full_sync_started", None),
        ("partial_sync", None),
        ("connected", replica.address),
    }


def test_a_sync_that_the_replica_shows_before_its_master_is_no_second_break():
    world, master, replica = pair(sync_takes=(0, 8, 3))
    master.kill()
    world.run(10)
    master.start_empty()
    master.fails = FailureKind.CLOSED
    world.run(6)
    answers_at, master.fails = world.now, None
    world.run(20)
    assert [
        e for e in world.report.events if e.kind == "disconnected" and e.time > answers_at
    ] == []
    replica.disconnect()
    assert kinds(world.run(10))[-3:] == ["disconnected", "partial_sync", "connected"]


def test_redismon_that_stops_in_the_middle_of_a_round_tells_its_events_after_the_start(monkeypatch):
    world, master, replica = pair(sync_takes=(0, 0, 0))
    master.kill()
    world.run(4)
    master.start_empty()
    with monkeypatch.context() as patch:
        patch.setattr(world, "step", world.give)  # the replies arrive, and no round ends
        world.run(2)
    restart(world, away=0)
    world.step(world._ask([world.plan[replica.address]]))  # it answers before its master
    told = kinds(world.run(10))
    assert told == ["went_down", "disconnected", "restarted", "came_back", *RESYNC]


@pytest.mark.parametrize("counter", ["sync_partial_ok", "sync_full"])
def test_a_replica_that_never_reached_its_master_is_not_given_the_sync_of_another(counter):
    world = World()
    master = world.add()
    replica = world.add(master, synced=False)
    replica.cut = True
    world.watch(master, replica).run(10)
    master.counters[counter] += 1
    [event] = world.run(10).report.events
    assert event.replica is None


def test_a_replica_whose_link_stays_down_has_not_resumed():
    world, master, replica = pair()
    replica.cut = True
    world.run(10)
    master.counters["sync_partial_ok"] += 1
    assert [e.replica for e in world.run(10).report.events if e.kind == "partial_sync"] == [None]
