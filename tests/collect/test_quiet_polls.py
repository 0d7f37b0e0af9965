"""A server that begins to misbehave while its polls run without a task."""

import asyncio

import pytest

from redismon.collect.monitor import Monitor
from redismon.config.schema import Config, Deployment, Target
from redismon.facts.commands import PAUSE_PROBE
from redismon.facts.observations import FailureKind
from redismon.tracking import bounds
from tests.synthetic import World
from tests.synthetic_replies import answer


def encoded(reply):
    if isinstance(reply, list):
        return b"*%d\r\n" % len(reply) + b"".join(map(encoded, reply))
    text = str(reply).encode()
    return b"$%d\r\n%s\r\n" % (len(text), text)


class Node:
    def __init__(self):
        self.server, self.fault, self.writers = World().add(), None, set()

    async def serve(self, reader, writer):
        self.writers.add(writer)
        try:
            while (count := (await reader.readline())[1:]) and not writer.is_closing():
                lines = [await reader.readline() for _ in range(2 * int(count))]
                command = b" ".join(line.strip() for line in lines[1::2]).decode()
                if self.fault is not None:
                    self.fault(writer)
                elif command not in PAUSE_PROBE:
                    writer.write(encoded(answer(self.server, command)))
        except ConnectionError:
            pass
        finally:
            self.writers.discard(writer)
            writer.close()


FAULTS = {
    "frozen": (lambda writer: None, FailureKind.TIMEOUT),
    "half a reply": (lambda writer: writer.write(b"$900000\r\n"), FailureKind.TIMEOUT),
    "closed": (lambda writer: writer.close(), FailureKind.CLOSED),
    "no Redis": (lambda writer: writer.write(b"HTTP/1.1 400\r\n"), FailureKind.PROTOCOL),
    "too much": (lambda writer: writer.write(b"+OK\r\n" * 99), FailureKind.PROTOCOL),
    "logged out": (lambda writer: writer.write(b"-NOAUTH log in\r\n"), FailureKind.AUTH),
}


async def until(is_true):
    async with asyncio.timeout(30):
        while not is_true():
            await asyncio.sleep(0.01)


@pytest.mark.parametrize("name", FAULTS)
def test_the_poll_fails_and_nothing_is_left_behind(name, monkeypatch, caplog):
    monkeypatch.setattr(bounds, "RATE_WINDOW", 0.0)  # so that it is quiet at once
    fault, kind = FAULTS[name]

    async def run():
        node = Node()
        async with await asyncio.start_server(node.serve, "127.0.0.1", 0) as listener:
            port = listener.sockets[0].getsockname()[1]
            node.server.address = address = f"127.0.0.1:{port}"
            deployments = (Deployment(name="test", targets=(Target(address),)),)
            config = Config(deployments=deployments, interval=0.1, timeout=1.0)
            monitor = Monitor(config, lambda _: None, skips_quiet_rounds=True)
            task = asyncio.create_task(monitor.run())
            await until(lambda: monitor._watches["test"].evaluator.quiet_filter.is_holding)

            def failure():
                return monitor.snapshots()["test"].nodes[address].failure

            node.fault = fault
            await until(lambda: failure() and failure().kind is kind)
            node.fault = None
            await until(lambda: not failure())
            task.cancel()
            await until(lambda: not node.writers and len(asyncio.all_tasks()) == 1)
            assert (monitor._shared.clock._spans, monitor._shared.connections) == (0, 0)

    asyncio.run(run())
    assert not caplog.records
