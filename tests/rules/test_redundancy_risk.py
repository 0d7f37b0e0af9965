import pytest

from tests.synthetic import MB, World, group, pair
from tests.synthetic_groups import clustered, guarded, limit_memory

RULE = "redundancy_risk"


def test_sound_deployments_and_a_lone_server_have_none():
    for world, *_ in (pair(), guarded(), clustered(), group(0)):
        assert world.run(20).alerts(RULE) == []


def test_no_replica():
    world, master, *_ = guarded(0)
    finding = world.run(4).finding(RULE)
    assert (finding.node, finding.severity) == (master.address, "info")
    assert "no replica" in finding.summary
    assert (world.paged, world.report.status) == ([], "ok")


def test_all_copies_on_one_host():
    world = World()
    master = world.add(address="10.0.0.1:6379")
    world.add(master, "10.0.0.1:6380")
    assert "on one host, 10.0.0.1" in world.watch(master).run(14).finding(RULE).summary
    world.add(master, "10.0.0.2:6379")
    assert world.run(40).firing(RULE) == []


def test_too_few_masters_to_vote():
    world, masters, _ = clustered(2)
    assert {f.node for f in world.run(4).firing(RULE)} == {each.address for each in masters}


@pytest.mark.parametrize(("limit", "found"), [(0, 1), (900 * MB, 1), (500 * MB, 0)])
def test_a_smaller_replica(limit, found):
    world, master, replica = pair()
    limit_memory(master, limit)
    limit_memory(replica, 500 * MB)
    assert len(world.run(14).firing(RULE)) == found


def test_an_older_replica():
    world, _, replica = pair()
    replica.info["redis_version"] = "6.2.6"
    assert f"{replica.address} runs Redis 6.2.6" in world.run(14).finding(RULE).summary


@pytest.mark.parametrize(
    ("older", "newer", "strands"),
    [
        ({"redis_version": "7.2.11"}, {"redis_version": "7.4.7"}, True),
        ({"redis_version": "7.2.4", "valkey_version": "9.1.0"}, {"redis_version": "7.4.7"}, True),
        ({"redis_version": "7.2.11"}, {"redis_version": "7.2.4", "valkey_version": "9.1.0"}, False),
        ({"redis_version": "7.2.1"}, {"redis_version": "7.2.11"}, False),
    ],
)
def test_the_nodes_that_a_promotion_would_strand_are_named(older, newer, strands):
    world, master, upgraded, other = group(2)
    master.info, other.info, upgraded.info = older, older, newer
    named = f"would leave {master.address}, {other.address} unable"
    assert [named in f.summary for f in world.run(14).firing(RULE)] == [True] * strands
