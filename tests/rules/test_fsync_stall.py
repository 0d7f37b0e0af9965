import pytest

from tests.synthetic import World

RULE = "fsync_stall"


def with_aof(writes=10_000, **config):
    world = World()
    master = world.add(writes=writes, info={"aof_enabled": 1})
    master.config |= config
    return world.watch(master).run(10), master


@pytest.mark.parametrize(
    ("policy", "writes", "latency", "info", "verdict"),
    [
        ("everysec", 100, 0, {}, "clear"),
        ("everysec", 100, 0, {"aof_pending_bio_fsync": 1}, "clear"),
        ("everysec", 0, 0, {"aof_pending_bio_fsync": 1}, "warning"),
        ("everysec", 100, 1.5, {}, "clear"),
        ("always", 100, 1.5, {}, "warning"),
        ("always", 0, 1.5, {}, "clear"),
        (None, 100, 1.5, {}, "warning"),
        ("everysec", 100, 0, {"aof_enabled": None}, "unknown"),
    ],
)
def test_verdicts(policy, writes, latency, info, verdict):
    world, master = with_aof(writes, appendfsync=policy)
    master.latency = latency
    master.info |= info
    assert world.run(12).says(RULE, master) == verdict
    assert bool(world.firing(RULE)) == (verdict == "warning")


@pytest.mark.parametrize("delays", [1, 4])
def test_one_delay_is_a_hiccup_and_several_are_a_stall(delays):
    world, master = with_aof()
    for _ in range(delays):
        master.counters["delayed_fsyncs"] += 1
        world.run(3)
    counted = [f.evidence["delayed_fsyncs"] for f in world.run(40).alerts(RULE)]
    assert counted == ([4] if delays > 1 else [])
    assert world.firing(RULE) == []


@pytest.mark.parametrize("period", [60, 83], ids=["from its start", "from its end"])
def test_a_23_second_save_each_minute_gives_one_alert_that_names_the_save_rule(period):
    world, master = with_aof(save="900 1 300 10 60 10000")
    for cycle in range(15):
        master.bgsave(23)
        delay_at = (3, 20, 11)[cycle % 3]
        world.run(delay_at)
        master.counters["delayed_fsyncs"] += 1
        world.run(period - delay_at)
    assert world.alerts() == [world.finding(RULE)]
    assert "`save 60 10000`" in world.finding(RULE).summary
    assert world.run(300).firing() == []


def test_a_sample_from_before_a_restart_of_redismon_clears_nothing():
    world, master = with_aof()
    assert world.says(RULE, master) == "clear"
    world.core.memory.forget_the_present()
    world.step([])
    assert world.says(RULE, master) == "unknown"
