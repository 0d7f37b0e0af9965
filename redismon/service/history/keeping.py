"""What is kept of an incident, and how much of it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from msgspec.structs import replace

from redismon.facts.events import Event
from redismon.facts.text import printable
from redismon.facts.unknown import known
from redismon.report.history import (
    Advice,
    Gap,
    IncidentEnding,
    IncidentRecord,
    LinkSeries,
    PastFinding,
    Peak,
)
from redismon.report.result import Finding
from redismon.report.units import format_seconds
from redismon.rules.registry import RULES
from redismon.service.history.series import Track

MOST_FINDINGS = 100
MOST_EVENTS = 300
MOST_ADVICE = 10
MOST_LINKS = 6
MOST_GAPS = 50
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
    evidence = dict(finding.lasting_evidence())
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
        summary=text(finding.lasting()),
        evidence=evidence,
        started_at=min(finding.started_at, finding.span[0]) if finding.span else finding.started_at,
        last_sign_at=finding.span and finding.span[1],
        is_stand_in=finding.standing != "current",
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


def merged(old: PastFinding | None, new: PastFinding, is_typical: bool = False) -> PastFinding:
    """One finding from two accounts. The later `is_typical` if it held for most of the time."""
    if old is None:
        return new
    return replace(
        _better_account(old, new, is_typical),
        severity=max(old.severity, new.severity, key=lambda each: each.rank),
        started_at=min(old.started_at, new.started_at),
        ended_at=new.ended_at,
        last_sign_at=old.last_sign_at if new.is_stand_in else new.last_sign_at,
        caused_by=old.caused_by or new.caused_by,
    )


def _better_account(old: PastFinding, new: PastFinding, is_typical: bool) -> PastFinding:
    if new.is_stand_in:
        return old
    if old.is_stand_in or supersedes(new, old):
        return new
    # A dead master is only a warning once it is replaced, but it is still as dead.
    if new.severity.rank < old.severity.rank and not stops_a_node(new):
        return old
    if old.size or new.size:
        return new if new.size > old.size else old
    is_alike = say_the_same(old.summary, new.summary)
    explains_more = len(_why(new)) > len(_why(old))
    if is_typical or gist([old.summary]) == gist([new.summary]) or (is_alike and explains_more):
        return _with_the_longer_explanation(old, new)
    # Other words, near its end, describe the recovery and not the fault.
    return _with_durations(old, _durations(new)) if is_alike else old


def say_the_same(one: str, other: str) -> bool:
    """Whether two summaries begin alike, apart from their figures and addresses."""
    ours, theirs = ({*filter(str.isalpha, each.lower().split(" ", 8)[:8])} for each in (one, other))
    return 2 * len(ours & theirs) >= min(len(ours), len(theirs))


def _why(finding: PastFinding) -> str:
    return finding.summary.partition(". ")[2]


def _with_the_longer_explanation(old: PastFinding, new: PastFinding) -> PastFinding:
    """A cause is often gone just before its effect."""
    if len(gist([_why(new)])[0]) >= len(gist([_why(old)])[0]):
        return new
    texts = {name: value for name, value in old.evidence.items() if isinstance(value, str)}
    summary = f"{new.summary.partition('. ')[0].removesuffix('.')}. {_why(old)}"
    return replace(new, summary=summary, evidence={**new.evidence, **texts})


def prolonged(finding: PastFinding, seconds: float) -> PastFinding:
    longer = {name: then + seconds for name, then in _durations(finding).items()}
    return _with_durations(finding, longer)


def _durations(finding: PastFinding) -> dict[str, float]:
    names = RULES[finding.rule].durations if finding.rule in RULES else ()
    figures = {name: finding.evidence.get(name) for name in names}
    return {name: figure for name, figure in figures.items() if isinstance(figure, int | float)}


def _with_durations(finding: PastFinding, durations: Mapping[str, float]) -> PastFinding:
    summary, evidence = finding.summary, dict(finding.evidence)
    for name, then in _durations(finding).items():
        evidence[name] = now = durations.get(name, then)
        summary = summary.replace(f" {format_seconds(then)}", f" {format_seconds(now)}", 1)
    return replace(finding, summary=summary, evidence=evidence)


def stops_a_node(finding: Finding | PastFinding) -> bool:
    return finding.rule in RULES and RULES[finding.rule].stops_a_node


def over(finding: PastFinding, time: float) -> PastFinding:
    """`time` is when its rule no longer saw it. Some rules wait long after its last sign."""
    ended_at = min(known(finding.ended_at or time, finding.last_sign_at))
    return replace(finding, ended_at=max(ended_at, finding.started_at))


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
    findings = tuple(over(each, time) for each in record.findings)
    return replace(
        record, ended_at=time, ending=ending, present=None, findings=findings, is_retold=True
    )


def higher_peak(earlier: Peak, later: Peak) -> Peak:
    """Of two that are as bad, new words about lost writes win: they may be a correction."""
    _, lost_writes, _ = later.weight
    is_correction = later.weight == earlier.weight and later.summary != earlier.summary
    if later.weight == earlier.weight and later.quotes and not earlier.quotes:
        return later  # an earlier release stored the other, so its figures cannot be updated
    return later if later.weight > earlier.weight or (lost_writes and is_correction) else earlier


def joined(earlier: IncidentRecord | None, later: IncidentRecord) -> IncidentRecord:
    """One record of an incident that went on through a restart of the daemon."""
    if earlier is None:
        return later
    findings = _joined_findings(earlier.findings, later.findings, earlier.seen_at)
    failovers = {each.id: each for each in (*earlier.failovers, *later.failovers)}
    # The later run dates its absence from the saved state, which can be older than the record.
    since_then = (each for each in later.gaps if each.end > later.opened_at)
    away = [Gap(earlier.seen_at, later.opened_at)] * (later.opened_at > earlier.seen_at)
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
        losses=tuple(
            _joined_findings(earlier.losses, later.losses, earlier.seen_at)[:MOST_FINDINGS]
        ),
        advice=tuple(both_ends(list(said.values()), MOST_ADVICE)),
        events=tuple(both_ends(events, MOST_EVENTS)),
        series=tuple(LinkSeries(*key, t.points()) for key, t in tracks.items())[:MOST_LINKS],
        failovers=tuple(failovers.values())[-MOST_FINDINGS:],
        gaps=apart([*earlier.gaps, *away, *since_then]),
        is_shortened=earlier.is_shortened or later.is_shortened or is_over,
    )


def _joined_findings(
    earlier: Iterable[PastFinding], later: Iterable[PastFinding], stopped_at: float
) -> list[PastFinding]:
    old = {each.id: each for each in earlier}
    by_id = {name: over(each, stopped_at) for name, each in old.items()}
    for finding in later:
        before = old.get(finding.id)
        whole = merged(before, finding)
        # One that was already held, and has not been seen since, ended before the restart.
        had_ended_at = before.ended_at if before and finding.is_stand_in else None
        ended_at = whole.ended_at and (had_ended_at or whole.ended_at)
        by_id[finding.id] = over(replace(whole, ended_at=None), ended_at) if ended_at else whole
    return list(by_id.values())


def apart(gaps: Iterable[Gap]) -> tuple[Gap, ...]:
    """In order and without overlaps. Of too many, the longest stay."""
    found: list[Gap] = []
    for gap in sorted(gaps, key=lambda each: each.start):
        start = max(gap.start, found[-1].end) if found else gap.start
        if gap.end > start:
            found.append(replace(gap, start=start))
    longest = set(sorted(found, key=lambda each: each.start - each.end)[:MOST_GAPS])
    return tuple(each for each in found if each in longest)
