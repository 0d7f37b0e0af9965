"""Plays one episode: build, serve clients, send a command, wait, and compare."""

import shutil
import time
from dataclasses import replace

from redismon.demo.lab.lab import Lab
from tests.chaos.gate.episode import with_names
from tests.chaos.keep import keep
from tests.chaos.monitor import Monitor
from tests.chaos.network import Loop
from tests.chaos.outcomes import experience
from tests.chaos.outcomes.causes import Administrator
from tests.chaos.outcomes.score import PAGE_WITHIN, Outcome, Page
from tests.chaos.outcomes.stage import OutcomeStage
from tests.chaos.outcomes.workloads import BACKGROUNDS
from tests.chaos.run import play_all

# After the cause, or after the start of a harm that came later. A second page needs time too.
WATCHED_FOR = PAGE_WITHIN + 12
LONGEST_WATCH = 2 * WATCHED_FOR


def run(plans, checkout, directory_for, at_once, say=print):
    with Loop() as loop, Lab() as lab:
        monitor = Monitor(lab, checkout)

        def play_one(plan, attempt):
            shutil.rmtree(directory_for(plan), ignore_errors=True)
            with Lab() as own_lab:
                stage = OutcomeStage(own_lab, loop, plan.for_checkout(checkout))
                BACKGROUNDS[plan.background](stage)
                watch = stage.watched_by(monitor, f"service-{plan.number}-try-{attempt}")
                own_lab.callback(monitor.remove, watch)
                with stage.undisturbed():
                    outcome = _act(stage, monitor, watch)
                if outcome.mistakes:
                    heading = f"{plan}\n{'; '.join(outcome.mistakes)}{outcome}"
                    keep(directory_for(plan), heading, stage, monitor, watch)
                return outcome

        results = play_all(plans, play_one, loop, at_once, say)
        if monitor.log.exists():
            results.tracebacks = monitor.log.read_text().count("Traceback")
    return results


def _act(stage, monitor, watch):
    stage.wait_until_found(monitor, watch)
    stage.wait(stage.plan.calm)
    for client in stage.clients:
        if troubles := client.troubles:
            raise RuntimeError(f"before the cause: {experience.describe(client.name, troubles)}")
    if stage.master() is not stage.nodes[0]:
        raise RuntimeError("the master changed before the cause")

    all_keys, administrator = stage.serving.call("DBSIZE"), Administrator(stage)
    stage.watch_servers()
    caused_at = time.monotonic()
    cause = administrator.act()
    stage.wait(WATCHED_FOR)

    def has_seen_enough():
        return time.monotonic() > _last_to_wait_for(stage, all_keys, caused_at) + WATCHED_FOR

    stage.wait(LONGEST_WATCH - WATCHED_FOR, until=has_seen_enough)
    monitor.check_alive()
    stage.check_harness()

    pages = (Page.of(*each) for each in monitor.new_alerts(watch))
    return Outcome(
        stage.plan,
        cause,
        caused_at,
        harm=_first_harm(stage),
        loss=experience.large_loss(stage.reader.gone, all_keys),
        lesser=_lesser(stage),
        pages=tuple(replace(page, summary=with_names(page.summary, stage)) for page in pages),
    )


def _first_harm(stage):
    harms = (experience.lasting_harm(client.name, client.troubles) for client in stage.clients)
    return min(filter(None, harms), key=lambda harm: harm.began, default=None)


def _last_to_wait_for(stage, all_keys, caused_at):
    """When the first harm or loss began, or else a trouble that may still become a harm."""
    found = (_first_harm(stage), experience.large_loss(stage.reader.gone, all_keys))
    if any(found):
        return min(each.began for each in found if each)
    recently = time.monotonic() - experience.LONGEST_GAP
    spells = (spell for client in stage.clients for spell in experience.spells(client.troubles))
    return max((each[0].began for each in spells if each[-1].ended > recently), default=caused_at)


def _lesser(stage):
    troubles = {client.name: client.troubles for client in stage.clients}
    gone = max((count for _, count in stage.reader.gone), default=0)
    lost = stage.writer.most_lost
    return (
        *(experience.describe(name, each) for name, each in troubles.items() if each),
        *[f"{gone} keys were gone"] * bool(gone),
        *[f"{lost} acknowledged writes were gone"] * bool(lost),
        *stage.faults,
    )
