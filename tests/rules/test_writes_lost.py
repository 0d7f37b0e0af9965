import pytest

from tests.synthetic import KB, MB, group, pair

RULE = "writes_lost"


@pytest.mark.parametrize("behind_for", [0, 2, 30])
def test_a_failover_reports_what_the_replica_lacked(behind_for):
    world, master, replica = pair(1 * MB)
    replica.bandwidth = 100 * KB if behind_for else 10 * MB
    world.run(behind_for)
    master.kill()
    world.run(4)
    lost = master.offset - replica.offset
    replica.promote()
    found = [(f.node, f.severity, f.evidence["lost_bytes"]) for f in world.run(4).firing(RULE)]
    assert found == [(replica.address, "critical", lost)] * bool(behind_for)


def test_it_outlasts_the_resync_that_wipes_the_evidence_and_then_ends():
    world, master, replica = pair()
    replica.promote()
    assert world.run(10).says(RULE, replica) == "clear"
    master.follow(replica)
    assert world.run(300).finding(RULE).evidence["lost_bytes"] == pytest.approx(100 * KB, abs=28)
    assert world.run(320).firing(RULE) == []
    assert world.paged == [RULE]


def test_pings_are_no_writes():
    world, master, replica = pair(writes=0)
    replica.swallowed = True
    world.run(30)
    master.kill()
    replica.promote()
    assert world.run(10).alerts(RULE) == []


@pytest.mark.parametrize(("how", "lost"), [("restart", False), ("start_empty", True)])
def test_a_restart_without_the_data(how, lost):
    world, master, _ = pair()
    getattr(master, how)()
    summaries = [f.summary for f in world.run(10).firing(RULE)]
    assert ["without its 100,000 keys" in summary for summary in summaries] == [True] * lost


def test_a_sibling_that_was_further_counts_too():
    world, master, slow, level = group(2, 1 * MB)
    slow.bandwidth = 100 * KB
    world.run(11)
    master.kill()
    world.run(3)
    lost = level.offset - slow.offset
    slow.promote()
    assert world.run(4).finding(RULE).evidence["lost_bytes"] == lost
