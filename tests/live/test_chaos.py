"""A few short episodes, which keep `make chaos` working."""

from pathlib import Path

import pytest

from redismon.demo.lab.server import find_server
from tests.chaos import score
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
