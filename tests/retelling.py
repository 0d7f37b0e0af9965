"""Holds the past tense and the marking of countdowns against the summaries that rules produce."""

import re
from functools import cache

import pytest

from redismon.engine import alerts
from redismon.report.past_tense import in_the_past, own_words

# A new word that ends in s belongs here, or among the verbs of report/past_tense.py.
NO_VERBS = """
address applications as buffers channels clients commands connections copies counters days
deletes dns elements failures fields its keys logins loss masters maxclients ms others
nodes passwords previous progress records replicas replies requests s scripts servers slots
statistics syncs this times tls votes was writes
"""
PRESENT = {"am", "is", "are", "does", "can", "cannot", "will", "may", "now", "ago"}
PLURAL_SUBJECTS = "[Tt]hey|[Cc]lients|Sentinels|[Ss]aves|[Ss]ervers|[Cc]ommands|[Aa]pplications"
MAY_FOLLOW_A_PLURAL = """
again by could did for from had in kept of sent that took until were with would
"""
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
        assert_can_be_retold(re.sub(r"\d+", "1", summary))


@cache
def assert_can_be_retold(summary):
    past = own_words(in_the_past(summary))
    words = set(re.findall(r"(?<= )[a-z]+(?=[,.:;)]*(?: |$))", past))
    present = {word for word in words if word.endswith("s")} - set(NO_VERBS.split()) | (
        words & PRESENT
    )
    after_plurals = re.findall(rf"\b(?:{PLURAL_SUBJECTS}) ([a-z]+)\b", past)
    irregular = {word for word in after_plurals if not word.endswith("ed")}
    present |= irregular - set(MAY_FOLLOW_A_PLURAL.split())
    assert not present, f"{present} may be in the present tense: {in_the_past(summary)}"
    assert not COUNTDOWN.search(own_words(summary)), f"it needs an `Outlook`: {summary}"
