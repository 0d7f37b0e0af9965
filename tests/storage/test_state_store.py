"""Whose state is whose, and what is left of it when the disk fails."""

import errno
import json
import os
import shutil
from contextlib import contextmanager, suppress

import pytest

from redismon.config.loading import config_loader
from redismon.engine.state import EngineState
from redismon.facts.planned import Window
from redismon.service.shard import Shard
from redismon.service.state_saver import StateSaver
from redismon.storage import state_directory
from redismon.storage.owner import Owner
from redismon.storage.state import freeze, pack
from redismon.storage.state_store import StateStore, window_ends
from tests.synthetic import pair

A, B, C = "10.0.0.1:6379", "10.0.0.2:6379", "10.0.0.3:6379"


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def configured(tmp_path):
    """Writes a configuration file, and gives the owner of a daemon that runs on it."""

    def write(name, *targets, hook=None, **keys):
        keys |= {"deployments": [{"targets": targets}]} if targets else {}
        keys |= {"webhook": {"urls": [f"http://127.0.0.1:1/{hook}"]}} if hook else {}
        (path := tmp_path / name).write_text(json.dumps(keys))
        return Owner.of(config_loader(path)(), path)

    return write


def given(*targets):
    return Owner.of(config_loader(None, targets)(), None)


class Run:
    def __init__(self, directory, owner=None, listen="127.0.0.1:1"):
        self.store = StateStore(directory, 0, listen, owner or given(A))
        self.saved, self.error = self.store.load()
        self._now = self.saved.saved_at

    @property
    def windows(self):
        return set(window_ends(self.saved.deployments.values()))

    def save(self, note=b"", windows=()):
        memory, self._now = EngineState(), self._now + 1
        memory.maintenance.windows = [Window(each, None, "", 0, 4e9) for each in windows]
        data = pack(self._now, {"default": freeze(memory)}, note)
        self.store.write(lambda: data, window_ends([memory]))
        return self

    def stop(self):
        self.store.release()
        return self.saved.notifier


@contextmanager
def failing(under, code=errno.ENOSPC):
    """No file can be made there. Permissions would not stop root."""
    real = os.open

    def refuse(path, flags, *rest, **keys):
        is_new = flags & os.O_CREAT and not os.path.exists(path)
        is_refused = is_new or (code == errno.EROFS and flags & os.O_RDWR)
        if is_refused and str(path).startswith(str(under)):
            raise OSError(code, os.strerror(code))
        return real(path, flags, *rest, **keys)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "open", refuse)
        yield


def test_different_daemons_in_turn_each_keep_their_own(directory, configured):
    owners = [
        given(A),
        given(B),
        configured("c.yml", C, hook="ours"),
        configured("other-team.yml", C, hook="theirs"),
        configured("more.yml", A, C),
        configured("lists.yml", inventory=[{"files": ["a/*.yml"]}]),
        configured("other-lists.yml", inventory=[{"files": ["b/*.yml"]}]),
        *(given(f"10.1.0.{number}:6379") for number in range(20)),
    ]
    for number, owner in enumerate(owners):
        assert Run(directory, owner).save(b"%d" % number).stop() is None
    for number, owner in reversed(list(enumerate(owners))):
        assert Run(directory, owner, "127.0.0.1:2").stop() == b"%d" % number


def test_a_running_daemon_lends_nothing_to_a_different_one(directory):
    running = Run(directory, given(A)).save(b"a")
    assert Run(directory, given(B)).stop() is None
    running.stop()


def test_it_is_the_same_daemon_after_its_file_was_edited_moved_or_copied(
    directory, configured, tmp_path
):
    Run(directory, configured("a.yml", A, hook="one")).save(b"mine").stop()
    assert Run(directory, configured("a.yml", A, B, hook="two")).stop() == b"mine"
    assert Run(directory, configured("a.yml", C, hook="two")).stop() == b"mine"
    (tmp_path / "a.yml").unlink()
    assert Run(directory, configured("moved.yml", C, A)).stop() == b"mine"
    assert Run(directory, configured("copy.yml", C, A)).stop() == b"mine"


def test_it_is_the_same_daemon_with_one_more_target(directory):
    Run(directory, given(A)).save(b"mine").stop()
    assert Run(directory, given(A, B)).stop() == b"mine"


