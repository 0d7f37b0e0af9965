"""Each sample under each wrapper. The verdicts in expected.tsv are model-labelled."""

import csv
import html
import json
import re
from pathlib import Path

import pytest

PASTES = Path(__file__).parent / "pastes"
with (PASTES / "expected.tsv").open() as table:
    EXPECTED = {row["file"]: row["must report"] for row in csv.DictReader(table, delimiter="\t")}


def each_line(change):
    return lambda text: "".join(f"{change(line)}\n" for line in text.splitlines())


def prefix(start):
    return each_line(lambda line: start + line)


def docker_json(line):
    entry = json.dumps({"log": line + "\n", "stream": "stdout", "time": "2024-01-02T03:04:05Z"})
    return entry.replace("<", "\\u003c").replace(">", "\\u003e")


WRAPPERS = {
    "plain": lambda text: text,
    "prompt": lambda text: f"me@box:~$ redis-cli -a hunter2 info\n{text}\nme@box:~$ ",
    "fence": lambda text: f"Our master is slow, see:\n\n```text\n{text}\n```\nAny idea?",
    "bold": each_line(lambda line: f"**{line}**"),
    "italic": each_line(lambda line: f"_{line}_"),
    "code": each_line(lambda line: f"`{line}`"),
    "bold keys": lambda text: re.sub(r"(?m)^(\w+):(?=[a-z0-9]+$)", r"**\1**:", text),
    "escapes": lambda text: re.sub(r"(?<!\\)([*_#<>\[\]|-])", r"\\\1", text),
    "entities": lambda text: html.escape(text).replace("\n", "<br>"),
    "quoted": prefix("> > "),
    "bullets": prefix("  - "),
    "numbered": lambda text: "".join(
        f"{n:6}\t{line}\n" for n, line in enumerate(text.splitlines(), 1)
    ),
    "journal": prefix("Feb 21 19:58:08 db1 redis-server[4100]: "),
    "compose": prefix("\x1b[36mredis_1  |\x1b[0m "),
    "docker json": each_line(docker_json),
    "kubectl": prefix("[pod/redis-0/redis] 2024-01-02T03:04:05.678901234Z "),
    "cri": prefix("2024-01-02T03:04:05.678901234Z stdout F "),
    "escaped newlines": lambda text: json.dumps({"output": text.replace("\n", "\r\n")}),
    "repr": lambda text: repr(text.encode()),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "double spaced": lambda text: text.replace("\n", "\n\n"),
    "hard spaces": lambda text: text.replace(" ", "\xa0"),
    "stars for addresses": lambda text: text.replace("192.0.2.", "***.***.***."),
    "words for addresses": lambda text: re.sub(r"192\.0\.2\.(\d+)", r"<ip\1>", text),
}
ENCODINGS = ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
STACKS = (
    ("journal", "escapes", "quoted", "fence", "crlf"),
    ("stars for addresses", "kubectl", "prompt", "escaped newlines", "code"),
    ("docker json", "bold", "crlf"),
)


def outcome(verdict):
    findings = verdict.report["findings"]
    return verdict.code, sorted((finding["rule"], finding["severity"]) for finding in findings)


@pytest.mark.parametrize("name", EXPECTED)
def test_verdict(explain, name):
    text = (PASTES / name).read_text()
    verdict, expected = explain(text), EXPECTED[name]
    if expected == "nothing":
        assert outcome(verdict) == (0, [])
    elif expected == "no finding about a replica":
        assert verdict.rules == {"client_buffer_growth"}
        assert verdict.only("client_buffer_growth")["evidence"]["buffer_bytes"] is None
    else:
        assert expected in verdict.rules
    assert verdict.report["unchecked"]
    shown = explain(text, output="text").out
    for finding in verdict.report["findings"]:
        assert finding["evidence"]["lines"]
        for line in finding["evidence"]["lines"]:
            number, quote = line.split(": ", 1)
            assert quote in text.replace("\\", "").splitlines()[int(number) - 1]
            assert line in shown


@pytest.mark.parametrize("path", sorted(PASTES.parent.glob("*/*.txt")), ids=lambda path: path.name)
def test_wrappers_change_nothing(explain, path):
    text = path.read_text()
    expected = outcome(explain(text))
    for stack in (*zip(WRAPPERS), *STACKS):
        wrapped = text
        for wrapper in stack:
            wrapped = WRAPPERS[wrapper](wrapped)
        verdict = explain(wrapped)
        assert verdict.code != 3 and outcome(verdict) == expected, stack
        assert "hunter2" not in verdict.out
    for encoding in ENCODINGS:
        assert outcome(explain(WRAPPERS["crlf"](text).encode(encoding))) == expected, encoding


@pytest.mark.parametrize("name", EXPECTED)
def test_a_paste_cut_anywhere_is_judged_and_a_healthy_one_stays_so(explain, name):
    text = (PASTES / name).read_text()
    for end in range(0, len(text), 13):
        code = explain(text[:end]).code
        assert code in ((0, 3) if EXPECTED[name] == "nothing" else (0, 1, 2, 3)), text[:end]


def test_all_in_one_file_or_in_many(explain):
    texts = [(PASTES / name).read_text() for name in EXPECTED]
    expected = {rule for rule in EXPECTED.values() if " " not in rule} - {"nothing"}
    assert explain(*texts).rules >= expected
    assert explain("\n".join(texts)).rules >= expected - {"cluster_slots_cpu"}


def test_a_shared_buffer_is_not_added_up(explain):
    findings = explain((PASTES / "shared-buffer-7x.txt").read_text()).report["findings"]
    assert {finding["evidence"]["buffer_bytes"] for finding in findings} == {355190792}


def test_one_line_gives_no_share(explain):
    finding = explain((PASTES / "cluster-slots-pre7.txt").read_text()).only("cluster_slots_cpu")
    assert finding["evidence"]["command_time_ratio"] is None
    assert (finding["node"], finding["started_at"]) == (None, None)
