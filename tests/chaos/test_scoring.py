"""The chaos run's own judgement: the truth that it derives, and the verdicts that it gives."""

from types import SimpleNamespace

import pytest

from tests.chaos import score
from tests.chaos.ledger import (
    ACKNOWLEDGED,
    KEY_PREFIX,
    LATE,
    REFUSED,
    UNANSWERED,
    WRITE_BYTES,
    Ledger,
    Truth,
)
from tests.chaos.plan import KINDS, PERSISTENCE, TOPOLOGIES, Fault, Plan, draw
from tests.chaos.score import Outcome

PROGRAMS = ["/cache/servers/redis-6.2/bin/redis-server", "/usr/bin/valkey-server"]
LOST = Truth(acknowledged=50, seen=40, at_most=50)


def outcome(truth=None, faults=("kill",), **fields):
    plan = Plan(1, "star", PROGRAMS[0], faults=tuple(Fault(kind, 10) for kind in faults))
    fields.setdefault("incidents", tuple((rule, ("warning",)) for rule in fields.get("pages", ())))
    return Outcome(plan, truth or Truth(), **fields)


def loss(summary="Writes were lost.", **evidence):
    return ({"summary": summary, "evidence": evidence},)


TWICE_CRITICAL = (("a", ("critical", "critical")),)
UNANSWERED_LOSS = loss("Their clients may not have received a reply.", lost_writes=5)


@pytest.mark.parametrize(
    ("episode", "mistake"),
    [
        (outcome(), None),
        (outcome(LOST, losses=loss(lost_writes=50, lost_bytes=10**6)), None),
        (outcome(LOST), score.MISSED),
        (outcome(Truth(acknowledged=5, at_most=5)), None),
        (outcome(losses=loss(lost_writes=1)), score.INVENTED),
        (outcome(Truth(came_back=9, at_most=9), losses=loss(lost_writes=9)), None),
        (outcome(Truth(late=5, at_most=5), losses=UNANSWERED_LOSS), None),
        (outcome(Truth(late=5, at_most=5), losses=loss(lost_writes=5)), score.INVENTED),
        (outcome(Truth(at_most=5), losses=UNANSWERED_LOSS), score.INVENTED_UNANSWERED),
        (outcome(LOST, losses=loss(lost_writes=51) + loss(lost_writes=9)), score.OVERSTATED),
        (outcome(LOST, losses=loss(lost_bytes=51 * WRITE_BYTES)), score.OVERSTATED),
        (outcome(faults=(), pages=("link_down",)), score.NEEDLESS_PAGE),
        (outcome(faults=["monitor_restart"], pages=("link_down",)), score.NEEDLESS_PAGE),
        (outcome(pages=("link_down",), pages_before_faults=1), score.NEEDLESS_PAGE),
        (outcome(stuck=("link_down",)), score.STUCK),
        (outcome(outage_seconds=31), score.SILENT),
        (outcome(outage_seconds=31, pages=("node_down", "writes_lost")), None),
        (outcome(pages=("node_down", "link_down")), score.REPEATED),
        (outcome(pages=("a", "a"), incidents=(("a", ("warning", "critical")),)), None),
        (outcome(pages=("a", "a"), incidents=(("a", ("critical", "warning")),)), score.REPEATED),
        (outcome(pages=("a", "a"), incidents=(("a", ("critical",)),)), score.REPEATED),
        (outcome(faults=["kill", "cut"], pages=("node_down", "link_down")), None),
        (outcome(pages=("a", "a"), incidents=TWICE_CRITICAL), score.REPEATED),
        (outcome(faults=["kill", "cut"], pages=("a", "a"), incidents=TWICE_CRITICAL), None),
    ],
)
def test_verdict(episode, mistake):
    assert episode.mistakes == ([mistake] if mistake else [])
    tolerated = (None, score.OVERSTATED)
    assert score.failed([episode]) == (mistake not in tolerated)


def test_table():
    table = score.table(
        [
            outcome(LOST),
            outcome(Truth(acknowledged=5, at_most=5)),
            outcome(LOST, losses=loss(lost_writes=101)),
            outcome(losses=loss(lost_writes=1)),
            outcome(Truth(late=5, at_most=5), losses=UNANSWERED_LOSS),
        ]
    )
    assert "| 3; 1 missed although polls saw the writes, 1 between two polls |" in table
    assert "no acknowledged write lost | 1 of 2 |" in table
    assert "received a reply | 1; 0 wrong |" in table
    assert "above the truth | 1 of 3 |" in table
    assert "twice the truth | 1 |" in table


def ledger_of(*fates):
    ledger = Ledger()
    for number, fate in enumerate(fates, 1):
        write = ledger.new_write()
        write.fate, write.position = fate, (b"old", 100 * number)
    return ledger


def master_with(*numbers):
    return SimpleNamespace(call=lambda *_: [f"{KEY_PREFIX}{number:06}" for number in numbers])


def info(own, offset, former="0", fork=-1):
    return (
        f"role:master\r\nmaster_replid:{own}\r\nmaster_replid2:{former}\r\n"
        f"master_repl_offset:{offset}\r\nsecond_repl_offset:{fork}\r\nrepl_backlog_active:1\r\n"
    ).encode()


def test_truth_tells_the_fates_apart():
    ledger = ledger_of(ACKNOWLEDGED, ACKNOWLEDGED, ACKNOWLEDGED, LATE, UNANSWERED, REFUSED)
    ledger.lacked_by(master_with(0))
    assert ledger.truth(master_with(0, 1)) == Truth(acknowledged=1, late=1, came_back=1, at_most=4)


@pytest.mark.parametrize(
    ("reply", "seen"),
    [(info("old", 250), 2), (info("new", 900), 0), (info("new", 900, "old", 101), 1)],
    ids=["same history", "another history", "before a fork"],
)
def test_a_poll_sees_the_writes_up_to_its_offset_however_it_is_split(reply, seen):
    for split in range(len(reply)):
        ledger = ledger_of(ACKNOWLEDGED, ACKNOWLEDGED, ACKNOWLEDGED)
        hear = ledger.tap()
        hear(reply[:split])
        hear(reply[split:])
        assert ledger.truth(master_with()).seen == seen


def test_a_poll_does_not_see_later_writes():
    ledger = Ledger()
    hear = ledger.tap()
    hear(info("old", 0))
    write = ledger.new_write()
    write.fate, write.position = ACKNOWLEDGED, (b"old", 0)
    hear(b"+OK\r\n")
    assert ledger.truth(master_with()).seen == 0


def test_seed_and_number_fix_a_plan_and_plans_cover_everything():
    plans = [draw(1, number, PROGRAMS) for number in range(1, 201)]
    assert draw(1, 17, PROGRAMS) == plans[16] != draw(2, 17, PROGRAMS)
    assert len({(p.topology, p.program) for p in plans[:8]}) == len(TOPOLOGIES) * len(PROGRAMS)
    assert {plan.persistence for plan in plans} == set(PERSISTENCE)
    assert {fault.kind for plan in plans for fault in plan.faults} == set(KINDS)
    assert {len(plan.faults) for plan in plans} == {0, 1, 2}


@pytest.mark.parametrize(("seconds", "is_too_often"), [(4, True), (18, False)])
def test_a_client_that_stays_on_a_replica_is_a_fault_of_its_own(seconds, is_too_often):
    pages = ("node_down", "writes_refused")
    episode = outcome(faults=("stale_client",), pages=pages, misdirected_seconds=seconds)
    assert episode.paged_too_often is is_too_often
