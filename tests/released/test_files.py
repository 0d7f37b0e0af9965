"""The release's recordings and its `check --state` file still open, and mean the same."""

import hashlib
import json
import shutil

import pytest

from tests.released.pinned import (
    DATA,
    IDENTITY,
    assert_has_fields,
    assert_has_findings,
    load,
    redismon,
)
from tests.released.stand_ins import StandIns

REPLAYS = load("replays.json")
SUBJECT = ("deployment", "rule", "node", "replica", "severity", "state")


def test_pinned_files_were_not_written_again():
    sums = load("sha256.json")
    assert {name: hashlib.sha256((DATA / name).read_bytes()).hexdigest() for name in sums} == sums


@pytest.mark.parametrize("name", REPLAYS)
def test_replay_gives_the_pinned_findings(name):
    pinned = REPLAYS[name]
    done = redismon("replay", DATA / name, "--format", "json")
    assert (done.returncode, done.stderr) == (pinned["exit_code"], "")
    report = json.loads(done.stdout)
    assert_has_fields(report, "replay")
    assert sorted(node["address"] for node in report["nodes"]) == pinned["nodes"]
    # An id depends on the step at which the alert began, and a later version may see it sooner.
    assert_has_findings(report, pinned["findings"], SUBJECT)


def test_alerts_in_a_flight_recording_go_on_from_its_embedded_state():
    report = json.loads(redismon("replay", DATA / "flight.jsonl.gz", "--format", "json").stdout)
    embedded = [f for f in REPLAYS["flight.jsonl.gz"]["findings"] if f["in_embedded_state"]]
    assert {"writes_lost", "split_brain"} <= {finding["rule"] for finding in embedded}
    found = [[finding[key] for key in IDENTITY] for finding in report["findings"]]
    for finding in embedded:
        assert [finding[key] for key in IDENTITY] in found


@pytest.mark.parametrize("name", ["incidents.jsonl.gz", "flight.jsonl.gz"])
def test_replay_counts_the_lost_bytes(name):
    report = json.loads(redismon("replay", DATA / name, "--format", "json").stdout)
    lost = {f["node"]: f["evidence"] for f in report["findings"] if f["rule"] == "writes_lost"}
    pinned = {f["node"]: f["lost_bytes"] for f in REPLAYS[name]["findings"] if "lost_bytes" in f}
    assert len(pinned) == 2
    for node, count in pinned.items():
        # Pings move the offset too, and need not be counted.
        assert lost[node]["lost_bytes"] == pytest.approx(count, rel=0.05)


def test_check_goes_on_from_the_pinned_state(tmp_path):
    pinned = load("check.json")
    state = shutil.copy(DATA / "check.state", tmp_path)
    arguments = ["check", *pinned["targets"], "--state", state, "--window=1s", "--format=json"]
    with StandIns() as servers:
        # The second run reads what the first has saved, in the present format.
        for _ in range(2):
            done = redismon(*arguments, **servers.world)
            assert (done.returncode, done.stderr) == (2, "")
            report = json.loads(done.stdout)
            assert_has_fields(report, "check")
            assert_has_findings(report, pinned["findings"])
    assert list(tmp_path.glob("*unreadable*")) == []
