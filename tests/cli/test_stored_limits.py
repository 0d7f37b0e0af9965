"""A stored file past its limit is refused in little memory, and nothing is lost."""

import gzip
import json
import sqlite3
import subprocess
import sys
import zlib
from base64 import b64encode
from io import BytesIO
from pathlib import Path

import pytest
from msgspec import msgpack
from msgspec.json import encode as json_of
from msgspec.structs import replace

from redismon.recording import reader, translate
from redismon.recording.records import FORMAT, End, Header, encode
from redismon.recording.replay import replay
from redismon.recording.writer import pack as pack_lines
from redismon.report.history import Query
from redismon.storage import history_file, history_tables, state
from tests.capped import capped, limited
from tests.fakes import FakeNode, play
from tests.synthetic import INTERVAL, MB, pair

DATA = Path(__file__).parents[1] / "data"
MIB = 2**20
LITTLE_KB = 250 * 1024  # less than the limit of a state file
STATE = b"redismon state %d\n"
HEADER = encode(Header(FORMAT))


def bomb():
    """It unpacks to 1.5 GiB."""
    return gzip.compress(bytes(16 * MIB)) * 96


def empty_lists(count):
    """MessagePack in which each byte becomes an object."""
    return b"\xdd" + count.to_bytes(4) + b"\x90" * count


def state_of(memory, version):
    body = b"\x81" + msgpack.encode("deployments") + b"\x81\xa1a" + memory
    return STATE % version + gzip.compress(body, 1)


def recording_of(start):
    start = {"type": "start", "deployment": "a", "interval": 2, "targets": ["a:1"]} | start
    return gzip.compress(HEADER + json.dumps(start).encode() + b"\n", 0)


@pytest.mark.parametrize(
    ("make", "hole", "words"),
    [
        (lambda: STATE % 2 + bomb(), 0, "unpacks to more than 256 MiB"),
        (lambda: STATE % 2, 1536 * MIB, "is larger than 256 MiB"),
        (lambda: state_of(empty_lists(20 * MIB), 2), 0, "is damaged"),
        (lambda: state_of(empty_lists(20 * MIB), 1), 0, "needs more memory"),
    ],
    ids=["unpacked size", "size", "objects", "objects in format 1"],
)
def test_a_state_file_is_set_aside_and_the_check_goes_on(tmp_path, make, hole, words):
    with (path := tmp_path / "a.state").open("wb") as file:
        size = file.truncate(file.write(make()) + hole)
    with FakeNode() as master, FakeNode() as replica:
        play(master, replica, "healthy")
        arguments = "check", master.address, "--window", "0.3s", "--state", path
        done = capped(*arguments, memory_kb=LITTLE_KB)
    assert (done.returncode, words in done.stderr) == (0, True), done.stderr
    assert (tmp_path / "a.state.unreadable-1").stat().st_size == size


def test_the_state_of_5000_nodes_is_within_the_limit():
    world, *_ = pair(1 * MB)
    memory = state.freeze(world.run(240).core.memory)
    assert 2500 * len(memory) < state.LARGEST
    saved = state.unpack(state.pack(1.0, {str(number): memory for number in range(500)}))
    assert len(saved.deployments) == 500


def test_a_state_that_would_be_refused_is_not_written(monkeypatch):
    size = len(gzip.decompress(state.pack(1.0, {}, bytes(999)).partition(b"\n")[2]))
    monkeypatch.setattr(state, "LARGEST", size)
    assert state.unpack(state.pack(1.0, {}, bytes(999))).notifier == bytes(999)
    with pytest.raises(OSError, match=r"larger than the limit.*--shard"):
        state.pack(1.0, {}, bytes(1000))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: gzip.compress(HEADER) + bomb(), "times its size"),
        (lambda: gzip.compress(HEADER + b" " * 33 * MIB, 0), "more than 32 MiB"),
        (lambda: recording_of({"declared": {"a": [[]] * 5 * MIB}}), "needs more memory"),
        (lambda: recording_of({"state": b64encode(empty_lists(8 * MIB)).decode()}), "left out"),
    ],
    ids=["unpacked size", "record", "objects", "objects in its state"],
)
def test_a_recording(tmp_path, make, words):
    (path := tmp_path / "a.jsonl.gz").write_bytes(make())
    done = capped("replay", path, memory_kb=LITTLE_KB)
    assert (done.returncode, words in done.stderr) == (3, True), done.stderr


