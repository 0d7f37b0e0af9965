import pytest
from pytest import approx

from tests.synthetic import World

RULE = "cluster_slots_cpu"


def cluster_asked(calls, usec, requests=200, **traits):
    world = World()
    (hit, *_), _ = world.cluster(2, **traits)
    world.watch(hit).run(4)
    hit.calls = {"get": (requests, 2), "cluster|slots": (calls, usec)}
    return world.run(24), hit


@pytest.mark.parametrize(
    ("calls", "usec", "requests", "verdict"),
    [
        (200, 12, 200, "warning"),
        (8000, 100, 8000, "critical"),
        (1, 50, 0, "clear"),
        (50, 12, 20000, "clear"),
    ],
)
def test_verdicts(calls, usec, requests, verdict):
    world, hit = cluster_asked(calls, usec, requests)
    assert world.says(RULE, hit) == verdict
    assert [f.node for f in world.firing(RULE)] == [hit.address] * (verdict != "clear")


def test_it_gives_the_share_the_cores_and_the_callers_and_resolves():
    world, hit = cluster_asked(200, 12)
    evidence = world.finding(RULE).evidence
    assert evidence["command_time_ratio"] == approx(12 / 14, abs=0.01)
    assert evidence["calls_per_second"] == approx(200, abs=1)
    assert evidence["cores"] == approx(0.0024, abs=0.001)
    assert evidence["client_hosts"] == ["10.9.9.9"]
    hit.calls["cluster|slots"] = 0, 0
    assert world.run(24).firing(RULE) == []


def test_one_burst_is_no_habit():
    world, hit = cluster_asked(0, 0)
    hit.counters.update({("calls", "cluster|slots"): 5000, ("usec", "cluster|slots"): 60000})
    assert world.run(30).noise == []


def test_unknown_and_listed_without_commandstats():
    world, hit = cluster_asked(200, 12, refuses=("INFO COMMANDSTATS",))
    assert world.says(RULE, hit) == "unknown"
    assert (RULE, hit.address) in {(entry.rule, entry.node) for entry in world.report.unchecked}
