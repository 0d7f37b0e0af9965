"""The causes that a log can name for a broken link. Of two that fit a line, the earlier wins."""

from redismon.explain.diagnoses.row import cause
from redismon.explain.safe_steps import (
    BEFORE_A_RESTART,
    BRING_BACK,
    FREE_SPACE,
    IF_THERE_IS_ROOM,
    MEET,
)
from redismon.rules.advice.sizes import SLOW_THE_WRITES

BUFFER_CURE = (
    "Run `redismon check` on the master to measure the link and the writes, and to compute the "
    "sizes. If the link is slower than the writes, a larger buffer does not help: compress the "
    "link or give it more bandwidth.",
    "If the buffer fills only during a burst or a full sync, it must hold the writes of a whole "
    f"sync. {IF_THERE_IS_ROOM} Then raise client-output-buffer-limit for replicas.",
    SLOW_THE_WRITES,
)
_REPOINT = (
    "If the master has moved, check first that it has the data: a replica discards its own when "
    "it syncs. Then point the replica at the new address. Do not do that by hand under Sentinel, "
    "which undoes it, or in a cluster, which refuses it: there, check which address they have for "
    "the master."
)
_MASTERS_LOG = (
    "Read the master's log at that time: it shows a shutdown, a crash, a buffer limit or a "
    "timeout. If it shows none of these, check any proxy or firewall between them."
)
_WRITING = (
    r"Opening the temp file needed for|Write error or short write writing to the DB dump"
    r"|Failed trying to (?:rename|sync) (?:the temp DB|DB dir)|Error truncating the RDB file rec"
)

