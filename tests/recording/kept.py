"""The kept recordings of real incidents. `make recordings` makes them anew."""

from pathlib import Path

import redismon.demo
from redismon.output.json_report import timestamp

FINDINGS = Path(__file__).parents[1] / "data/recordings"
BUNDLED = Path(redismon.demo.__file__).parent / "recordings"
DEMO_NAMES = {
    "slow-link": "slow-link",
    "cut-link": "link-down",
    "resync-loop": "resync-loop",
    "cluster-slots": "cluster-slots",
    "fsync-during-save": "fsync-stall",
}
NAMES = sorted(path.stem for path in FINDINGS.glob("*.json"))


def path_of(name):
    if name in DEMO_NAMES:
        return BUNDLED / f"{DEMO_NAMES[name]}.jsonl.gz"
    return FINDINGS / f"{name}.jsonl.gz"


def change(time, what, finding):
    subject = " ".join(filter(None, [finding.node, finding.replica]))
    return f"{timestamp(time)} {what} {finding.severity} {finding.rule} {subject} {finding.id}"


def changes(reports):
    """A line for each alert that fired, changed severity or resolved in these live reports."""
    lines, before = [], {}
    for report in reports:
        firing = {f.id: f for f in report.findings if f.state == "firing"}
        lines += [
            change(report.evaluated_at, "resolved", before[i]) for i in before if i not in firing
        ]
        for finding in firing.values():
            if finding.id not in before:
                lines.append(change(report.evaluated_at, "fired", finding))
            elif finding.severity != before[finding.id].severity:
                lines.append(change(report.evaluated_at, "changed", finding))
        before = firing
    return lines
