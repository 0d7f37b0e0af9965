"""The faults of the addresses and ids by which nodes know each other."""

from redismon.explain.faults.row import CRITICAL, INFO, FaultRow, FaultRows
from redismon.explain.safe_steps import (
    ANNOUNCE,
    ANNOUNCE_MEMBER,
    ANNOUNCE_REPLICA,
    ANNOUNCE_SENTINEL,
    RESET,
)

_OWN_ID = (
    "Check with {} at both addresses that two processes run now. If only one does, it has moved "
    "or announces two addresses."
)

ROWS: FaultRows = {
    ("shared_address", "redundancy_risk"): FaultRow(
        "Several replicas of {server} have the same address, {about}, so Sentinel could not tell "
        "them apart and may not be able to promote any of them",
        f"A proxy, a service mesh or NAT hides their addresses. {ANNOUNCE_REPLICA}",
        severity=INFO,
    ),
    ("listed_address", "redundancy_risk"): FaultRow(
        "Sentinel could not promote the replica of {server} that announces {about}",
        ANNOUNCE_REPLICA,
    ),
    ("replica_address", "failover_blocked"): FaultRow(
        "Sentinel cannot rely on the replica that announces {about}", (ANNOUNCE_REPLICA, RESET)
    ),
    ("master_address", "failover_blocked"): FaultRow(
        "{Server} tells clients and replicas that the master is at {about}",
        "Check at which address the other hosts reach the master, and that ROLE there says "
        "master. Then make one Sentinel at a time monitor that address, while the master is up.",
    ),
    ("peer_address", "sentinel_quorum"): FaultRow(
        "A Sentinel announces {about}, so the others may not get its vote", ANNOUNCE_SENTINEL
    ),
    ("member_address", "cluster_degraded"): FaultRow(
        "The cluster sends clients to a node at {about}",
        ANNOUNCE_MEMBER,
        follows=("lost_id", "cluster_degraded"),
    ),
    ("sentinel_id", "sentinel_quorum"): FaultRow(
        "One Sentinel id is at two addresses: {about}. Sentinels that share an id count as one, "
        "and most likely have a copy of one config file",
        (
            _OWN_ID.format("SENTINEL MYID, or INFO server,"),
            "If two run, check that the master is up. Then stop one, copy its config file, remove "
            "the "
            "`sentinel myid` line, and start it again.",
        ),
    ),
    ("member_id", "cluster_degraded"): FaultRow(
        "One cluster node id is at two addresses: {about}. Unless the node has moved, two nodes "
        "most likely have a copy of one cluster config file",
        (
            _OWN_ID.format("CLUSTER MYID"),
            "If two run, compare their DBSIZE and copy the files of both: each may have taken "
            "writes "
            "for the same slots. Then stop the one that is the copy.",
        ),
    ),
    ("run_id", "failover_blocked"): FaultRow(
        "One server, by its run id, is at two addresses: {about}. It counts as two nodes, and a "
        "failover can make it replicate from itself",
        (
            "Check with INFO server that both addresses still give that run_id. If you only "
            "reached "
            "it in two ways, that is harmless.",
            ANNOUNCE.format("replica-announce-ip"),
            RESET,
        ),
    ),
    ("unowned_keys", "cluster_degraded"): FaultRow(
        "{Server} started with keys of slots that its cluster config file gives to no node, and "
        "took those slots. Unless you imported that data, it has lost its nodes.conf",
        "Check in CLUSTER NODES whether it knows the other nodes, and whether another master has "
        "those slots. It deletes the keys of a slot that it loses, so copy its files before it "
        "meets them.",
    ),
    ("lost_id", "cluster_degraded"): FaultRow(
        "The cluster has no address for the master {about}, so clients cannot reach its {slots}, "
        "even if cluster_state is ok. This happens when a node with a new id answers at a "
        "master's address: most likely the master came back without its nodes.conf",
        (
            "Check DBSIZE on that node and on each replica of the old id, and copy the files of "
            "any "
            "that has the data. A replica that syncs from the new node loses its own.",
            "If a replica still has the data, compare the replicas' offsets, and then send the "
            "best "
            "one CLUSTER FAILOVER FORCE. If none has, restore the master's nodes.conf and data "
            "from a "
            "backup.",
            "Check that cluster-config-file is on a persistent volume.",
        ),
        severity=CRITICAL,
        breaks=("no_address",),
    ),
}
