"""Advice that would be right for another deployment, and harmful for this one."""

import ast
import re
from pathlib import Path

import pytest

from redismon.facts.settings import ServerSettings
from redismon.rules.rehearsal.actions import Restart, Resync, Set, Stop
from redismon.rules.rehearsal.rehearse import rehearse
from tests.synthetic import GB, KB, MB, World, group, pair
from tests.synthetic_exact_world import ExactWorld
from tests.synthetic_failover import Sentinels
from tests.synthetic_groups import guarded, limit_memory

RULES = Path(__file__).parents[2] / "redismon/rules"


def advice(world, rule, node=None):
    found = [f for f in world.firing(rule) if node is None or node.address in (f.node, f.replica)]
    assert found, [f.summary for f in world.report.findings]
    return " ".join(line for finding in found for line in finding.advice)


def exact(persistence, replicas=1, **traits):
    world = ExactWorld()
    master = world.add(persistence=persistence, **traits)
    return world, master, *(world.add(master, persistence=persistence) for _ in range(replicas))


@pytest.mark.parametrize(
    ("persistence", "may_start"), [("aof", True), ("rdb", False), ("none", False)]
)
def test_a_dead_master_is_started_only_if_it_has_all_its_data_on_disk(persistence, may_start):
    world, master, replica = exact(persistence)
    world.watch(master).run(10)
    master.kill()
    said = advice(world.run(20), "node_down")
    assert (f"Start {master.address}" in said) == may_start
    assert (f"Promote {replica.address}" in said) != may_start
    assert ("This can lose data" in said) == (persistence == "rdb")


def test_a_replica_that_would_start_empty_waits_for_its_masters_failover():
    world, master, kept, dead = exact("none", replicas=2)
    group = Sentinels(master, [master, kept, dead])
    world.watch(*group.members).run(12)
    group.fail_over = lambda: None
    for server in (dead, master):
        server.kill()
    assert f"Do not start {dead.address} yet" in advice(world.run(30), "node_down", dead)


def test_a_replica_is_not_synced_from_an_upstream_that_has_diverged():
    world = World()
    middle = world.add(master := world.add())
    last = world.add(middle)
    world.watch(master).run(10)
    middle.keys -= 50_000
    world.run(30)
    by_replica = {f.replica: " ".join(f.advice) for f in world.firing("replica_diverged")}
    assert f"Give {middle.address} a full sync" in by_replica[middle.address]
    assert "advises against a full sync" in by_replica[last.address]


def test_a_reset_does_not_hide_a_replica_that_is_missing_too():
    world, _, (replica, _), guards = guarded(replicas=2)
    for server in (*guards[1:], replica):
        server.kill()
    said = advice(world.run(40), "sentinel_quorum")
    assert "SENTINEL RESET" not in said
    assert f"would also forget that {replica.address} is missing" in said


def test_maxmemory_is_raised_on_the_replicas_first():
    world, master, replica = pair(settings={"declared": ServerSettings(memory_limit=8 * GB)})
    for server in (master, replica):
        limit_memory(server, 100 * MB, "noeviction")
    hosts = re.findall(r"-h (\S+) -p \d+ CONFIG SET maxm", advice(world.run(20), "memory_pressure"))
    assert [f"{host}:6379" for host in hosts] == [replica.address, master.address]
    alone = Set(master.address, "maxmemory", "200mb", size=200 * MB)
    assert "after a failover" in rehearse(world.core.snapshot, [alone]).harms[0].reason


@pytest.mark.parametrize(("load", "fits"), [("disabled", True), ("swapdb", False)])
def test_swapdb_needs_room_for_a_second_data_set(load, fits):
    world = World()
    replica = world.add(master := world.add(data_bytes=1 * GB), data_bytes=1 * GB)
    replica.config["repl-diskless-load"] = load
    world.watch(master, declared=ServerSettings(memory_limit=1800 * MB)).run(20)
    summaries = [f.summary for f in world.firing("memory_pressure") if f.node == replica.address]
    assert ["swapdb" in each for each in summaries] == [True] * (not fits)


