import pytest

from redismon.facts.observations import FailureKind
from tests.synthetic import World, group, pair

RULE = "link_down"


@pytest.mark.parametrize(("replicas", "severity"), [(1, "critical"), (2, "warning")])
def test_a_cut_fires_within_20_seconds_and_resolves(replicas, severity):
    world, master, replica, *_ = group(replicas)
    replica.cut = True
    finding = world.run(20).finding(RULE)
    assert (finding.node, finding.replica) == (master.address, replica.address)
    assert finding.severity == severity
    assert finding.evidence["down_seconds"] == pytest.approx(20, abs=2)
    assert finding.evidence["working_replicas"] == replicas - 1
    replica.cut = False
    assert world.run(10).firing(RULE) == []
    assert world.paged == [RULE]


@pytest.mark.parametrize(
    ("event", "verdict"), [("tick", "clear"), ("start_empty", "clear"), ("kill", "unknown")]
)
def test_verdicts(event, verdict):
    world, master, replica = pair(sync_takes=(20, 20, 20))
    getattr(replica, event)()
    assert world.run(10).says(RULE, master, replica) == verdict


@pytest.mark.parametrize("who", [0, 1], ids=["master", "replica"])
def test_a_quick_restart_is_silent(who):
    world, *servers = pair(writes=0)
    servers[who].kill()
    world.run(4)
    servers[who].restart()
    assert world.run(60).noise == []


def test_a_first_sync_that_stalls_is_a_fault():
    world, master = group(0, sync_takes=(5, 60, 5))
    master.config["repl-timeout"] = "600"
    replica = world.add(master, synced=False)
    world.run(20)
    replica.swallowed = True
    assert "stuck in a full sync" in world.run(80).finding(RULE).summary


def test_a_replica_that_never_synced_holds_no_copy():
    world = World()
    replica = world.add(world.add(), synced=False, cut=True)
    assert "has no copy" in world.watch(replica).run(20).finding(RULE).summary


def test_a_link_whose_status_is_missing_is_unchecked():
    world, _, replica = pair()
    replica.info["master_link_status"] = None
    assert world.run(20).alerts("link_down") == []
    assert any("master_link_status" in entry.reason for entry in world.report.unchecked)


def test_a_master_that_is_loading_is_the_cause():
    world, master, replica = pair()
    replica.cut, master.info["loading"] = True, 1
    assert world.run(30).finding("link_down").evidence["cause"] == "master_loading"


def test_a_name_that_does_not_resolve_is_the_likely_cause():
    world = World()
    master = world.add(address="redis-0.example.com:6379", fails=FailureKind.DNS)
    replica = world.add(master)
    replica.cut = True
    finding = world.watch(master, replica).run(30).finding("link_down")
    assert finding.evidence["likely_cause"] == "name_not_resolved"
    assert "redis-0.example.com does not resolve" in finding.summary


@pytest.mark.parametrize(("keys", "effect"), [(0, "has no copy"), (500, "gets no writes")])
def test_only_an_empty_replica_is_said_to_have_no_copy(keys, effect):
    world = World()
    replica = world.add(master := world.add(), synced=False, cut=True)
    replica.keys = keys
    summary = world.watch(master, replica).run(20).finding("link_down").summary
    assert f"has not managed to sync from {master.address}, so it {effect}" in summary
