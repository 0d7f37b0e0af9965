import pytest

from redismon.facts.observations import FailureKind
from redismon.service.parts import paged_reasons
from tests.synthetic import group, pair

RULE = "monitor_blind"


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"fails": FailureKind.AUTH}, "auth"),
        ({"fails": FailureKind.TLS}, "tls"),
        ({"refuses": ("INFO",)}, "forbidden"),
        ({"info": {"role": None}}, "protocol"),
    ],
)
def test_a_node_that_cannot_be_judged_is_neither_healthy_nor_down(fault, reason):
    world, master = group(0)
    vars(master).update(fault)
    finding = world.run(14).finding(RULE)
    assert (finding.severity, finding.evidence["reason"]) == ("warning", reason)
    assert (world.report.status, world.paged) == ("unknown", [RULE])
    vars(master).update(fails=None, refuses=(), info={})
    assert world.run(2).report.status == "ok"


def test_a_dead_node_is_not_its_matter():
    world, master = group(0)
    master.kill()
    assert world.run(14).says(RULE, master) == "clear"


def test_the_daemon_knows_which_reason_a_page_gives():
    world, master, _ = pair()
    master.fails = FailureKind.AUTH
    assert paged_reasons(world.run(4).report) == set()
    [reason] = paged_reasons(world.run(20).report)
    assert reason in world.report.pages[0].finding.summary
    master.fails = None
    master.kill()
    assert paged_reasons(world.run(120).report) == set()
