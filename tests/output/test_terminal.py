import io
import re

import pytest

from redismon.output.progress import progress_bar
from redismon.output.terminal import print_report
from redismon.output.tree import shards_of
from redismon.output.wording import describe_evidence
from redismon.report.result import Report, Status
from tests import reports
from tests.reports import MASTER, REPLICA, THIRD, finding, link, node, report, shard_address


class Stream(io.TextIOWrapper):
    def __init__(self, tty=False, encoding="utf-8"):
        super().__init__(io.BytesIO(), encoding=encoding, newline="")
        self.tty = tty

    def isatty(self):
        return self.tty

    def text(self):
        self.flush()
        return self.buffer.getvalue().decode(self.encoding)


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.delenv("COLUMNS", raising=False)


def show(sample, full_tree=False, **stream_options):
    stream = Stream(**stream_options)
    print_report(sample, full_tree=full_tree, file=stream)
    return stream.text()


def test_a_healthy_pair_has_no_empty_column():
    assert show(reports.healthy_pair()).splitlines() == [
        "OK  no problem found; 2 of 2 nodes up; 1 of 1 link online",
        "",
        "NODE               ROLE     VERSION  LINK    LAG       NOTE",
        "192.0.2.1:6379     master   7.0.15                     writes 10 KB/s",
        "└─ 192.0.2.2:6379  replica  7.0.15   online  0 B, 0 s",
    ]


def test_an_incident_reads_from_status_to_what_was_not_checked():
    text = show(reports.slow_chain())
    parts = [
        "CRITICAL  2 findings",
        "26 MB, 26 s  23 MB   127.0.0.1:7000  dropped in 105 s",
        "\nCRITICAL  output_buffer_growth",
        "write: 1 MB/s, link: 100 KB/s",
        reports.COMMAND,
        "\n    WARNING  replica_lag",
        "Not checked",
    ]
    assert [text.index(part) for part in parts] == sorted(text.index(part) for part in parts)
    assert text.count("CONFIG GET is refused") == 1


def test_what_could_not_be_judged_does_not_read_as_healthy():
    text = show(report([node(up=None, role=None)], status=Status.UNKNOWN))
    assert text.startswith("UNKNOWN  could not be checked")
    assert "not reached" in text


def test_a_narrow_terminal_wraps_all_but_commands(monkeypatch):
    monkeypatch.setenv("COLUMNS", "84")
    lines = show(reports.slow_chain()).splitlines()
    assert [line.strip() for line in lines if len(line) > 84] == [reports.COMMAND]
    assert "dropped in 105 s" in [line.strip() for line in lines]


@pytest.mark.parametrize(
    ("tty", "environment", "coloured"),
    [(True, {}, True), (False, {}, False), (True, {"NO_COLOR": "1"}, False)],
)
def test_colour_only_on_a_terminal_that_wants_it(monkeypatch, tty, environment, coloured):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert ("\x1b[" in show(reports.slow_chain(), tty=tty)) is coloured


@pytest.mark.parametrize("encoding", ["utf-8", "ascii", "latin-1"])
def test_server_text_stays_text_in_any_locale(encoding):
    text = show(reports.hostile(), encoding=encoding)
    assert text.replace("\n", "").isprintable()
    assert r"\x1b[31m[bold]<b>" in text
    assert ("`- " in text) is (encoding != "utf-8")


@pytest.mark.parametrize(
    "edges",
    ["ab ba", "aa", "ab bc cb", "cd ab ba bc", "ac bc", "xa", "ab ac bd cd"],
)
def test_any_graph_shows_each_link_once_and_every_node(edges):
    links = [link(*edge) for edge in edges.split()]
    sample = reports.deployment([node(name) for name in "dcba"], links)
    rows = [row for shard in shards_of(sample) for row in shard]
    assert sorted(r.link.upstream + r.address for r in rows if r.link) == sorted(edges.split())
    assert {row.address for row in rows} >= set("abcd")
    assert "LINK" in show(Report((sample,)))


def test_a_very_deep_chain_of_nodes_and_causes_stays_narrow():
    names = [f"n{number}" for number in range(1500)]
    findings = [finding(node=n, id=n, caused_by=f"n{i - 1}") for i, n in enumerate(names)]
    sample = report(map(node, names), map(link, names, names[1:]), findings)
    text = show(sample, full_tree=True)
    assert re.search(r"^ {,30}└─ n1499 .* replicates from n1498$", text, re.MULTILINE)
    assert text.count("link_down is found") == 2
    assert len(show(sample).splitlines()) < 40


