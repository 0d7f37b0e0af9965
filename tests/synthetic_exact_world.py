"""A simulated world that knows which writes each server holds.

world = ExactWorld()
master = world.add(keys=5000, persistence="aof", load=Load(100))
replica = world.add(master, swallowed=True)
world.watch(master).run(10)
assert (master.held & ~replica.held).bit_count() == 1000
"""

from msgspec.structs import replace

from redismon.facts.observations import Failure, FailureKind, Scrape, Waiting
from tests.synthetic import World
from tests.synthetic_exact import ExactServer
from tests.synthetic_ledger import Ledger

POLL_TIMEOUT = 12


class ExactWorld(World):
    server_class = ExactServer

    def __init__(self):
        super().__init__()
        self.ledger = Ledger()
        self.supervisors = []
        self._hanging = {}  # polls of frozen servers, and when each was sent

    def add(self, upstream=None, address=None, *, synced=True, keys=1000, **traits):
        """`keys` is for a master. A replica has its master's version unless it is given one."""
        if upstream:
            traits.setdefault("version", upstream.version)
        server = super().add(upstream, address, synced=synced, **traits)
        server.config["save"] = "3600 1" if server.persistence == "rdb" else ""
        if synced and not upstream and not server.monitors:
            server.fill(keys)
        return server

    def at(self, address):
        return next((server for server in self.servers if server.address == address), None)

    def hang_up(self):
        """The monitor's connections close, and its unanswered polls go with them."""
        for polls in (self._connections, self._owed, self._hanging):
            polls.clear()

    def _tick(self):
        for supervisor in self.supervisors:
            supervisor.tick()
        for server in sorted(self.servers, key=_depth):
            server.tick()

    def _ask(self, polls):
        for poll in polls:
            if self._is_frozen(poll) and poll.address not in self._owed:
                self._hanging.setdefault(poll.address, (poll, self.now))
        answers = super()._ask([poll for poll in polls if poll.address not in self._hanging])
        return answers + [Waiting(address, sent) for address, (_, sent) in self._hanging.items()]

    def _answer_late(self):
        for poll, sent, _ in list(self._owed.values()):
            if self._is_frozen(poll):
                del self._owed[poll.address]
                self._hanging[poll.address] = poll, sent
        super()._answer_late()
        for poll, sent in list(self._hanging.values()):
            if not self._is_frozen(poll) or round(self.now - sent) >= POLL_TIMEOUT:
                del self._hanging[poll.address]
                self._observe(replace(self.scrape(poll), started=sent))

    def scrape(self, poll):
        if not self._is_frozen(poll):
            return super().scrape(poll)
        self._connections.pop(poll.address, None)
        failure = Failure(FailureKind.TIMEOUT, "timeout")
        return Scrape(poll.address, self.now - POLL_TIMEOUT, self.now, failure=failure)

    def _is_frozen(self, poll):
        server = self.at(poll.address)
        return server is not None and server.frozen


def _depth(server):
    return 1 + _depth(server.upstream) if server.upstream else 0
