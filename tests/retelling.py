"""Checks that rules mark what is true only for a moment, because the history quotes them later."""

import re

import pytest

from redismon.engine import alerts

FROM_NOW = ("_in_seconds", "_ago_seconds")
COUNTDOWN = re.compile(
    r"\b(?:reach\w*|ends|runs out|will|would|should|may)\b[^.;:]* in (?:about )?\d"
    r"|\bin about \d|\bfor another \d|\bdied now\b"
)


@pytest.fixture(autouse=True)
def every_summary_can_be_retold(monkeypatch):
    summaries, as_it_stands = set(), alerts.as_it_stands

    def noted(finding):
        assert all(each.words in finding.summary for each in finding.outlooks)
        from_now = {name for name in finding.evidence if name.endswith(FROM_NOW)}
        assert from_now <= set(finding.momentary) or finding.standing != "current"
        summaries.add(finding.lasting())
        return as_it_stands(finding)

    monkeypatch.setattr(alerts, "as_it_stands", noted)
    yield
    for summary in summaries:
        assert not COUNTDOWN.search(summary), f"it needs an `Outlook`: {summary}"
