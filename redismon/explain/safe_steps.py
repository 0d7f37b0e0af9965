"""Steps that several pieces of advice share.

Advice on pasted text cannot be rehearsed, so each step that changes a server has its check first.
"""

KEEP_THE_FILES = (
    "Do not delete the files to make it start: a master that starts empty erases the data on its "
    "replicas."
)
RESTORE = (
    "Check whether a replica or a backup has the data. Copy the damaged files to a safe place "
    "before you restore from it."
)
BRING_BACK = (
    "Check first that it has its data on disk: if a master starts empty, its replicas copy that. "
    "If it has, bring it back."
)
BRING_BACK_MEMBER = (
    "Check in CLUSTER NODES whether it still has slots. If it has, check that its data is on disk "
    "before you bring it back: its replicas copy whatever it starts with. Send CLUSTER FORGET to "
    "the other nodes only if it has no slots and is gone permanently."
)
BEFORE_A_RESTART = (
    "Before any restart of a master, check that its last save succeeded: its replicas copy "
    "whatever it starts with."
)
IF_THERE_IS_ROOM = "Check first that the host, or the container's limit, has free memory."
BUS = (
    "Check that the nodes can reach each other's bus port. It is the number after `@` in CLUSTER "
    "NODES."
)
MEET = (
    "If a node runs at another address now, check there that CLUSTER MYID gives the id that this "
    "cluster knows. Then send this node CLUSTER MEET with the new host, port and bus port. Redis "
    "3 takes no bus port."
)
RESET = (
    "Do not reset a Sentinel while the master is down: it forgets the replicas, and cannot fail "
    "over. Check that the master is up, and keep the output of SENTINEL SENTINELS and SENTINEL "
    "REPLICAS. Only then, if they list nodes that are gone permanently, send SENTINEL RESET with "
    "the group's name, to one Sentinel at a time, 30 s apart."
)
PING = (
    "Send PING to that address from Sentinel's host, with Sentinel's password and TLS setting. No "
    "answer means that the node is down, has another address or is behind a firewall. An error "
    "names what Sentinel is refused for."
)
ANNOUNCE = (
    "Check at which address the other hosts reach that node. Then set its {} to that address."
)
ANNOUNCE_REPLICA = ANNOUNCE.format("replica-announce-ip and replica-announce-port")
ANNOUNCE_SENTINEL = ANNOUNCE.format("`sentinel announce-ip` and `sentinel announce-port`")
ANNOUNCE_MEMBER = ANNOUNCE.format("cluster-announce-ip and cluster-announce-port")
LOOK_UP = (
    "Resolve the name from that host, and measure how long that takes. In Kubernetes, a pod's "
    "name resolves only while the pod is ready, unless its headless Service sets "
    "publishNotReadyAddresses. Sentinel accepts names only with `sentinel resolve-hostnames yes`, "
    "which Valkey has, and Redis from 6.2."
)
FREE_SPACE = (
    "Check the free space in the server's `dir`. Then enlarge the volume, or remove other files "
    "than the RDB, the AOF and the log."
)
AFTER_A_BREAK_IN = (
    "Check whether you chose that. If not, somebody has reached the server's port and may control "
    "the host. Close the port in the firewall first.",
    "Keep the evidence: copy the log, the files that it wrote, and the replies to CONFIG GET dir, "
    "CONFIG GET dbfilename, MODULE LIST and INFO replication. Check the host's cron jobs and "
    "authorized_keys.",
    "Do not make it save, and do not restart it, while `dir` or `dbfilename` is wrong: a save "
    "writes the intruder's file. Check which data is missing. Then restore the data from a backup "
    "on a clean host that requires a password.",
)
