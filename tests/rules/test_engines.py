"""Dragonfly, Kvrocks and managed services are read by their own meaning."""

import pytest

from redismon.facts.engines import DRAGONFLY, KVROCKS
from redismon.facts.info import Info
from redismon.parse.info import parse_info
from redismon.rules.replica_missing import Settings
from tests.synthetic import KB, World
from tests.synthetic_engines import ForeignWorld, dragonfly, kvrocks, managed

both = pytest.mark.parametrize("dialect", [dragonfly, kvrocks])


def foreign_pair(dialect, writes=100 * KB, is_terse=False, skips=False):
    world = ForeignWorld(dialect, is_terse)
    world.skips_quiet_rounds = skips
    master = world.add(writes=writes)
    replica = world.add(master)
    return world.watch(master).run(32), master, replica


def severities(world):
    return [(page.finding.rule, page.severity) for page in world.sent]


@pytest.mark.parametrize("engine", [DRAGONFLY, KVROCKS])
def test_the_table_names_only_fields_that_are_read(engine):
    assert {*engine.same_fields, *engine.own_names.values()} <= set(Info.__struct_fields__)


@both
@pytest.mark.parametrize("writes", [0, 100 * KB])
@pytest.mark.parametrize("is_terse", [False, True])
def test_a_healthy_pair_pages_nobody(dialect, writes, is_terse):
    world, master, replica = foreign_pair(dialect, writes, is_terse, skips=is_terse)
    master.calls |= {"set": (60_000, 100), "blpop": (1, 5_000_000)}  # on many threads
    assert world.run(200).noise == []
    assert world.report.status == "ok"
    assert world.links == {(master.address, replica.address): "online"}
    assert {node.product for node in world.report.nodes} == {dialect.__name__}
    assert world.report.links[0].lag_bytes is None


@both
def test_a_failover_by_sentinel_is_not_known_to_lose_data(dialect):
    world = ForeignWorld(dialect)
    master = world.add(writes=KB)
    world.add(master)
    assert world.watch(*world.sentinels(master)).run(60).noise == []
    assert world.says("failover_blocked", master) == "unknown"


@both
def test_a_first_sync_and_a_planned_failover_page_nobody(dialect):
    world, master, replica = foreign_pair(dialect)
    new = world.add(master, synced=False)
    master.sync_takes = new.sync_takes = (10, 30, 10)
    world.watch(master, replica, new).run(90)
    assert new.link_up
    master.sync_takes = new.sync_takes = (1, 1, 1)
    replica.promote()
    master.writes, replica.writes = 0, master.writes
    for each in (master, new):
        each.follow(replica)
    assert world.run(90).noise == []


@both
@pytest.mark.parametrize(
    ("fault", "rule"),
    [
        (lambda master, replica: master.kill(), "node_down"),
        (lambda master, replica: setattr(replica, "cut", True), "link_down"),
        (lambda master, replica: replica.promote(), "replica_missing"),
    ],
)
def test_a_fault_that_their_fields_show_pages(dialect, fault, rule):
    world, master, replica = foreign_pair(dialect, is_terse=True)
    fault(master, replica)
    assert severities(world.run(40))[-1] == (rule, "critical")
    assert world.paged == [rule]


@both
def test_a_replica_that_falls_further_behind_pages_until_it_catches_up(dialect):
    world, master, replica = foreign_pair(dialect)
    replica.bandwidth = 10 * KB
    assert "records behind" in world.run(40).finding("replica_lag").summary
    master.writes, replica.bandwidth = 0, KB
    assert world.run(60).firing("replica_lag")
    replica.bandwidth = float("inf")
    assert not world.run(20).firing("replica_lag")


def test_dragonfly_that_is_full_or_emptied_pages():
    world, master, replica = foreign_pair(dragonfly)
    master.keys = replica.keys = 0
    assert world.run(30).paged == ["keys_vanished"]
    master.data_bytes = 10**9
    assert world.run(10).finding("memory_pressure").severity == "critical"


def test_kvrocks_counts_keys_only_on_request_and_takes_writes_after_a_failed_save():
    world, master, _ = foreign_pair(kvrocks)
    master.keys, master.info["last_bgsave_status"] = 0, "err"
    assert severities(world.run(40)) == [("persistence_failed", "warning")]


def test_a_silent_kvrocks_link_pages():
    world, _, replica = foreign_pair(kvrocks, writes=0)
    replica.swallowed = True
    assert world.run(30).paged == ["link_silent"]


@pytest.mark.parametrize("rest", ["state=online,lag=250", "offset=9000,lag=250"])
def test_a_line_shows_its_engine_without_a_version(rest):
    [line] = parse_info(f"role:master\r\nslave0:ip=10.0.0.2,port=6379,{rest}\r\n", 0).replicas
    assert (line.state, line.offset, line.lag, line.records_behind) == ("online", None, None, 250)


@pytest.mark.parametrize("wanted", [0, 1])
def test_a_master_that_gives_only_its_role_has_an_unknown_number_of_replicas(wanted):
    world = ForeignWorld(managed)
    master = world.add(writes=KB)
    world.watch(master, rules={"replica_missing": Settings(min_replicas=wanted)}).run(90)
    assert world.alerts() == []
    assert world.says("replica_missing", master) == ("unknown" if wanted else "clear")
    assert world.report.nodes[0].safe_replicas is None


def test_a_count_without_lines_is_believed():
    world = ForeignWorld(managed)
    master = world.add(info={"connected_slaves": 1})
    world.watch(master, rules={"replica_missing": Settings(min_replicas=1)})
    assert world.run(30).says("replica_missing", master) == "clear"
    master.info["connected_slaves"] = 0
    assert world.run(30).paged == ["replica_missing"]


VALKEY_9 = {"redis_version": "7.2.4", "valkey_version": "9.1.0"}


@pytest.mark.parametrize(
    ("ours", "theirs", "said"),
    [
        ({}, {"redis_version": "7.4.7"}, "to Redis 7.4.7 or later"),
        ({}, VALKEY_9, "to Redis 7.2 or later"),
        (VALKEY_9, {"redis_version": "7.4.7"}, "A newer Valkey does not help"),
    ],
)
def test_a_version_is_advised_only_for_its_own_engine(ours, theirs, said):
    world = World()
    master = world.add(info=theirs)
    world.add(master, info=ours)
    advice = " ".join(world.watch(master).run(30).finding("redundancy_risk").advice)
    assert said in advice
    assert ("Upgrade" in advice) == (ours is not VALKEY_9)
