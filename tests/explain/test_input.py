import gzip
import random
import tracemalloc
from pathlib import Path

import pytest

from redismon.cli.main import run
from redismon.explain import source

LOST = "7:S 02 Jan 2024 03:04:05.000 # Connection with master lost.\n"
RECORDING = Path(__file__).parents[1] / "data/format-1.jsonl.gz"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "found nothing to evaluate"),
        (b"Redis is slow.\nrole: admin\nloading: true\n", "found nothing to evaluate"),
        (random.Random(1).randbytes(5000), "binary"),
        (bytes(5000), "binary"),
        (b"REDIS0011 role:master", "binary"),
        (gzip.compress(LOST.encode()), "zcat"),
        (RECORDING.read_bytes(), "redismon replay"),
        (gzip.decompress(RECORDING.read_bytes()), "redismon replay"),
        (b"role:master\n" * 1001, "the limit"),
    ],
    ids=range(9),
)
def test_refusals(explain, content, message):
    verdict = explain(content)
    assert (verdict.code, verdict.out) == (3, "")
    assert message in verdict.err


def test_unreadable_and_oversized_files(tmp_path, capsys):
    large = tmp_path / "large.log"
    with large.open("wb") as file:
        file.truncate(source.MOST_BYTES + 1)
    for path, message in ((large, "the limit"), (tmp_path, "cannot read")):
        assert run(["explain", str(path)]) == 3
        assert message in capsys.readouterr().err


def test_a_hole_in_a_log_and_an_endless_line_are_passed_over(explain):
    text = "ok\n" + "\0" * 9000 + "x" * 3 * source.LONGEST_LINE + "\r\n" + LOST
    assert explain(text).only("link_down")["evidence"]["lines"] == [f"3: {LOST.strip()}"]


def test_memory_does_not_grow_with_the_log(explain):
    def peak(lines):
        text = "".join(
            f"7:M 02 Jan 2024 03:04:05.000 # Connection with replica r{n}:6379 lost.\n"
            for n in range(lines)
        ).encode()
        tracemalloc.start()
        try:
            assert explain(text).code == 1
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(24_000) < 1.2 * peak(8_000)


@pytest.mark.parametrize("hole", [3, 4096, 9001])
def test_a_rotated_log_may_begin_with_a_hole(explain, hole):
    assert explain(bytes(hole) + LOST.encode()).rules == {"link_down"}


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-16", "utf-32"])
@pytest.mark.parametrize("prompt", ["$", "\u279c"])
def test_a_paste_from_a_windows_terminal(explain, prompt, encoding):
    text = f"{prompt} tail redis.log\n{LOST}"
    assert explain(text.encode(encoding)).rules == {"link_down"}