def test_a_set_of_stops_is_rehearsed_together():
    world, master, replicas, guards = guarded(replicas=2)

    def is_harmless(*servers):
        return not rehearse(world.core.snapshot, [Stop(s.address) for s in servers]).obstacles

    assert is_harmless(guards[0], replicas[0])
    assert is_harmless(replicas[0], master)
    assert not is_harmless(*guards[:2])
    assert not is_harmless(*replicas, master)


def test_a_rehearsal_leaves_the_snapshot_as_it_was():
    world, master, replica = pair()
    snapshot = world.core.snapshot
    before = repr(snapshot)
    rehearse(snapshot, [Stop(replica.address), Restart(master.address), Stop(master.address)])
    assert repr(snapshot) == before


def test_only_advice_that_is_rehearsed_names_a_change_of_role_or_membership():
    changes = re.compile(r"REPLICAOF|SENTINEL RESET|CLUSTER (FORGET|MEET)|RESETSTAT|Bring it back")
    naming = {
        path.parent.name
        for path in RULES.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.JoinedStr | ast.Tuple | ast.Assign | ast.Yield | ast.Return)
        if changes.search(code := ast.unparse(node)) and not code.startswith("RULE = ")
    }
    assert naming == {"advice"}


def test_no_replica_is_promoted_because_of_an_address_that_never_answered():
    world = World()
    replica = world.add(world.add(), dials="10.0.0.9:6379", cut=True)
    said = advice(world.watch(replica).run(30), "link_down")
    assert "REPLICAOF" not in said
    assert "Start " not in said


@pytest.mark.parametrize("is_cut", [False, True])
def test_a_replica_is_restarted_for_appendonly_only_if_it_can_sync_again(is_cut):
    world, master, replica = exact("none", refuses=("CONFIG",))
    replica.refuses = ("CONFIG",)
    world.watch(master, declared=ServerSettings(save="")).run(10)
    replica.cut = is_cut
    said = advice(world.run(30), "resync_risk")
    assert "would start empty" in said
    assert (f"Restart {replica.address}" in said) != is_cut


def test_a_replica_is_not_wiped_while_its_master_takes_no_new_replica():
    world, master, replica = pair()
    replica.keys -= 50_000
    master.info["rdb_last_bgsave_status"] = "err"
    said = advice(world.run(40), "replica_diverged")
    assert ("takes no replica until it can" in said, "stop it" in said) == (True, False)
    replica.cut = True
    assert "first PING" in world.run(30).finding("link_down").summary


def test_a_demotion_names_the_loss_of_a_diverged_replica_below():
    world, _, writable, stray = group(2, writes=0)
    writable.keys += 5000
    world.run(30)
    stray.promote()
    stray.writes, stray.keys = 1000, stray.keys + 50_000
    assert f"{writable.address} has data that" in advice(world.run(60), "split_brain")


def test_config_stays_hidden_while_a_new_connection_is_being_asked():
    world, master, _ = pair(refuses=("CONFIG",))
    assert world.core.snapshot.nodes[master.address].hides_config
    world.core.ask_again()
    world.core.evaluate(world.now, world.now)
    node = world.core.snapshot.nodes[master.address]
    assert (node.refuses("CONFIG"), node.hides_config) == (False, True)
    master.refuses = ()
    assert not world.run(10).core.snapshot.nodes[master.address].hides_config


@pytest.mark.parametrize("trace", [{}, {"second_repl_offset": -1}], ids=["seen", "unseen"])
def test_a_restart_for_a_setting_does_not_bring_back_the_roles_before_a_promotion(trace):
    world, old, new = pair(
        refuses=("CONFIG",), settings={"declared": ServerSettings(memory_limit=GB)}
    )
    new.promote()
    old.follow(new)
    new.info |= trace
    for server in (old, new):
        server.refuses, server.info["config_file"] = ("CONFIG",), "/etc/redis.conf"
        limit_memory(server, 100_000_000, "noeviction")
    world.core.ask_again()
    said = advice(world.run(90), "memory_pressure", new)
    assert f"On {new.address}, remove any replicaof line" in said
    assert f"On {old.address}, set replicaof to {new.address.replace(':', ' ')}" in said


@pytest.mark.parametrize("cut_for", [0, 1, 14])
def test_masters_are_joined_only_after_a_test_of_the_path(cut_for):
    world, _, replica = pair()
    replica.cut = True
    world.run(cut_for)
    replica.promote()
    replica.writes = KB
    said = advice(world.run(40), "split_brain")
    assert "Test the network between" in said.partition("REPLICAOF")[0]
    assert "REPLICAOF" in said


