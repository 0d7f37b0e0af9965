"""A simulated server that knows which writes it holds, and what can happen to it."""

from typing import NamedTuple

from tests.synthetic_ledger import HELLO_BYTES, PING_BYTES
from tests.synthetic_link import Linked
from tests.synthetic_server import Connection, new_id

CLIENTS = 50  # each waits for its reply, so no more commands than this queue up in a freeze


class Ghost(NamedTuple):
    """A replica that left while nothing got through, so that its master still lists it."""

    server: "ExactServer"
    address: str
    connection: Connection
    listed_as: None = None
    buffer: int = 0
    link_user: str | None = None


class ExactServer(Linked):
    load = None  # a Load
    replaced = False  # Sentinel or the cluster has chosen another master
    supervisor = None
    queued_hellos = 0

    def __init__(self, world, address, upstream):
        super().__init__(world, address, upstream)
        self._ghosts, self._queued = [], []

    @property
    def reachable(self):
        return self.running and not self.isolated

    @property
    def obeys(self):
        """Whether it would take a REPLICAOF now."""
        return self.running and not self.loading

    @property
    def root(self):
        return self.upstream.root if self.upstream else self

    @property
    def listed(self):
        return self.replicas + self._ghosts

    @property
    def known_replicas(self):
        return [s for s in self.supervisor.servers if s is not self.monitors]

    def sees(self, server):
        return not self.supervisor.is_down(server)

    def fill(self, keys):
        """What it was given long before the story begins."""
        if keys:
            self.write(1, adds=False)
        if keys > 1:
            self.write(keys - 1)
        if self.persistence == "rdb":
            self.save()

    # What an operator, a supervisor or a fault does to it.

    def kill(self):
        super().kill()
        self.frozen, self.queued_hellos, self._queued, self._ghosts = False, 0, [], []

    def stop(self):
        """A clean shutdown: it sends what it owes, and saves."""
        if self.obeys:
            self.deliver()
            self.save()
        self.kill()

    def restart(self):
        self.stop()
        self.start()

    def start_empty(self):
        self.kill()
        self.start(wiped=True)

    def freeze(self):
        self.frozen = True

    def thaw(self):
        """It runs what waited in its sockets, although the senders may have given up."""
        hellos, loads = self.queued_hellos, self._queued
        self.frozen, self.queued_hellos, self._queued = False, 0, []
        if hellos:
            self.hear_hellos(hellos)
        for load in loads if self.upstream is None else ():
            self.write(*load)

    def hear_hellos(self, count):
        if self.upstream:
            self.count("publish", count)  # a replica passes on only what its master sent
        else:
            self.chatter("publish", count, HELLO_BYTES)

    def promote(self, command="replicaof"):
        """`command` is None in a cluster, where no client asks for it."""
        if command:
            self.count(command)
        if self.upstream is None:
            return
        self._leave()
        self.upstream, self.alone_since, self.replaced = None, self.world.now, False
        self.shift_id(new_id())
        self._drop_replicas()

    def follow(self, upstream, command="replicaof"):
        if command:
            self.count(command)
        if upstream is self.upstream:
            return
        self._leave()
        self.resumable = self.resumable or self.upstream is None
        self.upstream, self.down_since, self.replaced = upstream, None, False
        if self.version < 7:
            self._drop_replicas()

    def _leave(self):
        if self.link_up and self._blocked:
            self.upstream._ghosts.append(Ghost(self, self.address, self.connection))
        self.disconnect()

    def _drop_replicas(self):
        self._ghosts = []
        super()._drop_replicas()

    # One second.

    def tick(self):
        if not self.alive or self.monitors:
            return
        if self.frozen:
            self._queue_writes()
        else:
            self.count("get", 200)
            self._ghosts = [ghost for ghost in self._ghosts if self._still_lists(ghost)]
        if self.upstream:
            self._replicate()
        elif not self.frozen:
            self._lead()

    def _queue_writes(self):
        room = CLIENTS - sum(load.rate for load in self._queued)
        if self.load and room:
            self._queued.append(self.load._replace(rate=min(self.load.rate, room)))

    def _still_lists(self, ghost):
        unheard = self.isolated or ghost.server.isolated or ghost.server.swallowed
        silence = self.world.now - ghost.connection.acked_at
        return unheard and silence <= int(self.config["repl-timeout"])

    def _lead(self):
        now = self.world.now
        if self.load:
            self.write(*self.load)
        if self.listed:
            self.alone_since = now
            if now % 10 == 0:
                self.chatter("ping", 1, PING_BYTES)
        elif self.stream is not None and now - self.alone_since > self.backlog_ttl:
            self.expire_backlog()
