"""What redismon knew outlasts any time for which it was stopped, and is checked again."""

import pytest

from redismon.config.schema import Discovery
from redismon.engine.core import Core
from redismon.facts.observations import Waiting
from redismon.facts.planned import Window
from redismon.service.recheck import Recheck
from redismon.storage.state import FORMAT, freeze, pack, thaw, unpack
from redismon.tracking.unwatched import MOST_GAPS, Unwatched
from tests.synthetic import INTERVAL, KB, MB, World, group, pair

HOUR, DAY = 3600, 86400
each_absence = pytest.mark.parametrize("away", [2 * HOUR, 200 * DAY])


def start_again(world, away, meanwhile=lambda: None, **options):
    """The servers see ten seconds pass, and redismon's clock sees `away` more."""
    data, deployment = pack(world.now, {"test": freeze(world.core.memory)}), world.core.deployment
    del world.core
    meanwhile()
    world.run(10)
    world.now += away
    world._connections.clear()
    memory = unpack(data).deployments["test"]
    recheck = Recheck({"test": memory}, world.now)
    world.core = Core(deployment, INTERVAL, memory=memory, **options)

    def step(observations):
        World.step(world, observations)
        recheck.note("test", memory, world.now)
        world.notified.append(recheck.screen(world.report))

    world.step, world.notified = step, []
    world.step([])
    world.reports.clear()
    return world


def only_replica_dead():
    world, _, replica = pair()
    replica.kill()
    return world, lambda: setattr(replica, "alive", True)


def spare_replica_dead():
    world, _, replica, _ = group(2)
    replica.kill()
    return world, lambda: setattr(replica, "alive", True)


def link_cut():
    world, _, replica = pair()
    replica.cut = True
    return world, lambda: setattr(replica, "cut", False)


def link_slow():
    world, _, replica = pair(writes=MB // 4)
    replica.bandwidth = 100 * KB
    return world, lambda: setattr(replica, "bandwidth", 1000 * MB)


def save_failed():
    world, master, _ = pair()
    master.info["rdb_last_bgsave_status"] = "err"
    return world, lambda: master.info.update(rdb_last_bgsave_status="ok")


def cluster_master_dead():
    world = World()
    masters, _ = world.cluster(2)
    world.watch(masters[0]).run(10)
    masters[1].kill()
    masters[1].failed = True
    return world, None


def sentinel_dead():
    world = World()
    world.add(master := world.add())
    sentinels = world.sentinels(master)
    world.watch(sentinels[0]).run(10)
    for each in sentinels[1:]:
        each.kill()
    return world, None


def split_brain():
    world, _, replica = pair()
    replica.promote()
    replica.writes = 10 * KB
    return world, None


CURABLE = [only_replica_dead, spare_replica_dead, link_cut, link_slow, save_failed]
LASTING = [*CURABLE, cluster_master_dead, sentinel_dead, split_brain]


def alerts(report):
    return {(f.id, f.rule) for f in report.findings if f.state == "firing" and f.severity != "info"}


@each_absence
@pytest.mark.parametrize("fault", LASTING)
def test_a_fault_that_lasts_stays_one_alert_and_one_page(fault, away):
    world, _ = fault()
    before, nodes = world.run(60).report, world.nodes
    assert before.pages
    for report in start_again(world, away).run(40).reports:
        assert alerts(before) <= alerts(report)
        assert [p.finding.id for p in report.pages] == [p.finding.id for p in before.pages]
    assert world.nodes == nodes
    assert world.notified[10].pages == world.reports[9].pages


@each_absence
@pytest.mark.parametrize("fault", CURABLE)
def test_a_fault_that_has_ended_does_not_page_again_only_to_resolve(fault, away):
    world, cure = fault()
    assert world.run(60).report.pages
    start_again(world, away, cure).run(40)
    assert [page.finding.rule for report in world.notified for page in report.pages] == []
    assert any(report.resolved for report in world.notified)


@each_absence
def test_a_healthy_deployment_raises_nothing(away):
    world, *_ = group(2)
    assert start_again(world, away).run(60).noise == []


@each_absence
def test_a_replica_that_died_meanwhile_is_missed(away):
    world, _, replica, _ = group(2)
    start_again(world, away, replica.kill).run(30)
    assert world.finding("node_down").node == replica.address


def test_only_watched_time_forgets_a_lost_node():
    world, _, replica, _ = group(2, settings={"discovery": Discovery(forget_lost_after=200)})
    replica.kill()
    for _ in range(3):
        start_again(world.run(40), DAY)
    assert replica.address in world.run(30).nodes
    assert replica.address not in world.run(60).nodes


def test_a_pause_of_the_process_is_not_watched_either():
    world, _, replica, _ = group(2)
    replica.kill()
    world.run(20).now += DAY
    assert world.run(20).finding("node_down").node == replica.address


def test_it_takes_several_single_checks_to_forget_a_lost_node():
    world, _, replica, _ = group(2)
    replica.kill()
    known = [
        replica.address in start_again(world, DAY, one_shot=True).run(4).nodes for _ in range(8)
    ]
    assert (known[:5], known[-1]) == ([True] * 5, False)


def test_many_gaps_take_little_room_and_never_count_as_watched():
    unwatched = Unwatched()
    for start in range(0, 10_000, 10):
        unwatched.note(start, start + 9)
    assert len(unwatched.gaps) == MOST_GAPS
    assert unwatched.watched(9_900, 10_000) == 10
    assert unwatched.watched(0, 10_000) <= 1000


@pytest.mark.parametrize(("step", "steady", "left"), [(600, 600, 3000), (-DAY, 0, HOUR)])
def test_a_clock_that_was_set_neither_stops_time_nor_prolongs_a_window(step, steady, left):
    world, _, _ = pair()
    wall = world.now - 50 * DAY  # the clock was once far ahead
    world.core.memory.maintenance.windows = [Window("id", None, "", wall, wall + HOUR)]
    saved = unpack(pack(world.now, {"test": freeze(world.core.memory)}, wall=wall))
    saved.resume(wall + step)
    [window] = saved.deployments["test"].maintenance.windows
    assert (saved.saved_at - world.now, window.ends_at - (wall + step)) == (steady, left)


def test_saved_state_is_no_ok_while_the_first_polls_hang():
    world, master, replica = pair()
    core = Core(world.core.deployment, INTERVAL, memory=thaw(freeze(world.core.memory), FORMAT))
    core.memory.forget_the_present()
    waiting = [Waiting(each.address, world.now + 5) for each in (master, replica)]
    assert core.step(waiting, world.now + 5.4)[0].status == "unknown"
