"""Freezes what tracking knows into a snapshot."""

from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from redismon.facts.address import split_address
from redismon.facts.ancestry import Ancestry
from redismon.facts.history import NO_HISTORY
from redismon.facts.profile import NO_PROFILE
from redismon.facts.zones import Zones
from redismon.snapshot.forecast import forecast
from redismon.snapshot.lag import lag_behind_root
from redismon.snapshot.link import NOTHING_AHEAD, Link
from redismon.snapshot.memory import host_of, use_by_host
from redismon.snapshot.node import NO_SETTINGS, Node
from redismon.snapshot.snapshot import Snapshot
from redismon.snapshot.voters import voters_of
from redismon.tracking.endpoint import Endpoint
from redismon.tracking.link import TrackedLink
from redismon.tracking.round import Round
from redismon.tracking.state import Tracked


class Configured(Struct, frozen=True, kw_only=True):
    """What a snapshot takes from the configuration."""

    tls: bool
    fresh_for: float
    is_cache: bool
    zones: Zones


def take_snapshot(tracked: Tracked, present: Round, configured: Configured) -> Snapshot:
    host_uses = _host_uses(present)
    nodes = {
        address: _node(endpoint, tracked, present, host_uses.get(address), configured.zones)
        for address, endpoint in present.endpoints.items()
    }
    links = [
        freeze_link(link, nodes[link.pair.upstream], nodes[link.pair.replica])
        for link in tracked.links
    ]
    snapshot = assemble(
        Snapshot(
            now=present.now,
            tls=configured.tls,
            fresh_for=configured.fresh_for,
            is_cache=configured.is_cache,
            clusters=tuple(tracked.groups.clusters),
            sentinels=tuple(tracked.groups.sentinels),
            ancestry=Ancestry(dict(tracked.timelines.by_id)),
            losses=tuple(loss for loss in tracked.losses.found if loss.confirmed),
            splits=tracked.splits.found,
        ),
        nodes,
        links,
    )
    chained = [i for i, link in enumerate(links) if nodes[link.upstream].role == "replica"]
    for i in chained:
        link = snapshot.links[i]
        lag = lag_behind_root(link, tracked.links[i].progress.position, snapshot)
        links[i] = replace(link, root_lag=lag)
    return assemble(snapshot, nodes, links) if chained else snapshot


def assemble(snapshot: Snapshot, nodes: Mapping[str, Node], links: Sequence[Link]) -> Snapshot:
    """The snapshot with these nodes and links, and its indexes of them."""
    above: dict[str, Link] = {}
    below: dict[str, tuple[Link, ...]] = {}
    for link in links:
        below[link.upstream] = (*below.get(link.upstream, ()), link)
        if link.replica_sample is not None or link.replica not in above:
            above[link.replica] = link

    def is_watched(node: Node) -> bool:
        """An address that never answered counts only while something is known to be there."""
        if node.unwatched or not node.only_heard_of:
            return not node.unwatched
        return node.is_managed or node.address in above or node.address in below

    watched = tuple(filter(is_watched, nodes.values()))
    return replace(
        snapshot,
        nodes=nodes,
        links=tuple(links),
        above=above,
        below=below,
        watched=watched,
        voters={each.anchor: voters_of(each, nodes, snapshot.now) for each in snapshot.clusters},
        servers=tuple(node for node in watched if node.role != "sentinel"),
    )


def _host(endpoint: Endpoint) -> str:
    return split_address(endpoint.resolved[0] if endpoint.resolved else endpoint.address)[0]


def _zone(endpoint: Endpoint, zones: Zones) -> str | None:
    sample = endpoint.sample
    if sample is not None and sample.info.availability_zone:
        return sample.info.availability_zone
    if not zones:
        return None
    # A proxy may be in another zone than the server behind it.
    own = endpoint.own_address
    return (own and zones.of([own])) or zones.of(endpoint.addresses)


