"""What happens between two polls that the core sees must not change what it says later."""

import pytest

from redismon.facts.observations import FailureKind
from redismon.rules.registry import RULES
from tests.differential import assert_same_verdicts
from tests.rules.test_keys_vanished import Keyed
from tests.synthetic import KB, World

PHASES = range(100, 160, 8)  # seconds of quiet, which end at every point of a heartbeat


def watched(skips_quiet_rounds=False, replicas=1, prepare=None, **settings):
    world = World()
    world.server_class, world.skips_quiet_rounds, world.tapes = Keyed, skips_quiet_rounds, []
    master = world.add()
    below = [world.add(master) for _ in range(replicas)]
    master.run("set", 20_000)
    if prepare:
        prepare(master)
    return world.watch(master, **settings), master, *below


def overwrite(master, count):
    master.offset += 40 * count
    for server in (master, *master.replicas):
        server.counters.update({("calls", "set"): count, "changes": count})


def save(master):
    master.counters["changes"] = 0
    master.info |= {"rdb_last_save_time": int(master.world.now)}
    master.info |= {"latest_fork_usec": 1000 + int(master.world.now) % 1000}
    return master.replid, master.offset


@pytest.mark.parametrize("quiet_for", PHASES)
def test_writes_that_follow_a_save_are_missed_after_a_restart(quiet_for):
    def told(skips_quiet_rounds):
        world, master, _ = watched(skips_quiet_rounds, prepare=save)
        overwrite(master, 50)
        world.run(quiet_for)
        replid, offset = save(master)
        world.run(6)
        overwrite(master, 5)
        world.run(70)
        master.start_empty()
        master.replid2, master.second_offset, master.offset = replid, offset + 1, offset
        master.info["rdb_last_load_keys_loaded"] = 20_000
        return [each.summary for each in world.run(20).alerts("writes_lost")]

    assert told(True) == told(False) != []


def test_a_server_that_saves_all_the_time_counts_as_watched():
    world, master = watched(True, replicas=0, prepare=save)
    world.run(300, lambda _: save(master))
    assert len(world.reports) < 30
    assert world.core.memory.tracked.unwatched.gaps == ()


@pytest.mark.parametrize("news_after", range(2, 20, 2))
def test_a_write_on_its_way_is_no_long_lag(news_after):
    world, master, replica = watched(True)
    world.run(126)
    master.offset += 1000
    replica.bandwidth = 300
    world.run(2)
    replica.bandwidth = float("inf")
    world.run(news_after)
    master.info["slave_priority"] = 1
    lags = [link.lag_seconds or 0 for report in world.run(4).reports for link in report.links]
    assert max(lags) < 1


@pytest.mark.parametrize("quiet_for", PHASES)
def test_workers_that_have_left_do_not_hide_writers_that_hang(quiet_for):
    def with_workers(master):
        master.info["blocked_clients"], master.calls["wait"] = 50, (0, 0)
        master.counters["calls", "wait"] = 10

    world, master, _ = watched(prepare=with_workers)
    scrape, blocked = world.scrape, ["blpop"] * 50

    def with_the_blocked(poll):
        found = scrape(poll)
        if "CLIENT LIST" in found.replies and poll.address == master.address:
            found.replies["CLIENT LIST"] += "".join(
                f"id={900 + n} addr=10.0.1.1:{n + 1} idle=9 flags=b omem=0 cmd={command}\n"
                for n, command in enumerate(blocked)
            )
        return found

    world.scrape, world.skips_quiet_rounds = with_the_blocked, True
    world.run(quiet_for)
    blocked.clear()
    master.info["blocked_clients"] = 0
    world.run(6)
    blocked += ["wait"] * 5
    master.info["blocked_clients"] = 5
    assert world.run(16).paged == ["writes_refused"]


def test_a_save_does_not_make_workers_look_stalled():
    world, master, _ = watched(True, prepare=save)
    master.writes, master.info["blocked_clients"] = KB, 3
    before = len(world.run(120).reports)
    world.run(180, lambda second: second % 60 or save(master))
    assert len(world.reports) - before == 3


@pytest.mark.parametrize("quiet_for", PHASES)
def test_calls_of_a_function_that_was_never_loaded(quiet_for):
    def fail(_=None):
        master.counters["failed", "fcall"] += 5
        master.info["errorstat_ERR"] = f"count={master.counters['failed', 'fcall']}"

    world, master, _ = watched(prepare=lambda master: master.info.update(number_of_functions=0))
    master.calls["fcall"] = (0, 0)
    fail()
    assert world.run(quiet_for).run(20, fail).paged == ["writes_refused"]
    assert assert_same_verdicts(world.tapes[0])["skipped"]


@pytest.mark.parametrize("quiet_for", range(300, 324, 2))
def test_rare_errors_do_not_hide_those_that_a_change_begins(quiet_for):
    def fail(count):
        master.counters["errors"] += count
        master.info["errorstat_ERR"] = f"count={master.counters['errors']}"

    world, master, _ = watched(True, prepare=lambda master: master.config.update(databases="16"))
    master.calls["config|set"] = (0, 0)
    world.run(quiet_for, lambda second: second % 20 or fail(1))
    master.config["databases"] = "2"
    master.counters["calls", "config|set"] += 1
    assert world.run(20, lambda _: fail(100)).paged == ["writes_refused"]


@pytest.mark.parametrize("quiet_for", PHASES)
def test_a_profile_that_has_to_wait_is_read_as_soon_as_it_may_be(quiet_for):
    def seen_at(skips_quiet_rounds):
        world, master, _ = watched(skips_quiet_rounds)
        master.calls["config|set"] = (0, 0)
        world.run(quiet_for).run(20, lambda _: master.counters.update([("calls", "config|set")]))
        master.config["repl-timeout"] = "30"
        return next(r.evaluated_at for r in world.run(90).reports if r.events)

    assert seen_at(True) == seen_at(False)


@pytest.mark.parametrize("shape", ["pair", "sentinel", "cluster"])
def test_a_replica_that_cannot_be_reached_leaves_it_quiet(shape):
    world = World()
    world.skips_quiet_rounds = True
    if shape == "cluster":
        [master, *_], [replica, *_] = world.cluster(writes=KB)
    else:
        replica = world.add(master := world.add(writes=KB))
    replica.fails = FailureKind.TIMEOUT
    world.watch(world.sentinels(master)[0] if shape == "sentinel" else master)
    before = len(world.run(120).reports)
    assert len(world.run(180).reports) - before == 3
    assert world.finding("monitor_blind").node == replica.address
    replica.fails = None
    assert world.run(2).core.snapshot.nodes[replica.address].current


def test_masters_of_one_name_that_begin_to_take_writes():
    world = World()
    world.tapes, masters = [], [world.add(), world.add()]
    sentinels = [world.sentinels(master)[0] for master in masters]
    rules = {"sentinel_quorum": RULES["sentinel_quorum"].settings(enabled=False)}
    world.watch(*sentinels, rules=rules).run(120)
    for master in masters:
        master.writes = KB
    assert world.run(30).paged == ["split_brain"]
    assert_same_verdicts(world.tapes[0])
