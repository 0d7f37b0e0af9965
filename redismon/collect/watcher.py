"""Polls one deployment round after round, as its core's plan says."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from itertools import filterfalse

from msgspec.structs import replace

from redismon.collect.access import Access
from redismon.collect.clock import wake
from redismon.collect.descriptors import REMEDY
from redismon.collect.evaluator import Evaluator
from redismon.collect.failures import own_failure
from redismon.collect.session import Session
from redismon.collect.shared import SharedResources
from redismon.collect.slot import TIMEOUTS, Slot
from redismon.config.schema import Deployment
from redismon.engine.core import Core
from redismon.engine.quiet_filter import RoundEnd
from redismon.facts.address import ip_of, join_address, split_address
from redismon.facts.commands import is_occasional
from redismon.facts.observations import (
    Failure,
    FailureKind,
    Observation,
    Plan,
    Poll,
    Resolution,
    Scrape,
    Waiting,
)
from redismon.facts.planned import Retirement, Window
from redismon.report.result import DeploymentReport
from redismon.waiting import wait_at_most

BATCH = 50  # polls started together; a large deployment's are spread over the interval
SPREAD_OVER = 0.6  # of the interval, which leaves room to wait for answers and to evaluate
LONGEST_GRACE = 0.5
OFF_BEAT = 0.54  # of the interval; by default, it keeps step with no round period up to 10 s
URGENT_ROUNDS = 8
LONGEST_BACKLOG = 8.0  # seconds of rounds; more polls would only make every page later
PAUSE = 1.0  # a poll that spans a longer pause of this process says nothing of the server
_NO_DESCRIPTOR = Failure(FailureKind.LOCAL, f"the limit on file descriptors is reached; {REMEDY}")


class Watcher:
    def __init__(
        self,
        core: Core,
        shared: SharedResources,
        interval: float,
        timeout: float,
        on_report: Callable[[DeploymentReport], None],
    ) -> None:
        self.evaluator = Evaluator(core, shared, interval, on_report)
        self.interval = interval
        self.timeout = timeout
        # No poll may outlast it.
        self.deadline = float("inf")
        self._shared = shared
        self._access = Access(core.deployment)
        self._slots: dict[str, Slot] = {}
        self._slots_follow: Plan | None = None
        self._awaited: set[str] = set()
        self._answered: asyncio.Future[None] | None = None
        self._names = _host_names(core.deployment)
        self._observe = self.evaluator.observe

    async def run(self, phase: float = 0.0) -> None:
        """Poll until cancelled. After the first round, rounds start `phase` into each interval."""
        clock, loop = self._shared.clock, asyncio.get_running_loop()
        self.evaluator.quiet_filter.stagger(phase / self.interval)
        try:
            await self._access.run_password_commands()
            due = clock.now()
            await self.round(due)
            due += (phase - due) % self.interval
            due -= self.interval if due - clock.now() > self.interval / 2 else 0
            while True:
                is_off_beat = any(poll.off_beat for poll in self.evaluator.plan.values())
                due += self.interval * (OFF_BEAT if is_off_beat else 1)
                behind = clock.now() - due
                if behind > self.interval:
                    missed = int(behind / self.interval)
                    self._shared.polls_skipped += missed * len(self.evaluator.plan)
                    due += missed * self.interval
                await clock.wait(due, loop.create_future())
                if self.evaluator.backlog.rounds * self.interval > LONGEST_BACKLOG:
                    self._shared.polls_skipped += len(self.evaluator.plan)
                else:
                    await self.round(due)
        finally:
            await self.close()

    async def round(self, due: float) -> None:
        clock, polls = self._shared.clock, list(self.evaluator.plan.values())
        pace = self.interval * SPREAD_OVER / max(len(polls), 1)
        for first in range(0, len(polls), BATCH):
            start = due + first * pace
            if first:
                await asyncio.sleep(max(start - clock.now(), 0))
            late = max(clock.now() - start, 0)
            started = sum(map(self._start, polls[first : first + BATCH]))
            self._shared.lateness.observe(late, started)
        # What an answer has just revealed is followed up now, not an interval later.
        for follow_up in range(URGENT_ROUNDS + 1):
            await self._wait_for_answers()
            if not await self._end_round(until=due + self.interval) or follow_up == URGENT_ROUNDS:
                break
            plan = self.evaluator.plan
            urgent = [poll for poll in plan.values() if poll.urgent and self._is_idle(poll)]
            if not urgent:
                break
            for count, poll in enumerate(urgent, 1):
                self._start(poll)
                if count % BATCH == 0:
                    await asyncio.sleep(0)

    def unfinished(self, polls: int, begun_before: float) -> bool:
        """Whether a node that has not failed has answered fewer polls, or owes an answer."""
        for address, poll in self.evaluator.plan.items():
            slot = self._slots.get(address)
            node = self.evaluator.core.snapshot.nodes.get(address)
            if slot is None:
                if node is not None and node.failure is _NO_DESCRIPTOR:
                    continue
                return True
            slot.follow(poll)
            unreachable = node and node.only_heard_of and slot.task and not slot.session.connected
            if slot.failing_since is not None or unreachable:
                continue
            if slot.completed < polls or poll.urgent or (slot.task and slot.started < begun_before):
                return True
        return False

    def retry(self) -> None:
        """Try again what was refused, and read the settings anew: either may have been fixed."""
        for slot in self._slots.values():
            slot.retry_at = 0.0
        self.evaluator.ask_again()

    def adopt(self, deployment: Deployment) -> None:
        """Other targets, labels or secrets. The connections that work are kept."""
        evaluator = self.evaluator
        has_polled = evaluator.evaluated_at is not None
        if has_polled:
            self.evaluate()  # so that no sample is left half taken in
        self._access.adopt(deployment)
        self._names = {key: self._names.get(key, ()) for key in _host_names(deployment)}
        evaluator.core = Core(deployment, self.interval, memory=evaluator.core.memory)
        for slot in self._slots.values():
            slot.retry_at = 0.0
        if has_polled:
            self.evaluate()

    def tell(self, *announcements: Window | Retirement) -> None:
        for each in announcements:
            self._observe(each)
        self.evaluate()
        for slot in self._slots.values():
            slot.retry_at = 0.0  # a node that is back after its maintenance must be seen at once

    def evaluate(self) -> None:
        self.evaluator.evaluate(self._the_rest())
        self._drop_unplanned()

    def catch_up(self) -> None:
        if self.evaluator.is_behind:
            self.evaluate()

    def stop(self) -> None:
        """Nothing more is observed or reported. Its task must be cancelled too."""
        self._drop(*self._slots)
        self.evaluator.backlog.clear()

    async def close(self) -> None:
        tasks = [slot.task for slot in self._slots.values() if slot.task]
        self._drop(*self._slots)
        await asyncio.gather(*tasks, return_exceptions=True)

    def _is_idle(self, poll: Poll) -> bool:
        slot = self._slots.get(poll.address)
        is_free = slot is None or (not slot.is_busy and slot.failing_since is None)
        return is_free and not self._access.should_wait(poll)

    def _start(self, poll: Poll) -> bool:
        shared, slot = self._shared, self._slots.get(poll.address)
        if poll.awaits_confirmation and self._access.should_wait(poll):
            return False
        if slot is None:
            if self._access.awaits_password:
                return False
            if shared.connections >= shared.room:
                now = shared.clock.now()
                self._observe(Scrape(poll.address, now, now, failure=_NO_DESCRIPTOR))
                return False
            shared.connections += 1
            session = Session(
                poll.address, self._access, shared.resolver, shared.clock, self.timeout
            )
            slot = self._slots[poll.address] = Slot(session)
        now = shared.clock.now()
        if slot.is_busy or now >= self.deadline:
            return False
        slot.follow(poll)
        if slot.failing_since is not None and now < slot.retry_at:
            return False
        poll = self._still_needed(poll, slot)
        slot.confirmed = poll.confirmed
        slot.started = now
        # A task costs more than the rest of a quiet poll, so it gets one only if it needs one.
        is_quiet = self.evaluator.quiet_filter.is_quiet
        if is_quiet and slot.session.send(poll, now, partial(self._take_answer, slot)):
            slot.sent, slot.span = poll, shared.clock.begin_span(now)
        else:
            slot.task = asyncio.create_task(self._poll(slot, poll))
        # Or a node that is back would be judged by its last failure, beside its peers' news.
        if not slot.is_silent:
            self._awaited.add(poll.address)
        return True

    def _still_needed(self, poll: Poll, slot: Slot) -> Poll:
        """The plan may be older than the node's last answer."""
        evaluator, planned_at = self.evaluator, self.evaluator.evaluated_at or 0
        if not evaluator.backlog:
            return evaluator.core.replan(poll) if slot.finished > planned_at else poll
        if slot.occasional_at > planned_at:
            routine = tuple(filterfalse(is_occasional, poll.commands))
            return replace(poll, commands=routine, with_trial=False)
        return poll

    def _take_answer(self, slot: Slot) -> None:
        if (poll := slot.sent) is None:
            return  # a task has taken over
        lost = self._shared.clock.end_span(slot.span)
        scrape = None if lost else slot.session.answer(poll)
        if scrape is None:
            self._hand_to_a_task(slot, poll, lost)
            return
        slot.sent = None
        slot.note(scrape, self.interval)
        self._observe(scrape)
        self._is_answered(poll.address)

    def _hand_to_a_task(self, slot: Slot, poll: Poll, lost: float) -> None:
        slot.sent, slot.task = None, asyncio.create_task(self._poll(slot, poll, lost))

    def _is_answered(self, address: str) -> None:
        self._awaited.discard(address)
        if not self._awaited:
            wake(self._answered)

    async def _poll(self, slot: Slot, poll: Poll, lost: float = 0.0) -> None:
        """`lost` is the time for which this process has stood still since the poll began."""
        clock = self._shared.clock
        span = clock.begin_span(clock.now())
        try:
            try:
                scrape = await slot.session.poll(poll, self.deadline)
            finally:
                lost += clock.end_span(span)
            if lost > PAUSE and (scrape.failure is None or scrape.failure.kind in TIMEOUTS):
                self._shared.polls_skipped += 1
                return
            cut_short = scrape.failure and scrape.finished >= self.deadline - 0.01
            if cut_short and slot.completed and scrape.finished - slot.started < self.timeout:
                return  # the run is over, and this poll was not given its time
            slot.note(scrape, self.interval)
            self._observe(replace(scrape, started=scrape.started + lost) if lost else scrape)
        except Exception as error:
            failure = own_failure(poll.address, error)
            scrape = Scrape(poll.address, slot.started, clock.now(), failure=failure)
            slot.note(scrape, self.interval)
            self._observe(scrape)
        finally:
            slot.task = None
            self._is_answered(poll.address)

    async def _wait_for_answers(self) -> None:
        """Only a little. A slow node is left to finish alone."""
        if not self._awaited:
            await asyncio.sleep(0.005)  # long enough for a silent node that is back to answer
            return
        grace = min(self.interval * (1 - SPREAD_OVER) / 2, LONGEST_GRACE)
        clock, self._answered = self._shared.clock, asyncio.get_running_loop().create_future()
        await clock.wait(clock.now() + grace, self._answered)
        while self._awaited:
            slot = self._slots.get(self._awaited.pop())
            if slot is not None and slot.sent is not None:
                self._hand_to_a_task(slot, slot.sent, clock.end_span(slot.span))

    async def _end_round(self, until: float) -> bool:
        """Whether it has been evaluated by `until`. The next round does not wait for that."""
        clock, has_caught_up = self._shared.clock, self.evaluator.backlog.has_caught_up
        for observation in self._the_rest():
            self._observe(observation)
        self.evaluator.end_round(RoundEnd(clock.now(), time.time()))
        if not has_caught_up.is_set() and self._shared.scheduler.longest_wait() < self.interval / 2:
            await wait_at_most(has_caught_up, until - clock.now())
        self._drop_unplanned()
        return has_caught_up.is_set()

    def _the_rest(self) -> list[Observation]:
        """The polls that are not answered yet, and the names that have moved."""
        rest: list[Observation] = [
            Waiting(a, s.started) for a, s in self._slots.items() if s.is_busy
        ]
        for (host, port), before in self._names.items():
            found = self._shared.resolver.known(host)
            if found != before:
                self._names[host, port] = found
                # A host's IPv6 address is no second server.
                family = [ip for ip in found if ":" not in ip] or found
                members = tuple(join_address(ip, port) for ip in family)
                rest.append(Resolution(join_address(host, port), members))
        return rest

    def _drop_unplanned(self) -> None:
        if (plan := self.evaluator.plan) is not self._slots_follow:
            self._slots_follow = plan
            self._drop(*self._slots.keys() - plan.keys())

    def _drop(self, *addresses: str) -> None:
        for address in addresses:
            slot = self._slots.pop(address)
            self._shared.connections -= 1
            if slot.task is not None:
                slot.task.cancel()
            if slot.sent is not None:
                slot.sent = None
                self._shared.clock.end_span(slot.span)
            slot.session.close()


def _host_names(deployment: Deployment) -> dict[tuple[str, int], tuple[str, ...]]:
    """The targets that are names, each with the addresses that it last resolved to."""
    names = (split_address(target.address) for target in deployment.targets)
    return {(host, port): () for host, port in names if port and not ip_of(host)}
