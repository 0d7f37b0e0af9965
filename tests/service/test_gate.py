"""The daemon's gate, on a simulated world whose time passes while the gate waits."""

import asyncio
from types import SimpleNamespace

import pytest

from redismon.engine.failover import needs_another_poll
from redismon.facts.address import split_address
from redismon.service import gate
from tests.synthetic import World, pair
from tests.synthetic_groups import about, guarded


@pytest.fixture
def ask(monkeypatch):
    def call(world, server, polls=True, backlog=lambda: None):
        async def pass_a_second(_):
            if polls:
                world.run(1)
            else:
                world.now += 1

        monkeypatch.setattr(gate, "asyncio", SimpleNamespace(sleep=pass_a_second))
        monitor = SimpleNamespace(
            now=lambda: world.now + 0.1,  # after the polls of this second
            cores=lambda: {"test": world.core},
            catch_up=lambda name: None,
            work_off=lambda name: backlog(),
            evaluate_next_round=lambda name: None,
        )
        world.now += 1
        return asyncio.run(gate.Gate(monitor).can_stop(about(server)))

    return call


def test_a_yes_waits_for_the_next_polls(ask):
    world, master, _ = pair()
    rounds = len(world.reports)
    assert ask(world, master).safe
    assert len(world.reports) > rounds


def test_a_yes_is_not_given_while_later_polls_wait_to_be_evaluated(ask):
    world, master, replica = pair()

    def later_polls():
        replica.kill()
        world.run(2)

    assert not ask(world, master, backlog=later_polls).safe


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


@pytest.mark.parametrize("name", ["10.9.9.9:6379", "a" * 40])
def test_an_unknown_node(ask, name):
    world, *_ = pair()
    assert ask(world, name).is_unknown


def test_a_run_id_stands_for_the_address_and_waits_for_the_next_polls_too(ask):
    world, master, replica = pair()
    verdict = ask(world, master.run_id)
    assert (verdict.address, verdict.safe) == (master.address, True)
    replica.kill()
    assert not ask(world, master.run_id).safe


def acknowledges(master, replica, lag):
    host, port = split_address(replica.address)
    master.info["slave0"] = f"ip={host},port={port},state=online,offset={master.offset},lag={lag}"


@pytest.mark.parametrize(
    ("lags", "is_safe"),
    [((2, 0), True), ((0, 2, 0), True), ((2, 2, 0), True), ((2, 4), False), ((2,) * 9, False)],
)
def test_a_late_acknowledgement_gets_another_poll(ask, monkeypatch, lags, is_safe):
    world, master, replica = pair(writes=0)
    lags, poll = iter(lags), world._round
    monkeypatch.setattr(
        world, "_round", lambda: (acknowledges(master, replica, next(lags)), poll())
    )
    assert ask(world.run(2), master).safe is is_safe


def test_a_late_link_of_another_master_delays_no_answer():
    world = World()
    masters = [world.add(), world.add()]
    replicas = [world.add(master) for master in masters]
    acknowledges(masters[0], replicas[0], 2)
    cores = [world.watch(*masters).run(10).core]
    waits = [needs_another_poll(cores, about(server)) for server in (*masters, *replicas)]
    assert waits == [True, False, True, False]
