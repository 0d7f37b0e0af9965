"""Gives one deployment's observations to its core, and keeps the latest report and plan."""

import logging
import time
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from redismon.collect.backlog import Backlog, Stages, finish
from redismon.collect.failures import own_failure
from redismon.collect.poll_counts import PollCounts
from redismon.collect.shared import SharedResources
from redismon.engine.core import Core
from redismon.engine.quiet_filter import QuietFilter, RoundEnd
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
        self.backlog = Backlog(shared.scheduler, self._screen, self._end_round)
        self._shared = shared
        self._on_report = on_report
        self._observed: list[Observation] = []  # by the core, since the latest report
        self._polls = PollCounts()
        self._failing = False
        self._skipped_at = 0.0  # Unix time
        self.report, self.plan = core.evaluate(shared.clock.now(), time.time())

    @property
    def core(self) -> Core:
        """Never in the middle of an evaluation."""
        self.backlog.finish_item()
        return self._core

    @core.setter
    def core(self, core: Core) -> None:
        self.backlog.finish_item()
        self._core, self._polls = core, PollCounts()  # it counts from 0 again

    @property
    def snapshot(self) -> Snapshot:
        """It is frozen, so an evaluation that is under way need not be finished first."""
        return self._core.snapshot

    @property
    def is_behind(self) -> bool:
        return self.quiet_filter.is_holding or bool(self.backlog)

    def observe(self, observation: Observation) -> None:
        """Most are no news, which costs less to find out than to queue."""
        if isinstance(observation, Scrape):
            self._polls.add(observation)
        if self.backlog or not self.quiet_filter.absorbs(observation):
            self.backlog.add(observation)

    def end_round(self, end: RoundEnd) -> None:
        if not self.backlog and self._may_skip(end, is_latest=True):
            self._skip(end)
        else:
            self.backlog.add(end)

    def evaluate(self, latest: Iterable[Observation] = ()) -> None:
        """At once, with everything that has been observed."""
        self.backlog.flush()
        finish(self._give(self.quiet_filter.release()))
        for observation in latest:
            finish(self._screen(observation))
        finish(self._step(RoundEnd(self._shared.clock.now(), time.time())))

    def ask_again(self) -> None:
        """After the replies that wait, or a refusal among them would come back."""
        self.backlog.add(self._ask_again())

    def latest_report(self) -> DeploymentReport:
        """A report also speaks for the later polls that showed nothing new."""
        report = self._polls.added_to(self.report)
        return replace(report, evaluated_at=self._skipped_at) if self._skipped_at else report

    def discard(self) -> None:
        """Both refer back to this evaluator, which would keep it until a full collection."""
        del self.backlog, self.on_step

    def _screen(self, observation: Observation) -> Stages:
        try:
            yield from self._give(self.quiet_filter.observe(observation))
        except Exception as error:
            if not isinstance(observation, Scrape):
                raise
            address, started = observation.address, observation.started
            failure = own_failure(address, error)
            failed = Scrape(address, started, observation.finished, failure=failure)
            yield from self._give(self.quiet_filter.observe(failed))

    def _ask_again(self) -> Stages:
        yield from self._give(self.quiet_filter.interrupt())
        self._core.ask_again()

    def _end_round(self, end: RoundEnd, is_latest: bool) -> Stages:
        if self._may_skip(end, is_latest):
            self._skip(end)
        else:
            yield from self._give(self.quiet_filter.release())
            yield from self._step(end)

    def _may_skip(self, end: RoundEnd, is_latest: bool) -> bool:
        is_wanted = is_latest and self._shared.wanted_at >= (self.evaluated_at or 0)
        return not is_wanted and self.quiet_filter.may_skip(end, is_latest)

    def _skip(self, end: RoundEnd) -> None:
        if views := self.quiet_filter.skip(end):
            finish(self._give(views))
        self.evaluated_at, self._skipped_at = end
        self.plan = self.quiet_filter.next_plan(self.plan)

    def _give(self, items: Iterable[Observation | RoundEnd]) -> Stages:
        for item in items:
            if isinstance(item, RoundEnd):
                yield from self._step(item)
                continue
            self._core.observe(item)
            self._observed.append(item)
            yield

    def _step(self, end: RoundEnd) -> Stages:
        try:
            for outcome in self._core.evaluate_in_stages(*end):
                if outcome is None:
                    yield
                else:
                    self.report, self.plan = outcome
        except Exception as error:
            self._failed(error)
            return
        self.evaluated_at, self._skipped_at, self._failing = end.now, 0.0, False
        if self._shared.skips_quiet_rounds:
            self.quiet_filter.note(self._core, self.report, end.now, self._shared.load.is_high())
        observed, self._observed = self._observed, []
        for each in observed:
            if isinstance(each, Scrape):
                self._polls.add(each, -1)
        self._polls.keep_only(self.plan)
        if self.on_step is not None:
            self.on_step(observed, *end)
        self._on_report(self.report)

    def _failed(self, error: Exception) -> None:
        """The other deployments go on. This one shows as unknown, and soon as stalled."""
        if not self._failing:
            log.error("checking %s failed; please report this bug: %r", self.report.name, error)
            log.debug("where it failed", exc_info=error)
        self._failing = True
        self._observed.clear()
        self.report = replace(
            self.report, status=worst_status((self.report.status, Status.UNKNOWN))
        )
