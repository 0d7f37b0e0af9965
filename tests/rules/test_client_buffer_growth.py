import pytest

from tests.synthetic import KB, MB, pair

RULE = "client_buffer_growth"


@pytest.mark.parametrize(
    ("flags", "refuses", "named"),
    [
        ("P", (), 'the subscriber "feed" at 10.9.9.9:50000'),
        ("O", (), "the MONITOR client"),
        ("N", (), 'the client "feed"'),
        ("P", ("CLIENT",), "a client"),
    ],
)
def test_the_slow_reader_is_named_and_no_replica_is_blamed(flags, refuses, named):
    world, master, _ = pair(refuses=refuses)
    for seconds in range(1, 21):
        master.client = flags, seconds * MB
        world.run(1)
    finding = world.finding(RULE)
    assert named in finding.summary
    assert (finding.severity, finding.evidence["buffer_bytes"]) == ("warning", 20 * MB)
    master.client = None
    assert world.run(14).firing(RULE) == []
    assert world.paged == [RULE]


@pytest.mark.parametrize("refuses", [(), ("CLIENT",)])
def test_the_buffer_of_a_replica_is_not_its_matter(refuses):
    world, master, replica = pair(1 * MB, refuses=refuses)
    replica.bandwidth = 100 * KB
    assert world.run(60).says(RULE, master) == "clear"
    assert world.alerts(RULE) == []
    master.kill()
    assert world.run(2).says(RULE, master) == "unknown"


def test_a_search_for_sentinels_does_not_delay_the_naming():
    world, master, _ = pair()
    master.calls["publish"] = 10, 2
    world.run(6)
    for seconds in range(1, 15):
        master.client = "P", seconds * MB
        world.run(1)
    assert 'the subscriber "feed"' in world.finding(RULE).summary
