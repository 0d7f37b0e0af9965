"""The truth that is read from logs and acts, and the verdicts on true and on spoiled stories."""

from datetime import UTC, datetime

import pytest

from tests.chaos import score
from tests.chaos.ledger import Truth
from tests.chaos.plan import Fault, Plan
from tests.chaos.stories.chronicle import (
    Chronicle,
    Happening,
    links_of_the_dead,
    logged,
    merged,
    periods,
    write_gaps,
)
from tests.chaos.stories.claims import Claim, invented
from tests.chaos.stories.compare import (
    INVENTED_EVENT,
    MISSING_EVENT,
    WRONG_DURATION,
    WRONG_GAP,
    WRONG_LOSS,
    WRONG_OUTAGE,
    mismatches,
)

A, B = "127.2.0.1:1001", "127.2.0.2:1002"
ZERO = 1_800_000_000


def at(seconds):
    return f"{datetime.fromtimestamp(ZERO + seconds, UTC):%FT%TZ}"


def happened(kind, start, end=None, *nodes, by=""):
    return Happening(ZERO + start, ZERO + (start if end is None else end), kind, *nodes, by=by)


def chronicle(*more):
    """A is killed, Sentinel promotes B after 8 s, and A returns as its replica after 40 s."""
    happenings = [
        happened("trouble", 0, 42),
        happened("master", -60, 40, A),
        happened("killed", 0, 40, A),
        happened("disconnected", 0, 0, A, B),
        happened("no_writes", 0, 8.5),
        happened("promoted", 8, 8, B, by="sentinel"),
        happened("master", 8, 60, B),
        happened("restarted", 40, 40, A),
        happened("full_sync_started", 41, 41, B, A),
        happened("full_sync_finished", 42, 42, B, A),
    ]
    return Chronicle(tuple(sorted([*happenings, *more])), (A, B))


def event(time, kind, summary):
    return {"time": at(time), "kind": kind, "summary": summary}


DEATH = event(1, "went_down", f"{A} went down: connection refused")
PROMOTION = event(9, "promoted", f"{B} became a master: Sentinel promoted it in place of {A}")
SYNCED = event(43, "full_sync_finished", f"{A} finished a full sync from {B} (took 2 s)")
TIMELINE = [
    DEATH,
    event(1, "disconnected", f"{B} lost its link to {A}"),
    event(9, "incident_opened", "The incident was opened as critical."),
    PROMOTION,
    event(41, "restarted", f"{A} restarted"),
    event(41, "came_back", f"{A} answered again, as a replica"),
    event(41, "full_sync_started", f"a replica began a full sync from {B}"),
    SYNCED,
    event(43, "connected", f"{A} has a working link to {B}"),
]


def story(finding=(), failover=(), **fields):
    about = {"rule": "node_down", "node": A, "replica": None, "summary": f"{A} did not answer."}
    about |= {"started_at": at(1), "ended_at": at(41)}
    true_failover = {"at": at(9), "old_master": A, "new_master": B, "promoted_by": "sentinel"}
    true_failover |= {"write_outage_seconds": 8, "write_outage_bounds": (6, 10), "lost_writes": 20}
    return about | {
        "fault_started_at": at(1),
        "fault_ended_at": at(41),
        "seconds": 40,
        "unwatched_seconds": 0,
        "timeline": TIMELINE,
        "findings": [about | {"evidence": {"down_seconds": 38}} | dict(finding)],
        "failovers": [true_failover | dict(failover)],
        "losses": [],
        "gaps": [],
        "links": [],
        **fields,
    }


def timeline(*added, without=None):
    return story(timeline=[*(each for each in TIMELINE if each is not without), *added])


def chart(*points):
    times, lags = [ZERO + time for time, _ in points], [lag for _, lag in points]
    figures = dict.fromkeys(("lag_seconds", "lag_bytes", "buffer_bytes"), lags)
    return [{"upstream": B, "replica": A, "times": times, **figures}]


def gap(start, end):
    return [{"started_at": at(start), "ended_at": at(end), "reason": "stopped"}]


def verdict(told, *more):
    return {kind for kind, _ in mismatches([told], [], chronicle(*more), most_lost=20)}