def test_masters_that_were_never_seen_linked_are_joined_only_after_a_test_of_the_path():
    world = World()
    replica = world.add(master := world.add())
    replica.promote()
    replica.writes = KB
    said = advice(world.watch(master, replica).run(40), "split_brain")
    assert "Test the network between" in said.partition("REPLICAOF")[0]
    assert "REPLICAOF" in said


def test_a_restart_can_mend_the_link_of_a_replica_that_has_the_only_copy():
    world, master, replica = exact("rdb")
    world.watch(master).run(10)
    replica.cut = True
    master.start_empty()
    found = rehearse(world.run(30).core.snapshot, [Restart(master.address)])
    assert any(replica.address in each.reason and each.writes for each in found.harms)


@pytest.mark.parametrize("writable", ["never", "until the cut", "still"])
def test_the_repair_of_a_link_names_the_writes_that_only_a_writable_replica_may_have(writable):
    world, master, replica = pair()
    replica.info["slave_read_only"] = int(writable == "never")
    world.run(30)
    replica.cut = True
    world.run(4)
    replica.info["slave_read_only"] = int(writable != "still")
    said = advice(world.run(30), "link_down")
    assert said.startswith("This can lose data: clients could write") == (writable != "never")
    found = rehearse(world.core.snapshot, [Restart(master.address)])
    is_named = any("clients could write" in each.reason for each in found.harms)
    assert is_named == (writable != "never")


def test_the_start_of_a_master_names_the_writes_that_only_a_writable_replica_may_have():
    world, master, replica = exact("aof")
    replica.info["slave_read_only"] = 0
    world.watch(master).run(10)
    master.kill()
    warning, _, step = advice(world.run(20), "node_down").partition(f"Start {master.address}")
    assert step
    assert f"first send SAVE to {replica.address}" in warning


def test_a_failover_can_mend_the_link_of_a_replica_that_has_the_only_copy():
    world = World()
    master = world.add(writes=10 * KB)
    cut_off, _ = world.add(master), world.add(master)
    world.watch(*world.sentinels(master)).run(32)
    cut_off.cut = True
    cut_off.promote()
    cut_off.writes = KB
    world.run(10)
    cut_off.follow(master)
    found = rehearse(world.run(10).core.snapshot, [Stop(master.address)])
    assert any(f"{cut_off.address} has data that no other" in each.reason for each in found.harms)


def test_no_full_sync_from_an_upstream_that_has_lost_its_master():
    world, master, middle = exact("aof")
    last = world.add(middle, persistence="aof")
    world.watch(master).run(10)
    master.stop()
    found = rehearse(world.run(20).core.snapshot, [Resync(last.address, middle.address)])
    assert any("has lost its own master" in each.reason for each in found.harms)


def test_a_renamed_replicaof_is_not_printed_as_a_command():
    world, master, replica = pair()
    replica.renamed = ("replicaof", "slaveof")
    replica.promote()
    world.core.ask_again()
    said = advice(world.run(40), "replica_missing")
    assert f"send that, followed by: {master.address.replace(':', ' ')}" in said
    assert "redis-cli" not in said


@pytest.mark.parametrize("other_writes", [0, KB])
def test_a_master_that_cannot_save_gives_way_only_to_save_writes(other_writes):
    world, master, _, other = group(2, writes=0)
    master.info["rdb_last_bgsave_status"] = "err"
    other.promote()
    other.writes = other_writes
    said = advice(world.run(40), "split_brain")
    assert f"make {(master if other_writes else other).address} its replica" in said
    assert (f"Repair the disk of {master.address} first." in said) is bool(other_writes)
    assert "can lose data" not in said


@pytest.mark.parametrize(("password", "is_asked"), [("#a", True), ("nopass", False)])
def test_two_masters_are_joined_only_after_a_look_at_masterauth(password, is_asked):
    world, master, replica = pair()
    master.users = replica.users = {"default": f"on {password} ~* &* +@all"}
    replica.config["masteruser"] = ""
    replica.promote()
    world.core.ask_again()
    said = advice(world.run(40), "split_brain")
    assert (f"Set masterauth on {replica.address}" in said) is is_asked