@pytest.mark.parametrize("size", [reader.LARGEST_STATE, 40 * MIB])
def test_a_recording_of_a_huge_deployment_can_be_replayed(caplog, size):
    world, *_ = pair()
    start = translate.start_record(world.core.deployment, INTERVAL, bytes(size))
    polls = [world.scrape(poll) for poll in world.plan.values()]
    lines = HEADER + encode(start) + translate.step_lines("test", polls, world.now, world.now)
    digest = replay(BytesIO(pack_lines(lines + encode(End()))), "a")
    assert (digest.steps, digest.incomplete) == (1, False)
    assert ("contain the polls only" in caplog.text) == (size > reader.LARGEST_STATE)


@pytest.mark.parametrize(
    ("make", "hole", "words"),
    [
        (bomb, 0, "zcat"),
        (lambda: b"role:master\n", 1536 * MIB, "larger than 1,024 MiB"),
        (lambda: b"x" * 300 * MIB, 0, "the text has no line"),
    ],
    ids=["gzip", "size", "one line"],
)
def test_a_paste(tmp_path, make, hole, words):
    with (path := tmp_path / "paste").open("wb") as file:
        file.truncate(file.write(make()) + hole)
    done = capped("explain", path, memory_kb=LITTLE_KB)
    path.unlink()
    assert (done.returncode, words in done.stderr) == (3, True), done.stderr


@pytest.mark.parametrize(
    ("name", "make", "words"),
    [
        ("a.yml", lambda: f"- &a {{targets: [{'a,' * 50_000}]}}\n" + "- *a\n" * 50_000, "aliases"),
        ("a.yml", lambda: f"- targets: [{'a,' * 8_000_000}]", "more than 1,000,000"),
        ("a.json", lambda: f"[{'{},' * 5_000_000}{{}}]", "not a target list"),
        ("a.json", lambda: json.dumps([{"targets": [""] * 4_000_000}]), "100,000 targets"),
    ],
    ids=["aliases", "values", "groups", "targets"],
)
def test_a_target_list(tmp_path, name, make, words):
    (tmp_path / name).write_text(make())
    (config := tmp_path / "redismon.yml").write_text(f"inventory: [{{files: {name}}}]")
    done = capped("validate", "--config", config)
    assert (done.returncode, words in done.stderr) == (3, True), done.stderr


def zlib_bomb():
    packer = zlib.compressobj(1)
    return b"".join(packer.compress(bytes(MIB)) for _ in range(300)) + packer.flush()


@pytest.mark.parametrize(
    ("make", "outcome"),
    [(zlib_bomb, "DamagedRecord"), (lambda: bytes(18 * MIB), "set aside")],
    ids=["unpacked size", "size"],
)
def test_an_incident_in_the_history(tmp_path, make, outcome):
    history_file.connect(path := tmp_path / "a.history").close()
    with (database := sqlite3.connect(path)):
        database.execute("INSERT INTO incidents VALUES ('a', '', '', '', '', 0, 0, ?)", (make(),))
    database.close()
    script = """
import pathlib, sys
from redismon.service.history.disk import Disk
disk = Disk(lambda: pathlib.Path(sys.argv[1]))
try:
    disk.use(lambda tables: tables.get("a"))
except Exception as error:
    print(type(error).__name__)
print("set aside" * len(disk.set_aside))
"""
    command = limited([sys.executable, "-c", script, path], memory_kb=LITTLE_KB)
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout.strip()) == (0, outcome), done.stderr


def test_an_incident_that_could_not_be_read_back_is_not_stored(tmp_path, monkeypatch, caplog):
    (path := tmp_path / "a.history").write_bytes((DATA / "history-1.history").read_bytes())
    tables = history_tables.HistoryTables(history_file.connect(path))
    record = tables.get(tables.incidents(Query(1))[0].id)
    monkeypatch.setattr(history_tables, "LARGEST_RECORD", len(json_of(record)))
    tables.put(replace(record, id=f"{record.id}0"))
    assert (tables.get(record.id), tables.get(f"{record.id}0")) == (record, None)
    assert "is larger than the limit" in caplog.text
    tables.database.close()
