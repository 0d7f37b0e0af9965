"""The simulated deployments, what can go wrong with them, and the connections that reach them."""

import asyncio
import errno
from functools import lru_cache

from redismon.collect.connection import Exchange
from redismon.collect.resp import ErrorReply
from tests import synthetic_replies
from tests.synthetic import World
from tests.synthetic_server import Server

ROUND_TRIP = 0.0002
GOOD_REPLICA_LAG = 10  # min-replicas-max-lag
BUSY = "BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE."
# Seconds with the fault, and seconds without it.
RHYTHMS = {"stuttering": (7, 1), "flapping": (14, 10)}
BLOCK_TAKES = 5


class Node(Server):
    """`fault` is dead, frozen, stuttering, blocked, busy, cut, flapping or None."""

    writes = 1000
    fault = None
    fault_since = 0.0
    needs_replicas = 0  # min-replicas-to-write
    refuses_writes = False  # in the last second
    password = None
    logins = 0  # a connection lasts until this changes

    def suffer(self, fault):
        self.fault, self.fault_since = fault, self.world.now
        if fault == "dead":
            self.kill()
            self.logins += 1

    def recover(self):
        if not self.alive:
            self.restart()
        self.fault = None

    @property
    def _is_on_beat(self):
        bad, good = RHYTHMS[self.fault]
        return (self.world.now - self.fault_since) % (bad + good) < bad

    @property
    def is_frozen(self):
        fault = self.fault
        return fault in ("frozen", "blocked") or (fault == "stuttering" and self._is_on_beat)

    @property
    def is_cut(self):
        return self.fault == "cut" or (self.fault == "flapping" and self._is_on_beat)

    @property
    def serves(self):
        return self.alive and not self.is_frozen and self.fault != "busy"

    @property
    def good_replicas(self):
        now = self.world.now
        return sum(
            r.link_up and now - r.connection.acked_at <= GOOD_REPLICA_LAG for r in self.replicas
        )

    def tick(self):
        if self.fault == "blocked" and self.world.now - self.fault_since >= BLOCK_TAKES:
            self.calls["debug"], self.fault = (0, 0), None
            self.counters.update({("calls", "debug"): 1, ("usec", "debug"): BLOCK_TAKES * 10**6})
        self.refuses_writes = self.serves and self.good_replicas < self.needs_replicas
        if self.upstream:
            self.cut, self.swallowed = self.is_cut, not (self.serves and self.upstream.serves)
        elif self.refuses_writes:
            self.counters["refused"] += 100
            return
        elif not self.serves:
            return
        super().tick()

    def further_info(self):
        if not self.needs_replicas:
            return {}
        refused = self.counters["refused"]
        return {
            "min_slaves_good_slaves": self.good_replicas,
            "errorstat_NOREPLICAS": f"count={refused}" if refused else None,
        }


class Fleet(World):
    """`shop` is a master with replicas. `cache` is a single server, or is absent."""

    server_class = Node

    def __init__(self, replicas, needs_replicas, has_cache):
        super().__init__()
        self.master = self.add(deployment="shop", needs_replicas=needs_replicas)
        self.master.config["min-slaves-to-write"] = str(needs_replicas)
        self.master.config["min-replicas-to-write"] = str(needs_replicas)
        self.replicas = [self.add(self.master, deployment="shop") for _ in range(replicas)]
        self.cache = self.add(deployment="cache") if has_cache else None
        self.deployments = sorted({node.deployment for node in self.servers})

    def advance(self):
        self.now += 1
        for node in self.servers:
            node.tick()

    def skip(self, seconds):
        """In one step. Replicas that work have sent their acknowledgements all the while."""
        self.now += seconds
        for replica in self.replicas:
            replica.tick()


class Wires:
    """Takes the place of `collect.connection.Wire`."""

    def __init__(self, fleet, loop):
        self._nodes, self._loop = {node.address: node for node in fleet.servers}, loop

    def tcp(self, host, port, tls):
        return _Wire(self._nodes[f"{host}:{port}"], self._loop)


class _Wire:
    certificate = _exchange = None

    def __init__(self, node, loop):
        self._node, self._loop = node, loop
        self._login, self._is_logged_in = node.logins, False

    async def open(self):
        self._loop.elapsed += ROUND_TRIP
        if not self._node.alive:
            raise ConnectionRefusedError(errno.ECONNREFUSED, "Connection refused")

    def exchange(self, request, count):
        exchange = Exchange(count)
        self._exchange = asyncio.ensure_future(self._answer_all(request, exchange))
        return exchange

    async def _answer_all(self, request, exchange):
        node = self._node
        while node.is_frozen:
            await asyncio.sleep(1.01 - self._loop.elapsed % 1)  # until just after the next tick
        self._loop.elapsed += ROUND_TRIP
        if node.logins != self._login:
            exchange.error = ConnectionResetError(errno.ECONNRESET, "Connection reset by peer")
        else:
            exchange.replies += map(self._answer, _commands(request))
        exchange.end()

    def _answer(self, command):
        if command.startswith("AUTH "):
            self._is_logged_in = command == f"AUTH {self._node.password}"
            return "OK" if self._is_logged_in else ErrorReply("WRONGPASS invalid password")
        if not self._is_logged_in:
            return ErrorReply("NOAUTH Authentication required.")
        if self._node.fault == "busy":
            return ErrorReply(BUSY)
        reply = synthetic_replies.answer(self._node, command)
        return ErrorReply(reply) if isinstance(reply, synthetic_replies.ErrorReply) else reply

    def close(self):
        self._login = None
        if self._exchange is not None:
            self._exchange.cancel()


@lru_cache(maxsize=256)
def _commands(request):
    lines, commands = iter(request.decode().split("\r\n")[:-1]), []
    for header in lines:
        words = [(next(lines), next(lines))[1] for _ in range(int(header[1:]))]
        commands.append(" ".join(words))
    return commands
