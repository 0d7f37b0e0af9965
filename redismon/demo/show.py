"""The demo: the real monitor, with its default settings, watches an incident come and go."""

import asyncio
import os
import signal
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial

from redismon.collect.monitor import Judged, Monitor
from redismon.config.schema import Config, Deployment, Target
from redismon.demo import scenarios
from redismon.demo.aftermath import INTRODUCTION, Aftermath
from redismon.demo.lab.lab import Lab
from redismon.demo.lab.server import find_server
from redismon.demo.recorded import play
from redismon.demo.scenarios import Scenario
from redismon.errors import UserError
from redismon.output.screen import Screen, Style
from redismon.output.terminal import print_report
from redismon.report.result import DeploymentReport, Report, Status
from redismon.report.units import format_bytes, plural

STORIES: Mapping[str, type[Scenario]] = {
    "slow-link": scenarios.SlowLink,
    "link-down": scenarios.LinkDown,
    "resync-loop": scenarios.ResyncLoop,
    "cluster-slots": scenarios.ClusterSlots,
    "fsync-stall": scenarios.FsyncStall,
}
RECIPES: Mapping[str, Callable[..., Scenario]] = {
    **STORIES,
    "resync-loop": partial(scenarios.ResyncLoop, rate=400),
}
WARM_UP = 3.0
TIME_TO_READ = 6.0
PROGRESS_EVERY = 3.0
PATIENCE = 180.0


def show(name: str) -> None:
    try:
        server = find_server()
    except UserError:
        if os.environ.get("REDISMON_SERVER"):
            raise
        play(name, STORIES[name])
        return
    # Whatever ends the demo early takes the way of Ctrl-C, so the lab is cleared away.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    _say(f"Starting {server} on loopback. Ctrl-C stops the demo.", "dim")
    aftermath = Aftermath()
    with Lab() as lab:
        asyncio.run(_Story(RECIPES[name](lab), aftermath).tell())
    _say("The servers are stopped, and their files are removed.", "dim", gap=True)
    _say(f"4. {INTRODUCTION}", gap=True)
    asyncio.run(aftermath.show())


class _Story:
    def __init__(self, incident: Scenario, aftermath: Aftermath) -> None:
        self._incident, self._aftermath = incident, aftermath
        self._report = DeploymentReport(name="demo", status=Status.UNKNOWN, evaluated_at=0)

    async def tell(self) -> None:
        incident = self._incident
        targets = tuple(Target(server.address) for server in incident.servers)
        config = Config(deployments=(Deployment(name="demo", targets=targets),))
        self._monitor = asyncio.create_task(Monitor(config, self._note, on_judged=self._keep).run())

        _say(f"1. {incident.scene}", gap=True)
        await asyncio.sleep(WARM_UP)
        await self._until(self._healthy, "find the servers healthy")
        self._print()

        _say(f"2. {incident.fault}", gap=True)
        incident.start()
        seconds = await self._until(self._caught, f"raise {incident.rule}")
        _say(f"redismon detected it after {seconds:.0f} s:", gap=True)
        self._print()
        await asyncio.sleep(TIME_TO_READ)

        _say(f"3. {incident.remedy}", gap=True)
        incident.cure()
        seconds = await self._until(self._healthy, f"resolve {incident.rule}")
        _say(f"The alert resolved after {seconds:.0f} s:", gap=True)
        self._print()
        self._monitor.cancel()

    def _note(self, report: DeploymentReport) -> None:
        self._report = report

    def _keep(self, step: Judged) -> DeploymentReport:
        self._aftermath.note(step.report, step.core.happened)
        return step.report

    def _healthy(self) -> bool:
        report = self._report
        is_ok = report.status is Status.OK and not report.pages
        return is_ok and all(node.up for node in report.nodes)

    def _caught(self) -> bool:
        return self._incident.culprits <= {
            (finding.node, finding.replica)
            for finding in self._report.findings
            if finding.rule == self._incident.rule and finding.state == "firing"
        }

    async def _until(self, reached: Callable[[], bool], goal: str) -> float:
        began = time.monotonic()
        shown = 0.0
        while not reached():
            if self._monitor.done():
                self._monitor.result()
            await asyncio.sleep(0.1)
            elapsed = time.monotonic() - began
            if elapsed > PATIENCE:
                self._print()
                raise UserError(f"the demo did not {goal} within {PATIENCE:.0f} s")
            if elapsed >= shown + PROGRESS_EVERY:
                shown += PROGRESS_EVERY
                print(f"{elapsed:5.0f} s  {_glance(self._report)}", file=sys.stderr, flush=True)
        return time.monotonic() - began

    def _print(self) -> None:
        print()
        print_report(Report((self._report,)))


def _glance(report: DeploymentReport) -> str:
    parts = []
    if len(report.links) == 1:
        link = report.links[0]
        behind = "" if link.lag_bytes is None else f", {format_bytes(link.lag_bytes)} behind"
        parts.append(f"link {link.state}{behind}")
    else:
        parts.append(f"{plural(sum(bool(node.up) for node in report.nodes), 'node')} up")
    alerts = [f"{f.rule} {f.state}" for f in report.findings if f.severity.rank > 0]
    return "; ".join([*parts, *(dict.fromkeys(alerts) or ["no alert"])])


def _say(text: str, style: Style = "bold", *, gap: bool = False) -> None:
    screen = Screen.fitting(sys.stdout)
    screen.paragraph(text, style)
    print("\n" * gap + screen.text(), end="", flush=True)
