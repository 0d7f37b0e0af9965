import pytest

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
    assert "holds no copy" in world.watch(replica).run(20).finding(RULE).summary


def test_a_link_whose_status_is_missing_is_unchecked():
    world, _, replica = pair()
    replica.info["master_link_status"] = None
    assert world.run(20).alerts("link_down") == []
    assert any("master_link_status" in entry.reason for entry in world.report.unchecked)
