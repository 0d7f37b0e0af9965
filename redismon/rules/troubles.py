"""The faults that only pasted text reports: the rule for each, and what it says."""

from msgspec import Struct

from redismon.facts.logged import TroubleKind
from redismon.report.result import Severity
from redismon.rules.advice.trouble_causes import KEEP_THE_FILES

INFO, WARNING, CRITICAL = Severity.INFO, Severity.WARNING, Severity.CRITICAL
BRING_BACK_MEMBER = (
    "Bring it back. If it is gone for good, send CLUSTER FORGET to every other member."
)
_RESET = (
    "Sentinels that are gone count toward the majority until SENTINEL RESET with the group's name "
    "drops them. Send that only while the master is up, since it drops the replicas too, and to "
    "one Sentinel at a time, 30 s apart."
)
_ANNOUNCE = "Set replica-announce-ip on every node to an address of its own that the others reach."
_NAMES = (
    "A slow or failed name lookup stalls Sentinel. Make every node's name resolve while that node "
    "is down too, or use IP addresses that do not change."
)
_MERGE = (
    "A master that is made a replica loses its own data, so first check which one has the data, "
    "and save what only the other holds. Under Sentinel, keep the one that Sentinel names."
)
_BUS = "Check that the members reach each other's bus port, by default the port plus 10000."


class Row(Struct, frozen=True):
    rule: str
    severity: Severity
    wording: str  # `reported` fills in the fields
    advice: tuple[str, ...]  # where the text names no cause
    is_ordinary: bool = False  # it is no finding once it has ended


