"""The faults of Sentinel, and of the addresses and roles that it depends on."""

from redismon.explain.faults.row import CRITICAL, INFO, WARNING, Row
from redismon.facts.logged import TroubleKind

_RESET = (
    "Sentinels that are gone count toward the majority until you send SENTINEL RESET with the "
    "group's name. Send it only while the master is up, because it also makes Sentinel forget "
    "the replicas. Send it to one Sentinel at a time, 30 s apart."
)
_ANNOUNCE = (
    "On every node, set replica-announce-ip to that node's own address. The other nodes must be "
    "able to reach it."
)
_NAMES = (
    "A slow or failed DNS lookup stalls Sentinel. Make sure that every node's name resolves even "
    "while that node is down, or use IP addresses that do not change."
)
_MERGE = (
    "A master that is made a replica loses its own data, so first check which one has the data, "
    "and save the data that only the other one has. With Sentinel, keep the master that Sentinel "
    "names."
)

ROWS: dict[TroubleKind, Row] = {
    "master": Row(
        "node_down",
        CRITICAL,
        "Sentinel marked the master {about} as down",
        (
            "Send PING from Sentinel's host to the address that it monitors. If that answers, "
            "check `sentinel auth-pass` and TLS. If it does not answer, the master is down or "
            "has a new address.",
            "Check its role too: Sentinel also counts a master as down if it has become a replica.",
            "If it has no persistence, do not let it restart before a failover: it would erase "
            "the data on its replicas.",
        ),
    ),
    "replica": Row(
        "replica_missing",
        WARNING,
        "Sentinel lost the replica {about}",
        (
            "Bring it back. If it is running, check that Sentinel can reach the address that it "
            "announces.",
        ),
    ),
    "peers": Row(
        "sentinel_quorum",
        WARNING,
        "{Server} has lost the other Sentinels at {about}, which still count toward the majority",
        ("If they are running, check their announced address, port and password.", _RESET),
    ),
    "peer_ports": Row(
        "sentinel_quorum",
        WARNING,
        "The Sentinels at {about} are running, because their hello messages still arrive, but "
        "{server} cannot reach their port or is refused there, so it gets no votes from them",
        (
            "Send PING to that address from this Sentinel's host. If you cannot connect, check "
            "the firewall, `bind` and `sentinel announce-ip`. If you get an error, check "
            "protected-mode and the password.",
        ),
    ),
    "peer_clash": Row(
        "sentinel_quorum",
        WARNING,
        "{Server} keeps replacing one Sentinel with another, so they most likely share an id or "
        "an announced address",
        ("Give each Sentinel its own config file, `sentinel myid` and `sentinel announce-ip`.",),
    ),
    "not_elected": Row(
        "sentinel_quorum",
        CRITICAL,
        "{Server} was not elected to fail over {about}: it got {votes}, and needs the quorum and "
        "a majority of all the Sentinels that it knows",
        (
            "SENTINEL SENTINELS shows which ones it counts. Bring back the ones that are down.",
            _RESET,
        ),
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
        "{Server} was in TILT mode, in which it does not fail over{name}{lost}",
        (
            "TILT starts after a stall of 2 s or a jump of the clock, and ends 30 s after the "
            "last one. Measure how long the DNS lookup of each node's name takes. If the lookups "
            "are fast, check CPU limits and the disk.",
            _NAMES,
        ),
    ),
    "unresolved": Row(
        "failover_blocked",
        WARNING,
        "{Server} cannot resolve the name {about}, which can keep it from failing over",
        (_NAMES, "Sentinel accepts host names only with `sentinel resolve-hostnames yes`."),
    ),
    "no_candidate": Row(
        "failover_blocked",
        CRITICAL,
        "Sentinel found no replica that it could promote for {about}",
        (
            "SENTINEL REPLICAS shows why: each replica is down or unreachable at its announced "
            "address, has priority 0, or has been disconnected from its master for too long.",
        ),
    ),
    "not_promoted": Row(
        "failover_blocked",
        CRITICAL,
        "Sentinel aborted the failover of {about}: the replica that it chose did not become master",
        (
            "Read that replica's log. If it shows no promotion, check that its announced address "
            "leads to it, and that no ACL or rename-command blocks SLAVEOF, CONFIG or CLIENT.",
        ),
    ),
    "unfinished": Row(
        "replica_missing",
        WARNING,
        "The failover of {about} reached failover-timeout before every replica followed the new "
        "master",
        ("Run INFO replication on each replica. The log of one whose link is down says why.",),
    ),
    "own_master": Row(
        "failover_blocked",
        WARNING,
        "Sentinel lists the master's own address, {about}, as a replica, so it can make the "
        "master replicate from itself",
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
        (
            "Sentinels find each other through the master. Check that they all monitor the same "
            "address and group name.",
        ),
    ),
    "no_replica": Row(
        "redundancy_risk",
        INFO,
        "{Server} knows no replica of {about}, so it has none to promote",
        ("Sentinel learns about replicas from the master. Check INFO replication there.",),
    ),
    "shared_address": Row(
        "redundancy_risk",
        INFO,
        "Several replicas of {server} have the same address, {about}, so Sentinel could not tell "
        "them apart and may not be able to promote any of them",
        (f"A proxy, a service mesh or NAT hides their addresses. {_ANNOUNCE}",),
    ),
    "bad_address": Row(
        "redundancy_risk",
        INFO,
        "A replica of {server} announces an unexpanded variable instead of an address, so "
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
        "The text shows several masters with no visible shared history: {about}. This is a "
        "problem if they are meant to be one group",
        (
            _MERGE,
            "A node that restarts needs a start-up script that asks which node is the master.",
        ),
    ),
    "forked_masters": Row(
        "split_brain",
        INFO,
        "{about} are masters of the same data. That is a split brain, unless the first was pasted "
        "before the failover",
        ("Run INFO replication on both now.", _MERGE),
    ),
    "switching": Row(
        "link_flapping",
        WARNING,
        "Sentinel switched the master of {about} three or more times in a short period",
        (
            "Unless somebody asked for these failovers, read each master's log for a restart or a "
            "stall. down-after-milliseconds must be longer than its usual stalls.",
        ),
    ),
}
