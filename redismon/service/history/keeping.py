"""What is kept of an incident, and how much of it."""

import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from redismon.facts.events import Event
from redismon.facts.text import printable
from redismon.facts.unknown import known
from redismon.report.history import (
    Advice,
    IncidentEnding,
    IncidentRecord,
    LinkSeries,
    PastFinding,
    Peak,
)
from redismon.report.result import Finding
from redismon.service.history.series import Track

MOST_FINDINGS = 100
MOST_EVENTS = 300
MOST_ADVICE = 10
MOST_LINKS = 6
LONGEST_TEXT = 4000
LONGEST_LIST = 40
_QUANTITY = re.compile(r"\d[\d.,]*(?: ?(?:[KMGT]?B|Mbit|m?s|min|h|days)\b)?")

T = TypeVar("T")


def text(words: str) -> str:
    """SQLite and JSON refuse the lone surrogates that stand for a server's stray bytes."""
    return printable(words, LONGEST_TEXT)


def optional_text(words: str | None) -> str | None:
    return words and text(words)


def storable(event: Event) -> Event:
    replica, during = optional_text(event.replica), optional_text(event.during)
    return replace(event, node=text(event.node), replica=replica, during=during)


def past_finding(finding: Finding) -> PastFinding:
    evidence = dict(finding.evidence)
    for name, value in evidence.items():
        if isinstance(value, str):
            evidence[name] = text(value)
        elif isinstance(value, list):
            more = [f"and {len(value) - LONGEST_LIST:,} more"] * (len(value) > LONGEST_LIST)
            evidence[name] = [*map(text, value[:LONGEST_LIST]), *more]
    loss = finding.loss
    return PastFinding(
        id=finding.id,
        rule=finding.rule,
        severity=finding.severity,
        node=optional_text(finding.node),
        replica=optional_text(finding.replica),
        summary=text(finding.summary),
        evidence=evidence,
        started_at=finding.started_at,
        caused_by=finding.caused_by,
        incident=finding.incident,
        size=finding.size,
        loss=loss and replace(loss, old_master=text(loss.old_master)),
    )


def badness(finding: Finding | PastFinding) -> tuple[int, float]:
    return finding.severity.rank, finding.size if finding.loss else 0


def supersedes(new: Finding | PastFinding, old: PastFinding) -> bool:
    """The worst state of a finding is kept, but not a claim that lost writes can be saved."""
    has_turned = _is_recoverable(new) != _is_recoverable(old)
    return badness(new) > badness(old) or (has_turned and badness(new) == badness(old))


def _is_recoverable(finding: Finding | PastFinding) -> bool:
    return finding.loss is not None and finding.loss.is_recoverable


def gist(lines: Iterable[str]) -> tuple[str, ...]:
    """The figures in advice move with every poll, and that does not make it new advice."""
    return tuple(_QUANTITY.sub("", line) for line in lines)


def both_ends(items: Sequence[T], most: int) -> list[T]:
    """How it began and how it ended matter more than the middle."""
    return list(items) if len(items) <= most else [*items[: most // 2], *items[-(most // 2) :]]


def ended(record: IncidentRecord, time: float, ending: IncidentEnding) -> IncidentRecord:
    time = max(time, record.started_at)
    findings = tuple(replace(each, ended_at=each.ended_at or time) for each in record.findings)
    return replace(record, ended_at=time, ending=ending, present=None, findings=findings)


def higher_peak(earlier: Peak, later: Peak) -> Peak:
    """Of two that are as bad, new words about lost writes win: they may be a correction."""
    _, lost_writes, _ = later.weight
    is_correction = later.weight == earlier.weight and later.summary != earlier.summary
    return later if later.weight > earlier.weight or (lost_writes and is_correction) else earlier


def joined(earlier: IncidentRecord | None, later: IncidentRecord) -> IncidentRecord:
    """One record of an incident that went on through a restart of the daemon."""
    if earlier is None:
        return later
    gone = (replace(each, ended_at=each.ended_at or earlier.seen_at) for each in earlier.findings)
    findings = _joined_findings(gone, later.findings)
    events = sorted(dict.fromkeys((*earlier.events, *later.events)), key=lambda each: each.time)
    said: dict[tuple[str, ...], Advice] = {}
    for advice in (*earlier.advice, *later.advice):
        said.setdefault(gist(advice.lines), advice)
    tracks: dict[tuple[str, str], Track] = {}
    for series in (*earlier.series, *later.series):
        track = tracks.setdefault((series.upstream, series.replica), Track())
        for point in series.points:
            track.add(point)
    is_over = len(findings) > MOST_FINDINGS or len(events) > MOST_EVENTS or len(said) > MOST_ADVICE
    return replace(
        later,
        peak=higher_peak(earlier.peak, later.peak),
        opened_at=earlier.opened_at,
        critical_at=min(known(earlier.critical_at, later.critical_at), default=None),
        findings=tuple(findings[:MOST_FINDINGS]),
        losses=tuple(_joined_findings(earlier.losses, later.losses)[:MOST_FINDINGS]),
        advice=tuple(both_ends(list(said.values()), MOST_ADVICE)),
        events=tuple(both_ends(events, MOST_EVENTS)),
        series=tuple(LinkSeries(*key, t.points()) for key, t in tracks.items())[:MOST_LINKS],
        is_shortened=earlier.is_shortened or later.is_shortened or is_over,
    )


def _joined_findings(
    earlier: Iterable[PastFinding], later: Iterable[PastFinding]
) -> list[PastFinding]:
    by_id = {each.id: each for each in earlier}
    for finding in later:
        old = by_id.get(finding.id, finding)
        worst = finding if supersedes(finding, old) else old
        by_id[finding.id] = replace(worst, ended_at=finding.ended_at)
    return list(by_id.values())
