"""Polls one deployment round after round, as its core's plan says."""

import asyncio
import logging
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from redismon.collect.access import Access
from redismon.collect.clock import Clock
from redismon.collect.descriptors import PLENTY, REMEDY
from redismon.collect.histogram import Histogram
from redismon.collect.resolver import Resolver
from redismon.collect.session import Session
from redismon.config.schema import Deployment
from redismon.engine.core import Core
from redismon.facts.address import ip_of, join_address, split_address
from redismon.facts.observations import (
    Failure,
    FailureKind,
    Observation,
    Poll,
    Resolution,
    Scrape,
    Waiting,
)
from redismon.facts.planned import Retirement, Window
from redismon.report.result import DeploymentReport, Status, worst_status

log = logging.getLogger(__name__)

BATCH = 50  # polls started together; a large deployment's are spread over the interval
SPREAD_OVER = 0.6  # of the interval, which leaves room to wait for answers and to judge
LONGEST_GRACE = 0.5
URGENT_ROUNDS = 8
PAUSE = 1.0  # a poll that spans a longer pause of this process says nothing of the server
EAGER_RETRIES_FOR = 12.0  # so that a quick restart is seen to end before it can page
LATENESS_BOUNDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0)
_TIMEOUTS = (FailureKind.TIMEOUT, FailureKind.DNS)
_NO_DESCRIPTOR = Failure(FailureKind.LOCAL, f"the limit on file descriptors is reached; {REMEDY}")


@dataclass
class Shared:
    """What the watchers of one process have in common."""

    clock: Clock = field(default_factory=Clock)
    resolver: Resolver = field(default_factory=Resolver)
    lateness: Histogram = field(default_factory=lambda: Histogram(LATENESS_BOUNDS))
    polls_skipped: int = 0
    room: int = PLENTY  # connections that the limit on file descriptors allows
    connections: int = 0


@dataclass(slots=True)
class _Slot:
    session: Session
    task: asyncio.Task[None] | None = None
    started: float = 0.0
    finished: float = 0.0
    failing_since: float | None = None
    retry_at: float = 0.0
    completed: int = 0


