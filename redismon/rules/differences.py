"""What a setting means: whether servers may differ in it, and which faults it can cause.

A setting that is not listed matters, so that one that nobody thought of is still shown.
"""

from fnmatch import fnmatchcase
from functools import lru_cache

from msgspec import Struct

from redismon.facts.profile import ABSENT, Difference, Section
from redismon.rules.base import RuleId
from redismon.snapshot.node import Node


class Meaning(Struct, frozen=True):
    names: str  # patterns, with "_" for a space
    after_a_failover: str = ""  # what a difference does; empty if it does not matter
    can_cause: tuple[RuleId, ...] = ()
    is_individual: bool = False  # each server has its own


_LINK: tuple[RuleId, ...] = (
    *("link_down", "link_silent", "link_flapping", "full_resync_loop", "replica_missing"),
    *("replica_lag", "output_buffer_growth", "resync_risk"),
)
_DISK: tuple[RuleId, ...] = ("persistence_failed", "writes_lost", "fsync_stall", "bgsave_stall")
_MEMORY: tuple[RuleId, ...] = ("memory_pressure", "writes_refused", "replica_diverged")
_VOTES: tuple[RuleId, ...] = ("sentinel_quorum", "cluster_degraded", "failover_blocked")
_ACCESS: tuple[RuleId, ...] = (
    *("node_down", "monitor_blind", "writes_refused", "logins_failing"),
    *(*_LINK, *_VOTES),
)

# The first row that matches decides.
_MEANINGS = (
    Meaning("dir dbfilename appendfilename appenddirname", "", _DISK, True),
    Meaning(
        "port bind* tls-port *announce* *-file tls-ca-cert-dir cluster-port", "", _ACCESS, True
    ),
    Meaning("replica-priority cluster-replica-no-failover", "", _VOTES, True),
    Meaning(
        "replicaof pidfile logfile aclfile unixsocket* syslog-* availability-zone *-cpulist rdma-*",
        is_individual=True,
    ),
    Meaning(
        "log* hz dynamic-hz slowlog-* commandlog-* latency-* acllog-* active* always-* crash-* "
        "daemonize supervised proc-* set-proc-* jemalloc-* lazyfree-* io-threads* disable-thp "
        "oom-* enable-* ignore-warnings hide-* key-memory-* prefetch-* lookahead tcp-backlog"
    ),
    Meaning(
        "save appendonly appendfsync no-appendfsync-* stop-writes-* aof-* auto-aof-* rdb*",
        "the master's data would be saved differently",
        (*_DISK, "writes_refused"),
    ),
    Meaning(
        "maxmemory-clients",
        "other clients would be disconnected",
        ("client_buffer_growth", "logins_failing"),
    ),
    Meaning(
        "maxmemory* lfu-* replica-ignore-maxmemory",
        "the master would evict keys or refuse writes differently",
        _MEMORY,
    ),
    Meaning("min-replicas-*", "writes would need other replicas", ("writes_refused",)),
    Meaning(
        "replica-read-only databases",
        "the data could differ",
        ("replica_diverged", "writes_refused"),
    ),
    Meaning(
        "repl-* replica-* dual-channel-* client-output-buffer-limit_replica masteruser "
        "tls-replication",
        "replication would work differently",
        _LINK,
    ),
    Meaning(
        "maxclients timeout protected-mode tls-* client-* proto-*",
        "clients would meet other limits",
        (*_ACCESS, "client_buffer_growth"),
    ),
    Meaning("cluster-*", "the cluster would treat that master differently", _VOTES),
    Meaning("sentinel_*", "the result depends on which Sentinel leads it", _VOTES),
    Meaning("user_*", "clients would have other logins or rights", _ACCESS),
    Meaning(
        "module_* command_* version",
        "clients may find other commands",
        (*_LINK, "replica_diverged", "restart_loop", "writes_refused"),
    ),
    Meaning("*", "the master would behave differently"),
)


@lru_cache(maxsize=1024)
def meaning_of(name: str) -> Meaning:
    word = name.replace(" ", "_")
    return next(m for m in _MEANINGS if any(fnmatchcase(word, each) for each in m.names.split()))


def that_matter(ours: Node, theirs: Node) -> list[Difference]:
    """Users, modules and commands first, then the settings in the order of the table."""
    found = ours.profile.differences(theirs.profile)
    return sorted((each for each in found if meaning_of(each.name).after_a_failover), key=_rank)


def _rank(difference: Difference) -> tuple[bool, int]:
    return difference.section is Section.SETTINGS, _MEANINGS.index(meaning_of(difference.name))


def describe(difference: Difference, ours: Node, theirs: Node) -> str:
    name, a, b = difference.name, ours.address, theirs.address
    if ABSENT in (difference.ours, difference.theirs):
        has_it, lacks_it = (a, b) if difference.theirs == ABSENT else (b, a)
        return f"{has_it} has the {name}, and {lacks_it} does not"
    if name.endswith(" password"):
        return f"the {name.removesuffix(' password')} has other passwords on {b} than on {a}"
    return f'{name} is "{difference.ours}" on {a} and "{difference.theirs}" on {b}'


def what_follows(difference: Difference, ours: Node, theirs: Node) -> str:
    effect = meaning_of(difference.name).after_a_failover
    return f"{describe(difference, ours, theirs)}, so after a failover {effect}"
