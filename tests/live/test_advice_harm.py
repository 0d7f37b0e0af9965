"""Deployments in which the obvious advice would destroy data."""

import subprocess

import pytest

from redismon.demo.lab.process import LOOPBACK, wait_until
from tests.live.groups import guard, role, wait_copied
from tests.live.harness import check, matching


def advice_in(result, rule=None):
    findings = matching(result.findings, rule) if rule else result.findings
    return [line for finding in findings for line in finding["advice"]]


def commands_in(advice):
    return [line for line in advice if line.startswith("redis-cli")]


def run(commands):
    for line in commands:
        done = subprocess.run(line, shell=True, capture_output=True, text=True, timeout=60)
        assert done.stdout.startswith(("OK", "1")), (line, done.stdout, done.stderr)


def add_to_file(server, line):
    server.config_file.write_text(f"{server.config_file.read_text()}{line}\n")


@pytest.mark.seconds(15)
def test_an_empty_replica_of_itself_is_not_the_one_to_promote(lab):
    master = lab.server()
    replicas = lab.replica(master), lab.replica(master)
    master.fill(2000)
    wait_copied(master, *replicas)
    master.kill()
    (master.directory / "dump.rdb").unlink(missing_ok=True)
    add_to_file(master, f"replicaof {LOOPBACK} {master.port}")
    master.start()
    advice = advice_in(check(master, *replicas), "link_down")
    assert any(line.startswith(f"Do not promote {master.address}") for line in advice), advice
    assert "is empty" in " ".join(advice)
    run(commands_in(advice))
    assert [role(each) for each in replicas].count("master") == 1
    assert [each.client.dbsize() for each in replicas] == [2000, 2000]


@pytest.mark.seconds(30)
def test_sentinels_are_not_reset_while_the_master_is_down(lab):
    master = lab.server()
    sentinels = guard(lab, master, lab.replica(master), count=5)
    kept, dead = sentinels[:2], sentinels[2:]
    for each in dead:
        each.kill()

    def advice():
        return " ".join(advice_in(check(*kept)))

    wait_until(lambda: "SENTINEL RESET" in advice(), "the advice for a live master")
    master.kill()
    without_a_master = advice()
    assert "Bring the other Sentinels back" in without_a_master
    assert "SENTINEL RESET" not in without_a_master


@pytest.mark.seconds(15)
def test_appendonly_is_not_turned_on_in_the_file_of_a_master(lab, tmp_path):
    master = lab.server(rename_command='CONFIG ""')
    replica = lab.replica(master, rename_command='CONFIG ""')
    master.fill(500)
    wait_copied(master, replica)
    config = tmp_path / "redismon.yml"
    config.write_text(f"deployments: [{{targets: ['{master.address}'], declared: {{save: ''}}}}]")
    advice = advice_in(check("--config", config), "resync_risk")
    assert "would start empty" in advice[0]
