"""The faults of a cluster."""

from redismon.explain.faults.row import CRITICAL, FaultRow, FaultRows
from redismon.explain.safe_steps import ANNOUNCE_MEMBER, BRING_BACK, BRING_BACK_MEMBER, BUS, MEET
from redismon.facts.logged import LinkFault

MASTER_IS_GONE: tuple[LinkFault, ...] = ("unreachable", "no_listener", "no_answer", "no_pod")
_COMPARE = f"Compare CLUSTER NODES on each node. {BUS}"

ROWS: FaultRows = {
    ("cluster", "cluster_degraded"): FaultRow(
        "{Server} marked its cluster as down, which makes it refuse requests",
        "CLUSTER NODES shows which nodes have failed, and which slots have no master.",
        severity=CRITICAL,
        follows=(
            "isolated",
            "lost_id",
            "bus_loopback",
            "election",
            "uncovered",
            "member",
            "cluster_degraded",
            "unlinked",
        ),
    ),
    ("isolated", "cluster_degraded"): FaultRow(
        "{Server} has no contact with the other nodes of its cluster: their addresses have "
        "changed, it is cut off from them, or they are all down",
        (f"Compare the addresses in CLUSTER NODES with those that the nodes have now. {BUS}", MEET),
        severity=CRITICAL,
        breaks=("unreachable", "no_answer", "no_pod"),
    ),
    ("election", "failover_blocked"): FaultRow(
        "{Server} cannot take over from its failed master",
        "The other masters' logs say why they denied their votes. Look at its master. "
        f"{BRING_BACK}",
        severity=CRITICAL,
        is_ordinary=True,
        breaks=MASTER_IS_GONE,
    ),
    ("member", "cluster_degraded"): FaultRow(
        "The cluster marked its node {about} as failed",
        BRING_BACK_MEMBER,
        follows=("isolated", "election"),
        breaks=MASTER_IS_GONE,
    ),
    ("unlinked", "cluster_degraded"): FaultRow(
        "{Server} has no bus connection to {about}, whose address may be stale or wrong",
        (BUS, MEET, ANNOUNCE_MEMBER),
        follows=("member_address",),
    ),
    ("bus_loopback", "cluster_degraded"): FaultRow(
        "{Server} now knows another node as {about}, which is wrong unless they share a host",
        f"{ANNOUNCE_MEMBER} Do not list the loopback first in `bind`.",
    ),
    ("bus_unknown", "cluster_degraded"): FaultRow(
        "{Server} stored `?` as another node's address, most likely because the connection had "
        "closed before it read the address",
        (
            "Look for a stall in its log, and check whether CLUSTER NODES still shows `?`.",
            MEET,
            ANNOUNCE_MEMBER,
        ),
    ),
    ("bus_garbage", "cluster_degraded"): FaultRow(
        "{Server} got data on its bus port that is not a valid cluster message",
        "Check that all nodes have the same tls-cluster and version, and that no client uses the "
        "port.",
    ),
    ("bus_buffer", "cluster_degraded"): FaultRow(
        "{Server} closed a bus connection at its cluster-link-sendbuf-limit",
        "Look for a slow node, or for heavy use of PUBLISH, which goes to every node.",
    ),
    ("not_empty", "cluster_degraded"): FaultRow(
        "{about} cannot be added to a cluster, because it has keys or already knows other nodes",
        "Check CLUSTER NODES and DBSIZE there: the cluster may already exist. Copy its files, and "
        "reset the node only if you do not need its data.",
    ),
    ("manual_failover", "failover_blocked"): FaultRow(
        "A manual failover timed out on {server}",
        "The replica must catch up and win the vote within 5 s. Check its link and its lag, and "
        "that the other masters know it as a replica. FORCE and TAKEOVER can lose writes.",
    ),
    ("uncovered", "cluster_degraded"): FaultRow(
        "The cluster has slots that no reachable master serves, so requests for their keys are "
        "refused",
        f"Slots that another master is given start empty, so find their own master. {BRING_BACK}",
        severity=CRITICAL,
        follows=("isolated", "lost_id", "cluster_degraded"),
    ),
    ("disagreement", "cluster_degraded"): FaultRow(
        "The cluster's nodes disagree about which masters serve which slots", _COMPARE
    ),
    ("joining", "cluster_degraded"): FaultRow(
        "The nodes of the new cluster have not joined it by the end of the text",
        f"{BUS} Behind NAT or Docker's port mapping, they need cluster-announce-ip.",
        is_ordinary=True,
    ),
    ("vote_denied", "failover_blocked"): FaultRow(
        "{Server} refused to vote for {about}, because it has another view of that node's master "
        "or slots",
        _COMPARE,
        is_ordinary=True,
        follows=("election",),
    ),
    ("stray_keys", "cluster_degraded"): FaultRow(
        "{Server} loaded keys of slots that belong to another node, so clients cannot reach them",
        "Check whether its data file is from another node, or a migration was interrupted. Keep a "
        "copy of the file before you run `redis-cli --cluster fix`.",
    ),
}
