"""The daemon's answer to "can this node be stopped?"."""

import asyncio

from redismon.collect.monitor import Monitor
from redismon.engine.core import Core
from redismon.engine.failover import needs_another_poll, stop_verdict
from redismon.report.result import NodeVerdict

LONGEST_WAIT = 20.0  # a connection lasts for 30 s
LOOKS_EVERY = 0.05


async def can_stop(monitor: Monitor, address: str) -> NodeVerdict | None:
    """A rollout asks just after it has stopped another node, so a yes waits for the next polls."""
    for name, core in monitor.cores().items():
        if core.find(address):
            monitor.catch_up(name)
    asked_at = monitor.now()
    verdict = stop_verdict(list(monitor.cores().values()), address, asked_at)
    its_cores = (core for core in monitor.cores().values() if core.find(address))
    if verdict is None or not (verdict.safe or needs_another_poll(its_cores)):
        return verdict
    while monitor.now() < asked_at + LONGEST_WAIT and not all(
        _has_polled(core, asked_at) for core in monitor.cores().values() if core.find(address)
    ):
        monitor.evaluate_next_round()
        await asyncio.sleep(LOOKS_EVERY)
    return stop_verdict(list(monitor.cores().values()), address, monitor.now(), since=asked_at)


def _has_polled(core: Core, since: float) -> bool:
    """Nodes that cannot be read are not waited for."""
    snapshot = core.snapshot
    samples = (node.current for node in snapshot.watched if not snapshot.why_unread(node))
    return all(sample.time - sample.latency >= since for sample in samples if sample)
