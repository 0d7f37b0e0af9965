"""Deployments in which the obvious advice would destroy data, or would be refused."""

import re
import subprocess

import pytest

from redismon.demo.lab.process import LOOPBACK, wait_until
from redismon.rules.advice import catalogue as cures
from tests.live.cures import apply, printed, proves, wait_advice
from tests.live.groups import error_of, guard, named_master, role, wait_copied
from tests.live.harness import check, matching


def advice_in(result, rule=None):
    """Without the findings that are shown under another."""
    findings = matching(result.findings, rule) if rule else result.findings
    return [line for each in findings if rule or not each["caused_by"] for line in each["advice"]]


def run_commands(advice):
    commands = [line for line in advice if line.startswith("redis-cli")]
    assert commands, advice
    for line in commands:
        done = subprocess.run(line, shell=True, capture_output=True, text=True, timeout=60)
        assert done.stdout.startswith(("OK", "1")), (line, done.stdout, done.stderr)


def add_to_file(server, line):
    server.config_file.write_text(f"{server.config_file.read_text()}{line}\n")


def without_its_files(server):
    server.kill()
    (server.directory / "dump.rdb").unlink(missing_ok=True)


def wait_keys(count, *servers):
    def have_them():
        return all(not s.info()["loading"] and s.client.dbsize() == count for s in servers)

    wait_until(have_them, f"{count} keys on each node")


@pytest.mark.seconds(15)
def test_an_empty_replica_of_itself_is_not_the_one_to_promote(lab):
    master = lab.server()
    replicas = lab.replica(master), lab.replica(master)
    master.fill(2000)
    wait_copied(master, *replicas)
    without_its_files(master)
    add_to_file(master, f"replicaof {LOOPBACK} {master.port}")
    master.start()
    advice = advice_in(check(master, *replicas))
    assert advice[0].startswith(f"Do not promote {master.address}"), advice
    assert "is empty" in advice[0]
    assert "This can lose data" not in " ".join(advice)
    run_commands(advice)
    wait_keys(2000, master, *replicas)
    assert sorted(map(role, (master, *replicas))) == ["master", "slave", "slave"]


@pytest.mark.seconds(20)
def test_a_master_without_persistence_is_replaced_before_it_is_started(lab, watch):
    master = lab.server()
    replicas = lab.replica(master), lab.replica(master)
    master.fill(500)
    wait_copied(master, *replicas)
    daemon = watch(master, *replicas)
    daemon.wait_healthy()
    daemon.observe(1)
    without_its_files(master)
    advice = wait_advice(daemon, "node_down", cures.PROMOTE)["advice"]
    assert f"Do not start {master.address} yet" in " ".join(advice)
    run_commands(advice)
    add_to_file(master, "replicaof " + re.search(r"set replicaof to (\S+ \d+)", str(advice))[1])
    master.start()
    wait_keys(500, master, *replicas)


@pytest.mark.seconds(20)
def test_a_link_to_an_empty_master_is_repaired_only_once_the_data_is_safe(lab):
    master = lab.server()
    replica = lab.replica(master)
    master.fill(500)
    wait_copied(master, replica)
    replica.configure(masterauth="stale")
    without_its_files(master)
    master.start()
    advice = advice_in(check(master, replica), "link_down")
    assert advice[0].startswith("Do not repair the link yet"), advice
    run_commands(advice)
    replica.configure(masterauth="")
    assert (role(replica), replica.client.dbsize()) == ("master", 500)


@pytest.mark.seconds(20)
def test_the_link_of_a_writable_replica_is_repaired_only_after_a_warning(lab):
    master = lab.server()
    replica = lab.replica(master, replica_read_only="no")
    master.fill(100)
    wait_copied(master, replica)
    replica.configure(masterauth="stale")
    master.call("CLIENT", "KILL", "TYPE", "replica")
    replica.call("SET", "own", "write")
    master.fill(300)
    advice = advice_in(check(master, replica), "link_down")
    assert advice[0].startswith("This can lose data: clients could write"), advice


@pytest.mark.seconds(20)
def test_of_two_masters_the_one_with_nothing_of_its_own_becomes_the_replica(lab, watch):
    old = lab.server()
    new = lab.replica(old)
    old.fill(100)
    wait_copied(old, new)
    daemon = watch(old, new, rules={"split_brain": {"for": "1s"}})
    daemon.wait_healthy()
    daemon.observe(1)
    new.call("REPLICAOF", "NO", "ONE")
    old.fill(300)
    daemon.observe(2)
    (command, _) = apply(wait_advice(daemon, "split_brain", cures.REPOINT), cures.REPOINT)
    assert f"-p {new.port} " in command
    wait_keys(300, old, new)


