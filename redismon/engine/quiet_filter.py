"""Saves the work of evaluating the rounds that cannot change a verdict.

While nothing is wrong, the replies are only screened. A round is news if anything has changed
in them but the gauges, or if a gauge has left the bounds that tracking and the rules have given.
The core then gets the rounds that led up to it, so that its short windows are full.

So the core stays LEAD_IN behind while all is quiet. It evaluates one round in each HEARTBEAT,
which also asks the questions that are due. Of the others it gets only a few polls; see skipped.py.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

from msgspec import Struct

from redismon.engine.core import Core
from redismon.engine.gauges import NodeScreen
from redismon.engine.planner import QuietPlans, is_routine
from redismon.engine.quiet_report import brought_up_to_date
from redismon.engine.skipped import SkippedPolls
from redismon.facts import commands
from redismon.facts.gauges import ScreenedPeaks
from redismon.facts.observations import Observation, Plan, Scrape, Waiting
from redismon.parse.screen import read_vitals
from redismon.parse.view_screen import steady_part
from redismon.report.result import DeploymentReport
from redismon.tracking.keyspace import PEAK_LASTS

HEARTBEAT = 60.0
LEAD_IN = PEAK_LASTS  # the longest of the windows that need every sample


class RoundEnd(NamedTuple):
    now: float  # on the steady clock
    wall: float


Step = Observation | RoundEnd  # for the core to take, or to evaluate at


class _Round(Struct, gc=False):
    number: int
    end: RoundEnd
    scrapes: list[Scrape]
    has_lag: bool
    saving: list[str]  # the masters that were seen to save


class _Link(NamedTuple):
    upstream: NodeScreen
    line: int | None
    replica: NodeScreen | None


class QuietFilter:
    """The caller does each step that it yields, and calls `note` after each evaluation."""

    def __init__(self, interval: float) -> None:
        self._every = max(round(HEARTBEAT / interval), 1)
        self._most_held = ceil(LEAD_IN / interval) + 1
        self._round = 0
        self._latest: dict[str, Scrape] = {}  # of those that the core was given
        self._answers: dict[str, dict[str, object]] = {}
        self._arrived: list[Scrape] = []  # in this round
        self._held: deque[_Round] = deque()
        self._skipped: defaultdict[str, SkippedPolls] = defaultdict(SkippedPolls)
        self._is_releasing = False
        # While it is quiet:
        self._plans: QuietPlans | None = None
        self._screens: dict[str, NodeScreen] = {}
        self._links: dict[tuple[str, str], _Link] = {}
        self._upstreams: set[str] = set()
        self._hops = 1

    @property
    def is_holding(self) -> bool:
        return bool(self._held or self._arrived)

    @property
    def is_quiet(self) -> bool:
        return self._plans is not None

    def stagger(self, share: float) -> None:
        """Deployments with different shares, from 0 to 1, are evaluated in different rounds."""
        self._round = round(share * self._every)

    def absorbs(self, observation: Observation) -> bool:
        """Whether it can wait for the end of the round."""
        if self._plans is None:
            return False
        if isinstance(observation, Scrape):
            self._arrived.append(observation)
            return True
        return isinstance(observation, Waiting) and observation.address not in self._screens

    def observe(self, observation: Observation) -> Iterator[Step]:
        if not self.absorbs(observation):
            yield from self.release()
            yield self._given(observation) if isinstance(observation, Scrape) else observation

    def skips(self, end: RoundEnd) -> bool:
        """If so, the caller goes on with `due_steps`. If not, it must `release` and evaluate."""
        if self._plans is None or not self._is_no_news():
            self._plans = None
            return False
        self._round += 1
        has_lag, saving = False, []
        for address, screen in self._screens.items():
            screen.note_peaks(self._hops)
            has_lag |= screen.is_ahead
            if screen.is_saving:
                saving.append(address)
        self._plans.note_views(self._arrived)
        self._held.append(_Round(self._round, end, self._arrived, has_lag, saving))
        self._arrived = []
        return True

    def due_steps(self) -> list[Step]:
        """Of the round that has become too old to lead up to any news."""
        if len(self._held) <= self._most_held:
            return []
        oldest, following = self._held.popleft(), self._held[0]
        if oldest.number % self._every == 0:
            return [*self._steps_of(oldest), oldest.end]
        for scrape in oldest.scrapes:
            address = scrape.address
            self._skipped[address].add(
                scrape,
                is_near_a_save=address in oldest.saving or address in following.saving,
                precedes_a_lag=following.has_lag and address in self._upstreams,
            )
        return []

    def next_plan(self, now: float) -> Plan:
        """While it is quiet."""
        assert self._plans is not None
        if number := (self._round + 1) % self._every:
            return self._plans.routine(now, number)
        return self._plans.with_questions(now, due_by=now + HEARTBEAT)

    def end_quiet(self) -> None:
        self._plans = None

    def release(self) -> Iterator[Step]:
        """All that is held. It is no longer quiet, until an evaluation says that it is."""
        self._plans, self._is_releasing = None, True
        while self._held:
            oldest = self._held.popleft()
            yield from self._steps_of(oldest)
            yield oldest.end
        self._is_releasing = False
        arrived, self._arrived = self._arrived, []
        yield from map(self._given, arrived)

    def note(self, core: Core, plan: Plan) -> None:
        if self._is_releasing:
            return
        was_quiet, self._plans = self._plans is not None, None
        for known in (self._latest, self._answers, self._skipped):
            for address in known.keys() - plan.keys():
                del known[address]
        if not (self._every > 2 and core.is_settled and all(map(is_routine, plan.values()))):
            return
        bounds = core.bounds()
        if bounds is None or not (was_quiet or self._begin_screens(core, plan)):
            return
        for address, screen in self._screens.items():
            screen.allow(bounds.get(address, ()))
        viewed_at = {
            scrape.address: scrape.finished
            for held in self._held
            for scrape in held.scrapes
            if commands.has_view(scrape.replies)
        }
        self._plans = QuietPlans(plan, core.snapshot, core.memory.tracked.endpoints, viewed_at)

    def take_peaks(self) -> dict[str, ScreenedPeaks]:
        """Since they were last taken."""
        peaks = {}
        for address, screen in self._screens.items():
            if any(screen.peaks):
                peaks[address], screen.peaks = ScreenedPeaks(*screen.peaks), ScreenedPeaks()
        return peaks

    def up_to_date(self, report: DeploymentReport) -> DeploymentReport:
        """With the figures of the latest round, which the core may never see."""
        if self._plans is None or not self._held:
            return report
        gaps = {key: (each.upstream.gap(*each[1:]), each.line) for key, each in self._links.items()}
        return brought_up_to_date(report, self._screens, gaps)

    def _begin_screens(self, core: Core, plan: Plan) -> bool:
        snapshot, screens = core.snapshot, {}
        for address in plan:
            scrape = self._latest.get(address)
            if scrape is not None and scrape.failure is not None:
                continue  # an address that was only heard of
            if scrape is None or (vitals := read_vitals(scrape)) is None:
                return False
            screens[address] = NodeScreen(scrape, vitals, self._answers.setdefault(address, {}))
        self._screens, self._links, self._hops = screens, {}, snapshot.longest_chain
        self._upstreams = {link.upstream for link in snapshot.links}
        for link in snapshot.links:
            source = snapshot.nodes[link.upstream].current
            if source is None or link.upstream not in screens:
                return False
            if len(source.replicas) != len(screens[link.upstream].recent[-1].acks):
                return False
            line = source.replicas.index(link.line) if link.line in source.replicas else None
            replica = screens.get(link.replica)
            self._links[link.upstream, link.replica] = _Link(screens[link.upstream], line, replica)
        return True

    def _is_no_news(self) -> bool:
        screens, screened = self._screens, set()
        for scrape in self._arrived:
            screen = screens.get(scrape.address)
            if screen is None:
                earlier = self._latest.get(scrape.address)
                if earlier is None or scrape.failure != earlier.failure:
                    return False
                continue
            has_shaken_hands = scrape.new_connection or scrape.trial or scrape.certificate
            if has_shaken_hands or scrape.resolved != screen.scrape.resolved:
                return False
            if not screen.take(scrape):
                return False
            screened.add(scrape.address)
        if len(screened) != len(screens):
            return False
        for upstream, line, replica in self._links.values():
            upstream.read_link(line, replica, self._hops)
        return all(map(NodeScreen.is_within_bounds, screens.values()))

    def _steps_of(self, held: _Round) -> Iterator[Scrape]:
        older = [
            kept
            for scrape in held.scrapes
            if (skipped := self._skipped.get(scrape.address))
            for kept in skipped.take_before(scrape)
        ]
        yield from sorted(older, key=lambda scrape: scrape.finished)
        yield from map(self._given, held.scrapes)

    def _given(self, scrape: Scrape) -> Scrape:
        address = scrape.address
        self._latest[address] = scrape
        # While it is quiet, every answer is the same as the one that is kept.
        if self._plans is None and not scrape.replies.keys() <= commands.EVERY_POLL:
            self._answers.setdefault(address, {}).update(
                (command, steady_part(command, reply)[0])
                for command, reply in scrape.replies.items()
                if command not in commands.EVERY_POLL
            )
        skipped = self._skipped.pop(address, None)
        return skipped.counted_in(scrape) if skipped else scrape
