"""Runs the rules over a snapshot, and gives their verdicts to the alerts."""

import logging
from collections import Counter
from collections.abc import Generator, Iterator, Mapping

from msgspec.structs import replace

from redismon.engine.alerts import NEVER, Alert, Pace, State
from redismon.engine.spells import Spells
from redismon.facts import commands
from redismon.facts.gauges import EVERY_POLL_COUNTS, Bound
from redismon.parse.questions import QUESTIONS
from redismon.report.result import Severity, Unchecked
from redismon.rules.base import (
    AlertKey,
    AnyRule,
    GraceReason,
    Key,
    Problem,
    RuleSettings,
    Unknown,
    Verdict,
)
from redismon.rules.diagnosis.circumstances import with_circumstances
from redismon.rules.diagnosis.table import TABLE
from redismon.rules.registry import RULES
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

log = logging.getLogger(__name__)

PROFILE_ARRIVES_WITHIN = 1.0

_REMEDIES = {
    **{each.begins.strip(): f"grant {each.permission}" for each in QUESTIONS},
    "CONFIG GET": "grant +config|get, or give the limits under `declared` in the configuration",
    "CLIENT LIST": "grant +client|list",
    commands.CLUSTER_NODES: "grant +cluster|nodes, or name every node as a target",
    commands.LATENCY: "grant +latency|latest",
    commands.COMMANDSTATS: "allow every section of INFO",
    "SENTINEL": "grant +sentinel|masters +sentinel|replicas +sentinel|sentinels",
}


