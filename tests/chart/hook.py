"""The manual's preStop hook, against a real daemon. `make test-chart` names this file."""

import re

import pytest

from tests.chart.helm import EXAMPLES, MANUAL

[POD] = [each for each in EXAMPLES if "containers" in each]
[CONTAINER] = POD["containers"]
*SHELL, CURL = CONTAINER["lifecycle"]["preStop"]["exec"]["command"]
WGET = re.sub(r"curl [^;]+", re.search(r"`(wget [^`]+)`", MANUAL)[1], CURL)
LIMIT = re.match(r"timeout (\d+)", CURL)[1]

pytestmark = pytest.mark.parametrize("line", [CURL, WGET], ids=["curl", "wget"])


def start_hook(lab, line, daemon, server):
    url = next(each["value"] for each in CONTAINER["env"] if each["name"] == "GATE")
    url = url.replace("redismon.monitoring.svc:19121", daemon.listen)
    url = url.replace("$(POD_IP):6379", server.address)
    assert url.startswith(f"http://{daemon.listen}/")
    log = lab.directory() / "log"
    return lab.spawn([*SHELL, line], log, {"GATE": url, "no_proxy": "127.0.0.1"}), log


def test_it_waits_until_the_master_has_a_replica_again(lab, watch, line):
    master = lab.server()
    replica = lab.replica(master)
    daemon = watch(master, replica)
    daemon.wait_healthy()
    replica.kill()
    hook, log = start_hook(lab, line, daemon, master)
    daemon.wait(lambda: len(re.findall(r"(?i)error:? 503", log.read_text())) >= 2, "two refusals")
    assert hook.running
    replica.start()
    assert hook.process.wait(60) == 0


def test_it_gives_up_before_the_grace_period_ends(lab, watch, line):
    assert int(LIMIT) < POD["terminationGracePeriodSeconds"]
    master = lab.server()
    hook, log = start_hook(lab, line.replace(LIMIT, "3"), watch(master), master)
    assert hook.process.wait(60) == 124
    assert re.search(r"(?i)error:? 503", log.read_text())
