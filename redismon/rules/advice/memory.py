"""What to do about a server that is short of memory."""

from redismon.facts.memory import Part
from redismon.facts.quantities import MIB
from redismon.report.units import format_bytes
from redismon.rules.advice.catalogue import MAXMEMORY
from redismon.rules.advice.remedy import advise
from redismon.rules.rehearsal.actions import Set
from redismon.rules.rehearsal.rehearse import rehearse
from redismon.snapshot.memory import Limit
from redismon.snapshot.node import Node
from redismon.snapshot.roots import nodes_below
from redismon.snapshot.snapshot import Snapshot

RAISES = (2.0, 1.5, 1.25)

STOP_GROWTH = {
    Part.DATA: "Find the clients that add keys, and slow them down or give the keys an expiry.",
    Part.REPLICA_BUFFERS: (
        "A replica receives the writes more slowly than they are made. Fix its link or throttle "
        "the writes. If client-output-buffer-limit for replicas fits in memory, the replica is "
        "disconnected before this server is killed."
    ),
    Part.CLIENT_BUFFERS: "Find the client with the largest tot-mem in CLIENT LIST, and make it "
    "read its replies.",
    Part.BACKLOG: "Lower repl-backlog-size: the backlog does not fit.",
}
_DELETE_OR_EVICT = (
    "Delete keys that you do not need, or add shards. Choose a maxmemory-policy that evicts only "
    "if this is a cache, because it deletes keys."
)


def more_memory(node: Node, limit: Limit, snapshot: Snapshot) -> tuple[str, ...]:
    if limit.kind == "maxmemory":
        return (*_raise_maxmemory(node, limit, snapshot), _DELETE_OR_EVICT)
    more = "Raise its memory limit" if limit.kind == "memory_limit" else "Add memory to its host"
    return (f"{more}, or split the data over more shards.",)


def _raise_maxmemory(node: Node, limit: Limit, snapshot: Snapshot) -> tuple[str, ...]:
    if not node.settings.memory_limit:
        return (
            "Raise maxmemory if the server has free memory. Redis cannot see a container's "
            "limit, so redismon recommends a value only if you set declared.memory_limit.",
        )
    # The replicas come first, or a failover would evict. One without a limit keeps that.
    group = [*nodes_below(node, snapshot), node]
    limits = {each.address: each.sample.info.maxmemory for each in group if each.sample}
    for factor in RAISES:
        size = int(max(limit.size, limit.used) * factor / MIB + 1) * MIB
        lower = [address for address, present in limits.items() if present and present < size]
        value, more = f"{size // MIB}mb", size - limit.used
        actions = [Set(each, MAXMEMORY.id, value, more, size) for each in lower]
        if not rehearse(snapshot, actions).harms:
            break
    facts = {"memory": format_bytes(size - limit.size), "old": str(limit.size)}
    return advise(MAXMEMORY, "Raise maxmemory.", actions, snapshot, False, **facts)