SPOILED = {
    "a sync of the wrong kind": (
        timeline(event(41, "partial_sync", f"{A} resumed from the backlog of {B}")),
        INVENTED_EVENT,
    ),
    "a link the wrong way round": (
        timeline(event(43, "full_sync_finished", f"{B} finished a full sync from {A}")),
        INVENTED_EVENT,
    ),
    "the wrong node": (timeline(event(1, "went_down", f"{B} went down")), INVENTED_EVENT),
    "one event twice": (timeline(SYNCED), INVENTED_EVENT),
    "too early": (timeline(SYNCED | {"time": at(37)}, without=SYNCED), INVENTED_EVENT),
    "too late": (timeline(SYNCED | {"time": at(58)}, without=SYNCED), INVENTED_EVENT),
    "an unknown kind": (timeline(event(9, "melted", f"{B} melted")), INVENTED_EVENT),
    "the wrong promoter": (story(failover={"promoted_by": "REPLICAOF"}), INVENTED_EVENT),
    "the wrong old master": (story(failover={"old_master": B}), INVENTED_EVENT),
    "a master called a replica": (
        story({"summary": f"At the time: Replica {A} is down."}),
        INVENTED_EVENT,
    ),
    "a dead node called alive": (
        story({"evidence": {"down_seconds": 38, "heard_by": ["its replica"]}}),
        INVENTED_EVENT,
    ),
    "no death": (timeline(without=DEATH), MISSING_EVENT),
    "no promotion": (timeline(without=PROMOTION), MISSING_EVENT),
    "a long outage": (story(failover={"write_outage_seconds": 11.6}), WRONG_OUTAGE),
    "a short outage": (story(failover={"write_outage_seconds": 5.4}), WRONG_OUTAGE),
    "an unknown outage": (story(failover={"write_outage_seconds": None}), WRONG_OUTAGE),
    "no failover": (story(failovers=[]), WRONG_OUTAGE),
    "a failover's loss": (story(failover={"lost_writes": 21}), WRONG_LOSS),
    "a sum of losses": (story(losses=[{"evidence": {"lost_writes": 11}}] * 2), WRONG_LOSS),
    "the hold time": (story(seconds=50), WRONG_DURATION),
    "a finding's hold time": (story({"ended_at": at(52)}, seconds=51), WRONG_DURATION),
    "an early end": (story({"ended_at": at(35)}, seconds=34), WRONG_DURATION),
    "a late start": (story({"started_at": at(8)}, seconds=33), WRONG_DURATION),
    "an early figure": (story({"evidence": {"down_seconds": 12}}), WRONG_DURATION),
    "a slow sync": (
        timeline(SYNCED | {"summary": SYNCED["summary"].replace("2 s", "5 s")}, without=SYNCED),
        WRONG_DURATION,
    ),
    "a lag from before the fault": (story(links=chart((10, 30), (12, 0))), WRONG_DURATION),
    "a gap that was none": (story(gaps=gap(20, 30)), WRONG_GAP),
}


def test_a_true_story_passes():
    assert verdict(story()) == set()


@pytest.mark.parametrize(("told", "mismatch"), SPOILED.values(), ids=SPOILED)
def test_each_untruth_is_found_and_fails_the_run(told, mismatch):
    plan = Plan(1, "sentinel", "redis-server", faults=(Fault("kill", 40),))
    outcome = score.Outcome(plan, Truth(at_most=20), post_mortems=(told,), chronicle=chronicle())
    assert outcome.mistakes == [mismatch]
    assert score.failed([outcome])
    assert f"| {mismatch.capitalize()} | 1 |" in score.table([outcome])


def test_an_event_of_no_incident_is_checked_too():
    events = [DEATH, event(9, "restarted", f"{B} restarted")]
    [(kind, text)] = mismatches([], events, chronicle(), most_lost=0)
    assert (kind, f"{B} restarted" in text) == (INVENTED_EVENT, True)


@pytest.mark.parametrize(("seconds", "is_wrong"), [([8], False), ([2], True), ([], True)])
def test_the_review_has_each_failover_with_its_outage(seconds, is_wrong):
    failover = {"at": at(9), "old_master": A, "new_master": B}
    review = {"failovers": [failover | {"write_outage_seconds": each} for each in seconds]}
    found = mismatches([], [], chronicle(), 0, review)
    assert [kind for kind, _ in found] == [WRONG_OUTAGE] * is_wrong


@pytest.mark.parametrize(("promoted_at", "is_true"), [(8.5, True), (7.5, False)])
def test_a_master_of_under_a_second_can_be_replaced(promoted_at, is_true):
    failover = {"at": at(9), "old_master": B, "new_master": A, "write_outage_seconds": 8}
    back = chronicle(happened("promoted", promoted_at, promoted_at, A))
    found = mismatches([], [], back, 0, {"failovers": [failover]})
    assert (INVENTED_EVENT not in dict(found)) is is_true


def test_a_node_that_the_monitor_cannot_reach_has_not_gone_down():
    cut_off = happened("hidden", 20, 26, B)
    assert verdict(timeline(event(21, "stopped_answering", f"{B} stopped")), cut_off) == set()
    assert verdict(timeline(event(21, "went_down", f"{B} went down")), cut_off) == {INVENTED_EVENT}


