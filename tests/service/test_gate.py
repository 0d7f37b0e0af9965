"""The daemon's gate, on a simulated world whose time passes while the gate waits."""

import asyncio
from types import SimpleNamespace

import pytest

from redismon.facts.address import split_address
from redismon.service import gate
from tests.synthetic import pair
from tests.synthetic_groups import guarded


@pytest.fixture
def ask(monkeypatch):
    def call(world, server, polls=True):
        async def pass_a_second(_):
            if polls:
                world.run(1)
            else:
                world.now += 1

        monkeypatch.setattr(gate, "asyncio", SimpleNamespace(sleep=pass_a_second))
        monitor = SimpleNamespace(
            now=lambda: world.now,
            cores=lambda: {"test": world.core},
            catch_up=lambda name: None,
            evaluate_next_round=lambda: None,
        )
        world.now += 1
        return asyncio.run(gate.can_stop(monitor, getattr(server, "address", server)))

    return call


def test_a_yes_waits_for_the_next_polls(ask):
    world, master, _ = pair()
    rounds = len(world.reports)
    assert ask(world, master).safe
    assert len(world.reports) > rounds


def test_a_replica_that_died_since_the_last_poll_is_not_counted(ask):
    world, master, replica = pair()
    replica.kill()
    verdict = ask(world, master)
    assert not verdict.safe
    assert replica.address in verdict.reason


def test_a_sentinel_that_died_since_the_last_poll_is_not_counted(ask):
    world, _, _, (first, second, _) = guarded()
    first.kill()
    assert not ask(world, second).safe


@pytest.mark.parametrize("longest_wait", [1, gate.LONGEST_WAIT])
def test_nothing_is_safe_once_polling_stops(ask, monkeypatch, longest_wait):
    monkeypatch.setattr(gate, "LONGEST_WAIT", longest_wait)
    for index in range(5):
        world, *_ = guarded()
        assert not ask(world, world.servers[index], polls=False).safe


def test_an_unknown_node(ask):
    world, *_ = pair()
    assert ask(world, "10.9.9.9:6379") is None


@pytest.mark.parametrize("stays_silent", [False, True])
def test_one_late_acknowledgement_gets_another_poll(ask, stays_silent):
    world, master, replica = pair()
    host, port = split_address(replica.address)
    line = f"ip={host},port={port},state=online,offset={master.offset}"
    master.info["slave0"] = f"{line},lag=2"
    world.run(2)
    master.info["slave0"] = f"{line},lag={4 if stays_silent else 0}"
    assert ask(world, master).safe is not stays_silent
