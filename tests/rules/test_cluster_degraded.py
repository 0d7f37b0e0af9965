import pytest

from tests import synthetic_replies
from tests.synthetic import World

RULE = "cluster_degraded"


@pytest.fixture
def cluster():
    world = World()
    masters, replicas = world.cluster()
    return world.watch(masters[0]).run(10), masters, replicas


@pytest.mark.parametrize(("role", "severity", "slots"), [(1, "critical", 5461), (2, "warning", 0)])
def test_a_failed_member(cluster, role, severity, slots):
    world, member = cluster[0], cluster[role][1]
    member.kill()
    member.failed = True
    finding = world.run(20).finding(RULE)
    assert (finding.node, finding.severity) == (member.address, severity)
    assert finding.evidence["slots"] == slots
    assert world.paged == ["node_down"]
    member.restart()
    member.failed = False
    assert world.run(12).firing(RULE) == []


@pytest.mark.parametrize(("dropped", "found"), [(0, []), (100, [("critical", 100)])])
def test_unassigned_slots(cluster, dropped, found):
    world, masters, _ = cluster
    masters[2].slots -= dropped
    alerts = world.run(14).alerts(RULE)
    assert [(f.severity, f.evidence["unassigned_slots"]) for f in alerts] == found


def test_unknown_once_no_member_describes_the_cluster(cluster):
    world, masters, replicas = cluster
    for member in (*masters, *replicas):
        member.refuses = ("CLUSTER",)
    assert world.run(130).says(RULE, masters[0]) == "unknown"


def test_a_slot_left_half_moved_pages_only_once_it_lasts(cluster):
    world, masters, _ = cluster
    masters[1].migrating = [1234]
    assert world.run(18).firing(RULE) == []
    assert world.run(10).finding(RULE).evidence["open_slots"] == ["1234"]
    masters[1].migrating = []
    assert world.run(20).firing(RULE) == []


def test_a_slot_that_both_ends_have_marked_gets_longer(cluster):
    world, masters, _ = cluster
    masters[0].migrating = masters[1].migrating = [1234]
    assert world.run(28).firing(RULE) == []
    assert world.run(20).finding(RULE)


@pytest.mark.parametrize("cut_off", [1, 3])
def test_members_that_have_missed_a_failover_do_not_undo_it(cut_off, monkeypatch):
    world = World()
    masters, replicas = world.cluster(5)
    old, new = masters[1], replicas[1]
    world.watch(old).run(30)
    line = synthetic_replies.member_line
    behind = (old, *replicas[2 : cut_off + 1])
    last_heard = {(each, seer): line(each, seer) for each in world.servers for seer in behind}

    def as_seen(server, observer):
        epoch = 2 if server is new else 1
        present = line(server, observer).replace(" 1 connected", f" {epoch} connected")
        return last_heard.get((server, observer), present)

    monkeypatch.setattr(synthetic_replies, "member_line", as_seen)
    new.promote()
    new.slots, old.slots, old.failed = old.slots, 0, True
    world.run(6)
    for _ in range(30):
        nodes = world.run(2).core.snapshot.nodes
        serving = [each for each in (old, new) if nodes[each.address].membership.serves_slots]
        assert serving == [new]
