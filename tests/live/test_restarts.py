"""A restart of the daemon forgets no fault: by default, at any time, and on a failing disk."""

import fcntl
import resource
import time
from datetime import datetime

import pytest

from tests.inbox import Inbox
from tests.live.harness import matching, redismon
from tests.live.pager import Pager
from tests.live.test_time import JUMPING_CLOCK

pytestmark = pytest.mark.seconds(20)
DAY = 86400


@pytest.fixture
def home(state_home):
    """For daemons that share the default directory."""
    return {"XDG_STATE_HOME": str(state_home)}


def clock_off_by(lab, seconds):
    directory = lab.directory()
    (directory / "sitecustomize.py").write_text(JUMPING_CLOCK)
    (directory / "error").write_text(str(seconds))
    return {"PYTHONPATH": str(directory), "CLOCK_ERROR": str(directory / "error")}


def lose_replica(daemon, replica):
    daemon.wait(lambda: daemon.report["links"], "the replica")
    daemon.wait_healthy()
    replica.kill()
    return daemon.wait_firing("node_down", node=replica)


def assert_goes_on(daemon, finding):
    daemon.observe(2)
    assert [each["id"] for each in matching(daemon.firing, "node_down")] == [finding["id"]]


def test_by_default_each_daemon_remembers_its_own_dead_replica(lab, watch, home):
    master, other = lab.server(), lab.server()
    replica = lab.replica(master)
    daemon = watch(master, env=home)
    finding = lose_replica(daemon, replica)
    assert daemon.child.terminate() == 0
    stranger = watch(other, env=home)
    stranger.wait_healthy()
    assert finding["id"] not in stranger.get("/api/v1/incidents")[1]
    assert stranger.child.terminate() == 0
    daemon = watch(master, env=home)
    assert_goes_on(daemon, finding)
    assert finding["incident"] in daemon.get("/api/v1/incidents")[1]


@pytest.mark.seconds(30)
def test_a_dead_replica_outlasts_any_downtime_and_pages_once(lab, watch, home):
    master, pager = lab.server(), Pager(lab)
    replica, _ = lab.replica(master), lab.replica(master)
    daemon = watch(master, env=home, **pager.settings)
    daemon.wait(lambda: len(daemon.report["links"]) == 2, "the replicas")
    finding = lose_replica(daemon, replica)
    daemon.wait(lambda: pager.pages, "the page")
    for error in (7200, 400 * DAY, -400 * DAY, 0):
        daemon.observe(0.5)
        assert daemon.child.terminate() == 0
        daemon = watch(master, env=home | clock_off_by(lab, error), **pager.settings)
        assert_goes_on(daemon, finding)
    assert (len(pager.pages), pager.resolutions) == (1, 0)


@pytest.mark.parametrize("is_mended", [True, False])
def test_alertmanager_hears_of_an_old_fault_again_only_if_it_lasts(lab, watch, home, is_mended):
    master, inbox, pager = lab.server(), lab.enter_context(Inbox()), Pager(lab)
    replica = lab.replica(master)
    settings = {"alertmanager": {"urls": [inbox.url]}, **pager.settings}
    daemon = watch(master, env=home, **settings)
    lose_replica(daemon, replica)
    daemon.wait(lambda: inbox.taken and pager.pages, "the page")
    daemon.observe(1)
    assert daemon.child.terminate() == 0
    inbox.posts.clear()
    if is_mended:
        replica.start()
        replica.wait_synced()
    daemon = watch(master, env=home | clock_off_by(lab, DAY), **settings)
    daemon.wait(lambda: inbox.taken, "word to Alertmanager", 20)
    daemon.observe(1)
    # Whether it is a firing alert or an ending, the first word must be the true one.
    ends = [alert.get("endsAt") for alert in inbox.taken[0]]
    now = time.time()  # they are given on the receiver's clock
    has_ended = [bool(end) and datetime.fromisoformat(end).timestamp() <= now for end in ends]
    assert (has_ended, pager.resolutions) == ([is_mended], int(is_mended))


def test_a_restart_while_another_process_holds_the_file(lab, watch):
    master, state = lab.server(), lab.directory()
    replica = lab.replica(master)
    daemon = watch(master, state_directory=str(state))
    finding = lose_replica(daemon, replica)
    assert daemon.child.terminate() == 0
    with (state / "shard-0.state.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert_goes_on(watch(master, state_directory=str(state)), finding)


def test_a_directory_that_is_replaced_by_a_file(lab, watch, home):
    master, state = lab.server(), lab.directory()
    replica = lab.replica(master)
    daemon = watch(master, env=home, state_directory=str(state))
    state.rename(lab.directory() / "moved")  # at one stroke, since the daemon writes in it
    state.touch()
    finding = lose_replica(daemon, replica)
    daemon.wait(lambda: "cannot save state" in daemon.log, "the fault")
    assert daemon.child.terminate() == 0
    state.unlink()
    assert_goes_on(watch(master, env=home, state_directory=str(state)), finding)


def test_a_default_directory_that_cannot_be_used(lab, watch):
    master = lab.server()
    replica = lab.replica(master)
    daemon = watch(master, env={"XDG_STATE_HOME": "/dev/null/state"})
    finding = lose_replica(daemon, replica)
    assert "cannot save state" in daemon.log
    assert finding["incident"] in daemon.get("/api/v1/incidents")[1]
    assert daemon.get("/api/v1/events")[0] == 200


def test_a_window_that_was_ended_on_a_full_disk_stays_ended(lab, watch, home):
    master = lab.server()
    settings = {"env": home, **Pager(lab).settings}
    daemon = watch(master, **settings)
    assert redismon("maintenance", "start", "--for", "1h", "-c", daemon.config_file).code == 0
    resource.prlimit(daemon.child.process.pid, resource.RLIMIT_FSIZE, (0, 0))
    assert redismon("maintenance", "end", "-c", daemon.config_file).code == 0
    daemon.child.kill()
    daemon = watch(master, **settings)
    assert "may have ended" in daemon.log
    listed = redismon("maintenance", "list", "--format", "json", "-c", daemon.config_file)
    assert listed.report["maintenance"] == []


def test_a_check_at_a_wrong_time_forgets_nothing(lab):
    master, other, state = lab.server(), lab.server(), lab.directory() / "check.state"
    replica, _ = lab.replica(master), lab.replica(master)

    def check(target, error):
        arguments = target, "--window", "1s", "--state", state, "--format", "json"
        return redismon("check", *arguments, env=clock_off_by(lab, error))

    assert check(master, 0).code == 0
    replica.kill()
    assert check(other, 400 * DAY).code == 0
    for error in (400 * DAY, 0):
        assert matching(check(master, error).findings, "node_down", node=replica)
