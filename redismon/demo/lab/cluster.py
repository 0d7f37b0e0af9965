"""A real cluster, built without redis-cli."""

import itertools

from redis.crc import key_slot

from redismon.demo.lab.lab import Lab
from redismon.demo.lab.process import LOOPBACK, wait_until
from redismon.demo.lab.server import LabServer, Option

SLOTS = 16384


class LabCluster:
    """`replicas[n]` follows `masters[n % len(masters)]`."""

    def __init__(self, lab: Lab, shards: int = 3, replicas: int = 1, **options: Option) -> None:
        # Members ping each other at half this timeout, so the default would slow their meeting.
        options = {"cluster_enabled": "yes", "cluster_node_timeout": 6000, **options}
        self.members = [lab.server(**options) for _ in range(shards * (1 + replicas))]
        self.masters, self.replicas = self.members[:shards], self.members[shards:]
        self._slots = {
            master: range(SLOTS * n // shards, SLOTS * (n + 1) // shards)
            for n, master in enumerate(self.masters)
        }
        for epoch, member in enumerate(self.members, 1):
            member.call("CLUSTER", "SET-CONFIG-EPOCH", epoch)
        for master, slots in self._slots.items():
            master.call("CLUSTER", "ADDSLOTS", *slots)
        for one, other in itertools.combinations(self.members, 2):
            one.call("CLUSTER", "MEET", LOOPBACK, other.port)
        wait_until(
            lambda: self._all_see(len(self.members), 0), "the cluster's nodes to find each other"
        )
        for replica, master in zip(self.replicas, itertools.cycle(self.masters)):
            replica.call("CLUSTER", "REPLICATE", master.call("CLUSTER", "MYID"))
        for replica in self.replicas:
            replica.wait_synced()
        self.wait_settled()

    def wait_settled(self) -> None:
        wait_until(
            lambda: (
                self._all_see(len(self.masters), len(self.replicas))
                and all("cluster_state:ok" in m.call("CLUSTER", "INFO") for m in self.members)
            ),
            "the cluster to become ready",
        )

    def key_on(self, master: LabServer) -> str:
        keys = (f"key:{number}" for number in itertools.count())
        return next(key for key in keys if key_slot(key.encode()) in self._slots[master])

    def _all_see(self, masters: int, replicas: int) -> bool:
        for member in self.members:
            flags = [line.split()[2] for line in member.call("CLUSTER", "NODES").splitlines()]
            roles = sorted(each.removeprefix("myself,") for each in flags)
            if roles != ["master"] * masters + ["slave"] * replicas:
                return False
        return True
