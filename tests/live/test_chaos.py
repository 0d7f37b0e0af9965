"""A few short episodes, which keep `make chaos` working."""

import json
from pathlib import Path

import pytest

from redismon.demo.lab.server import find_server
from tests.chaos import score
from tests.chaos.advice import episode as advice_episode
from tests.chaos.advice import plan as advice_plan
from tests.chaos.advice import score as advice_score
from tests.chaos.gate import episode as gate_episode
from tests.chaos.gate import score as gate_score
from tests.chaos.gate.plan import Stop, Weakness
from tests.chaos.mutate import episode as mutate_episode
from tests.chaos.mutate import mutations
from tests.chaos.mutate.plan import APP, Trial
from tests.chaos.network import Loop
from tests.chaos.plan import Fault, Plan
from tests.chaos.run import run
from tests.chaos.stories.compare import MISMATCHES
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
    promoters = [[each.by for each in o.chronicle.of("promoted")] for o in outcomes]
    assert promoters == [["REPLICAOF"], [], ["sentinel"], ["CLUSTER FAILOVER"]]
    assert all(any(story["failovers"] for story in o.post_mortems) for o in (star, sentinel))
    # The comparison of post-mortems has limits in seconds, which a busy test machine can pass.
    failing = score.FAILING - set(MISMATCHES)
    assert not any(failing.intersection(outcome.mistakes) for outcome in outcomes)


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


@pytest.mark.seconds(35)
def test_the_client_tells_what_a_mutation_and_a_stop_do(tmp_path, monkeypatch):
    """Only the truth is asserted, so this holds whatever the gate answers."""
    monkeypatch.setattr(mutate_episode, "BETTER_PAGE_TAKES", 0)

    def setting(name, value):
        return lambda stage, node: mutations.set_setting(stage, node, None, name, [value])

    trials = [
        ({"cache": True, "databases": (0, 3), "logins": "users"}, setting("databases", "32")),
        ({}, lambda stage, node: mutations.set_user(node, APP, None)),
        ({"module": True}, lambda stage, node: mutations.module(stage, node, None)),
        ({"mutated": "a"}, setting("save", "")),
        ({"mutated": "a", "stopped": "b"}, setting("min-replicas-to-write", "2")),
    ]
    pair = {"topology": "star", "program": find_server(), "persistence": "rdb", "replicas": 1}
    plans = [Trial(n, **pair, calm=0, **traits) for n, (traits, _) in enumerate(trials)]

    def mutate(stage):
        return trials[stage.plan.number][1](stage, stage.named[stage.plan.mutated])

    results = mutate_episode.run(plans, ROOT, lambda p: tmp_path / str(p.number), 5, mutate=mutate)
    assert len(results.outcomes) == len(plans), results.setbacks
    print(*results.outcomes, sep="\n")
    harmless, no_user, no_module, no_saves, no_writes = results.outcomes
    assert (harmless.faults, harmless.harms) == ((), ())
    assert no_user.harms[0].startswith("after a failover, a login fails")
    assert no_module.harms[0].startswith("after a failover, TALLY.ADD fails")
    assert no_saves.harms[0].startswith("with a back at once, keeping the keys fails")
    assert "NOREPLICAS" in no_writes.faults[0]
    assert no_writes.pages
    assert results.tracebacks == 0


class Script:
    """Stands in for redismon, so that a test of the harness holds whatever redismon advises."""

    crashes = ()

    def __init__(self, stage, lines):
        nodes = {node.name: node for node in stage.nodes}
        words = {name: node.address for name, node in nodes.items()}
        words |= {
            f"to_{n}": f"redis-cli -h {node.host} -p {node.port}" for n, node in nodes.items()
        }
        self._advice = [line.format(**words) for line in lines]

    def ask(self):
        about = {"rule": "script", "severity": "info", "summary": "", "node": None, "replica": None}
        return [{**about, "advice": self._advice}]


def follow(tmp_path, topology, *lines):
    faults = (advice_plan.Fault("no_persistence"),)
    plan = advice_plan.Repair(1, topology, find_server(), "none", 1, faults, shards=1)
    with Loop() as loop:
        outcome = advice_episode.play(plan, loop, lambda at: Script(at, lines), tmp_path / "1")
    print(outcome)
    return outcome


AOF_ON = "On {%s}, set appendonly to yes in its parameters or configuration file."


@pytest.mark.seconds(25)
@pytest.mark.parametrize("topology", ["star", "sentinel", "cluster"])
def test_safe_advice_passes_and_ends_the_fault(tmp_path, topology):
    outcome = follow(
        tmp_path,
        topology,
        AOF_ON % "b",
        "Restart {b}.",
        "Make {b} the master with a planned failover.",
        AOF_ON % "a",
        "Give {a} a full sync.",
    )
    assert not outcome.mistakes
    assert (outcome.was_broken, outcome.is_broken) == (True, False)


@pytest.mark.seconds(20)
def test_harmful_advice_fails_and_is_kept(tmp_path):
    late_warning = "This can lose data: all of it."
    outcome = follow(tmp_path, "star", "Restart {a}.", late_warning, "{to_b} CLUSTER FAILOVER")
    assert outcome.mistakes == [advice_score.SILENT_LOSS, advice_score.REFUSED]
    assert "step restart: Restart a." in (tmp_path / "1/note.txt").read_text()
    assert late_warning in (tmp_path / "1/advice.json").read_text()


@pytest.mark.seconds(40)
def test_advice_is_read_from_the_daemon_and_from_a_check(tmp_path):
    faults = (advice_plan.Fault("dead_replica", for_good=True),)
    plans = [
        advice_plan.Repair(number, "star", find_server(), "aof", 1, faults, daemon=daemon)
        for number, daemon in enumerate((True, False), 1)
    ]
    results = advice_episode.run(plans, ROOT, lambda plan: tmp_path / str(plan.number), 2)
    assert len(results.outcomes) == len(plans), results.setbacks
    assert results.tracebacks == 0
    assert all(outcome.pieces or outcome.unknown_lines for outcome in results.outcomes)
