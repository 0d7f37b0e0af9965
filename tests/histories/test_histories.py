"""Random histories, judged against what really happened. See `sampling` for longer runs."""

import pytest
from hypothesis import strategies as st

from redismon.facts.observations import FailureKind
from tests.differential import assert_same_verdicts, random_thresholds
from tests.histories.events import LOADS, Event
from tests.histories.history import (
    History,
    events,
    heal,
    histories,
    play,
    plots,
    setups,
    told_on_failure,
)
from tests.histories.monitor import short_tails
from tests.histories.properties import (
    LossClaims,
    Verdicts,
    check_all_clears,
    check_loss_was_reported,
    proof_of_loss,
)
from tests.histories.sampling import for_each, in_shards
from tests.histories.stage import Setup, Stage
from tests.synthetic import INTERVAL
from tests.synthetic_ledger import Load


def tells_the_truth(history):
    stage = Stage(history.setup)
    stage.after_step += [claims := LossClaims(stage), Verdicts(stage)]
    with told_on_failure(stage):
        play(stage.begin(rules=short_tails()), history.events)
        heal(stage, history.winner)
        check_all_clears(stage)
        for data_set in stage.data_sets:
            if proof := proof_of_loss(stage, data_set):
                check_loss_was_reported(stage, data_set, proof, claims)


@in_shards
def test_reports_tell_the_truth(shard):
    for_each(histories(), tells_the_truth, shard)


def is_judged_alike(history):
    stage = Stage(history.setup)
    stage.skips_quiet_rounds, stage.tapes = False, []
    with told_on_failure(stage):
        play(stage.begin(rules=short_tails()), history.events)
        heal(stage, history.winner)
        for tape in stage.tapes:
            assert_same_verdicts(tape, random_thresholds(repr(history)))


@in_shards
def test_skipped_rounds_change_no_verdict(shard):
    for_each(histories(), is_judged_alike, shard)


@in_shards
def test_what_happens_in_skipped_rounds_changes_no_later_verdict(shard):
    harmless = ["write_once", "save", "stop_writes"] * 2 + ["start_writes"]
    calm = st.lists(events(harmless, (25, 1, 3, 7, 40, 70), node=0), min_size=2, max_size=5)
    harm = st.one_of(st.lists(events(["restart"], (12,), node=0), min_size=1, max_size=1), plots())
    steps = st.tuples(calm, harm).map(lambda parts: parts[0] + parts[1])
    for_each(st.builds(History, setups(), steps, st.just(0)), is_judged_alike, shard, share=0.15)


def held_in_its_fault(history):
    stage = Stage(history.setup._replace(lateness=None))
    with told_on_failure(stage):
        play(stage.begin(), history.events)
        return stage.run(30)


def lasting_alerts(stage, seconds, blinded=(), polls=0, kind=None):
    """Those that fire without a break for so long, while the first polls of some servers fail."""
    alerts, since = stage.firing(), len(stage.reports)
    for server in blinded:
        stage.diary.append((stage.now, f"{polls} polls of {server.address} fail: {kind}"))
        server.fails = kind
    stage.run(polls * INTERVAL)
    for server in blinded:
        server.fails = None
    stage.run(seconds - polls * INTERVAL)
    ended = {finding.id for report in stage.reports[since:] for finding in report.resolved}
    ended |= {f.id for f in alerts} - {f.id for f in stage.firing()}
    return {(f.rule, f.node, f.replica) for f in alerts if f.id not in ended}


def failed_polls_resolve_nothing(drawn):
    """The history is played twice, so that an alert which ends anyway is not held against it."""
    history, node, polls, kind = drawn
    expected = lasting_alerts(held_in_its_fault(history), 24)
    if not expected:
        return
    stage = held_in_its_fault(history)
    chosen = stage.servers if node is None else [stage.servers[node % len(stage.servers)]]
    blinded = [server for server in chosen if not server.fails]
    with told_on_failure(stage):
        resolved = expected - lasting_alerts(stage, 18, blinded, polls, kind)
        assert not resolved, f"resolved by failed polls: {resolved}"


@in_shards
def test_a_failed_poll_resolves_nothing(shard):
    node = st.sampled_from([0, None, 1, 2, 3])  # None: every one
    kind = st.sampled_from([FailureKind.TIMEOUT, FailureKind.CLOSED, FailureKind.AUTH])
    cases = st.tuples(histories(), node, st.integers(1, 4), kind)
    for_each(cases, failed_polls_resolve_nothing, shard, share=0.1)


