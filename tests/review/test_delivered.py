"""The review's figures, against what the simulated servers did."""

from functools import partial

import pytest

from redismon.config.schema import ServerSettings
from redismon.facts.observations import FailureKind
from tests.synthetic import GB, KB, MB, START, World

DECLARED = {"declared": ServerSettings(memory_limit=8 * GB)}


@pytest.fixture(autouse=True, params=[False, True], ids=["every round", "quiet rounds skipped"])
def quiet_rounds(request, monkeypatch):
    monkeypatch.setattr(World, "skips_quiet_rounds", request.param)


def test_lag_is_weighed_by_time_and_not_by_evaluations(desk):
    world, _, replica = desk.pair()
    world.run(2000)
    replica.swallowed = True
    world.run(14)
    replica.swallowed = False
    world.run(60)
    found = desk.only()
    assert found["typical_lag_seconds"] <= 1
    assert found["p99_lag_seconds"] <= 1  # under 1% of the time, and more of the evaluations
    assert 12 <= found["worst_lag_seconds"] <= 16
    assert 8 <= found["no_safe_replica_seconds"] <= 16
    assert found["watched_seconds"] == pytest.approx(desk.now - START, abs=1)
    replica.swallowed = True
    world.run(50)
    assert 20 <= desk.only()["p99_lag_seconds"] <= desk.only()["worst_lag_seconds"]


def test_a_healthy_pair_was_never_without_a_safe_replica(desk):
    desk.pair()[0].run(100)
    found = desk.only()
    assert (found["no_safe_replica_seconds"], found["master_down_seconds"]) == (0, 0)
    assert found["failovers"] == []


def test_a_pause_and_a_refused_login_are_not_watched_time(desk):
    world, master, replica = desk.pair()
    world.run(68)
    world.now += 600
    world.run(100)
    master.fails = replica.fails = FailureKind.AUTH
    world.run(200)
    found = desk.only("?since=1000s")
    assert found["watched_seconds"] == pytest.approx(200, abs=35)
    assert found["watched_ratio"] == pytest.approx(0.2, abs=0.035)


def test_nothing_is_called_fine_where_nothing_was_read(desk):
    world = desk.follow(World())
    world.watch(world.add(fails=FailureKind.AUTH)).run(20)
    found = desk.only()
    assert found["watched_seconds"] == 0
    figures = "worst_lag_seconds", "no_safe_replica_seconds", "last_backup_age_seconds", "has_aof"
    assert {found[name] for name in figures} == {None}
    assert {room["fits_peak"] for room in found["headroom"]} == {None}
    assert (found["host_loss"]["survives"], found["zone_loss"]["survives"]) == (None, None)
    assert desk.fixes("unknown")


def test_a_failover_has_its_outage_and_its_loss(desk):
    world, master, replica = desk.pair()
    replica.swallowed = True
    world.run(10)
    master.kill()
    world.run(8)
    replica.promote()
    world.run(60)
    [failover] = desk.only()["failovers"]
    assert (failover["old_master"], failover["new_master"]) == (master.address, replica.address)
    assert failover["write_outage_seconds"] == pytest.approx(8, abs=2)
    assert failover["lost_writes"] == world.report.past_failovers[0].lost_writes > 0
    assert desk.only()["master_down_seconds"] == pytest.approx(8, abs=4)
    assert f"{failover['lost_writes']:,} writes" in desk.fixes("lost_writes")[0]["summary"]
    assert desk.only("?since=20s")["failovers"] == []


def test_writes_that_a_restart_lost_are_on_the_list(desk):
    world, master, _ = desk.pair()
    master.start_empty()
    world.run(30)
    incident = world.finding("writes_lost").incident
    desk.wait_written()
    assert desk.only()["failovers"] == []
    assert f"redismon history {incident}" in desk.fixes("lost_writes")[0]["advice"][0]
    assert f'href="incidents/{incident}"' in desk.get("/review")[1]


def dies_ahead(world, master, replica):
    replica.swallowed = True
    world.run(10)
    master.kill()
    world.run(8)
    replica.promote()


