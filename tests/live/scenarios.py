"""The incidents that the live tests and `make deadlines` share."""

import os
import re
import signal
from functools import partial

from redismon.demo.lab.process import wait_until
from redismon.demo.scenarios import (
    BlackHole,
    ClusterSlots,
    FailedSave,
    FrozenReplica,
    FsyncStall,
    LinkDown,
    ResyncLoop,
    Scenario,
    SlowLink,
)

# Each recipe, and the seconds within which it must fire with default settings.
# For a loop they count from the start of its third full sync.
SCENARIOS = {
    "slow-link": (SlowLink, 25),
    "slow-second-hop": (partial(SlowLink, chained=True), 25),
    "cut-link": (LinkDown, 20),
    "black-hole": (BlackHole, 25),
    "resync-loop": (ResyncLoop, 5),
    "fast-resync-loop": (partial(ResyncLoop, keys=50), 5),
    "cluster-slots": (ClusterSlots, 25),
    "fsync-everysec": (partial(FsyncStall, saving=False), 20),
    "fsync-during-save": (FsyncStall, 20),
    "fsync-always": (partial(FsyncStall, appendfsync="always", saving=False), 20),
    "failed-save": (FailedSave, 15),
    "frozen-replica": (FrozenReplica, 20),
}


def stage(name, lab, **options):
    recipe, _ = SCENARIOS[name]
    return recipe(lab, **options)


def full_syncs(server):
    return server.info("stats")["sync_full"]


def wait_full_syncs(server, count):
    wait_until(lambda: full_syncs(server) >= count, f"full sync number {count}", timeout=120)


def saving(server):
    return bool(server.info("persistence")["rdb_bgsave_in_progress"])


class TimeoutLoop(Scenario):
    """A diskless save sends nothing for longer than `repl-timeout`, so no sync ever ends."""

    rule = "full_resync_loop"

    def __init__(self, lab):
        options = {"repl_timeout": 3, "repl_ping_replica_period": 1}
        self.master = lab.server(repl_diskless_sync="yes", rdb_key_save_delay=15_000, **options)
        self.master.fill(400, size=1)
        self.replica = lab.server(**options)
        self.servers = [self.master, self.replica]
        self.culprits = {(self.master.address, self.replica.address)}

    def start(self):
        self.replica.call("REPLICAOF", "127.0.0.1", self.master.port)

    def cure(self):
        for server in self.servers:
            server.configure(repl_timeout=60)


class HungSave(Scenario):
    rule = "bgsave_stall"

    def __init__(self, lab):
        self.master = lab.server(rdb_key_save_delay=10_000)
        self.master.fill(200)
        self.servers = [self.master]
        self.culprits = {(self.master.address, None)}

    def start(self):
        self.master.call("BGSAVE")
        self._fork = int(re.search(r"saving started by pid (\d+)", self.master.log.read_text())[1])
        os.kill(self._fork, signal.SIGSTOP)

    def cure(self):
        os.kill(self._fork, signal.SIGCONT)


class OverflowingSync(Scenario):
    """The link is quick, but more is written during each slow save than the buffer may hold."""

    rule = "full_resync_loop"

    def __init__(self, lab):
        self.master = lab.server(
            repl_diskless_sync="no",
            rdb_key_save_delay=60_000,
            repl_backlog_size="16kb",
            client_output_buffer_limit="replica 2mb 1mb 5",
        )
        # From 8.0 a replica would otherwise buffer the writes itself.
        if self.master.client.config_get("repl-rdb-channel"):
            self.master.configure(repl_rdb_channel="no")
        lab.load(self.master)
        wait_until(lambda: self.master.client.dbsize() == 50, "the keys to be written")
        self.replica = lab.server()
        self.servers = [self.master, self.replica]
        self.culprits = {(self.master.address, self.replica.address)}

    def start(self):
        self.replica.call("REPLICAOF", "127.0.0.1", self.master.port)

    def cure(self):
        self.master.configure(client_output_buffer_limit="replica 256mb 64mb 60")