def split_brain_stays(drawn):
    setup, load, changes = drawn
    stage = Stage(setup._replace(load=load))
    with told_on_failure(stage):
        stage.begin()
        # Each side gets a replica, to which it can hand over.
        old, rival, *spare = stage.data_nodes
        for master in (old, rival)[len(spare) :]:
            stage.data_nodes.append(replica := stage.add(master, persistence="rdb"))
            stage.data_sets[0].servers.append(replica)
        stage.run(4)
        rival.promote()
        rival.load = load
        stage.diary.append((stage.now, f"promote {rival.address}, and both take writes"))

        def check():
            assert stage.firing("split_brain"), "no split_brain, though two masters take writes"
            assert not stage.firing("writes_lost"), "false loss: both masters live"

        stage.run(40).after_step.append(check)
        play(stage, changes)
        stage.run(30)


@in_shards
def test_two_live_masters_keep_split_brain_firing(shard):
    names = ["take_over_as_planned"] * 4 + ["expire_backlog", "cut_link", "repair"] * 2
    changes = st.lists(events([*names, "restart_the_monitor"], (2, 7, 12)), min_size=3, max_size=8)
    cases = st.tuples(setups(("pair", "star")), LOADS, changes)
    for_each(cases, split_brain_stays, shard, share=0.1)


SLOWLY = Load(1, 30, adds=False)


@pytest.mark.parametrize(
    ("shape", "keys", "load", "steps"),
    [
        (
            "pair",
            5000,
            None,
            [
                Event("restart", 0, ("crash",), 0),
                Event("restart", 0, ("clean",), 0),
                Event("start_writes", 0, (SLOWLY,), 3),
                Event("kill", 0, (), 0),
            ],
        ),
        (
            "two pairs",
            3,
            SLOWLY,
            [Event("promote", 1, (), 0), Event("replicaof_a_stranger", 3, (0,), 0)],
        ),
    ],
    ids=["one snapshot is loaded twice", "two relatives follow one stranger"],
)
@pytest.mark.parametrize("winner", range(3))
def test_a_rare_history(shape, keys, load, steps, winner):
    setup = Setup(shape, 7.0, ("rdb",) * 4, keys, load, (0, 0, 0), False, None)
    tells_the_truth(History(setup, steps, winner))


TAKES_OVER_AND_BACK = [Event("take_over_as_planned", 1, (), 0), Event("promote", 0, (), 0)]
RARE_COUNTS = {
    "a master is demoted and promoted between two polls": [
        Event("start_writes", 0, (SLOWLY,), 1),
        *TAKES_OVER_AND_BACK,
    ],
    "it then takes writes": [*TAKES_OVER_AND_BACK, Event("start_writes", 0, (SLOWLY,), 1)],
    "a frozen master returns under a new id": [
        Event("promote", 1, (), 0),
        Event("expire_backlog", 0, (), 0),
        Event("kill", 1, (), 1),
        Event("start_writes", 0, (Load(20, 30, adds=False),), 2),
        Event("freeze", 0, (), 25),
    ],
}


@pytest.mark.parametrize("name", RARE_COUNTS)
def test_writes_are_counted_on_the_timeline_that_took_them(name):
    setup = Setup("sentinel", 7.0, ("rdb",) * 4, 5000, None, (0, 0, 0), False, None)
    tells_the_truth(History(setup, RARE_COUNTS[name], 0))


def test_a_replica_that_changed_over_past_the_last_poll_may_have_the_only_copy():
    setup = Setup("pair", 7.0, ("rdb",) * 4, 5000, None, (0, 0, 0), False, None)
    steps = [
        Event("write_once", 0, (False,), 0),
        Event("take_over_as_planned", 1, (), 1),
        Event("black_hole", 1, (), 0),
        Event("kill", 1, (), 0),
    ]
    tells_the_truth(History(setup, steps, 0))


def test_a_write_that_only_an_aof_shows_is_lost_with_its_master():
    setup = Setup("star", 7.0, ("rdb", "aof", "rdb", "rdb"), 5000, None, (0, 0, 0), False, None)
    steps = [
        Event("promote", 1, (), 2),
        Event("write_once", 1, (True,), 0),
        Event("kill", 1, (), 0),
    ]
    tells_the_truth(History(setup, steps, 0))


def test_a_failed_poll_keeps_the_risk_of_a_master_that_lists_its_heir():
    setup = Setup(
        "sentinel", 7.0, ("rdb", "rdb", "none", "rdb"), 5000, None, (0, 0, 0), False, None
    )
    steps = [Event("take_over_as_planned", 2, (), 2), Event("isolate", 2, (), 0)]
    failed_polls_resolve_nothing((History(setup, steps, 0), None, 1, FailureKind.TIMEOUT))
