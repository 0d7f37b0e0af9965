"""The pinned files, and the means to run the present redismon on them.

Nothing in this directory imports redismon: the tests use its command line, routes and files.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
DATA = HERE / "data"
# What identifies a finding. Its wording may change.
IDENTITY = ("id", "deployment", "rule", "node", "replica", "severity", "state", "started_at")
# The data lists every key of `evidence`, but only those that the manual names must stay.
PROMISED_EVIDENCE = {
    "link_down": {"cause", "likely_cause"},
    "output_buffer_growth": {"write_bytes_per_second", "link_bytes_per_second"},
    "replica_diverged": {"extra_keys", "rejected_writes", "evicted_keys", "own_writes"},
    "writes_lost": {"lost_bytes", "lost_writes", "recoverable"},
}


def load(name):
    return json.loads((DATA / name).read_text())


NAMES = load("names.json")


def command(*arguments, shift=0.0, ports=None):
    """A command line that can reach only `ports`, a mapping from pinned ports to the test's."""
    machine = [sys.executable, "-P", HERE / "time_machine.py", shift, json.dumps(ports or {})]
    return [str(word) for word in (*machine, *arguments)]


def environment(**variables):
    inherited = {k: v for k, v in os.environ.items() if k not in NAMES["environment"]}
    return {**inherited, "PYTHONPATH": str(ROOT), **{k: str(v) for k, v in variables.items()}}


def redismon(*arguments, env=None, **world):
    return subprocess.run(
        command(*arguments, **world),
        env=environment(**(env or {})),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )


def fields(document, prefix=""):
    """Every key as a dotted path, such as `nodes.address`. Evidence is pinned by finding."""
    if isinstance(document, list):
        return {path for item in document for path in fields(item, prefix)}
    if not isinstance(document, dict):
        return set()
    paths = {prefix + key for key in document}
    for key in document.keys() - {"evidence", "commonLabels", "commonAnnotations"}:
        paths |= fields(document[key], f"{prefix}{key}.")
    return paths


def assert_has_fields(document, output):
    assert sorted(set(NAMES["json_fields"][output]) - fields(document)) == []


def assert_has_findings(report, pinned, keys=IDENTITY):
    """Each pinned finding is there, with its promised evidence, and no other alert fires.

    A rule that the release lacked may fire as the effect of another alert, which pages nobody.
    """

    def identity(finding):
        return tuple(finding[key] for key in keys)

    found = {identity(f): f for f in report["findings"]}
    assert [identity(f) for f in pinned if identity(f) not in found] == []
    for finding in pinned:
        evidence = found.pop(identity(finding))["evidence"]
        promised = {"lines", "recording", *PROMISED_EVIDENCE.get(finding["rule"], ())}
        assert promised & set(finding["evidence_keys"]) <= set(evidence), identity(finding)
    alerts = [f for f in found.values() if f["state"] != "pending" and f["severity"] != "info"]
    assert [f for f in alerts if f["rule"] in NAMES["rules"] or not f["caused_by"]] == []
