import pytest

from redismon.facts.observations import FailureKind
from tests.synthetic import KB, MB, World, group, online


@pytest.mark.parametrize("seed", range(3))
def test_a_chain_is_found_from_any_member(seed):
    world = World()
    last = world.add(middle := world.add(master := world.add(writes=10 * KB)))
    world.watch(world.servers[seed])
    assert world.links == online((master, middle), (middle, last))
    assert world.run(30).noise == []


@pytest.mark.parametrize(
    ("dials", "listed_as"),
    [
        ("localhost:7000", "127.0.0.1:6379"),
        ("127.0.0.1:6379", "127.0.0.1:6379"),
        ("10.5.0.1:7000", None),
        (None, "10.5.0.1:6379"),
        ("10.5.0.2:7000", "10.5.0.1:6379"),
    ],
    ids=["ssh tunnel", "ssh tunnel on the same port", "proxy", "nat", "proxy and nat"],
)
@pytest.mark.parametrize("cut_at_first", [False, True])
def test_the_last_hop_of_a_chain_is_indirect(dials, listed_as, cut_at_first):
    world = World()
    middle = world.add(master := world.add(writes=100 * KB))
    last = world.add(middle, dials=dials, listed_as=listed_as, cut=cut_at_first)
    world.run(1).watch(master, middle, last).run(4)
    last.cut = False
    world.run(20)
    assert world.links == online((master, middle), (middle, last))
    assert world.nodes == {server.address for server in world.servers}
    assert world.noise == []
    for fault, rule in (({"bandwidth": KB}, "output_buffer_growth"), ({"cut": True}, "link_down")):
        vars(last).update(fault)
        finding = world.run(20).finding(rule)
        assert (finding.node, finding.replica) == (middle.address, last.address)


def test_a_master_found_through_a_proxy_is_shown_under_its_own_address():
    world = World()
    replica = world.add(master := world.add(), dials="10.5.0.1:7000")
    world.routes[replica.dials] = master
    assert world.watch(replica).run(6).links == online((master, replica))
    assert world.report.links[0].via == replica.dials


@pytest.mark.parametrize("slow", range(3))
@pytest.mark.parametrize("layout", ["one host", "one nat address"])
def test_the_buffer_goes_to_the_right_one_of_replicas_that_look_alike(slow, layout):
    world = World()
    master = world.add(writes=MB)
    if layout == "one host":
        replicas = [world.add(master, f"10.0.1.1:{7000 + n}") for n in range(3)]
    else:
        replicas = [world.add(master, listed_as="10.5.0.1:6379") for _ in range(3)]
    world.watch(*world.servers).run(10)
    replicas[slow].bandwidth = 100 * KB
    finding = world.run(24).finding("output_buffer_growth")
    assert finding.replica == replicas[slow].address
    assert finding.evidence["buffer_bytes"] == replicas[slow].buffer
    assert world.links == online(*((master, replica) for replica in replicas))
    assert world.paged == ["output_buffer_growth"]


@pytest.mark.parametrize("victim", range(2))
def test_the_cut_one_of_two_replicas_behind_one_nat_address(victim):
    world = World()
    master = world.add(writes=10 * KB)
    replicas = [world.add(master, listed_as="10.5.0.1:6379") for _ in range(2)]
    world.watch(*world.servers).run(10)
    replicas[victim].kill()
    world.run(30)
    assert world.links[master.address, replicas[1 - victim].address] == "online"
    assert [(f.rule, f.severity) for f in world.alerts() if not f.caused_by] == [
        ("node_down", "warning")
    ]


def test_two_replicas_that_follow_each_other_are_not_healthy():
    world = World()
    second = world.add(first := world.add())
    first.follow(second)
    second.disconnect()
    assert world.watch(first).run(30).report.status in ("warning", "critical")


def test_a_sync_of_one_replica_while_the_master_is_unread_is_no_break_of_the_other():
    world, master, stays, returns = group(2)
    master.fails = FailureKind.TIMEOUT
    returns.cut = True
    world.run(10)
    returns.cut = False
    world.run(10)
    master.fails = None
    broken = {each.replica for each in world.run(10).report.events if each.kind == "disconnected"}
    assert returns.address in broken
    assert stays.address not in broken
