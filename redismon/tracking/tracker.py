"""Takes in one deployment's observations, and has each owner update its part in turn."""

import math
from collections.abc import Collection, Mapping
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from redismon.facts import commands
from redismon.facts.events import Event, EventKind, in_causal_order
from redismon.facts.observations import Failure, Resolution, Scrape, Waiting
from redismon.facts.planned import Retirement
from redismon.facts.sample import Sample
from redismon.facts.settings import ServerSettings
from redismon.facts.trust import Trust
from redismon.facts.unknown import above
from redismon.parse.cluster import parse_cluster_nodes
from redismon.parse.scrape import parse_scrape
from redismon.parse.sentinel import parse_groups
from redismon.tracking.aliases import merge_aliases, try_own_addresses
from redismon.tracking.buffers import unexplained_buffer
from redismon.tracking.clients import Retrying
from redismon.tracking.confirmations import Confirmations
from redismon.tracking.counters import has_restarted
from redismon.tracking.departures import Departures
from redismon.tracking.directory import Directory
from redismon.tracking.endpoint import Endpoint
from redismon.tracking.groups import Listings
from redismon.tracking.hellos import NO_HELLOS, hellos_by_node
from redismon.tracking.leaders import Leaders
from redismon.tracking.link import Links, Wiring
from redismon.tracking.pairing import Pairing
from redismon.tracking.renames import apply_renames
from redismon.tracking.retarget import adopt_targets
from redismon.tracking.round import Round
from redismon.tracking.server import Server
from redismon.tracking.state import Tracked
from redismon.tracking.syncs import sync_events

PRUNE_EVERY = 60.0
LONGEST_GAP = 10.0  # between two rounds, that still counts as watched
LONGEST_OUTAGE = 600.0
CHECKS_TO_FORGET = 6


class Scope(Struct, frozen=True, kw_only=True):
    """What the configuration says about which nodes to track."""

    targets: Collection[str]
    discover: bool
    address_map: Mapping[str, str]
    trust: Trust
    max_nodes: int
    forget_after: float
    forget_lost_after: float
    declared: ServerSettings
    stale_after: float  # seconds for which a sample stays current


