"""The life of an alert: pending, firing, clearing, resolved. All of its timing is here."""

from enum import StrEnum
from hashlib import blake2s

from msgspec import Struct

from redismon.engine.standing import as_it_stands
from redismon.facts.info import LARGEST
from redismon.facts.text import printable
from redismon.facts.unknown import above
from redismon.report.result import (
    Evidence,
    EvidenceValue,
    Finding,
    LostWrites,
    Outlook,
    Severity,
    Standing,
)
from redismon.report.units import on_calendar
from redismon.rules.base import (
    FAILOVER_TAKES,
    AlertKey,
    GraceReason,
    GroupKey,
    Harm,
    Problem,
    RuleSettings,
)

PENDING_LASTS = 30.0
CALMS_AFTER = 30.0  # a lower severity must last this long, since each change notifies anew
NEVER = float("inf")

# How long a problem must last for each reason of grace, if that is longer than its `for`.
_PATIENCE: dict[GraceReason | None, float] = {
    GraceReason.THIN_EVIDENCE: NEVER,
    GraceReason.ANSWER_AWAITED: NEVER,
    GraceReason.NO_WITNESS_YET: 13.0,  # until the next ping is overdue
    GraceReason.MAY_BE_FAILOVER: FAILOVER_TAKES,
    GraceReason.MAY_BE_RECONFIGURING: 30.0,
    GraceReason.MAY_BE_HALF_DONE: 20.0,
    GraceReason.MAY_BE_FLUSHING: 120.0,
}


class State(StrEnum):
    PENDING = "pending"
    FIRING = "firing"
    CLEARING = "clearing"  # the problem is gone, and `keep_firing_for` has not passed
    RESOLVED = "resolved"


class Pace(Struct, frozen=True):
    one_shot: bool  # a single check: nothing is waited for
    stale_after: float  # seconds for which a sample stays current


