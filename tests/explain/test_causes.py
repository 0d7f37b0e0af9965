"""The inputs in causes/ are made up, and their verdicts in expected.tsv are model-labelled."""

import csv
from pathlib import Path

import pytest

from redismon.report.result import Severity

CAUSES = Path(__file__).parent / "causes"
with (CAUSES / "expected.tsv").open() as table:
    EXPECTED = {row["file"][:-4]: row for row in csv.DictReader(table, delimiter="\t")}

# The table's last column in the product's words: those of the summary, then those of the advice.
WORDS = {
    "replica-of-itself": ("replicates from itself", ""),
    "dead-pod-address": ("nothing is at that address", "If the master has moved"),
    "master-name-unresolvable": ("does not resolve", "unrelated error"),
    "follows-a-replica-csv": ("Sentinel lists that address as a replica", ""),
    "demoted-master-no-masterauth": ("masterauth is not set", ""),
    "valkey-bio-disk-full": ("the replica's disk is full", ""),
    "rdb-downgrade-at-start": ("cannot start: its RDB file has the format of a newer version", ""),
    "rdb-corrupt-at-start": ("cannot start: its RDB is damaged", ""),
    "buffer-limit-during-sync": ("output buffer limit", ""),
    "shutdown-leaves-writes": ("was 502 KB behind", ""),
    "replica-rejects-a-write": ("rejected 1 replicated write", ""),
    "sentinel-tilt": ("TILT mode, in which it does not fail over, and lost 2 peers", ""),
    "stale-sentinels-not-elected": ("got 2 votes", "SENTINEL RESET"),
    "sentinel-peers-unreachable": ("192.0.2.22:26379 are running", "firewall"),
    "sentinel-config-unsaved": ("cannot save its config", "Mount the directory, not the file"),
    "sentinel-demotes-own-master": ("master's own address", "replica-announce-ip"),
    "replicas-share-one-address": ("the same address", "replica-announce-ip"),
    "two-masters-after-restart": ("no visible shared history", ""),
    "cluster-all-addresses-changed": ("no contact with the other nodes", "CLUSTER MEET"),
    "cluster-open-slot": ("unfinished migration", "--cluster fix"),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_verdict(explain, name):
    row, verdict = EXPECTED[name], explain((CAUSES / f"{name}.txt").read_text())
    if row["rule"] == "none":
        assert (verdict.code, verdict.rules) == (0, set())
        return
    finding, (summary, advice) = verdict.only(row["rule"]), WORDS[name]
    assert Severity(finding["severity"]).rank >= Severity(row["least severity"]).rank
    assert summary in finding["summary"]
    assert advice in " ".join(finding["advice"])
    assert finding in verdict.faults
    # In that export another replica has timed out too.
    assert len(verdict.faults) == 1 + (name == "follows-a-replica-csv")
    assert finding["evidence"]["lines"]


@pytest.mark.parametrize("name", EXPECTED)
def test_a_paste_cut_anywhere_is_judged(explain, name):
    text = (CAUSES / f"{name}.txt").read_text()
    for end in range(0, len(text), 13):
        assert explain(text[:end]).code in ((0, 3) if name.startswith("healthy") else (0, 1, 2, 3))
