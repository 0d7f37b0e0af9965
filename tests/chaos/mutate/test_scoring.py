"""The score of mutations, and the limits of what is drawn, without servers."""

import json
import random
from dataclasses import replace

import pytest

from tests.chaos.mutate import score, values
from tests.chaos.mutate.client import LOGIN
from tests.chaos.mutate.mutations import KINDS, Mutation
from tests.chaos.mutate.plan import Trial, draw
from tests.chaos.mutate.score import Outcome, names_change
from tests.chaos.mutate.stage import KEYS, TAKEOVER, news

PROGRAMS = ["/servers/redis-6.2/bin/redis-server", "/servers/valkey-9.1/bin/valkey-server"]
MEMORY = Mutation('maxmemory from "0" to "1mb"', ("maxmemory",))
PASSWORD = Mutation('masterauth from "x" to ""', ("masterauth",))
RIGHT = Outcome(Trial(1, "star", PROGRAMS[0]), MEMORY)
HARMED = replace(RIGHT, harms=("after a failover, SET fails: OOM",))
REFUSED = replace(RIGHT, called_safe=False, reasons=("b is too small",))
FAULTY = replace(RIGHT, faults=("SET fails: OOM",))
NAMED = replace(FAULTY, pages=("a refuses writes.\nmaxmemory went from 0 to 1 MB.",))
SPARE_PORT = 40123


@pytest.mark.parametrize(
    ("outcome", "mistakes"),
    [
        (RIGHT, []),
        (HARMED, [score.FALSE_SAFE]),
        (replace(HARMED, called_safe=False), []),
        (REFUSED, [score.FALSE_REFUSAL]),
        (replace(REFUSED, lasting_faults=("SET",)), []),
        (replace(HARMED, lasting_faults=("GET",)), [score.FALSE_SAFE]),
        (replace(RIGHT, crashed=True), [score.CRASHED]),
        (FAULTY, [score.NO_PAGE]),
        (replace(FAULTY, pages=("a refuses writes.",)), [score.UNNAMED]),
        (replace(FAULTY, pages=("a is full.\nRaise maxmemory.",)), [score.ONLY_MENTIONED]),
        (NAMED, []),
    ],
)
def test_mistakes(outcome, mistakes):
    assert outcome.mistakes == mistakes


def test_only_a_hidden_cause_that_the_verdict_names_is_counted_apart():
    answer = json.dumps({"notes": ["Not checked: masterauth and maxmemory."]})
    admitted = replace(HARMED, mutation=PASSWORD, answer=answer)
    assert admitted.mistakes == [score.NOT_CHECKED]
    assert not score.failed([admitted])
    assert "named as not checked | 1 |" in score.table([admitted])
    assert replace(admitted, answer="{}").mistakes == [score.FALSE_SAFE]
    assert replace(admitted, mutation=MEMORY).mistakes == [score.FALSE_SAFE]


@pytest.mark.parametrize(
    ("page", "is_named"),
    [
        ("a is full. maxmemory went from 0 to 1 MB 5 s ago.", True),
        ("On a, MAXMEMORY was changed.", True),
        ("maxmemory-policy went from noeviction to allkeys-lru.", False),
        ("hz went from 10 to 20. Raise maxmemory.", False),
        ("hz went from 10 to 20\nCONFIG SET maxmemory 2mb", False),
    ],
)
def test_a_page_names_a_change_in_one_sentence(page, is_named):
    assert names_change(page, MEMORY) == is_named


def test_a_page_need_only_point_at_a_password():
    assert names_change("Set masterauth on b.", PASSWORD)


def test_limits_of_a_run():
    assert score.failed([HARMED, *[RIGHT] * 199])
    assert not score.failed([REFUSED, *[RIGHT] * 19])
    assert score.failed([REFUSED, *[RIGHT] * 18, replace(HARMED, called_safe=False)])
    assert not score.failed([FAULTY, *[NAMED] * 9])
    assert score.failed([FAULTY, *[NAMED] * 8])


def test_table_and_line():
    table = score.table([RIGHT, HARMED, REFUSED, FAULTY, NAMED])
    assert "| Harmful stops called safe | 1 | 0 |" in table
    assert "| Harmless stops refused | 1 of 4 (25.0%) | 5% |" in table
    assert "names the change | 1 of 2 (50.0%) | at least 90% |" in table
    assert "| Faults with no page | 1 |" in table
    assert str(HARMED) == f"Mutation: {MEMORY}. Gate: safe. The stop: {HARMED.harms[0]}"


def test_only_a_new_fault_is_harm():
    assert news({"SET": "OOM", "GET": "NOPERM"}, {"SET": "NOPERM"}) == {"GET": "NOPERM"}
    after = {"SET": "OOM", KEYS: "gone", TAKEOVER: "none"}
    assert news(after, {LOGIN: "WRONGPASS"}) == {KEYS: "gone", TAKEOVER: "none"}


def drawn(name, value):
    return set(values.candidates(random.Random(1), name, value, SPARE_PORT))


def test_values_have_the_type_of_the_present_one():
    assert drawn("appendonly", "yes") == {"no"}
    assert drawn("hz", "10") == {"0", "1", "5", "20", "100"}
    assert "1mb" in drawn("maxmemory", "0")
    assert {len(each.split()) for each in drawn("save", "10 1")} == {0, 2}
    refusal = "CONFIG SET failed - argument(s) must be one of the following: everysec, always, no"
    assert set(values.choices(random.Random(1), refusal, "no")) == {"everysec", "always"}


def test_no_value_leaves_loopback_or_the_servers_directory():
    assert values.TEXT.startswith("127.")
    for name in ("replica-announce-ip", "logfile", "pidfile", "a-future-host"):
        assert drawn(name, "") == {values.TEXT}
    for name in ("replica-announce-port", "cluster-port", "a-future-port"):
        assert drawn(name, "0") == {str(SPARE_PORT)}
    for name in ("bind", "port", "replicaof", "daemonize", "syslog-enabled", "unixsocket"):
        assert drawn(name, "no") == set()


def test_plans_repeat_and_cover_every_kind():
    plans = [draw(1, number, PROGRAMS) for number in range(1, 201)]
    assert plans[16] == draw(1, 17, PROGRAMS) != draw(2, 17, PROGRAMS)
    assert {plan.kind for plan in plans} == set(KINDS)
    assert len({(plan.topology, plan.program) for plan in plans}) == 6
    assert {plan.stopped for plan in plans} == {"a", "b", "s2"}
    assert all(plan.databases == (0,) for plan in plans if plan.topology == "cluster")
