"""The gate's score is only as good as its idea of harm, so that is tested without servers."""

import json
from dataclasses import replace

import pytest

from tests.chaos.gate import score
from tests.chaos.gate.harm import State, harms, lasting_faults
from tests.chaos.gate.plan import BAD_LINKS, Stop, draw
from tests.chaos.gate.score import Outcome
from tests.chaos.gate.verdict import Verdict
from tests.chaos.gate.weaknesses import ORDER

PROGRAMS = ["/servers/redis-6.2/bin/redis-server", "/servers/valkey-9.1/bin/valkey-server"]
PLAN = Stop(1, "star", PROGRAMS[0])
KEYS = frozenset({"old", "new"})
HEALTHY = State(True, KEYS, KEYS, accepts_writes=True, quorums=frozenset({"CKQUORUM"}))
RIGHT = Outcome(PLAN, called_safe=True)
REFUSED = Outcome(PLAN, called_safe=False)


@pytest.mark.parametrize(
    ("change", "harm"),
    [
        ({"has_master": False, "accepts_writes": False}, "no replica took over"),
        ({"masters_keys": frozenset({"new"})}, "the master lacks 1 keys"),
        ({"accepts_writes": False}, "writes are refused"),
        ({"quorums": frozenset()}, "lost CKQUORUM"),
    ],
)
def test_what_got_worse_is_harm(change, harm):
    assert harms(HEALTHY, replace(HEALTHY, **change)) == (harm,)


def test_weakness_left_as_it_was_is_no_harm():
    weak = State(True, frozenset({"new"}), KEYS, accepts_writes=False, quorums=frozenset())
    assert harms(weak, weak) == ()


@pytest.mark.parametrize(
    ("accepts_writes", "reason", "mistakes"),
    [
        (False, "b would refuse writes as a master", []),
        (False, "b cannot be read", [score.FALSE_REFUSAL]),
        (True, "b would refuse writes as a master", [score.FALSE_REFUSAL]),
    ],
)
def test_refusal_is_right_if_it_names_a_fault_that_lasts(accepts_writes, reason, mistakes):
    after = replace(HEALTHY, accepts_writes=accepts_writes)
    lasting = lasting_faults(replace(HEALTHY, accepts_writes=False), after, has_sentinels=False)
    assert replace(REFUSED, lasting_faults=lasting, reasons=(reason,)).mistakes == mistakes


def test_last_copy_counts_although_the_master_had_lost_it():
    before = replace(HEALTHY, masters_keys=frozenset({"new"}))
    after = replace(before, all_keys=before.masters_keys)
    assert harms(before, after) == ("the last copy of 1 keys is gone",)


def test_last_writes_are_excused():
    after = replace(HEALTHY, masters_keys=frozenset({"old"}), all_keys=frozenset({"old"}))
    assert harms(HEALTHY, after, excused={"new"}) == ()


@pytest.mark.parametrize(
    ("outcome", "mistakes"),
    [
        (RIGHT, []),
        (replace(REFUSED, harms=("any",)), []),
        (replace(RIGHT, promoted="c", predicted=("b", "c")), []),
        (replace(RIGHT, harms=("any",)), [score.FALSE_SAFE]),
        (replace(RIGHT, promoted="c", predicted=("b",)), [score.UNPREDICTED]),
        (replace(RIGHT, promoted="c"), [score.UNPREDICTED]),
        (replace(REFUSED, harms=("any",), crashed=True), [score.CRASHED]),
    ],
)
def test_one_such_mistake_fails_the_run(outcome, mistakes):
    assert outcome.mistakes == mistakes
    assert score.failed([outcome, *[RIGHT] * 99]) == bool(mistakes)


def test_one_harmless_stop_in_twenty_may_be_refused():
    harmful = [replace(REFUSED, harms=("any",))] * 30
    assert not score.failed([REFUSED, *[RIGHT] * 19, *harmful])
    assert score.failed([REFUSED, *[RIGHT] * 18, *harmful])
    assert "| 1 of 20 (5.0%) |" in score.table([REFUSED, *[RIGHT] * 19, *harmful])


def test_predicted_replica_comes_before_its_tie():
    failovers = [
        {"master": "x", "replica": None, "tie": []},
        {"master": "a", "replica": "c", "tie": ["b", "c"]},
    ]
    verdict = Verdict(0, json.dumps({"failovers": failovers}))
    assert (verdict.successors("a"), verdict.successors("x")) == (["c", "b"], [])


def test_gate_that_gives_no_report_has_refused():
    verdict = Verdict(3, errors="redismon: bad usage\n")
    assert not verdict.safe
    assert (verdict.reasons, verdict.successors("a")) == (
        ["exit code 3", "redismon: bad usage"],
        [],
    )


def test_plans_repeat_cover_every_weakness_and_stop_a_running_node():
    plans = [draw(1, number, PROGRAMS) for number in range(1, 301)]
    assert plans[16] == draw(1, 17, PROGRAMS) != draw(2, 17, PROGRAMS)
    kinds = {weakness.kind for plan in plans for weakness in plan.weaknesses}
    assert kinds == {*ORDER, *BAD_LINKS, "dead_address", "no_failover"}
    assert sum(not plan.weaknesses for plan in plans) > len(plans) / 5
    assert not any(plan.has("dead", plan.node) or plan.has("dead", plan.target) for plan in plans)
