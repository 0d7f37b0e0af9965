"""Builds an incident's story, for the JSON route, the page and `redismon history` alike."""

from collections.abc import Iterator, Sequence

from redismon.facts.events import Event, EventKind, in_causal_order
from redismon.facts.failovers import Failover
from redismon.output.failover_story import TimeText, has_its_loss, steps_of, title_of, whereabouts
from redismon.output.json_report import timestamp
from redismon.output.post_mortem_types import (
    IncidentStory,
    ListedIncident,
    RelatedIncident,
    StoryAdvice,
    StoryFailover,
    StoryFinding,
    StoryGap,
    StoryLink,
    StoryMoment,
    StoryStep,
    readable,
)
from redismon.output.wording import describe_event
from redismon.report.failovers import describe_outage, describe_promotion
from redismon.report.history import (
    Advice,
    Gap,
    IncidentRecord,
    IncidentSummary,
    LinkPoint,
    LinkSeries,
    PastFinding,
    as_said_then,
)
from redismon.report.units import format_seconds

_GAPS = {
    "stopped": "redismon was stopped or paused, and has no record of the next {}.",
    "unreadable": "redismon could not check the fault for the next {}.",
}
_ENDINGS = {
    "resolved": "The incident was resolved.",
    "maintenance": "The incident was closed, because a maintenance window covers it.",
    "removed": "The incident was closed, because its deployment is no longer monitored.",
    "unwatched": "redismon stopped while the incident was open. Its real end is not known.",
}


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


def story_of(record: IncidentRecord, related: Sequence[IncidentRecord] = ()) -> IncidentStory:
    """Of a failover, it also tells what the related incidents saw."""
    others = related if record.failovers else ()
    events = _events(record, others)

    def clock(time: float) -> str:
        return readable(timestamp(time)).removeprefix(timestamp(record.started_at)[:10] + " ")

    # Times are shown in whole seconds. Within one, the order is that of cause and effect.
    moments = sorted(_moments(record, others, events, clock), key=lambda moment: int(moment[0]))
    return IncidentStory(
        id=record.id,
        deployment=record.deployment,
        rule=record.rule,
        severity=record.severity.value,
        summary=record.summary().summary,
        started_at=timestamp(record.started_at),
        ended_at=_timestamp(record.ended_at),
        node=record.node,
        replica=record.replica,
        seconds=round(record.watched_seconds, 1),
        ending=record.ending,
        cause=record.told_of_its_peak(record.peak.cause),
        present=_advice(record.present) if record.present else None,
        losses=[_finding(e, record, whereabouts(e, events, clock)) for e in record.losses],
        timeline=[StoryMoment(timestamp(time), kind, text) for time, kind, text in moments],
        findings=[_finding(each, record) for each in record.findings],
        advice=list(map(_advice, record.advice)),
        links=[_link(each, record.gaps) for each in record.series],
        shortened=record.is_shortened,
        fault_started_at=timestamp(record.fault_began_at),
        fault_ended_at=None if record.ended_at is None else timestamp(record.fault_ended_at),
        unwatched_seconds=round(record.unwatched_seconds, 1),
        gaps=[StoryGap(timestamp(e.start), timestamp(e.end), e.reason) for e in record.gaps],
        failovers=[_failover(each, [record, *others], events, clock) for each in record.failovers],
        related=[
            RelatedIncident(e.id, e.rule, e.severity.value, title_of(e), timestamp(e.started_at))
            for e in related
        ],
    )


def _events(record: IncidentRecord, others: Sequence[IncidentRecord]) -> list[Event]:
    masters = {node for each in record.failovers for node in (each.old_master, each.new_master)}
    own = set(record.events)
    theirs = (e for other in others for e in other.events if e not in own and e.node in masters)
    return in_causal_order([*record.events, *dict.fromkeys(theirs)])


