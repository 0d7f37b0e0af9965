import pytest

from redismon.facts.settings import ServerSettings
from redismon.rules.memory_pressure import Settings
from tests.synthetic import GB, MB, World, pair

RULE = "memory_pressure"


def grow(server, rate):
    def each_second(_):
        server.data_bytes += rate
        server.keys += 100

    return each_second


def alone(limit=None, **traits):
    world = World()
    server = world.add(**traits)
    return world.watch(server, declared=ServerSettings(memory_limit=limit)).run(10), server


@pytest.mark.parametrize(
    ("kind", "limit", "info"),
    [
        ("maxmemory", None, {"maxmemory": 300 * MB, "maxmemory_policy": "noeviction"}),
        ("memory_limit", 300 * MB, {}),
        ("host", None, {"total_system_memory": 300 * MB}),
    ],
)
def test_it_counts_down_to_the_first_limit(kind, limit, info):
    world, server = alone(limit, info=info)
    finding = world.run(30, grow(server, 2 * MB)).finding(RULE)
    assert (finding.evidence["limit"], finding.evidence["growing"]) == (kind, "data")
    assert finding.evidence["full_in_seconds"] == pytest.approx(70, rel=0.05)
    assert finding.severity == "critical"
    assert not world.run(60).firing(RULE)


def test_turning_the_warning_off_keeps_the_critical_countdown():
    world = World()
    server = world.add(info={"total_system_memory": 300 * MB})
    world.watch(server, rules={RULE: Settings(warn_within=0.0)}).run(10)
    assert world.run(30, grow(server, 2 * MB)).finding(RULE).severity == "critical"


def test_the_countdown_goes_by_the_memory_that_the_kernel_sees():
    world, server = alone(400 * MB)

    def each_second(_):
        server.data_bytes += 2 * MB
        server.info["used_memory_rss"] = int(1.25 * server.data_bytes)

    finding = world.run(30, each_second).finding(RULE)
    assert finding.evidence["full_in_seconds"] == pytest.approx(80, rel=0.05)


def test_a_cache_that_fills_up_and_evicts_is_healthy():
    world, server = alone(GB, info={"maxmemory": 200 * MB, "maxmemory_policy": "allkeys-lru"})
    assert world.run(50, grow(server, 2 * MB)).run(60).noise == []


def test_one_large_write_is_no_trend():
    world, server = alone(GB)
    server.data_bytes += 400 * MB
    assert world.run(120).noise == []


def test_a_fork_that_would_not_fit():
    declared = {"declared": ServerSettings(memory_limit=150 * MB)}
    world, master, _ = pair(settings=declared, info={"rdb_last_cow_size": 80 * MB})
    finding = world.finding(RULE)
    assert (finding.node, finding.severity) == (master.address, "warning")
    assert finding.evidence["needed_bytes"] == 80 * MB


def test_a_replica_that_is_too_small_for_a_full_sync():
    world, master, replica = pair(data_bytes=GB)
    replica.info["total_system_memory"] = GB // 2
    finding = world.run(10).finding(RULE)
    assert finding.node == replica.address != master.address
    assert "A full sync would not fit" in finding.summary


def test_a_death_near_the_limit_is_likely_a_kill_and_not_certainly():
    world, server = alone(110 * MB)
    server.kill()
    finding = world.run(20).finding("node_down")
    assert finding.evidence["likely_cause"] == "out_of_memory"
    assert "The likely cause" in finding.summary


def stops_reading(server, flags, rate=MB, dropped_at=float("inf")):
    def each_second(_):
        held = server.client[1] if server.client else 0
        gain = -held if held >= dropped_at else rate
        server.client, server.data_bytes = (flags, held + gain), server.data_bytes + gain

    return each_second


def near_maxmemory(room=200 * MB, config=None):
    world = World()
    server = world.add(info={"maxmemory": 100 * MB + room, "maxmemory_policy": "noeviction"})
    server.config |= config or {}
    return world.watch(server).run(10), server


def test_a_subscriber_that_its_limit_will_drop_is_no_pressure():
    world, server = near_maxmemory()
    assert not world.run(200, stops_reading(server, "P", dropped_at=32 << 20)).alerts(RULE)


@pytest.mark.parametrize(
    ("flags", "room", "config", "fires"),
    [
        ("P", 30 * MB, {}, True),
        ("O", 200 * MB, {}, True),
        ("O", 200 * MB, {"maxmemory-clients": "20%"}, False),
        ("O", 200 * MB, {"maxmemory-clients": str(GB)}, True),
    ],
)
def test_client_buffers_count_down_unless_their_limit_comes_first(flags, room, config, fires):
    world, server = near_maxmemory(room, config)
    found = world.run(24, stops_reading(server, flags)).alerts(RULE)
    assert [each.evidence["growing"] for each in found] == ["client buffers"] * fires


def test_data_that_grows_beside_a_capped_buffer_has_its_own_countdown():
    world, server = near_maxmemory()
    subscriber, data = stops_reading(server, "P", 3 * MB // 2), grow(server, MB)
    finding = world.run(20, lambda now: (subscriber(now), data(now))).finding(RULE)
    assert finding.evidence["growing"] == "data"
    assert finding.evidence["full_in_seconds"] == pytest.approx(146, rel=0.05)


@pytest.mark.parametrize(
    ("field", "part"), [("used_memory_scripts", "scripts"), ("mem_unheard_of", "unexplained")]
)
def test_growth_that_is_not_data_is_named_and_spares_the_keys(field, part):
    world, server = near_maxmemory()

    def each_second(_):
        server.data_bytes += 4 * MB
        server.info[field] = server.data_bytes - 100 * MB

    assert world.run(20, each_second).finding(RULE).evidence["growing"] == part
    finding = world.run(30, each_second).finding(RULE)
    assert finding.evidence[f"{part}_bytes"] == pytest.approx(200 * MB, rel=0.05)
    assert part in finding.summary
    assert "Keep the keys" in " ".join(finding.advice)
    assert "Delete keys" not in " ".join(finding.advice)


@pytest.mark.parametrize("skips", [False, True])
@pytest.mark.parametrize(
    ("field", "part"),
    [("allocator_resident", "fragmentation"), ("used_memory_lua", "scripts"), ("x", "unexplained")],
)
def test_a_process_that_grows_beyond_used_memory(field, part, skips, monkeypatch):
    monkeypatch.setattr(World, "skips_quiet_rounds", skips)
    world, server = alone(400 * MB, info={"used_memory_rss": 100 * MB, "allocator_allocated": 0})
    server.info["used_memory_rss"] += 30 * MB
    assert world.run(60).noise == []

    def each_second(_):
        server.info["used_memory_rss"] += 2 * MB
        server.info[field] = server.info["used_memory_rss"] - 100 * MB

    finding = world.run(60, each_second).finding(RULE)
    assert finding.evidence["growing"] == part
    assert finding.evidence["full_in_seconds"] == pytest.approx(75, rel=0.1)
