"""A client that sends numbered writes, and enters each reply in the ledger."""

import asyncio
import time
from collections import deque
from contextlib import suppress

from redismon.demo.lab.load import pack
from tests.chaos.ledger import ACKNOWLEDGED, CLIENT_TIMEOUT, LATE, REFUSED, command, positions

TICK = 0.2
WRITES_PER_TICK = 4
# Sent in one packet with each batch, so it tells where in the stream the batch ends.
WHERE = pack("INFO", "replication")


async def connect(node):
    """A connection that has logged in, past the relay."""
    replies, requests = await asyncio.open_connection(node.hidden_host, node.port)
    if node.password:
        requests.write(pack("AUTH", node.password))
        await replies.readline()
    return replies, requests


class Writer:
    """Writes to `target`, past the relays and their faults. None pauses it."""

    def __init__(self, loop, ledger, target, first_batch=WRITES_PER_TICK):
        self.target = target
        self._ledger = ledger
        self._read_only_at = []
        self.served_at = []  # the Unix time of each reply that said that a write was executed
        self._task = loop.start(self._run(first_batch))

    @property
    def misdirected_for(self):
        """Seconds from the first write that a replica refused to the last."""
        return self._read_only_at[-1] - self._read_only_at[0] if self._read_only_at else 0

    def stop(self):
        if not self._task.cancel() and not self._task.cancelled():
            self._task.result()  # it can only have failed

    async def _run(self, size):
        # A connection stays open after the writer has moved on. A real client would have given up,
        # but the late replies prove which of its writes were executed.
        connections = {}
        try:
            while True:
                if node := self.target:
                    with suppress(OSError):
                        if node not in connections or connections[node].closed:
                            ends = await connect(node)
                            connections[node] = _Connection(
                                *ends, self._read_only_at, self.served_at
                            )
                        connections[node].send([self._ledger.new_write() for _ in range(size)])
                        size = WRITES_PER_TICK
                await asyncio.sleep(TICK)
        finally:
            for connection in connections.values():
                connection.close()


class _Connection:
    def __init__(self, replies, requests, read_only_at, served_at):
        self._requests, self._read_only_at, self._served_at = requests, read_only_at, served_at
        self._batches = deque()
        self._reading = asyncio.create_task(self._read(replies))

    @property
    def closed(self):
        return self._reading.done()

    def close(self):
        self._reading.cancel()
        self._requests.close()

    def send(self, batch):
        self._batches.append(batch)
        self._requests.write(b"".join(command(write.number) for write in batch) + WHERE)

    async def _read(self, replies):
        with suppress(OSError, asyncio.IncompleteReadError):
            while True:
                line = await replies.readuntil(b"\r\n")
                batch = self._batches.popleft()
                for write in batch:
                    in_time = time.monotonic() - write.sent_at <= CLIENT_TIMEOUT
                    executed = line == b"+OK\r\n"
                    write.fate = (ACKNOWLEDGED if in_time else LATE) if executed else REFUSED
                    if executed:
                        self._served_at.append(time.time())
                    elif line.startswith(b"-READONLY"):
                        self._read_only_at.append(time.monotonic())
                    line = await replies.readuntil(b"\r\n")
                if line.startswith(b"$"):
                    position = positions(await replies.readexactly(int(line[1:]) + 2))[0]
                    for write in batch:
                        write.position = position
        self._requests.close()