TROUBLES: dict[TroubleKind, Row] = {
    "crash": Row(
        "node_down",
        WARNING,
        "{Server} crashed",
        ("The bug report in its log says where. Check the version's known bugs, and the memory.",),
    ),
    "start": Row(
        "node_down",
        CRITICAL,
        "{Server} cannot start",
        ("The lines before the last one in its log say why.", KEEP_THE_FILES),
    ),
    "unanswered": Row(
        "node_down",
        WARNING,
        "A client could not connect to {about}",
        ("Check that the server runs and still has that address, and then the firewall.",),
        is_ordinary=True,
    ),
    "aof_cut": Row(
        "persistence_failed",
        WARNING,
        "{Server} found its AOF cut short, and dropped the incomplete write at its end",
        ("That follows a crash or a full disk. Find out which; the last writes may be lost.",),
    ),
    "config": Row(
        "persistence_failed",
        WARNING,
        "{Server} cannot save its config file, so a restart brings back old roles and addresses",
        ("It needs to write to the file and to its directory.",),
    ),
    "handshake": Row(
        "link_down",
        WARNING,
        "{Server} turned connections away in the TLS handshake",
        ("Find out who connects: a replica, a Sentinel, an application, or only a TCP probe.",),
    ),
    "lagging": Row(
        "writes_lost",
        WARNING,
        "{Server} shut down while the replica {about} lacked {size}, by its last "
        "acknowledgement; a failover to that replica now loses those writes",
        (
            "If the master saved its data, keep a copy of its files: once it follows that "
            "replica, it discards the writes. Next time, fail over before you stop a master.",
        ),
    ),
    "cluster": Row(
        "cluster_degraded",
        CRITICAL,
        "{Server} found its cluster to be down, which makes it refuse requests",
        ("CLUSTER NODES shows which members have failed, and which slots have no master.",),
    ),
    "member": Row(
        "cluster_degraded",
        WARNING,
        "The cluster marked its member {about} as failed",
        (BRING_BACK_MEMBER,),
    ),
    "isolated": Row(
        "cluster_degraded",
        CRITICAL,
        "{Server} hears no peer in its cluster: their addresses have changed, it is cut off from "
        "them, or they are all down",
        (
            "Compare the addresses in CLUSTER NODES with those that the members have now. If they "
            "changed, as when all pods restart, send this node CLUSTER MEET with each new one.",
            _BUS,
        ),
    ),
    "unlinked": Row(
        "cluster_degraded",
        WARNING,
        "{Server} has no bus connection to {about}, whose address may be stale or wrong",
        (
            "If they run at other addresses now, introduce those with CLUSTER MEET.",
            "If an address is not one that the others reach, set cluster-announce-ip on that node.",
            _BUS,
        ),
    ),
    "uncovered": Row(
        "cluster_degraded",
        CRITICAL,
        "The cluster has slots that no reachable master serves, so their keys are refused",
        ("Bring their master back first. Slots that are assigned to another start empty.",),
    ),
    "disagreement": Row(
        "cluster_degraded",
        WARNING,
        "The cluster's members disagree about which masters serve which slots",
        ("Compare CLUSTER NODES on each.", _BUS),
    ),
    "joining": Row(
        "cluster_degraded",
        WARNING,
        "The new cluster's members have not joined where the text ends",
        (_BUS, "Behind NAT or Docker's port mapping they need cluster-announce-ip."),
        is_ordinary=True,
    ),
    "election": Row(
        "failover_blocked",
        CRITICAL,
        "{Server} cannot take over from its failed master",
        ("Bring the master back. The other masters' logs say why they denied their votes.",),
        is_ordinary=True,
    ),
    "master": Row(
        "node_down",
        CRITICAL,
        "Sentinel marked the master {about} as down",
        (
            "Send PING from Sentinel's host to the address that it monitors. If that answers, "
            "check `sentinel auth-pass` and TLS. If not, the master is down or has a new address.",
            "If it has no persistence, do not let it restart before a failover: it would wipe "
            "its replicas.",
        ),
    ),
    "replica": Row(
        "replica_missing",
        WARNING,
        "Sentinel lost the replica {about}",
        ("Bring it back. If it runs, check that Sentinel can reach the address it announces.",),
    ),
    "peers": Row(
        "sentinel_quorum",
        WARNING,
        "{Server} has lost its peers at {about}, which still count toward the majority",
        ("If they run, check their announced address, port and password.", _RESET),
    ),
    "peer_ports": Row(
        "sentinel_quorum",
        WARNING,
        "The Sentinels at {about} are alive, as their hellos are fresh, but {server} cannot reach "
        "their port or is refused there, so it gets no votes from them",
        (
            "Send PING to that address from this Sentinel's host. No connection means a firewall, "
            "`bind` or `sentinel announce-ip`; an error means protected-mode or a password.",
        ),
    ),
    "peer_clash": Row(
        "sentinel_quorum",
        WARNING,
        "{Server} keeps replacing one peer with another, so they most likely share an id or an "
        "announced address",
        ("Give each Sentinel its own config file, `sentinel myid` and `sentinel announce-ip`.",),
    ),
    "not_elected": Row(
        "sentinel_quorum",
        CRITICAL,
        "{Server} was not elected to fail over {about}: it got {votes}, and needs the quorum and "
        "a majority of all the Sentinels that it knows",
        ("SENTINEL SENTINELS shows which ones it counts. Bring those back that are down.", _RESET),
        is_ordinary=True,
    ),
    "no_quorum": Row(
        "sentinel_quorum",
        CRITICAL,
        "Too few Sentinels can be reached for the quorum or the majority that a failover needs",
        ("Bring the others back.", _RESET),
    ),
    "tilt": Row(
        "failover_blocked",
        WARNING,
        "{Server} was in TILT mode, where it does not fail over{name}{lost}",
        (
            "TILT follows a stall of 2 s or a jump of the clock, and ends 30 s after the last. "
            "Time a lookup of each node's name; if those are quick, check CPU limits and the disk.",
            _NAMES,
        ),
    ),
    "unresolved": Row(
        "failover_blocked",
        WARNING,
        "{Server} cannot resolve the name {about}, which can keep it from failing over",
        (_NAMES, "Sentinel takes names only with `sentinel resolve-hostnames yes`."),
    ),
    "no_candidate": Row(
        "failover_blocked",
        CRITICAL,
        "Sentinel found no replica fit to promote for {about}",
        (
            "SENTINEL REPLICAS shows why: each is down or unreachable at its announced address, "
            "has priority 0, or has been without its master for too long.",
        ),
    ),
    "not_promoted": Row(
        "failover_blocked",
        CRITICAL,
        "Sentinel gave up the failover of {about}: the replica that it chose did not become master",
        (
            "Read that replica's log. If it shows no promotion, check that its announced address "
            "leads to it, and that no ACL or rename-command blocks SLAVEOF, CONFIG or CLIENT.",
        ),
    ),
    "own_master": Row(
        "failover_blocked",
        WARNING,
        "Sentinel lists the master's own address, {about}, as a replica, so it can make the master "
        "follow itself",
        (_ANNOUNCE, "Then, while the master is up, send SENTINEL RESET with the group's name."),
    ),
    "repointing": Row(
        "failover_blocked",
        WARNING,
        "Sentinel keeps reconfiguring {about}: something changes it back, or one server is known "
        "under two addresses",
        ("That server's log shows who sends each REPLICAOF. If only Sentinel does:", _ANNOUNCE),
    ),
    "no_peer": Row(
        "redundancy_risk",
        INFO,
        "{Server} knows no other Sentinel for {about}",
        ("Sentinels meet through the master. Check that all monitor one address and group name.",),
    ),
    "no_replica": Row(
        "redundancy_risk",
        INFO,
        "{Server} knows no replica of {about}, so it has none to promote",
        ("Sentinel learns of replicas from the master. Check INFO replication there.",),
    ),
    "shared_address": Row(
        "redundancy_risk",
        INFO,
        "Several replicas of {server} show one address, {about}, so Sentinel could not tell them "
        "apart and may be able to promote none of them",
        (f"A proxy, a service mesh or NAT hides their addresses. {_ANNOUNCE}",),
    ),
    "bad_address": Row(
        "redundancy_risk",
        INFO,
        "A replica of {server} announces a variable that was never expanded, not an address, so "
        "Sentinel could not promote it",
        (_ANNOUNCE,),
    ),
    "loopback": Row(
        "failover_blocked",
        WARNING,
        "Sentinel knows a replica of a remote master as {about}, which leads to Sentinel's own "
        "host",
        (_ANNOUNCE,),
    ),
    "masters": Row(
        "split_brain",
        INFO,
        "The text shows several masters with no shared history that it can see: {about}. That is "
        "a fault if they are meant to be one group",
        (_MERGE, "A node that restarts needs a start-up script that asks who the master is."),
    ),
    "forked_masters": Row(
        "split_brain",
        INFO,
        "{about} are masters of the same data. That is a split brain, unless the first was pasted "
        "before the failover",
        ("Run INFO replication on both now.", _MERGE),
    ),
}