def test_one_path_with_nothing_else_in_common_is_another_daemon_unless_it_was_reloaded(
    directory, configured
):
    first, second = configured("a.yml", A, hook="one"), configured("a.yml", B, hook="two")
    Run(directory, first).save(b"first").stop()
    assert Run(directory, second).stop() is None
    run, third = Run(directory, first), configured("a.yml", C, hook="three")
    run.store.pass_to(third)
    run.save(b"reloaded").stop()
    assert Run(directory, third).stop() == b"reloaded"


def test_state_without_a_recorded_owner_goes_to_the_daemon_that_watches_its_targets(directory):
    world, master, _ = pair()
    directory.mkdir()
    (directory / "shard-0.state").write_bytes(pack(1, {"a": freeze(world.core.memory)}, b"old"))
    assert Run(directory, given(C)).save().stop() is None
    assert Run(directory, given(master.address)).stop() == b"old"


def test_a_file_that_a_twin_holds_is_read_and_left_alone(directory):
    twin = Run(directory).save(b"members", ["window"])
    second = Run(directory, listen="127.0.0.1:2")
    assert (second.saved.notifier, second.windows, second.error) == (b"members", set(), None)
    second.save(b"second").stop()
    twin.stop()
    assert Run(directory).stop() == b"members"
    assert Run(directory, listen="127.0.0.1:2").stop() == b"second"


def test_a_read_only_directory_is_still_read(directory):
    Run(directory).save(b"members", ["window"]).stop()
    with failing(directory, errno.EROFS):
        run = Run(directory)
    assert (run.stop(), run.windows, run.error.errno) == (b"members", set(), errno.EROFS)


def test_the_spare_copy_stands_in_until_the_directory_works(directory, state_home):
    with failing(directory, errno.EROFS):
        run = Run(directory)
        with pytest.raises(OSError, match="Read-only"):
            run.save(b"members")
        run.stop()
        assert Run(directory).stop() == b"members"
    assert Run(directory).save(b"later").stop() == b"members"
    assert list(state_home.rglob("*.state")) == []
    assert Run(directory).stop() == b"later"


@pytest.mark.parametrize(("has_spare", "left"), [(True, {"other"}), (False, set())])
def test_a_window_that_was_ended_on_a_full_disk_stays_ended(directory, has_spare, left):
    run = Run(directory).save(b"", ["ended", "other"])
    with failing(directory if has_spare else "/"), pytest.raises(OSError, match="No space"):
        run.save(b"", ["other"])
    run.stop()
    for _ in range(2):  # the first start saves nothing
        run = Run(directory)
        run.stop()
        assert run.windows == left
    Run(directory).save(b"", ["new"]).stop()
    assert Run(directory).windows == {"new"}


def test_a_failed_save_alone_ends_no_window(directory):
    run = Run(directory).save(b"", ["window"])
    with failing("/"), suppress(OSError):
        run.save(b"", ["window"])
    run.stop()
    assert Run(directory).windows == {"window"}


def test_a_directory_that_was_replaced_is_locked_anew(directory):
    run = Run(directory).save()
    shutil.rmtree(directory)
    directory.mkdir()
    other = Run(directory, given(B)).save(b"other")
    run.save(b"mine").stop()
    other.stop()
    assert (Run(directory).stop(), Run(directory, given(B)).stop()) == (b"mine", b"other")


@pytest.mark.parametrize("name", ["state", "owner", "state.lock", "state.redismon-draft"])
@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo, lambda path: os.symlink(path, path)])
def test_something_in_the_place_of_a_file_stops_no_start(directory, name, make):
    world, master, _ = pair()
    directory.mkdir()
    (directory / "shard-0.state").write_bytes(pack(1, {"a": freeze(world.core.memory)}, b"old"))
    (path := directory / f"shard-0.{name}").unlink(missing_ok=True)
    make(path)
    assert Run(directory, given(master.address)).stop() == (None if name == "state" else b"old")


def test_no_stored_file_names_a_receiver(directory, configured):
    Run(directory, configured("a.yml", A, hook="s3cret")).save().stop()
    assert not any(b"s3cret" in path.read_bytes() for path in directory.iterdir())


def test_a_user_without_a_home_is_told(monkeypatch):
    monkeypatch.delenv("XDG_STATE_HOME")
    monkeypatch.delenv("HOME")
    monkeypatch.setattr("pwd.getpwuid", lambda uid: {}[uid])
    saver = StateSaver(state_directory.default_directory(), Shard(), "127.0.0.1:1")
    assert saver.load().deployments == {}
    assert "no home" in saver.fault
    assert not saver.has_room_for_history
