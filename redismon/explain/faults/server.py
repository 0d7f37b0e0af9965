"""The faults of one server's process, files and links."""

from redismon.explain.faults.row import CRITICAL, INFO, WARNING, FaultKind, FaultRow, row
from redismon.explain.safe_steps import AFTER_A_BREAK_IN, FREE_SPACE, KEEP_THE_FILES
from redismon.facts.info import Info

_PROBES = "Read the pod's events for a failed liveness probe, or the journal for a timeout."
_SAVES: tuple[FaultKind, ...] = ("save", "aof", "rewrite")

ROWS: dict[FaultKind, FaultRow] = {
    "save": row(
        "persistence_failed",
        WARNING,
        "A save on {server} failed",
        info=Info(rdb_last_bgsave_status="err"),
        follows_own=("aof", "child_crash", "full_disk"),
        breaks=("master_cannot_save",),
    ),
    "aof": row(
        "persistence_failed",
        WARNING,
        "An AOF write on {server} failed",
        info=Info(aof_last_write_status="err"),
    ),
    "rewrite": row(
        "persistence_failed",
        WARNING,
        "An AOF rewrite on {server} failed",
        info=Info(aof_last_bgrewrite_status="err"),
        follows_own=("aof", "save", "child_crash"),
    ),
    "break_in": row(
        "persistence_failed", CRITICAL, "Somebody else may control {server}", is_reason_for="save"
    ),
    "foreign_code": row("persistence_failed", CRITICAL, "Somebody else may run code on {server}"),
    "crash": row(
        "node_down",
        WARNING,
        "{Server} crashed",
        "The bug report in its log shows where. Check the known bugs of this version.",
    ),
    "start": row(
        "node_down",
        CRITICAL,
        "{Server} cannot start",
        KEEP_THE_FILES,
        if_no_reason="The last lines of its own log say why. They may be in its `logfile`, and "
        "not in the journal.",
    ),
    "child_crash": row(
        "persistence_failed",
        WARNING,
        "The child process that saves the data of {server} crashed",
        "The bug report shows where. Do not restart the server before a save has succeeded.",
    ),
    "full_disk": row(
        "persistence_failed",
        WARNING,
        "A disk is full. If {server} uses that disk, it cannot save its data",
        FREE_SPACE,
    ),
    "sigkill": row(
        "node_down",
        WARNING,
        "{Server} was killed with SIGKILL",
        "The kernel log shows whether memory ran out. If not, check systemd's stop timeout.",
        follows_own=("crash",),
    ),
    "stopped_early": row(
        "restart_loop",
        WARNING,
        "{Server} got SIGTERM more than once within minutes of starting",
        f"If you did not restart it, check its supervisor. {_PROBES}",
        is_ordinary=True,
        follows_own=("load_cut",),
    ),
    "load_cut": row(
        "node_down",
        WARNING,
        "{Server} was told to stop while it was loading its data",
        f"A probe or a start timeout may allow less time than loading takes. {_PROBES}",
        is_ordinary=True,
    ),
    "load_died": row(
        "node_down",
        WARNING,
        "{Server} started again before it had finished loading its data",
        if_no_reason=f"Check the kernel log for a kill for lack of memory. {_PROBES}",
        is_ordinary=True,
    ),
    "swapped": row(
        "memory_pressure",
        WARNING,
        "{Server} has at most half of its memory in RAM, so the rest is most likely in swap",
        "Check VmSwap in /proc/PID/status. If it is large, the host needs more memory.",
    ),
    "no_backlog": row(
        "resync_risk",
        INFO,
        "{Server} freed its backlog because it had no replica, so the next sync is a full one",
        "repl-backlog-ttl sets how long it keeps the backlog without a replica.",
        is_ordinary=True,
    ),
    "early_backlog": row(
        "resync_risk",
        WARNING,
        "{Server} freed its backlog sooner after its promotion than repl-backlog-ttl allows, so "
        "its replicas need a full sync",
        "Check its version: before 4.0.7, Redis had this bug unless repl-backlog-ttl was 0. On a "
        "later version, check whether the clock jumped.",
    ),
    "aof_cut": row(
        "persistence_failed",
        WARNING,
        "{Server} found that its AOF was truncated, and dropped the incomplete write at its end",
        "Find out whether it had crashed or its disk was full. The last writes may be lost.",
    ),
    "config": row(
        "persistence_failed",
        WARNING,
        "{Server} cannot save its config file, so a restart brings back old roles and addresses",
        if_no_reason="Check that it can write to the file and to its directory.",
    ),
    "lagging": row(
        "writes_lost",
        WARNING,
        "{Server} shut down while the replica {about} was {size} behind, according to its last "
        "acknowledgement; a failover to that replica now loses those writes",
        "If the master saved its data, keep a copy of its files. When it syncs from that replica, "
        "it discards the writes.",
    ),
    "false_master": row(
        "link_down",
        WARNING,
        "{Server} replicates from the public address {about}, which sent something that is not an "
        "RDB file. A known attack installs a module in this way",
        *AFTER_A_BREAK_IN,
        is_ordinary=True,
        follows_own=("foreign_code", "break_in"),
        breaks=("load",),
    ),
    "public_master": row(
        "link_down",
        INFO,
        "The master that {server} cannot sync from, {about}, is a public address",
        *AFTER_A_BREAK_IN,
        is_ordinary=True,
    ),
    "handover": row(
        "failover_blocked",
        WARNING,
        "{Server} aborted a FAILOVER command",
        "The replica must be connected, and must catch up before the timeout.",
        is_ordinary=True,
    ),
    "forced": row(
        "writes_lost",
        WARNING,
        "{Server} forced a failover to {about} before that replica had confirmed every write, so "
        "the last writes may be lost",
        "Check the latest writes on the new master. Without FORCE, a FAILOVER that times out is "
        "aborted instead.",
    ),
    "cannot_stop": row(
        "persistence_failed",
        WARNING,
        "{Server} refused to shut down, because its data is not safe on disk",
        "The lines before this say why. Fix that first: SIGKILL and SHUTDOWN NOSAVE lose every "
        "write that is not on disk.",
        follows_own=_SAVES,
    ),
    "file": row(
        "persistence_failed",
        WARNING,
        "A file operation failed on {server}",
        follows_own=("start", *_SAVES, "config"),
    ),
}
