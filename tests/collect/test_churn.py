"""What comes and goes leaves nothing behind, and reconnects are spread out."""

import asyncio
import os
from contextlib import AsyncExitStack

from msgspec import msgpack

from redismon.collect.watcher import Shared, Watcher
from redismon.config.schema import Deployment, Discovery, Target
from redismon.engine.core import Core
from tests.collect.test_bad_servers import bulk

AT_ONCE = 50
GENERATIONS = 40


class Pods:
    """A master whose replicas are all replaced at once, each by one at a new address."""

    def __init__(self):
        self.replicas = {}
        self._writers = set()

    async def listen(self, info):
        async def serve(reader, writer):
            self._writers.add(writer)
            while request := await reader.read(65536):
                for command in request.split(b"*")[1:]:
                    writer.write(bulk(info().encode() if command.endswith(b"INFO\r\n") else b""))
            self._writers.discard(writer)
            writer.close()

        return await asyncio.start_server(serve, "127.0.0.1", 0)

    def master_info(self):
        lines = (
            f"slave{n}:ip=127.0.0.1,port={port},state=online,offset=9,lag=0\r\n"
            for n, port in enumerate(self.replicas)
        )
        return "role:master\r\nmaster_repl_offset:9\r\n" + "".join(lines)

    async def replace_replicas(self, master_port):
        info = f"role:slave\r\nmaster_host:127.0.0.1\r\nmaster_port:{master_port}\r\n"
        info += "master_link_status:up\r\nslave_repl_offset:9\r\n"
        old = self.replicas
        new = [await self.listen(lambda: info) for _ in range(AT_ONCE)]
        self.replicas = {port_of(server): server for server in new}
        for server in old.values():
            server.close()
        for writer in self._writers:
            if writer.get_extra_info("sockname")[1] in old:
                writer.transport.abort()


def port_of(server):
    return server.sockets[0].getsockname()[1]


def test_two_thousand_nodes_come_and_go():
    async def run():
        pods, shared = Pods(), Shared()
        async with AsyncExitStack() as stack:
            master = await pods.listen(pods.master_info)
            stack.callback(master.close)
            targets = (Target(f"127.0.0.1:{port_of(master)}"),)
            discovery = Discovery(forget_lost_after=0)
            core = Core(Deployment(name="pods", targets=targets, discovery=discovery), 5.0)
            watcher = Watcher(core, shared, 0.05, 30.0, lambda _: None)
            beat = asyncio.create_task(shared.clock.beat())
            stack.callback(beat.cancel)
            stack.push_async_callback(watcher.close)
            sizes = []
            for _ in range(GENERATIONS):
                await pods.replace_replicas(port_of(master))
                expected = {f"127.0.0.1:{port}" for port in (port_of(master), *pods.replicas)}
                while {(n.address, n.up) for n in watcher.report.nodes} != {
                    (a, True) for a in expected
                }:
                    await watcher.round(shared.clock.now())
                # The mock has tasks of its own, and a poll that is under way is no leak.
                polls = {t for t in asyncio.all_tasks() if t.get_coro().__name__ == "_poll"}
                left_behind = polls - {slot.task for slot in watcher._slots.values()}
                assert all(task.cancelling() for task in left_behind)
                held = len(os.listdir("/dev/fd")), shared.connections
                sizes.append((*held, len(msgpack.encode(core.memory))))
            for server in pods.replicas.values():
                server.close()
        return sizes, watcher.report

    sizes, report = asyncio.run(asyncio.wait_for(run(), 60))
    for early, late in zip(sizes[4], sizes[-1], strict=True):
        assert late < 1.5 * early
    assert len(report.links) == AT_ONCE
    assert report.findings == ()


def test_reconnects_after_an_outage_are_spread_out(lab, monkeypatch):
    monkeypatch.setattr("redismon.collect.watcher.EAGER_RETRIES_FOR", 0)
    targets = tuple(Target(f"127.0.0.1:{lab.port()}") for _ in range(40))

    async def run():
        shared = Shared()
        core = Core(Deployment(name="outage", targets=targets), 0.02)
        watcher = Watcher(core, shared, 0.02, 30.0, lambda _: None)
        while max(node.polls for node in watcher.report.nodes) < 40:
            await watcher.round(shared.clock.now())
        await watcher.close()
        return watcher.report

    report = asyncio.run(asyncio.wait_for(run(), 60))
    assert {node.up for node in report.nodes} == {False}
    assert len({node.polls for node in report.nodes}) > 2
