"""Reserved stops, on a simulated world whose time passes while the gate waits."""

import asyncio
import json
import time
from types import SimpleNamespace

import pytest

from redismon.engine.core import Core
from redismon.facts.observations import FailureKind
from redismon.recording.records import decode
from redismon.recording.translate import observation_of, step_lines
from redismon.service import gate
from redismon.service.admin import Admin
from redismon.storage.state import freeze, pack, unpack
from redismon.web.admin import AdminRoutes, Refusal
from tests.synthetic import INTERVAL, group, pair
from tests.synthetic_groups import clustered, guarded, refusal, verdict


@pytest.fixture
def daemon(monkeypatch):
    def start(world, can_save=True):
        async def pass_a_second(_):
            world.run(1)
            await asyncio.sleep(0)

        async def save():
            return can_save

        async def post(*bodies):
            world.now += 1
            answers = await asyncio.gather(*(routes.stops(json.dumps(b).encode()) for b in bodies))
            return [{**json.loads(each.body), "status": each.status} for each in answers]

        monkeypatch.setattr(gate, "asyncio", SimpleNamespace(sleep=pass_a_second))
        monkeypatch.setattr(time, "time", lambda: world.now)
        monitor = SimpleNamespace(
            ready=True,
            now=lambda: world.now + 0.1,
            cores=lambda: {"test": world.core},
            catch_up=lambda name: None,
            work_off=lambda name: None,
            evaluate_next_round=lambda name: None,
            tell=lambda name, *announcements: world.step(announcements),
        )
        admin = Admin(monitor, gate.Gate(monitor), save)
        routes = AdminRoutes(admin, monitor)
        return SimpleNamespace(
            admin=admin,
            at_once=lambda *bodies: asyncio.run(post(*bodies)),
            post=lambda **body: asyncio.run(post(body))[0],
        )

    return start


def test_a_yes_reserves_the_stop_and_opens_a_window(daemon):
    world, master, replica = pair()
    answer = daemon(world).post(node=replica.address, reason="kernel")
    assert (answer["status"], answer["safe"], answer["saved"]) == (200, True, True)
    [window] = answer["maintenance"]
    assert (window["node"], window["reason"], window["reserved"]) == (
        replica.address,
        "kernel",
        True,
    )
    assert f"with {replica.address} stopped too" in refusal(world, master)
    assert "reserved stop" in verdict(world, master).remedies[0]
    # Its own hook asks again, just before it stops.
    assert verdict(world, replica).safe


def test_a_no_changes_nothing(daemon):
    world, master, replica = pair()
    api = daemon(world)
    assert api.post(node=[master.address, replica.address])["status"] == 503
    assert api.post(node="10.9.9.9")["status"] == 404
    assert world.report.windows == ()


def conflicts():
    world, master, replica = pair()
    yield world, master, replica
    yield (world := pair()[0]), world.servers[1], world.servers[1]
    world, _, _, guards = guarded()
    yield world, *guards[:2]
    world, masters, _ = clustered()
    yield world, *masters[:2]


@pytest.mark.parametrize("case", range(4), ids=["pair", "same node", "sentinels", "masters"])
def test_two_rollouts_at_once_get_one_yes(daemon, case):
    world, *servers = list(conflicts())[case]
    answers = daemon(world).at_once(*({"node": each.address} for each in servers))
    assert sorted(each["status"] for each in answers) == [200, 503]
    assert len(world.report.windows) == 1


def test_stops_that_do_not_conflict_are_both_allowed(daemon):
    world, _, *replicas = group(2)
    answers = daemon(world).at_once(*({"node": each.address} for each in replicas))
    assert [each["status"] for each in answers] == [200, 200]


def test_it_ends_when_the_node_has_restarted_and_is_healthy(daemon):
    world, master, replica = pair()
    daemon(world).post(node=replica.address)
    assert refusal(world.run(30), master)
    replica.fails = FailureKind.TIMEOUT
    world.run(10)
    replica.fails = None
    assert refusal(world.run(20), master), "it has not stopped yet"

    replica.kill()
    world.run(30)
    replica.cut = True
    replica.start_empty()
    assert world.run(20).report.windows
    replica.cut = False
    assert world.run(60).report.windows == ()
    assert verdict(world, master).safe
    assert world.paged == []


def test_it_ends_when_the_time_is_up_or_its_window_is_ended(daemon):
    world, master, replica = pair()
    api = daemon(world)
    api.post(node=replica.address, seconds=20)
    assert verdict(world.run(22), master).safe
    api.post(node=replica.address)
    api.admin.end(None, replica.address)
    assert verdict(world, master).safe


def test_a_later_window_does_not_shorten_it(daemon):
    world, master, replica = pair()
    api = daemon(world)
    api.post(node=replica.address)
    api.admin.start(None, replica.address, 5, "")
    assert refusal(world.run(10), master)


def test_it_is_in_the_saved_state_and_in_a_recording(daemon):
    world, master, replica = pair()
    daemon(world).post(node=replica.address)
    [window] = world.report.windows
    assert observation_of(decode(step_lines("test", [window], 1, 1).splitlines()[0])) == window

    saved = unpack(pack(world.now, {"test": freeze(world.core.memory)}))
    world.core = Core(world.core.deployment, INTERVAL, memory=saved.deployments["test"])
    assert "stopped too" in refusal(world.run(10), master)


def test_a_reservation_that_is_not_on_disk_says_so(daemon):
    world, _, replica = pair()
    answer = daemon(world, can_save=False).post(node=replica.address)
    assert (answer["saved"], "not on disk" in answer["notes"][0]) == (False, True)


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"node": []},
        {"node": 5},
        {"node": "a:b"},
        {"host": "a:1"},
        {"zone": "\n"},
        {"run_id": "a"},
        {"node": "a", "seconds": 0},
        {"node": "a", "for_good": "yes"},
        {"node": "a", "nodes": ["b"]},
        {"node": [f"a{number}" for number in range(1001)]},
    ],
)
def test_a_wrong_request(daemon, body):
    with pytest.raises(Refusal) as refused:
        daemon(pair()[0]).post(**body)
    assert refused.value.status == 400
