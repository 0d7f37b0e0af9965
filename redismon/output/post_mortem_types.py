"""An incident's story, as the JSON route gives it and as `redismon history` reads it."""

from msgspec import Struct

from redismon.facts.unknown import known
from redismon.report.history import describe_duration
from redismon.report.result import Evidence
from redismon.report.units import format_bytes, format_seconds

NOTHING_LOST = "redismon saw no writes that were lost because of this incident."
LOST_ELSEWHERE = "The failover lost writes. They are listed under a related incident."
OLD_ADVICE = "The incident has ended, so this advice may be out of date. Check before you use it."
SHORTENED = (
    "This incident had more findings, events or advice than redismon stores. Some are left out."
)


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
    kind: str  # an event's, or one of the incident's own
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
    whereabouts: str = ""  # of lost writes


class StoryStep(Struct, frozen=True):
    title: str
    summary: str


class StoryFailover(Struct, frozen=True, kw_only=True):
    at: str
    old_master: str
    new_master: str
    promoted_by: str
    write_outage_seconds: float | None
    write_outage_bounds: tuple[float, float] | None
    lost_writes: int | None  # None if they are listed under another incident
    steps: list[StoryStep]


class StoryGap(Struct, frozen=True):
    started_at: str
    ended_at: str
    reason: str


class RelatedIncident(Struct, frozen=True):
    id: str
    rule: str
    severity: str
    title: str
    started_at: str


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
    # A daemon of an earlier release gives none of these.
    fault_started_at: str | None = None
    fault_ended_at: str | None = None
    unwatched_seconds: float = 0.0
    gaps: list[StoryGap] = []
    failovers: list[StoryFailover] = []
    related: list[RelatedIncident] = []

    def without_losses(self) -> str:
        is_elsewhere = any(each.lost_writes is None for each in self.failovers)
        return LOST_ELSEWHERE if is_elsewhere else NOTHING_LOST

    def has_own_cause(self) -> bool:
        """That of a loss is told with the loss."""
        return not any(self.cause == each.summary for each in self.losses)

    def advice_with_news(self) -> list[tuple[StoryAdvice, bool]]:
        """With whether its summary differs from the one before it."""
        before = [None, *(each.summary for each in self.advice)]
        return [(each, each.summary != old) for each, old in zip(self.advice, before, strict=False)]

    def period(self) -> str:
        began = readable(self.fault_started_at or self.started_at)
        reasons = [gap.reason for gap in self.gaps]
        lasted = describe_duration(self.seconds, self.unwatched_seconds, reasons)
        if self.ended_at is None:
            return f"Open since {began} UTC, for {lasted}"
        if self.seconds + self.unwatched_seconds < 1:
            return f"At {began} UTC"
        return f"From {began} to {self.clock(self.fault_ended_at or self.ended_at)} UTC ({lasted})"

    def clock(self, time: str) -> str:
        """With the date, unless it is the day on which the incident began."""
        return readable(time).removeprefix(self.started_at[:10] + " ")


def readable(time: str) -> str:
    return time.replace("T", " ").removesuffix("Z")


def subject(finding: StoryFinding) -> str:
    return " -> ".join(filter(None, (finding.node, finding.replica)))
