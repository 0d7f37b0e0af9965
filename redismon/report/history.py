"""What the history says about incidents, open or ended. Times are Unix times.

The history's file holds these records by field name. A field may be added, with a default; to
rename one or change its meaning takes a new version of that file.
"""

from typing import Literal, NamedTuple

from msgspec import Struct

from redismon.facts.events import Event
from redismon.report.result import Evidence, LostWrites, Severity

RECENT_INCIDENTS = 100

# "unwatched": the daemon stopped, and the next one did not know of the incident.
IncidentEnding = Literal["resolved", "maintenance", "removed", "unwatched"]


class IncidentSummary(Struct, frozen=True, gc=False):
    id: str
    deployment: str
    rule: str
    severity: Severity  # the worst that it reached
    summary: str
    started_at: float
    ended_at: float | None = None
    nodes: tuple[str, ...] = ()  # those that it was about; not in the rows of the file's index

    @property
    def place(self) -> tuple[float, str]:
        """Lists are in falling order of this."""
        return self.started_at, self.id


class PastFinding(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """As it stood when it reached its worst."""

    id: str
    rule: str
    severity: Severity
    node: str | None
    replica: str | None
    summary: str
    evidence: Evidence
    started_at: float
    ended_at: float | None = None
    caused_by: str | None = None
    incident: str | None = None
    size: float = 0.0
    loss: LostWrites | None = None


class Advice(Struct, frozen=True):
    """What the incident's page said at one moment."""

    time: float
    summary: str
    lines: tuple[str, ...]


class LinkPoint(Struct, frozen=True, gc=False, array_like=True):
    """The worst values since `time`, up to the next point. None is unknown."""

    time: float
    lag_seconds: float | None = None
    lag_bytes: float | None = None
    buffer_bytes: float | None = None


class LinkSeries(Struct, frozen=True):
    upstream: str
    replica: str
    points: tuple[LinkPoint, ...]


class Peak(Struct, frozen=True):
    """The incident at its worst. Later, its summary would name only what was left of it."""

    weight: tuple[int, float, int]  # severity, lost writes, findings
    summary: str
    cause: str
    lead: str | None = None  # the id of the finding behind it


class IncidentRecord(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    deployment: str
    rule: str
    node: str | None
    replica: str | None
    severity: Severity
    peak: Peak
    started_at: float
    opened_at: float
    seen_at: float  # when a daemon last looked at it
    critical_at: float | None = None
    ended_at: float | None = None
    ending: IncidentEnding | None = None
    present: Advice | None = None  # while it is open
    findings: tuple[PastFinding, ...] = ()
    losses: tuple[PastFinding, ...] = ()  # also those that paged for themselves
    advice: tuple[Advice, ...] = ()
    events: tuple[Event, ...] = ()
    series: tuple[LinkSeries, ...] = ()
    is_shortened: bool = False  # it had more findings, events or advice than are kept

    def summary(self, peak: Peak | None = None) -> IncidentSummary:
        what = self.id, self.deployment, self.rule, self.severity, (peak or self.peak).summary
        named = [self.node, self.replica]
        for each in self.findings:
            named += [each.node, each.replica, each.loss.old_master if each.loss else None]
        nodes = tuple(dict.fromkeys(filter(None, named)))
        return IncidentSummary(*what, self.started_at, self.ended_at, nodes)


class PastEvent(NamedTuple):
    number: int  # rises with each event that is stored
    deployment: str
    event: Event


class Query(NamedTuple):
    limit: int
    since: float | None = None  # an incident counts if it was open at any time since
    deployment: str | None = None
    after: tuple[float, str] | None = None  # the place of the last one on the page before
    with_nodes: bool = False  # of each incident, for which its whole record is read

    def matches(self, incident: IncidentSummary) -> bool:
        ended_at = incident.ended_at
        return (
            (self.since is None or ended_at is None or ended_at >= self.since)
            and self.deployment in (None, incident.deployment)
            and (self.after is None or incident.place < self.after)
        )


class HistoryUnavailable(Exception):
    """Its text says why the stored history cannot be read now."""
