"""How a simulated server behaves, one second at a time. Tests set its attributes."""

from collections import Counter
from dataclasses import dataclass
from hashlib import sha1
from itertools import count
from types import MappingProxyType

KERNEL_BUFFER = 4_000_000
_numbers = count(1)


def new_id():
    return sha1(str(next(_numbers)).encode()).hexdigest()


@dataclass
class Connection:
    id: int
    upstream_run: str
    since: float
    sent: int  # the upstream's offset up to which nothing is owed
    heard_at: float
    acked_at: float
    acked: int = 0
    phase: str = "online"  # or saving, transferring, loading
    progress: float = 0.0
    over_soft: int = 0


class Server:
    alive = True
    fails = None  # how the monitor's polls fail
    latency = 0.0
    refuses = ()  # beginnings of commands
    client_user = "default"
    link_user = None  # as which its link has logged in
    renamed = ()  # commands that it does not have
    writes = 0  # bytes a second
    keys, expiring, data_bytes = 100_000, 0, 100_000_000
    backlog = 1 << 20
    limit = (256 << 20, 64 << 20, 60)
    sync_takes = (1, 1, 1)  # seconds to save, transfer and load
    silent_save = False  # a diskless save too slow to send a byte within repl-timeout
    # Of the link to its upstream.
    bandwidth = float("inf")
    cut = swallowed = False
    dials = listed_as = None  # where a tunnel or NAT changes what each end sees
    member, slots, failed = False, 0, False
    never_stands, migrating = False, ()  # cluster-replica-no-failover; slots that are half moved
    bus_to = MappingProxyType({})  # the ping, pong, epoch and state that it lists for a peer
    monitors = quorum = None
    forgotten = ()  # the peers that it no longer lists
    client = None  # the flags and the unread bytes of an ordinary client

    def __init__(self, world, address, upstream):
        self.world, self.address, self.upstream = world, address, upstream
        self.run_id, self.replid, self.node_id = new_id(), new_id(), new_id()
        self.started, self.offset = world.now - 3600, 10**9
        self.replid2, self.second_offset = "0" * 40, -1
        self.connection = self.down_since = self.save_began = None
        self.save_takes, self.last_save_took = 0, -1
        self.counters, self.info = Counter(), {}  # `info` overrides fields; None drops one
        self.calls = {"get": (200, 2)}  # calls a second, and microseconds each
        self.users = {"default": "on nopass ~* &* +@all"}
        self.config = {"save": "3600 1", "repl-timeout": "60", "appendfsync": "everysec"}
        self.config |= {"stop-writes-on-bgsave-error": "yes", "repl-ping-slave-period": "10"}

    @property
    def replicas(self):
        return [s for s in self.world.servers if s.upstream is self and s.connection]

    @property
    def listed(self):
        """The replicas that it believes it has."""
        return self.replicas

    @property
    def known_replicas(self):
        """Those that a Sentinel lists."""
        return [s for s in self.world.servers if s.upstream is self.monitors]

    def sees(self, server):
        """Whether a Sentinel's pings are answered."""
        return server.alive

    def keyspace(self):
        expires = min(self.expiring, self.keys)
        return f"db0:keys={self.keys},expires={expires},avg_ttl=0\r\n" if self.keys else ""

    def further_info(self):
        return {}

    @property
    def link_up(self):
        return self.connection is not None and self.connection.phase == "online"

    @property
    def buffer(self):
        in_flight = KERNEL_BUFFER if self.link_up else 0
        return max(self.upstream.offset - self.connection.sent - in_flight, 0)

    def begin_level(self):
        self.replid, self.offset = self.upstream.replid, self.upstream.offset
        self.upstream.counters["sync_full"] += 1
        self._connect(self.offset)
        self.connection.since, self.connection.acked = self.started, self.offset

    def kill(self):
        self.alive = False
        for server in (self, *self.replicas):
            server.disconnect()

    def start_empty(self):
        self.kill()
        self.alive, self.started, self.run_id, self.replid = (
            True,
            self.world.now,
            new_id(),
            new_id(),
        )
        self.offset, self.keys, self.down_since, self.counters = 0, 0, None, Counter()
        self.replid2, self.second_offset = "0" * 40, -1

    def restart(self):
        """Cleanly, from its snapshot."""
        kept = self.replid, self.offset, self.keys
        self.start_empty()
        self.replid, self.offset, self.keys = kept
        if self.upstream is None:
            self.promote()

    def promote(self):
        self.follow(None)
        self.replid, self.replid2, self.second_offset = new_id(), self.replid, self.offset + 1

    def follow(self, upstream):
        self.disconnect()
        self.upstream = upstream

    def disconnect(self):
        if self.link_up:
            self.down_since = self.world.now
        self.connection = None

    def bgsave(self, seconds):
        self.save_began, self.save_takes = self.world.now, seconds

    def tick(self):
        if not self.alive:
            return
        for name, (calls, usec) in self.calls.items():
            self.counters.update({("calls", name): calls, ("usec", name): calls * usec})
            self.counters["commands"] += calls
        if self.save_began and self.world.now - self.save_began >= self.save_takes:
            self.save_began, self.last_save_took = None, self.save_takes
            self.counters["changes"] = 0
        if self.upstream is None:
            self.offset += self.writes + 14 * (self.world.now % 10 == 0 and bool(self.replicas))
            self.counters["changes"] += 200 * bool(self.writes)
        elif self.cut or not self.upstream.alive:
            self.disconnect()
        elif self.connection is None:
            self._ask_for_sync()
        elif not self.link_up:
            self._sync()
        elif not self.swallowed:
            self._receive()
        if self.connection and self._is_dropped():
            self.disconnect()

    def _connect(self, sent):
        now = self.world.now
        self.connection = Connection(next(_numbers), self.upstream.run_id, now, sent, now, now)

    def _ask_for_sync(self):
        source = self.upstream
        if self.swallowed or (source.upstream and not source.link_up):
            return
        inherited = self.replid == source.replid2 and self.offset < source.second_offset
        missed = source.offset - self.offset
        if (self.replid == source.replid or inherited) and missed <= source.backlog:
            source.counters["sync_partial_ok"] += 1
            self.replid = source.replid
            self._connect(self.offset)
            self._receive()
        else:
            source.counters.update(sync_full=1, sync_partial_err=int(self.offset > 0))
            self._connect(source.offset)
            self.connection.phase = "saving"

    def _is_dropped(self):
        link, (hard, soft, seconds) = self.connection, self.upstream.limit
        link.over_soft = link.over_soft + 1 if soft and self.buffer >= soft else 0
        timed_out = self.world.now - link.acked_at > int(self.upstream.config["repl-timeout"])
        return timed_out or link.over_soft > seconds or 0 < hard <= self.buffer

    def _sync(self):
        link, now = self.connection, self.world.now
        if self.swallowed:
            return
        if not (self.upstream.silent_save and link.phase == "saving"):
            link.heard_at = link.acked_at = now
        elapsed = now - link.since
        phases = "saving", "transferring", "loading"
        for phase, takes in zip(phases, self.upstream.sync_takes, strict=True):
            if elapsed < takes:
                link.phase, link.progress = phase, elapsed / takes
                return
            elapsed -= takes
        link.phase, link.acked = "online", link.sent
        self.replid, self.offset, self.keys = self.upstream.replid, link.sent, self.upstream.keys
        self.replid2, self.second_offset = "0" * 40, -1
        for replica in self.replicas:
            replica.disconnect()

    def _receive(self):
        link, now = self.connection, self.world.now
        received = int(min(self.upstream.offset - self.offset, self.bandwidth))
        # Acknowledgements come once a second, at a moment that drifts against the polls.
        link.acked = self.offset + int(received * ((now * 0.37) % 1))
        link.sent = self.offset = self.offset + received
        link.acked_at, link.heard_at = now, now if received else link.heard_at
        self.counters["changes"] += 200 * (received > 14)
