"""Saves the work of evaluating the rounds in which nothing happens.

While a deployment is settled, each reply is only screened, and the latest is held. At the first
reply that shows anything new, the core gets the held round and then that reply. So it always sees
the last sample before a fault and the first one after it, as soon as it would have without this.
"""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from redismon.engine.alerts import State
from redismon.engine.core import Core
from redismon.facts.commands import has_occasional
from redismon.facts.observations import Failure, Observation, Plan, Scrape, Waiting
from redismon.parse.screen import Vitals, read_vitals, shows_nothing_new, shows_the_same_trouble
from redismon.parse.view_screen import has_view, steady_view
from redismon.report.result import DeploymentReport, Severity
from redismon.tracking.falls import REFILLS_WITHIN

# The rules run at least this often, for what is too slow or too fine for the screen.
MOST_ROUNDS = 10
LONGEST = 10.0
SETTLES_IN = 5.0
# Under load, an alert's timer may be noticed this late. Longer gaps would make samples stale.
MOST_ROUNDS_UNSETTLED = 3
LONGEST_UNSETTLED = 4.0
LONGEST_BEHIND = 6.0  # while later rounds already wait to be evaluated
FALL_IS_JUDGED_WITHIN = REFILLS_WITHIN + 4.0
SLOW_REPLY = 0.25
# Under load, replies wait for this process. If that counted as news, the load would never fall.
SLOW_REPLY_UNDER_LOAD = 2.0


class RoundEnd(NamedTuple):
    now: float  # on the steady clock
    wall: float


class _Node(Struct, gc=False):
    latest: Scrape
    vitals: Vitals | None = None
    evaluated: Vitals | None = None
    is_unread: bool = True  # `vitals` is older than `latest`
    waits_since: float | None = None
    view: int | None = None  # the last that it gave of its cluster or its Sentinel groups


