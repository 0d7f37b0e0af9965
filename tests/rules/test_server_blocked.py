"""Repeated stalls, the slow log, and the links of a blocked server."""

import pytest

from redismon.facts.events import EventKind
from redismon.facts.observations import FailureKind
from redismon.parse.questions import reduced
from redismon.recording.redact import redact_reply
from tests.synthetic import World, pair

SLOW_LOG = "SLOWLOG GET 32"


@pytest.fixture(autouse=True, params=[False, True], ids=["every round", "quiet rounds skipped"])
def quiet_filter(request, monkeypatch):
    monkeypatch.setattr(World, "skips_quiet_rounds", request.param)


def test_stalls_of_under_a_second_are_one_page_however_often_they_pause():
    world, master, _ = pair()
    for _ in range(4):
        master.calls["keys"] = (1, 400_000)
        world.run(30)
        assert world.finding("server_blocked").summary.startswith(f"KEYS blocked {master.address}")
        master.calls["keys"] = (0, 0)
        world.run(60)
    assert (world.paged, len(world.alerts("server_blocked"))) == (["server_blocked"], 1)
    assert not world.run(80).firing("server_blocked")


@pytest.mark.parametrize(
    ("command", "calls"),
    [("set", (70_000, 10)), ("keys", (1, 210_000)), ("ft.search", (1, 600_000))],
    ids=["many fast calls", "a small share", "a module's own threads"],
)
def test_load_that_is_no_block(command, calls):
    world, master, _ = pair()
    master.calls[command] = calls
    assert world.run(120).noise == []


@pytest.mark.parametrize("kind", [FailureKind.BUSY, FailureKind.TIMEOUT])
def test_a_master_that_misses_a_poll_keeps_its_link(kind):
    world, master, _ = pair()
    master.fails = kind
    world.run(4)
    master.fails = None
    history = world.run(10).core.snapshot.nodes[master.address].history
    assert history.of_kind(EventKind.DISCONNECTED) == ()


def test_only_the_time_the_command_and_the_client_of_a_slow_call_are_kept():
    reply = [
        [9, 1700, 4_000_000, ["EVAL", "return 'secret'", "1", "key", "arg"], "10.0.0.9:1", "job"],
        [8, 1690, 900_000, ["renamed-secret", "GET", "*"], "10.0.0.9:2", ""],
        [7, 1680, 11_000, ["GET", "key"], "10.0.0.9:3", "quick"],
        [6, "nonsense"],
        None,
    ]
    kept = {"9": "1700 4000000 eval job at 10.0.0.9:1", "8": "1690 900000  10.0.0.9:2"}
    assert reduced(SLOW_LOG, reply) == redact_reply(SLOW_LOG, reply) == kept
