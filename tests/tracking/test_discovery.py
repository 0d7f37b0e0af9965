import pytest

from redismon.config.schema import Discovery
from redismon.facts.observations import FailureKind, Resolution
from tests.synthetic import KB, World, group, online, pair

POOL = "redis.example.com:6379"


def addresses(*servers):
    return {server.address for server in servers}


def is_calm(world):
    return (world.firing(), world.report.status) == ([], "ok")


@pytest.mark.parametrize("seed", range(6))
def test_any_member_gives_the_whole_cluster(seed):
    world = World()
    masters, replicas = world.cluster()
    world.watch(world.servers[seed]).run(20)
    assert world.links == online(*zip(masters, replicas, strict=True))
    assert world.nodes == addresses(*world.servers)
    assert sum("CLUSTER NODES" in poll.commands for poll in world.plan.values()) == 2
    assert world.noise == []


def test_a_sentinel_gives_its_group():
    world = World()
    replica = world.add(master := world.add())
    world.watch(world.sentinels(master)[0]).run(10)
    assert (world.nodes, world.links) == (addresses(*world.servers), online((master, replica)))
    assert is_calm(world)


@pytest.mark.parametrize("refuses", [(), ("CLIENT", "CONFIG")])
def test_the_internal_addresses_of_a_managed_cluster_make_no_phantoms(refuses):
    world = World()
    masters, replicas = world.cluster(refuses=refuses, writes=10 * KB)
    for number, replica in enumerate(replicas):
        replica.listed_as, replica.dials = f"172.31.0.{number}:6379", f"172.31.1.{number}:6379"
    world.watch(masters[0]).run(20)
    assert world.links == online(*zip(masters, replicas, strict=True))
    assert world.nodes == world.planned == addresses(*world.servers)
    assert world.noise == []


@pytest.mark.parametrize("loopback", ["127.0.0.1:6380", "localhost:6380", "[::1]:6380"])
@pytest.mark.parametrize("seed", [0, 1], ids=["as a replica", "as a master"])
def test_a_loopback_address_from_a_remote_node_is_never_planned(loopback, seed):
    world = World()
    world.add(world.add(), listed_as=loopback, dials=loopback)
    world.watch(world.servers[seed]).run(30)
    assert world.planned == {world.servers[seed].address}
    assert list(world.links.values()) == ["online"]
    assert world.noise == []


@pytest.mark.parametrize(
    "mapping", [{"172.17.0.2": "10.0.0.2"}, {"172.17.0.2:6379": "10.0.0.2:6379"}]
)
def test_the_address_map(mapping):
    world = World()
    replica = world.add(master := world.add(), listed_as="172.17.0.2:6379")
    world.watch(master, discovery=Discovery(address_map=mapping)).run(4)
    assert world.planned == addresses(master, replica)
    assert world.links == online((master, replica))
    assert world.plan[replica.address].mapped


def test_the_node_cap_is_kept_and_reported():
    world, *_ = group(6, settings={"discovery": Discovery(max_nodes=3)})
    assert len(world.planned) == len(world.nodes) == 3
    assert any("max_nodes" in entry.reason for entry in world.report.unchecked)
    assert world.noise == []


def test_without_discovery_only_targets_are_planned():
    world, master, replica = pair(settings={"discover": False})
    assert (world.planned, world.links) == ({master.address}, online((master, replica)))


def test_a_name_with_many_addresses_gives_them_all_and_follows_changes():
    world = World()
    first, second, third = (world.add() for _ in range(3))
    world.routes[POOL] = first
    world.watch(POOL).step([Resolution(POOL, (first.address, second.address))])
    assert world.run(4).nodes == addresses(first, second)
    assert {poll.target for poll in world.plan.values()} == {POOL}
    first.kill()
    world.step([Resolution(POOL, (second.address, third.address))])
    assert world.run(90).nodes == addresses(second, third)
    assert is_calm(world)


def test_one_server_under_two_names_is_one_node():
    world = World()
    replica = world.add(master := world.add())
    world.routes = {"a.example.com:6379": master, "b.example.com:6379": master}
    world.watch(*world.routes).run(20)
    assert world.nodes == {"a.example.com:6379", replica.address}
    assert world.links == {("a.example.com:6379", replica.address): "online"}


def test_a_replica_that_returns_at_a_new_address_retires_the_old_one():
    world, master, old = pair()
    old.kill()
    assert world.run(30).finding("node_down").node == old.address
    new = world.add(master, synced=False)
    assert world.run(20).nodes == addresses(master, new)
    assert is_calm(world)


def test_a_replica_that_joined_before_another_died_does_not_replace_it():
    world, master, old = pair()
    world.add(master, synced=False)
    world.run(20)
    old.kill()
    assert world.run(60).finding("node_down").node == old.address


@pytest.mark.parametrize("clustered", [False, True])
def test_members_that_swap_addresses_leave_nothing_behind(clustered):
    world = World()
    masters = world.cluster(2)[0] if clustered else [world.add(), world.add()]
    replicas = world.servers[2:] or [world.add(master) for master in masters]
    world.watch(*masters).run(20)
    one, other = replicas
    one.address, other.address = other.address, one.address
    one.restart()
    other.restart()
    assert world.run(30).links == online(*zip(masters, replicas, strict=True))
    assert world.noise == []


def test_a_cluster_member_at_a_new_address():
    world = World()
    masters, replicas = world.cluster()
    world.watch(masters[0]).run(10)
    replicas[1].kill()
    world.run(20)
    replicas[1].address = "10.0.9.9:6379"
    replicas[1].restart()
    assert world.run(20).nodes == addresses(*world.servers)
    assert is_calm(world)


@pytest.mark.parametrize("stopped", [False, True])
def test_a_cluster_that_is_scaled_down(stopped):
    world = World()
    masters, replicas = world.cluster()
    world.watch(masters[0]).run(10)
    masters[0].slots += masters[2].slots
    masters[2].slots = 0
    world.run(10)
    for leaver in (replicas[2], masters[2]):
        leaver.member, leaver.refuses = False, ("CLUSTER",)
        leaver.follow(None)
        leaver.alive = not stopped
    assert world.run(80).nodes == addresses(*masters[:2], *replicas[:2])
    assert world.noise == []


@pytest.mark.parametrize("named", [False, True])
def test_a_lost_node_is_forgotten_in_time_unless_it_is_named(named):
    world = World()
    replica = world.add(master := world.add())
    world.add(master)
    world.watch(master, *[replica] * named, discovery=Discovery(forget_lost_after=100)).run(10)
    replica.kill()
    assert world.run(90).finding("node_down").node == replica.address
    world.run(30)
    assert (replica.address in world.nodes) == bool(world.firing()) == named


def test_a_failover_is_followed_when_the_only_target_dies():
    world, master, first, second = group(2, writes=0)
    master.kill()
    world.run(6)
    first.promote()
    second.follow(first)
    assert world.run(50).links == online((first, second))
    assert [(f.rule, f.severity) for f in world.firing()] == [("node_down", "warning")]


def test_a_discovered_node_is_kept_while_only_the_monitor_is_cut_off():
    world, *servers = group(2, settings={"discovery": Discovery(forget_lost_after=1000)})
    for server in servers:
        server.fails = FailureKind.UNREACHABLE
    assert world.run(200).nodes == addresses(*servers)