# What follows from what, across the servers of one text; `causes.py` relates the findings of one.
# A name is a trouble's kind, a link's fault, or a rule. The likeliest cause comes first.
_MASTER_IS_GONE = ("master", "member")
FOLLOWS_FROM: dict[str, tuple[str, ...]] = {
    "unresolved": ("tilt", "start"),
    "unanswered": ("start", "crash", "isolated", "tilt", "unresolved", *_MASTER_IS_GONE),
    "peers": ("tilt", "unresolved", "peer_clash", "peer_ports", "not_elected", "no_quorum"),
    "no_quorum": ("peer_ports",),
    "master": ("own_master", "not_elected", "no_candidate", "not_promoted", "tilt", "unresolved"),
    "replica": ("own_master", "loopback", "no_candidate", "tilt", "unresolved"),
    "no_candidate": ("own_master", "loopback"),
    "not_promoted": ("own_master", "loopback"),
    "itself": ("own_master",),
    "orphan": ("itself", "ring", "own_master"),
    "cluster": ("isolated", "election", "uncovered", "member", "cluster_degraded", "unlinked"),
    "uncovered": ("isolated", "cluster_degraded"),
    "member": ("isolated", "election"),
    "unreachable": ("isolated", "election", *_MASTER_IS_GONE),
    "no_listener": ("election", *_MASTER_IS_GONE),
    "no_answer": ("isolated", "election", *_MASTER_IS_GONE),
    "no_pod": ("isolated", "election", *_MASTER_IS_GONE),
    "hangup": ("handshake",),
    "tls": ("handshake",),
    "cannot_save": ("save",),
    "rewrite": ("aof", "save"),
    "save": ("aof",),
}
