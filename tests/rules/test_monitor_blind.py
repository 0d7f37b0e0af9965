import pytest

from redismon.facts.observations import FailureKind
from tests.synthetic import group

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
