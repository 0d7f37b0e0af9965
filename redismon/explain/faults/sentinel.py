"""The faults of Sentinel, and of the roles that it depends on."""

from redismon.explain.faults.cluster import MASTER_IS_GONE
from redismon.explain.faults.row import CRITICAL, INFO, FaultKind, FaultRow, FaultRows
from redismon.explain.safe_steps import (
    ANNOUNCE_REPLICA,
    ANNOUNCE_SENTINEL,
    BRING_BACK,
    LOOK_UP,
    PING,
    RESET,
)

_COUNTED = (
    "SENTINEL SENTINELS shows which Sentinels count toward the majority. Bring back those that "
    "are down."
)
_MERGE = (
    "A master that is made a replica loses its own data, so first check which one has the data, "
    "and save the data that only the other one has. With Sentinel, keep the master that Sentinel "
    "names."
)
_STALLS: tuple[FaultKind, ...] = ("tilt", "unresolved")
_ADDRESSES: tuple[FaultKind, ...] = ("own_master", "replica_address", "master_address")

ROWS: FaultRows = {
    ("master", "node_down"): FaultRow(
        "Sentinel marked the master {about} as down",
        (
            f"{PING} Check its role too: Sentinel counts a master as down if it has become a "
            "replica.",
            BRING_BACK,
        ),
        severity=CRITICAL,
        follows_own=_STALLS,
        follows=("own_master", "master_address", "not_elected", "no_candidate", "not_promoted"),
        breaks=MASTER_IS_GONE,
    ),
    ("replica", "replica_missing"): FaultRow(
        "Sentinel lost the replica {about}",
        PING,
        follows_own=_STALLS,
        follows=(*_ADDRESSES, "run_id", "no_candidate"),
    ),
    ("peers", "sentinel_quorum"): FaultRow(
        "{Server} has lost the other Sentinels at {about}, which still count toward the majority",
        (PING, RESET),
        follows_own=(*_STALLS, "peer_address"),
        follows=("sentinel_id", "peer_clash", "peer_ports", "not_elected", "no_quorum"),
    ),
    ("peer_ports", "sentinel_quorum"): FaultRow(
        "The Sentinels at {about} are running, because their hello messages still arrive, but "
        "{server} cannot reach their port or is refused there, so it gets no votes from them",
        (PING, ANNOUNCE_SENTINEL),
        follows_own=("peer_address",),
    ),
    ("peer_clash", "sentinel_quorum"): FaultRow(
        "{Server} keeps replacing one Sentinel with another, so they most likely share an id or "
        "an announced address",
        "Compare `sentinel myid` and `sentinel announce-ip` in their config files. Each Sentinel "
        "needs its own file, id and address.",
        follows=("sentinel_id", "peer_address"),
    ),
    ("not_elected", "sentinel_quorum"): FaultRow(
        "{Server} was not elected to fail over {about}: it got {votes}, and needs the quorum and "
        "a majority of all the Sentinels that it knows",
        (_COUNTED, RESET),
        severity=CRITICAL,
        is_ordinary=True,
    ),
    ("no_quorum", "sentinel_quorum"): FaultRow(
        "Too few Sentinels can be reached for the quorum or the majority that a failover needs",
        (_COUNTED, RESET),
        severity=CRITICAL,
        follows=("peer_ports",),
    ),
    ("tilt", "failover_blocked"): FaultRow(
        "{Server} was in TILT mode, in which it does not fail over{name}{lost}",
        (
            "TILT starts after a stall of 2 s or a jump of the clock, and ends 30 s after the last "
            "one. Check CPU limits and the disk. A slow DNS lookup of a node's name stalls it too.",
            LOOK_UP,
        ),
    ),
    ("unresolved", "failover_blocked"): FaultRow(
        "{Server} cannot resolve the name {about}, which can keep it from failing over",
        LOOK_UP,
        follows_own=("tilt", "start"),
    ),
    ("no_candidate", "failover_blocked"): FaultRow(
        "Sentinel found no replica that it could promote for {group}",
        "SENTINEL REPLICAS shows why: each replica is down or unreachable at its announced "
        "address, has priority 0, or has been disconnected from its master for too long.",
        severity=CRITICAL,
        follows=_ADDRESSES,
    ),
    ("not_promoted", "failover_blocked"): FaultRow(
        "Sentinel aborted the failover of {about}: the replica that it chose did not become master",
        "Read that replica's log. If it shows no promotion, check that its announced address "
        "leads to it, and that no ACL or rename-command blocks SLAVEOF, CONFIG or CLIENT.",
        severity=CRITICAL,
        follows=_ADDRESSES,
    ),
    ("unfinished", "replica_missing"): FaultRow(
        "The failover of {about} reached failover-timeout before every replica followed the new "
        "master",
        "Run INFO replication on each replica. The log of one whose link is down says why.",
    ),
    ("own_master", "failover_blocked"): FaultRow(
        "Sentinel lists the master's own address, {about}, as a replica, so it can make the "
        "master replicate from itself",
        (ANNOUNCE_REPLICA, RESET),
        breaks=("follows_itself", "upstream_has_no_master"),
    ),
    ("repointing", "failover_blocked"): FaultRow(
        "Sentinel keeps reconfiguring {about}: something changes it back, or one server is known "
        "under two addresses",
        ("That server's log shows who sends each REPLICAOF.", ANNOUNCE_REPLICA),
        follows=("run_id",),
    ),
    ("promotion_undone", "failover_blocked"): FaultRow(
        "{Server} made {about} a replica again right after another Sentinel had promoted it, so "
        "they disagree about the master",
        "Compare SENTINEL GET-MASTER-ADDR-BY-NAME on each Sentinel, and check ROLE on each "
        "server. Check whether they know one server under two names, or cannot hear each other.",
    ),
    ("no_peer", "redundancy_risk"): FaultRow(
        "{Server} knows no other Sentinel for {about}",
        "Sentinels find each other through the master. Check that they all monitor the same "
        "address and group name.",
        severity=INFO,
    ),
    ("no_replica", "redundancy_risk"): FaultRow(
        "{Server} has nothing to promote", severity=INFO, is_reason_for="no_candidate"
    ),
    ("masters", "split_brain"): FaultRow(
        "The text shows several masters with no visible shared history: {about}. This is a "
        "problem if they are meant to be one group",
        (
            _MERGE,
            "A node that restarts needs a start-up script that asks which node is the master.",
        ),
        severity=INFO,
    ),
    ("forked_masters", "split_brain"): FaultRow(
        "{about} are masters of the same data. That is a split brain, unless the first was pasted "
        "before the failover",
        f"Run INFO replication on both now. {_MERGE}",
        severity=INFO,
    ),
    ("switching", "link_flapping"): FaultRow(
        "Sentinel switched the master of {about} three or more times in a short period",
        "Unless somebody asked for these failovers, read each master's log for a restart or a "
        "stall. down-after-milliseconds must be longer than its usual stalls.",
    ),
}
