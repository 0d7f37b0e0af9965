"""`redismon check` alone, with its default window."""

import pytest

from redismon.demo.lab.process import wait_until
from tests.live.harness import check, matching, redismon, subjects
from tests.live.scenarios import SCENARIOS, stage, wait_full_syncs

pytestmark = pytest.mark.seconds(12)

LOOPS = ["resync-loop", "fast-resync-loop"]


def gap(upstream):
    info = upstream.info("replication")
    return info["master_repl_offset"] - info["slave0"]["offset"]


@pytest.mark.parametrize("name", [name for name in SCENARIOS if name not in LOOPS])
def test_finds_the_incident_while_it_lasts(lab, name):
    incident = stage(name, lab)
    incident.start()
    if incident.rule == "output_buffer_growth":
        wait_until(lambda: gap(incident.upstream) > 2_000_000, "the replica to fall behind")
    result = check(*incident.servers)
    assert subjects(result.findings, incident.rule) == incident.culprits
    assert (result.code, result.report["status"]) in [(1, "warning"), (2, "critical")]
    if incident.rule == "fsync_stall":
        assert not matching(result.findings, "node_down")


@pytest.mark.seconds(20)
@pytest.mark.parametrize("name", LOOPS)
def test_reports_a_loop_or_says_that_it_cannot_tell(lab, name):
    incident = stage(name, lab, rate=400)
    incident.start()
    wait_full_syncs(incident.master, 4)
    report = check(*incident.servers).report
    assert matching(report["findings"] + report["unchecked"], incident.rule, node=incident.master)


def test_healthy_chain_through_a_tunnel(lab):
    chain = stage("slow-second-hop", lab)
    result = check(*chain.servers)
    assert (result.code, result.report["status"]) == (0, "ok")
    assert {(n["address"], n["role"], n["up"]) for n in result.report["nodes"]} == {
        (chain.master.address, "master", True),
        (chain.upstream.address, "replica", True),
        (chain.replica.address, "replica", True),
    }
    assert {(x["upstream"], x["replica"], x["state"]) for x in result.report["links"]} == {
        (chain.master.address, chain.upstream.address, "online"),
        (chain.upstream.address, chain.replica.address, "online"),
    }


def test_target_that_never_answers_is_critical(lab):
    nobody = f"127.0.0.1:{lab.port()}"
    result = check(nobody, "--window", "1s")
    assert result.code == 2
    assert matching(result.findings, "node_down", node=nobody, severity="critical")


def test_text_and_nagios_formats(lab):
    incident = stage("failed-save", lab)
    incident.start()
    text = redismon("check", incident.master, "--window", "1s")
    assert text.code == 2
    assert incident.master.address in text.stdout
    assert "\x1b" not in text.stdout + text.stderr
    nagios = redismon("check", incident.master, "--window", "1s", "--format", "nagios")
    assert nagios.code == 2
    assert "CRITICAL" in nagios.stdout.splitlines()[0]
    assert "|" in nagios.stdout
