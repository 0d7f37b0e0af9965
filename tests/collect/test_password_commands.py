import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from redismon.cli.main import run
from redismon.collect import password_commands
from redismon.collect.password_commands import CommandPassword
from redismon.config.loading import load_config
from redismon.config.schema import PasswordCommand
from redismon.demo.lab.process import wait_until
from redismon.errors import UserError
from redismon.inventory.deployments import read_once

SECRET = "s3cret"


def ran(directory, *words):
    password = CommandPassword(PasswordCommand(words, directory))
    password.renew()
    password.join()
    return password


@pytest.mark.parametrize("output", [r"a b\n", r"a b", r"a b\r\n", r"\357\273\277a b\n\n"])
def test_the_password_is_the_one_line(tmp_path, output):
    assert ran(tmp_path, "printf", output).value == "a b"


def test_no_shell_reads_the_arguments(tmp_path):
    assert ran(tmp_path, "echo", "$HOME; *").value == "$HOME; *"


def test_it_gets_the_environment_without_the_daemons_own(tmp_path, monkeypatch):
    for name in ("AWS_REGION", "NOTIFY_SOCKET", "REDISMON_ADMIN_TOKEN"):
        monkeypatch.setenv(name, "x")
    script = "echo $AWS_REGION,$NOTIFY_SOCKET,$REDISMON_ADMIN_TOKEN"
    assert ran(tmp_path, "sh", "-c", script).value == "x,,"


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (f"echo {SECRET}; echo {SECRET} >&2; exit 7", "exited with status 7"),
        (f"echo {SECRET}; kill $$", "signal 15"),
        (f"echo {SECRET}; echo more", "printed 2 lines"),
        (f"echo {SECRET} >&2; cat", "printed nothing"),
        (f"printf '{SECRET}\\377'", "not UTF-8"),
        (f"yes {SECRET}", "more than 64 KiB"),
    ],
)
def test_a_fault_is_named_and_repeats_nothing(tmp_path, capfd, script, words):
    password = ran(tmp_path, "sh", "-c", script)
    assert (password.value, words in password.fault) == ("", True)
    assert SECRET not in password.fault + "".join(capfd.readouterr())


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_one_that_hangs_is_ended_with_its_children(tmp_path, monkeypatch):
    monkeypatch.setattr(password_commands, "TIME_LIMIT", 2)
    password = ran(tmp_path, "sh", "-c", "sleep 60 & echo $! > child; wait")
    assert "did not end within 2 s" in password.fault
    child = Path("/proc", (tmp_path / "child").read_text().strip(), "cwd")
    wait_until(lambda: not os.path.exists(child), "the child to end")


def test_an_agent_that_keeps_the_pipe_open_is_not_waited_for(tmp_path):
    os.mkfifo(stop := tmp_path / "stop")
    password = ran(tmp_path, "sh", "-c", "cat stop & echo a")
    stop.write_text("")
    assert (password.value, password.fault) == ("a", None)


def test_refusals_in_a_row_run_it_ever_less_often(tmp_path, monkeypatch):
    now = 0
    monkeypatch.setattr(password_commands, "_output_of", lambda _: runs.append(now) or b"a")
    monkeypatch.setattr(password_commands, "time", SimpleNamespace(monotonic=lambda: now))
    runs, password = [], CommandPassword(PasswordCommand(("token",), tmp_path))
    for now in range(100):
        if now == 93:
            password.note_login()
        for _node in range(1000):
            password.renew()
        password.join()
    assert runs == [0, 2, 6, 14, 30, 60, 90, 93, 97]


def written(tmp_path, text):
    (path := tmp_path / "redismon.yml").write_text(text)
    return path


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (f"password_command: token --key {SECRET}", "as a list"),
        (f"password_command: [token --key {SECRET}]", "as a list"),
        ("password_command: []", "as a list"),
        ("password_command: ~", "as a list"),
        ("password_command: [token, [a]]", "single value"),
        ("password_command: [token], password: a", "either password_command"),
        (f"password_command: [./{SECRET}]", "cannot be started: no such file"),
        ("password_command: [./redismon.yml]", "cannot be started: permission denied"),
        ("sentinel: {password_command: ['false']}", "default, sentinel: password_command exited"),
    ],
)
@pytest.mark.parametrize("command", ["validate", "check", "failover-check"])
def test_commands_stop_with_the_reason(tmp_path, capfd, command, keys, words):
    path = written(tmp_path, f"deployments: [{{targets: '127.0.0.1:1', {keys}}}]")
    assert run([command, "--config", str(path)]) == 3
    error = capfd.readouterr().err
    assert words in error and SECRET not in error


def test_only_a_login_to_a_server_has_the_key(tmp_path):
    path = written(tmp_path, "deployments: [{targets: a}]\nweb: {password_command: [token]}")
    with pytest.raises(UserError, match="unknown key"):
        load_config(path)


def test_a_target_list_cannot_name_a_command(tmp_path):
    labels = '{"password_command": "token", "__password_command": "token"}'
    (tmp_path / "list.json").write_text(f'[{{"targets": ["a"], "labels": {labels}}}]')
    config, _ = read_once(load_config(written(tmp_path, "inventory: [{files: list.json}]")))
    assert [each.credentials for each in config.deployments] == [None]
