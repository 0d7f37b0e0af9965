"""Gives the daemon's evaluator the same polls twice: with quiet rounds skipped, and without."""

from collections import Counter
from random import Random
from types import SimpleNamespace
from typing import NamedTuple

from msgspec import ValidationError, convert
from msgspec.structs import fields, replace

from redismon.collect.evaluator import Evaluator
from redismon.collect.shared import SharedResources
from redismon.config.rule_limits import mistakes
from redismon.config.schema import Deployment
from redismon.engine.core import Core
from redismon.engine.quiet_filter import RoundEnd
from redismon.rules.registry import RULES
from redismon.storage.state import FORMAT, freeze, thaw


class Tape(NamedTuple):
    deployment: Deployment
    interval: float
    state: bytes | None  # what the core began with
    steps: list


def new_tape(core, interval, tapes):
    if core._pace.one_shot:
        return []
    state = None if core.memory.evaluated_at is None else bytes(freeze(core.memory))
    tapes.append(tape := Tape(core.deployment, interval, state, []))
    return tape.steps


def random_thresholds(seed):
    """Some rules are off. Each number stays, or is up to 30 times smaller or 10 times larger."""
    dice, rules = Random(seed), {}
    for name, rule in RULES.items():
        settings = rule.settings()
        for field in fields(rule.settings):
            usual = getattr(settings, field.name)
            if type(usual) in (int, float) and dice.random() < 0.6:
                value = type(usual)((usual or 2) * 10 ** dice.uniform(-1.5, 1))
                changed = replace(settings, **{field.name: _allowed(value, field, usual)})
                settings = settings if any(mistakes(name, changed)) else changed
        rules[name] = replace(settings, enabled=dice.random() > 0.2)
    return rules


def _allowed(value, field, usual):
    try:
        return convert(value, field.type)
    except ValidationError:
        return usual


def verdicts(tape, skips):
    """For each round, its findings and pages as a reader saw them. Then how many were evaluated."""
    first = next(step for step in tape.steps if isinstance(step, RoundEnd))
    clock = SimpleNamespace(now=lambda: first.now, wall=lambda: first.wall)
    shared = SharedResources(clock, skips_quiet_rounds=skips)
    memory = thaw(tape.state, FORMAT) if tape.state else None
    core = Core(tape.deployment, tape.interval, memory=memory)
    evaluator, seen = Evaluator(core, shared, tape.interval, lambda _: None), []
    for step in tape.steps:
        if isinstance(step, RoundEnd):
            evaluator.end_round(step)
            seen.append((step.now, _told(evaluator.report)))
        else:
            evaluator.observe(step)
    assert skips or shared.evaluations == len(seen)
    return seen, shared.evaluations, evaluator.report.rule_errors


def _told(report):
    findings = [f for f in report.findings if f.state == "firing"]
    return {
        ("status", report.status.value),
        *(("finding", f.rule, f.node, f.replica, f.severity.value) for f in findings),
        *(
            ("lost", f.node, f.evidence["lost_writes"])
            for f in findings
            if "lost_writes" in f.evidence
        ),
        *(("page", p.finding.rule, p.finding.node, p.severity.value) for p in report.pages),
    }


def assert_same_verdicts(tape, rules=None):
    """At most one interval later. Returns how many rounds there were, and how many were skipped."""
    if not any(isinstance(step, RoundEnd) for step in tape.steps):
        return Counter()
    if rules is not None:
        tape = tape._replace(deployment=replace(tape.deployment, rules=rules))
    quick, evaluations, errors = verdicts(tape, skips=True)
    assert not errors or "raising" in RULES
    plain = quick if evaluations == len(quick) else verdicts(tape, skips=False)[0]
    for number, (now, told) in enumerate(quick):
        recent = [plain[number][1]]
        for then, earlier in reversed(plain[:number]):
            recent.append(earlier)
            if now - then > tape.interval / 2:
                break
        missing, extra = set.intersection(*recent) - told, told - set.union(*recent)
        assert not (missing or extra), f"after {now - quick[0][0]:.0f} s: {missing=} {extra=}"
    return Counter(rounds=len(quick), skipped=len(quick) - evaluations)
