"""`make soak`: load, restarts and planned failovers for 20 minutes, or the minutes given."""

import itertools
import sys
import time

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.lab import Lab
from redismon.demo.lab.load import pack
from redismon.demo.lab.process import LOOPBACK, wait_until
from tests.bench.fleet import Measured, memory_mb

BETWEEN_EVENTS = 15
WRITES_A_SECOND = 100
WARMS_UP_IN = 0.3  # of the run


def role(server):
    return server.info("replication")["role"]


class Group:
    """A master and two replicas with persistence. Clients write to whichever is the master."""

    def __init__(self, lab):
        master = lab.server(save="3600 1")
        self.servers = [master, *(lab.replica(master, save="3600 1") for _ in range(2))]
        self._loads = {server: lab.load(server, rate=0, size=2000) for server in self.servers}
        self._write_to(master)

    def _write_to(self, master):
        for server, load in self._loads.items():
            load.rate = WRITES_A_SECOND * (server is master)

    def members(self):
        master, *replicas = sorted(self.servers, key=role)
        return master, replicas

    def fail_over(self):
        master, (successor, other) = self.members()
        master.call("FAILOVER", "TO", LOOPBACK, successor.port)
        wait_until(lambda: master.info().get("master_link_status") == "up", "the failover")
        self._write_to(successor)
        other.call("REPLICAOF", LOOPBACK, successor.port)

    def restart_replica(self):
        master, (_, replica) = self.members()
        restart(replica, master)

    def restart_master(self):
        restart(self.members()[0])

    def reset_statistics(self):
        for server in self.servers:
            server.call("CONFIG", "RESETSTAT")


def restart(server, upstream=None):
    """In its present role, after two seconds."""
    server.stop()
    lines = [x for x in server.config_file.read_text().splitlines() if "replicaof" not in x]
    lines += [f"replicaof {LOOPBACK} {upstream.port}"] if upstream else []
    server.config_file.write_text("\n".join(lines) + "\n")
    time.sleep(2)
    server.start()


def main(minutes):
    with Lab() as lab:
        group, cluster = Group(lab), LabCluster(lab, cluster_node_timeout=15_000)
        shard = cluster.masters[0], cluster.replicas[0]
        for member in shard:
            lab.traffic(member, [pack("SET", cluster.key_on(shard[0]), "x" * 1000)], 100)

        def fail_over_cluster():
            max(shard, key=role).call("CLUSTER", "FAILOVER")

        def restart_cluster_replica():
            restart(cluster.replicas[1])

        events = [
            group.fail_over,
            fail_over_cluster,
            group.restart_replica,
            restart_cluster_replica,
            group.restart_master,
            group.reset_statistics,
        ]
        deployments = [
            {"name": "group", "targets": [group.servers[0].address]},
            {"name": "cluster", "targets": [cluster.masters[0].address]},
        ]
        # The same nodes restart every 90 s, which is a loop.
        settings = {"state_directory": "state", "rules": {"restart_loop": {"max_severity": "info"}}}
        with Measured(lab, deployments, 9, **settings) as daemon:
            sizes = []
            for event in itertools.islice(
                itertools.cycle(events), int(minutes * 60 / BETWEEN_EVENTS)
            ):
                began = time.monotonic()
                event()
                time.sleep(max(began + BETWEEN_EVENTS - time.monotonic(), 0))
                daemon.scrape()
                sizes.append(memory_mb(daemon.pid))
            alerts, log = daemon.alerts(), daemon.log.read_text()
    warm, errors = (
        sizes[int(len(sizes) * WARMS_UP_IN)],
        log.count("Traceback") + log.count(" ERROR "),
    )
    print(*alerts, sep="\n")
    print(f"{minutes:g} minutes, {len(sizes)} events: {len(alerts)} alerts, {errors} errors")
    print(f"Memory, MB: {sizes[0]:.1f} at first, {warm:.1f} once warm, {sizes[-1]:.1f} at the end")
    return 1 if alerts or errors or sizes[-1] > 1.03 * warm else 0


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]) if len(sys.argv) > 1 else 20))
