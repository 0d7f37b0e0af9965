"""Watches every deployment until it is cancelled."""

import asyncio
import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from redismon.collect.clock import Clock
from redismon.collect.descriptors import room_for_nodes
from redismon.collect.evaluator import Evaluator
from redismon.collect.histogram import Histogram
from redismon.collect.shared import SharedResources
from redismon.collect.watcher import Watcher
from redismon.config.schema import Config, Deployment, Tls
from redismon.config.tls import loaded_context
from redismon.engine.core import Core
from redismon.engine.state import EngineState
from redismon.facts.gauges import ScreenedPeaks
from redismon.facts.observations import Observation
from redismon.facts.planned import Retirement, Window
from redismon.report.result import DeploymentReport, Report, Status
from redismon.snapshot.snapshot import Snapshot
from redismon.storage.state import Saved

# Deployments share a few start times in each interval. Work that is done together costs less.
DEPLOYMENTS_A_PHASE = 100
MOST_PHASES = 10
STALLED_AFTER = 10.0  # seconds, on top of three intervals
_CHANGE_NO_POLL = (
    "rules",
    "labels",
    "declared",
    "purpose",
    "zones",
    "target_zones",
    "target_machines",
)


class Judged(NamedTuple):
    """A step that a core has just taken. A new core's first one follows no poll."""

    core: Core
    interval: float
    observations: list[Observation]
    now: float
    report: DeploymentReport
    peaks: Mapping[str, ScreenedPeaks] = {}


@dataclass
class _Watch:
    watcher: Watcher
    tls: ssl.SSLContext | None  # a new one whenever a certificate's file changes
    began: float
    task: asyncio.Task[None] | None = None

    @property
    def evaluator(self) -> Evaluator:
        return self.watcher.evaluator

    def stop(self) -> None:
        if self.task is not None:
            self.watcher.stop()
            self.task.cancel()
            self.task.add_done_callback(lambda _: self.evaluator.discard())


