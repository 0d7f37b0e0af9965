"""What the history says about incidents, open or ended. Times are Unix times.

The history's file holds these records by field name. A field may be added, with a default; to
rename one or change its meaning takes a new version of that file.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from redismon.facts.events import Event
from redismon.facts.failovers import Failover
from redismon.report.failovers import describe_failovers
from redismon.report.result import Evidence, LostWrites, Severity
from redismon.report.units import format_seconds

RECENT_INCIDENTS = 100
FIRST_POLLS_TAKE = 1.5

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
    """With its worst severity, and its largest or else its final figures."""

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
    last_sign_at: float | None = None  # for a finding that outlasts its fault by design
    is_stand_in: bool = False  # restored, so its summary only says that it is not confirmed


class Gap(Struct, frozen=True):
    """A time of which redismon has no record."""

    start: float
    end: float
    # It was stopped or paused; or it ran, and could not read the nodes.
    reason: Literal["stopped", "unreadable"] = "stopped"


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
    quotes: tuple[tuple[str, str], ...] = ()  # the id and the summary of each finding in its texts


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
    failovers: tuple[Failover, ...] = ()
    gaps: tuple[Gap, ...] = ()  # oldest first, and apart
    is_retold: bool = False  # it has ended, with final figures; earlier releases kept early ones

    @property
    def fault_began_at(self) -> float:
        return min([self.started_at, *(each.started_at for each in self.findings)])

    @property
    def fault_ended_at(self) -> float:
        """Without the time for which its alerts were held. While it is open, its latest time."""
        if self.ended_at is None:
            return max(self.seen_at, self.fault_began_at)
        ends = (each.ended_at or self.ended_at for each in self.findings)
        return max(self.fault_began_at, max(ends, default=self.ended_at))

    @property
    def unwatched_seconds(self) -> float:
        began, ended = self.fault_began_at, self.fault_ended_at
        return sum(max(min(gap.end, ended) - max(gap.start, began), 0) for gap in self.gaps)

    @property
    def watched_seconds(self) -> float:
        return max(self.fault_ended_at - self.fault_began_at - self.unwatched_seconds, 0)

    def unseen_since(self, time: float) -> float | None:
        """What the first polls after a stop show may have happened at any time since that stop."""
        stops = (gap for gap in self.gaps if gap.reason == "stopped")
        return next((e.start for e in stops if e.start < time <= e.end + FIRST_POLLS_TAKE), None)

    def told(self, text: str) -> str:
        """Once it has ended, its texts are quoted. Writes that are gone stay gone."""
        final = (e.summary for e in self.losses if e.loss and not e.loss.is_recoverable)
        return as_said_then(text) if self.is_retold and text not in final else text

    def told_of_its_peak(self, text: str, peak: Peak | None = None) -> str:
        """With the latest account of each finding that the text quotes."""
        latest = {each.id: each.summary for each in self.findings if not each.is_stand_in}
        for name, quoted in (peak or self.peak).quotes:
            text = text.replace(quoted, latest.get(name, quoted))
        return self.told(text)

    def _how_long(self) -> str:
        """Nothing for a fault of one moment, such as a loss."""
        watched, unwatched = self.watched_seconds, self.unwatched_seconds
        if not self.is_retold or self.ending != "resolved" or watched + unwatched < 1:
            return ""
        reasons = [gap.reason for gap in self.gaps]
        return f"The fault lasted {describe_duration(watched, unwatched, reasons)}."

    def summary(self, peak: Peak | None = None) -> IncidentSummary:
        said = self.told_of_its_peak((peak or self.peak).summary, peak)
        parts = said, describe_failovers(self.failovers, self.is_retold), self._how_long()
        what = self.id, self.deployment, self.rule, self.severity, " ".join(filter(None, parts))
        named = [self.node, self.replica]
        for each in self.findings:
            named += [each.node, each.replica, each.loss.old_master if each.loss else None]
        nodes = tuple(dict.fromkeys(filter(None, named)))
        return IncidentSummary(*what, self.started_at, self.ended_at, nodes)


def as_said_then(text: str) -> str:
    """A rule writes in the present tense, which must not pass for the state of things now."""
    return f"At the time: {text}"


def describe_duration(watched: float, unwatched: float, reasons: Sequence[str]) -> str:
    if unwatched < 1:
        return format_seconds(watched)
    why = "could not check" if "unreadable" in reasons else "did not watch"
    gap = f"{format_seconds(unwatched)} that redismon {why}"
    return f"{format_seconds(watched)}, not counting {gap}"


class PastEvent(NamedTuple):
    number: int  # rises with each event that is stored
    deployment: str
    event: Event


class Query(NamedTuple):
    limit: int
    since: float | None = None  # an incident counts if it was open at any time since
    deployment: str | None = None
    after: tuple[float, str] | None = None  # the place of the last one on the page before
    with_nodes: bool = False  # of each incident

    def matches(self, incident: IncidentSummary) -> bool:
        ended_at = incident.ended_at
        return (
            (self.since is None or ended_at is None or ended_at >= self.since)
            and self.deployment in (None, incident.deployment)
            and (self.after is None or incident.place < self.after)
        )


class HistoryUnavailable(Exception):
    """Its text says why the stored history cannot be read now."""
