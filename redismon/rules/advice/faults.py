"""The causes that a log can name for a broken link, and their cures."""

from redismon.facts.logged import LinkFault
from redismon.rules.advice.sizes import SLOW_THE_WRITES
from redismon.rules.wording import DO_NOT_PROMOTE

_READ_THE_LOGS = "Paste the logs of both ends, of the same minutes; one may name the cause."
BUFFER_CURE = (
    "If the link is slower than the writes, no buffer size helps: compress it or give it more "
    "bandwidth. If it fills only in a burst or a full sync, raise client-output-buffer-limit for "
    "replicas to hold the writes of a whole sync, memory permitting.",
    "`redismon check` on the master measures both rates and computes the sizes.",
    SLOW_THE_WRITES,
)
_REPOINT = (
    "A replica drops its own data when it follows another master, so first check that this master "
    "has the data. Then point the replica at the master's present address. Under Sentinel correct "
    "the address that Sentinel monitors instead, since it undoes a manual change; in a cluster "
    "introduce the new address with CLUSTER MEET."
)
_IF_MOVED = "If the master moved, as a restarted pod does, the replica needs its new address."
_CHOOSE_A_MASTER = (
    "If no node is a master, writes that the new one lacks will be lost, so choose the node with "
    "the highest offset. Without Sentinel, send it REPLICAOF NO ONE. Under Sentinel, first correct "
    "the master that the Sentinels monitor, or they undo that."
)
_SAME_PASSWORD = "Set it on every node, masters too, and in the config file: roles change."
_FAULTS: dict[LinkFault, tuple[str, tuple[str, ...]]] = {
    "network": (
        "the master cannot be reached",
        ("Check that the master runs, then the network, firewall, TLS or tunnel on the way.",),
    ),
    "unreachable": (
        "nothing is at that address, or no route leads to it",
        (_IF_MOVED, _REPOINT),
    ),
    "no_listener": (
        "nothing listens at that address, so the master is down, has moved, or is bound elsewhere",
        (
            "Check on the master's host that it runs, and which `bind` and `port` it has. If it "
            "has no persistence, do not let it restart: it would wipe its replicas.",
            _IF_MOVED,
        ),
    ),
    "no_answer": (
        "that address does not answer, so the master has moved or hangs, a firewall drops the "
        "packets, or only the replica uses TLS",
        (
            "Send PING to that address from the replica's host. No connection means the address "
            "or a firewall, no reply a master that hangs, and a reply without TLS a wrong "
            "tls-replication.",
            _IF_MOVED,
        ),
    ),
    "name": (
        "the master's name most likely does not resolve",
        (
            "The server logs a failed lookup with an unrelated error. Look the name up from the "
            "replica's host. In Kubernetes a pod's name resolves only while the pod is ready, "
            "unless its headless Service sets publishNotReadyAddresses.",
        ),
    ),
    "no_address": (
        "the cluster knows no address for its master",
        ("Introduce the master's present address with CLUSTER MEET.",),
    ),
    "moved": ("the master is now at another address", (_REPOINT,)),
    "no_pod": (
        "no pod in the text has that address, so it is most likely one that the master has left",
        (_REPOINT,),
    ),
    "itself": (
        "that is its own address, so it follows itself",
        (
            "Find the script, chart, operator or Sentinel that gave it its own address.",
            _REPOINT,
            _CHOOSE_A_MASTER,
        ),
    ),
    "ring": ("they follow each other, so neither is a master", (_CHOOSE_A_MASTER,)),
    "listed_as_replica": (
        "Sentinel lists that address as a replica, not as the master",
        ("Ask Sentinel for the master's address, and find what gave this one out.", _REPOINT),
    ),
    "busy": (
        "a script blocks the master",
        ("It connects by itself once the script ends. The master's log names the script.",),
    ),
    "crowded": (
        "the master has reached maxclients",
        ("Find the client that leaks connections to the master, or raise maxclients there.",),
    ),
    "cannot_save": (
        "the master cannot save a snapshot",
        ("The master's log says why: a full disk, a directory's permissions, or a failed fork.",),
    ),
    "tls": (
        "the TLS handshake fails",
        (
            "With tls-replication yes the replica must connect to the master's tls-port. Check "
            "that each end trusts the other's CA, and that no certificate has expired.",
        ),
    ),
    "hangup": (
        "the connection is closed in the handshake, as by a master that expects TLS, or by a "
        "proxy with no master behind it",
        (
            "Read the master's log. 'Error accepting a client connection' means TLS: set "
            "tls-replication yes on the replica. If it shows nothing, check the proxy or mesh.",
        ),
    ),
    "no_password": (
        "the master asks for credentials, and masterauth is not set",
        (f"Set masterauth to the master's password. {_SAME_PASSWORD}",),
    ),
    "needless_password": (
        "it sends credentials, and the master has no password",
        ("Give the master the password that it should have, or clear masterauth on the replica.",),
    ),
    "acl": (
        "the master's ACL does not let its user replicate",
        ("On the master, grant +psync +replconf +ping to the replica's masteruser.",),
    ),
    "protected": (
        "the master is in protected mode, and takes only local connections",
        ("Give the master a password, and set masterauth to it on every node.",),
    ),
    "no_sync": (
        "the server at that address does not offer replication",
        (
            "Managed services, Sentinels and proxies have no PSYNC, and rename-command can remove "
            "it. Check the address and the port.",
        ),
    ),
    "module": (
        "the snapshot holds data of a module that the replica lacks",
        ("Load the master's modules on the replica, in at least the same versions.",),
    ),
    "disk_full": (
        "the replica's disk is full",
        ("Make room in the replica's `dir` for a second snapshot beside the one that it has.",),
    ),
    "silence": (
        "nothing came from the master within repl-timeout",
        ("Look for a blocked master, or a firewall or NAT that drops the connection's packets.",),
    ),
    "orphan": (
        "the upstream is a replica that has itself lost its master",
        (
            "Run INFO replication at that address. If it is this same server, reached through a "
            "service name or the loopback, it follows itself. If not, fix that server's link.",
        ),
    ),
    "loading": (
        "the master is still loading its data",
        ("It connects by itself once loading ends.",),
    ),
    "auth": (
        "the master refuses its credentials",
        ("Check masterauth and masteruser on the replica, and that user's ACL on the master.",),
    ),
    "refusal": ("the master answers with an error", ("The quoted reply says what it objects to.",)),
    "format": (
        "the replica cannot read the master's RDB format, so it is too old for that master",
        (
            "Upgrade the replica to at least the master's version. Valkey cannot load the "
            "snapshots of Redis 7.4 and later.",
        ),
    ),
    "timeout": (
        "one end gave up after repl-timeout",
        (
            "repl-timeout limits silence. Look for a blocked server or lost packets. If one end "
            "is silent that long while it saves or loads, raise it on both; it costs no memory.",
        ),
    ),
    "cut": (
        "the connection was closed during the transfer",
        ("Look in the master's log for 'output buffer limits' or 'timedout'.",),
    ),
    "load": (
        "the snapshot could not be loaded",
        ("Check the replica's memory and version, and whether the master cut the transfer.",),
    ),
    "disk": (
        "the replica cannot write the snapshot to its disk",
        ("Check the free space and permissions of the replica's `dir`.",),
    ),
    "crash": (
        "the replica keeps restarting",
        (
            "Find out why it dies. Too little memory for the snapshot, and a liveness probe that "
            "fails while it loads, are the usual causes.",
        ),
    ),
    "buffer": ("its output buffer passed the limit", BUFFER_CURE),
    "backlog": (
        "the backlog no longer held what it had missed",
        (
            "Find what breaks the link. A larger repl-backlog-size bridges longer breaks, but it "
            "counts toward maxmemory and can evict keys, so raise it only into free memory.",
        ),
    ),
}
_MASTER_MAY_BE_GONE = ("network", "unreachable", "no_listener", "no_answer", "name", "hangup")


def promotion_warning(fault: LinkFault | None) -> tuple[str, ...]:
    if fault in _MASTER_MAY_BE_GONE:
        return ("It lacks any writes made since, so promote it only if the master is gone.",)
    return () if fault in ("itself", "ring") else (DO_NOT_PROMOTE,)


def reason_for(fault: LinkFault | None) -> str:
    """It ends a sentence."""
    return f": {_FAULTS[fault][0]}" if fault else ""


def cure_for(fault: LinkFault | None) -> tuple[str, ...]:
    return _FAULTS[fault][1] if fault else (_READ_THE_LOGS,)
