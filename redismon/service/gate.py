"""The daemon's answer to "can this node be stopped?"."""

import asyncio

from redismon.collect.monitor import Monitor
from redismon.engine.core import Core
from redismon.engine.failover import find_node, needs_another_poll, stop_verdict
from redismon.report.result import NodeVerdict

LONGEST_WAIT = 20.0  # a connection lasts for 30 s
CHECKS_EVERY = 0.05
MOST_POLLS = 4  # while an acknowledgement is a second late


async def can_stop(monitor: Monitor, address: str) -> NodeVerdict | None:
    """A rollout asks just after it has stopped another node, so a yes waits for the next polls.

    A server's run id may stand in place of its address.
    """
    for name in _deployments_of(monitor, address):
        monitor.catch_up(name)
    asked_at = monitor.now()
    verdict = stop_verdict(list(monitor.cores().values()), address, asked_at)
    for polls in range(MOST_POLLS):
        if verdict is None or (polls and monitor.now() >= asked_at + LONGEST_WAIT):
            break
        is_settled = polls > 0 if verdict.safe else not _may_be_late(monitor, address)
        if is_settled:
            break
        since = monitor.now()
        await _next_polls(monitor, address, since, until=asked_at + LONGEST_WAIT)
        for name in _deployments_of(monitor, address):
            monitor.work_off(name)  # in a storm, later polls may wait to be evaluated
        verdict = stop_verdict(list(monitor.cores().values()), address, monitor.now(), since)
    return verdict


def _deployments_of(monitor: Monitor, address: str) -> list[str]:
    return [name for name, core in monitor.cores().items() if find_node(core, address)]


def _may_be_late(monitor: Monitor, address: str) -> bool:
    return needs_another_poll(monitor.cores().values(), address)


async def _next_polls(monitor: Monitor, address: str, since: float, until: float) -> None:
    while monitor.now() < until and not all(
        _has_polled(core, since) for core in monitor.cores().values() if find_node(core, address)
    ):
        monitor.evaluate_next_round()
        await asyncio.sleep(CHECKS_EVERY)


def _has_polled(core: Core, since: float) -> bool:
    """Nodes that cannot be read are not waited for."""
    snapshot = core.snapshot
    samples = (node.current for node in snapshot.watched if not snapshot.why_unread(node))
    return all(sample.time - sample.latency >= since for sample in samples if sample)
