import math

import pytest
from pytest import approx

from tests.synthetic import GB, KB, MB, World, pair

RULE = "output_buffer_growth"


@pytest.mark.parametrize(
    ("writes", "share", "severity"),
    [
        (10 * KB, 0.1, "warning"),
        (10 * KB, 0.75, "warning"),
        (1 * MB, 0.1, "critical"),
        (1 * MB, 0.75, "warning"),
        (100 * MB, 0.9, "critical"),
    ],
)
def test_a_slow_link_fires_within_25_seconds(writes, share, severity):
    world, master, replica = pair(writes)
    replica.bandwidth = writes * share
    finding = world.run(24).finding(RULE)
    assert (finding.node, finding.replica) == (master.address, replica.address)
    assert finding.severity == severity
    assert finding.evidence["write_bytes_per_second"] == approx(writes, rel=0.01)
    assert finding.evidence["link_bytes_per_second"] == approx(writes * share, rel=0.05)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.75])
def test_a_fast_deployment_that_overflows_within_seconds_still_pages(share):
    world, _, replica = pair(100 * MB)
    replica.bandwidth = 100 * MB * share
    assert world.run(40).report.pages


@pytest.mark.parametrize("writes", [0, 10 * KB, 100 * MB])
@pytest.mark.parametrize("discover", [True, False], ids=["both ends", "acknowledgements alone"])
@pytest.mark.parametrize("refuses", [(), ("CLIENT", "CONFIG")])
def test_a_healthy_link_is_clear(writes, discover, refuses):
    world, master, replica = pair(writes, {"discover": discover}, refuses=refuses)
    assert world.run(120).says(RULE, master, replica) == "clear"
    assert world.noise == []


def test_a_burst_that_drains_is_no_fault():
    world, master, replica = pair()
    replica.bandwidth = 4 * MB
    master.offset += 20 * MB
    assert world.run(40).noise == []


def test_unknown_without_the_upstream():
    world, master, replica = pair()
    master.kill()
    assert world.run(2).says(RULE, master, replica) == "unknown"


def test_a_swinging_link_gives_one_unbroken_alert_that_ends_with_the_cure():
    world, _, replica = pair(1 * MB, limit=(0, 0, 0))

    def swing(seconds):
        replica.bandwidth = MB * (0.75 + 0.5 * math.sin(seconds / 10))

    world.run(900, swing)
    assert world.alerts(RULE) == world.firing(RULE) != []
    assert world.paged == [RULE]
    replica.bandwidth = 100 * MB
    assert world.run(40).firing(RULE) == []


def test_the_advice_states_both_rates_and_the_hourly_growth():
    needed = 23 * MB // 8
    world, _, replica = pair(needed)
    replica.bandwidth = needed * 0.75
    advice = " ".join(world.run(30).finding(RULE).advice)
    for figure in ("need 23 Mbit/s", "carries 17 Mbit/s", "grows by about 2.6 GB per hour"):
        assert figure in advice


@pytest.mark.parametrize("limit", [(64 << 20, 0, 0), (0, 8 << 20, 40)], ids=["hard", "soft"])
def test_the_countdown_comes_true(limit):
    world, _, replica = pair(1 * MB, limit=limit)
    replica.bandwidth = 100 * KB
    forecast, made_at = world.run(16).report.links[0].disconnect_in_seconds, world.now
    while replica.link_up:
        world.run(1)
    assert forecast == approx(world.now - made_at, rel=0.1)


def test_only_the_slow_hop_of_a_chain_is_blamed():
    world = World()
    master = world.add(writes=1 * MB)
    last = world.add(middle := world.add(master))
    world.watch(master).run(10)
    last.bandwidth = 100 * KB
    finding = world.run(40).finding(RULE)
    assert (finding.node, finding.replica) == (middle.address, last.address)
    assert world.paged == [RULE]


def first_sync_of_50_gb(writes):
    world = World()
    master = world.add(writes=writes, keys=200_000_000, data_bytes=50 * GB)
    master.sync_takes = 420, 300, 360
    world.watch(master).run(10)
    return world, world.add(master, synced=False, bandwidth=50 * MB)


def test_a_first_sync_of_50_gb_is_silent():
    world, replica = first_sync_of_50_gb(writes=50 * KB)
    assert world.run(1200).noise == []
    assert replica.link_up


def test_the_first_key_of_a_save_gives_no_speed():
    world = World()
    master = world.add(writes=200 * KB, keys=400, data_bytes=40 * MB)
    master.sync_takes = 30, 14, 14
    world.watch(master).run(10)
    replica = world.add(master, synced=False, bandwidth=50 * MB)
    world.run(4)
    master.info["current_save_keys_processed"] = 1
    assert world.run(80).noise == []
    assert replica.link_up


def test_a_first_sync_that_will_overflow_is_reported_beforehand():
    world, replica = first_sync_of_50_gb(writes=2 * MB)
    finding = world.run(40).finding(RULE)
    assert finding.severity == "critical"
    assert finding.evidence["sync_done_in_seconds"] == approx(380, abs=5)
    assert replica.upstream.counters["sync_full"] == 1


def test_it_ends_soon_after_its_link_is_cut():
    world, _, replica = pair()
    replica.bandwidth = KB
    world.run(30).finding(RULE)
    replica.cut = True
    assert world.run(8).finding(RULE).standing == "held"
