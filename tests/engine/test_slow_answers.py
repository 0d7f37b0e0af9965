from redismon.config.schema import Deployment, Target
from redismon.engine.core import Core
from redismon.model.scrape import Waiting
from tests.synthetic import INTERVAL, World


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