@proves(cures.RESET)
@pytest.mark.seconds(40)
def test_sentinels_are_reset_only_while_the_master_is_up(lab):
    master = lab.server(appendonly="yes")
    replica = lab.replica(master)
    sentinels = guard(lab, master, replica, count=5)
    kept, dead = sentinels[:2], sentinels[2:]
    for each in kept:
        each.call("SENTINEL", "SET", "main", "quorum", 2)
    for each in dead:
        each.kill()

    def finding():
        return next(iter(matching(check(*kept).findings, "sentinel_quorum")), {"advice": []})

    def with_a_reset():
        return found if printed(found := finding(), cures.RESET) else None

    wait_until(with_a_reset, "the advice for a live master")
    master.kill()
    advice = " ".join(line for each in check(*kept).findings for line in each["advice"])
    assert "Bring the other Sentinels back" in advice
    assert "SENTINEL RESET" not in advice
    master.start()
    assert len(apply(wait_until(with_a_reset, "the advice to return"), cures.RESET)) == 2
    wait_until(lambda: not finding()["advice"], "the Sentinels to forget the dead ones")
    wait_until(lambda: not error_of(kept[0], "SENTINEL", "FAILOVER", "main"), "a failover")
    wait_until(lambda: named_master(kept[0]) == replica.address, "the promotion")


@pytest.mark.seconds(25)
def test_appendonly_is_turned_on_in_the_files_in_a_safe_order(lab, tmp_path):
    master = lab.server(rename_command='CONFIG ""')
    replica = lab.replica(master, rename_command='CONFIG ""')
    master.fill(500)
    wait_copied(master, replica)
    config = tmp_path / "redismon.yml"
    config.write_text(f"deployments: [{{targets: ['{master.address}'], declared: {{save: ''}}}}]")
    advice = advice_in(check("--config", config), "resync_risk")
    assert "would start empty" in advice[0]
    servers = {each.address: each for each in (master, replica)}
    steps = [re.match(r"(On|Restart|Make) (\S+:\d+)", line) for line in advice]
    for verb, server, line in ((s[1], servers[s[2]], s.string) for s in steps if s):
        if verb == "On":
            add_to_file(server, " ".join(re.search(r"set (\S+) to (.+) in its", line).groups()))
        elif verb == "Restart":
            server.restart()
            server.wait_synced()
            wait_until(lambda s=server: s.info().get("aof_base_size"), "the first rewrite")
        else:
            master.call("FAILOVER", "TO", LOOPBACK, server.port)
            wait_until(lambda: (role(master), role(replica)) == ("slave", "master"), "the failover")
            add_to_file(master, f"replicaof {LOOPBACK} {replica.port}")
        wait_keys(500, master, replica)
    assert [each.info()["aof_enabled"] for each in (master, replica)] == [1, 1]


@proves(cures.READ_ONLY, cures.RESYNC)
@pytest.mark.seconds(25)
def test_a_replica_that_clients_write_to_is_closed_to_them_and_synced_again(lab, watch):
    master = lab.server()
    replica = lab.replica(master, replica_read_only="no")
    master.fill(100)
    wait_copied(master, replica)
    daemon = watch(master, replica)
    daemon.wait_healthy()
    replica.client.set("only here", 1)
    finding = wait_advice(daemon, "replica_diverged", cures.READ_ONLY)
    apply(finding, cures.READ_ONLY)
    assert "read only" in error_of(replica, "SET", "more", 1)
    steps = [line for line in finding["advice"] if line.startswith(("This can lose", "Give "))]
    assert [line.split()[1] for line in steps] == ["can", replica.address]
    without_its_files(replica)
    replica.start()
    daemon.wait_resolved("replica_diverged")
    wait_keys(100, master, replica)


def advice_on_the_dead(master, *replicas):
    findings = check(master, *replicas, "--window", "3s").findings
    [finding] = matching(findings, "node_down", node=master)
    return " ".join(finding["advice"])


@pytest.mark.seconds(15)
def test_check_promotes_no_stale_replica_over_a_masters_aof(lab):
    master = lab.server(appendonly="yes", appendfsync="always")
    relay = lab.relay(master)
    replica = lab.replica(relay)
    master.fill(10)
    wait_keys(10, replica)
    relay.cut()
    master.fill(500)
    master.stop()
    replica.call("REPLICAOF", LOOPBACK, master.port)
    said = advice_on_the_dead(master, replica)
    assert ("redis-cli" in said, "Check first whether those files changed" in said) == (False, True)
    master.start()
    wait_keys(500, master, replica)


@pytest.mark.seconds(15)
def test_check_passes_over_a_replica_that_would_evict(lab):
    master = lab.server()
    small = lab.replica(master, maxmemory="4mb", maxmemory_policy="allkeys-random")
    sound = lab.replica(master)
    master.fill(1200, size=10_000)
    wait_keys(1200, small, sound)
    master.kill()
    assert f"REPLICAOF NO ONE to {sound.address}" in advice_on_the_dead(master, small, sound)


@pytest.mark.seconds(20)
def test_check_leaves_the_promotion_to_sentinels_that_are_no_targets(lab):
    master = lab.server()
    replicas = [lab.replica(master) for _ in range(2)]
    master.fill(10)
    wait_keys(10, *replicas)
    for sentinel in lab.sentinels(master):
        sentinel.call("SENTINEL", "SET", "main", "down-after-milliseconds", 600_000)
    for replica in replicas:
        wait_until(lambda r=replica: "sentinel-" in str(r.client.client_list()), "the Sentinels")
    master.kill()
    said = advice_on_the_dead(master, *replicas)
    assert ("REPLICAOF" in said, "should promote a replica" in said) == (False, True)
