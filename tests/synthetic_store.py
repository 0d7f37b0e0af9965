"""The data of a simulated server: what it holds in memory and on disk, and how it restarts."""

from collections import Counter

from tests.synthetic_ledger import Snapshot
from tests.synthetic_server import Server, new_id

NO_ID = "0" * 40
EMPTY = Snapshot(0, None, 0)
VERSIONS = {6.2: "6.2.6", 7.0: "7.0.15", 7.4: "7.4.7"}
EMPTY_RDB_BYTES = 88


class Store(Server):
    """Its keys, offset and counters follow from the commands that it applied: set none of them."""

    version = 7.0
    persistence = "none"  # or "rdb", "aof"
    backlog_ttl = 3600
    data_bytes = 1_000_000

    def __init__(self, world, address, upstream):
        super().__init__(world, address, upstream)
        self.applied = self.keys = self.offset = 0
        self.written = 0  # the writes that it took from clients, in any of its lives
        self.stream = None  # the batches since its backlog was made; None without a backlog
        self.stream_began = 0
        self.resumable = False  # as a replica: it has an id and an offset to ask for
        self.disk = EMPTY  # the RDB, or the base of the AOF
        self.saved_at, self.keys_loaded, self.alone_since = self.started, 0, world.now

    @property
    def held(self):
        return self.applied & self.world.ledger.writes

    @property
    def kept(self):
        """The writes that it would load if it restarted now."""
        source = {"none": 0, "rdb": self.disk.applied, "aof": self.applied}[self.persistence]
        return source & self.world.ledger.writes

    def count(self, command, calls=1):
        self.calls.setdefault(command, (0, 1))
        self.counters["calls", command] += calls
        self.counters["usec", command] += calls
        self.counters["commands"] += calls

    def write(self, count=1, size=50, adds=True):
        """From a client, to a master."""
        batch = self.world.ledger.issue("set", count, size, self.offset, adds)
        self.written |= batch.numbers
        self.apply(batch)
        if self.stream is None and self.persistence == "aof" and self.version >= 7.2:
            self.offset += count  # WAITAOF needs an offset that moves, backlog or not

    def chatter(self, command, count, size):
        """Pings and hellos, which move a master's offset and change no key."""
        if self.stream is not None:
            self.apply(self.world.ledger.issue(command, count, size, self.offset))
        elif command != "ping":
            self.count(command, count)

    def apply(self, batch):
        self.applied |= batch.numbers
        if batch.command != "ping" or self.upstream:  # a master does not run its own pings
            self.count(batch.command, batch.count)
        if batch.command == "set":
            self.counters["changes"] += batch.count
            self.keys = self.world.ledger.keys(self.applied)
        if self.stream is not None:
            self.stream.append(batch)
            self.offset = batch.end

    def make_backlog(self):
        self.stream, self.stream_began, self.alone_since = [], self.offset, self.world.now

    def expire_backlog(self):
        self.stream = None
        self.forget_history()

    def forget_history(self):
        self.replid, self.replid2, self.second_offset = new_id(), NO_ID, -1

    def shift_id(self, replid):
        self.replid, self.replid2, self.second_offset = replid, self.replid, self.offset + 1

    def snapshot(self):
        has_stream = self.resumable if self.upstream else self.stream is not None
        return Snapshot(self.applied, self.replid if has_stream else None, self.offset)

    def save(self):
        if self.persistence == "rdb":
            self.disk = self.snapshot()
        self.counters["changes"], self.saved_at = 0, self.world.now

    def load_snapshot(self, snapshot):
        self.applied = snapshot.applied
        self.keys = self.keys_loaded = self.world.ledger.keys(snapshot.applied)

    def start(self, *, wiped=False):
        """A new process, with what its kind of persistence kept."""
        appended = self.applied if self.persistence == "aof" and not wiped else 0
        if wiped or self.persistence == "none":
            self.disk = EMPTY
        self.alive, self.run_id = True, new_id()
        self.started = self.saved_at = self.world.now
        self.counters, self.calls = Counter(), {"get": self.calls["get"]}
        self.offset, self.stream, self.resumable, self.down_since = 0, None, False, None
        self.forget_history()
        self.load_snapshot(self.disk)
        if self.persistence == "aof":
            # Commands that are replayed count as changes, but not in commandstats.
            self.applied = appended
            self.counters["changes"] = (self.held & ~self.disk.applied).bit_count()
            self.keys = self.world.ledger.keys(appended)
        elif self.disk.replid and self.upstream:
            self.replid, self.offset, self.resumable = self.disk.replid, self.disk.offset, True
        elif self.disk.replid and self.version >= 7:
            self.replid, self.offset = self.disk.replid, self.disk.offset
            self.shift_id(new_id())
            self.make_backlog()

    def further_info(self):
        fields = {
            "redis_version": VERSIONS[self.version],
            "rdb_last_save_time": int(self.saved_at),
            "rdb_last_load_keys_loaded": self.keys_loaded if self.version >= 7 else None,
            "repl_backlog_active": int(self.stream is not None),
        }
        if self.upstream:
            fields["slave_repl_offset"] = self.offset if self.resumable else 1
        if self.persistence == "aof":
            # Before 7.0 the base is the whole file as it was loaded; later, only its RDB part.
            base = EMPTY_RDB_BYTES + 20 * self.keys_loaded if self.version >= 7 else 30 * self.keys
            size = (
                max(base, 30 * self.held.bit_count())
                if self.version < 7
                else base + 30 * self.held.bit_count()
            )
            fields |= {"aof_enabled": 1, "aof_base_size": base, "aof_current_size": size}
        return fields