def _moments(
    record: IncidentRecord,
    others: Sequence[IncidentRecord],
    events: Sequence[Event],
    clock: TimeText,
) -> Iterator[tuple[float, str, str]]:
    """Those of one second come in the order in which they led to each other."""
    for gap in record.gaps:
        is_within_a_second = int(gap.start) == int(gap.end)
        yield from [_start_of(gap)] * is_within_a_second
        yield gap.end, "gap_ended", "redismon was watching again."
    for time, kind, text in _happenings(record, events):
        since = record.unseen_since(time)
        yield time, kind, text if since is None else f"{text} (at some time since {clock(since)})"
    findings = {each.id: each for other in others for each in other.findings if not each.loss}
    findings |= {each.id: each for each in (*record.losses, *record.findings)}
    for each in sorted(findings.values(), key=lambda each: each.started_at):
        began = "was found" if each.loss else "began"
        yield each.started_at, "finding_started", f"{title_of(each)} {began}"
    escalated_at = record.critical_at if record.critical_at != record.opened_at else None
    severity = "a warning" if escalated_at or record.critical_at is None else "critical"
    yield record.opened_at, "incident_opened", f"The incident was opened as {severity}."
    if escalated_at:
        yield escalated_at, "incident_escalated", "The incident became critical."
    cut_short_at = {each.ended_at for each in (record, *others) if each.ending != "resolved"}
    for each in findings.values():
        if each.ended_at is not None and each.ended_at not in cut_short_at and not each.loss:
            yield each.ended_at, "finding_ended", f"{title_of(each)} ended"
    if record.ended_at is not None and record.ending is not None:
        yield record.ended_at, "incident_ended", _ENDINGS[record.ending]
    yield from (_start_of(gap) for gap in record.gaps if int(gap.start) != int(gap.end))


def _start_of(gap: Gap) -> tuple[float, str, str]:
    return gap.start, "gap_started", _GAPS[gap.reason].format(format_seconds(gap.end - gap.start))


def _happenings(
    record: IncidentRecord, events: Sequence[Event]
) -> Iterator[tuple[float, str, str]]:
    """The events. A failover says who promoted the new master, and when writes went on."""
    untold = list(record.failovers)
    for event in events:
        text = describe_event(event)
        if event.kind is EventKind.PROMOTED:
            same = (e for e in untold if e.new_master == event.node and abs(e.at - event.time) < 2)
            if failover := next(same, None):
                untold.remove(failover)
                text = f"{text}. {describe_promotion(failover)}."
        yield event.time, event.kind.value, text
    for failover in untold:
        yield failover.at, EventKind.PROMOTED.value, describe_promotion(failover)
    for failover in record.failovers:
        if (outage := failover.outage) and outage.is_over and outage.least and outage.seconds:
            resumed_at = max(failover.at, outage.began_at + outage.seconds)
            yield resumed_at, "outage_ended", f"The outage ended. {describe_outage(outage)}."


def _failover(
    failover: Failover, records: Sequence[IncidentRecord], events: Sequence[Event], clock: TimeText
) -> StoryFailover:
    outage = failover.outage
    return StoryFailover(
        at=timestamp(failover.at),
        old_master=failover.old_master,
        new_master=failover.new_master,
        promoted_by=failover.promoted_by,
        write_outage_seconds=failover.write_outage_seconds,
        write_outage_bounds=(outage.least, outage.most) if outage else None,
        lost_writes=failover.lost_writes if has_its_loss(records[0], failover) else None,
        steps=[StoryStep(*step) for step in steps_of(failover, records, events, clock)],
    )


def _finding(finding: PastFinding, record: IncidentRecord, where: str = "") -> StoryFinding:
    has_ended = finding.ended_at is not None and record.ended_at is None and not finding.loss
    return StoryFinding(
        id=finding.id,
        rule=finding.rule,
        severity=finding.severity.value,
        node=finding.node,
        replica=finding.replica,
        summary=as_said_then(finding.summary) if has_ended else record.told(finding.summary),
        evidence=finding.evidence,
        started_at=timestamp(finding.started_at),
        ended_at=_timestamp(finding.ended_at),
        caused_by=finding.caused_by,
        incident=finding.incident,
        whereabouts=where,
    )


def _advice(advice: Advice) -> StoryAdvice:
    return StoryAdvice(timestamp(advice.time), advice.summary, advice.lines)


def _link(series: LinkSeries, gaps: Sequence[Gap]) -> StoryLink:
    """A point holds until the next one, so each stop of redismon gets a point without figures."""
    stops = [gap for gap in gaps if gap.reason == "stopped"]
    # The times of the points are rounded.
    points = [
        p for p in series.points if not any(e.start + 0.1 < p.time < e.end - 0.1 for e in stops)
    ]
    points += [
        LinkPoint(round(e.start + 0.2, 1))
        for e in stops
        if points and e.start > points[0].time - 0.1
    ]
    points.sort(key=lambda point: point.time)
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
