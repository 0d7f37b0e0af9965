import pytest
from pytest import approx

from redismon.facts.settings import ServerSettings
from tests.synthetic import GB, KB, MB, World, pair
from tests.synthetic_groups import verdict

RULE = "resync_risk"


@pytest.mark.parametrize(
    ("writes", "traits", "risk", "command"),
    [
        (0, {}, None, None),
        (10 * KB, {}, None, None),
        (1 * MB, {"backlog": 64 << 20}, None, None),
        (1 * MB, {}, "covers a disconnection of only 1 s", "CONFIG SET repl-backlog-size 64mb"),
        (1 * MB, {"refuses": ("CONFIG",)}, "only 1 s", "set repl-backlog-size to 64mb"),
        (
            5 * MB,
            {"backlog": 200 << 20, "data_bytes": 10 * GB},
            "would overflow its buffer limit",
            "CONFIG SET client-output-buffer-limit",
        ),
    ],
)
def test_risks_and_their_cures(writes, traits, risk, command):
    world, master, _ = pair(writes, {"declared": ServerSettings(memory_limit=60 * GB)}, **traits)
    assert world.says(RULE, master) == ("info" if risk else "clear")
    assert (world.report.status, world.paged) == ("ok", [])
    if risk:
        finding = world.finding(RULE)
        assert risk in finding.summary
        assert command in " ".join(finding.advice)
        assert finding.evidence["backlog_seconds"] == approx(master.backlog / writes, rel=0.01)


@pytest.mark.parametrize(("aof", "says"), [(0, "info"), (1, "clear")])
def test_a_master_without_persistence(aof, says):
    world = World()
    world.add(master := world.add(info={"aof_enabled": aof}))
    master.config["save"] = ""
    assert world.watch(master).run(4).says(RULE, master) == says
    master.kill()
    assert world.run(2).says(RULE, master) == "unknown"


@pytest.mark.parametrize(
    ("maxmemory", "policy", "outcome"),
    [
        (0, "noeviction", None),
        (1 * GB, "allkeys-lru", None),
        (150 * MB, "allkeys-lru", "evict keys (allkeys-lru)"),
        (150 * MB, "noeviction", "refuse writes"),
        (50 * MB, None, "evict keys or refuse writes"),
    ],
)
def test_no_backlog_is_advised_that_maxmemory_cannot_hold(maxmemory, policy, outcome):
    world, _, _ = pair(1 * MB, info={"maxmemory": maxmemory, "maxmemory_policy": policy})
    advice = " ".join(world.finding(RULE).advice)
    assert ("Make repl-backlog-size" in advice) == (outcome is None)
    assert outcome is None or f"would {outcome}." in advice


@pytest.mark.parametrize(("writes", "is_safe"), [(10 * KB, True), (5 * MB, False)])
def test_the_gate_refuses_a_restart_whose_full_sync_would_overflow(writes, is_safe):
    world, master, replica = pair(writes, data_bytes=10 * GB)
    world.run(10)
    for node in (master, replica):
        assert ("overflow the replica buffer" not in verdict(world, node).reason) is is_safe
    assert verdict(world, replica).safe is is_safe
    assert verdict(world, replica, for_good=True).safe


@pytest.mark.parametrize(("writes", "warns"), [(10 * KB, False), (5 * MB, True)])
def test_advice_to_join_two_masters_warns_of_a_sync_that_would_overflow(writes, warns):
    world, master, replica = pair(writes, data_bytes=10 * GB)
    replica.promote()
    replica.writes, replica.data_bytes = writes, master.data_bytes
    advice = " ".join(world.run(30).finding("split_brain").advice)
    before_the_command = advice[: advice.index("REPLICAOF")]
    assert ("First throttle the writes" in before_the_command) is warns
