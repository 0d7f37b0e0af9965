"""Each report in reports.cases names its cause in a finding at the top level."""

from pathlib import Path

import pytest

_, *CASES = (Path(__file__).parent / "reports.cases").read_text().split("\n@@ ")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.split()[0])
def test_report(explain, case):
    heading, _, text = case.partition("\n")
    _, rule, words = (part.strip() for part in heading.split("|"))
    verdict = explain(text)
    if rule == "none":
        assert (verdict.code, verdict.rules) == (0, set())
    else:
        assert verdict.code != 3, verdict.err
        fault, *others = verdict.faults
        assert all(other["severity"] == "info" for other in others)
        assert fault["rule"] == rule
        assert words in fault["summary"]
