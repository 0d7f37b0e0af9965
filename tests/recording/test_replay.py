"""Replay of what is old, new, cut off, damaged or hostile."""

import gzip
import json
import random
from base64 import b64encode

import pytest
from msgspec import msgpack
from msgspec.structs import replace

from redismon.engine.state import EngineState
from redismon.facts.events import Event, EventKind
from redismon.output.timeline import CELLS, MOMENTS_AT_EACH_END
from redismon.recording import digest
from redismon.recording.writer import header, pack
from redismon.report.result import DeploymentReport, Finding, LinkReport, Severity, Status
from tests.recording.kept import FINDINGS, path_of

# Never to be made anew: every release must open this very file.
FORMAT_1 = (FINDINGS.parent / "format-1.jsonl.gz").read_bytes()
LINES = gzip.decompress(FORMAT_1).splitlines(keepends=True)


def rules(result):
    return {finding["rule"] for finding in result.report["findings"]}


def test_opens_format_1(replayed):
    result = replayed(FORMAT_1)
    assert (result.code, result.err) == (2, "")
    assert "link_down" in rules(result)


def test_skips_what_a_later_release_added(replayed):
    lines = [line.replace(b"{", b'{"new":1,', 1) + b'{"type":"new"}\n' for line in LINES]
    assert replayed(pack(b"".join(lines))).report == replayed(FORMAT_1).report


def test_recorded_thresholds_apply(replayed):
    start = json.loads(LINES[1])
    start["rules"]["link_down"]["enabled"] = False
    lines = [LINES[0], json.dumps(start).encode() + b"\n", *LINES[2:]]
    assert "link_down" not in rules(replayed(pack(b"".join(lines))))


def test_cut_off_anywhere(replayed):
    first = header("record")
    data = first + b"".join(pack(line) for line in LINES[1:])
    for size in [*range(len(first), len(data), len(data) // 40), len(data) - 1]:
        result = replayed(data[:size])
        assert "cut off" in result.err and result.report
    assert result.report == replayed(FORMAT_1).report


def test_nothing_to_judge(replayed):
    result = replayed(header("record"))
    assert (result.code, result.report["status"]) == (3, "unknown")
    assert "no polls" in result.err


def test_damage_is_never_healthy(replayed):
    healthy = pack(b"".join(LINES[:12]))
    assert replayed(healthy).code == 0
    rest = bytearray(pack(b"".join(LINES[12:])))
    rest[len(rest) // 2] ^= 0xFF
    result = replayed(healthy + rest)
    assert result.code == 3 and "damaged" in result.err


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: b"", "not a redismon recording"),
        (lambda: random.Random(1).randbytes(100_000), "not a redismon recording"),
        (lambda: b"role:master\r\n", "not a redismon recording"),
        (lambda: gzip.compress(b'{"type":"other"}\n' + LINES[0]), "not a redismon recording"),
        (lambda: pack(b'{"type":"redismon-recording","format":7,"version":[]}\n'), "format 7"),
        (lambda: FORMAT_1 + gzip.compress(bytes(2**24)) * 1000, "times its size"),
        (lambda: FORMAT_1 + gzip.compress(b"\n" * 2**20) * 1000, "damaged"),
        (lambda: FORMAT_1 + gzip.compress(bytes(33 * 2**20), 0), "more than 32 MiB"),
    ],
)
def test_refusals(replayed, make, message):
    result = replayed(make())
    assert result.code in (2, 3) if result.report else result.code == 3
    assert message in result.err


def test_unreadable_file(cli, tmp_path):
    for path in (tmp_path, tmp_path / "absent"):
        result = cli("replay", path)
        assert result.code == 3 and "cannot read" in result.err


def test_senseless_values_never_crash(cli, tmp_path):
    chance, path = random.Random(0), tmp_path / "input"
    for _ in range(150):
        records = [json.loads(line) for line in LINES]
        for record in chance.sample(records[1:], 2):
            value = chance.choice([None, -1, 0, 1e11, 1e300, "", "\x1b[2J", [], {}, {"INFO": 1}])
            record[chance.choice(list(record))] = value
        path.write_bytes(pack("".join(json.dumps(r) + "\n" for r in records).encode()))
        result = cli("replay", path, "--format", chance.choice(["text", "json"]))
        assert result.code in range(4) and "\x1b" not in result.out + result.err


def test_a_later_recording_is_judged_afresh(cli, tmp_path):
    (path := tmp_path / "both").write_bytes(path_of("slow-link").read_bytes() + FORMAT_1)
    assert {"output_buffer_growth", "link_down"} <= rules(cli("replay", path, "--format", "json"))
    assert "evaluated separately" in cli("replay", path).out


def test_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(digest, "MOST_FINDINGS", 50)
    link = LinkReport("a", "x:1", "y:1", "online", lag_bytes=1)
    finding = Finding(
        **dict.fromkeys(["id", "rule", "deployment", "node", "replica", "summary"], "a"),
        severity=Severity.WARNING,
        state="firing",
        started_at=0,
    )
    whole = digest.Digest()
    whole.begin("a", continues=False)
    for step in range(5000):
        severity = Severity.CRITICAL if step == 4000 else Severity.WARNING
        findings = (replace(finding, id=str(step), severity=severity),)
        report = DeploymentReport(name="a", status=Status.WARNING, evaluated_at=step * 2.0)
        whole.note(replace(report, links=(link,), findings=findings), ())
    assert len(whole.report().findings) == 50 and whole.report().status is Status.CRITICAL
    assert len(whole.timeline.first) == len(whole.timeline.last) == MOMENTS_AT_EACH_END
    assert CELLS / 2 <= len(whole.timeline.charts["a", "x:1", "y:1"].times) <= CELLS


def test_a_snapshot_with_impossible_times_is_left_out(replayed):
    memory = EngineState(events=[Event(EventKind.RESTARTED, float("nan"), "a:1")])
    start = json.loads(LINES[1]) | {"state": b64encode(msgpack.encode(memory)).decode()}
    result = replayed(pack(b"".join([LINES[0], json.dumps(start).encode() + b"\n", *LINES[2:]])))
    assert "state from before the recording is missing or unreadable" in result.err
    assert "link_down" in rules(result)
