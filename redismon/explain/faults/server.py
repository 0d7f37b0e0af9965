"""The faults of one server's process, files and links."""

from redismon.explain.diagnoses.servers import KEEP_THE_FILES
from redismon.explain.faults.row import CRITICAL, INFO, WARNING, Row
from redismon.facts.logged import TroubleKind

_PROBES = "Read the pod's events for a failed liveness probe, or the journal for a timeout."

_IF_NOT_CHOSEN = (
    "If you did not choose that address, somebody may have sent REPLICAOF through an open "
    "port. Then close the port and set a password first. Inspect the host, MODULE LIST, "
    "`dir` and `dbfilename`, and restore any missing data from a backup."
)

ROWS: dict[TroubleKind, Row] = {
    "crash": Row(
        "node_down",
        WARNING,
        "{Server} crashed",
        (
            "The bug report in its log shows where it crashed. Check the known bugs of this "
            "version, and check the memory.",
        ),
    ),
    "start": Row(
        "node_down",
        CRITICAL,
        "{Server} cannot start",
        (
            "The last lines of its own log say why. They may be in its `logfile`, and not in the "
            "journal.",
            KEEP_THE_FILES,
        ),
    ),
    "child_crash": Row(
        "persistence_failed",
        WARNING,
        "The child process that saves the data of {server} crashed",
        ("The bug report shows where. Do not restart the server before a save has succeeded.",),
    ),
    "full_disk": Row(
        "persistence_failed",
        WARNING,
        "A disk is full. If {server} uses that disk, it cannot save its data",
        ("Check the free space in the server's `dir`. Keep the RDB and AOF files.",),
    ),
    "sigkill": Row(
        "node_down",
        WARNING,
        "{Server} was killed with SIGKILL",
        ("The kernel log shows whether memory ran out. If not, check systemd's stop timeout.",),
    ),
    "stopped_early": Row(
        "restart_loop",
        WARNING,
        "{Server} got SIGTERM more than once within minutes of starting",
        (f"If you did not restart it, check its supervisor. {_PROBES}",),
        is_ordinary=True,
    ),
    "load_cut": Row(
        "node_down",
        WARNING,
        "{Server} was told to stop while it was loading its data",
        (f"A probe or a start timeout may allow less time than loading takes. {_PROBES}",),
        is_ordinary=True,
    ),
    "swapped": Row(
        "memory_pressure",
        WARNING,
        "{Server} has at most half of its memory in RAM, so the rest is most likely in swap",
        ("Check VmSwap in /proc/PID/status. If it is large, the host needs more memory.",),
    ),
    "no_backlog": Row(
        "resync_risk",
        INFO,
        "{Server} freed its backlog because it had no replica, so the next sync is a full one",
        ("repl-backlog-ttl sets how long it keeps the backlog without a replica.",),
        is_ordinary=True,
    ),
    "aof_cut": Row(
        "persistence_failed",
        WARNING,
        "{Server} found that its AOF was truncated, and dropped the incomplete write at its end",
        (
            "This happens after a crash or when the disk is full. Find out which it was. The "
            "last writes may be lost.",
        ),
    ),
    "config": Row(
        "persistence_failed",
        WARNING,
        "{Server} cannot save its config file, so a restart brings back old roles and addresses",
        ("It needs to write to the file and to its directory.",),
    ),
    "lagging": Row(
        "writes_lost",
        WARNING,
        "{Server} shut down while the replica {about} was {size} behind, according to its last "
        "acknowledgement; a failover to that replica now loses those writes",
        (
            "If the master saved its data, keep a copy of its files. When it syncs from that "
            "replica, it discards the writes. Next time, fail over before you stop a master.",
        ),
    ),
    "false_master": Row(
        "link_down",
        WARNING,
        "{Server} replicates from the public address {about}, which sent something that is not an "
        "RDB file. A known attack installs a module in this way",
        (_IF_NOT_CHOSEN,),
        is_ordinary=True,
    ),
    "public_master": Row(
        "link_down",
        INFO,
        "The master that {server} cannot sync from, {about}, is a public address. Check that you "
        "chose it",
        (_IF_NOT_CHOSEN,),
        is_ordinary=True,
    ),
    "handover": Row(
        "failover_blocked",
        WARNING,
        "{Server} aborted a FAILOVER command",
        (
            "The quoted line gives the reason. The replica must be connected, and must catch up "
            "before the timeout.",
        ),
        is_ordinary=True,
    ),
    "forced": Row(
        "writes_lost",
        WARNING,
        "{Server} forced a failover to {about} before that replica had confirmed every write, so "
        "the last writes may be lost",
        (
            "Check the latest writes on the new master. Without FORCE, a FAILOVER that times out "
            "is aborted instead.",
        ),
    ),
    "early_backlog": Row(
        "resync_risk",
        WARNING,
        "{Server} freed its backlog sooner after its promotion than repl-backlog-ttl allows, so "
        "its replicas need a full sync",
        (
            "Redis had this bug before 4.0.7. Upgrade, or set repl-backlog-ttl to 0. On a later "
            "version, check whether the clock jumped.",
        ),
    ),
    "cannot_stop": Row(
        "persistence_failed",
        WARNING,
        "{Server} refused to shut down, because its data is not safe on disk",
        (
            "The lines before this say why. Fix that first: SIGKILL and SHUTDOWN NOSAVE lose "
            "every write that is not on disk.",
        ),
    ),
    "file": Row(
        "persistence_failed",
        WARNING,
        "A file operation failed on {server}",
        ("The quoted line names the operation.",),
    ),
    "load_died": Row(
        "node_down",
        WARNING,
        "{Server} started again before it had finished loading its data, and its log gives no "
        "reason",
        (
            "It may have been killed for lack of memory, or by a probe or a start timeout. The "
            "pod's last state and events, or the kernel log and the journal, show which.",
        ),
        is_ordinary=True,
    ),
}
