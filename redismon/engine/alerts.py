"""The life of an alert: pending, firing, kept firing, resolved."""

from hashlib import blake2s

from msgspec import Struct

from redismon.facts.info import LARGEST
from redismon.facts.text import printable
from redismon.model.view import View
from redismon.report.result import Evidence, Finding, Severity
from redismon.report.units import on_calendar
from redismon.rules.base import Cause, Problem, RuleSettings

PENDING_LASTS = 30.0
CALMS_AFTER = 30.0  # a lower severity must last this long, since each change notifies anew


class Alert(Struct, eq=False):
    id: str
    rule: str
    node: str
    replica: str | None
    since: float
    started_at: float  # Unix time
    severity: Severity = Severity.INFO
    summary: str = ""
    evidence: Evidence = {}
    advice: tuple[str, ...] = ()
    causes: tuple[Cause, ...] = ()
    confirmed_at: float = 0.0  # when the rule last saw the problem in full
    fired_at: float | None = None
    cleared_at: float | None = None
    calmer_since: float | None = None
    caused_by: str | None = None
    explained_at: float | None = None  # when a firing cause last stood for it
    paged: bool = False

    @classmethod
    def begin(
        cls, deployment: str, key: Cause, problem: Problem, now: float, wall: float
    ) -> "Alert":
        since = now if problem.since is None else problem.since
        name = repr((deployment, *key, round(wall, 3))).encode()
        started_at = on_calendar(wall - (now - since))
        return cls(blake2s(name, digest_size=6).hexdigest(), *key, since, started_at)

    @property
    def key(self) -> Cause:
        return self.rule, self.node, self.replica

    @property
    def firing(self) -> bool:
        return self.fired_at is not None

    def see(self, problem: Problem, settings: RuleSettings, view: View) -> None:
        now, at_once = view.now, view.one_shot
        self.summary = printable(problem.summary)
        self.advice = tuple(map(printable, problem.advice))
        self.evidence = {name: _shown(value) for name, value in problem.evidence.items()}
        self.causes, self.cleared_at = problem.causes, None
        if problem.severity.rank < self.severity.rank and self.firing and not at_once:
            self.calmer_since = self.calmer_since or now
            if now - self.calmer_since >= CALMS_AFTER:
                self.severity = problem.severity
        else:
            self.severity, self.calmer_since = problem.severity, None
        if problem.lingering:
            return
        unconfirmed, self.confirmed_at = now - self.confirmed_at, now
        if self.firing:
            return
        if problem.since is not None:
            self.since = problem.since
        elif unconfirmed > view.stale_after:
            # A sample speaks only for as long as it is current.
            self.since = min(self.since + unconfirmed - view.stale_after, now)
        # Steps come at slightly uneven times; one that is a moment early still counts.
        needed = max(settings.for_, problem.wait) * 0.98
        seen_again = not needed or problem.shown_by_waiting or self._is_resampled(view)
        if at_once or (seen_again and now - self.since >= needed):
            self.fired_at = now

    def _is_resampled(self, view: View) -> bool:
        """Until then, the samples that began it have only been judged again."""
        ends = (view.nodes.get(address or "") for address in (self.node, self.replica))
        return all(end.current.time > self.since for end in ends if end and end.current)

    def has_lapsed(self, settings: RuleSettings, now: float) -> bool:
        """A pending alert that nothing has confirmed for long starts afresh."""
        return not self.firing and now - self.confirmed_at > max(settings.for_, PENDING_LASTS)

    def is_over(self, keep_firing_for: float, now: float) -> bool:
        """Call it when the rule says clear."""
        if self.cleared_at is None:
            self.cleared_at = now
        return not self.firing or now - self.cleared_at >= keep_firing_for

    def finding(self, deployment: str, ended_at: float | None = None) -> Finding:
        return Finding(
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
            caused_by=self.caused_by,
        )


def _shown(
    value: float | int | str | bool | list[str] | None,
) -> float | int | str | bool | list[str] | None:
    if isinstance(value, int | float) and not abs(value) <= LARGEST:
        return None  # no true figure, and neither JSON nor saved state could hold every such one
    if isinstance(value, float):
        return round(value) if abs(value) >= 1000 else round(value, 3)
    if isinstance(value, list):
        return [printable(item) for item in value]
    return printable(value) if isinstance(value, str) else value
