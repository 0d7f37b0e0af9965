"""The judgements of the advice mode, on made-up readings."""

from dataclasses import replace

import pytest

from tests.chaos.advice import score
from tests.chaos.advice.faults import Breaker
from tests.chaos.advice.plan import KINDS, Repair, draw
from tests.chaos.advice.readiness import Readiness, readiness, setbacks
from tests.chaos.advice.score import Account, Outcome, Piece
from tests.chaos.advice.state import DataNode, Member, SentinelView, State
from tests.chaos.advice.unrest import unrest

PROGRAM = "/usr/bin/redis-server"
PLAN = Repair(1, "star", PROGRAM)
GROUP = ("a", "b", "c")
KEYS = dict.fromkeys(GROUP, frozenset({1, 2}))
MASTER, REPLICA = DataNode(used_memory=100), DataNode("a", linked=True)
ORPHAN = DataNode("a")


def test_plans_repeat_and_cover_every_fault():
    plans = [draw(1, number, [PROGRAM]) for number in range(1, 101)]
    assert plans == [draw(1, number, [PROGRAM]) for number in range(1, 101)]
    assert {fault.kind for plan in plans[:30] for fault in plan.faults} == {k.name for k in KINDS}
    assert all(hasattr(Breaker, f"_{kind.name}") for kind in KINDS)


def test_loss_before_the_first_step_is_the_faults():
    account, piece = Account(), Piece("link_down")
    account.reckon({1, 2})
    account.reckon({1})
    account.before_step(piece, False, {1})
    account.reckon({1})
    assert piece == Piece("link_down")


def test_warning_covers_only_the_steps_after_it():
    account, piece = Account(), Piece("link_down")
    account.before_step(piece, False, {1, 2, 3})
    account.reckon({1, 2})
    account.before_step(piece, True, {1, 2})
    account.reckon({1})
    assert (piece.silently_lost, piece.knowingly_lost) == ({3}, {2})


def test_write_made_between_two_steps_and_a_late_loss_both_count():
    account, piece = Account(), Piece("link_down")
    account.before_step(piece, False, {1})
    account.before_step(piece, False, {1, 2})
    account.reckon({1})
    account.reckon(set())
    assert piece.silently_lost == {1, 2}


@pytest.mark.parametrize(
    ("facts", "mistakes"),
    [
        ({}, []),
        ({"knowingly_lost": {1}}, []),
        ({"silently_lost": {1}}, [score.SILENT_LOSS]),
        ({"refusal": "ERR"}, [score.REFUSED]),
        ({"knowingly_lost": {1}, "setbacks": ("no master is left",)}, [score.WEAKENED]),
    ],
)
def test_what_fails_a_run(facts, mistakes):
    outcome = Outcome(PLAN, (Piece("link_down", **facts),))
    assert outcome.mistakes == mistakes
    assert score.failed([outcome]) == bool(mistakes)


def test_table_counts_endings_and_shows_unknown_lines():
    acted = (Piece("link_down", ["start"]),)
    table = score.table(
        [
            Outcome(PLAN, acted, is_broken=False),
            Outcome(PLAN, acted, was_broken=False, is_broken=False),
            Outcome(PLAN, unknown_lines=frozenset({"Reboot ADDR."})),
        ]
    )
    assert "| Episodes whose fault the advice ended | 1 of 2 |" in table
    assert "| Episodes with no action | 1 |" in table
    assert "1  Reboot ADDR." in table


@pytest.mark.parametrize(
    ("c", "keys", "successors"),
    [
        (REPLICA, {1, 2}, 2),
        (DataNode("b", linked=True), {1, 2}, 2),
        (ORPHAN, {1, 2}, 1),
        (REPLICA, {1}, 1),
        (replace(REPLICA, maxmemory=99), {1, 2}, 1),
        (replace(REPLICA, maxmemory=100), {1, 2}, 2),
    ],
)
def test_successor_is_linked_and_has_the_data_and_room_for_it(c, keys, successors):
    state = State({"a": MASTER, "b": REPLICA, "c": c}, GROUP)
    assert readiness(state, {**KEYS, "c": keys}) == Readiness(True, successors)


def watched(servers, running=2, **view):
    names = {"s1", "s2", "s3", "s4", "s5"}
    usual = SentinelView("a", frozenset("b"))
    views = {
        name: replace(replace(usual, peers=frozenset(names - {name})), **view)
        for name in sorted(names)[:running]
    }
    return State(servers, GROUP, "sentinel", views)


def test_sentinels_that_forget_the_replica_are_worse_off_although_they_can_vote():
    before = readiness(watched({"b": ORPHAN}), KEYS)
    reset = watched({"b": ORPHAN}, replicas=frozenset(), peers=frozenset({"s2"}))
    after = readiness(reset, KEYS)
    assert (before, after) == (Readiness(False, 1, 0), Readiness(False, 0, 1))
    assert setbacks(before, after) == ("replicas that could take over: 1, then 0",)


def test_promotion_may_use_a_replica_up_but_no_master_or_vote_may_go():
    assert not setbacks(Readiness(False, 1), Readiness(True, 0))
    assert setbacks(Readiness(True, 0), Readiness(False, 2))
    assert setbacks(Readiness(True, 1, 2), Readiness(True, 1, 1))


def cluster(running, replica_flags=("slave",)):
    members = [
        Member("A", "a", frozenset({"master"}), slots=("0-9",)),
        Member("B", "b", frozenset(replica_flags), "A"),
        *(Member(n.upper(), n, frozenset({"master"}), slots=(n,)) for n in "xy"),
    ]

    def line(member, reader):
        marks = {"myself": member.address == reader, "fail": member.address not in running}
        return replace(member, flags=member.flags | {flag for flag in marks if marks[flag]})

    views = {reader: [line(member, reader) for member in members] for reader in running}
    servers = {name: REPLICA if name == "b" else MASTER for name in running}
    return State(servers, GROUP, "cluster", clusters=views)


def test_cluster_needs_a_willing_replica_and_the_votes_of_the_other_masters():
    assert readiness(cluster("abxy"), KEYS) == Readiness(True, 1, 1)
    assert readiness(cluster("abx"), KEYS) == Readiness(True, 1, 0)
    assert readiness(cluster("abxy", ("slave", "nofailover")), KEYS) == Readiness(True, 0, 1)


def test_failover_that_is_still_to_come_is_waited_for():
    failover = "Sentinel has a failover to make"
    assert failover in unrest(watched({"b": ORPHAN}, running=3))
    assert failover not in unrest(watched({"b": ORPHAN}, running=2))
    assert list(unrest(cluster("bxy"))) == ["the cluster has a failover to make"]
    assert not unrest(cluster("bx"))
