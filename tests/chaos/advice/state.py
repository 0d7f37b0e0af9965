"""One reading of what the running servers say of themselves. redismon has no part in it."""

from contextlib import suppress
from dataclasses import dataclass, field

import redis

from tests.chaos.topologies import GROUP, SentinelGroup, fields, members


@dataclass(frozen=True)
class DataNode:
    upstream: str | None = None  # None for a master
    linked: bool = False
    stream: str = ""
    # The rest changes in a deployment that is at rest, so two readings may differ in it.
    ever_linked: bool = field(default=True, compare=False)
    priority: int = field(default=100, compare=False)
    maxmemory: int = field(default=0, compare=False)
    used_memory: int = field(default=0, compare=False)
    busy: bool = field(default=False, compare=False)  # with a load, a sync or an AOF rewrite


@dataclass(frozen=True)
class SentinelView:
    master: str
    replicas: frozenset = frozenset()
    peers: frozenset = frozenset()
    down: frozenset = frozenset()  # of all those
    quorum: int = 2
    epoch: int = 0
    failing_over: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Member:
    """A line of CLUSTER NODES."""

    id: str
    address: str
    flags: frozenset
    master_id: str = "-"
    slots: tuple = ()
    epoch: int = 0

    @property
    def suspected(self):
        return bool(self.flags & {"fail", "fail?"})


@dataclass(frozen=True)
class State:
    """Everything is keyed by address."""

    servers: dict  # those that run, of any shard
    group: tuple  # the nodes of the data set under test, running or not
    manager: str | None = None  # "sentinel" or "cluster"
    sentinels: dict = field(default_factory=dict)
    clusters: dict = field(default_factory=dict)  # each member's list of members

    def myself(self, address):
        return next((m for m in self.clusters.get(address, ()) if "myself" in m.flags), None)

    def runs(self, member):
        """Under that id, and where the member who lists it would look."""
        own = self.myself(member.address)
        return own is not None and own.id == member.id

    @property
    def sentinels_master(self):
        views = self.sentinels.values()
        return max(views, key=lambda view: view.epoch).master if views else None

    @property
    def masters(self):
        """The running masters of the data set that clients could be sent to."""
        masters = [a for a in self.group if a in self.servers and not self.servers[a].upstream]
        if self.manager == "sentinel":
            return [each for each in masters if each == self.sentinels_master]
        if self.manager == "cluster":
            owners = [a for a in masters if (own := self.myself(a)) and _has_first_slots(own)]
            return sorted(owners, key=lambda each: self.myself(each).epoch)[-1:]
        return masters

    def followers(self, master):
        """The replicas that its writes reach, also through other replicas."""
        found = [master]
        for upstream in found:
            found += [
                address
                for address, each in self.servers.items()
                if each.upstream == upstream and each.linked and address not in found
            ]
        return found[1:]


def _has_first_slots(member):
    return any(each.startswith("0-") for each in member.slots)


def read(topology, manager):
    for node in topology.everyone:
        if node.alive and not node.server.running:
            node.kill()  # it has exited by itself, as one does that cannot use its files
    sentinels = topology.bystanders if isinstance(topology, SentinelGroup) else []
    servers = [node for node in topology.everyone if node.alive and node not in sentinels]
    views, clusters = {}, {}
    for node in sentinels:
        with suppress(redis.ResponseError):  # it no longer has the group
            if node.alive:
                views[node.address] = _sentinel_view(node)
    for node in servers if manager == "cluster" else ():
        with suppress(redis.BusyLoadingError):
            clusters[node.address] = frozenset(map(_member, members(node)))
    data_nodes = {node.address: _data_node(node.info()) for node in servers}
    return State(data_nodes, tuple(n.address for n in topology.nodes), manager, views, clusters)


def _data_node(info):
    replicas = [info[f"slave{n}"] for n in range(info["connected_slaves"]) if f"slave{n}" in info]
    is_master = info["role"] == "master"
    return DataNode(
        upstream=None if is_master else f"{info['master_host']}:{info['master_port']}",
        linked=info.get("master_link_status") == "up",
        # A master that has no backlog yet draws a new id at each attempt to sync from it.
        stream=str(info["master_replid"]) if info["repl_backlog_active"] else "",
        ever_linked=info.get("master_link_down_since_seconds") != -1,
        priority=info.get("slave_priority", 100),
        maxmemory=info["maxmemory"],
        used_memory=info["used_memory"] - info["mem_not_counted_for_evict"],
        busy=any(
            info[key] for key in ("loading", "aof_rewrite_in_progress", "aof_rewrite_scheduled")
        )
        or any(each["state"] != "online" for each in replicas),
    )


def _sentinel_view(node):
    master = fields(node.call("SENTINEL", "MASTER", GROUP))
    replicas = [fields(each) for each in node.call("SENTINEL", "REPLICAS", GROUP)]
    peers = [fields(each) for each in node.call("SENTINEL", "SENTINELS", GROUP)]
    down = (each for each in (master, *replicas, *peers) if "s_down" in each["flags"])
    return SentinelView(
        master=_address(master),
        replicas=frozenset(map(_address, replicas)),
        peers=frozenset(map(_address, peers)),
        down=frozenset(map(_address, down)),
        quorum=int(master["quorum"]),
        epoch=int(master["config-epoch"]),
        failing_over="failover_in_progress" in master["flags"],
    )


def priorities(sentinel):
    """The priority of each replica, as this Sentinel last read it."""
    replicas = map(fields, sentinel.call("SENTINEL", "REPLICAS", GROUP))
    return {_address(each): int(each["slave-priority"]) for each in replicas}


def _address(record):
    return f"{record['ip']}:{record['port']}"


def _member(line):
    identity, address, flags, master, _, _, epoch, _, *slots = line
    flags = frozenset(flags.split(","))
    return Member(identity, address.split("@")[0], flags, master, tuple(slots), int(epoch))