class Tracker:
    def __init__(self, tracked: Tracked, scope: Scope, now: float) -> None:
        self.tracked, self._scope, self._now = tracked, scope, now
        self._links: Links = {link.pair.key: link for link in tracked.links}
        self._wiring = Wiring(tracked.links)
        self._hellos = hellos_by_node(tracked.groups.sentinels)
        self._retired: set[str] = set()  # by an operator, since the last round
        self._pruned_at = self._screened_until = 0.0
        # After a restart of redismon, unlike a reload, no poll has been counted.
        self._is_restored = not any(each.contact.polls for each in tracked.endpoints.values())
        self.directory = Directory(
            tracked.endpoints,
            tracked.pools,
            discover=scope.discover,
            address_map=scope.address_map,
            max_nodes=max(scope.max_nodes, len(scope.targets)),
        )
        adopt_targets(tracked, self.directory, scope.targets, scope.discover, now)

    def observe(self, observation: Scrape | Waiting | Resolution | Retirement) -> None:
        if isinstance(observation, Retirement):
            self._retired.add(observation.address)
        elif isinstance(observation, Resolution):
            self.directory.resolve(observation, self._now)
        elif (endpoint := self.tracked.endpoints.get(observation.address)) is None:
            return
        elif not isinstance(observation, Scrape):
            endpoint.contact.wait(observation.started)
        else:
            if observation.skipped or self._screened_until > self._now:
                self._screened_until = max(self._screened_until, observation.started)
            self.directory.note_resolved(endpoint, observation.resolved)
            endpoint.contact.note_handshakes(observation)
            outcome = parse_scrape(observation)
            if isinstance(outcome, Failure):
                endpoint.contact.fail(outcome, observation.started)
            else:
                self.take_sample(endpoint, outcome, observation)

    def take_sample(self, endpoint: Endpoint, sample: Sample, scrape: Scrape) -> None:
        address, contact = endpoint.address, endpoint.contact
        members = parse_cluster_nodes(text) if (text := scrape.text(commands.CLUSTER_NODES)) else {}
        myself = next((member for member in members.values() if "myself" in member.flags), None)
        if myself is not None and endpoint.sample and has_restarted(endpoint.sample, sample):
            self.directory.follow_member(endpoint, myself.id)
        moved_at, left = endpoint.moved_at, endpoint.own_address
        earlier = endpoint.server
        server = self.directory.server_behind(endpoint, sample)
        if endpoint.moved_at != moved_at:
            self._note_move(endpoint, left, sample.time)
        own_calls = scrape.skipped_views + (commands.CLUSTER_NODES in scrape.replies)
        before = server.sample
        events = server.take_sample(sample, address, own_calls, contact.stalled_for(sample.time))
        server.count_clients(before, scrape.new_connection, partial(self._retrying, address))
        if not endpoint.same_as and sample.role != "sentinel":
            followed = self._upstream_server(address)
            hellos = self._hellos.get(address, NO_HELLOS)
            self.tracked.timelines.observe(server, address, contact, followed, hellos)
        if not endpoint.same_as and "master" in (before.role, sample.role):
            server.note_outage(before, contact)
            old_master = self._predecessor(endpoint, before, sample)
            if old_master and earlier is not None and before is sample:
                self.tracked.failovers.note_move(endpoint, earlier, sample, old_master)
            elif old_master and old_master != address:
                self.tracked.failovers.note(endpoint, before, sample, old_master)
                if has_restarted(before, sample):  # its own samples show only the restart
                    events += server.record([Event(EventKind.PROMOTED, sample.time, address)])
        contact.succeed(scrape)
        if endpoint.same_as:
            return
        self.tracked.untold += events
        self.tracked.untold += self.tracked.absences.note_answer(address, sample)
        has_extras = not scrape.replies.keys() <= commands.EVERY_POLL
        if has_extras or scrape.errors or sample.role == "sentinel":
            self._take_extras(endpoint, server, scrape)
        if myself is not None:
            self.tracked.untold += server.note_member(myself, address)
            self.tracked.groups.add_cluster_view(endpoint, members, sample.time, self.directory)

    def _predecessor(self, endpoint: Endpoint, before: Sample, sample: Sample) -> str | None:
        """The master that it followed, if this is its first poll since its promotion."""
        is_new = before is sample or before.role != "master" or before.stream != sample.stream
        if sample.role != "master" or not is_new:
            return None
        has_same_parent = before.role == "master" and before.parent_replid == sample.parent_replid
        if has_same_parent and has_restarted(before, sample):
            return None  # it has loaded a snapshot from before its own promotion
        timelines = self.tracked.timelines.by_id
        timeline = timelines.get(sample.stream or "")
        fork = timeline.fork if timeline else None
        parent = timelines.get(fork.at.timeline) if fork else None
        # One that never synced after its demotion goes on from its own timeline.
        has_led_it = before.role == "replica" and parent and parent.master == endpoint.address
        was_promoted = fork and fork.cause == "promotion" and before is not sample
        if was_promoted and parent and parent.master and not has_led_it:
            return parent.master
        # At a first poll the promotion may be months old, unless the parent was led just now.
        if fork and parent and parent.first_seen <= self._now and before is sample:
            is_recent = above(parent.led_at, self._now - LONGEST_OUTAGE)
            return parent.master if is_recent and fork.cause in ("promotion", "unseen") else None
        link = self._wiring.above.get(endpoint.address)
        was_a_replica = before.role == "replica" and not has_restarted(before, sample)
        return link.pair.upstream if link and was_a_replica else None

    def _retrying(self, address: str) -> Retrying:
        endpoints = self.tracked.endpoints
        broken = (link for link in self._wiring.below.get(address, ()) if not link.progress.working)
        replicas = (endpoints.get(link.pair.replica) for link in broken)
        sentinels = (
            not instance.is_reachable
            for each in self.tracked.groups.sentinels
            for views in each.views.values()
            for view in views
            for instance in (view.master, *view.replicas)
            if each.place_of(instance) == address
        )
        return Retrying(sum(bool(each and not each.is_down) for each in replicas), sum(sentinels))

    def _note_move(self, target: Endpoint, left: str | None, now: float) -> None:
        apply_renames(self.directory, self.tracked, self._links, now)
        # A round-robin endpoint would fill the history with these.
        if not target.spreads_connections(now):
            reached = target.own_address or target.same_as
            moved = Event(EventKind.ENDPOINT_MOVED, now, target.address, old=left, new=reached)
            self.tracked.untold.append(moved)

    def _upstream_server(self, address: str) -> str | None:
        link = self._wiring.above.get(address)
        upstream = self.tracked.endpoints.get(link.pair.upstream) if link else None
        return upstream.server.id if upstream and upstream.server else None

    def _take_extras(self, endpoint: Endpoint, server: Server, scrape: Scrape) -> None:
        sample, groups = server.sample, self.tracked.groups
        endpoint.contact.note_extras(scrape, sample)
        self.tracked.untold += server.take_extras(scrape, self._scope.declared)
        if endpoint.contact.has_listed_groups(scrape, sample):
            listed = parse_groups(scrape, sample)
            self.tracked.untold += groups.add_sentinel_view(endpoint.address, listed, sample.time)
            self.tracked.untold += server.take_groups(listed, endpoint.address)

    def settle(self, now: float) -> tuple[Round, list[Event]]:
        """Ends a round of polls. Returns how things stand, and what has happened in it."""
        tracked, directory = self.tracked, self.directory
        self._note_gap(now)
        self._now = now
        for endpoint in tracked.endpoints.values():
            if endpoint.current and now - endpoint.current.time > self._scope.stale_after:
                endpoint.contact.go_stale()
        merge_aliases(directory)
        apply_renames(directory, tracked, self._links, now)
        directory.begin_round(now)
        listings = tracked.groups.list_nodes(directory)
        self._hellos = hellos_by_node(tracked.groups.sentinels)
        Pairing(directory, self._links, listings).run()
        try_own_addresses(directory)
        Confirmations(directory, tracked.groups, self._scope.trust).run()
        self._wiring = Wiring(self._links.values())
        self._advance_links(now)
        present = self._round(listings, now)
        has_forgotten = self._forget(present)
        if has_forgotten:
            self._wiring = Wiring(self._links.values())
            present = self._round(listings, now)
        tracked.links = list(self._links.values())
        tracked.losses.update(present)
        tracked.splits.update(present)
        replaced = tracked.failovers.update(present, tracked.losses)
        self.tracked.untold += tracked.absences.update(present, replaced)
        if has_forgotten or now - self._pruned_at > PRUNE_EVERY:
            self._pruned_at = now
            servers = {each.server.id for each in tracked.endpoints.values() if each.server}
            tracked.timelines.prune(servers, present.watched_since)
        events, self.tracked.untold = self.tracked.untold, []
        return present, in_causal_order(events)

    def _note_gap(self, now: float) -> None:
        """Between two rounds that are far apart, nobody was watching."""
        scope, watched_until = self._scope, max(self._now, self._screened_until)
        if math.isinf(scope.stale_after):
            # Single checks see nothing in between. It takes several to forget a lost node.
            watched = max(scope.forget_lost_after / CHECKS_TO_FORGET, LONGEST_GAP)
        else:
            allowed = (
                scope.stale_after if self._is_restored else 2 * scope.stale_after + LONGEST_GAP
            )
            watched = 0.0 if now - watched_until > allowed else math.inf
        self._is_restored = False
        if self._now:
            self.tracked.unwatched.note(watched_until + watched, now)

    def _advance_links(self, now: float) -> None:
        endpoints = self.tracked.endpoints
        signs: dict[tuple[str, str], list[Event]] = {}
        for key, link in self._links.items():
            upstream = endpoints[link.pair.upstream]
            events = link.progress.advance(link.pair, upstream, now)
            signs[key] = upstream.server.record(events) if upstream.server else events
        for address, endpoint in endpoints.items():
            server = endpoint.server
            if server is None or (syncs := server.collect_syncs()) is None or endpoint.same_as:
                continue
            links = self._wiring.below.get(address, [])
            if syncs.full or syncs.partial:
                for event, is_sure in sync_events(address, server, syncs, links):
                    server.record([event])  # a rule may go by the likeliest replica and time
                    replica = event.replica if is_sure else None
                    seen = replace(event, time=server.sample.time, replica=replica)
                    signs.get((address, replica or ""), self.tracked.untold).append(seen)
            if (held := unexplained_buffer(server.sample, links)) is not None:
                server.note_client_buffer(held)
        for key, link in self._links.items():
            pair, upstream = link.pair, endpoints[link.pair.upstream]
            told = link.events.tell(signs[key], pair, link.progress, upstream, now)
            # Its promotion ended the link, however much later the old master notices.
            if endpoints[pair.replica].role != "master":
                self.tracked.untold += told
            has_resynced = link.syncs.attempts > 0 or link.progress.sync is not None
            ping_period = upstream.server.settings.repl_ping_period if upstream.server else None
            link.drift.advance(pair, upstream.current, has_resynced, ping_period)
            link.syncs.settle(pair, link.progress, upstream, endpoints[pair.replica])

    def _round(self, listings: Listings, now: float) -> Round:
        tracked = self.tracked
        endpoints = {a: each for a, each in tracked.endpoints.items() if not each.same_as}
        leaders = Leaders(endpoints.values(), tracked.timelines, listings, self._wiring, now)
        return Round(
            now, endpoints, self._wiring, listings, tracked.timelines, leaders, tracked.unwatched
        )

    def _forget(self, present: Round) -> bool:
        tracked, scope = self.tracked, self._scope
        departures = Departures(
            tracked.presences, present, self.directory, scope.forget_after, scope.forget_lost_after
        )
        retired, self._retired = self._retired & tracked.endpoints.keys(), set()
        departures.retire(retired)
        self.tracked.untold += [
            Event(EventKind.FORGOTTEN, present.now, address) for address in retired
        ]
        gone = {a for a, endpoint in tracked.endpoints.items() if departures.has_left(endpoint)}
        ended = [
            key
            for key, link in self._links.items()
            if departures.has_ended(link) or not gone.isdisjoint(key)
        ]
        tracked.groups.retire(departures.replaced)
        self.directory.remove(gone)
        for key in ended:
            del self._links[key]
        return bool(gone or ended)
