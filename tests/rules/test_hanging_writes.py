"""Writes that hang, and errors that only harm when they last."""

import random
from math import inf

import pytest

from redismon.collect.watcher import OFF_BEAT
from tests import synthetic_replies
from tests.synthetic import INTERVAL, KB, World, pair
from tests.synthetic_groups import guarded

WORKER = "id=8 addr=10.9.9.8:50000 flags=b idle=900 cmd=blpop\n"
SENTINEL = "id=6 addr=10.9.9.6:50000 name=sentinel-1234abcd-cmd flags=b cmd=publish\n"
WRITER = "id=9 addr=10.9.9.7:50000 flags=b idle=3 cmd=set\n"
VERSIONS = {
    "6.2": {"redis_version": "6.2.14"},
    "7.2": {"redis_version": "7.2.4"},
    "valkey": {"redis_version": "7.2.4", "valkey_version": "9.1.0", "paused_actions": "none"},
}


@pytest.fixture(autouse=True, params=[False, True], ids=["every round", "quiet rounds skipped"])
def quiet_filter(request, monkeypatch):
    monkeypatch.setattr(World, "skips_quiet_rounds", request.param)


class Blocked:
    """The blocked clients of a master, and how often it has been asked to list them."""

    def __init__(self, monkeypatch):
        self.lines, self.lists = "", 0
        self.world, self.master, _ = pair()
        others = synthetic_replies.client_list

        def client_list(server, everyone):
            is_asked = everyone and server is self.master
            self.lists += is_asked
            return others(server, everyone) + self.lines * is_asked

        monkeypatch.setattr(synthetic_replies, "client_list", client_list)

    def run(self, seconds, workers=3, writers=0, writes=10 * KB):
        self.lines = WORKER * workers + WRITER * writers
        self.master.info["blocked_clients"] = workers + writers
        self.master.writes = 0 if writers else writes
        return self.world.run(seconds)


@pytest.fixture
def blocked(monkeypatch):
    return Blocked(monkeypatch)


@pytest.mark.parametrize("before", range(30, 40))
def test_a_pause_of_20_s_pages_whenever_it_begins(blocked, before):
    blocked.run(before)
    summary = blocked.run(18, writers=5).finding("writes_refused").summary
    assert summary.endswith("its writes are paused. 5 clients are blocked, on 10.9.9.7.")
    world = blocked.run(30)
    assert (world.paged, world.firing("writes_refused")) == (["writes_refused"], [])


def test_pauses_that_follow_each_other_are_one_page(blocked):
    for _ in range(10):
        blocked.run(7, writers=1)
        blocked.run(1)
    assert blocked.world.paged == ["writes_refused"]


@pytest.mark.parametrize("seconds", [2, 10])
def test_a_pause_that_a_server_would_end_itself_is_quiet(blocked, seconds):
    for _ in range(5):
        blocked.run(31)
        blocked.run(seconds, writers=5)
    assert blocked.run(30).noise == []


def test_idle_workers_are_listed_once(blocked):
    assert blocked.run(300, writes=0).noise == []
    assert blocked.lists == 1


def test_workers_of_a_master_that_takes_writes_are_not_listed(blocked):
    for workers in [3, 9, 1, 20] * 10:
        blocked.run(4, workers)
    assert blocked.lists == 0


@pytest.mark.parametrize(("loads", "pages"), [(0, ["writes_refused"]), (20, [])])
def test_noscript_pages_unless_the_clients_load_their_scripts(loads, pages):
    world, master, _ = pair()
    master.calls["eval"] = (loads, 10)

    def miss(seconds):
        master.info["errorstat_NOSCRIPT"] = f"count={int(20 * (seconds - 32))}"

    assert world.run(20, miss).paged == pages


@pytest.mark.parametrize("states", [{}, {"paused_actions": "write"}], ids=["redis", "valkey"])
@pytest.mark.parametrize(("line", "pages"), [(WRITER, True), (SENTINEL, False)])
def test_a_paused_master_that_sentinel_has_replaced(monkeypatch, line, pages, states):
    world, master, (replica,), sentinels = guarded()
    others = synthetic_replies.client_list
    monkeypatch.setattr(
        synthetic_replies, "client_list", lambda s, everyone: others(s, everyone) + line * everyone
    )
    master.writes, master.info["blocked_clients"] = 0, 1
    master.info |= states
    world.run(4)
    replica.promote()
    for each in sentinels:
        each.monitors = replica
    found = world.run(16).firing("writes_refused")
    assert ["they would be lost" in each.advice[0] for each in found] == [True] * pages
    assert "UNPAUSE" not in str([each.advice for each in found])


