"""The network between servers: a relay in front of each, which knows who is calling.

Sentinels and cluster members find each other by themselves, so a relay for each link would be
bypassed. Instead a server listens on a hidden loopback address and is known by a public one, with
the same port. Its calls leave from the hidden address, which tells the relay whose they are.
"""

import asyncio
import threading
import time
from contextlib import suppress

from redismon.demo.lab.process import LOOPBACK

MONITOR = "monitor"  # whoever calls and is not a server
CUT, BLACK_HOLE, THROTTLE = "cut", "black hole", "throttle"
THROTTLED_BYTES_PER_SECOND = 1000
STEP = 0.1


class Loop:
    """One thread for all relays and writers. It notes when the machine keeps it waiting."""

    def __init__(self):
        self._stalls = []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self._pulse = self.start(self._beat())
        return self

    def __exit__(self, *error):
        self.run(self._cancel_all())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def start(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def run(self, coroutine):
        return self.start(coroutine).result(30)

    def longest_stall(self, since):
        return max((seconds for at, seconds in self._stalls if at > since), default=0)

    def stalls(self, longer_than):
        """The start and the end of each, in Unix time."""
        to_unix = time.time() - time.monotonic()
        long = [(at + to_unix, seconds) for at, seconds in self._stalls if seconds > longer_than]
        return [(end - seconds, end) for end, seconds in long]

    async def _beat(self):
        while True:
            due = time.monotonic() + STEP
            await asyncio.sleep(STEP)
            if (late := time.monotonic() - due) > STEP:
                self._stalls.append((time.monotonic(), late))

    async def _cancel_all(self):
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


class Network:
    """`tap()` gives, for each of the monitor's connections, a function that hears its replies."""

    def __init__(self, loop, tap):
        self._loop = loop
        self._tap = tap
        self._callers = {}
        self._listeners = {}
        self._faults = {}
        self._calls = {}
        self.acts = {}  # for each pair: (Unix time, its fault or None when that ends)

    def introduce(self, node):
        """Before it first starts, or its first calls would pass for the monitor's."""
        self._callers[node.hidden_host] = node

    def plug(self, node):
        self._loop.run(self._listen(node))

    def unplug(self, node):
        """Refuse new calls, as the host of a dead server does."""
        self._loop.run(self._stop_listening(node))

    def impair(self, one, others, fault):
        self._loop.run(self._impair({frozenset((one, other)) for other in others}, fault))

    def is_impaired(self, one, other):
        return frozenset((one, other)) in self._faults

    def restore(self):
        for pair in self._faults:
            self.acts[pair].append((time.time(), None))
        self._faults = {}

    def close(self):
        for node in list(self._listeners):
            self.unplug(node)
        self._loop.run(self._impair(None, CUT))

    async def _listen(self, node):
        def answer(*near):
            return self._relay(node, *near)

        self._listeners[node] = [
            await asyncio.start_server(answer, node.host, port) for port in node.ports
        ]

    async def _stop_listening(self, node):
        listeners = self._listeners.pop(node, ())
        for each in (sock for listener in listeners for sock in listener.sockets):
            asyncio.get_running_loop().remove_reader(each)
        # asyncio would leave a call that it has just accepted open, and never answer it.
        await asyncio.sleep(0)
        for listener in listeners:
            listener.close()

    async def _impair(self, pairs, fault):
        pairs = set(self._calls.values()) if pairs is None else pairs
        for pair in pairs:
            self.acts.setdefault(pair, []).append((time.time(), fault))
        self._faults |= dict.fromkeys(pairs, fault)
        for call, pair in self._calls.items():
            if fault == CUT and pair in pairs:
                call.cancel()

    async def _relay(self, node, from_caller, to_caller):
        caller = self._callers.get(to_caller.get_extra_info("peername")[0], MONITOR)
        pair, call = frozenset((caller, node)), asyncio.current_task()
        self._calls[call] = pair
        ends, pumps = [to_caller], []
        try:
            with suppress(OSError, asyncio.CancelledError):
                await self._passable(pair)
                from_node, to_node = await asyncio.open_connection(
                    node.hidden_host,
                    to_caller.get_extra_info("sockname")[1],
                    local_addr=(LOOPBACK if caller is MONITOR else caller.host, 0),
                )
                ends.append(to_node)
                hear = self._tap() if caller is MONITOR else None
                pumps = [
                    asyncio.create_task(self._pump(pair, from_caller, to_node)),
                    asyncio.create_task(self._pump(pair, from_node, to_caller, hear)),
                ]
                await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._calls[call]
            for pump in pumps:
                pump.cancel()
            for end in ends:
                end.close()

    async def _pump(self, pair, source, sink, hear=None):
        with suppress(OSError):
            while True:
                slow = self._faults.get(pair) == THROTTLE
                data = await source.read(int(THROTTLED_BYTES_PER_SECOND * STEP) if slow else 65536)
                await self._passable(pair)
                if not data:
                    return
                sink.write(data)
                await sink.drain()
                if hear:
                    hear(data)
                if slow:
                    await asyncio.sleep(len(data) / THROTTLED_BYTES_PER_SECOND)

    async def _passable(self, pair):
        # What a black hole swallows arrives once it ends, as TCP would send it again.
        while self._faults.get(pair) == BLACK_HOLE:
            await asyncio.sleep(STEP)
        if self._faults.get(pair) == CUT:
            raise ConnectionResetError
