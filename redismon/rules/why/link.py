"""Why a replica has no link. Each function knows one cause, and the surest come first."""

from collections.abc import Callable

from redismon.facts.address import ip_of, split_address
from redismon.facts.observations import FailureKind
from redismon.facts.streaks import Tally
from redismon.facts.versions import can_sync, product_and_version
from redismon.rules.advice.topology import repoint
from redismon.rules.why.cause import Cause
from redismon.rules.why.login import refused_login
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

RECENTLY = 10.0  # a replica tries again every second

Finder = Callable[[Link, Node, Node, Snapshot], Cause | None]


def why_it_is_down(link: Link, snapshot: Snapshot) -> Cause:
    return _first(_OF_A_BROKEN_LINK, link, snapshot) or _undecided(link, snapshot)


def why_syncs_fail(link: Link, snapshot: Snapshot) -> Cause | None:
    """The causes that no size or timeout would cure."""
    return _first(_OF_FAILED_SYNCS, link, snapshot)


def _first(finders: tuple[Finder, ...], link: Link, snapshot: Snapshot) -> Cause | None:
    upstream, replica = snapshot.nodes[link.upstream], snapshot.nodes[link.replica]
    return next(filter(None, (find(link, upstream, replica, snapshot) for find in finders)), None)


def master_of_its_data(replica: Node, snapshot: Snapshot) -> Node | None:
    """The one master that answers and shares the replica's history."""
    if replica.position is None:
        return None
    ours, are_kin = replica.position.timeline, snapshot.ancestry.are_kin
    masters = [
        node
        for node in snapshot.servers
        if node.current and node.role == "master" and not node.successor
        if node.position and are_kin(ours, node.position.timeline)
    ]
    return masters[0] if len(masters) == 1 else None


def _address_left(link: Link, upstream: Node, replica: Node, snapshot: Snapshot) -> Cause | None:
    connected_to = snapshot.nodes.get(link.connected_to or "", upstream)
    master = master_of_its_data(replica, snapshot) if connected_to.failure else None
    if (
        master is None
        or master is connected_to
        or (connected_to.failure and connected_to.failure.blinds)
    ):
        return None
    if connected_to is not upstream and connected_to.sample is None:
        return None  # it may be a tunnel, which this monitor never could reach
    return Cause(
        "stale_address",
        f"it still connects to {connected_to.address}, and the master of its data is now "
        f"{master.address}",
        repoint(replica, master, snapshot),
        {"master": master.address},
    )


def _upstream_gone(link: Link, upstream: Node, replica: Node, snapshot: Snapshot) -> Cause | None:
    failure, address = upstream.failure, upstream.address
    if failure is None or failure.blinds or failure.kind is FailureKind.NOT_ALLOWED:
        return None
    # Where this monitor has never reached it, the replica may well see something else.
    was_reached = upstream.sample is not None or upstream.declared_dead
    if failure.kind is FailureKind.DNS:
        advice = "Check the name and its DNS record. If the master has a new name, use that."
        reason = f"the name {split_address(address)[0]} does not resolve"
        return Cause("name_not_resolved", reason, (advice,), is_certain=False)
    if failure.turns_clients_away:
        return Cause("master_busy", f"{address} is {failure.detail}", (f"Fix {address} first.",))
    advice = (
        f"Bring {address} back, or fail over. If the master has moved, point the replica at its "
        "new address."
    )
    if failure.kind is FailureKind.REFUSED:
        reason = f"{address} refuses connections, so no server runs there"
        return Cause("master_down", reason, (advice,), is_certain=was_reached)
    reason = f"{address} does not answer redismon either ({failure.detail})"
    return Cause("master_unreachable", reason, (advice,), is_certain=False)


def _upstream_not_ready(
    link: Link, upstream: Node, replica: Node, snapshot: Snapshot
) -> Cause | None:
    source = upstream.current
    if source is None:
        return None
    if source.info.loading:
        advice = (
            "The replica reconnects automatically when loading ends. Do not restart either server."
        )
        return Cause("master_loading", f"{upstream.address} is loading its data", (advice,))
    if source.role == "replica" and not source.link_up:
        return Cause(
            "upstream_has_no_master",
            f"{upstream.address} is a replica too, and has no link to a master",
            (f"Fix the link of {upstream.address}, or point this replica at the real master.",),
        )
    return None


