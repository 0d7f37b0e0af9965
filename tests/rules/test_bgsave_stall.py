import pytest

from tests.synthetic import GB, group

RULE = "bgsave_stall"


@pytest.mark.parametrize("done", [0, 51200], ids=["at once", "halfway"])
def test_a_hung_save(done):
    world, master = group(0, last_save_took=23)
    master.bgsave(10**6)
    master.info["current_save_keys_processed"] = done
    assert world.run(60).says(RULE, master) == "clear"
    finding = world.run(140).finding(RULE)
    assert finding.severity == "warning"
    assert finding.evidence["running_seconds"] == 200
    master.save_began = None
    assert world.run(4).firing(RULE) == []


@pytest.mark.parametrize(("keys", "size", "takes"), [(400, 10**5, 40), (10**8, 50 * GB, 900)])
def test_a_slow_healthy_save_is_silent(keys, size, takes):
    world, master = group(0, keys=keys, data_bytes=size)
    master.bgsave(takes)
    assert world.run(takes + 10).noise == []


@pytest.mark.parametrize(("takes", "ratios"), [(23, [23 / 60]), (6, [])])
def test_saves_that_keep_the_disk_busy(takes, ratios):
    world, master = group(0)
    for _ in range(8):
        master.bgsave(takes)
        world.run(60)
    found = [alert.evidence["busy_ratio"] for alert in world.alerts(RULE)]
    assert found == pytest.approx(ratios, abs=0.02)


@pytest.mark.parametrize(("usec", "verdict"), [(20_000, "clear"), (900_000, "warning")])
def test_the_pause_of_a_fork(usec, verdict):
    world, master = group(0)
    master.info["latest_fork_usec"] = usec
    assert world.run(2).says(RULE, master) == verdict
    master.kill()
    assert world.run(2).says(RULE, master) == "unknown"
