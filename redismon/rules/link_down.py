"""A replica is not connected to its upstream, and no first sync explains it."""

from redismon.facts.quantities import Duration
from redismon.model.link import Link
from redismon.model.node import Node
from redismon.model.view import View, links
from redismon.report.units import format_seconds
from redismon.rules.base import (
    CLEAR,
    WAITING,
    Cause,
    Problem,
    Rule,
    RuleSettings,
    Unknown,
    Verdict,
    critical_if,
)

PASSES_WITHIN = 4.0  # a failover or a reconnect can keep a link down this long
BETWEEN_ATTEMPTS = 5.0
QUICK_RESTART = 7.0
_NO_FAILOVER = (None, "no-failover")


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 10.0
    keep_firing_for: Duration = 4.0
    resync_wait: Duration = 60.0
    sync_stalled_after: Duration = 60.0


def judge(link: Link, view: View, settings: Settings) -> Verdict:
    if link.upstream in view.above and (ring := _ring(link, view)):
        return _no_master(link, ring, view)
    if link.state == "online":
        return CLEAR
    upstream, sync = view.nodes[link.upstream], link.sync
    if link.own is None and sync is None:
        return WAITING  # node_down and replica_missing speak for a replica that cannot
    if link.own is not None and link.state == "unknown":
        return WAITING if link.own.link_up else Unknown("its INFO gives no master_link_status")
    stalled = sync is not None and view.now - sync.advanced_at > settings.sync_stalled_after
    stalled = stalled and sync is not None and sync.phase != "saving"
    if sync is not None and link.first_sync and not stalled:
        unsure = Unknown("a first sync seems to be under way; watch its upstream to confirm it")
        return CLEAR if sync.confirmed else unsure
    above = view.above.get(link.upstream)
    if above is not None and above.sync is not None and above.first_sync:
        return CLEAR  # an upstream serves nobody until its own first sync is done

    down_for = view.now - (link.online_at or link.state_since)
    if link.own is not None and link.own.link_down_seconds is not None:
        down_for = max(down_for, link.own.link_down_seconds)
    just_failed = link.resynced_at is not None and view.now - link.state_since < BETWEEN_ATTEMPTS
    resyncing = not stalled and (sync is not None or (just_failed and link.attempts > 0))
    lasting = down_for >= (settings.resync_wait if resyncing else PASSES_WITHIN)
    return Problem(
        critical_if(lasting and view.is_last_copy(link) and not _restarting(upstream, view)),
        _summary(link, down_for, stalled),
        {
            "down_seconds": down_for,
            "lag_bytes": link.lag_bytes,
            "working_replicas": sum(other.working for other in view.links_below(link.upstream)),
        },
        _advice(link, upstream),
        _causes(link, view, resyncing),
        wait=settings.resync_wait if resyncing else 0.0,
    )


def _ring(link: Link, view: View) -> list[Link] | None:
    """The links of a cycle of replicas, if this is the one that stands for it."""
    path = list(view.path_up(link))
    if path[-1].upstream != link.replica or link is not min(path, key=lambda hop: hop.key):
        return None
    # In the middle of a FAILOVER the old master follows a node that is not yet promoted.
    settled = (hop.own and hop.own.info.master_failover_state in _NO_FAILOVER for hop in path)
    return path if all(settled) else None


def _no_master(link: Link, ring: list[Link], view: View) -> Problem:
    members = [hop.replica for hop in ring]
    lasted = view.now - max(hop.state_since for hop in ring)
    return Problem(
        critical_if(lasted >= PASSES_WITHIN),
        f"{' and '.join(members)} replicate from each other, so there is no master and every "
        "write is refused.",
        {"members": members},
        ("Send REPLICAOF NO ONE to the one with the highest offset.",),
    )


def _restarting(upstream: Node, view: View) -> bool:
    if upstream.current is not None:
        return (upstream.current.info.uptime_in_seconds or 0) < QUICK_RESTART
    return upstream.state is not None and view.now - upstream.state.time < QUICK_RESTART


def _summary(link: Link, down_for: float, stalled: bool) -> str:
    route = f"{link.upstream}" + (f" (through {link.via})" if link.via else "")
    duration = format_seconds(down_for)
    if link.sync is not None:
        doing = "is stuck in" if stalled else "is repeating"
        return f"{link.replica} {doing} a full sync from {route}, and has been down for {duration}."
    if link.own is not None and link.own.link_down_seconds is None and link.online_at is None:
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


def _causes(link: Link, view: View, resyncing: bool) -> tuple[Cause, ...]:
    above = view.above.get(link.upstream)
    causes: list[Cause] = [
        ("node_down", link.upstream, None),
        ("full_resync_loop", *link.key),
        ("full_resync_loop", link.upstream, None),
        ("link_flapping", *link.key),
        ("link_silent", *link.key),
    ]
    if above is not None:
        causes += [("full_resync_loop", *above.key), ("link_down", *above.key)]
    if resyncing:
        causes += [("bgsave_stall", link.upstream, None), ("output_buffer_growth", *link.key)]
    return tuple(causes)


RULE = Rule(
    "link_down",
    "A replica's link is down, other than for a first sync that is under way.",
    Settings,
    links,
    judge,
)
