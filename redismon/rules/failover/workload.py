"""Which commands a server's applications use. The counters do not say who ran each."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice

from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

OF_A_REPLICA = ("psync", "replconf")
# A promotion is one transaction, which fails whole if any of its commands is refused.
OF_A_SENTINEL = ("ping", "info", "multi", "slaveof", "config|rewrite", "client|kill", "exec")
OF_AN_OPERATOR = ("replicaof", "slaveof")  # either changes a role
MOST_COMMANDS = 1000
IN_USE_FOR = 3600.0
FEW_CALLS = 10  # someone's one-off
ONE_OFF_COUNTS_FOR = 15.0
# Monitors, replicas and client libraries send these by themselves.
_HOUSEKEEPING = frozenset(
    {"acl", "auth", "client", "command", "config", "hello", "info", "latency", "psync", "pubsub"}
    | {"quit", "replconf", "role", "slowlog", "client|setinfo", "client|setname", "pubsub|numsub"}
    | {"command|docs", "command|info"}
)
_COMMONEST = ("get", "set")
_NAME = re.compile(r"[!-~]{1,64}")


def in_use(master: Node) -> dict[str, str]:
    """With the ACL categories of each, or "" where they are not known."""
    sample, last_run = master.sample, master.history.last_run
    if sample is None or sample.stats is None:
        return may_be_used(master)
    recent = (
        name
        for name, calls in sample.stats.used.items()
        if _is_recent(calls, last_run.get(name, sample.time), master)
    )
    return _of_applications(recent, master)


def may_be_used(master: Node) -> dict[str, str]:
    """What it has ever run, bar an operator's commands, and what any client is likely to."""
    stats = master.sample.stats if master.sample else None
    found = _of_applications((*_COMMONEST, *(stats.used if stats else ())), master)
    return {name: kinds for name, kinds in found.items() if "@dangerous" not in kinds.split()}


def may_be_held_open(master: Node) -> list[str]:
    """A client subscribes or selects once, and must do so again after a failover.

    A plain write is left out. A replica without it diverges, and that has its own finding.
    """
    found = ((name, kinds.split()) for name, kinds in may_be_used(master).items())
    return [name for name, kinds in found if "@write" not in kinds or "@blocking" in kinds]


def _of_applications(names: Iterable[str], master: Node) -> dict[str, str]:
    categories, left_out = master.profile.commands or {}, _HOUSEKEEPING
    if _has_only_sentinels_channel(master):
        left_out |= {"publish", "subscribe"}
    found = ((name, categories.get(name, "")) for name in names if name not in left_out)
    return {name: kinds for name, kinds in found if "@admin" not in kinds.split()}


def _is_recent(calls: int, ran_at: float, master: Node) -> bool:
    ago = master.sample.time - ran_at if master.sample else 0.0
    if calls >= FEW_CALLS:
        return ago <= IN_USE_FOR
    return ran_at != master.history.began and ago <= ONE_OFF_COUNTS_FOR


def _has_only_sentinels_channel(master: Node) -> bool:
    channels = master.sample.info.pubsub_channels if master.sample else None
    has_subscribers = master.survey is None or master.survey.subscribers > 0
    return master.sentinel_says is not None and channels == 1 and not has_subscribers


def to_look_up(node: Node, snapshot: Snapshot) -> frozenset[str]:
    """The commands that the node may need: those that its master has run, and those of a role."""
    link = snapshot.above.get(node.address)
    master = (snapshot.root_of(link) if link else node).sample
    used = master.stats.used if master and master.stats else ()
    # Each server lists its commands in an order of its own, which would defeat the cache.
    return _names(frozenset(islice(used, MOST_COMMANDS)))


def has_commands_to_look_up(node: Node, snapshot: Snapshot) -> bool:
    known = node.profile.commands
    return known is not None and not to_look_up(node, snapshot) <= known.keys()


@lru_cache(maxsize=256)
def _names(used: frozenset[str]) -> frozenset[str]:
    names = (*used, *OF_A_REPLICA, *OF_A_SENTINEL, *OF_AN_OPERATOR, *_COMMONEST, *_HOUSEKEEPING)
    return frozenset(filter(_NAME.fullmatch, (name.partition("|")[0] for name in names)))