class Watcher:
    def __init__(
        self,
        core: Core,
        shared: Shared,
        interval: float,
        timeout: float,
        on_report: Callable[[DeploymentReport], None],
    ) -> None:
        self.core = core
        self.interval = interval
        self.timeout = timeout
        self.judged_at: float | None = None
        # Called with each step's observations, steady time and Unix time, for recordings.
        self.on_step: Callable[[list[Observation], float, float], None] | None = None
        # No poll may outlast it.
        self.deadline = float("inf")
        self._failing = False
        self._shared = shared
        self._on_report = on_report
        self._access = Access(core.deployment)
        self._slots: dict[str, _Slot] = {}
        self._observed: list[Observation] = []
        self._awaited: set[str] = set()
        self._answered = asyncio.Event()
        self._names = _host_names(core.deployment)
        self.report, self._plan = core.evaluate(shared.clock.now(), time.time())

    async def run(self, phase: float = 0.0) -> None:
        """Poll until cancelled. After the first round, rounds start `phase` into the interval."""
        clock = self._shared.clock
        try:
            due = clock.now()
            await self.round(due)
            due += phase
            while True:
                due += self.interval
                behind = clock.now() - due
                if behind > self.interval:
                    missed = int(behind / self.interval)
                    self._shared.polls_skipped += missed * len(self._plan)
                    due += missed * self.interval
                await asyncio.sleep(max(due - clock.now(), 0))
                await self.round(due)
        finally:
            await self.close()

    async def round(self, due: float) -> None:
        clock, polls = self._shared.clock, list(self._plan.values())
        pace = self.interval * SPREAD_OVER / max(len(polls), 1)
        for first in range(0, len(polls), BATCH):
            start = due + first * pace
            if first:
                await asyncio.sleep(max(start - clock.now(), 0))
            late = max(clock.now() - start, 0)
            for poll in polls[first : first + BATCH]:
                if self._start(poll):
                    self._shared.lateness.observe(late)
        await self._settle()
        # What an answer has just revealed is followed up now, not an interval later.
        for _ in range(URGENT_ROUNDS):
            urgent = [poll for poll in self._plan.values() if poll.urgent and self._is_idle(poll)]
            if not urgent:
                break
            for count, poll in enumerate(urgent, 1):
                self._start(poll)
                if count % BATCH == 0:
                    await asyncio.sleep(0)
            await self._settle()

    def unfinished(self, polls: int, begun_before: float) -> bool:
        """Whether a node that has not failed has answered fewer polls, or owes an earlier one."""
        for address in self._plan:
            slot = self._slots.get(address)
            node = self.core.snapshot.nodes.get(address)
            if slot is None:
                if node is not None and node.failure is _NO_DESCRIPTOR:
                    continue
                return True
            unreachable = node and node.only_heard_of and slot.task and not slot.session.connected
            if slot.failing_since is not None or unreachable:
                continue
            if slot.completed < polls or (slot.task and slot.started < begun_before):
                return True
        return False

    def retry(self) -> None:
        """Try again what was refused, and read the settings anew: either may have been fixed."""
        for slot in self._slots.values():
            slot.retry_at = 0.0
        self.core.ask_again()

    def adopt(self, deployment: Deployment) -> None:
        """Other targets, labels or secrets. The connections that work are kept."""
        has_polled = self.judged_at is not None
        if has_polled:
            self.evaluate()  # so that no sample is left half taken in
        self._access.adopt(deployment)
        self._names = {key: self._names.get(key, ()) for key in _host_names(deployment)}
        self.core = Core(deployment, self.interval, memory=self.core.memory)
        for slot in self._slots.values():
            slot.retry_at = 0.0
        if has_polled:
            self.evaluate()

    def tell(self, announcement: Window | Retirement) -> None:
        self._observe(announcement)
        self.evaluate()
        for slot in self._slots.values():
            slot.retry_at = 0.0  # a node that is back after its maintenance must be seen at once

    async def close(self) -> None:
        tasks = [slot.task for slot in self._slots.values() if slot.task]
        for address in list(self._slots):
            self._drop(address)
        await asyncio.gather(*tasks, return_exceptions=True)

    def _is_idle(self, poll: Poll) -> bool:
        slot = self._slots.get(poll.address)
        return slot is None or (slot.task is None and slot.failing_since is None)

    def _start(self, poll: Poll) -> bool:
        shared, slot = self._shared, self._slots.get(poll.address)
        if slot is None:
            if shared.connections >= shared.room:
                now = shared.clock.now()
                self._observe(Scrape(poll.address, now, now, failure=_NO_DESCRIPTOR))
                return False
            shared.connections += 1
            session = Session(
                poll.address, self._access, shared.resolver, shared.clock, self.timeout
            )
            slot = self._slots[poll.address] = _Slot(session)
        now = shared.clock.now()
        if slot.task is not None or now < slot.retry_at or now >= self.deadline:
            return False
        if slot.finished > (self.judged_at or 0):
            poll = self.core.replan(poll)
        slot.started, slot.task = now, asyncio.create_task(self._poll(slot, poll))
        if slot.failing_since is None:
            self._awaited.add(poll.address)
        return True

    async def _poll(self, slot: _Slot, poll: Poll) -> None:
        clock = self._shared.clock
        lost = clock.lost(slot.started)
        try:
            scrape = await slot.session.poll(poll, self.deadline)
            lost = clock.lost(scrape.finished) - lost
            if lost > PAUSE and (scrape.failure is None or scrape.failure.kind in _TIMEOUTS):
                self._shared.polls_skipped += 1
                return
            cut_short = scrape.failure and scrape.finished >= self.deadline - 0.01
            if cut_short and slot.completed and scrape.finished - slot.started < self.timeout:
                return  # the run is over, and this poll was not given its time
            self._note_outcome(slot, scrape)
            self._observe(replace(scrape, started=scrape.started + lost) if lost else scrape)
        except Exception as error:
            log.error("reading %s failed: %r", poll.address, error)
            log.debug("where it failed", exc_info=error)
            failure = Failure(FailureKind.LOCAL, f"redismon failed with {type(error).__name__}")
            scrape = Scrape(poll.address, slot.started, clock.now(), failure=failure)
            self._note_outcome(slot, scrape)
            self._observe(scrape)
        finally:
            slot.task = None
            self._awaited.discard(poll.address)
            if not self._awaited:
                self._answered.set()

    def _note_outcome(self, slot: _Slot, scrape: Scrape) -> None:
        slot.completed += 1
        slot.finished = scrape.finished
        failure = scrape.failure
        if failure is None:
            slot.failing_since = None
            return
        if slot.failing_since is None:
            slot.failing_since = scrape.started
        failing_for = scrape.finished - slot.failing_since
        if failure.blinds or failing_for > EAGER_RETRIES_FOR:
            # Each refused login lands in the server's ACL log, so those back off furthest.
            hopeless = failure.blinds or not slot.session.has_answered
            longest = self.interval * (15 if hopeless else 3)
            slot.retry_at = scrape.finished + min(failing_for / 2, longest) * random.random()

    def _observe(self, observation: Observation) -> None:
        self.core.observe(observation)
        if self.on_step is not None:
            self._observed.append(observation)

    async def _settle(self) -> None:
        """Wait a little for the answers, then judge. A slow node is left to finish alone."""
        if self._awaited:
            self._answered.clear()
            grace = min(self.interval * (1 - SPREAD_OVER) / 2, LONGEST_GRACE)
            timer = asyncio.get_running_loop().call_later(grace, self._answered.set)
            try:
                await self._answered.wait()
            finally:
                timer.cancel()
            self._awaited.clear()
        else:
            await asyncio.sleep(0.005)  # long enough for a connection to be refused again
        self.evaluate()

    def evaluate(self) -> None:
        for address, slot in self._slots.items():
            if slot.task is not None:
                self._observe(Waiting(address, slot.started))
        self._follow_names()
        now, wall = self._shared.clock.now(), time.time()
        try:
            self.report, self._plan = self.core.evaluate(now, wall)
        except Exception as error:
            self._judging_failed(error)
            return
        self.judged_at, self._failing = now, False
        for address in self._slots.keys() - self._plan.keys():
            self._drop(address)
        if self.on_step is not None:
            observed, self._observed = self._observed, []
            self.on_step(observed, now, wall)
        self._on_report(self.report)

    def _judging_failed(self, error: Exception) -> None:
        """The other deployments go on. This one shows as unknown, and soon as stalled."""
        if not self._failing:
            log.error("judging %s failed; please report it: %r", self.report.name, error)
            log.debug("where it failed", exc_info=error)
        self._failing = True
        self._observed.clear()
        self.report = replace(
            self.report, status=worst_status((self.report.status, Status.UNKNOWN))
        )

    def _follow_names(self) -> None:
        for (host, port), before in self._names.items():
            found = self._shared.resolver.known(host)
            if found != before:
                self._names[host, port] = found
                # A host's IPv6 address is no second server.
                family = [ip for ip in found if ":" not in ip] or found
                members = tuple(join_address(ip, port) for ip in family)
                self._observe(Resolution(join_address(host, port), members))

    def _drop(self, address: str) -> None:
        slot = self._slots.pop(address)
        self._shared.connections -= 1
        if slot.task is not None:
            slot.task.cancel()
        slot.session.close()


def _host_names(deployment: Deployment) -> dict[tuple[str, int], tuple[str, ...]]:
    """The targets that are names, each with the addresses that it last resolved to."""
    names = (split_address(target.address) for target in deployment.targets)
    return {(host, port): () for host, port in names if port and not ip_of(host)}