@pytest.mark.parametrize(
    ("command", "pages"),
    [("json.set", 1), ("ts.add", 1), ("spublish", 1), ("pfcount", 1), ("ft.search", 0)],
)
def test_clients_that_are_blocked_in_other_commands(blocked, command, pages):
    blocked.lines = WRITER.replace("cmd=set", f"cmd={command}")
    blocked.master.writes, blocked.master.info["blocked_clients"] = 0, 1
    assert blocked.world.run(30).paged == ["writes_refused"] * pages


def test_a_stated_pause_is_quiet_once_the_writers_follow_sentinel(monkeypatch):
    world, master, (replica,), sentinels = guarded()
    others = synthetic_replies.client_list

    def client_list(server, everyone):
        return others(server, everyone) + WRITER * everyone * master.info["blocked_clients"]

    monkeypatch.setattr(synthetic_replies, "client_list", client_list)
    master.writes = 0
    master.info |= {"blocked_clients": 1, "paused_actions": "write"}
    world.run(4)
    replica.promote()
    for each in sentinels:
        each.monitors = replica
    world.run(2)
    master.info["blocked_clients"] = 0
    assert world.run(16).alerts("writes_refused") == []


class Pauses:
    """A master whose writes keep being paused, polled at the pace that its plan asks for."""

    def __init__(self, monkeypatch, version, clients=20, busy_workers=False):
        self.world, self.dice = World(), random.Random(1)
        self.master = self.world.add(info={"connected_clients": clients, "blocked_clients": 3})
        self.master.info |= VERSIONS[version]
        self.master.calls |= {"blpop": (0, 1)}
        self.master.counters["calls", "blpop"] = 3
        self.counts_pauses, self.busy_workers, self.lines = version != "6.2", busy_workers, ""
        monkeypatch.setattr(
            synthetic_replies, "client_list", lambda _, everyone: self.lines * everyone
        )
        self.world.watch(self.master)
        self.run(30)

    def run(self, seconds, lasts=0.0, every=inf, after=0.0):
        world, master = self.world, self.master
        began, end, pauses = world.now + after, world.now + seconds, 0
        workers = 3
        while True:
            before = world.now
            is_off_beat = any(poll.off_beat for poll in world.plan.values())
            world.now += INTERVAL * (OFF_BEAT if is_off_beat else 1)
            count, phase = divmod(world.now - began, every)
            is_paused = world.now >= began and phase < lasts
            if not (is_paused and phase > world.now - before):
                master.counters["changes"] += 100
                master.counters["calls", "blpop"] += 100 * self.busy_workers
                workers = self.dice.randrange(9) if self.busy_workers else 3
            if lasts and self.counts_pauses and world.now >= began:
                master.calls["client|pause"] = (0, 1)
                master.counters["calls", "client|pause"] += int(count) + 1 - pauses
                pauses = int(count) + 1
            self.lines = WORKER * workers + WRITER * is_paused
            master.info["blocked_clients"] = workers + is_paused
            if "paused_actions" in master.info:
                master.info["paused_actions"] = "write" if is_paused else "none"
            world.step([world.scrape(poll) for poll in world.plan.values()])
            if world.now + INTERVAL > end:
                return world


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("clients", [20, 9000])
@pytest.mark.parametrize(("lasts", "every"), [(2.1, 4), (5, 8), (2.5, 3), (60, inf)])
def test_pauses_that_fill_half_the_time_page_once(monkeypatch, version, clients, lasts, every):
    for after in (0.1, 1.3):
        pauses = Pauses(monkeypatch, version, clients)
        assert pauses.run(30, lasts, every, after).paged == ["writes_refused"]
    assert len(pauses.run(50, lasts, every, 0.1).sent) == 1
    assert not pauses.run(30).firing()


@pytest.mark.parametrize("version", ["7.2", "valkey"])
@pytest.mark.parametrize(("lasts", "every"), [(1.2, 2), (2.1, 4), (5, 8)])
def test_neither_busy_workers_nor_the_beat_of_the_polls_hide_pauses(
    monkeypatch, version, lasts, every
):
    for after in (0.1, 1.3):
        pauses = Pauses(monkeypatch, version, busy_workers=True)
        assert pauses.run(30, lasts, every, after).paged == ["writes_refused"]


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("busy_workers", [False, True])
@pytest.mark.parametrize(("lasts", "every"), [(0.3, 1), (0.3, 2), (2, 8), (2, inf), (10.1, inf)])
def test_pauses_that_are_brief_or_single_are_quiet(
    monkeypatch, version, busy_workers, lasts, every
):
    for after in (0.7, 1.95):
        pauses = Pauses(monkeypatch, version, busy_workers=busy_workers)
        assert pauses.run(50, lasts, every, after).noise == []
    [poll] = pauses.run(20).plan.values()
    assert (poll.off_beat, "CLIENT LIST" in poll.commands) == (False, False)
