"""Plays one episode from start to finish: build, watch, break, heal and compare."""

import shutil
import time

from redismon.demo.lab.lab import Lab
from tests.chaos.faults import Saboteur
from tests.chaos.keep import keep, keep_stories
from tests.chaos.monitor import OF_PAST_EVENTS, Monitor
from tests.chaos.score import Outcome
from tests.chaos.stage import DISCOVERY_TAKES, Stage
from tests.chaos.stories.chronicle import chronicle_of

# After healing: time for a few polls and a page; for a loss to be reported; for alerts to clear.
SETTLING, REPORTING_TAKES, CLEARING_TAKES = 7, 15, 90


def play(plan, name, loop, shared_monitor, checkout, directory):
    """Gives the outcome. If it is wrong, the evidence is kept in `directory`."""
    shutil.rmtree(directory, ignore_errors=True)  # an earlier run's would pass for this one's
    with Lab() as lab:
        # Restarting the shared daemon would be a fault in every other episode too.
        monitor = Monitor(lab, checkout) if plan.has("monitor_restart") else shared_monitor
        stage = Stage(lab, loop, plan)
        watch = monitor.add(name, [node.address for node in stage.topology.targets])
        lab.callback(monitor.remove, watch)
        with stage.undisturbed():
            outcome = _act(plan, stage, monitor, watch, loop)
        if outcome.mistakes:
            heading = f"{plan}\n{'; '.join(outcome.mistakes)}\n{outcome}"
            keep(directory, heading, stage, monitor, watch)
            keep_stories(directory, outcome, stage)
        return outcome


def _act(plan, stage, monitor, watch, loop):
    everyone = len(stage.topology.everyone)
    if not stage.wait(DISCOVERY_TAKES, until=lambda: watch.nodes_up >= everyone):
        monitor.check_alive()
        raise TimeoutError(f"the daemon found {watch.nodes_up} of {everyone} nodes")
    stage.note("the monitor sees every node")
    stage.wait(plan.calm)

    calm_until = time.monotonic()
    troubled_at = time.time()
    saboteur = Saboteur(stage, monitor)
    for fault in plan.faults:
        saboteur.inflict(fault)
    outage = saboteur.longest_outage
    stage.heal()

    stuck = _settle(stage, monitor, watch)
    pages = monitor.pages(watch)
    return Outcome(
        plan,
        stage.truth(),
        losses=_losses(watch),
        pages=tuple(labels["rule"] for _, labels in pages),
        incidents=monitor.incidents(watch),
        pages_before_faults=sum(at < calm_until for at, _ in pages),
        outage_seconds=outage,
        misdirected_seconds=stage.misdirected_for,
        stuck=stuck,
        post_mortems=tuple(monitor.post_mortems(watch)),
        events=tuple(monitor.events(watch)),
        review=monitor.review(watch),
        chronicle=chronicle_of(stage, monitor, loop, (troubled_at, stage.healed_at)),
    )


def _losses(watch):
    return tuple(finding for _, finding in watch.history if finding["rule"] == "writes_lost")


def _settle(stage, monitor, watch):
    """Wait for the daemon's last word, and give the rules whose alerts will not clear."""

    def lingering():
        rules = tuple(sorted({finding["rule"] for finding in watch.firing} - OF_PAST_EVENTS))
        return rules or ("an incident",) * monitor.is_paging(watch)

    # Sentinel may begin a failover that it decided on before the healing.
    for _ in range(3):
        master, due = stage.master, time.monotonic() + SETTLING
        if not stage.wait(CLEARING_TAKES, until=lambda due=due: watch.read_at > due):
            monitor.check_alive()
            raise TimeoutError("the daemon gives no report")
        stage.wait(CLEARING_TAKES - SETTLING, until=lambda: not lingering())
        if stage.truth().seen:
            stage.wait(REPORTING_TAKES, until=lambda: _losses(watch))
        if stage.master is master and stage.topology.whole():
            return lingering()
        stage.heal()
    raise TimeoutError("the deployment does not stay healed")
