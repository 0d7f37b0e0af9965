"""A failover from its first sign to the recovery, for the post-mortem."""

from collections.abc import Callable, Iterator, Sequence

from redismon.facts.events import Event, EventKind
from redismon.facts.failovers import Failover
from redismon.facts.unknown import known
from redismon.output.wording import describe_event
from redismon.report.failovers import LEEWAY, describe_outage, describe_promotion
from redismon.report.history import IncidentRecord, PastFinding
from redismon.report.units import format_bytes, format_seconds, plural

MOST_CHANGES = 5
_STOPS = (EventKind.WENT_DOWN, EventKind.STOPPED_ANSWERING)

TimeText = Callable[[float], str]


def steps_of(
    failover: Failover, records: Sequence[IncidentRecord], events: Sequence[Event], clock: TimeText
) -> Iterator[tuple[str, str]]:
    """A title and a text for each. The first record is the story's own; the others are related."""
    old, began = failover.old_master, failover.began_at
    pair = old, failover.new_master

    def when(time: float) -> str:
        since = records[0].unseen_since(time)
        return f"at {clock(time)}" if since is None else f"between {clock(since)} and {clock(time)}"

    changes = [
        f"At {clock(each.time)}, {describe_event(each)}."
        for each in events
        if each.kind is EventKind.SETTING_CHANGED and each.node in pair and each.time <= began
    ]
    yield "Changes before", " ".join(changes[-MOST_CHANGES:]) or "redismon saw no changed setting."
    findings = (each for record in records for each in record.findings)
    signs = [each for each in findings if each.node in pair and each.started_at < began - 2]
    if first := min(signs, key=lambda each: each.started_at, default=None):
        yield "First sign", f"At {clock(first.started_at)}, {title_of(first)} began."
    yield "Lag before", _lag_before(failover, records)
    yield "Old master", _fate(failover, events, when)
    yield "New master", f"{describe_promotion(failover)}, {when(failover.at)}."
    outage = describe_outage(failover.outage, records[0].is_retold)
    yield "Write outage", f"{outage}{_bounds(failover)}."
    if has_its_loss(records[0], failover):
        yield "Lost", _lost(failover)
    yield "Recovery", _recovery(failover, events, clock)


def _lost(failover: Failover) -> str:
    if failover.lost_writes:
        return f"At least {plural(failover.lost_writes, 'write')}."
    if failover.outage and not failover.outage.was_watched:
        return "Not known, because redismon was not watching."
    return "redismon saw no lost writes."


def has_its_loss(record: IncidentRecord, failover: Failover) -> bool:
    """If not, the failover lost writes, and they are told under another incident."""
    losses = (each.loss for each in record.losses if each.loss)
    return not failover.lost_writes or any(e.old_master == failover.old_master for e in losses)


def title_of(finding: PastFinding | IncidentRecord) -> str:
    if finding.replica:
        return f"{finding.rule} on the link {finding.node} -> {finding.replica}"
    return f"{finding.rule} on {finding.node}" if finding.node else finding.rule


def _lag_before(failover: Failover, records: Sequence[IncidentRecord]) -> str:
    link, began = (failover.old_master, failover.new_master), failover.began_at
    series = (e for record in records for e in record.series if (e.upstream, e.replica) == link)
    points = [
        point
        for each in series
        for point in each.points
        if began - 2 * LEEWAY <= point.time <= began and known(point.lag_seconds, point.lag_bytes)
    ]
    if (last := max(points, key=lambda point: point.time, default=None)) is None:
        return "Not known."
    lags = [
        *map(format_seconds, known(last.lag_seconds)),
        *map(format_bytes, known(last.lag_bytes)),
    ]
    if not (last.lag_seconds or last.lag_bytes):
        return f"{failover.new_master} was level with its master at the last polls."
    return f"{failover.new_master} was {lags[0]} behind its master at the last polls."


def _fate(failover: Failover, events: Sequence[Event], when: TimeText) -> str:
    # Until the failover, it may have been known by the name of an endpoint that led to it.
    moves = (
        e for e in events if e.kind is EventKind.ENDPOINT_MOVED and e.old == failover.old_master
    )
    names = {failover.old_master, *(each.node for each in moves)}
    own = [each for each in events if each.node in names and not each.replica]
    kinds = (*_STOPS, EventKind.CAME_BACK, EventKind.DEMOTED)
    until_then = (each for each in own if each.kind in kinds and each.time <= failover.at + 1)
    # What answers there in the poll of the failover may already be the new master.
    until_then = (
        e for e in until_then if e.kind is not EventKind.CAME_BACK or e.time < failover.at - 1
    )
    last = max(until_then, key=lambda each: each.time, default=None)
    is_old = (
        last is not None and last.kind is EventKind.DEMOTED and last.time < failover.at - LEEWAY
    )
    if last is None or is_old or last.kind is EventKind.CAME_BACK:
        unseen = f"redismon did not see {failover.old_master} go down."
        later = (e for e in own if e.kind in kinds and e.time > failover.at + 1)
        if (end := next(later, None)) and end.kind is EventKind.DEMOTED and not is_old:
            return f"{unseen} It became a replica only after the promotion, {when(end.time)}."
        return unseen
    return f"{when(last.time).capitalize()}, {describe_event(last)}."


def _bounds(failover: Failover) -> str:
    outage = failover.outage
    if outage is None or not (outage.is_over and outage.was_watched and outage.least):
        return ""
    return f" (the polls allow {format_seconds(outage.least)} to {format_seconds(outage.most)})"


def _recovery(failover: Failover, events: Sequence[Event], clock: TimeText) -> str:
    old, new = failover.old_master, failover.new_master
    later = [each for each in events if each.time >= failover.at - 1]
    for each in later:
        if (each.kind, each.node, each.replica) == (EventKind.CONNECTED, new, old):
            return f"From {clock(each.time)}, {old} was a working replica of {new}."
    for each in later:
        if each.kind in (EventKind.CAME_BACK, EventKind.DEMOTED) and each.node == old:
            return f"At {clock(each.time)}, {describe_event(each)}."
    return f"This record does not show {old} return as a replica."


def whereabouts(found: PastFinding, events: Sequence[Event], clock: TimeText) -> str:
    """Where lost writes may still be. Their summary names a running node that has them."""
    if found.loss is None or found.loss.is_recoverable:
        return ""
    old = found.loss.old_master
    for each in events:
        is_a_resync = each.kind is EventKind.FULL_SYNC_FINISHED and each.replica == old
        if is_a_resync and each.time >= found.started_at - LEEWAY:
            return (
                f"A full sync replaced the data of {old} at {clock(each.time)}. Only a backup, or "
                "a copy of its files from before that time, can have these writes."
            )
    return (
        f"redismon knows of no running node with these writes. A backup, or an RDB or AOF file of "
        f"{old} that has not been rewritten since, may have some of them."
    )