class QuietFilter:
    """It yields what the core must take, and where the core must evaluate, before it goes on."""

    def __init__(self, interval: float) -> None:
        self._most_rounds = min(MOST_ROUNDS, int(LONGEST / interval))
        self._most_unsettled = min(MOST_ROUNDS_UNSETTLED, int(LONGEST_UNSETTLED / interval))
        self._longest_behind = min(2 * MOST_ROUNDS_UNSETTLED * interval, LONGEST_BEHIND)
        self._round = self._rounds_left = 0
        self._is_loaded = False
        self._nodes: dict[str, _Node] = {}
        self._held: dict[str, Scrape] = {}  # from earlier rounds
        self._held_at = RoundEnd(0.0, 0.0)
        self._arrived: list[Scrape] = []  # in this round
        self._outline: object = None
        self._changed_at = self._evaluated_at = 0.0
        self._core: Core | None = None

    @property
    def is_holding(self) -> bool:
        return bool(self._held or self._arrived)

    def stagger(self, share: float) -> None:
        """Deployments with different shares, from 0 to 1, are evaluated in different rounds."""
        self._round = round(share * MOST_ROUNDS)

    def absorbs(self, observation: Observation) -> bool:
        """Whether it is no news. If so, nothing more need be done with it."""
        if not (self._rounds_left and self._is_no_news(observation)):
            return False
        if isinstance(observation, Scrape):
            self._arrived.append(observation)
        return True

    def observe(self, observation: Observation) -> Iterator[Observation | RoundEnd]:
        if self.absorbs(observation):
            return
        if self._rounds_left:
            yield from self.interrupt()
        if isinstance(observation, Scrape):
            self._remember(observation)
        yield observation

    def interrupt(self) -> Iterator[Scrape | RoundEnd]:
        """What is held. The present round will be evaluated."""
        arrived, self._arrived = self._arrived, []
        if self._held:
            yield from self.release()
            yield self._held_at
        self._rounds_left = 0
        yield from arrived

    def may_skip(self, end: RoundEnd, is_latest: bool) -> bool:
        """If so, the caller must `skip`, and otherwise `release` and evaluate."""
        gap = end.now - self._evaluated_at
        if self._rounds_left == 1 and not is_latest:
            return gap < self._longest_behind
        return self._rounds_left > 1 and gap < LONGEST

    def skip(self, end: RoundEnd) -> list[Scrape]:
        self._round += 1
        self._rounds_left = max(self._rounds_left - 1, 1)
        self._held_at = end
        return self._hold_arrived()

    def next_plan(self, plan: Plan) -> Plan:
        """After a skipped round. Cluster members and Sentinels go on taking turns."""
        core = self._core
        if core is None or not (core.snapshot.clusters or core.snapshot.sentinels):
            return plan
        return core.pass_turns(
            {a: each.finished for a, each in self._held.items() if has_view(each)}
        )

    def _hold_arrived(self) -> list[Scrape]:
        """Returns the views that they replace, or the core's views would grow old."""
        arrived, self._arrived, views = self._arrived, [], []
        for scrape in arrived:
            earlier = self._held.get(scrape.address)
            if earlier is not None and has_view(earlier) and not has_view(scrape):
                views.append(earlier)
            self._held[scrape.address] = scrape
        return views

    def release(self) -> Iterator[Scrape]:
        """Each node's latest reply."""
        yield from self._hold_arrived()
        latest, self._held, self._rounds_left = self._held, {}, 0
        yield from latest.values()

    def note(
        self, core: Core, report: DeploymentReport, now: float, is_loaded: bool = False
    ) -> None:
        """After each evaluation."""
        if core is not self._core:
            self._core, self._outline = core, None
        self._evaluated_at, self._round = now, self._round + 1
        self._is_loaded = is_loaded
        endpoints = core.memory.tracked.endpoints
        for address in self._nodes.keys() - endpoints.keys():
            del self._nodes[address]
        may_skip = _allows_gaps(core)
        outline = _outline(report) if may_skip and _is_settled(core) else None
        if outline is None or outline != self._outline:
            self._outline, self._changed_at = outline, now
        if now - self._changed_at >= SETTLES_IN:
            every = self._most_rounds
        else:
            every = self._most_unsettled if may_skip and is_loaded else 1
        self._rounds_left = every - self._round % every if every > 1 else 0
        for node in self._nodes.values() if self._rounds_left else ():
            if node.is_unread:
                node.vitals, node.is_unread = read_vitals(node.latest, node.vitals), False
            node.evaluated = node.vitals

    def _is_no_news(self, observation: Observation) -> bool:
        if not isinstance(observation, Scrape | Waiting):
            return False
        node = self._nodes.get(observation.address)
        if node is None:
            return False
        failure: Failure | None = node.latest.failure
        if isinstance(observation, Waiting):
            # Under load, an answer may only be waiting for this process to read it.
            is_first_wait = node.waits_since != observation.started
            node.waits_since = observation.started
            return failure is not None or (self._is_loaded and is_first_wait)
        if observation.resolved != node.latest.resolved or observation.new_connection:
            return False
        if observation.trial is not None:
            return False
        if failure is not None or observation.failure is not None:
            return observation.failure == failure
        slow_reply = SLOW_REPLY_UNDER_LOAD if self._is_loaded else SLOW_REPLY
        if observation.finished - observation.started > slow_reply:
            return False
        if has_occasional(observation.replies.keys()):
            return False
        if has_view(observation) and steady_view(observation) != node.view:
            return False
        return self._passes_screen(node, observation)

    def _passes_screen(self, node: _Node, scrape: Scrape) -> bool:
        before, evaluated = node.vitals, node.evaluated
        vitals = read_vitals(scrape, before)
        if not (vitals and before and evaluated):
            return False
        if not shows_nothing_new(vitals, before, evaluated):
            may_wait = self._is_loaded and self._most_unsettled > 1
            if not (may_wait and shows_the_same_trouble(vitals, before, evaluated)):
                return False
            self._rounds_left = min(self._rounds_left, self._most_unsettled)
        node.latest, node.vitals = scrape, vitals
        return True

    def _remember(self, scrape: Scrape) -> None:
        if (node := self._nodes.get(scrape.address)) is None:
            node = self._nodes[scrape.address] = _Node(scrape)
        node.latest, node.is_unread = scrape, True
        if has_view(scrape):
            node.view = steady_view(scrape)


def _allows_gaps(core: Core) -> bool:
    """Nothing waits for the next sample to confirm it."""
    tracked = core.memory.tracked
    if core.memory.maintenance.windows:
        return False
    servers, since = core.snapshot.servers, core.snapshot.now - FALL_IS_JUDGED_WITHIN
    if any(node.history.keyspace.falls_since(since) for node in servers):
        return False
    is_suspected = any(link.drift.suspected for link in tracked.links)
    return not (is_suspected or tracked.losses.found or tracked.splits.found)


def _is_settled(core: Core) -> bool:
    """No timer is about to run out."""
    memory = core.memory
    paged = {member for incident in memory.incidents for member in incident.members}
    return (
        not core.happened
        and all(alert.state is State.FIRING for alert in memory.alerts)
        and all(alert.severity is Severity.INFO or alert.id in paged for alert in memory.alerts)
        and all(incident.members for incident in memory.incidents)
    )


def _outline(report: DeploymentReport) -> object:
    return (
        [(node.address, node.role, node.condition) for node in report.nodes],
        [(link.upstream, link.replica, link.state) for link in report.links],
        [(finding.id, finding.severity) for finding in report.findings],
    )
