"""A replica is not connected to its upstream, and no first sync explains it."""

from redismon.facts.quantities import Duration
from redismon.facts.unknown import above, at_least, below, known
from redismon.report.units import format_seconds
from redismon.rules.base import (
    CLEAR,
    WAITING,
    Problem,
    Rule,
    RuleSettings,
    Unknown,
    Verdict,
    critical_if,
)
from redismon.rules.rehearsal.data import has_data_of
from redismon.rules.wording import DO_NOT_PROMOTE, opening
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.roots import master_of_its_data
from redismon.snapshot.snapshot import Snapshot, links

PASSES_WITHIN = 4.0  # a failover or a reconnect can keep a link down this long
QUICK_RESTART = 7.0
_NO_FAILOVER = (None, "no-failover")


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 10.0
    keep_firing_for: Duration = 4.0
    resync_wait: Duration = 60.0
    sync_stalled_after: Duration = 60.0


def evaluate(link: Link, snapshot: Snapshot, settings: Settings) -> Verdict:
    if link.upstream == link.replica:
        return _follows_itself(snapshot.nodes[link.replica], snapshot)
    if link.upstream in snapshot.above and (ring := _ring(link, snapshot)):
        return _no_master(link, ring, snapshot)
    sample, sync, upstream = link.replica_sample, link.sync, snapshot.nodes[link.upstream]
    if link.state == "online":
        return CLEAR
    if sample is None and (sync is None or not upstream.is_polled):
        return WAITING  # node_down and replica_missing speak for a replica that cannot
    if sample is not None and link.state == "unknown":
        return WAITING if sample.link_up else Unknown("its INFO has no master_link_status")
    stalled = _is_stalled(link, snapshot, settings)
    if sync is not None and link.first_sync and not stalled:
        unsure = Unknown(
            "a first sync seems to be in progress; monitor its upstream too, to confirm that"
        )
        return CLEAR if sync.confirmed else unsure
    higher = snapshot.above.get(link.upstream)
    if higher is not None and higher.sync is not None and higher.first_sync:
        return CLEAR  # an upstream serves nobody until its own first sync is done

    down_for = _down_for(link, snapshot)
    resyncing = link.is_resyncing(snapshot.now) and not stalled
    lasting = at_least(down_for, settings.resync_wait if resyncing else PASSES_WITHIN)
    has_more = has_data_of(upstream, snapshot.nodes[link.replica], snapshot) is False
    is_the_better_copy = upstream.holds_nothing or has_more
    working = snapshot.working_replicas(link.upstream) if upstream.lists_every_replica else None
    return Problem(
        critical_if(
            lasting and snapshot.is_last_copy(link) and not _restarting(upstream, snapshot)
        ),
        _summary(link, down_for, stalled, snapshot),
        {"down_seconds": down_for, "lag_bytes": link.lag.bytes, "working_replicas": working},
        () if upstream.failure or is_the_better_copy else (DO_NOT_PROMOTE,),
        lasts_first=settings.resync_wait if resyncing else 0.0,
    )


def _down_for(link: Link, snapshot: Snapshot) -> float | None:
    said = link.replica_sample.link_down_seconds if link.replica_sample else None
    if not snapshot.nodes[link.upstream].is_polled:
        return said
    return max(known(snapshot.now - (link.online_at or link.state_since), said))


def _is_stalled(link: Link, snapshot: Snapshot, settings: Settings) -> bool:
    """A save can stand still and be healthy; bgsave_stall watches that phase."""
    sample = link.replica_sample
    if link.sync is not None and sample is not None and not snapshot.nodes[link.replica].is_polled:
        return above(sample.info.master_sync_last_io_seconds_ago, settings.sync_stalled_after)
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
        stands_alone=True,
        cause="ring",
    )


def _follows_itself(node: Node, snapshot: Snapshot) -> Verdict:
    if node.current is None:
        return WAITING
    master = master_of_its_data(node, snapshot)
    return Problem(
        critical_if(master is None or not snapshot.working_replicas(master.address)),
        f"{opening(node.address)} is a replica of itself: {node.current.master} is its own "
        "address. It gets no writes, and refuses them from clients.",
        {},
        stands_alone=True,
        cause="follows_itself",
    )


def _restarting(upstream: Node, snapshot: Snapshot) -> bool:
    if upstream.current is not None:
        return below(upstream.current.info.uptime_in_seconds, QUICK_RESTART)
    return upstream.sample is not None and snapshot.now - upstream.sample.time < QUICK_RESTART


def _summary(link: Link, down_for: float | None, stalled: bool, snapshot: Snapshot) -> str:
    replica, sample = opening(link.replica), link.replica_sample
    route = f"{link.upstream}" + (f" (through {link.via})" if link.via else "")
    duration = "" if down_for is None else f" for {format_seconds(down_for)}"
    if link.sync is not None:
        doing = "is stuck in" if stalled else "is repeating" if duration else "is in"
        outcome = f"has been down{duration}" if duration else "receives no writes until it ends"
        if duration and not stalled and not snapshot.nodes[link.replica].is_polled:
            # Pasted text does not show whether an earlier attempt failed.
            is_waiting = link.sync.phase == "saving"
            doing = "is waiting for the master's snapshot in" if is_waiting else "is in"
        return f"{replica} {doing} a full sync from {route}, and {outcome}."
    if sample is not None and link.online_at is None:
        is_given = bool(duration) or sample.info.master_link_down_since_seconds is not None
        if is_given and sample.link_down_seconds is None:
            # It may have loaded its own files, or have been the master.
            effect = "has no copy of the data" if sample.keys == 0 else "gets no writes"
            return f"{replica} has not managed to sync from {route}, so it {effect}."
    has = "has had" if duration else "has"
    return f"{replica} {has} no link to {route}{duration}, so it gets no writes."


RULE = Rule(
    "link_down",
    "A replica's link is down. A first sync that is in progress does not count.",
    Settings,
    links,
    evaluate,
    durations=("down_seconds",),
)
