import pytest

from tests.synthetic import World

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
    alerts = [f for f in world.run(20).firing(RULE) if f.severity != "info"]
    found = [(f.severity, f.evidence["usable_sentinels"]) for f in alerts]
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
