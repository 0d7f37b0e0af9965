import pytest

from tests.synthetic import KB, MB, World, group, pair


@pytest.mark.parametrize("writes", [0, 1 * MB])
def test_a_dead_master_explains_its_links_in_one_page(writes):
    world, master, *_ = group(2, writes)
    master.kill()
    cause = world.run(30).finding("node_down")
    assert [f.caused_by for f in world.firing("link_down")] == [cause.id] * 2
    (page,) = world.report.pages
    assert (page.finding.id, page.finding.summary) == (cause.id, cause.summary)
    assert (page.severity, len(page.effects)) == ("critical", 2)
    master.restart()
    assert world.run(40).paged == ["node_down"]


def test_a_page_takes_the_worst_severity_of_its_group():
    world, master, replica, _ = group(2)
    master.config["min-slaves-to-write"] = "2"
    master.restart()
    world.run(10)
    replica.kill()
    master.info["min_slaves_good_slaves"] = 1
    (page,) = world.run(30).report.pages
    assert (page.finding.rule, page.finding.severity) == ("node_down", "warning")
    assert page.severity == "critical"


def test_an_effect_that_outlives_its_cause_keeps_the_incident_open():
    world, master, replica = pair()
    master.kill()
    world.run(30)
    replica.cut = True
    master.restart()
    (page,) = world.run(30).report.pages
    assert page.finding.summary == world.finding("link_down").summary
    assert [each.finding.rule for each in world.sent] == ["node_down"]


def test_unrelated_faults_page_apart():
    world, master, replica = pair()
    replica.cut, master.info["rdb_last_bgsave_status"] = True, "err"
    assert sorted(world.run(30).paged) == ["link_down", "persistence_failed"]


def test_lost_writes_page_beside_the_dead_master():
    world, master, replica = pair(1 * MB)
    replica.bandwidth = 100 * KB
    world.run(2)
    master.kill()
    world.run(16)
    replica.promote()
    assert world.run(10).paged == ["node_down", "writes_lost"]


def test_a_dead_middle_of_a_chain_gives_one_page():
    world = World()
    world.add(middle := world.add(master := world.add(writes=10 * KB)))
    world.watch(master).run(10)
    middle.kill()
    assert world.run(90).paged == ["node_down"]


@pytest.mark.parametrize("writes", [0, 10 * KB])
def test_a_rolling_upgrade_raises_nothing_critical(writes):
    world, master, first, second = group(2, writes)

    def upgrade(server):
        server.kill()
        world.run(30)
        server.restart()
        world.run(20)

    upgrade(first)
    upgrade(second)
    first.promote()
    first.writes = writes
    master.follow(first)
    second.follow(first)
    world.run(10)
    upgrade(master)
    assert not any(report.status == "critical" for report in world.reports)
    assert world.paged == ["node_down"] * 3
    assert world.report.status == "ok"
