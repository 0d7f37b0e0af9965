"""What a finding says while its rule no longer sees the problem. Every output shows these words."""

import re
import time

from msgspec.structs import replace

from redismon.report.past_tense import own_words
from redismon.report.result import Finding

_SENTENCE_END = re.compile(r"(?<=\.) (?=\S)")
_CLAUSE_END = re.compile(r"[.;:] |, and ")
_WHAT_WOULD_FOLLOW = re.compile(r"\b(?:will|would)\b")
_PERIOD = re.compile(r"(?<!times )\b(?:in|in about|for another) [\d.,]+ (?:m?s|min|h|d|days?)\b")
_LOOKS_BACK = re.compile(r"\b(?:has|have)(?: not)? (?:\w+ed|begun)\b")


def is_forecast(text: str) -> bool:
    """A countdown, or what would happen next. It is true only for the moment when it was made."""
    return any(
        _WHAT_WOULD_FOLLOW.search(each) or (_PERIOD.search(each) and not _LOOKS_BACK.search(each))
        for each in _CLAUSE_END.split(own_words(text))
    )


def without_forecasts(summary: str) -> str:
    sentences = map(_without_a_last_forecast, _SENTENCE_END.split(summary))
    return " ".join(each for each in sentences if not is_forecast(each))


def _without_a_last_forecast(sentence: str) -> str:
    fact, _, last_clause = sentence.rpartition(", and ")
    return f"{fact}." if fact and is_forecast(last_clause) else sentence


def as_it_stands(finding: Finding) -> Finding:
    """Without the figures, which are frozen. Texts in the evidence, such as the cause, stay."""
    if finding.standing == "current":
        return finding
    where = " -> ".join(filter(None, (finding.node, finding.replica)))
    seen = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(finding.seen_at))
    last_seen = f"{finding.rule} on {where} was last seen at {seen} UTC"
    if finding.standing == "held":
        summary = f"Ended: {last_seen}. The alert is only held, in case the fault returns."
    else:
        summary = f"Not confirmed: {last_seen}, and cannot be checked now."
        if said := without_forecasts(finding.summary):
            summary += f" The report at that time was: {said}"
    texts = {k: v for k, v in finding.evidence.items() if not isinstance(v, int | float)}
    return replace(finding, summary=summary, evidence=texts)