class Alert(Struct, eq=False):
    id: str
    rule: str
    node: str
    replica: str | None
    started_at: float  # Unix time
    since: float  # when its present state began; for a pending one, when the problem did
    state: State = State.PENDING
    severity: Severity = Severity.INFO
    summary: str = ""
    evidence: Evidence = {}
    advice: tuple[str, ...] = ()
    causes: tuple[AlertKey, ...] = ()
    confirmed_at: float = 0.0  # when the rule last saw the problem in full
    calmer_since: float | None = None
    groups: tuple[GroupKey, ...] = ()
    harm: Harm = Harm.NONE
    is_of_a_group: bool = False
    size: float = 0.0
    loss: LostWrites | None = None
    seen_at: float | None = None  # the Unix time of its summary; older saved state has none
    span: tuple[float, float] | None = None  # the problem's, in Unix time
    is_current: bool = False  # whether that summary still holds
    outlooks: tuple[Outlook, ...] = ()
    # These two are not saved: a restored alert shows no figures, and dates its summary.
    ages: tuple[str, ...] = ()
    momentary: tuple[str, ...] = ()

    @classmethod
    def begin(
        cls, deployment: str, key: AlertKey, problem: Problem, now: float, wall: float
    ) -> "Alert":
        since = now if problem.since is None else problem.since
        name = repr((deployment, *key, round(wall, 3))).encode()
        started_at = on_calendar(wall - (now - since))
        return cls(blake2s(name, digest_size=6).hexdigest(), *key, started_at, since)

    @property
    def key(self) -> AlertKey:
        return self.rule, self.node, self.replica

    @property
    def firing(self) -> bool:
        return self.state in (State.FIRING, State.CLEARING)

    @property
    def standing(self) -> Standing:
        if self.state is State.CLEARING:
            return "held"
        return "current" if self.is_current else "unconfirmed"

    def is_outgrown_by(self, problem: Problem) -> bool:
        """What could page begins as a new alert, and waits out `for` like any other."""
        is_info = self.severity is Severity.INFO and problem.severity is not Severity.INFO
        is_another = self.firing and above(problem.happened_again_at, self.since)
        return is_another or (is_info and problem.grace is not GraceReason.FADING)

    def describe(self, problem: Problem, now: float, wall: float, pace: Pace) -> None:
        self.seen_at, self.is_current = wall, True
        span, to_wall = problem.span, wall - now
        self.span = span and (on_calendar(span[0] + to_wall), on_calendar(span[1] + to_wall))
        self.summary = printable(problem.summary)
        ahead = problem.outlook
        self.outlooks = (Outlook(printable(ahead.words), printable(ahead.later)),) if ahead else ()
        self.advice = tuple(map(printable, problem.advice))
        self.evidence = {name: _shown(value) for name, value in problem.evidence.items()}
        self.ages, self.momentary = problem.ages, problem.momentary
        self.causes, self.groups, self.harm = problem.causes, problem.groups, problem.harm
        self.is_of_a_group, self.size, self.loss = problem.is_of_a_group, problem.size, problem.loss
        if problem.severity.rank < self.severity.rank and self.firing and not pace.one_shot:
            self.calmer_since = self.calmer_since or now
            if now - self.calmer_since >= CALMS_AFTER:
                self.severity = problem.severity
        else:
            self.severity, self.calmer_since = problem.severity, None

    def on_problem(
        self, problem: Problem, settings: RuleSettings, sampled_at: float, now: float, pace: Pace
    ) -> None:
        """`sampled_at` is the time of the oldest sample that shows the problem."""
        if self.state is State.CLEARING:
            self.fire(now)
        if problem.grace is GraceReason.FADING:
            self.on_unknown(settings, now)
            return
        unconfirmed, self.confirmed_at = now - self.confirmed_at, now
        if self.state is not State.PENDING:
            return
        if problem.since is not None:
            self.since = problem.since
        elif unconfirmed > pace.stale_after:
            # A sample speaks only for as long as it is current.
            self.since = min(self.since + unconfirmed - pace.stale_after, now)
        # Steps come at slightly uneven times; one that is a moment early still counts.
        needed = must_last(problem, settings) * 0.98
        # Without a later sample, those that began it have only been evaluated again.
        has_lasted = now - self.since >= needed and (not needed or sampled_at > self.since)
        if has_lasted or pace.one_shot:
            self.fire(now)

    def fire(self, now: float) -> None:
        self.state, self.since = State.FIRING, now

    def on_unknown(self, settings: RuleSettings, now: float) -> None:
        """It resolves nothing that fires. A pending alert that is long unconfirmed is dropped."""
        has_lapsed = now - self.confirmed_at > max(settings.for_, PENDING_LASTS)
        if self.state is State.PENDING and has_lapsed:
            self.state = State.RESOLVED

    def on_clear(self, settings: RuleSettings, now: float, pace: Pace) -> None:
        if self.state is State.FIRING:
            # Its cure is no longer called for, and could do harm.
            self.state, self.since, self.advice = State.CLEARING, now, ()
        is_kept = not pace.one_shot and now - self.since < settings.keep_firing_for
        if not (self.state is State.CLEARING and is_kept):
            self.state = State.RESOLVED

    def age(self, wall: float, pace: Pace) -> None:
        """After each step. A summary outlasts one late poll, unless it looks ahead."""
        if self.is_current and self.seen_at not in (None, wall):
            is_old = abs(wall - (self.seen_at or wall)) > pace.stale_after
            self.is_current = not (is_old or self.outlooks)

    def on_pause(self, now: float) -> None:
        """Time that nobody watched does not count toward `for`."""
        if self.state is State.PENDING:
            self.since = now

    def finding(
        self,
        deployment: str,
        caused_by: str | None,
        ended_at: float | None = None,
        *,
        incident: str | None = None,
        maintenance: str | None = None,
    ) -> Finding:
        standing = self.standing if ended_at is None else "current"
        is_over_or_old = standing != "current" or ended_at is not None
        finding = Finding(
            id=self.id,
            rule=self.rule,
            severity=self.severity,
            state="resolved" if ended_at is not None else "firing" if self.firing else "pending",
            deployment=deployment,
            node=self.node,
            replica=self.replica,
            summary=self.summary,
            started_at=self.started_at,
            ended_at=ended_at,
            evidence=self.evidence,
            advice=self.advice,
            caused_by=caused_by,
            incident=incident,
            maintenance=maintenance,
            size=self.size,
            loss=self.loss,
            span=self.span,
            standing=standing,
            seen_at=on_calendar(self.seen_at or self.confirmed_at) if is_over_or_old else None,
            outlooks=(*self.outlooks, *map(Outlook, self.ages)),
            momentary=self.momentary,
        )
        return as_it_stands(finding)


def must_last(problem: Problem, settings: RuleSettings) -> float:
    return max(settings.for_, problem.lasts_first, _PATIENCE.get(problem.grace, 0.0))


def _shown(value: EvidenceValue) -> EvidenceValue:
    if isinstance(value, int | float) and not abs(value) <= LARGEST:
        return None  # no true figure, and neither JSON nor saved state could hold every such one
    if isinstance(value, float):
        return round(value) if abs(value) >= 1000 else round(value, 3)
    if isinstance(value, list):
        return [printable(item) for item in value]
    return printable(value) if isinstance(value, str) else value