def _host_uses(present: Round) -> dict[str, int]:
    placed = {
        address: (host_of(address, _host(endpoint), sample), sample)
        for address, endpoint in present.endpoints.items()
        if (sample := endpoint.current)
    }
    used = use_by_host(placed.values())
    return {address: used[host] for address, (host, _) in placed.items() if host in used}


def _node(
    endpoint: Endpoint, tracked: Tracked, present: Round, host_uses: int | None, zones: Zones
) -> Node:
    address, contact, server = endpoint.address, endpoint.contact, endpoint.server
    listings, holding = present.listings, present.holding(endpoint)
    presence = tracked.presences[address]
    is_known = holding and holding.is_certain and not (holding.is_empty or holding.is_loading)
    return Node(
        address=address,
        host=_host(endpoint),
        zone=_zone(endpoint, zones),
        first_seen=endpoint.first_seen,
        named=endpoint.named,
        unwatched=endpoint.unwatched,
        only_heard_of=endpoint.only_heard_of,
        own_address=endpoint.own_address,
        spreads_connections=endpoint.spreads_connections(present.now),
        left_by=endpoint.left_by,
        role=endpoint.role,
        sample=server.sample if server else None,
        current=endpoint.current,
        history=server.history if server else NO_HISTORY,
        settings=server.settings if server else NO_SETTINGS,
        profile=server.profile if server else NO_PROFILE,
        old_profile_at=contact.old_profile_at(endpoint.current),
        answers=server.answers if server else {},
        survey=server.survey if server else None,
        fsync_latency=server.fsync_latency if server else None,
        loading_since=server.loading_since if server else None,
        member_id=server.member_id if server else None,
        member_id_is_current=server is not None and server.member_id_is_current,
        bus_port=server.bus_port if server else None,
        host_uses=host_uses,
        polls=contact.polls,
        failed_polls=contact.failed_polls,
        failure=contact.failure,
        failing_since=contact.failing_since,
        tried_at=contact.tried_at,
        is_down=endpoint.is_down,
        waiting_for=max(present.now - (contact.waiting_since or present.now), 0.0),
        refused=contact.refused,
        hides_config=contact.hides_config,
        trial=contact.trial,
        certificate=contact.certificate,
        membership=listings.memberships.get(address),
        left_cluster=address in listings.left_cluster,
        sentinel_says=listings.sentinel_says.get(address),
        position=holding.position if holding and is_known else None,
        holds_nothing=holding is not None and (holding.is_empty or holding.sample.keys == 0),
        successor=present.leaders.successors.get(address),
        standby_for=present.leaders.standbys.get(address),
        is_replaced=address in present.leaders.replaced,
        uncopied_since=presence.uncopied_since,
        lost_replicas=presence.replicas if presence.uncopied_since else (),
    )


def freeze_link(tracked: TrackedLink, upstream: Node, replica: Node | None = None) -> Link:
    pair, progress, syncs = tracked.pair, tracked.progress, tracked.syncs
    link = Link(
        upstream=pair.upstream,
        replica=pair.replica,
        connected_to=pair.connected_to,
        via=pair.via,
        line=pair.line,
        client=pair.client,
        replica_sample=pair.replica_sample,
        state=progress.state,
        last_known=progress.last_known,
        state_since=progress.state_since,
        working=progress.working,
        online_at=progress.online_at,
        lag=progress.lag,
        root_lag=progress.lag,
        records_behind=progress.records_behind,
        buffer=progress.buffer,
        buffer_bytes=progress.buffer_bytes,
        bandwidth=progress.bandwidth,
        saturated_at=progress.saturated_at,
        most_carried=progress.most_carried,
        sync=progress.sync,
        first_sync=syncs.first_sync,
        attempts=syncs.attempts,
        resynced_at=syncs.resynced_at,
        last_sync_seconds=progress.last_sync_seconds,
        catching_up=progress.catching_up,
        drift=tracked.drift.found,
    )
    ahead = forecast(link, upstream, replica)
    return link if ahead is NOTHING_AHEAD else replace(link, forecast=ahead)