ROWS = (
    cause(
        "not_logged",
        "",
        "Paste the logs of the master and the replica for the same period. One of them may give "
        "the cause. If neither does, check the network.",
        is_a_guess=True,
    ),
    # Only a TLS connection can fail without an error text.
    cause(
        "tls_closed",
        "the TLS connection fails and the log gives no reason, so the master is down, closes the "
        "connection, or does not use TLS on that port",
        f"Connect from the replica's host with `redis-cli --tls`. {_MASTERS_LOG}",
        socket=r"\(null\)|unexpected eof",
        vagueness=1,
    ),
    cause(
        "tls",
        "the TLS handshake fails",
        "Check that the replica connects to the master's tls-port, that each server trusts the "
        "other's CA, and that no certificate has expired.",
        socket="SSL|certificate|tlsv1|sslv3",
    ),
    cause(
        "unreachable",
        "nothing is at that address, or no route leads to it",
        _REPOINT,
        socket="No route to host|is unreachable|Host is down",
    ),
    cause(
        "no_listener",
        "nothing listens at that address, so the master is down, has moved, or is bound to "
        "another address",
        "Check on the master's host whether it is running, and which `bind` and `port` it has. "
        f"{BRING_BACK}",
        _REPOINT,
        socket="Connection refused|actively refused",
    ),
    cause(
        "no_answer",
        "that address does not answer, so the master has moved or hangs, a firewall drops the "
        "packets, or only the replica uses TLS",
        "Send PING to that address from the replica's host. If you cannot connect, check the "
        "address and the firewall. If you get no reply, the master hangs. If you get a reply "
        "without TLS, the tls-replication setting is wrong.",
        _REPOINT,
        socket="timed out",
    ),
    cause(
        "hangup",
        "the connection is closed during the handshake, so the master may expect TLS, or a proxy "
        "may have no master behind it",
        "Read the master's log. 'Error accepting a client connection' means that the replica "
        "needs tls-replication yes. If the log shows nothing, check the proxy or service mesh.",
        socket="reset|Broken pipe|forcibly|(?:server|master): (?:Success|No error|Operation now)",
        vagueness=1,
    ),
    # The reply +FULLRESYNC is the answer to a PSYNC that it had stopped waiting for.
    cause(
        "late",
        "the master accepted the connection, but did not answer in time",
        "Look for what blocks the master: a slow command in SLOWLOG, a slow fork, swapping, or a "
        "slow disk or log target. Gaps between the lines of its log show when it stalls.",
        socket="(?<=server): Resource temporarily unavailable",
        reply=r"Reading from .{0,40}timed out|we received '\+FULLRESYNC",
    ),
    cause(
        "network",
        "the master cannot be reached",
        "Check that the master is running. Then check the network, firewall, TLS or tunnel.",
        vagueness=1,
        is_a_guess=True,
    ),
    cause("upstream_has_no_master", reply="NOMASTER|Can't SYNC|MASTERDOWN"),
    cause("master_loading", reply="LOADING"),
    cause("needless_masterauth", reply="without any password|no password is set"),
    cause("missing_masterauth", reply="NOAUTH"),
    cause("replica_not_permitted", reply="NOPERM"),
    cause(
        "protected",
        "the master is in protected mode, and accepts only local connections",
        "Check that the master has the data, and that its clients can send a password. Then give "
        "it a password, and set masterauth to it on every node.",
        reply="DENIED",
    ),
    cause("wrong_masterauth", reply="WRONGPASS|not permitted|invalid password"),
    cause("master_busy", reply="BUSY"),
    cause("max_clients", reply="max number of clients"),
    cause("master_cannot_save", reply="MISCONF|BGSAVE|background save"),
    cause(
        "no_sync",
        "the server at that address does not support replication",
        "Check the address and the port. Managed services, Sentinels and proxies have no PSYNC, "
        "and rename-command can remove it.",
        reply="unknown command .?P?SYNC",
    ),
    cause("refusal", "the master answers with an error", vagueness=1),
    cause("no_address", "the cluster knows no address for its master", MEET),
    cause(
        "unusable_master",
        "the address that it was given for its master has no usable host or port",
        "Check where its `replicaof` comes from: a start-up script may have had an empty or "
        "unexpanded variable.",
        _REPOINT,
    ),
    cause(
        "no_pod",
        "no pod in the text has that address, so it is most likely an old address of the master",
        _REPOINT,
    ),
    cause(
        "listed_as_replica",
        "Sentinel lists that address as a replica, not as the master",
        "Ask Sentinel for the master's address, and find out what gave the replica this one.",
    ),
    cause(
        "replica_without_module",
        "the replica does not have the module for a type of data in the snapshot",
        "Compare MODULE LIST on both. Then load the master's modules on the replica, in the same "
        "or newer versions.",
        BEFORE_A_RESTART,
    ),
    cause(
        "replica_disk_full",
        "the replica's disk is full",
        f"It needs room for a second snapshot next to the existing one. {FREE_SPACE}",
        transfer=f"(?:{_WRITING}).{{0,120}}(?:No space|quota)",
    ),
    cause("replica_cannot_save", transfer=_WRITING),
    cause(
        "timeout",
        "one of the servers closed the connection after repl-timeout",
        "repl-timeout is the longest time that the link may carry no data. Look for a blocked "
        "server or lost packets. If one server sends nothing for that long while it saves or "
        "loads, raise repl-timeout on both. This uses no memory.",
        transfer="Timeout receiving bulk data",
    ),
    cause(
        "cut",
        "the connection was closed during the transfer",
        _MASTERS_LOG,
        transfer="I/O error (?:trying to sync|reading bulk count)|Error downloading RDB"
        "|Error reading (?:sync |from (?i:master|primary))",
        vagueness=2,
    ),
    cause(
        "load",
        "the snapshot could not be loaded",
        "Check the replica's memory and version, and whether the master interrupted the transfer.",
        transfer=r"Replication stream EOF marker is broken|Failed trying to load the \w{6,7} sync",
        vagueness=2,
        is_a_guess=True,
    ),
    cause(
        "silence",
        "the master sent nothing within repl-timeout",
        "Look for a blocked master, or a firewall or NAT that drops the connection's packets.",
    ),
    cause(
        "closed",
        "the connection was closed by the master, or by something between them",
        _MASTERS_LOG,
        vagueness=2,
    ),
    cause(
        "protocol",
        "the replica received data that is not a valid replication stream",
        "If the error names a bulk length, compare proto-max-bulk-len on both. Otherwise check "
        "any proxy between them, and the known bugs of both versions.",
    ),
    cause(
        "dropped",
        "the connection was lost during a full sync, and the master's log does not say why",
        "Read the replica's log at that time. If it gives no reason, check the network.",
        vagueness=3,
    ),
    cause("buffer", "its output buffer exceeded the limit", *BUFFER_CURE),
    cause(
        "backlog",
        "the backlog no longer had the writes that it missed",
        "Find what breaks the link. A larger repl-backlog-size covers longer disconnections, but "
        f"it counts toward maxmemory and can cause evictions. {IF_THERE_IS_ROOM}",
        vagueness=2,
    ),
)
