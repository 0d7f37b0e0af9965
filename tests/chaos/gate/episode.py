"""Plays one stop from start to finish: build, weaken, ask the gate, stop and compare."""

import shutil

from redismon.demo.lab.lab import Lab
from tests.chaos.gate import harm, probes
from tests.chaos.gate.score import Outcome
from tests.chaos.gate.verdict import ask
from tests.chaos.gate.weaknesses import LOGIN, Weakener
from tests.chaos.network import Loop
from tests.chaos.run import play_all
from tests.chaos.stage import Stage


def run(plans, checkout, directory_for, at_once, say=print):
    with Loop() as loop:

        def play_one(plan, attempt):
            return play(plan, loop, checkout, directory_for(plan))

        results = play_all(plans, play_one, loop, at_once, say)
    results.tracebacks = sum(outcome.crashed for outcome in results.outcomes)
    return results


def play(plan, loop, checkout, directory):
    """Gives the outcome. If it is wrong, the evidence is kept in `directory`."""
    shutil.rmtree(directory, ignore_errors=True)  # an earlier run's would pass for this one's
    with Lab() as lab:
        stage = Stage(lab, loop, plan)
        with stage.undisturbed():
            outcome, verdict = _act(plan, stage, checkout)
        if outcome.mistakes:
            keep_stop(directory, stage, outcome, verdict)
        return outcome


def _act(plan, stage, checkout):
    topology, master = stage.topology, stage.master
    named = {node.name: node for node in topology.everyone}
    weakener = Weakener(stage)
    weakener.apply(plan.weaknesses)

    # A rollout script lists every Sentinel, and does not know which of them are dead.
    targets = topology.bystanders if probes.sentinels(topology) else [named[plan.target]]
    node = named[plan.node]
    login = LOGIN if plan.has("config_refused") else ()
    verdict = ask(checkout, node, targets, login, for_good=True)
    stage.note(f"the gate exits with {verdict.code}")
    if topology.master() is not master:
        raise RuntimeError("the master was failed over before the stop")

    successors = [with_names(address, stage) for address in verdict.successors(master.address)]
    advised = named.get(successors[0]) if successors else None
    harms, lasting, promoted = harm.stop(stage, plan, node, advised, weakener.keep_up)
    stage.note(f"settled: {'; '.join(harms) or 'no harm'}")
    outcome = Outcome(
        plan,
        called_safe=verdict.safe,
        harms=harms,
        lasting_faults=lasting,
        reasons=tuple(with_names(reason, stage) for reason in verdict.reasons),
        predicted=tuple(successors),
        promoted=promoted and promoted.name,
        crashed="Traceback" in verdict.errors,
    )
    return outcome, verdict


def with_names(text, stage):
    for node in stage.topology.everyone:
        text = text.replace(node.address, node.name)
    return text


def keep_stop(directory, stage, outcome, verdict):
    directory.mkdir(parents=True)
    everyone, began = stage.topology.everyone, stage.diary[0][0]
    note = [
        *(str(outcome.plan), "; ".join(outcome.mistakes), str(outcome), ""),
        *(f"{node} is {node.address}" for node in everyone),
        "",
        *(f"{at - began:6.1f}  {text}" for at, text in stage.diary),
        verdict.errors,
    ]
    (directory / "note.txt").write_text("\n".join(note))
    (directory / "gate.json").write_text(verdict.output)
    for node in everyone:
        shutil.copy(node.server.log, directory / f"{node}.log")
