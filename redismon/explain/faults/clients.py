"""The faults that a server's clients meet."""

from redismon.explain.faults.row import CRITICAL, INFO, FaultRow, FaultRows
from redismon.explain.safe_steps import IF_THERE_IS_ROOM

_RAISE = f"Send or read less at a time, or allow more. {IF_THERE_IS_ROOM} Then raise the limit."
_RAISE_MAXMEMORY = f"{IF_THERE_IS_ROOM} Then raise maxmemory. A number without a unit means bytes."

ROWS: FaultRows = {
    ("oom", "writes_refused"): FaultRow(
        "{Server} was at its maxmemory, where it refuses writes unless it can evict keys",
        (
            "INFO memory shows what uses the memory. Client buffers count too, and can fill it for "
            "only a moment.",
            f"{_RAISE_MAXMEMORY} An eviction policy deletes data, so it suits only a cache. The "
            "volatile-* policies evict only keys that have a TTL.",
        ),
        severity=CRITICAL,
        follows=("memory_pressure",),
    ),
    ("low_limit", "memory_pressure"): FaultRow(
        "The maxmemory of {server} is below 1 MB, or was set below the memory in use, so it "
        "evicts keys or refuses writes",
        _RAISE_MAXMEMORY,
    ),
    ("readonly", "writes_refused"): FaultRow(
        "A client sent writes to a replica, which refused them",
        (
            "After a failover, look for a stale address in DNS, a proxy or a connection pool. A "
            "Kubernetes Service that selects every pod also leads to the replicas.",
            "If this server should have no master, look for REPLICAOF in its log: somebody may "
            "have "
            "sent it through an open port.",
            "Do not make the replica writable: its next full sync discards such writes.",
        ),
        severity=CRITICAL,
        follows=("false_master",),
    ),
    ("few_replicas", "writes_refused"): FaultRow(
        "{Server} refused writes because it had fewer good replicas than min-replicas-to-write",
        "INFO replication shows which replicas are missing or behind. A lower "
        "min-replicas-to-write allows writes again, but a failover can then lose them.",
        severity=CRITICAL,
    ),
    ("full", "writes_refused"): FaultRow(
        "{Server} had too many connections to accept another",
        "Find the client that leaks connections: count the addresses in CLIENT LIST. If they are "
        "all needed, raise the server's limit on open files, and then maxclients.",
        severity=CRITICAL,
    ),
    ("refused_before", "writes_refused"): FaultRow(
        "{Server} has refused {about} at some time since it started",
        "Run INFO again to see whether the count still rises.",
        severity=INFO,
    ),
    ("masterdown", "link_down"): FaultRow(
        "A replica refused a request because it had no link to its master",
        "The replica's log says why the link is down.",
        is_ordinary=True,
    ),
    ("loading", "node_down"): FaultRow(
        "{Server} was loading its data, and refuses most commands until that ends",
        "Wait: a restart makes it begin again. If this keeps happening, its log shows whether it "
        "restarts or repeats a full sync.",
        is_ordinary=True,
    ),
    ("protected", "writes_refused"): FaultRow(
        "{Server} is in protected mode, and accepts only local connections",
        "Check that its clients and replicas can send a password, and then set one. If you only "
        "turn protected-mode off, anybody can use the server.",
    ),
    ("script", "server_blocked"): FaultRow(
        "A script blocked {server} for longer than its time limit",
        "Split the script's work into short calls. SCRIPT KILL ends a script that has not written "
        "yet. SHUTDOWN NOSAVE loses every write that is not on disk.",
    ),
    ("query_buffer", "client_buffer_growth"): FaultRow(
        "{Server} closed a connection at its client-query-buffer-limit",
        f"If the line has flags=M, that was the link to its master. {_RAISE}",
    ),
    ("evicted", "client_buffer_growth"): FaultRow(
        "{Server} closed clients because their buffers together exceeded maxmemory-clients",
        f"CLIENT LIST shows which clients have a large `tot-mem`. {_RAISE}",
    ),
    ("http", "writes_refused"): FaultRow(
        "{Server} got an HTTP request on its port, and closed that connection",
        "Check whether a health check, a metrics scraper or a browser uses this port. If not, it "
        "may be open to the internet: close the port and set a password.",
    ),
    ("handshake", "link_down"): FaultRow(
        "{Server} rejected connections during the TLS handshake",
        "Find out who connects: a replica, a Sentinel, an application, or only a TCP probe.",
        breaks=("hangup", "tls"),
    ),
    ("unanswered", "node_down"): FaultRow(
        "A client could not connect to {about}",
        "Check that the server is running and still has that address. Then check the firewall.",
        is_ordinary=True,
        follows=("start", "crash", "isolated", "tilt", "unresolved", "master", "member"),
    ),
    ("client_auth", "writes_refused"): FaultRow(
        "A client was refused because it sent no password, or a wrong one",
        "NOAUTH means that it sent none. WRONGPASS means that the password or user is wrong, or "
        "the user is disabled. A Sentinel can have another password than the servers.",
    ),
}
