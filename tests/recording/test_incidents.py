"""Recordings of real incidents give the findings that the live runs gave."""

import gzip
import json
import re

import pytest

from redismon.recording.replay import replay
from tests.live.recordings import RECIPES
from tests.recording.kept import FINDINGS, NAMES, change, path_of


def test_every_incident_is_kept():
    assert sorted(RECIPES) == NAMES


def of_the_incident(changes):
    """Every lab has all its copies on one host, whatever the incident."""
    return [
        line for line in changes if not re.search(" info (redundancy_risk|config_drift) ", line)
    ]


@pytest.mark.parametrize("name", NAMES)
def test_replay_gives_what_fired_live(name):
    live = json.loads((FINDINGS / f"{name}.json").read_text())
    with path_of(name).open("rb") as stream:
        digest = replay(stream, name)
    replayed = [change(m.time, m.what, m.finding) for m in digest.timeline.first]
    assert of_the_incident(replayed) == of_the_incident(live["changes"])
    assert live["rule"] in {finding.rule for finding in digest.report().findings}
    assert not digest.warnings


@pytest.mark.parametrize("name", NAMES)
def test_holds_no_path(name):
    assert not re.search(rb"/(tmp|usr|home|root|opt)/", gzip.decompress(path_of(name).read_bytes()))


def test_json_keeps_a_resolved_finding_as_it_was_at_its_worst(cli):
    result = cli("replay", path_of("slow-link"), "--format", "json")
    [finding] = [f for f in result.report["findings"] if f["rule"] == "output_buffer_growth"]
    assert finding["state"] == "resolved" and finding["ended_at"] > finding["started_at"]
    assert finding["evidence"]["link_bytes_per_second"] == pytest.approx(100_000, rel=0.5)
    assert (result.code, result.report["status"]) == (2, "critical")
    assert [link["state"] for link in result.report["links"]] == ["online"]


def test_text_has_a_timeline_and_charts(cli):
    text = cli("replay", path_of("slow-link")).out
    assert re.search(r"\d\d:\d\d:\d\d +(WARNING|CRITICAL) +output_buffer_growth .* fired", text)
    assert re.search(r"RESOLVED +output_buffer_growth", text)
    for chart in ("lag", "buffer"):
        assert re.search(rf"{chart} +▁.*█.*▁ +peak [\d.]+ MB", text)


def test_text_shows_nothing_from_after_the_cure(cli):
    assert re.search(r"Affected, 2 of 6: \S+ \(9\d%\)", cli("replay", path_of("cluster-slots")).out)
    assert "hard limit: 2.1 MB" in cli("replay", path_of("resync-loop")).out


def test_other_thresholds(cli, tmp_path):
    config = tmp_path / "other.yml"
    config.write_text("rules: {link_down: {for: 1h}, replica_missing: false, replica_lag: false}")
    result = cli("replay", path_of("cut-link"), "--format", "json", "--config", config)
    assert result.code == 0
    assert "link_down" not in {finding["rule"] for finding in result.report["findings"]}
