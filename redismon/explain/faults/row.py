"""What is said of one kind of fault."""

from typing import Literal

from msgspec import Struct

from redismon.facts.info import Info
from redismon.facts.logged import LinkFault
from redismon.report.result import Severity
from redismon.rules.base import RuleId

INFO, CRITICAL = Severity.INFO, Severity.CRITICAL
# fmt: off
FaultKind = Literal[
    # A server
    "save", "rewrite", "aof", "aof_cut", "config", "crash", "start", "handshake", "lagging",
    "unanswered", "child_crash", "sigkill", "stopped_early", "load_cut", "swapped", "no_backlog",
    "full_disk", "false_master", "public_master", "handover", "forced", "early_backlog",
    "cannot_stop", "file", "load_died", "break_in", "foreign_code",
    # Its clients
    "oom", "readonly", "few_replicas", "full", "masterdown", "loading", "protected", "script",
    "query_buffer", "refused_before", "http", "low_limit", "evicted", "client_auth",
    # A cluster
    "cluster", "member", "isolated", "uncovered", "disagreement", "joining", "election",
    "unlinked", "bus_loopback", "bus_garbage", "bus_buffer", "manual_failover", "not_empty",
    "vote_denied", "stray_keys", "bus_unknown",
    # Sentinel
    "master", "replica", "peers", "peer_ports", "peer_clash", "tilt", "unresolved", "not_elected",
    "no_quorum", "no_candidate", "not_promoted", "own_master", "repointing", "no_peer",
    "no_replica", "unfinished", "switching", "masters", "forked_masters", "promotion_undone",
    # Addresses and ids
    "shared_address", "replica_address", "master_address", "peer_address", "member_address",
    "listed_address", "sentinel_id", "member_id", "run_id", "lost_id", "unowned_keys",
]
# fmt: on


class FaultRow(Struct, frozen=True):
    wording: str  # `reported` fills in the fields
    advice: str | tuple[str, ...] = ()  # where no cause has advice of its own
    severity: Severity = Severity.WARNING
    if_no_reason: str = ""  # more advice, where the text states no reason either
    is_ordinary: bool = False  # it is no finding once it has ended
    info: Info | None = None  # what INFO says meanwhile, if a live rule has the wording
    # The faults that explain it, the likeliest first: those of any server, and of its own.
    follows: tuple[FaultKind | RuleId, ...] = ()
    follows_own: tuple[FaultKind, ...] = ()
    breaks: tuple[LinkFault, ...] = ()  # the causes of a broken link that it explains
    is_reason_for: FaultKind | None = None  # of its own server: the two are one finding

    @property
    def steps(self) -> tuple[str, ...]:
        return (self.advice,) if isinstance(self.advice, str) else self.advice


FaultRows = dict[tuple[FaultKind, RuleId], FaultRow]