def promoted_beside_it(seconds, world, master, replica):
    replica.promote()
    replica.calls["replicaof"] = (1, 1)
    world.run(seconds)
    master.follow(replica)


def replaced_while_it_works(world, master, replica):
    replica.promote()
    world.run(20)
    master.follow(replica)


@pytest.mark.parametrize(
    ("fault", "advised"),
    [
        (dies_ahead, "causes of lag"),
        (partial(promoted_beside_it, 4), "--hand-over"),
        (partial(promoted_beside_it, 20), "--hand-over"),
        (replaced_while_it_works, "went on taking writes"),
        (lambda world, master, replica: master.start_empty(), "restarted without"),
    ],
)
def test_the_advice_for_a_loss_fits_its_cause(desk, fault, advised):
    world, master, replica = desk.pair()
    fault(world, master, replica)
    world.run(700)
    desk.wait_stored(desk.call(desk.history.recent)[0].id)
    [fix] = desk.fixes("lost_writes")
    [advice] = fix["advice"][1:]
    assert advised in advice


def burst(world, master, rate):
    usual, master.writes = master.writes, rate
    world.run(80)
    master.writes = usual
    world.run(200)


def test_advice_is_sized_for_the_peak_and_not_for_this_minute(desk):
    world, master, replica = desk.pair(settings=DECLARED)
    assert desk.room("backlog")["fits_twice_peak"]
    burst(world, master, 2 * MB)
    assert not world.firing("resync_risk")
    assert desk.only()["peak_write_bytes_per_second"] == pytest.approx(2 * MB, rel=0.01)
    assert desk.room("backlog")["needed_at_peak"] == pytest.approx(60 * MB, rel=0.01)
    [fix] = desk.fixes("small_backlog")
    commands = [line for line in fix["advice"] if "CONFIG SET repl-backlog-size 128mb" in line]
    assert len(commands) == 2

    replica.promote()
    master.follow(replica)
    world.run(40)
    room = desk.room("backlog")
    assert (room["node"], room["fits_peak"]) == (replica.address, False)


def test_advice_is_rehearsed_with_the_memory_of_the_peak(desk):
    world, master, _ = desk.pair(settings={"declared": ServerSettings(memory_limit=1 * GB)})
    master.data_bytes = 850 * MB
    burst(world, master, 2 * MB)
    master.data_bytes = 100 * MB
    world.run(40)
    [advice] = desk.fixes("small_backlog")[0]["advice"]
    assert "advises against" in advice


@pytest.mark.parametrize(
    ("rate", "fits", "harm"),
    [
        (5 * MB, (True, True), None),
        (25 * MB, (True, False), "short_at_twice_peak"),
        (50 * MB, (False, False), "short_at_peak"),
    ],
)
def test_the_buffer_must_hold_the_writes_of_a_sync(desk, rate, fits, harm):
    world, master, _ = desk.pair(settings={"declared": ServerSettings(memory_limit=64 * GB)})
    burst(world, master, rate)
    room = desk.room("buffer")
    assert (room["fits_peak"], room["fits_twice_peak"]) == fits
    fixes = [each for each in desk.review()["fixes"] if "replica buffer" in each["summary"]]
    assert [each["harm"] for each in fixes] == [harm] * bool(harm)
    assert all("CONFIG SET client-output-buffer-limit" in str(each["advice"]) for each in fixes)


def test_no_larger_buffer_is_advised_for_a_link_that_did_not_carry_the_peak(desk):
    world, master, replica = desk.pair(settings=DECLARED)
    replica.bandwidth, master.writes = 5 * MB, 50 * MB
    world.run(20)
    master.writes = 10 * KB
    world.run(300)
    [fix] = desk.fixes("short_at_peak")
    assert "CONFIG SET" not in str(fix["advice"])
    assert "only if the link can carry" in fix["advice"][0]


def test_a_limit_that_cannot_be_read_is_unknown(desk):
    desk.pair(refuses=("CONFIG",))
    for resource in ("buffer", "fork"):
        assert desk.room(resource)["fits_peak"] is None
        assert "declared." in desk.room(resource)["note"]