class Monitor:
    def __init__(
        self,
        config: Config,
        on_report: Callable[[DeploymentReport], None],
        saved: Saved | None = None,
        on_judged: Callable[[Judged], DeploymentReport] | None = None,
        *,
        skips_quiet_rounds: bool = False,
    ) -> None:
        """`on_judged` sees each step first, and gives the report that everyone else sees."""
        self._on_judged = on_judged
        saved = saved or Saved()
        self._config = config
        self._on_report = on_report
        self._shared = SharedResources(
            Clock(not_before=saved.saved_at), room=room_for_nodes(config)
        )
        self._shared.skips_quiet_rounds = skips_quiet_rounds
        self._tasks: asyncio.TaskGroup | None = None
        self._was_ready = False
        self._watches = {
            each.name: self._watch(each, saved.deployments.get(each.name))
            for each in config.deployments
        }

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as self._tasks:
                if self._shared.skips_quiet_rounds:
                    self._tasks.create_task(self._shared.scheduler.run())
                self._start_watching()
                await asyncio.Future()  # even with no deployment, as a reload may add one
        finally:
            self._tasks = None

    def reconfigure(self, config: Config, *, reconnect: bool = True) -> None:
        """Deployments that stay keep their history and alerts. A UserError changes nothing.

        Without `reconnect`, new passwords and certificates are for the next connections only: the
        servers may not have them yet.
        """
        contexts = [tls_context(each) for each in config.deployments]
        self._shared.room = room_for_nodes(config)
        self._was_ready = self.ready
        same_pace = (config.interval, config.timeout) == (
            self._config.interval,
            self._config.timeout,
        )
        self._config = config
        watches = {}
        for deployment, tls in zip(config.deployments, contexts, strict=True):
            old = self._watches.get(deployment.name)
            if old is None:
                watches[deployment.name] = self._watch(deployment, None)
            elif reconnect:
                watches[deployment.name] = self._carry_on(
                    old, deployment, same_pace and tls is old.tls
                )
            else:
                if deployment != old.evaluator.core.deployment or tls is not old.tls:
                    old.watcher.adopt(deployment)
                watches[deployment.name], old.tls = old, tls
        for name, old in self._watches.items():
            if watches.get(name) is not old:
                old.stop()
        self._watches = watches
        self._start_watching()

    def _carry_on(self, watch: _Watch, deployment: Deployment, may_stay: bool) -> _Watch:
        watcher, evaluator = watch.watcher, watch.evaluator
        before, has_polled = evaluator.core.deployment, evaluator.evaluated_at is not None
        if may_stay and deployment == before:
            watcher.retry()
            return watch
        if has_polled:
            watcher.evaluate()  # so that no sample is left half taken in
        judged_alike = replace(
            deployment, **{name: getattr(before, name) for name in _CHANGE_NO_POLL}
        )
        if may_stay and judged_alike == before:
            evaluator.core = Core(deployment, watcher.interval, memory=evaluator.core.memory)
            if has_polled:
                watcher.evaluate()
        else:
            watch = self._watch(deployment, evaluator.core.memory)
            watch.evaluator.polls = evaluator.polls
            if has_polled:
                watch.evaluator.evaluated_at = watch.began
                self._on_report(watch.evaluator.report)
        watch.watcher.retry()
        return watch

    def _watch(self, deployment: Deployment, memory: EngineState | None) -> _Watch:
        config, shared = self._config, self._shared
        core = Core(deployment, config.interval, memory=memory)
        watcher = Watcher(core, shared, config.interval, config.timeout, self._on_report)
        if self._on_judged is not None:
            watcher.evaluator.on_step = partial(self._note_step, watcher)
            self._note_step(watcher, [], core.snapshot.now, watcher.evaluator.report.evaluated_at)
        return _Watch(watcher, tls_context(deployment), shared.clock.now())

    def _note_step(self, watcher: Watcher, seen: list[Observation], now: float, _: float) -> None:
        assert self._on_judged is not None
        evaluator = watcher.evaluator
        peaks = evaluator.quiet_filter.take_peaks()
        step = Judged(evaluator.core, watcher.interval, seen, now, evaluator.report, peaks)
        evaluator.report = self._on_judged(step)

    def _start_watching(self) -> None:
        phases = min(len(self._watches) // DEPLOYMENTS_A_PHASE + 1, MOST_PHASES)
        for number, watch in enumerate(self._watches.values()):
            if watch.task is None and self._tasks is not None:
                phase = number % phases / phases * watch.watcher.interval
                watch.task = self._tasks.create_task(watch.watcher.run(phase))

    def report(self) -> Report:
        evaluators = (watch.evaluator for watch in self._watches.values())
        return Report(
            tuple(e.latest_report() if e.evaluated_at else _unpolled(e.report) for e in evaluators)
        )

    def evaluated(self) -> tuple[DeploymentReport, ...]:
        """Without the figures of the later polls that showed nothing new, so it costs little."""
        evaluators = [watch.watcher.evaluator for watch in self._watches.values()]
        return tuple([e.report if e.evaluated_at else _unpolled(e.report) for e in evaluators])

    def with_latest_figures(self, evaluated: DeploymentReport) -> DeploymentReport:
        """A report that has been replaced meanwhile stays as it is."""
        watch = self._watches.get(evaluated.name)
        if watch is None or watch.evaluator.report is not evaluated:
            return evaluated
        return watch.evaluator.latest_figures()

    @property
    def polled_at(self) -> float | None:
        return min((watch.evaluator.polled_at for watch in self._watches.values()), default=None)

    def evaluate_next_round(self, deployment: str) -> None:
        self._watches[deployment].evaluator.is_wanted = True

    def catch_up(self, deployment: str) -> None:
        """Gives the core the replies that are held back."""
        if watch := self._watches.get(deployment):
            watch.watcher.catch_up()

    def work_off(self, deployment: str) -> None:
        """Evaluates the rounds that have ended and still wait for their turn."""
        if watch := self._watches.get(deployment):
            watch.evaluator.backlog.work_off()

    def cores(self) -> dict[str, Core]:
        """They may be read until the next `await`. Evaluations under way are finished first."""
        return {name: watch.evaluator.core for name, watch in self._watches.items()}

    def snapshots(self) -> dict[str, Snapshot]:
        return {name: watch.evaluator.snapshot for name, watch in self._watches.items()}

    def core(self, deployment: str) -> Core | None:
        watch = self._watches.get(deployment)
        return watch.evaluator.core if watch else None

    def evaluated_report(self, deployment: str) -> DeploymentReport:
        """That of the core's snapshot. Unlike `report`, it costs nothing."""
        return self._watches[deployment].evaluator.report

    def tell(self, deployment: str, *announcements: Window | Retirement) -> None:
        self._watches[deployment].watcher.tell(*announcements)

    def now(self) -> float:
        return self._shared.clock.now()

    @property
    def ready(self) -> bool:
        """A deployment that a reload adds does not take the others out of service."""
        return self._was_ready or all(w.evaluator.evaluated_at for w in self._watches.values())

    @property
    def stalled(self) -> bool:
        times = (w.evaluator.evaluated_at or w.began for w in self._watches.values())
        oldest = min(times, default=float("inf"))
        return self.now() - oldest > 3 * self._config.interval + STALLED_AFTER

    @property
    def lateness(self) -> Histogram:
        return self._shared.lateness

    @property
    def evaluations(self) -> int:
        return self._shared.evaluations

    @property
    def polls_skipped(self) -> int:
        return self._shared.polls_skipped


def tls_context(deployment: Deployment) -> ssl.SSLContext | None:
    return loaded_context(deployment.tls or Tls()) if deployment.uses_tls else None


def _unpolled(report: DeploymentReport) -> DeploymentReport:
    """Saved state may keep an alert firing, but only a poll shows that something is well."""
    return replace(
        report,
        status=Status.UNKNOWN if report.status is Status.OK else report.status,
        nodes=tuple(replace(node, up=None) if node.up else node for node in report.nodes),
    )
