"""A few short episodes, which keep `make chaos` working."""

import json
from pathlib import Path

import pytest

from redismon.demo.lab.server import find_server
from tests.chaos import score
from tests.chaos.gate import episode as gate_episode
from tests.chaos.gate import score as gate_score
from tests.chaos.gate.plan import Stop, Weakness
from tests.chaos.plan import Fault, Plan
from tests.chaos.run import run
from tests.live.harness import redismon

ROOT = Path(__file__).parents[2]


def play(tmp_path, *episodes):
    plans = [
        Plan(number, topology, find_server(), replicas=replicas, faults=faults, calm=3)
        for number, (topology, replicas, faults) in enumerate(episodes, 1)
    ]
    results = run(plans, ROOT, lambda plan: tmp_path / str(plan.number), at_once=len(plans))
    assert len(results.outcomes) == len(plans), results.setbacks
    assert results.tracebacks == 0
    print(score.table(results.outcomes), *results.outcomes, sep="\n")
    return results.outcomes


@pytest.mark.seconds(50)
def test_each_topology_is_broken_healed_and_scored(tmp_path):
    star, chain, sentinel, cluster = outcomes = play(
        tmp_path,
        ("star", 1, (Fault("cut", 6), Fault("kill", 0), Fault("promotion", 3))),
        ("chain", 2, (Fault("monitor_restart", 2),)),
        ("sentinel", 1, (Fault("cut", 6), Fault("promotion", 3))),
        ("cluster", 1, (Fault("planned_failover", 2),)),
    )
    for lossy in (star, sentinel):
        assert 0 < lossy.truth.seen <= lossy.truth.acknowledged
        assert "writes_lost" in lossy.pages
    assert chain.truth.acknowledged == cluster.truth.acknowledged == 0
    assert not score.failed(outcomes)


@pytest.mark.seconds(40)
def test_wrong_episode_is_kept_even_if_no_alert_fired(tmp_path, monkeypatch):
    monkeypatch.setattr(score.Outcome, "mistakes", [score.MISSED])
    play(tmp_path, ("star", 1, ()))
    kept = tmp_path / "1"
    assert "healed, with a as the master" in (kept / "note.txt").read_text()
    replayed = redismon("replay", "--format", "json", kept / "recording-1.jsonl.gz")
    assert [node["up"] for node in replayed.report["nodes"]] == [True, True]
    assert replayed.code == 0


def stop(tmp_path, *settings):
    plans = [Stop(n, program=find_server(), **each) for n, each in enumerate(settings, 1)]
    results = gate_episode.run(plans, ROOT, lambda plan: tmp_path / str(plan.number), len(plans))
    assert len(results.outcomes) == len(plans), results.setbacks
    print(gate_score.table(results.outcomes), *results.outcomes, sep="\n")
    return results.outcomes


@pytest.mark.seconds(30)
def test_gate_is_scored_on_stops_of_each_topology(tmp_path):
    last_replica = (Weakness("min_replicas", value=1),)
    stale = (Weakness("cut", ("c",)),)
    star, chain, sentinel, cluster = outcomes = stop(
        tmp_path,
        {"topology": "star", "replicas": 1, "weaknesses": last_replica, "node": "b"},
        {"topology": "chain", "gentle": True},
        {"topology": "sentinel", "priorities": (100, 10), "weaknesses": stale},
        {"topology": "cluster", "replicas": 1},
    )
    assert star.harms == ("writes are refused",)
    assert chain.harms == cluster.harms == ()
    assert sentinel.harms[0].startswith("the master lacks")
    assert (sentinel.promoted, cluster.promoted) == ("c", "b")
    assert not gate_score.failed(outcomes)


@pytest.mark.seconds(15)
def test_wrong_stop_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(gate_score.Outcome, "mistakes", [gate_score.FALSE_SAFE])
    (outcome,) = stop(tmp_path, {"topology": "sentinel", "replicas": 1, "quorum": 3, "node": "s1"})
    assert "lost CKQUORUM" in outcome.harms
    kept = tmp_path / "1"
    assert "SIGKILL s1" in (kept / "note.txt").read_text()
    assert json.loads((kept / "gate.json").read_text())["node"]["reason"]
    assert "+sdown sentinel" in (kept / "s2.log").read_text()
