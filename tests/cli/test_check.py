"""The real command against fakeredis."""

import json

import pytest

from redismon.cli.main import run
from tests.fakes import FakeNode, play


@pytest.fixture
def check(capsys):
    with FakeNode() as master, FakeNode() as replica:

        def check(phase, *flags):
            play(master, replica, phase)
            code = run(["check", master.address, replica.address, "--window", "0.3s", *flags])
            return code, capsys.readouterr().out

        check.master, check.replica = master, replica
        yield check


def test_healthy_pair(check):
    code, text = check("healthy")
    assert (code, text.split()[0]) == (0, "OK")
    assert f"─ {check.replica.address}" in text
    assert "\x1b" not in text


def test_cut_link_as_json(check):
    code, text = check("link_cut", "--format", "json")
    [finding] = json.loads(text)["findings"]
    assert (finding["rule"], finding["severity"], code) == ("link_down", "critical", 2)
    assert (finding["node"], finding["replica"]) == (check.master.address, check.replica.address)


def test_cut_link_for_nagios(check):
    code, text = check("link_cut", "--format", "nagios")
    assert code == 2
    assert "CRITICAL" in text.splitlines()[0]
    assert "|" in text


def test_refused_password_is_unknown(check):
    check.master.password = "unknown to the check"
    code, text = check("healthy")
    assert code == 3
    assert "needs a password" in text


def test_target_that_never_answers_is_critical_within_the_timeout(check):
    check.replica.answering.clear()
    code, text = check("healthy", "--timeout", "3s")
    assert code == 2
    assert "timed out" in text
