import errno
import gzip
import os

import pytest

from redismon.errors import UserError
from redismon.recording.reader import Reader
from redismon.recording.records import End, PollRecord, StepRecord, encode
from redismon.recording.writer import Writer, header, pack

STEPS = pack(encode(*(StepRecord("a", n, n * 7.3) for n in range(200))))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "recording"


def records(path):
    with path.open("rb") as stream:
        return list(Reader(stream, "it"))


def append_end(path):
    writer = Writer.extend(path, "record")
    writer.write(pack(encode(End())))
    writer.close()


def test_opens_from_its_first_moment_and_is_private(path):
    writer = Writer.extend(path, "record")
    assert len(records(path)) == 1
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(path.parent.iterdir()) == [path]
    with pytest.raises(UserError, match="another redismon"):
        Writer.extend(path, "record")
    writer.close()


@pytest.mark.parametrize("size", [*range(0, len(STEPS), 97), 1, len(STEPS) - 1, len(STEPS)])
def test_appending_after_a_torn_tail_loses_nothing_whole(path, size):
    path.write_bytes(header("record") + STEPS[:size])
    before = records(path)
    append_end(path)
    assert records(path) == [*before, End()]
    assert gzip.decompress(path.read_bytes()).count(b"\n") == len(before) + 1


@pytest.mark.parametrize(
    "content",
    [
        b"notes",
        gzip.compress(b"notes\n"),
        pack(b'{"type":"redismon-recording","format":2}\n'),
        header("record") + b"damage" + STEPS,
    ],
    ids=["text", "gzip", "newer", "damaged"],
)
def test_leaves_other_files_alone(path, content):
    path.write_bytes(content)
    with pytest.raises(UserError):
        append_end(path)
    assert path.read_bytes() == content


def test_a_full_disk_leaves_whole_records(path, monkeypatch):
    writer, write = Writer.extend(path, "record"), os.pwrite

    def half(descriptor, data, offset):
        write(descriptor, data[: len(data) // 2], offset)
        raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(os, "pwrite", half)
    with pytest.raises(OSError):
        writer.write(STEPS)
    writer.close()
    assert path.read_bytes() == header("record")


def test_monotonous_replies_are_no_bomb(path):
    path.write_bytes(
        header("record") + pack(encode(PollRecord("a", "b", 0, 0, {"X": " " * 2**21})) * 4)
    )
    assert len(records(path)) == 5
