"""The causes that a log can name for a broken link, and their cures."""

from redismon.facts.logged import LinkFault
from redismon.rules.advice.sizes import SLOW_THE_WRITES
from redismon.rules.diagnosis.row import logged
from redismon.rules.wording import DO_NOT_PROMOTE

_READ_THE_LOGS = (
    "Paste the logs of the master and the replica for the same period. One of them may give the "
    "cause: a restart, a timeout, a buffer limit, a REPLICAOF or a CLIENT KILL. If neither does, "
    "check the network."
)
BUFFER_CURE = (
    "If the link is slower than the writes, a larger buffer does not help: compress the link or "
    "give it more bandwidth. If the buffer fills only during a burst or a full sync, raise "
    "client-output-buffer-limit for replicas so that it holds the writes of a whole sync, if "
    "there is enough memory.",
    "Run `redismon check` on the master to measure both rates and compute the sizes.",
    SLOW_THE_WRITES,
)
_REPOINT = (
    "A replica discards its own data when it syncs from another master, so first check that this "
    "master has the data. Then point the replica at the master's current address. With Sentinel, "
    "correct the address that Sentinel monitors instead, because Sentinel undoes a manual "
    "change. In a cluster, announce the new address with CLUSTER MEET."
)
_IF_MOVED = (
    "If the master has moved, for example after a pod restart, the replica needs the new address."
)
ROWS = (
    logged("not_logged", "", _READ_THE_LOGS),
    logged(
        "network",
        "the master cannot be reached",
        "Check that the master is running. Then check the network, firewall, TLS or tunnel "
        "between them.",
    ),
    logged(
        "unreachable", "nothing is at that address, or no route leads to it", _IF_MOVED, _REPOINT
    ),
    logged(
        "no_listener",
        "nothing listens at that address, so the master is down, has moved, or is bound to "
        "another address",
        "Check on the master's host that it is running, and which `bind` and `port` it has. "
        "If it has no persistence, do not let it restart: it would erase the data on its "
        "replicas.",
        _IF_MOVED,
    ),
    logged(
        "no_answer",
        "that address does not answer, so the master has moved or hangs, a firewall drops the "
        "packets, or only the replica uses TLS",
        "Send PING to that address from the replica's host. If you cannot connect, check the "
        "address and the firewall. If you get no reply, the master hangs. If you get a reply "
        "without TLS, the tls-replication setting is wrong.",
        _IF_MOVED,
    ),
    logged(
        "no_address",
        "the cluster knows no address for its master",
        "Announce the master's current address with CLUSTER MEET.",
    ),
    logged(
        "no_pod",
        "no pod in the text has that address, so it is most likely an old address of the master",
        _REPOINT,
    ),
    logged(
        "listed_as_replica",
        "Sentinel lists that address as a replica, not as the master",
        "Ask Sentinel for the master's address, and find out what gave the replica this one.",
        _REPOINT,
    ),
    logged(
        "tls",
        "the TLS handshake fails",
        "With tls-replication yes, the replica must connect to the master's tls-port. Check "
        "that each server trusts the other's CA, and that no certificate has expired.",
    ),
    logged(
        "hangup",
        "the connection is closed during the handshake, so the master may expect TLS, or a proxy "
        "may have no master behind it",
        "Read the master's log. 'Error accepting a client connection' means TLS: set "
        "tls-replication yes on the replica. If the log shows nothing, check the proxy or "
        "service mesh.",
    ),
    logged(
        "protected",
        "the master is in protected mode, and accepts only local connections",
        "Give the master a password, and set masterauth to it on every node.",
    ),
    logged(
        "no_sync",
        "the server at that address does not support replication",
        "Managed services, Sentinels and proxies have no PSYNC, and rename-command can remove "
        "it. Check the address and the port.",
    ),
    logged(
        "replica_without_module",
        "the snapshot has data for a module that the replica has not loaded",
        "Load the master's modules on the replica, in the same or newer versions.",
    ),
    logged(
        "replica_disk_full",
        "the replica's disk is full",
        "Free enough space in the replica's `dir` for a second snapshot next to the existing one.",
    ),
    logged(
        "silence",
        "the master sent nothing within repl-timeout",
        "Look for a blocked master, or a firewall or NAT that drops the connection's packets.",
    ),
    logged("refusal", "the master answers with an error", "The quoted reply gives the reason."),
    logged(
        "timeout",
        "one of the servers closed the connection after repl-timeout",
        "repl-timeout is the longest time that the link may carry no data. Look for a "
        "blocked server or lost packets. If one server sends nothing for that long while it "
        "saves or loads, raise repl-timeout on both. This uses no memory.",
    ),
    logged(
        "cut",
        "the connection was closed during the transfer",
        "Look in the master's log for 'output buffer limits' or 'timedout'.",
    ),
    logged(
        "load",
        "the snapshot could not be loaded",
        "Check the replica's memory and version, and whether the master interrupted the transfer.",
    ),
    logged(
        "tls_closed",
        "the TLS connection fails and the log gives no reason, so the master is down, closes the "
        "connection, or does not use TLS on that port",
        "Connect from the replica's host with `redis-cli --tls`. If nothing listens, the "
        "master is down or has moved. Otherwise the master's log says why it closed the "
        "connection.",
    ),
    logged(
        "closed",
        "the connection was closed by the master, or by something between them",
        "Read the master's log at that time: it shows a shutdown, a crash, a buffer limit or "
        "a timeout. If it shows none of these, check any proxy or firewall between them.",
    ),
    logged(
        "protocol",
        "the replica received data that is not a valid replication stream",
        "If the error names a bulk length, give proto-max-bulk-len the same value on both. "
        "Otherwise check any proxy between them, and the known bugs of both versions.",
    ),
    logged(
        "dropped",
        "the connection was lost during a full sync, and the master's log does not say why",
        "Read the replica's log at that time. The usual causes are its repl-timeout, too "
        "little memory or disk for the snapshot, and a probe that restarts it. If it shows "
        "none of these, check the network.",
    ),
    logged(
        "late",
        "the master accepted the connection, but did not answer in time",
        "Look for what blocks the master: a slow command in SLOWLOG, a slow fork, swapping, "
        "or a slow disk or log target. Gaps between the lines of its log show when it stalls.",
    ),
    logged("buffer", "its output buffer exceeded the limit", *BUFFER_CURE),
    logged(
        "backlog",
        "the backlog no longer had the writes that it missed",
        "Find what breaks the link. A larger repl-backlog-size covers longer disconnections, "
        "but it counts toward maxmemory and can cause evictions, so raise it only if there "
        "is enough free memory.",
    ),
)
_MASTER_MAY_BE_GONE = (
    "tls_closed",
    "closed",
    "network",
    "unreachable",
    "no_listener",
    "no_answer",
    "name_not_resolved",
    "hangup",
)


def promotion_warning(fault: LinkFault | None) -> tuple[str, ...]:
    if fault in _MASTER_MAY_BE_GONE:
        return (
            "It does not have the writes made since then, so promote it only if the master is "
            "gone.",
        )
    return () if fault in ("follows_itself", "ring") else (DO_NOT_PROMOTE,)
