import pytest

from redismon.facts.observations import FailureKind
from tests.synthetic import World, group, pair

RULE = "node_down"


@pytest.mark.parametrize(
    ("replicas", "victim", "severity", "witness"),
    [
        (2, 0, "critical", "its 2 replicas lost contact with it too"),
        (2, 1, "warning", "its upstream 10.0.0.1:6379 lost contact with it too"),
        (1, 1, "critical", "lost contact with it too"),
        (0, 0, "critical", "refused"),
    ],
)
def test_a_dead_node(replicas, victim, severity, witness):
    world, *servers = group(replicas, writes=0)
    servers[victim].kill()
    finding = world.run(20).finding(RULE)
    assert (finding.node, finding.severity) == (servers[victim].address, severity)
    assert witness in finding.summary
    servers[victim].restart()
    assert world.run(10).firing(RULE) == []


@pytest.mark.parametrize("writes", [0, 10_000])
@pytest.mark.parametrize(
    ("kind", "verdict"),
    [
        (None, "clear"),
        (FailureKind.TIMEOUT, "warning"),
        (FailureKind.BUSY, "critical"),
        (FailureKind.MAX_CLIENTS, "critical"),
        (FailureKind.AUTH, "unknown"),
    ],
)
def test_a_master_that_its_replica_still_hears(kind, verdict, writes):
    world, master, _ = pair(writes)
    master.fails = kind
    assert world.run(20).says(RULE, master) == verdict
    if verdict == "warning":
        assert "only this monitor" in world.finding(RULE).summary
        assert not any(report.status == "critical" for report in world.reports)


def test_a_frozen_replica_gives_one_page():
    world, _, replica = pair(10**6)
    replica.fails, replica.swallowed = FailureKind.TIMEOUT, True
    assert world.run(20).finding(RULE).node == replica.address
    assert world.run(100).paged == [RULE]


def test_a_loading_master():
    world, master = group(0)
    master.info = {"loading": 1, "loading_loaded_bytes": 1, "loading_total_bytes": 4}
    assert "loading its data (25% done)" in world.run(12).finding(RULE).summary


def test_a_replica_that_was_never_reached_is_unchecked():
    world, master = group(0)
    replica = world.add(master, fails=FailureKind.TIMEOUT)
    assert world.run(60).says(RULE, replica) == "unknown"
    assert (world.noise, world.report.status) == ([], "ok")
    assert (RULE, replica.address) in {(entry.rule, entry.node) for entry in world.report.unchecked}


@pytest.mark.parametrize("victim", [0, 1])
def test_a_node_that_its_peer_gets_back_before_the_next_try_is_not_blamed_on_the_network(victim):
    world, *servers = pair()
    server = servers[victim]
    server.kill()
    world.run(20)
    ask = world._ask
    world._ask = lambda polls: ask([poll for poll in polls if poll.address != server.address])
    server.restart()
    assert "lost contact with it too" in world.run(8).finding("node_down").summary
    world._ask, server.fails = ask, FailureKind.REFUSED
    assert "only this monitor" in world.run(4).finding("node_down").summary


def test_a_master_that_returns_as_a_replica_before_the_next_try_does_not_turn_critical():
    world = World()
    [master, other, _], [replica, *_] = world.cluster()
    world.watch(other).run(30)
    master.kill()
    replica.promote()
    assert world.run(20).finding(RULE).severity == "warning"
    ask = world._ask
    world._ask = lambda polls: ask([poll for poll in polls if poll.address != master.address])
    master.restart()
    master.follow(replica)
    master.cut = True
    assert world.run(6).finding(RULE).severity == "warning"
    master.kill()
    world._ask = ask
    assert world.run(4).finding(RULE).severity == "critical"


def test_a_dead_master_that_its_cluster_lists_as_a_replica_is_a_former_master():
    world = World()
    [master, other, _], [replica, *_] = world.cluster()
    world.watch(other).run(30)
    master.kill()
    replica.promote()
    replica.slots, master.slots, master.upstream, master.failed = master.slots, 0, replica, True
    assert world.run(30).finding(RULE).summary.startswith(f"Former master {master.address}")


@pytest.mark.parametrize(("every", "pages"), [(6, True), (14, False)])
def test_freezes_of_a_few_seconds_page_within_thirty_if_they_fill_a_third_of_the_time(every, pages):
    world, master, _ = pair()

    def freeze(second):
        master.latency = 2.7 if second % every == 0 else 0.3

    assert bool(world.run(28, freeze).paged) is pages
    assert world.run(60, freeze).paged == ["node_down"] * pages
