"""The four shapes of deployment: how each is built, names its master, fails over and is mended.

`nodes` hold the data set under test, and the first starts as its master. `bystanders` are the
Sentinels, the other shards, or other servers on the same hosts.
"""

import itertools

from redismon.demo.lab.cluster import SLOTS
from redismon.demo.lab.process import wait_until
from tests.chaos.node import PERSISTENCE, Node

# Short, to keep episodes short, and yet far above the delays of a busy machine.
FAILURE_TIMEOUT_MS = 4000
GROUP = "main"


class Star:
    """Failed over by an operator."""

    automatic = False

    def __init__(self, lab, network, plan):
        self._place = lab, network
        self._plan = plan
        self.bystanders = []
        self._build("abcd"[: 1 + plan.replicas])
        wait_until(self.whole, "the deployment to form", every=0.3)

    def _node(self, name, beside=None, **options):
        options |= PERSISTENCE[self._plan.persistence] | self._plan.options(name)
        return Node(*self._place, name, self._plan.program, options, beside=beside)

    def _neighbour(self, number):
        """With a dead host to come, the bystanders share the hosts of the data set's nodes."""
        shares = self._plan.has("dead_host") and number < len(self.nodes)
        return self.nodes[number] if shares else None

    def _build(self, names):
        self.nodes = [self._node(name) for name in names]
        self._master = self.nodes[0]
        self.mend()
        if self._plan.has("dead_host"):
            self.bystanders = [self._node(f"x{n}", each) for n, each in enumerate(self.nodes, 1)]

    @property
    def everyone(self):
        return self.nodes + self.bystanders

    @property
    def targets(self):
        return self.everyone

    def master(self):
        """Where clients are told to write, whether or not it works."""
        return self._master

    def at(self, host):
        return next((node for node in self.nodes if node.host == host), None)

    def promote(self, successor, but=None):
        """Make it the master at once, whatever it lacks, and leave `but` as it is."""
        successor.follow(None)
        self._master = successor
        for node, upstream in self._upstreams(but):
            node.follow(upstream)

    def hand_over(self, successor):
        """Begin a failover that is meant to lose nothing."""
        old = self._master
        old.call("FAILOVER", "TO", successor.host, successor.port, "TIMEOUT", 3000)
        wait_until(
            lambda: old.info("replication")["master_failover_state"] == "no-failover",
            "FAILOVER to end",
            timeout=8,
        )
        if successor.is_master:
            self.promote(successor)

    def mend(self):
        """What an operator does once every node runs again."""
        self.promote(self.master())

    def whole(self):
        """There is one master, and every other node replicates from it."""
        master = self.master()
        return master.is_master and all(
            node.upstream_host == upstream.host and node.synced
            for node, upstream in self._upstreams()
        )

    def _replicas(self, but):
        master = self.master()
        return [node for node in self.nodes if node.answers and node not in (master, but)]

    def _upstreams(self, but=None):
        return list(zip(self._replicas(but), itertools.repeat(self.master())))


class Chain(Star):
    def _upstreams(self, but=None):
        replicas = self._replicas(but)
        return list(zip(replicas, [self.master(), *replicas], strict=False))