class Evaluation:
    def __init__(
        self, deployment: str, settings: Mapping[str, RuleSettings], pace: Pace, alerts: list[Alert]
    ) -> None:
        self._deployment, self._pace = deployment, pace
        configured = ((rule, settings.get(rule.id) or rule.settings()) for rule in RULES.values())
        self._rules = [(rule, each) for rule, each in configured if each.enabled]
        self.alerts: dict[AlertKey, Alert] = {alert.key: alert for alert in alerts}
        self.errors: Counter[str] = Counter()
        self._spells = Spells()
        self.chosen_holds = {rule.id for rule, each in self._rules if each.has_chosen_hold}
        self.leaving: set[str] = set()  # nodes that the inventory may be removing
        self.is_settled = False  # no verdict of the latest run can change with time alone

    def run(
        self, snapshot: Snapshot, wall: float
    ) -> Generator[None, None, tuple[list[Alert], list[Unchecked]]]:
        """Yields after each rule. Returns what has resolved, and what could not be checked."""
        unchecked: list[Unchecked] = []
        were_firing = [alert for alert in self.alerts.values() if alert.firing]
        alerting = {alert.rule for alert in self.alerts.values()}
        kept: dict[AlertKey, Alert] = {}
        self.is_settled = True
        for rule, settings in self._rules:
            try:
                for key, verdict in self._verdicts(rule, settings, snapshot, rule.id in alerting):
                    if isinstance(verdict, Unknown) and (why := self._why_unchecked(verdict)):
                        unchecked.append(Unchecked(rule.id, self._deployment, key[0], why, key[1]))
                    alert = self._move(rule, settings, key, verdict, snapshot, wall)
                    self.is_settled &= _is_settled(rule, verdict, alert)
                    if alert is not None and alert.state is not State.RESOLVED:
                        kept[alert.key] = alert
            except Exception as error:
                why = self._failed(rule, error)
                unchecked.append(Unchecked(rule.id, self._deployment, None, why))
                kept |= {key: alert for key, alert in self.alerts.items() if key[0] == rule.id}
            yield
        self.alerts = kept
        for alert in kept.values():
            alert.age(wall, self._pace)
        self._spells.forget_old(snapshot.now)
        for node in snapshot.watched:
            if node.refused:
                unchecked += self._weakened(node)
        return [alert for alert in were_firing if kept.get(alert.key) is not alert], unchecked

    def bounds(self, node: Node, snapshot: Snapshot) -> Iterator[Bound]:
        for rule, settings in self._rules:
            try:
                yield from rule.bounds(node, snapshot, settings) if rule.bounds else ()
            except Exception as error:
                self._failed(rule, error)
                yield EVERY_POLL_COUNTS

    def _verdicts(
        self, rule: AnyRule, settings: RuleSettings, snapshot: Snapshot, with_clear: bool
    ) -> Iterator[tuple[Key, Verdict]]:
        evaluate = rule.evaluate
        for subject in rule.subjects(snapshot):
            try:
                verdict = evaluate(subject, snapshot, settings)
            except Exception as error:
                verdict = Unknown(self._failed(rule, error))
            if self._pace.one_shot and isinstance(verdict, Problem):
                verdict = _for_one_check(verdict)
            if isinstance(verdict, Problem) and verdict.severity.rank > settings.max_severity.rank:
                verdict = replace(verdict, severity=settings.max_severity)
            if verdict is not None or with_clear:
                yield subject.key, verdict

    def _move(
        self,
        rule: AnyRule,
        settings: RuleSettings,
        key: Key,
        verdict: Verdict,
        snapshot: Snapshot,
        wall: float,
    ) -> Alert | None:
        alert, now, pace = self.alerts.get((rule.id, *key)), snapshot.now, self._pace
        if isinstance(verdict, Problem) and (alert is None or alert.is_outgrown_by(verdict)):
            if verdict.grace is GraceReason.FADING:
                return None
            alert = Alert.begin(self._deployment, (rule.id, *key), verdict, now, wall)
        if alert is None:
            return None
        if isinstance(verdict, Problem):
            began = now - (wall - alert.started_at)
            alert.describe(self._diagnosed(rule, key, verdict, began, snapshot), now, wall, pace)
            if (key[1] or key[0]) in self.leaving:
                # A server is often stopped as soon as it is taken off the list.
                settings = replace(settings, for_=NEVER)
            if snapshot.node_at(key[0]).old_profile_at is not None:
                # It is being read, and the page should name what has changed.
                settings = replace(settings, for_=max(settings.for_, PROFILE_ARRIVES_WITHIN))
            alert.on_problem(verdict, settings, _sampled_at(rule, key, snapshot), now, pace)
            self._spells.note(alert, verdict, settings, now)
        elif verdict is None or verdict.is_only_a_note:
            alert.on_clear(settings, now, pace)
        else:
            alert.on_unknown(settings, now)
        return alert

    def _diagnosed(
        self, rule: AnyRule, key: Key, problem: Problem, began: float, snapshot: Snapshot
    ) -> Problem:
        """A bug in a diagnosis or in its advice must not cost the page."""
        try:
            problem = TABLE.diagnose(rule.id, key, problem, snapshot)
            return with_circumstances(rule.id, key, problem, began, snapshot)
        except Exception as error:
            self._failed(rule, error)
            return problem

    def _why_unchecked(self, verdict: Unknown) -> str | None:
        """A daemon lists nothing that a longer watch will tell."""
        return None if verdict.needs_time and not self._pace.one_shot else verdict.reason

    def _failed(self, rule: AnyRule, error: Exception) -> str:
        self.errors[rule.id] += 1
        self.is_settled = False
        if self.errors[rule.id] == 1:
            log.error("rule %s failed in %s: %r", rule.id, self._deployment, error)
            log.debug("where it failed", exc_info=error)
        return f"the rule failed with {type(error).__name__}; please report this bug"

    def _weakened(self, node: Node) -> list[Unchecked]:
        return [
            Unchecked(
                rule.id, self._deployment, node.address, f"{_name(family)} is refused; {remedy}"
            )
            for family, remedy in _REMEDIES.items()
            if node.refuses(family)
            for rule, _ in self._rules
            if family in rule.uses
        ]


def _is_settled(rule: AnyRule, verdict: Verdict, alert: Alert | None) -> bool:
    if isinstance(verdict, Problem):
        is_standing = alert is not None and alert.state is State.FIRING and not verdict.grace
        return is_standing and rule.describes_the_setup
    return alert is None and not (verdict and verdict.needs_time)


def _name(command: str) -> str:
    return command.rstrip("0123456789 ")


def _sampled_at(rule: AnyRule, key: Key, snapshot: Snapshot) -> float:
    ends = () if rule.late_samples_are_evidence else (snapshot.nodes.get(a or "") for a in key)
    return min((end.current.time for end in ends if end and end.current), default=float("inf"))


def _for_one_check(problem: Problem) -> Verdict:
    """What a single check makes of a problem that a daemon would go on watching."""
    if problem.grace is GraceReason.ANSWER_AWAITED:
        return Unknown("its last poll was still unanswered when the check ended")
    if problem.grace in (GraceReason.MAY_BE_RECONFIGURING, GraceReason.MAY_BE_HALF_DONE):
        return replace(problem, severity=Severity.INFO)  # it cannot tell how long that has lasted
    return replace(problem, severity=Severity.CRITICAL) if problem.fails_a_single_check else problem
