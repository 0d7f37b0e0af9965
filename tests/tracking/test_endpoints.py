"""A target that is a proxy or a shared name."""

import itertools

import pytest

from tests.synthetic import KB, World

PRIMARY, READER = "10.9.0.1:7000", "10.9.0.2:7001"
either_way = pytest.mark.parametrize("discover", [True, False])


def behind_a_proxy(*targets, replicas=2, **settings):
    world = World()
    master = world.add(writes=10 * KB)
    others = [world.add(master) for _ in range(replicas)]
    world.routes = {PRIMARY: master, READER: others[0]}
    return world.watch(*targets, **settings).run(20), master, *others


def fail_over(world, successor, *followers):
    successor.promote()
    successor.writes = 10 * KB
    for each in followers:
        each.follow(successor)
    world.routes[PRIMARY] = successor


def incidents(world):
    return len({page.finding.id for page in world.sent})


@either_way
@pytest.mark.parametrize("takes", [2, 30])
def test_a_master_that_dies_behind_a_proxy_pages_once(discover, takes):
    world, master, successor, other = behind_a_proxy(PRIMARY, discover=discover)
    master.kill()
    fail_over(world.run(takes), successor, other)
    (page,) = world.run(200).report.pages
    assert master.address in page.finding.summary
    assert "endpoint_moved" in [event.kind for event in world.report.events]
    master.follow(successor)
    master.restart()
    assert world.run(60).report.pages == ()
    assert (incidents(world), len(world.links)) == (1, 2)


@either_way
def test_a_server_behind_a_proxy_that_returns_and_cannot_sync_pages_once(discover):
    world, _, replica, _ = behind_a_proxy(PRIMARY, READER, discover=discover)
    replica.kill()
    world.run(20).finding("node_down")
    replica.cut = True
    replica.restart()
    world.run(60).finding("link_down")
    assert incidents(world) == 1


@either_way
def test_a_planned_failover_behind_a_proxy_pages_nobody(discover):
    world, master, successor, other = behind_a_proxy(PRIMARY, discover=discover)
    master.writes = 0
    fail_over(world.run(4), successor, other)
    world.run(11)
    master.follow(successor)
    assert world.run(120).sent == []
    assert set(world.links.values()) == {"online"}


@either_way
def test_both_replicas_die_behind_a_reader_endpoint(discover):
    world, master, first, second = behind_a_proxy(PRIMARY, READER, discover=discover)
    first.kill()
    world.routes[READER] = second
    world.run(4)
    second.kill()
    world.routes[READER] = master
    world.run(60)
    assert "critical" in [page.severity for page in world.report.pages]
    assert {f.replica for f in world.firing("replica_missing")} >= {first.address, second.address}
    for each in (first, second):
        each.restart()
    world.routes[READER] = first
    assert world.run(90).report.pages == ()


@either_way
@pytest.mark.parametrize("every", [2, 6, 20])
def test_a_round_robin_endpoint_pages_nobody_and_is_named_once(discover, every):
    world, *servers = behind_a_proxy(PRIMARY, discover=discover)
    for server in itertools.islice(itertools.cycle(servers), 240 // every):
        world.routes[PRIMARY] = server
        world.run(every)
    assert world.noise == []
    (note,) = world.alerts("monitor_blind")
    assert "cannot monitor the deployment through this address alone" in note.summary


@either_way
@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_a_round_robin_endpoint_of_servers_that_have_just_started(discover, order):
    """Their uptimes are too short to show that they run side by side."""
    world = World()
    master = world.add(writes=10 * KB, started=world.now)
    servers = [master, *(world.add(master, started=world.now) for _ in range(2))]
    world.routes[PRIMARY] = servers[order[-1]]
    world.watch(PRIMARY, discover=discover)
    for index in order * 20:
        world.routes[PRIMARY] = servers[index]
        world.run(2)
    assert world.noise == []
    assert [node.role for node in world.report.nodes].count("master") <= 1


def test_lost_writes_name_the_master_that_the_proxy_left():
    world, master, successor, other = behind_a_proxy(PRIMARY)
    successor.swallowed = other.swallowed = True
    world.run(4)
    master.kill()
    other.swallowed = False
    fail_over(world.run(4), successor, other)
    finding = world.run(20).finding("writes_lost")
    assert (finding.node, master.address in finding.summary) == (PRIMARY, True)
