"""Runs the rules over a view, and moves their alerts along."""

import logging
from collections import Counter
from collections.abc import Mapping

from redismon.engine.alerts import Alert
from redismon.facts import commands
from redismon.model.node import Node
from redismon.model.view import View
from redismon.report.result import Unchecked
from redismon.rules.base import AnyRule, Cause, Problem, RuleSettings, Unknown
from redismon.rules.registry import RULES

log = logging.getLogger(__name__)

_REMEDIES = {
    "CONFIG GET": "grant +config|get, or give the limits under `declared` in the configuration",
    "CLIENT LIST": "grant +client|list",
    commands.CLUSTER_NODES: "grant +cluster|nodes, or name every member as a target",
    commands.LATENCY: "grant +latency|latest",
    commands.COMMANDSTATS: "allow every section of INFO",
    "SENTINEL": "grant +sentinel|masters +sentinel|replicas +sentinel|sentinels",
}


class Evaluation:
    def __init__(
        self, deployment: str, settings: Mapping[str, RuleSettings], alerts: list[Alert]
    ) -> None:
        self._deployment = deployment
        configured = ((rule, settings.get(rule.id) or rule.settings()) for rule in RULES.values())
        self._rules = [(rule, each) for rule, each in configured if each.enabled]
        self.alerts: dict[Cause, Alert] = {alert.key: alert for alert in alerts}
        self.errors: Counter[str] = Counter()

    def run(self, view: View, wall: float) -> tuple[list[Alert], list[Unchecked]]:
        """The alerts that have just resolved, and what could not be judged."""
        unchecked: list[Unchecked] = []
        kept: dict[Cause, Alert] = {}
        alerting = {alert.rule for alert in self.alerts.values()}
        for rule, settings in self._rules:
            try:
                self._run_rule(rule, settings, view, wall, rule.id in alerting, kept, unchecked)
            except Exception as error:
                unchecked.append(self._failed(rule, None, error))
                kept |= {key: alert for key, alert in self.alerts.items() if key[0] == rule.id}
        resolved = [a for key, a in self.alerts.items() if a.firing and key not in kept]
        self.alerts = kept
        for node in view.watched:
            if node.refused:
                unchecked += self._weakened(node)
        return resolved, unchecked

    def _run_rule(
        self,
        rule: AnyRule,
        settings: RuleSettings,
        view: View,
        wall: float,
        has_alerts: bool,
        kept: dict[Cause, Alert],
        unchecked: list[Unchecked],
    ) -> None:
        judge, now = rule.judge, view.now
        for subject in rule.subjects(view):
            try:
                verdict = judge(subject, view, settings)
            except Exception as error:
                unchecked.append(self._failed(rule, subject.key[0], error))
                verdict = Unknown()
            if verdict is None and not has_alerts:
                continue
            node, replica = subject.key
            key = rule.id, node, replica
            alert = self.alerts.get(key)
            if isinstance(verdict, Problem):
                if alert is None and not verdict.lingering:
                    alert = Alert.begin(self._deployment, key, verdict, now, wall)
                if alert is not None:
                    alert.see(verdict, settings, view)
            elif verdict is not None:
                if verdict.reason:
                    entry = Unchecked(rule.id, self._deployment, node, verdict.reason, replica)
                    unchecked.append(entry)
            elif alert and alert.is_over(0 if view.one_shot else settings.keep_firing_for, now):
                continue
            if alert is not None and not alert.has_lapsed(settings, now):
                kept[key] = alert

    def _failed(self, rule: AnyRule, node: str | None, error: Exception) -> Unchecked:
        self.errors[rule.id] += 1
        if self.errors[rule.id] == 1:
            log.error("rule %s failed in %s: %r", rule.id, self._deployment, error)
            log.debug("where it failed", exc_info=error)
        reason = f"the rule failed with {type(error).__name__}; please report this bug"
        return Unchecked(rule.id, self._deployment, node, reason)

    def _weakened(self, node: Node) -> list[Unchecked]:
        return [
            Unchecked(rule.id, self._deployment, node.address, reason)
            for family, remedy in _REMEDIES.items()
            if node.refuses(family) and (reason := f"{family} is refused; {remedy}")
            for rule, _ in self._rules
            if family in rule.uses
        ]

    def restart_pending(self, now: float) -> None:
        """After a pause of the monitor: time that nobody watched does not count toward `for`."""
        for alert in self.alerts.values():
            if not alert.firing:
                alert.since = now
