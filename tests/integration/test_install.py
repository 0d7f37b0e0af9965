"""redismon works once installed outside the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.live.harness import check

pytestmark = pytest.mark.seconds(20)

ROOT = Path(__file__).parents[2]
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-cache-dir")
OFFLINE = ("--no-index", "--no-build-isolation")


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stdout + done.stderr


def lend(requirements, site_packages):
    """Link these distributions of ours, and what they require, so that pip needs no network."""
    for requirement in map(Requirement, requirements):
        if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
            continue
        distribution = metadata.distribution(requirement.name)
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (site_packages / top).exists():
                (site_packages / top).symlink_to(distribution.locate_file(top))
        lend(distribution.requires or [], site_packages)


def as_wheel(source):
    run(*PIP, "wheel", *OFFLINE, "--no-deps", "--wheel-dir", source / "dist", source)
    [wheel] = (source / "dist").glob("*.whl")
    return wheel


def as_git_url(source):
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com")
    run(*git, "init", cwd=source)
    run(*git, "add", ".", cwd=source)
    run(*git, "-c", "commit.gpgsign=false", "commit", "-m", "Snapshot", cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_installed_check_judges_a_live_pair(lab, tmp_path, package):
    source, home = tmp_path / "source", tmp_path / "venv"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "dist"))
    venv.create(home, symlinks=True)
    site_packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(home)}))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    lend(project["project"]["dependencies"] + project["build-system"]["requires"], site_packages)
    run(*PIP, "--python", home / "bin/python", "install", *OFFLINE, package(source))
    shutil.rmtree(source)

    def files(package):
        paths = (p for p in package.rglob("*") if p.is_file() and "__pycache__" not in p.parts)
        return {path.relative_to(package) for path in paths if path.suffix != ".py"}

    assert files(site_packages / "redismon") == files(ROOT / "redismon")
    master = lab.server()
    pair = master, lab.replica(master)
    result = check(*pair, "--window", "2s", program=[home / "bin/redismon"], cwd=tmp_path)
    assert result.code == 0
    assert [link["state"] for link in result.report["links"]] == ["online"]
