"""Replies of real old servers: healthy for 4 s, a slow link until 24 s, and then a cut."""

import gzip
import json
from itertools import groupby
from pathlib import Path

import pytest
from msgspec.structs import replace

from redismon.config.schema import Deployment, Target
from redismon.engine.core import Core
from redismon.facts.observations import Scrape
from tests.synthetic import START

DATA = Path(__file__).parent.parent / "data"


def scrape_of(sample, poll, now):
    answers = {c: sample["replies"][c] for c in poll.commands if c in sample["replies"]}
    errors = {c: a[1:] for c, a in answers.items() if isinstance(a, str) and a.startswith("-")}
    replies = {c: a for c, a in answers.items() if c not in errors}
    return Scrape(sample["address"], now, now, replies, errors)


@pytest.mark.parametrize("version", ["2.8", "4.0", "5.0"])
def test_a_slow_link_and_then_a_cut(version):
    with gzip.open(DATA / f"redis-{version}.jsonl.gz", "rt") as lines:
        samples = [json.loads(line) for line in lines]
    master, replica = (sample["address"] for sample in samples[:2])
    rounds = [list(each) for _, each in groupby(samples, key=lambda sample: sample["seconds"])]
    # The capture ends 4 s into the cut, so its last samples stand for the next 12 s.
    rounds += [[s | {"seconds": s["seconds"] + n} for s in rounds[-1]] for n in range(2, 13, 2)]
    deployment = Deployment(name="old", targets=(Target(master), Target(replica)))
    core = Core(replace(deployment, discover=False), 2)
    _, plan = core.step([], START)
    fired = {}
    for each in rounds:
        now = START + each[0]["seconds"]
        report, plan = core.step([scrape_of(s, plan[s["address"]], now) for s in each], now)
        assert not report.rule_errors
        assert [(link.upstream, link.replica) for link in report.links] == [(master, replica)]
        for finding in report.findings:
            if finding.state == "firing" and finding.severity != "info":
                fired.setdefault(finding.rule, (each[0]["phase"], finding))
    fired.pop("replica_lag", None)
    assert [(rule, phase) for rule, (phase, _) in fired.items()] == [
        ("output_buffer_growth", "slow_link"),
        ("link_down", "link_cut"),
    ]
    evidence = fired["output_buffer_growth"][1].evidence
    assert evidence["write_bytes_per_second"] == pytest.approx(1e6, rel=0.1)
    assert evidence["link_bytes_per_second"] < 0.3e6
    assert report.nodes[0].version.startswith(version)