def _too_old(link: Link, upstream: Node, replica: Node, snapshot: Snapshot) -> Cause | None:
    ours, theirs = replica.sample, upstream.sample
    if ours is None or theirs is None or can_sync(ours, theirs) is not False:
        return None
    if not (link.attempts or link.sync):
        return None  # it has not come as far as a snapshot
    older, newer = product_and_version(ours), product_and_version(theirs)
    return Cause(
        "rdb_too_new",
        f"it runs {older}, which cannot load the RDB format of {newer}",
        (f"Upgrade {replica.address} to {newer} or later. No setting helps.",),
        {"replica_version": older, "master_version": newer},
    )


def _tls_mismatch(link: Link, upstream: Node, replica: Node, snapshot: Snapshot) -> Cause | None:
    uses_tls, tls_port = replica.settings.tls_replication, upstream.settings.tls_port
    port = split_address(link.connected_to or "")[1]
    plain_port = upstream.sample.info.tcp_port if upstream.sample else None
    if uses_tls is None or tls_port is None or port not in (tls_port, plain_port):
        return None
    if uses_tls == (port == tls_port):
        return None
    if uses_tls:
        reason = f"it has tls-replication on, and port {port} of its upstream does not use TLS"
        cure = f"Point it at the TLS port, {tls_port}." if tls_port else "Turn TLS on there."
    else:
        reason = f"it has tls-replication off, and port {port} of its upstream accepts only TLS"
        cure = "Give the replica a certificate, and set tls-replication to yes."
    return Cause("tls_mismatch", reason, (cure,), {"tls_replication": uses_tls})


def _disk_fails(link: Link, upstream: Node, replica: Node, snapshot: Snapshot) -> Cause | None:
    if not (link.attempts or link.sync):
        return None
    source, sample = upstream.sample, replica.sample
    if (
        source
        and source.info.rdb_last_bgsave_status == "err"
        and not upstream.settings.diskless_sync
    ):
        return Cause(
            "master_cannot_save",
            f"{upstream.address} cannot save the snapshot that a full sync needs",
            (
                f"The log of {upstream.address} gives the cause: a full disk, a directory that it "
                "cannot write to, or too little memory to fork.",
            ),
            is_certain=upstream.settings.diskless_sync is False,
        )
    if sample and sample.info.rdb_last_bgsave_status == "err":
        return Cause(
            "replica_cannot_save",
            "it cannot write the snapshot to its disk, and its own saves fail too",
            (f"Check the free space and the permissions of `dir` on {replica.address}.",),
            is_certain=False,
        )
    return None


def _out_of_connections(
    link: Link, upstream: Node, replica: Node, snapshot: Snapshot
) -> Cause | None:
    if upstream.streak(Tally.REJECTED_CONNECTIONS, RECENTLY) is None:
        return None
    reason = f"{upstream.address} rejects new connections because it has reached maxclients"
    advice = "Close the connections that leak, or raise maxclients."
    return Cause("max_clients", reason, (advice,), is_certain=False)


def _undecided(link: Link, snapshot: Snapshot) -> Cause:
    if link.sync is not None:
        return Cause(
            None,
            advice=(
                f"The log of {link.upstream} says what ended the last link: 'output buffer "
                "limits' or 'timedout'. If it has neither message, read the log of "
                f"{link.replica}.",
            ),
        )
    connected_to, replica = link.connected_to or link.upstream, snapshot.nodes[link.replica]
    candidates = ["the network or a firewall"]
    if link.via:
        candidates = [
            f"a tunnel or proxy at {link.via} that is down",
            "an address that has changed",
        ]
    if ip_of(split_address(connected_to)[0]) is None:
        candidates.append("a name that the replica cannot resolve")
    if replica.settings.tls_replication is not False and snapshot.tls:
        candidates.append("a TLS certificate that one end does not trust")
    source = snapshot.nodes[link.upstream].current
    if source is None or source.stats is None or not source.stats.counts_refusals:
        candidates.append("a wrong masterauth")
    return Cause(
        None,
        advice=(
            f"The servers do not show the cause. It may be {', or '.join(candidates)}.",
            f"The log of {link.replica} shows which one it is: it has one error for each attempt "
            f"to reach {connected_to}.",
        ),
    )


_OF_FAILED_SYNCS: tuple[Finder, ...] = (_too_old, _disk_fails)
_OF_A_BROKEN_LINK: tuple[Finder, ...] = (
    _address_left,
    _upstream_gone,
    _tls_mismatch,
    refused_login,
    _upstream_not_ready,
    *_OF_FAILED_SYNCS,
    _out_of_connections,
)
