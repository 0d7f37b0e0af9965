"""What a server's log says and its INFO does not: why something broke, and whether that ended."""

from typing import Literal

from msgspec import Struct

# fmt: off
LinkFault = Literal[
    # The address
    "network", "unreachable", "no_listener", "no_answer", "name_not_resolved", "no_address",
    "stale_address", "no_pod",
    # What is at that address
    "follows_itself", "ring", "upstream_has_no_master", "listed_as_replica", "master_loading",
    "master_busy", "max_clients", "master_cannot_save",
    # The handshake
    "tls", "hangup", "wrong_masterauth", "missing_masterauth", "needless_masterauth",
    "replica_not_permitted", "protected", "no_sync", "refusal", "tls_closed", "late",
    # The full sync
    "rdb_too_new", "replica_without_module", "timeout", "cut", "load", "replica_cannot_save",
    "replica_disk_full", "replica_restarts", "dropped",
    # The stream
    "silence", "buffer", "backlog", "closed", "protocol",
]
TroubleKind = Literal[
    # A server
    "save", "rewrite", "aof", "aof_cut", "config", "crash", "start", "handshake", "lagging",
    "unanswered", "child_crash", "sigkill", "stopped_early", "load_cut", "swapped", "no_backlog",
    "full_disk", "false_master", "public_master", "handover", "forced", "early_backlog",
    "cannot_stop", "file", "load_died",
    # Its clients
    "oom", "readonly", "few_replicas", "full", "masterdown", "loading", "protected", "script",
    "query_buffer", "refused_before", "http", "low_limit", "tiny_limit", "evicted", "client_auth",
    # A cluster
    "cluster", "member", "isolated", "uncovered", "disagreement", "joining", "election",
    "unlinked", "bus_loopback", "bus_garbage", "bus_buffer", "manual_failover", "not_empty",
    "vote_denied", "stray_keys", "bus_invalid", "bus_unknown",
    # Sentinel
    "master", "replica", "peers", "peer_ports", "peer_clash", "tilt", "unresolved", "not_elected",
    "no_quorum", "no_candidate", "not_promoted", "own_master", "repointing", "no_peer",
    "no_replica", "unfinished", "switching",
    # Addresses and roles
    "shared_address", "bad_address", "loopback", "masters", "forked_masters",
]
TroubleCause = Literal[
    # The host
    "fork", "killed", "out_of_memory", "disk_full", "read_only", "permission", "mounted_file",
    "no_dir",
    "foreign_dir", "io", "port_taken", "bind", "name", "open_files", "paging_file", "instruction",
    "page_size", "kernel_bug", "threads", "locale", "sandbox", "supervisor", "unbound", "chown",
    "wrong_cpu", "bus_error", "assertion", "remote_disk",
    # Files
    "format", "module", "damaged_rdb", "damaged_aof", "damaged_nodes", "shared_nodes", "setting",
    "tls_files", "manifest", "module_data", "no_master_address", "module_file", "module_init",
    "no_tls", "directive",
    # Peers
    "plain_text", "certificate", "stale_data", "no_votes", "split_vote", "never_reached",
    "announced", "lookup", "refused",
    "unformed", "abandoned", "short_election", "rival", "minority", "unserved",
    "maybe_never_reached", "maybe_announced", "old_master", "error_reply", "demoted", "no_info",
    "unassigned",
]
# fmt: on
Recovery = Literal["recovered", "restarted"]


class Outage(Struct, frozen=True, gc=False):
    """A time without a link."""

    seconds: float | None  # at least this long, unless it has ended
    fault: LinkFault | None = None
    is_resyncing: bool = False
    has_ended: bool = False
    # Another address synced later. A replica that is rescheduled comes back under a new one.
    may_be_replaced: bool = False
    is_from_log: bool = True  # else the pasted replies show its cause


class Overflow(Struct, frozen=True, gc=False):
    """Connections that were closed at their output buffer limit."""

    count: int
    seconds: float | None  # from the first to the last
    largest: int | None
    with_others: bool = False  # other replicas were dropped too


class Trouble(Struct, frozen=True, gc=False):
    """A fault that the text reports, and whose end it may report too."""

    kind: TroubleKind
    about: str | None = None  # the member, group, address or name that it concerns
    cause: TroubleCause | None = None
    recovery: Recovery | None = None
    count: int | None = None  # of votes, or of lost peers
    bytes: int | None = None
