"""Plays one repair from start to finish: build, break, follow the advice, and compare."""

import json
import random
import shlex
import shutil

from redismon.demo.lab.lab import Lab
from tests.chaos.advice import forms
from tests.chaos.advice.advisers import Check, Daemon
from tests.chaos.advice.faults import Breaker
from tests.chaos.advice.handover import RefusedError
from tests.chaos.advice.operator import Operator
from tests.chaos.advice.readiness import setbacks
from tests.chaos.advice.score import Account, Outcome, Piece
from tests.chaos.advice.stage import RepairStage
from tests.chaos.monitor import Monitor
from tests.chaos.network import Loop
from tests.chaos.run import play_all

ROUNDS = 4
ASKS = 3
RECOVERY_TAKES = 25
# Any finding's advice has to be safe, but an operator tends to begin with the worst.
WEIGHTS = {"critical": 6, "warning": 3, "info": 1}


def run(plans, checkout, directory_for, at_once, say=print):
    with Loop() as loop, Lab() as lab:
        monitor = Monitor(lab, checkout)

        def play_one(plan, attempt):
            def adviser_for(stage):
                name = f"repair-{plan.number}-try-{attempt}"
                return Daemon(stage, monitor, name) if plan.daemon else Check(stage, checkout)

            return play(plan, loop, adviser_for, directory_for(plan))

        results = play_all(plans, play_one, loop, at_once, say)
        results.tracebacks = sum(outcome.crashed for outcome in results.outcomes)
        if monitor.log.exists():
            results.tracebacks += monitor.log.read_text().count("Traceback")
    return results


def play(plan, loop, adviser_for, directory):
    """Gives the outcome. If it is wrong, the evidence is kept in `directory`."""
    shutil.rmtree(directory, ignore_errors=True)  # an earlier run's would pass for this one's
    with Lab() as lab:
        stage = RepairStage(lab, loop, plan)
        with stage.undisturbed():
            episode = Episode(stage, adviser_for(stage))
            outcome = episode.play()
        if outcome.mistakes:
            episode.keep(directory, outcome)
        return outcome


class Episode:
    def __init__(self, stage, adviser):
        self._stage, self._adviser = stage, adviser
        self._dice = random.Random(stage.plan.luck)
        self._operator, self._account = Operator(stage), Account()
        self._reports, self._pieces, self._followed = [], [], []

    def play(self):
        stage, breaker = self._stage, Breaker(self._stage)
        breaker.cause(stage.plan.faults)
        stage.settle()
        findings = self._ask()
        was_broken = breaker.lasts()
        while choice := self._choose(findings):
            piece = self._follow(*choice)
            if piece.cut_short or len(self._pieces) == ROUNDS:
                break
            findings = self._ask()
        self._account.reckon(stage.held())

        lost = set().union(*(p.silently_lost | p.knowingly_lost for p in self._pieces))
        lines = [line for report in self._reports for each in report for line in each["advice"]]
        return Outcome(
            stage.plan,
            tuple(self._pieces),
            was_broken,
            is_broken=breaker.lasts(),
            unknown_lines=frozenset(forms.unknown_lines(lines)),
            rescued=len(lost & self._operator.rescued()),
            crashed=bool(self._adviser.crashes),
        )

    def _ask(self):
        """Advice counts only if the deployment stood still meanwhile. Or else it may be out of
        date, and what the servers then do by themselves would be blamed on it."""
        stage = self._stage
        for _ in range(ASKS):
            before, held = stage.look(), stage.held()
            findings = self._adviser.ask()
            if stage.look() == before and stage.held() >= held:
                self._reports.append(findings)
                for each in findings:
                    stage.note(f"  {each['severity']} {each['rule']}: {each['summary']}")
                return findings
            stage.note("the deployment changed while redismon was asked")
            stage.settle()
        raise TimeoutError("the deployment does not come to rest")

    def _choose(self, findings):
        """A finding with steps that have not been tried yet, and those steps."""
        choices = []
        for finding in findings:
            subject = finding["replica"] or finding["node"]
            steps = self._operator.feasible(forms.steps(finding["advice"], subject))
            if steps and steps not in self._followed:
                choices.append((finding, steps))
        if not choices:
            return None
        choices.sort(key=lambda choice: self._stage.with_names(choice[0]["summary"]))
        return self._dice.choices(choices, [WEIGHTS[f["severity"]] for f, _ in choices])[0]

    def _follow(self, finding, steps):
        stage, account = self._stage, self._account
        self._followed.append(steps)
        self._pieces.append(piece := Piece(finding["rule"]))
        stage.note(
            f"following {finding['rule']}:\n"
            + "\n".join(f"{'':10}> {line}" for line in finding["advice"])
        )
        if stage.plan.stops_early and len(steps) > 1:
            steps, piece.cut_short = steps[: self._dice.randrange(1, len(steps))], True

        account.reckon(stage.held())  # a late loss belongs to the advice before this one
        before = stage.readiness()
        for step in steps:
            if piece.actions and step.loss_named != account.loss_named:
                # A warning does not cover the steps before it, so see first what they have done.
                stage.settle()
                account.reckon(stage.held())
            account.before_step(piece, step.loss_named, stage.held())
            stage.note(f"step {step.action}: {step.line}")
            piece.actions.append(_label(step))
            try:
                self._operator.do(step)
            except RefusedError as error:
                piece.refusal = stage.with_names(str(error))
                break
        stage.settle()
        stage.wait(RECOVERY_TAKES, lambda: not setbacks(before, stage.readiness()))
        piece.setbacks = setbacks(before, stage.readiness())
        account.reckon(stage.held())
        stage.note(f"settled: {piece}")
        return piece

    def keep(self, directory, outcome):
        stage = self._stage
        directory.mkdir(parents=True)
        began = stage.diary[0][0]
        note = [
            *(str(stage.plan), "; ".join(outcome.mistakes), str(outcome), repr(stage.plan), ""),
            *(f"{name} is {address}" for address, name in stage.names.items()),
            "",
            *(f"{at - began:6.1f}  {stage.with_names(text)}" for at, text in stage.diary),
            *self._adviser.crashes,
        ]
        (directory / "note.txt").write_text("\n".join(note) + "\n")
        (directory / "advice.json").write_text(json.dumps(self._reports, indent=2))
        for node in stage.topology.everyone:
            shutil.copy(node.server.log, directory / f"{node}.log")
            shutil.copy(node.server.config_file, directory / f"{node}.conf")


def _label(step):
    """The action, or for a command its name."""
    if step.action != "command":
        return step.action.replace("_", " ")
    words = [word for word in shlex.split(step.line) if word.isupper() or word == "--rdb"]
    return " ".join(words[:3]) or "command"
