"""Whether two incidents are parts of one failure."""

from redismon.report.history import IncidentRecord, Query
from redismon.service.history.draft import LEAD_IN

MOST_COMPARED = 40


def around(record: IncidentRecord) -> Query:
    """For the incidents that were open at about the same time."""
    began = min([record.started_at, *(each.began_at for each in record.failovers)])
    # Of an incident that stays open for days, the start and its failovers are what matters.
    until = max([record.opened_at, *(each.at for each in record.failovers)])
    until = max([until, *(each.started_at for each in record.losses)])
    return Query(MOST_COMPARED, began - LEAD_IN, record.deployment, (until + 5 * LEAD_IN, ""))


def are_related(one: IncidentRecord, other: IncidentRecord) -> bool:
    """They share a failover or a finding, or a finding of one is the cause of one of the other."""
    return one.id != other.id and not _ties(one).isdisjoint(_ties(other))


def _ties(record: IncidentRecord) -> set[str]:
    findings = (*record.findings, *record.losses)
    causes = (each.caused_by for each in findings if each.caused_by)
    return {*(each.id for each in findings), *causes, *(each.id for each in record.failovers)}
