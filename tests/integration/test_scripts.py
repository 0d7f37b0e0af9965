"""scripts/need changes nothing outside its cache and .venv, and says what it cannot provide."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOOLS = ("chmod", "flock", "id", "ln", "mkdir", "mktemp", "mv", "rm")
STAND_INS = {
    "uname": "echo Linux",
    "sudo": 'echo sudo "$@" >>"$CALLS"',
    "apt-get": 'echo apt-get "$@" >>"$CALLS"; : >archives/haproxy.deb',
    "dpkg": 'mkdir -p "$3/usr/sbin"; ln -s "$(command -v uname)" "$3/usr/sbin/haproxy"',
}


@pytest.fixture
def need(tmp_path):
    """Starts the script on a machine with few programs, whose package tools record their calls."""
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / "calls").touch()
    (path := tmp_path / "bin").mkdir()
    for tool in filter(None, map(shutil.which, TOOLS)):
        (path / Path(tool).name).symlink_to(tool)
    for name, text in STAND_INS.items():
        (path / name).write_text(f"#!/bin/sh\n{text}\n")
        (path / name).chmod(0o755)
    env = {"PATH": path, "XDG_CACHE_HOME": tmp_path / "my cache", "CALLS": tmp_path / "calls"}
    return lambda *programs: subprocess.Popen(
        ["scripts/need", *programs], cwd=tmp_path, env=env, stderr=subprocess.PIPE, text=True
    )


def finish(process):
    errors = process.communicate(timeout=60)[1]
    return process.returncode, errors


def test_it_names_every_missing_system_package_and_installs_none(need, tmp_path):
    code, errors = finish(need("cc", "git", "systemd-analyze"))
    assert code == 1
    packages = [line.split("install the ")[1] for line in errors.splitlines()]
    assert packages == ["packages gcc and libc6-dev.", "package git.", "package systemd."]
    assert (tmp_path / "calls").read_text() == ""


def test_it_fails_if_the_unpacked_program_does_not_run(need):
    code, errors = finish(need("promtool"))
    assert code == 1
    assert errors.endswith("install the package prometheus.\n")


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="the lock needs Linux's flock")
def test_runs_that_start_together_download_once(need, tmp_path):
    runs = [need("haproxy") for _ in range(4)]
    assert [finish(run)[0] for run in runs] == [0] * 4
    update, download = (tmp_path / "calls").read_text().splitlines()
    assert update.endswith(" update")
    assert "--download-only" in download
    assert subprocess.check_output(tmp_path / ".venv/bin/haproxy") == b"Linux\n"
