import pytest

from tests.synthetic import World
from tests.synthetic_groups import guarded

RULE = "sentinel_quorum"


@pytest.mark.parametrize(
    ("count", "quorum", "dead", "usable"),
    [(3, 2, 0, None), (3, 2, 1, None), (3, 2, 2, 1), (3, 3, 1, 2), (5, 2, 3, 2), (3, 2, 3, 0)],
)
def test_it_takes_both_the_quorum_and_a_majority(count, quorum, dead, usable):
    world = World()
    master = world.add()
    world.add(master)
    sentinels = world.sentinels(master, count, quorum)
    world.watch(sentinels[0]).run(10)
    for sentinel in sentinels[:dead]:
        sentinel.kill()
    found = [(f.severity, f.evidence["usable_sentinels"]) for f in world.run(20).firing(RULE)]
    assert found == ([] if usable is None else [("critical", usable)])
    for sentinel in sentinels[:dead]:
        sentinel.restart()
    assert world.run(14).firing() == []


def test_unknown_and_listed_where_sentinel_is_refused():
    world = World()
    (sentinel,) = world.sentinels(world.add(), 1)
    sentinel.refuses = ("SENTINEL",)
    assert world.watch(sentinel).run(10).says(RULE, sentinel) == "unknown"
    assert RULE in {entry.rule for entry in world.report.unchecked}


@pytest.mark.parametrize(("tilted", "severity"), [(1, "info"), (2, "warning")])
@pytest.mark.parametrize("replicas", [0, 1])
def test_tilt_warns_once_too_few_can_act(tilted, severity, replicas):
    world, _, _, sentinels = guarded(replicas)
    for sentinel in sentinels[:tilted]:
        sentinel.info["sentinel_tilt"] = 1
    finding = world.run(30).finding(RULE)
    assert (finding.severity, len(finding.evidence["in_tilt"])) == (severity, tilted)
    assert world.paged == [RULE] * (severity == "warning")


def test_different_masters_are_named_once_it_lasts():
    world, master, _, sentinels = guarded()
    sentinels[2].monitors = other = world.add()
    assert world.run(24).firing(RULE) == []
    assert set(world.run(12).finding(RULE).evidence["masters"]) == {master.address, other.address}


def test_a_dead_peer_that_only_some_have_forgotten():
    world, _, _, (first, *others, dead) = guarded(sentinels=4)
    dead.kill()
    first.forgotten = [dead]
    finding = world.run(40).finding(RULE)
    assert (finding.severity, finding.evidence["dead_peers"]) == ("warning", [dead.address])
    for sentinel in others:
        sentinel.forgotten = [dead]
    assert world.run(14).firing() == []
