"""What to do about a server that is short of memory."""

from redismon.facts.memory import Part
from redismon.facts.quantities import MIB
from redismon.report.units import format_bytes
from redismon.rules.advice.catalogue import LINK_LIMIT, MAXMEMORY
from redismon.rules.advice.remedy import advise
from redismon.rules.rehearsal.actions import Set
from redismon.rules.rehearsal.rehearse import rehearse
from redismon.snapshot.memory import Limit, filled_by
from redismon.snapshot.node import Node
from redismon.snapshot.roots import nodes_below
from redismon.snapshot.snapshot import Snapshot

RAISES = (2.0, 1.5, 1.25)
LINKS_THAT_FIT = 8  # in maxmemory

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
    Part.CLUSTER_LINKS: "A node of the cluster does not read what this one sends it. CLUSTER LINKS "
    "shows which, by its send-buffer-used. PUBLISH sends each message to every node, and SPUBLISH "
    "only to one shard.",
    Part.SLOT_MIGRATION: "A slot migration holds the writes that its target has not taken yet. "
    "CLUSTER GETSLOTMIGRATIONS shows it. Throttle the writes to those slots, or cancel it.",
    Part.SCRIPTS: "Find the client that sends ever new scripts, and make it pass its values as "
    "arguments. SCRIPT FLUSH frees them, but then every client must load its scripts again.",
    Part.FRAGMENTATION: "The allocator holds memory that the server has freed. MEMORY PURGE may "
    "give some back, and activedefrag more, at the cost of CPU.",
    Part.UNEXPLAINED: "No field of INFO accounts for this memory. Look at MEMORY STATS, at the "
    "modules, and in a cluster for a node that has stopped reading.",
}
_DELETE_OR_EVICT = (
    "Delete keys that you do not need, or add shards. Choose a maxmemory-policy that evicts only "
    "if this is a cache, because it deletes keys."
)


def place_of(part: Part) -> str:
    if part is Part.FRAGMENTATION:
        return "lost to fragmentation"
    return "unexplained" if part is Part.UNEXPLAINED else f"in its {part}"


def more_memory(
    node: Node, limit: Limit, snapshot: Snapshot, growing: Part = Part.DATA
) -> tuple[str, ...]:
    if limit.kind == "maxmemory":
        is_data = growing is Part.DATA and not filled_by(limit, node)
        return (*_raise_maxmemory(node, limit, snapshot), *[_DELETE_OR_EVICT] * is_data)
    more = "Raise its memory limit" if limit.kind == "memory_limit" else "Add memory to its host"
    return (f"{more}, or split the data over more shards.",)


def free_the_buffer(node: Node, part: Part, snapshot: Snapshot) -> tuple[str, ...]:
    spare_the_keys = f"Keep the keys: most of the memory is {place_of(part)}."
    maxmemory = node.sample.info.maxmemory if node.sample else None
    if part is not Part.CLUSTER_LINKS or not maxmemory:
        return (STOP_GROWTH[part], spare_the_keys)
    limit = Set(node.address, LINK_LIMIT.id, f"{max(maxmemory // LINKS_THAT_FIT // MIB, 1)}mb")
    old = node.profile.settings.get(LINK_LIMIT.id, "its earlier value")
    purpose = "If you cannot repair that node now, limit the buffer of each link."
    return (
        STOP_GROWTH[part],
        spare_the_keys,
        *advise(LINK_LIMIT, purpose, [limit], snapshot, old=old),
    )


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
