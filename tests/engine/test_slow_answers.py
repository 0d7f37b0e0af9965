from redismon.config.schema import Deployment, Target
from redismon.engine.core import Core
from redismon.facts.observations import Waiting
from tests.synthetic import INTERVAL, World, online, pair


def test_a_distant_cluster_is_found_though_every_answer_comes_after_the_judging():
    world = World()
    masters, _ = world.cluster()
    core = Core(Deployment(name="test", targets=(Target(masters[0].address),)), INTERVAL)
    report, plan = core.step([], world.now)
    for _ in range(6):
        world.now += INTERVAL
        polls = [core.replan(poll) for poll in plan.values()]
        report, plan = core.step([Waiting(p.address, world.now - 0.4) for p in polls], world.now)
        for poll in polls:
            core.observe(world.scrape(poll))
    assert [node.up for node in report.nodes] == [True] * 6


def test_a_replica_that_finished_loading_after_its_master_answered_is_not_behind():
    world, master, replica = pair(sync_takes=(1, 1, 4))
    replica.start_empty()
    while not (replica.connection and replica.connection.phase == "loading"):
        world.run(2)
    world.now += 1
    replica.begin_level()
    world.step([world.scrape(world.plan[replica.address])])
    assert world.links == online((master, replica))
    assert world.report.links[0].lag_bytes == 0


def test_a_replica_that_reconnected_after_its_master_answered_is_not_down():
    world, _, replica = pair()
    replica.cut = True
    world.run(8).now += 3
    replica.begin_level()
    world.step([world.scrape(world.plan[replica.address])])
    assert list(world.links.values()) == ["unknown"]
    assert world.firing() == []


def test_a_master_that_always_answers_a_round_late_still_denies_a_link():
    world, master, replica = pair()
    master.info |= {"connected_slaves": 0}
    replica.listed_as = "10.0.0.2:0"  # which is no replica's line
    for _ in range(10):
        late = world.scrape(world.plan[master.address])
        world.now += INTERVAL
        replica.connection.heard_at = world.now
        world.step([late, world.scrape(world.plan[replica.address])])
    assert world.finding("link_down").replica == replica.address
