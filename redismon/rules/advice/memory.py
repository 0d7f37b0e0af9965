"""What to do about a server that is short of memory."""

from redismon.facts.memory import Part
from redismon.facts.quantities import MIB
from redismon.report.units import format_bytes
from redismon.rules.advice.catalogue import MAXMEMORY
from redismon.rules.advice.cure import Step, advise
from redismon.rules.advice.room import lack_of_room, left_out, with_its_replicas
from redismon.snapshot.memory import Limit
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

RAISES = (2.0, 1.5, 1.25)
DATA_SHARE = 0.75  # of a memory limit; forks, buffers and fragmentation need the rest

_STOP_GROWTH = {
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


def stop_growth(part: Part) -> str:
    return _STOP_GROWTH[part]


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
    group = with_its_replicas(node, snapshot)
    for factor in RAISES:
        size = int(max(limit.size, limit.used) * factor / MIB + 1) * MIB
        lacks = {each: _lack(each, size, size - limit.used, group, snapshot) for each in group}
        if lacks[node] is None:
            # A replica without a maxmemory, or with a higher one, must not be given a lower one.
            lower = [each for each in group if not lacks[each] and _has_less_than(each, size)]
            steps = [Step(each, {"value": f"{size // MIB}mb"}) for each in lower]
            facts = {"memory": format_bytes(size - limit.size), "old": str(limit.size)}
            return (
                *advise(MAXMEMORY, "Raise maxmemory.", steps, snapshot, **facts),
                *left_out(lacks),
            )
    return (f"maxmemory cannot safely be raised. {lacks[node]}",)


def _has_less_than(node: Node, size: int) -> bool:
    present = node.sample.info.maxmemory if node.sample else None
    return present is not None and 0 < present < size


def _lack(node: Node, size: int, more: int, group: list[Node], snapshot: Snapshot) -> str | None:
    declared = node.settings.memory_limit
    if declared and size > DATA_SHARE * declared:
        return (
            f"{format_bytes(size)} would leave too little of its memory limit of "
            f"{format_bytes(declared)} for forks and buffers."
        )
    return lack_of_room(node, more, group, snapshot)
