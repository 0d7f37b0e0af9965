"""The daemon's answer to "can these nodes be stopped?"."""

import asyncio

from redismon.collect.monitor import Monitor
from redismon.collect.resolver import Resolver
from redismon.collect.spellings import with_spellings
from redismon.engine.core import Core
from redismon.engine.failover import needs_another_poll, stop_verdict
from redismon.engine.selection import Selection, find_node, select
from redismon.facts.planned import StopQuestion
from redismon.facts.unknown import below
from redismon.report.result import StopVerdict

LONGEST_WAIT = 20.0  # a connection lasts for 30 s
CHECKS_EVERY = 0.05
MOST_POLLS = 4  # while an acknowledgement is a second late


class Gate:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._resolver = Resolver()  # its own, so that no question holds up a poll's lookup

    async def can_stop(self, question: StopQuestion) -> StopVerdict:
        return (await self.ask(question))[0]

    async def ask(self, question: StopQuestion) -> tuple[StopVerdict, Selection]:
        """A rollout asks just after it has stopped another node, so a yes waits for the next polls.

        The verdict holds until the caller's next `await`, so the caller can reserve the nodes.
        """
        monitor, until = self._monitor, self._monitor.now() + LONGEST_WAIT
        question = await with_spellings(question, self._resolver, self._is_known)
        for name in self._deployments_of(question):
            monitor.catch_up(name)
        verdict = stop_verdict(self._cores, question, monitor.now())
        for polls in range(MOST_POLLS):
            if verdict.is_unknown or (polls and monitor.now() >= until):
                break
            is_settled = (
                polls > 0 if verdict.safe else not needs_another_poll(self._cores, question)
            )
            if is_settled:
                break
            since = monitor.now()
            await self._next_polls(self._deployments_of(question), since, until)
            for name in self._deployments_of(question):
                monitor.work_off(name)  # in a storm, later polls may wait to be evaluated
            verdict = stop_verdict(self._cores, question, monitor.now(), since)
        return verdict, select(self._cores, question)

    @property
    def _cores(self) -> list[Core]:
        return list(self._monitor.cores().values())

    def _is_known(self, address: str) -> bool:
        return any(find_node(core, address) for core in self._cores)

    def _deployments_of(self, question: StopQuestion) -> set[str]:
        return {each.core.deployment.name for each in select(self._cores, question).whole}

    async def _next_polls(self, deployments: set[str], since: float, until: float) -> None:
        monitor = self._monitor

        def concerned() -> list[Core]:
            return [core for core in self._cores if core.deployment.name in deployments]

        for core in concerned():
            core.allow_profiles()
        while monitor.now() < until and not all(_has_polled(core, since) for core in concerned()):
            for core in concerned():
                monitor.evaluate_next_round(core.deployment.name)
            await asyncio.sleep(CHECKS_EVERY)


def _has_polled(core: Core, since: float) -> bool:
    """Nodes that cannot be read are not waited for."""
    snapshot = core.snapshot
    nodes = [node for node in snapshot.watched if not snapshot.why_unread(node)]
    if any(below(node.old_profile_at, since) for node in nodes):
        return False
    samples = (node.current for node in nodes)
    return all(sample.time - sample.latency >= since for sample in samples if sample)