def test_a_stop_of_the_monitor_must_be_a_gap_also_in_the_charts():
    stop, times = happened("stopped", 20, 30), {"seconds": 30, "unwatched_seconds": 10}
    assert verdict(story(), stop) == {WRONG_GAP}
    broken, unbroken = chart((19, 1), (20, None), (31, 1)), chart((19, 1), (31, 1))
    assert verdict(story(gaps=gap(19, 31), links=broken, **times), stop) == set()
    assert verdict(story(gaps=gap(19, 31), links=unbroken, **times), stop) == {WRONG_GAP}


@pytest.mark.parametrize(("bounds", "mismatch"), [((4, 20), set()), ((12, 20), {WRONG_OUTAGE})])
def test_what_happens_in_a_gap_is_told_after_it_and_has_only_bounds(bounds, mismatch):
    told = story(
        failover={"at": at(21), "write_outage_seconds": None, "write_outage_bounds": bounds},
        timeline=[DEATH, PROMOTION | {"time": at(21)}],
        gaps=gap(5, 21),
    )
    assert verdict(told, happened("stopped", 6, 20)) == mismatch


@pytest.mark.parametrize(("lost", "mismatch"), [((-3, 0.5), {WRONG_OUTAGE}), ((20, 30), set())])
def test_a_loss_must_tell_the_outage_of_the_failover_that_caused_it(lost, mismatch):
    told = story(rule="writes_lost", started_at=at(41), ended_at=None, findings=[], failovers=[])
    assert verdict(told, happened("lost", *lost)) == mismatch


def test_the_writers_own_pause_need_not_be_an_outage():
    assert verdict(story(failover={"write_outage_seconds": 1}), happened("paused", 0, 6)) == set()


def log(*lines):
    return "".join(
        f"{process} {datetime.fromtimestamp(ZERO + time):%d %b %Y %T.%f}"[:-3] + f" * {text}\n"
        for time, process, text in lines
    )


def test_the_logs_give_roles_restarts_and_syncs_once_each():
    of_a = log(
        (0, "7:M", "Ready to accept connections"),
        (1, "7:M", f"Replica {B} asks for synchronization"),
        (1, "7:M", "Partial resynchronization not accepted: Replication ID mismatch"),
        (1.1, "8:C", "DB saved on disk"),
        (5, "7:M", f"Replica {B} asks for synchronization"),
        (5, "7:M", f"Partial resynchronization request from {B} accepted."),
        (20, "9:S", "Ready to accept connections"),
    )
    of_b = log(
        (1, "5:S", f"Connecting to PRIMARY {A}"),
        (2, "5:S", "PRIMARY <-> REPLICA sync: Finished with success"),
        (4, "5:M", "Connection with primary lost."),
        (4, "5:S", f"Connecting to PRIMARY {A}"),
        (5.125, "5:S", "Successful partial resynchronization with primary."),
        (14, "5:M", "PRIMARY MODE enabled (user request from 'id=6 addr=127.2.0.3:5000')"),
    )
    found = [*logged(of_a, A, ZERO + 30), *logged(of_b, B, ZERO + 30)]
    found += periods([(ZERO + 10, "killed"), (ZERO + 11, "killed"), (ZERO + 20, None)], 0, A)
    assert merged([*found, *links_of_the_dead(found)]) == (
        happened("master", 0, 20, A),
        happened("full_sync_started", 1, 1, A, B),
        happened("full_sync_finished", 2, 2, A, B),
        happened("disconnected", 4, 4, A, B),
        happened("partial_sync", 5, 5, A, B),
        happened("disconnected", 10, 10, A, B),
        happened("killed", 10, 20, A),
        happened("promoted", 14, 14, B, by="sentinel"),
        happened("master", 14, 30, B),
        happened("demoted", 20, 20, A),
        happened("restarted", 20, 20, A),
    )


def test_the_writers_outages_are_the_times_between_its_executed_writes():
    gaps = write_gaps([0, 0.2, 0.4, 5, 5.2], now=9)
    assert [(each.start, each.end) for each in gaps] == [(0.4, 5), (5.2, 9)]


def test_an_event_that_names_no_replica_leaves_the_named_one_its_sync():
    syncs = happened("partial_sync", 1, 1, A, B), happened("partial_sync", 2, 2, A, "127.2.0.3:3")
    unnamed, named = (
        Claim(ZERO + 2, "partial_sync", f"{replica} resumed from the backlog of {A}")
        for replica in ("a replica", B)
    )
    assert invented([unnamed, named], Chronicle(syncs)) == []
    assert invented([unnamed, named, unnamed], Chronicle(syncs)) == [unnamed]
    assert invented([named, named], Chronicle(syncs)) == [named]


@pytest.mark.parametrize(("lines", "syncs"), [(2, 1), (4, 2)])
def test_two_lines_in_one_moment_are_one_partial_sync(lines, syncs):
    assert len(merged(happened("partial_sync", i / 20, None, A, B) for i in range(lines))) == syncs
