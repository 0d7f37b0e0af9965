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
    [finding] = [f for f in json.loads(text)["findings"] if f["rule"] != "redundancy_risk"]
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


@pytest.mark.parametrize("content", [b"REDIS0011\xfa\tredis-ver", b"my notes", b"\n", bytes(99)])
@pytest.mark.parametrize("name", ["dump.rdb", "link"])
def test_a_state_path_with_another_programs_file_is_refused(tmp_path, capsys, name, content):
    (tmp_path / "dump.rdb").write_bytes(content)
    (tmp_path / "link").symlink_to("dump.rdb")
    (tmp_path / f"{name}.lock").write_bytes(b"4242")
    with FakeNode() as node:
        assert run(["check", node.address, "--state", str(tmp_path / name)]) == 3
    assert "is not a redismon state file. It was not changed." in capsys.readouterr().err
    files = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert files == {"dump.rdb": content, "link": content, f"{name}.lock": b"4242"}


@pytest.mark.parametrize("content", [b"", b"redismon st", b"redismon state 1\ntorn"])
def test_an_empty_or_damaged_state_file_is_replaced_and_its_neighbours_are_not(
    check, tmp_path, content
):
    (tmp_path / "app").write_bytes(content)
    neighbours = [tmp_path / "app.lock", tmp_path / "app.new"]
    for path in neighbours:
        path.write_text("theirs")
    assert check("healthy", "--state", str(tmp_path / "app"))[0] == 0
    assert (tmp_path / "app.unreadable-1").read_bytes() == content
    assert [path.read_text() for path in neighbours] == ["theirs", "theirs"]
