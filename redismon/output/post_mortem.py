"""An incident's story, for the JSON route, the page and `redismon history` alike."""

from collections.abc import Iterator

from msgspec import Struct

from redismon.facts.unknown import known
from redismon.output.json_report import timestamp
from redismon.output.wording import describe_event
from redismon.report.history import (
    Advice,
    IncidentRecord,
    IncidentSummary,
    LinkSeries,
    PastFinding,
)
from redismon.report.result import Evidence
from redismon.report.units import format_bytes, format_seconds

NOTHING_LOST = "redismon saw no lost writes while this incident was open."
OLD_ADVICE = "The incident has ended, so this advice may be out of date. Check before you use it."
SHORTENED = (
    "This incident had more findings, events or advice than redismon stores. Some are left out."
)
_ENDINGS = {
    "resolved": "The incident was resolved.",
    "maintenance": "The incident was closed, because a maintenance window covers it.",
    "removed": "The incident was closed, because its deployment is no longer monitored.",
    "unwatched": "redismon stopped while the incident was open. Its real end is not known.",
}


class ListedIncident(Struct, frozen=True, kw_only=True):
    id: str
    deployment: str
    rule: str
    severity: str
    summary: str
    started_at: str
    ended_at: str | None


class StoryMoment(Struct, frozen=True):
    time: str
    kind: str  # an event's, or one of those in `_moments`
    summary: str


class StoryFinding(Struct, frozen=True):
    id: str
    rule: str
    severity: str
    node: str | None
    replica: str | None
    summary: str
    evidence: Evidence
    started_at: str
    ended_at: str | None
    caused_by: str | None
    incident: str | None


class StoryAdvice(Struct, frozen=True):
    time: str
    summary: str
    advice: tuple[str, ...]


class StoryLink(Struct, frozen=True):
    upstream: str
    replica: str
    times: list[float]  # Unix time
    lag_seconds: list[float | None]
    lag_bytes: list[float | None]
    buffer_bytes: list[float | None]

    def peaks(self) -> tuple[str, str]:
        """Of lag and of the buffer, in words."""
        seconds, behind, held = (
            max(known(*values), default=None)
            for values in (self.lag_seconds, self.lag_bytes, self.buffer_bytes)
        )
        lag = [*map(format_bytes, known(behind)), *map(format_seconds, known(seconds))]
        return ", ".join(lag) or "unknown", "unknown" if held is None else format_bytes(held)


class IncidentStory(ListedIncident, frozen=True, kw_only=True):
    node: str | None
    replica: str | None
    seconds: float
    ending: str | None
    cause: str
    present: StoryAdvice | None
    losses: list[StoryFinding]
    timeline: list[StoryMoment]
    findings: list[StoryFinding]
    advice: list[StoryAdvice]
    links: list[StoryLink]
    shortened: bool

    def period(self) -> str:
        began, lasted = readable(self.started_at), format_seconds(self.seconds)
        if self.ended_at is None:
            return f"Open since {began} UTC, for {lasted}"
        return f"From {began} to {self.clock(self.ended_at)} UTC ({lasted})"

    def clock(self, time: str) -> str:
        """With the date, unless it is the day on which the incident began."""
        return readable(time).removeprefix(self.started_at[:10] + " ")


def readable(time: str) -> str:
    return time.replace("T", " ").removesuffix("Z")


def listed(incident: IncidentSummary) -> ListedIncident:
    return ListedIncident(
        id=incident.id,
        deployment=incident.deployment,
        rule=incident.rule,
        severity=incident.severity.value,
        summary=incident.summary,
        started_at=timestamp(incident.started_at),
        ended_at=_timestamp(incident.ended_at),
    )


def story_of(record: IncidentRecord) -> IncidentStory:
    moments = sorted(_moments(record), key=lambda moment: moment[0])
    return IncidentStory(
        id=record.id,
        deployment=record.deployment,
        rule=record.rule,
        severity=record.severity.value,
        summary=record.peak.summary,
        started_at=timestamp(record.started_at),
        ended_at=_timestamp(record.ended_at),
        node=record.node,
        replica=record.replica,
        seconds=round(max((record.ended_at or record.seen_at) - record.started_at, 0), 1),
        ending=record.ending,
        cause=record.peak.cause,
        present=_advice(record.present) if record.present else None,
        losses=list(map(_finding, record.losses)),
        timeline=[StoryMoment(timestamp(time), kind, text) for time, kind, text in moments],
        findings=list(map(_finding, record.findings)),
        advice=list(map(_advice, record.advice)),
        links=list(map(_link, record.series)),
        shortened=record.is_shortened,
    )


def _moments(record: IncidentRecord) -> Iterator[tuple[float, str, str]]:
    """Those of one instant come in the order in which they led to each other."""
    for event in record.events:
        yield event.time, event.kind.value, describe_event(event)
    for finding in {each.id: each for each in (*record.losses, *record.findings)}.values():
        yield finding.started_at, "finding_started", f"{_title(finding)} began"
    escalated_at = record.critical_at if record.critical_at != record.opened_at else None
    severity = "a warning" if escalated_at or record.critical_at is None else "critical"
    yield record.opened_at, "incident_opened", f"The incident was opened as {severity}."
    if escalated_at:
        yield escalated_at, "incident_escalated", "The incident became critical."
    for finding in record.findings:
        is_cut_short = finding.ended_at == record.ended_at and record.ending != "resolved"
        if finding.ended_at is not None and not is_cut_short:
            yield finding.ended_at, "finding_ended", f"{_title(finding)} ended"
    if record.ended_at is not None and record.ending is not None:
        yield record.ended_at, "incident_ended", _ENDINGS[record.ending]


def subject(finding: PastFinding | StoryFinding) -> str:
    return " -> ".join(filter(None, (finding.node, finding.replica)))


def _title(finding: PastFinding) -> str:
    return f"{finding.rule} on {subject(finding)}" if finding.node else finding.rule


def _finding(finding: PastFinding) -> StoryFinding:
    return StoryFinding(
        id=finding.id,
        rule=finding.rule,
        severity=finding.severity.value,
        node=finding.node,
        replica=finding.replica,
        summary=finding.summary,
        evidence=finding.evidence,
        started_at=timestamp(finding.started_at),
        ended_at=_timestamp(finding.ended_at),
        caused_by=finding.caused_by,
        incident=finding.incident,
    )


def _advice(advice: Advice) -> StoryAdvice:
    return StoryAdvice(timestamp(advice.time), advice.summary, advice.lines)


def _link(series: LinkSeries) -> StoryLink:
    points = series.points
    return StoryLink(
        series.upstream,
        series.replica,
        [point.time for point in points],
        [point.lag_seconds for point in points],
        [point.lag_bytes for point in points],
        [point.buffer_bytes for point in points],
    )


def _timestamp(time: float | None) -> str | None:
    return None if time is None else timestamp(time)