def test_findings_survive_causes_that_are_missing_or_circular():
    findings = [finding(node=n, id=n, caused_by=cause) for n, cause in ("ab", "ba", "cx")]
    text = show(report([], [], findings))
    assert [text.count(f"found on {name}.") for name in "abc"] == [1, 1, 1]


def test_a_cause_ranks_as_its_worst_effect():
    findings = [
        finding("other", THIRD, None, "warning"),
        finding("cause", MASTER, None, "warning", id="cause"),
        finding("effect", REPLICA, caused_by="cause"),
    ]
    assert re.findall(r"(\w+) is found", show(report([], [], findings))) == [
        "cause",
        "effect",
        "other",
    ]


def test_many_findings_of_a_rule_fold_but_a_worse_one_stands_alone():
    findings = [finding(node=f"n{number}", severity="warning") for number in range(40)]
    sample = report([], [], [*findings, finding(node="worst")])
    assert re.findall(r"found on (\w+)", show(sample)) == ["worst", "n0"]
    assert "n12, and 27 more" in show(sample)
    assert "n38, n39\n" in show(sample, full_tree=True)


def test_a_large_cluster_is_a_summary_and_its_troubled_shards():
    sample = reports.cluster(192, hit=3)
    text = show(sample)
    assert "384 nodes in 192 shards, 210,336 operations per second" in text
    assert f"Busiest shard:  {shard_address(191)}" in text
    assert f"Quietest shard: {shard_address(0)}" in text
    assert f"Affected, 3 of 384: {shard_address(0)} (60%), {shard_address(1)} (60%)" in text
    assert "Not affected, 381 of 384" in text
    assert text.count("└─") == 3
    assert show(sample, full_tree=True).count("└─") == 192


def test_of_many_deployments_only_the_troubled_are_drawn():
    healthy = [reports.deployment([node()], name=f"d{number}") for number in range(100)]
    text = show(Report((*healthy, reports.deployment([node()], [], [finding()], name="bad"))))
    assert "bad: CRITICAL" in text
    assert f"bad/{MASTER}" in text
    assert "100 deployments, 100 of them OK" in text


@pytest.mark.parametrize(
    ("key", "value", "phrases"),
    [
        ("lost_bytes", 2_600_000, ["lost: 2.6 MB"]),
        ("write_bytes_per_second", 1e6, ["write: 1 MB/s"]),
        ("calls_per_second", 20.04, ["calls: 20/s"]),
        ("fork_seconds", 0.25, ["fork: 250 ms"]),
        ("down_seconds", 600, ["down: 10 min"]),
        ("time_ratio", 0.456, ["time: 46%"]),
        ("full_syncs", 12345, ["full syncs: 12,345"]),
        ("refused", True, ["refused: yes"]),
        ("peers", ["a", "b"], ["peers: [a, b]"]),
        ("lag_seconds", None, []),
        ("lag_seconds", float("nan"), []),
    ],
)
def test_evidence_is_shown_in_its_unit(key, value, phrases):
    assert describe_evidence({key: value}) == phrases


def test_one_quantity_in_two_units_has_one_label():
    evidence = {"lag_bytes": 8_100_000, "calls": 2, "lag_seconds": 8.1}
    assert describe_evidence(evidence) == ["lag: 8.1 MB (8.1 s)", "calls: 2"]


def test_findings_that_page_nobody_leave_the_headline_calm():
    findings = [finding(state="pending"), finding("resync_risk", severity="info")]
    text = show(report([node()], [], findings))
    assert text.startswith(
        "OK  no problem found; 1 of 1 node up; 1 possible problem not confirmed yet; 1 note\n"
    )
    assert "PENDING  link_down" in text
    assert "CRITICAL" not in text


def test_the_progress_bar_needs_a_terminal_and_erases_itself():
    pipe, terminal = Stream(), Stream(tty=True)
    with progress_bar("Sampling", pipe) as update:
        assert update is None
    with progress_bar("Sampling", terminal) as update:
        update(0.5)
    assert pipe.text() == ""
    assert terminal.text().endswith("50%\x1b[K\r\x1b[K")


def test_a_number_stays_on_the_line_of_its_unit(monkeypatch):
    monkeypatch.setenv("COLUMNS", "90")
    assert "\n  1 MB/s written" in show(reports.slow_chain())
