import errno
import os

import pytest

from redismon.storage.state import pack
from redismon.storage.state_file import StateFile


@pytest.fixture
def file(tmp_path):
    file = StateFile(tmp_path / "a.state")
    assert file.lock()
    yield file
    file.unlock()


def fail(number):
    def call(*_):
        raise OSError(number, os.strerror(number))

    return call


def test_what_is_written_is_private_and_loads(file):
    assert file.load().saved_at == 0
    file.write(pack(7.0, {}))
    assert file.load().saved_at == 7
    assert file.path.stat().st_mode & 0o777 == 0o600


def test_it_has_one_writer_at_a_time(file):
    rival = StateFile(file.path)
    assert not rival.lock()
    file.unlock()
    assert rival.lock()
    rival.unlock()


def test_a_full_disk_leaves_the_old_file(file, monkeypatch):
    file.write(pack(7.0, {}))
    monkeypatch.setattr(os, "fsync", fail(errno.ENOSPC))
    with pytest.raises(OSError, match="No space"):
        file.write(pack(8.0, {}))
    assert file.load().saved_at == 7
    assert sorted(os.listdir(file.path.parent)) == ["a.state", "a.state.lock"]


def test_unreadable_files_are_all_kept(file, caplog):
    contents = [b"rubbish", b"redismon state 9\n"]
    for data in contents:
        file.path.write_bytes(data)
        assert file.load().saved_at == 0
        file.write(pack(7.0, {}))
    assert [p.read_bytes() for p in sorted(file.path.parent.glob("*.unreadable-*"))] == contents
    assert "has state format 9" in caplog.text
    assert "kept as a.state.unreadable-2" in caplog.text


def test_one_that_cannot_be_moved_is_not_overwritten(file, monkeypatch):
    file.path.write_bytes(b"rubbish")
    with monkeypatch.context() as patch:
        patch.setattr(type(file.path), "rename", fail(errno.EROFS))
        file.load()
        with pytest.raises(OSError, match="Read-only"):
            file.write(pack(7.0, {}))
    file.write(pack(7.0, {}))
    assert file.path.with_name("a.state.unreadable-1").read_bytes() == b"rubbish"


def test_a_named_pipe_is_neither_waited_for_nor_replaced(file):
    os.mkfifo(file.path)
    assert file.load().saved_at == 0
    with pytest.raises(OSError, match="Not a regular file"):
        file.write(pack(7.0, {}))
    assert file.path.is_fifo()
