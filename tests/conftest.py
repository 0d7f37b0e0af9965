import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.live.harness", "tests.live.cures")

# `make` links the servers that it had to fetch beside the virtual environment's Python.
os.environ["PATH"] += os.pathsep + str(Path(sys.executable).parent)


@pytest.fixture(autouse=True, scope="session")
def no_ambient_credentials():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("REDISMON_USERNAME", "REDISMON_PASSWORD", "REDISCLI_AUTH"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(autouse=True, scope="session")
def no_ambient_state(tmp_path_factory):
    """For daemons that serve several tests, and so start before `state_home`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("STATE_DIRECTORY", raising=False)
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state-home")))
        yield


@pytest.fixture(autouse=True)
def state_home(no_ambient_state):
    """Where this test's daemons keep their state by default. It does not exist yet."""
    path = Path(os.environ["XDG_STATE_HOME"], uuid.uuid4().hex)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(path))
        yield path


@pytest.fixture
def lab():
    from redismon.demo.lab.lab import Lab

    with Lab() as lab:
        yield lab


@pytest.fixture
def watch(lab):
    """Starts `redismon run`; takes the arguments of `Daemon`."""
    from tests.live.harness import Daemon

    daemons = []

    def start(*targets, **settings):
        daemons.append(daemon := lab.enter_context(Daemon(lab, *targets, **settings)))
        daemon.wait_ready()
        return daemon

    yield start
    for daemon in daemons:
        daemon.assert_no_traceback()


@pytest.fixture
def use_version(monkeypatch):
    """Makes the lab's next servers those of a version, whichever the other tests use."""

    def use(version):
        command = ["scripts/need-servers", version]
        program = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
        monkeypatch.setenv("REDISMON_SERVER", program.strip())

    return use


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and (lab := (getattr(item, "funcargs", None) or {}).get("lab")):
        for server in lab.servers[:6]:
            if server.log.exists():
                tail = server.log.read_text(errors="replace").splitlines()[-12:]
                report.sections.append((f"log of {server.address}", "\n".join(tail)))
    return report


def pytest_itemcollected(item):
    if "use_version" in item.fixturenames:
        item.add_marker("own_version")


def pytest_collection_modifyitems(config, items):
    def seconds(item):
        marker = item.get_closest_marker("seconds")
        return marker.args[0] if marker else 0

    items.sort(key=seconds, reverse=True)
    # xdist deals each worker two neighbours at first: make them a long test and a short one.
    workers = getattr(config, "workerinput", {}).get("workercount", 0)
    if len(items) >= 2 * workers:
        for worker in range(workers):
            items.insert(2 * worker + 1, items.pop())
