"""Gives one deployment's observations to its core, and keeps the latest report and plan."""

import logging
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from redismon.collect.backlog import Backlog, Stages, finish
from redismon.collect.failures import own_failure
from redismon.collect.poll_counts import PollCounts
from redismon.collect.shared import SharedResources
from redismon.engine.core import Core
from redismon.engine.quiet_filter import QuietFilter, RoundEnd, Step
from redismon.facts.observations import Observation, Scrape
from redismon.report.result import DeploymentReport, Status, worst_status
from redismon.snapshot.snapshot import Snapshot

log = logging.getLogger(__name__)


class Evaluator:
    def __init__(
        self,
        core: Core,
        shared: SharedResources,
        interval: float,
        on_report: Callable[[DeploymentReport], None],
    ) -> None:
        self._core = core
        self.evaluated_at: float | None = None
        # Called with each step's observations, steady time and Unix time, for recordings.
        self.on_step: Callable[[list[Observation], float, float], None] | None = None
        self.quiet_filter = QuietFilter(interval)
        self.backlog = Backlog(shared.scheduler, self._observe, self._end_round)
        self._shared = shared
        self._on_report = on_report
        self._observed: list[Observation] = []  # by the core, since the latest report
        self.polls = PollCounts()
        self.is_wanted = False  # the next round is evaluated in any case
        self._failing = False
        self._skipped_at = 0.0  # Unix time
        self._shown: DeploymentReport | None = None  # None if the core has a later report
        self._last_shown: DeploymentReport | None = None
        self.report, self.plan = core.evaluate(shared.clock.now(), shared.clock.wall())

    @property
    def core(self) -> Core:
        """Never in the middle of an evaluation."""
        self.backlog.finish_item()
        return self._core

    @core.setter
    def core(self, core: Core) -> None:
        self.backlog.flush()
        finish(self._take(self.quiet_filter.release()))
        self._core = core

    @property
    def snapshot(self) -> Snapshot:
        """It is frozen, so an evaluation that is under way need not be finished first."""
        return self._core.snapshot

    @property
    def is_behind(self) -> bool:
        return self.quiet_filter.is_holding or bool(self.backlog)

    def observe(self, observation: Observation) -> None:
        if isinstance(observation, Scrape):
            self.polls.add(observation)
        if self.backlog or not self.quiet_filter.absorbs(observation):
            self.backlog.add(observation)

    def end_round(self, end: RoundEnd) -> None:
        """Most rounds are no news, which costs less to find out than to queue."""
        if self.backlog or not self._skips(end):
            self.backlog.add(end)
        elif steps := self.quiet_filter.due_steps():
            self.backlog.add(self._take_due(steps))

    def evaluate(self, latest: Iterable[Observation] = ()) -> None:
        """At once, with everything that has been observed."""
        self.backlog.flush()
        finish(self._take(self.quiet_filter.release()))
        for observation in latest:
            finish(self._observe(observation))
        finish(self._step(RoundEnd(self._shared.clock.now(), self._shared.clock.wall())))

    def ask_again(self) -> None:
        """After the replies that wait, or a refusal among them would come back."""
        self.backlog.add(self._ask_again())

    @property
    def polled_at(self) -> float:
        """The end of the latest round, in Unix time."""
        return self._skipped_at or self.report.evaluated_at

    def latest_report(self) -> DeploymentReport:
        """It also speaks for the later polls that showed nothing new, and has their figures."""
        shown, last, latest = self._shown, self._last_shown, self.polled_at
        is_ahead = last is not None and last.evaluated_at > self.report.evaluated_at
        if last and is_ahead and self._is_catching_up and not self._failing:
            shown = last
        elif shown is None or shown.evaluated_at != latest:
            self._shown = self._last_shown = shown = self._up_to_date(self.report)
        return replace(self.polls.put_in(shown), evaluated_at=latest)

    def latest_figures(self) -> DeploymentReport:
        """Without the nodes' INFO, which is the costly part. Its time is that of its figures."""
        nodes = tuple([replace(node, info=None) for node in self.report.nodes])
        return self._up_to_date(replace(self.report, nodes=nodes))

    def _up_to_date(self, report: DeploymentReport) -> DeploymentReport:
        renewed = self.quiet_filter.up_to_date(report)
        return report if renewed is report else replace(renewed, evaluated_at=self.polled_at)

    @property
    def _is_catching_up(self) -> bool:
        """The core's figures are then older than those shown before, and no counter may fall."""
        return bool(self._skipped_at) and not self.quiet_filter.is_quiet

    def discard(self) -> None:
        """Both refer back to this evaluator, which would keep it until a full collection."""
        del self.backlog, self.on_step

    def _observe(self, observation: Observation) -> Stages:
        return self._take(self.quiet_filter.observe(observation))

    def _ask_again(self) -> Stages:
        yield from self._take(self.quiet_filter.release())
        self._core.ask_again()

    def _skips(self, end: RoundEnd) -> bool:
        if self.is_wanted or not self.quiet_filter.skips(end):
            return False
        self.evaluated_at, self._skipped_at = end
        self.plan = self.quiet_filter.next_plan(end.now)
        return True

    def _end_round(self, end: RoundEnd) -> Stages:
        if self._skips(end):
            yield from self._take_due(self.quiet_filter.due_steps())
        else:
            self.is_wanted = False
            yield from self._take(self.quiet_filter.release())
            yield from self._step(end)

    def _take_due(self, steps: list[Step]) -> Stages:
        plan = self.plan
        yield from self._take(steps)
        if self.quiet_filter.is_quiet:
            self.plan = plan  # the core's own is for a round that has passed
        else:
            yield from self._take(self.quiet_filter.release())

    def _take(self, steps: Iterable[Step]) -> Stages:
        for step in steps:
            if isinstance(step, RoundEnd):
                yield from self._step(step)
            else:
                self._observed.append(self._given(step))
                yield

    def _given(self, observation: Observation) -> Observation:
        try:
            self._core.observe(observation)
        except Exception as error:
            if not isinstance(observation, Scrape):
                raise
            address, started = observation.address, observation.started
            failure = own_failure(address, error)
            observation = Scrape(address, started, observation.finished, failure=failure)
            self._core.observe(observation)
        return observation

    def _step(self, end: RoundEnd) -> Stages:
        try:
            for outcome in self._core.evaluate_in_stages(*end):
                if outcome is None:
                    yield
                else:
                    self.report, self.plan = outcome
            if self._shared.skips_quiet_rounds:
                self.quiet_filter.note(self._core, self.plan)
        except Exception as error:
            self._failed(error)
            return
        if end.now >= (self.evaluated_at or 0.0):
            self.evaluated_at, self._skipped_at = end.now, 0.0
        self._failing = False
        self._shared.evaluations += 1
        observed, self._observed = self._observed, []
        self.polls.keep_only(self.plan.keys())
        if self.on_step is not None:
            self.on_step(observed, *end)
        if not self._is_catching_up:
            self._shown = None
        self._on_report(self.report)

    def _failed(self, error: Exception) -> None:
        """The other deployments go on. This one shows as unknown, and soon as stalled."""
        if not self._failing:
            log.error("checking %s failed; please report this bug: %r", self.report.name, error)
            log.debug("where it failed", exc_info=error)
        self._failing, self._shown = True, None
        self.quiet_filter.end_quiet()
        self._observed.clear()
        self.report = replace(
            self.report, status=worst_status((self.report.status, Status.UNKNOWN))
        )
