import pytest

from redismon.facts.observations import FailureKind
from redismon.rules import link_down
from redismon.rules.base import Rule, RuleSettings
from redismon.rules.registry import RULES
from redismon.snapshot.snapshot import servers
from tests.synthetic import MB, World, group, pair


def states(reports, rule):
    """One letter a report: pending, firing, resolved, or a dot."""
    found = ([f for f in (*r.findings, *r.resolved) if f.rule == rule] for r in reports)
    return "".join(each[0].state[0] if each else "." for each in found)


@pytest.mark.parametrize(
    ("link", "expected"),
    [
        ("xx...", "pp..."),
        ("xx.xx.", "pp.pp."),
        ("xxxx....", "ppffffr."),
        ("xxx.x....", "ppfffffr."),
    ],
)
def test_pending_firing_kept_firing_resolved(link, expected):
    rules = {"link_down": link_down.Settings(for_=4, keep_firing_for=4)}
    world, _, replica = pair(settings={"rules": rules})
    seen = []
    for mark in link:
        replica.cut = mark == "x"
        seen.append(world.run(2).report)
    assert states(seen, "link_down") == expected
    assert len(world.alerts("link_down")) == ("f" in expected)


@pytest.mark.parametrize("kind", [FailureKind.TIMEOUT, FailureKind.AUTH])
@pytest.mark.parametrize(
    "rule",
    ["output_buffer_growth", "replica_lag", "link_down", "link_silent", "persistence_failed"],
)
@pytest.mark.parametrize("blind_to", [(0,), (1,), (0, 1)], ids=["master", "replica", "both"])
def test_a_failed_poll_never_resolves(rule, kind, blind_to):
    world, *ends = pair(MB // 10)
    master, replica = ends
    master.config["repl-timeout"] = "600"
    master.info["rdb_last_bgsave_status"] = "err"
    replica.cut, replica.swallowed = rule == "link_down", rule == "link_silent"
    replica.bandwidth = MB // 100
    before = world.run(26).finding(rule)
    for end in blind_to:
        ends[end].fails = kind
    assert world.run(30).finding(rule).id == before.id


def test_a_silent_poller_resolves_nothing_and_is_not_healthy():
    world, master = group(0, info={"rdb_last_bgsave_status": "err"})
    world.now += 60
    world.step([])
    assert world.finding("persistence_failed").node == master.address
    assert world.report.nodes[0].info is None


def test_time_that_nobody_watched_does_not_count_toward_for():
    world, _, replica = pair()
    replica.cut = True
    world.run(2).now += 100
    assert states([world.run(2).report], "link_down") == "p"


def test_a_rule_that_raises_is_counted_and_listed_and_the_others_run_on(monkeypatch):
    rule = Rule("raising", "", RuleSettings, servers, lambda *_: 1 / 0)
    monkeypatch.setitem(RULES, "raising", rule)
    world, _, replica = pair()
    replica.cut = True
    assert world.run(20).finding("link_down")
    assert world.report.rule_errors["raising"] > 10
    assert any("ZeroDivisionError" in entry.reason for entry in world.report.unchecked)


def test_a_disabled_rule_says_nothing():
    world, _, replica = pair(settings={"rules": {"link_down": link_down.Settings(enabled=False)}})
    replica.cut = True
    assert world.run(20).alerts("link_down") == []


def test_one_look_does_not_wait_out_for():
    world = World()
    world.add(master := world.add(), cut=True)
    world.run(30).watch(*world.servers, one_shot=True)
    assert (world.report.status, world.finding("link_down").node) == ("critical", master.address)


def test_nothing_judged_is_not_healthy():
    assert group(0)[0].reports[0].status == "unknown"


def test_one_sample_that_is_judged_again_and_again_does_not_wait_out_for():
    world, _, replica = pair(settings={"rules": {"link_down": link_down.Settings(for_=4)}})
    replica.cut = True
    world.run(2).now += 5
    world.step([])
    assert states([world.report, world.run(1).report], "link_down") == "pf"


def test_a_stretch_that_could_not_be_judged_does_not_count_toward_for():
    world, _, replica = pair()
    replica.cut = True
    world.run(2)
    replica.fails = FailureKind.TIMEOUT
    world.run(24)
    replica.fails = None
    assert states([world.run(2).report for _ in range(3)], "link_down") == "ppf"
