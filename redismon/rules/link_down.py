"""A replica is not connected to its upstream, and no first sync explains it."""

from redismon.facts.quantities import Duration
from redismon.facts.unknown import below, known
from redismon.report.units import format_seconds
from redismon.rules.base import (
    CLEAR,
    WAITING,
    Doubt,
    Problem,
    Rule,
    RuleSettings,
    Unknown,
    Verdict,
    critical_if,
    only_if,
)
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot, links

PASSES_WITHIN = 4.0  # a failover or a reconnect can keep a link down this long
BETWEEN_ATTEMPTS = 5.0
QUICK_RESTART = 7.0
_NO_FAILOVER = (None, "no-failover")


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 10.0
    keep_firing_for: Duration = 4.0
    resync_wait: Duration = 60.0
    sync_stalled_after: Duration = 60.0


def evaluate(link: Link, snapshot: Snapshot, settings: Settings) -> Verdict:
    if link.upstream in snapshot.above and (ring := _ring(link, snapshot)):
        return _no_master(link, ring, snapshot)
    if link.state == "online":
        return CLEAR
    sample, sync = link.replica_sample, link.sync
    if sample is None and sync is None:
        return WAITING  # node_down and replica_missing speak for a replica that cannot
    if sample is not None and link.state == "unknown":
        return WAITING if sample.link_up else Unknown("its INFO gives no master_link_status")
    stalled = _is_stalled(link, snapshot, settings)
    if sync is not None and link.first_sync and not stalled:
        unsure = Unknown("a first sync seems to be under way; watch its upstream to confirm it")
        return CLEAR if sync.confirmed else unsure
    higher = snapshot.above.get(link.upstream)
    if higher is not None and higher.sync is not None and higher.first_sync:
        return CLEAR  # an upstream serves nobody until its own first sync is done

    upstream = snapshot.nodes[link.upstream]
    seen_down_for = snapshot.now - (link.online_at or link.state_since)
    down_for = max(known(seen_down_for, sample.link_down_seconds if sample else None))
    resyncing = is_resyncing(link, snapshot) and not stalled
    lasting = down_for >= (settings.resync_wait if resyncing else PASSES_WITHIN)
    return Problem(
        critical_if(
            lasting and snapshot.is_last_copy(link) and not _restarting(upstream, snapshot)
        ),
        _summary(link, down_for, stalled),
        {
            "down_seconds": down_for,
            "lag_bytes": link.lag.bytes,
            "working_replicas": snapshot.working_replicas(link.upstream),
        },
        _advice(link, upstream),
        only_if(resyncing, Doubt.MAY_BE_RESYNC),
    )


def is_resyncing(link: Link, snapshot: Snapshot) -> bool:
    just_failed = (
        link.resynced_at is not None and snapshot.now - link.state_since < BETWEEN_ATTEMPTS
    )
    return link.sync is not None or (just_failed and link.attempts > 0)


def _is_stalled(link: Link, snapshot: Snapshot, settings: Settings) -> bool:
    """A save can stand still and be healthy; bgsave_stall watches that phase."""
    if link.sync is None or link.sync.phase == "saving":
        return False
    return snapshot.now - link.sync.advanced_at > settings.sync_stalled_after


def _ring(link: Link, snapshot: Snapshot) -> list[Link] | None:
    """The links of a cycle of replicas, if this is the one that stands for it."""
    path = list(snapshot.path_up(link))
    if path[-1].upstream != link.replica or link is not min(path, key=lambda hop: hop.key):
        return None
    # In the middle of a FAILOVER the old master follows a node that is not yet promoted.
    samples = (hop.replica_sample for hop in path)
    settled = (each and each.info.master_failover_state in _NO_FAILOVER for each in samples)
    return path if all(settled) else None


def _no_master(link: Link, ring: list[Link], snapshot: Snapshot) -> Problem:
    members = [hop.replica for hop in ring]
    lasted = snapshot.now - max(hop.state_since for hop in ring)
    return Problem(
        critical_if(lasted >= PASSES_WITHIN),
        f"{' and '.join(members)} replicate from each other, so there is no master and every "
        "write is refused.",
        {"members": members},
        ("Send REPLICAOF NO ONE to the one with the highest offset.",),
        stands_alone=True,
    )


def _restarting(upstream: Node, snapshot: Snapshot) -> bool:
    if upstream.current is not None:
        return below(upstream.current.info.uptime_in_seconds, QUICK_RESTART)
    return upstream.sample is not None and snapshot.now - upstream.sample.time < QUICK_RESTART


def _summary(link: Link, down_for: float, stalled: bool) -> str:
    route = f"{link.upstream}" + (f" (through {link.via})" if link.via else "")
    duration = format_seconds(down_for)
    if link.sync is not None:
        doing = "is stuck in" if stalled else "is repeating"
        return f"{link.replica} {doing} a full sync from {route}, and has been down for {duration}."
    sample = link.replica_sample
    if sample is not None and sample.link_down_seconds is None and link.online_at is None:
        return f"{link.replica} has not managed to sync from {route}, so it holds no copy."
    return f"{link.replica} has had no link to {route} for {duration}, so it gets no writes."


def _advice(link: Link, upstream: Node) -> tuple[str, ...]:
    warning = "Do not promote it: it lacks the writes made since."
    if upstream.is_down:
        return (
            f"{upstream.address} does not answer redismon either. Bring it back, or fail over.",
        )
    if link.sync is not None:
        return (
            "Read both servers' logs for what ended the last link or holds up this sync.",
            warning,
        )
    return (
        f"Read the log of {link.replica}. 'Error condition on socket' means the network, a "
        f"firewall or the tunnel on its way to {link.dialled or link.upstream}; NOAUTH or "
        "WRONGPASS means masterauth or masteruser.",
        warning,
    )


RULE = Rule(
    "link_down",
    "A replica's link is down, other than for a first sync that is under way.",
    Settings,
    links,
    evaluate,
)