class SentinelGroup(Star):
    automatic = True

    def _build(self, names):
        # The first is preferred, so that a failback can return to it.
        self.nodes = [self._node(n, replica_priority=10 if n == "a" else 100) for n in names]
        master, *replicas = self.nodes
        for replica in replicas:
            replica.follow(master)
        # A Sentinel looks for replicas when it starts, and then only every 10 s.
        wait_until(lambda: all(replica.synced for replica in replicas), "the first syncs")
        settings = [
            f"monitor {GROUP} {master.host} {master.port} {self._plan.quorum}",
            f"down-after-milliseconds {GROUP} {FAILURE_TIMEOUT_MS}",
            f"failover-timeout {GROUP} {2 * FAILURE_TIMEOUT_MS}",
        ]
        how = self._plan.program, self._plan.sentinel_options(settings)
        self.bystanders = [
            Node(*self._place, f"s{n + 1}", *how, sentinel=True, beside=self._neighbour(n))
            for n in range(self._plan.sentinels)
        ]

    @property
    def targets(self):
        return self.bystanders

    def _views(self):
        running = (each for each in self.bystanders if each.alive)
        return {each: fields(each.call("SENTINEL", "MASTER", GROUP)) for each in running}

    def master(self):
        views = self._views()
        newest = max(views, key=lambda each: int(views[each]["config-epoch"]))
        return self.at(newest.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", GROUP)[0])

    def promote(self, successor, but=None):
        """Sentinel chooses the successor itself."""
        next(iter(self._views())).call("SENTINEL", "FAILOVER", GROUP)

    hand_over = promote

    def mend(self):
        master = self.master()
        master.follow(None)
        for node in self._replicas(None):
            node.follow(master)

    def whole(self):
        peers, replicas = len(self.bystanders) - 1, len(self.nodes) - 1
        wanted = (self.master().host, "master", str(peers), str(replicas))
        keys = ("ip", "flags", "num-other-sentinels", "num-slaves")
        views = self._views().values()
        agreed = all(tuple(view[key] for key in keys) == wanted for view in views)
        return agreed and super().whole()


class ClusterShard(Star):
    """The first shard. Each of the others has one replica."""

    automatic = True

    def _build(self, names):
        options = {
            "cluster_enabled": "yes",
            "cluster_node_timeout": FAILURE_TIMEOUT_MS,
            "cluster_allow_replica_migration": "no",
        }
        self.nodes = [self._node(name, **options) for name in names]
        others = "xyz"[: self._plan.shards - 1]
        pairs = [
            [
                self._node(f"{shard}1", **options),
                self._node(f"{shard}2", self._neighbour(number), **options),
            ]
            for number, shard in enumerate(others)
        ]
        self.bystanders = list(itertools.chain(*pairs))
        shards = [self.nodes, *pairs]
        for epoch, member in enumerate(self.everyone, 1):
            member.call("CLUSTER", "SET-CONFIG-EPOCH", epoch)
        for n, shard in enumerate(shards):
            slots = range(SLOTS * n // len(shards), SLOTS * (n + 1) // len(shards))
            shard[0].call("CLUSTER", "ADDSLOTS", *slots)
        for one, other in itertools.combinations(self.everyone, 2):
            one.call("CLUSTER", "MEET", other.host, other.port)
        wait_until(lambda: self._all_see(len(self.everyone)), "the members to meet", every=0.3)
        for master, *replicas in shards:
            for replica in replicas:
                replica.call("CLUSTER", "REPLICATE", master.call("CLUSTER", "MYID"))

    @property
    def targets(self):
        return [self.nodes[0], self.bystanders[0]]

    def master(self):
        witness = next((each for each in self.bystanders + self.nodes if each.alive), None)
        for _, address, *rest in members(witness) if witness else ():
            if rest[-1].startswith("0-"):
                return self.at(address.split(":")[0])
        return self.nodes[0]  # the first slot's owner is not known yet

    def promote(self, successor, but=None):
        successor.call("CLUSTER", "FAILOVER", "TAKEOVER")

    def hand_over(self, successor):
        successor.call("CLUSTER", "FAILOVER")

    def mend(self):
        master = self.master()
        for node in self._replicas(None):
            node.call("CLUSTER", "REPLICATE", master.call("CLUSTER", "MYID"))

    def whole(self):
        return (
            super().whole()
            and all(replica.synced for replica in self.bystanders[1::2])
            and self._all_see(masters=self._plan.shards)
            and all("cluster_state:ok" in m.call("CLUSTER", "INFO") for m in self.everyone)
        )

    def _all_see(self, masters):
        wanted = ["master"] * masters + ["slave"] * (len(self.everyone) - masters)
        return all(sorted(map(_role, members(member))) == wanted for member in self.everyone)


def _role(line):
    """With any flag that says that something is amiss."""
    return line[2].removeprefix("myself,").removesuffix(",nofailover")


def fields(reply):
    return dict(zip(reply[::2], reply[1::2], strict=True))


def members(node):
    return [line.split() for line in node.call("CLUSTER", "NODES").splitlines()]


TOPOLOGIES = {"star": Star, "chain": Chain, "sentinel": SentinelGroup, "cluster": ClusterShard}
