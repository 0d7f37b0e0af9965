"""What comes and goes leaves nothing behind, and reconnects are spread out."""

import asyncio
import gc
import os
import re
import time
from contextlib import AsyncExitStack, closing, suppress
from types import SimpleNamespace

import pytest
from msgspec import msgpack

from redismon.collect.shared import SharedResources
from redismon.collect.slot import Slot
from redismon.collect.watcher import Watcher
from redismon.config.schema import Deployment, Discovery, Target
from redismon.engine.core import Core
from redismon.facts.observations import Failure, FailureKind, Scrape
from tests.collect.test_bad_servers import bulk

AT_ONCE = 50
GENERATIONS = 40
PATIENCE = 60
REPLICA_LINE = b"slave%d:ip=127.0.0.1,port=%d,state=online,offset=9,lag=0\r\n"
REPLICA_INFO = (
    b"role:slave\r\nmaster_host:127.0.0.1\r\nmaster_port:%d\r\n"
    b"master_link_status:up\r\nslave_repl_offset:9\r\n"
)


class Pods:
    """A master whose replicas are all replaced at once, each by one at a new address."""

    def __init__(self):
        self.master, self.replicas = None, []
        self._listeners, self._writers = {}, set()

    @property
    def ports(self):
        return self.master, *self.replicas

    async def start(self):
        self.master = await self._listen()

    async def replace_replicas(self):
        self.replicas = [await self._listen() for _ in range(AT_ONCE)]
        for writer in self._writers:
            if port_of(writer.get_extra_info("socket")) not in self.ports:
                writer.transport.abort()

    def release(self, keep=()):
        """A port that is freed while it is still dialled could go to another test's server."""
        for port in self._listeners.keys() - keep:
            self._listeners.pop(port).close()

    async def _listen(self):
        listener = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self._listeners[port := port_of(listener.sockets[0])] = listener
        return port

    async def _serve(self, reader, writer):
        port = port_of(writer.get_extra_info("socket"))
        self._writers.add(writer)
        with suppress(OSError):
            while (request := await reader.read(65536)) and port in self.ports:
                for command in re.split(rb"\*\d+\r\n", request)[1:]:
                    writer.write(bulk(self._info(port) if command.endswith(b"INFO\r\n") else b""))
        self._writers.discard(writer)
        writer.close()

    def _info(self, port):
        if port != self.master:
            return REPLICA_INFO % self.master
        lines = (REPLICA_LINE % each for each in enumerate(self.replicas))
        return b"role:master\r\nmaster_repl_offset:9\r\n" + b"".join(lines)


def port_of(socket):
    return socket.getsockname()[1]


def descriptors():
    return len(os.listdir("/dev/fd"))


def test_two_thousand_nodes_come_and_go():
    async def run():
        pods, shared = Pods(), SharedResources()
        gc.collect()
        # For each node: its listener, and both ends of one connection.
        most_descriptors = descriptors() + 3 * (AT_ONCE + 1)
        async with AsyncExitStack() as stack:
            await pods.start()
            stack.callback(pods.release)
            targets = (Target(f"127.0.0.1:{pods.master}"),)
            discovery = Discovery(forget_lost_after=0)
            core = Core(Deployment(name="pods", targets=targets, discovery=discovery), 5.0)
            watcher = Watcher(core, shared, 0.05, 30.0, lambda _: None)
            stack.push_async_callback(watcher.close)
            sizes = []
            for _ in range(GENERATIONS):
                await pods.replace_replicas()
                expected = {(f"127.0.0.1:{port}", True) for port in pods.ports}
                deadline = time.monotonic() + PATIENCE
                while (
                    nodes := {(n.address, n.up) for n in watcher.evaluator.report.nodes}
                ) != expected:
                    assert time.monotonic() < deadline, nodes ^ expected
                    await watcher.round(shared.clock.now())
                pods.release(keep=pods.ports)
                while descriptors() > most_descriptors:
                    assert time.monotonic() < deadline, (descriptors(), most_descriptors)
                    await watcher.round(shared.clock.now())
                # The mock has tasks of its own, and a poll that is under way is no leak.
                polls = {t for t in asyncio.all_tasks() if t.get_coro().__name__ == "_poll"}
                left_behind = polls - {slot.task for slot in watcher._slots.values()}
                assert all(task.cancelling() for task in left_behind)
                assert shared.connections == AT_ONCE + 1
                sizes.append(len(msgpack.encode(core.memory)))
        return sizes, watcher.evaluator.report

    sizes, report = asyncio.run(run())
    assert sizes[-1] < 1.5 * sizes[4]
    assert len(report.links) == AT_ONCE
    assert [finding.rule for finding in report.findings] == ["redundancy_risk"]  # all on one host


def test_reconnects_after_an_outage_are_spread_out(lab, monkeypatch):
    monkeypatch.setattr("redismon.collect.slot.EAGER_RETRIES_FOR", 0)
    targets = tuple(Target(f"127.0.0.1:{lab.port()}") for _ in range(40))

    async def run():
        shared = SharedResources()
        core = Core(Deployment(name="outage", targets=targets), 0.02)
        watcher = Watcher(core, shared, 0.02, 30.0, lambda _: None)
        while max(node.polls for node in watcher.evaluator.report.nodes) < 40:
            await watcher.round(shared.clock.now())
        await watcher.close()
        return watcher.evaluator.report

    report = asyncio.run(asyncio.wait_for(run(), 60))
    assert {node.up for node in report.nodes} == {False}
    assert len({node.polls for node in report.nodes}) > 2


@pytest.mark.parametrize(("kind", "waits"), [("refused", False), ("timeout", True)])
def test_a_server_that_has_stopped_is_asked_in_every_round(kind, waits):
    slot = Slot(SimpleNamespace(has_answered=True))
    for second in range(2, 60, 2):
        slot.note(Scrape("a:1", second, second, failure=Failure(FailureKind(kind), "")), 2.0)
    assert bool(slot.retry_at) is waits


def test_a_round_waits_for_a_node_that_may_be_back(monkeypatch):
    monkeypatch.setattr("redismon.collect.watcher.LONGEST_GRACE", PATIENCE)
    is_back = asyncio.Event()

    async def serve(reader, writer):
        with closing(writer), suppress(OSError):
            while is_back.is_set() and (request := await reader.read(65536)):
                await asyncio.sleep(0.05)  # longer than a round waits for a silent node
                writer.write(bulk(b"role:master\r\n") * len(re.findall(rb"\*\d+\r\n", request)))

    async def run():
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            target = Target(f"127.0.0.1:{port_of(server.sockets[0])}")
            shared, interval = SharedResources(), 10.0 * PATIENCE
            core = Core(Deployment(name="back", targets=(target,)), interval)
            watcher = Watcher(core, shared, interval, PATIENCE, lambda _: None)
            for _ in range(2):
                await watcher.round(shared.clock.now())
                seen.append(watcher.evaluator.report.nodes[0].up)
                is_back.set()
            await watcher.close()

    seen = []
    asyncio.run(run())
    assert seen == [False, True]
