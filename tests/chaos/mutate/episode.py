"""Plays one trial: build, watch, mutate, wait for a page, ask the gate, stop and compare."""

import json
import shutil
import subprocess
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import redis

from redismon.demo.lab.lab import Lab
from tests.chaos.application import MONITOR, password, shipped_user
from tests.chaos.gate.episode import keep_stop, with_names
from tests.chaos.gate.verdict import ask
from tests.chaos.monitor import Monitor
from tests.chaos.mutate import mutations
from tests.chaos.mutate.plan import Kit
from tests.chaos.mutate.score import Outcome, names_change
from tests.chaos.mutate.stage import KEYS, MutationStage
from tests.chaos.mutate.stops import Stopper
from tests.chaos.network import Loop
from tests.chaos.run import play_all
from tests.chaos.topologies import FAILURE_TIMEOUT_MS

LOGIN = (MONITOR, password(MONITOR))
EFFECT_TAKES = 2
# For a first page, and then for a second one that names the change.
PAGE_TAKES, BETTER_PAGE_TAKES = 40, 10


def run(plans, checkout, directory_for, at_once, say=print, mutate=mutations.mutate):
    with Loop() as loop, Lab() as lab:
        monitor, kit = Monitor(lab, checkout), _kit(lab, checkout)

        def play_one(plan, attempt):
            shutil.rmtree(directory_for(plan), ignore_errors=True)
            with Lab() as own_lab:
                stage = MutationStage(own_lab, loop, replace(plan, kit=kit))
                name = f"trial-{plan.number}-try-{attempt}"
                with stage.undisturbed():
                    outcome, known = _mutate_under_watch(stage, monitor, name, mutate)
                    outcome, verdict = _stop(stage, checkout, outcome, known)
                if outcome.mistakes:
                    keep_stop(directory_for(plan), stage, outcome, verdict)
                    (directory_for(plan) / "pages.txt").write_text("\n\n".join(outcome.pages))
                return outcome

        results = play_all(plans, play_one, loop, at_once, say)
        results.tracebacks = sum(outcome.crashed for outcome in results.outcomes)
        if monitor.log.exists():
            results.tracebacks += monitor.log.read_text().count("Traceback")
    return results


def _kit(lab, checkout):
    module = lab.directory() / "tally.so"
    source = Path(__file__).with_name("tally.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", module, source], check=True)

    return Kit(
        str(module),
        shipped_user(checkout, "redis-acl.conf"),
        shipped_user(checkout, "sentinel-acl.conf"),
    )


def _mutate_under_watch(stage, monitor, name, mutate):
    """Gives the outcome so far, and the faults that the mutation has left."""
    watch = stage.watched_by(monitor, name)
    try:
        if faults := stage.faults():
            raise RuntimeError(f"before the mutation: {faults}")
        stage.wait_until_found(monitor, watch)
        stage.wait(stage.plan.calm)
        began = time.monotonic()
        mutation = mutate(stage)
        stage.note(f"on {stage.plan.mutated}: {mutation}")
        faults = _take_effect(stage)
        pages = _wait_for_page(stage, mutation, lambda: monitor.page_texts(watch, began), faults)
    finally:
        monitor.remove(watch)
    left = stage.faults(faults) if faults else {}
    if not (pages or left or KEYS in faults):
        faults = {}  # it passed by itself, and too soon to need a page
    outcome = Outcome(
        stage.plan,
        mutation,
        faults=tuple(f"{what} fails: {why}" for what, why in faults.items()),
        pages=tuple(with_names(page, stage) for page in pages),
    )
    return outcome, _without_losses(left)


def _without_losses(faults):
    """Losing more keys is new harm, even if some were lost before."""
    return {what: why for what, why in faults.items() if what != KEYS}


def _take_effect(stage):
    master = stage.master()
    stage.client.turn_to(master)
    if master and stage.plan.cache:
        stage.client.fill()  # a cache grows into any room that it was given
    if master and stage.plan.reconnect:
        stage.note("the replicas' connections are closed")
        with suppress(redis.RedisError):
            master.call("CLIENT", "KILL", "TYPE", "replica")
    is_sentinel = stage.named[stage.plan.mutated] not in stage.nodes
    stage.wait(EFFECT_TAKES + is_sentinel * FAILURE_TIMEOUT_MS / 1000)
    faults = stage.faults()
    stage.note(f"after the mutation: {faults or 'all is well'}")
    return faults


def _wait_for_page(stage, mutation, pages, faults):
    if faults and stage.wait(PAGE_TAKES, pages):
        stage.wait(BETTER_PAGE_TAKES, lambda: any(names_change(p, mutation) for p in pages()))
    return pages()


def _stop(stage, checkout, outcome, known):
    node, master = stage.named[stage.plan.stopped], stage.master()
    verdict = ask(checkout, node, stage.targets, LOGIN)
    if stage.master() is not master:
        stage.note("the master changed while the gate was asked, so it is asked again")
        known = _without_losses(stage.faults(known))
        verdict = ask(checkout, node, stage.targets, LOGIN)
    stage.note(f"the gate exits with {verdict.code}")

    at = {each.address: each for each in stage.nodes}
    tie = [at.get(address) for address in verdict.successors(node.address)]
    advised = at.get(verdict.answer.get("successor")) or next(iter(tie), None)
    stopper = Stopper(stage, node, known, approved=advised if verdict.safe else None)
    harms = stopper.harms()

    mutated = stage.named[stage.plan.mutated]
    could_have_won = stage.topology.automatic and mutated in tie
    if could_have_won and stopper.promoted not in (None, mutated) and not (harms or verdict.safe):
        raise RuntimeError(f"{stopper.promoted} was elected, so the refusal was not tested")
    outcome = replace(
        outcome,
        called_safe=verdict.safe,
        harms=tuple(with_names(harm, stage) for harm in harms),
        lasting_faults=tuple(stopper.lasting),
        reasons=tuple(with_names(reason, stage) for reason in verdict.reasons),
        answer=json.dumps(verdict.answer),
        crashed="Traceback" in verdict.errors,
    )
    return outcome, verdict
