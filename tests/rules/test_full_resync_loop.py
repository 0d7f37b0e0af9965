import pytest

from redismon.facts.settings import ServerSettings
from tests.synthetic import KB, MB, World, group, pair

RULE = "full_resync_loop"


def run_until_syncs(world, master, count):
    wanted = master.counters["sync_full"] + count
    while master.counters["sync_full"] < wanted:
        world.run(1)
    return world.run(4)


def test_a_loop_driven_by_the_buffer_limit():
    roomy = {"declared": ServerSettings(memory_limit=8000 * MB)}
    world, master, replica = pair(1 * MB, roomy, limit=(2 << 20, 1 << 20, 5), sync_takes=(3, 5, 2))
    replica.follow(master)
    master.offset += 2 * MB
    finding = run_until_syncs(world, master, 3).finding(RULE)
    assert (finding.replica, finding.severity) == (replica.address, "critical")
    assert "CONFIG SET client-output-buffer-limit" in " ".join(finding.advice)
    assert len(world.run(160).alerts(RULE)) == 1
    assert world.paged == [RULE]
    master.limit = (0, 0, 0)
    assert world.run(90).firing(RULE) == []


def test_no_setting_is_offered_for_a_link_slower_than_the_writes():
    world, _, replica = pair(1 * MB, limit=(8 << 20, 0, 0))
    replica.bandwidth = 500 * KB
    advice = " ".join(world.run(120).finding(RULE).advice)
    assert "No setting can end this loop" in advice
    assert "CONFIG SET" not in advice


@pytest.mark.parametrize("first_sync", [False, True])
def test_a_loop_driven_by_repl_timeout(first_sync):
    world, master, *old = group(int(not first_sync), sync_takes=(100, 5, 5), silent_save=True)
    replica = old[0] if old else world.add(master, synced=False)
    replica.disconnect()
    master.offset += 2 * MB
    finding = run_until_syncs(world, master, 3).finding(RULE)
    assert "takes longer than the repl-timeout of 60 s" in finding.summary
    assert finding.evidence["cycle_seconds"] == pytest.approx(62, abs=2)
    assert world.run(300).alerts(RULE) == world.firing(RULE)
    commands = [line for line in finding.advice if "CONFIG SET repl-timeout" in line]
    assert len(commands) == 2
    master.config["repl-timeout"] = commands[0].split()[-1]
    assert world.run(240).firing(RULE) == []
    assert replica.link_up


@pytest.mark.parametrize("moves", [False, True], ids=["same address", "new addresses"])
def test_a_replica_that_dies_mid_sync_every_20_minutes(moves):
    world, master, _ = pair(sync_takes=(30, 30, 30))
    replica = world.add(master, synced=False)
    for _ in range(2):
        world.run(40)
        replica.kill()
        assert world.run(1160).alerts(RULE) == []
        replica = world.add(master, synced=False) if moves else replica
        replica.start_empty()
    assert world.run(6).finding(RULE).evidence["full_syncs"] == 3
    world.run(34)
    replica.kill()
    assert world.run(1160).alerts(RULE) == world.firing(RULE) != []


def test_replicas_that_join_in_a_row_are_excused():
    world, master = group(0, sync_takes=(3, 3, 3))
    for _ in range(5):
        world.add(master, synced=False)
        world.run(6)
    assert world.run(30).noise == []


def test_backups_are_excused():
    world, master, _ = pair()
    master.calls["sync"] = 0, 0
    for _ in range(5):
        master.counters.update({"sync_full": 1, ("calls", "sync"): 1})
        world.run(10)
    assert world.noise == []


@pytest.mark.parametrize(("syncs", "verdict"), [(1, "clear"), (40, "unknown")])
def test_one_look_says_when_it_cannot_tell(syncs, verdict):
    world = World()
    world.add(master := world.add())
    master.counters["sync_full"] = syncs
    assert world.watch(master, one_shot=True).run(4).says(RULE, master) == verdict
