"""The causes that lie between nodes: TLS, a cluster's votes, and what Sentinel can reach."""

from redismon.explain.diagnoses.row import cause
from redismon.explain.safe_steps import ANNOUNCE, BRING_BACK, BUS, PING, RESET

_STALE = "the address is stale, or Sentinel's password or TLS setting is wrong"
_ANNOUNCE = PING, ANNOUNCE.format("replica-announce-ip or `sentinel announce-ip`")

ROWS = (
    cause(
        "plain_text",
        "the other end does not use TLS",
        "Find out who connects. Replicas and Sentinels need tls-replication yes, and cluster "
        "nodes need tls-cluster yes.",
        words="wrong version number|unknown protocol|http request",
        vagueness=-1,
    ),
    cause(
        "certificate",
        "a certificate is missing, has expired or is not trusted",
        "Check that each end has a valid certificate from a CA that the other trusts.",
        words="certificate|unknown ca",
        vagueness=-1,
    ),
    cause(
        "abandoned",
        "the other end closed the connection without a TLS error",
        "If it is a TCP health check, this is harmless. Otherwise check that the client trusts "
        "the CA, and that the certificate has the name or address that it connects to.",
        words=r"(?:client|node) connection: (?:\(null\)|Success|Broken pipe|Connection reset)",
    ),
    cause(
        "stale_data",
        "it has been disconnected from its master for too long, or has never synced",
        "A forced failover loses every write that this replica does not have, so look at the "
        f"master instead. {BRING_BACK}",
        of="election",
        message="Currently unable to failover: Disconnected from",
    ),
    cause(
        "no_votes",
        "too few masters voted",
        "An election needs a majority of the masters that serve slots, including the dead ones, "
        f"so fewer than three cannot fail over. Look at each dead master. {BRING_BACK}",
        of="election",
        message="Currently unable to failover: (?:Failover attempt expired|Waiting for votes)",
    ),
    cause(
        "rival",
        "another replica asked for the votes in the same epoch",
        "It tries again by itself. If it keeps losing, find out why several masters fail at once.",
        of="election",
        message=r"Failover auth NACK \[already-voted|Failover election in progress .{0,40}a claim",
        vagueness=-1,
    ),
    cause(
        "minority",
        "it cannot reach a majority of the masters",
        f"Check that the other masters are running at the addresses in CLUSTER NODES. {BUS}",
        words="I am part of a min",
    ),
    cause(
        "unserved",
        "at least one slot has no working master",
        "CLUSTER NODES shows whether a master has failed, or the slots were never assigned. A new "
        "node logs this until it joins a cluster.",
        words="down: At least one hash",
    ),
    UNFORMED := cause(
        "unformed",
        "it knows no other node, so it never joined a cluster or has lost its cluster config file",
        "If it was in a cluster, check that cluster-config-file is on a persistent volume.",
    ),
    UNASSIGNED := cause(
        "unassigned",
        "some slots are not assigned to any node",
        "Check with `redis-cli --cluster check` for a master that was forgotten or a migration "
        "that was interrupted. Assign the slots only if no node has their keys: they start empty.",
    ),
    SHORT_ELECTION := cause(
        "short_election",
        "it gave up in less than a second, so most likely failover-timeout is too short or the "
        "clock jumps",
        "Check `sentinel failover-timeout`. It is in milliseconds, and the default is 180000.",
    ),
    SPLIT_VOTE := cause(
        "split_vote",
        "the Sentinels voted for different leaders",
        "They try again after twice the failover-timeout. If this happens again, check that they "
        "can reach each other, and that none of them lists Sentinels that no longer exist.",
    ),
    NEVER_REACHED := cause(
        "never_reached",
        f"this happened right after Sentinel began to monitor it, so most likely {_STALE}",
        PING,
    ),
    MAYBE_NEVER_REACHED := cause(
        "maybe_never_reached",
        f"the text does not show that Sentinel ever reached it, so it is down, {_STALE}",
        PING,
    ),
    ANNOUNCED := cause(
        "announced",
        "this happened right after Sentinel learned the address, so most likely the node "
        "announces one that Sentinel cannot reach",
        *_ANNOUNCE,
    ),
    MAYBE_ANNOUNCED := cause(
        "maybe_announced",
        "the text does not show that Sentinel ever reached that address, so the node is down, or "
        "it announces an address that Sentinel cannot reach, as happens behind NAT",
        *_ANNOUNCE,
    ),
    OLD_MASTER := cause(
        "old_master",
        "it is a former master, which a failover replaced",
        "Check whether it has writes that you need, and copy its files: Sentinel makes it a "
        "replica, which discards them. Then bring it back.",
        RESET,
    ),
    ERROR_REPLY := cause(
        "error_reply",
        "it answers Sentinel's PING with an error, most likely because of the password or "
        "protected mode",
        f"{PING} For NOAUTH or WRONGPASS, correct `sentinel auth-pass` and `sentinel auth-user`.",
    ),
    DEMOTED := cause(
        "demoted",
        "that node reports that it is a replica",
        "INFO replication there names its master. Check that this master has the data before you "
        "make the Sentinels monitor its address.",
    ),
    NO_INFO := cause(
        "no_info",
        "Sentinel has had no INFO reply from that address, so the node is down, the address is "
        "wrong, or only one of them uses TLS",
        PING,
    ),
    NO_REPLICA := cause(
        "no_replica",
        "it knows no replica of {culprit} at all",
        "Sentinel learns about replicas from the master. Check in INFO replication there that one "
        "is connected, and at which address.",
    ),
)
