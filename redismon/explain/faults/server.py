"""The faults of one server's process, files and links."""

from redismon.explain.faults.row import CRITICAL, INFO, FaultKind, FaultRow, FaultRows
from redismon.explain.safe_steps import AFTER_A_BREAK_IN, FREE_SPACE, KEEP_THE_FILES
from redismon.facts.info import Info

_PROBES = "Read the pod's events for a failed liveness probe, or the journal for a timeout."
_SAVES: tuple[FaultKind, ...] = ("save", "aof", "rewrite")

ROWS: FaultRows = {
    ("save", "persistence_failed"): FaultRow(
        "A save on {server} failed",
        info=Info(rdb_last_bgsave_status="err"),
        follows_own=("aof", "child_crash", "full_disk"),
        breaks=("master_cannot_save",),
    ),
    ("aof", "persistence_failed"): FaultRow(
        "An AOF write on {server} failed", info=Info(aof_last_write_status="err")
    ),
    ("rewrite", "persistence_failed"): FaultRow(
        "An AOF rewrite on {server} failed",
        info=Info(aof_last_bgrewrite_status="err"),
        follows_own=("aof", "save", "child_crash"),
    ),
    ("break_in", "persistence_failed"): FaultRow(
        "Somebody else may control {server}", severity=CRITICAL, is_reason_for="save"
    ),
    ("foreign_code", "persistence_failed"): FaultRow(
        "Somebody else may run code on {server}", severity=CRITICAL
    ),
    ("crash", "node_down"): FaultRow(
        "{Server} crashed",
        "The bug report in its log shows where. Check the known bugs of this version.",
    ),
    ("start", "node_down"): FaultRow(
        "{Server} cannot start",
        KEEP_THE_FILES,
        severity=CRITICAL,
        if_no_reason="The last lines of its own log say why. They may be in its `logfile`, and "
        "not in the journal.",
    ),
    ("child_crash", "persistence_failed"): FaultRow(
        "The child process that saves the data of {server} crashed",
        "The bug report shows where. Do not restart the server before a save has succeeded.",
    ),
    ("full_disk", "persistence_failed"): FaultRow(
        "A disk is full. If {server} uses that disk, it cannot save its data", FREE_SPACE
    ),
    ("sigkill", "node_down"): FaultRow(
        "{Server} was killed with SIGKILL",
        "The kernel log shows whether memory ran out. If not, check systemd's stop timeout.",
        follows_own=("crash",),
    ),
    ("stopped_early", "restart_loop"): FaultRow(
        "{Server} got SIGTERM more than once within minutes of starting",
        f"If you did not restart it, check its supervisor. {_PROBES}",
        is_ordinary=True,
        follows_own=("load_cut",),
    ),
    ("load_cut", "node_down"): FaultRow(
        "{Server} was told to stop while it was loading its data",
        f"A probe or a start timeout may allow less time than loading takes. {_PROBES}",
        is_ordinary=True,
    ),
    ("load_died", "node_down"): FaultRow(
        "{Server} started again before it had finished loading its data",
        if_no_reason=f"Check the kernel log for a kill for lack of memory. {_PROBES}",
        is_ordinary=True,
    ),
    ("swapped", "memory_pressure"): FaultRow(
        "{Server} has at most half of its memory in RAM, so the rest is most likely in swap",
        "Check VmSwap in /proc/PID/status. If it is large, the host needs more memory.",
    ),
    ("no_backlog", "resync_risk"): FaultRow(
        "{Server} freed its backlog because it had no replica, so the next sync is a full one",
        "repl-backlog-ttl sets how long it keeps the backlog without a replica.",
        severity=INFO,
        is_ordinary=True,
    ),
    ("early_backlog", "resync_risk"): FaultRow(
        "{Server} freed its backlog sooner after its promotion than repl-backlog-ttl allows, so "
        "its replicas need a full sync",
        "Check its version: before 4.0.7, Redis had this bug unless repl-backlog-ttl was 0. On a "
        "later version, check whether the clock jumped.",
    ),
    ("aof_cut", "persistence_failed"): FaultRow(
        "{Server} found that its AOF was truncated, and dropped the incomplete write at its end",
        "Find out whether it had crashed or its disk was full. The last writes may be lost.",
    ),
    ("config", "persistence_failed"): FaultRow(
        "{Server} cannot save its config file, so a restart brings back old roles and addresses",
        if_no_reason="Check that it can write to the file and to its directory.",
    ),
    ("lagging", "writes_lost"): FaultRow(
        "{Server} shut down while the replica {about} was {size} behind, according to its last "
        "acknowledgement; a failover to that replica now loses those writes",
        "If the master saved its data, keep a copy of its files. When it syncs from that replica, "
        "it discards the writes.",
    ),
    ("false_master", "link_down"): FaultRow(
        "{Server} replicates from the public address {about}, which sent something that is not an "
        "RDB file. A known attack installs a module in this way",
        AFTER_A_BREAK_IN,
        is_ordinary=True,
        follows_own=("foreign_code", "break_in"),
        breaks=("load",),
    ),
    ("public_master", "link_down"): FaultRow(
        "The master that {server} cannot sync from, {about}, is a public address",
        AFTER_A_BREAK_IN,
        severity=INFO,
        is_ordinary=True,
    ),
    ("handover", "failover_blocked"): FaultRow(
        "{Server} aborted a FAILOVER command",
        "The replica must be connected, and must catch up before the timeout.",
        is_ordinary=True,
    ),
    ("forced", "writes_lost"): FaultRow(
        "{Server} forced a failover to {about} before that replica had confirmed every write, so "
        "the last writes may be lost",
        "Check the latest writes on the new master. Without FORCE, a FAILOVER that times out is "
        "aborted instead.",
    ),
    ("cannot_stop", "persistence_failed"): FaultRow(
        "{Server} refused to shut down, because its data is not safe on disk",
        "The lines before this say why. Fix that first: SIGKILL and SHUTDOWN NOSAVE lose every "
        "write that is not on disk.",
        follows_own=_SAVES,
    ),
    ("file", "persistence_failed"): FaultRow(
        "A file operation failed on {server}", follows_own=("start", *_SAVES, "config")
    ),
}
