"""Gives a running deployment its weaknesses, and waits until each has taken full effect.

One that was still taking effect could do its harm after the stop, and the stop would be blamed.
"""

import time

from tests.chaos.gate import probes
from tests.chaos.ledger import KEY_PREFIX, key
from tests.chaos.network import BLACK_HOLE, CUT, THROTTLE

# Whatever needs writes, or a node that answers, comes before what takes those away.
ORDER = (
    "small_memory",
    "deleted_keys",
    "emptied_master",
    "config_refused",  # a restart would lose its user
    "stale",
    "cut",
    "black_hole",
    "dead",
    "dead_shard",
    "tilt",
    "min_replicas",
)
TAKES = 40
STALE_SECONDS = probes.MAX_LAG + 2
# A stall of 2 s begins 30 s of TILT.
STALL_SECONDS, STALL_EVERY = 2.3, 15
MB = 1024 * 1024
LOGIN = ("no-config", "secret")


class Weakener:
    def __init__(self, stage):
        self._stage, self._topology = stage, stage.topology
        self._master = stage.master
        self._tilted, self._stalled_at = [], 0

    def apply(self, weaknesses):
        """Those not in ORDER are options that the servers started with."""
        self._until("the first writes", self._all_hold_a_write)
        for kind in ORDER:
            for weakness in (each for each in weaknesses if each.kind == kind):
                nodes = [node for node in self._topology.everyone if node.name in weakness.nodes]
                getattr(self, f"_{kind}")(probes.running(nodes), weakness.value)
                self._stage.note(f"in effect: {weakness}")

    def keep_up(self):
        """Stall the Sentinels again before their TILT can end."""
        stalling = probes.running(self._tilted)
        if stalling and time.monotonic() > self._stalled_at + STALL_EVERY:
            for sentinel in stalling:
                sentinel.freeze()
            time.sleep(STALL_SECONDS)
            for sentinel in stalling:
                sentinel.thaw()
            self._stalled_at = time.monotonic()

    def _until(self, what, condition):
        if not self._stage.wait(TAKES, until=condition):
            raise TimeoutError(f"waited {TAKES} s for {what}")

    def _all_hold_a_write(self):
        return all(probes.keys(node) for node in self._stage.nodes)

    def _config_refused(self, nodes, value):
        # Only to the gate. Sentinel itself cannot promote a replica without CONFIG.
        user, password = LOGIN
        for node in self._topology.everyone:
            refusal = [] if node in probes.sentinels(self._topology) else ["-config"]
            node.call("ACL", "SETUSER", user, "on", f">{password}", "~*", "+@all", *refusal)

    def _small_memory(self, replicas, effect):
        ballast = {f"{KEY_PREFIX}ballast:{n}": "b" * 10_000 for n in range(400)}
        self._master.server.client.mset(ballast)
        self._until("the ballast", lambda: all(probes.keys(r) >= set(ballast) for r in replicas))
        policy = "noeviction" if effect == "refuses" else "allkeys-lru"
        for node in self._stage.nodes:
            small = 64 * MB if effect == "fits" else 4 * MB
            limit = small if node in replicas else 256 * MB
            node.server.configure(maxmemory_policy=policy, maxmemory=limit)

    def _deleted_keys(self, replicas, value):
        for replica in replicas:
            replica.server.configure(replica_read_only="no")
            replica.call("DEL", *sorted(probes.keys(replica))[:150])

    def _emptied_master(self, replicas, value):
        """The replicas that are cut off keep the only copy."""
        self._stage.network.impair(self._master, replicas, CUT)
        self._master.kill()
        self._master.start()
        (holder,) = replicas
        others = [
            node
            for node in self._stage.nodes
            if node.upstream_host == self._master.host and node is not holder
        ]

        def resynced(node):
            own, masters = node.info("replication"), self._master.info("replication")
            return node.synced and own["master_replid"] == masters["master_replid"]

        self._until("the other replicas to resync", lambda: all(map(resynced, others)))
        self._wait_stale(holder)

    def _stale(self, replicas, value):
        self._break_link(*replicas, THROTTLE)

    def _cut(self, replicas, value):
        self._break_link(*replicas, CUT)

    def _black_hole(self, replicas, value):
        self._break_link(*replicas, BLACK_HOLE)

    def _break_link(self, replica, fault):
        if self._master.starts > 1 and not replica.synced:
            return  # it holds the only copy, and must stay cut off
        self._stage.network.impair(replica, [self._topology.at(replica.upstream_host)], fault)
        self._wait_stale(replica)

    def _wait_stale(self, replica):
        began = time.monotonic()

        def stale():
            old = time.monotonic() - STALE_SECONDS
            due = {key(w.number) for w in self._stage.ledger.writes if began < w.sent_at < old}
            return (due & probes.keys(self._master)) - probes.keys(replica)

        self._until(f"{replica} to fall behind", stale)

    def _dead(self, nodes, value):
        for node in nodes:
            node.kill()
        self._until(
            "the death to be noticed",
            lambda: all(probes.noticed(self._topology, node) for node in nodes),
        )

    def _dead_shard(self, nodes, value):
        self._dead(self._topology.bystanders[-2:], value)

    def _tilt(self, sentinels, value):
        self._tilted = sentinels
        self.keep_up()
        self._until("TILT", lambda: all(map(probes.in_tilt, sentinels)))

    def _min_replicas(self, nodes, count):
        for node in probes.running(self._stage.nodes):
            node.server.configure(min_replicas_max_lag=probes.MAX_LAG, min_replicas_to_write=count)
