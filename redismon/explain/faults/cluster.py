"""The faults of a cluster."""

from redismon.explain.faults.row import CRITICAL, WARNING, Row
from redismon.facts.logged import TroubleKind

BRING_BACK_MEMBER = (
    "Bring it back. If it is gone permanently, send CLUSTER FORGET to every other node."
)
_BUS = (
    "Check that the nodes can reach each other's bus port. By default, that is the client port "
    "plus 10000."
)

ROWS: dict[TroubleKind, Row] = {
    "cluster": Row(
        "cluster_degraded",
        CRITICAL,
        "{Server} marked its cluster as down, which makes it refuse requests",
        ("CLUSTER NODES shows which nodes have failed, and which slots have no master.",),
    ),
    "member": Row(
        "cluster_degraded",
        WARNING,
        "The cluster marked its node {about} as failed",
        (BRING_BACK_MEMBER,),
    ),
    "isolated": Row(
        "cluster_degraded",
        CRITICAL,
        "{Server} has no contact with the other nodes of its cluster: their addresses have "
        "changed, it is cut off from them, or they are all down",
        (
            "Compare the addresses in CLUSTER NODES with those that the nodes have now. If they "
            "changed, for example after all pods restarted, send this node CLUSTER MEET with "
            "each new address.",
            _BUS,
        ),
    ),
    "unlinked": Row(
        "cluster_degraded",
        WARNING,
        "{Server} has no bus connection to {about}, whose address may be stale or wrong",
        (
            "If they are running at other addresses now, announce the new addresses with CLUSTER "
            "MEET.",
            "If the other nodes cannot reach a node's address, set cluster-announce-ip on that "
            "node.",
            _BUS,
        ),
    ),
    "bus_loopback": Row(
        "cluster_degraded",
        WARNING,
        "{Server} now knows another node as {about}, which is wrong unless they share a host",
        ("Set cluster-announce-ip on each node, and do not list the loopback first in `bind`.",),
    ),
    "bus_garbage": Row(
        "cluster_degraded",
        WARNING,
        "{Server} got data on its bus port that is not a cluster message",
        ("Check that tls-cluster is the same on all nodes, and that no client uses that port.",),
    ),
    "bus_buffer": Row(
        "cluster_degraded",
        WARNING,
        "{Server} closed a bus connection at its cluster-link-sendbuf-limit",
        ("Look for a slow node, or for heavy use of PUBLISH, which goes to every node.",),
    ),
    "not_empty": Row(
        "cluster_degraded",
        WARNING,
        "{about} cannot be added to a cluster, because it has keys or already knows other nodes",
        (
            "Check CLUSTER NODES and DBSIZE there: the cluster may already exist. Reset the node "
            "only if you do not need its data.",
        ),
    ),
    "manual_failover": Row(
        "failover_blocked",
        WARNING,
        "A manual failover timed out on {server}",
        (
            "The replica must catch up and win the vote within 5 s. Check its link and its lag, "
            "and that the other masters know it as a replica. FORCE and TAKEOVER can lose writes.",
        ),
    ),
    "uncovered": Row(
        "cluster_degraded",
        CRITICAL,
        "The cluster has slots that no reachable master serves, so requests for their keys are "
        "refused",
        ("Bring their master back first. Slots that you assign to another master start empty.",),
    ),
    "disagreement": Row(
        "cluster_degraded",
        WARNING,
        "The cluster's nodes disagree about which masters serve which slots",
        ("Compare CLUSTER NODES on each node.", _BUS),
    ),
    "joining": Row(
        "cluster_degraded",
        WARNING,
        "The nodes of the new cluster have not joined it by the end of the text",
        (_BUS, "Behind NAT or Docker's port mapping, they need cluster-announce-ip."),
        is_ordinary=True,
    ),
    "election": Row(
        "failover_blocked",
        CRITICAL,
        "{Server} cannot take over from its failed master",
        ("Bring the master back. The other masters' logs say why they denied their votes.",),
        is_ordinary=True,
    ),
    "vote_denied": Row(
        "failover_blocked",
        WARNING,
        "{Server} refused to vote for {about}, because it has another view of that node's master "
        "or slots",
        (
            "The quoted line says what differs. Compare CLUSTER NODES on both nodes, and check "
            "that they can reach each other's bus port.",
        ),
        is_ordinary=True,
    ),
    "stray_keys": Row(
        "cluster_degraded",
        WARNING,
        "{Server} loaded keys of slots that belong to another node, so clients cannot reach those "
        "keys",
        (
            "Check whether its data file is from another node, or a migration was interrupted. "
            "Keep a copy of the file before you run `redis-cli --cluster fix`.",
        ),
    ),
    "bus_invalid": Row(
        "cluster_degraded",
        WARNING,
        "{Server} got an invalid message from another node of its cluster",
        (
            "Check whether the nodes have different versions, and check the known bugs of those "
            "versions.",
        ),
    ),
    "bus_unknown": Row(
        "cluster_degraded",
        WARNING,
        "{Server} stored `?` as another node's address, most likely because the connection had "
        "closed before it read the address",
        (
            "This can follow a long stall, so look for a gap in its log. If CLUSTER NODES still "
            "shows `?`, send CLUSTER MEET with that node's address. Setting cluster-announce-ip "
            "on each node avoids it.",
        ),
    ),
}