def test_a_fork_and_connections_are_held_against_their_peaks(desk):
    world, master, _ = desk.pair(settings={"declared": ServerSettings(memory_limit=1 * GB)})
    assert desk.room("fork")["fits_twice_peak"]
    master.data_bytes = 800 * MB
    master.info |= {"rdb_last_cow_size": 300 * MB, "connected_clients": 6000}
    world.run(40)
    master.data_bytes = 100 * MB
    master.info |= {"rdb_last_cow_size": 1 * MB, "connected_clients": 3}
    world.run(100)
    fork, connections = desk.room("fork"), desk.room("connections")
    assert (fork["available"], fork["needed_at_peak"]) == (200 * MB, 300 * MB)
    assert "fork" in desk.fixes("short_at_peak")[0]["summary"]
    assert (connections["fits_peak"], connections["fits_twice_peak"]) == (True, False)
    assert "12,002 connections" in desk.fixes("short_at_twice_peak")[0]["summary"]


@pytest.mark.parametrize(("maxmemory", "is_advised"), [(4 * GB, True), (200 * MB, False)])
def test_more_connections_are_advised_only_if_they_evict_nothing(desk, maxmemory, is_advised):
    world, master, _ = desk.pair(settings={"declared": ServerSettings(memory_limit=8 * GB)})
    master.data_bytes = 100 * MB
    master.info |= {"connected_clients": 6000, "maxmemory": maxmemory}
    world.run(40)
    [fix] = [each for each in desk.fixes("short_at_twice_peak") if "maxclients" in each["summary"]]
    advice = "\n".join(fix["advice"])
    assert advice.count("CONFIG SET maxclients 15100") == 2 * is_advised
    assert ("advises against a new maxclients" in advice) != is_advised


def test_a_quiet_master_is_not_sized_for_its_busy_neighbour(desk):
    world = desk.follow(World())
    busy, quiet = world.add(writes=2 * MB, backlog=1 * GB), world.add(writes=1 * KB)
    successor, _ = world.add(busy, backlog=10 * GB), world.add(quiet)
    world.watch(busy, quiet).run(60)
    assert desk.room("backlog")["fits_twice_peak"]
    busy.kill()
    successor.promote()
    world.run(40)
    room = desk.room("backlog")
    assert (room["node"], room["fits_twice_peak"]) == (quiet.address, True)


def test_the_start_of_a_server_is_not_a_save(desk):
    world, master, replica = desk.pair()
    for server in (master, replica):
        server.started -= 3 * 86400
        server.info["rdb_last_save_time"] = int(server.started)
    world.run(40)
    assert desk.only()["last_backup_age_seconds"] is None
    assert "BGSAVE" in str(desk.fixes("not_on_disk")[0]["advice"])
    replica.info["rdb_last_save_time"] = int(saved_at := world.now)
    world.run(100)
    assert desk.only()["last_backup_age_seconds"] == pytest.approx(desk.now - saved_at, abs=2)
    assert not desk.fixes("not_on_disk")


def test_a_cache_needs_no_copy_on_disk(desk):
    for name, purpose in (("sessions", "cache"), ("orders", "store")):
        world = desk.follow(World())
        master = world.add()
        master.config["save"] = ""
        world.watch(master, name=name, purpose=purpose).run(20)
    harms = [(each["deployment"], each["harm"]) for each in desk.review()["fixes"]]
    assert harms == [
        ("orders", "host_loses_data"),
        ("orders", "not_on_disk"),
        ("sessions", "host_stops_writes"),
    ]


def test_a_short_peak_counts_although_no_round_of_it_is_evaluated(desk):
    world, master, _ = desk.pair(backlog=500 * MB)
    world.run(60)
    master.writes, master.info["connected_clients"] = 2 * MB, 900
    world.run(12)
    master.writes, master.info["connected_clients"] = 10 * KB, 3
    world.run(80)
    assert desk.only()["peak_write_bytes_per_second"] == pytest.approx(2 * MB, rel=0.01)
    assert desk.room("connections")["needed_at_peak"] >= 900
