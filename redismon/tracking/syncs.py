"""Works out which links an upstream's sync counters mean, since they name no replica."""

from redismon.facts.events import Event, EventKind
from redismon.tracking.history import spread
from redismon.tracking.link import TrackedLink
from redismon.tracking.progress import shows_a_snapshot
from redismon.tracking.server import NewSyncs, Server


def sync_events(
    upstream: str, server: Server, syncs: NewSyncs, links: list[TrackedLink]
) -> list[tuple[Event, bool]]:
    """Each with the likeliest replica, and whether the polls leave no doubt about that one."""
    source, full, partial = server.sample, syncs.full, syncs.partial
    if source.info.valkey_version and server.settings.two_channel_sync is not False:
        # Valkey's two-channel full sync also counts a partial one.
        under_way = (link.syncs.attempts > 0 and not link.pair.reconnected for link in links)
        partial -= full + sum(under_way)
    reconnected = [link for link in links if link.pair.reconnected]
    reconnected.sort(key=lambda link: link.progress.state != "syncing")
    refusal = "refused partial sync" if syncs.refused_partial else None
    # Replicas reconnect to a new master, and may do so twice while it takes over.
    beginnings = (EventKind.PROMOTED, EventKind.RESTARTED)
    is_new_master = any(server.history.since(syncs.since, kind) for kind in beginnings)

    events = []
    for kind, count, suspects, during in (
        (EventKind.FULL_SYNC_STARTED, full, reconnected[:full], refusal),
        (EventKind.PARTIAL_SYNC, partial, reconnected[full:] or reconnected, None),
    ):
        if count <= 0:
            continue
        possible = reconnected or [link for link in links if _could_have_synced(link)]
        suspects = suspects or _likeliest(links)
        for i, moment in enumerate(spread(syncs.since, source.time, count)):
            link = suspects[i % len(suspects)] if suspects else None
            if link is not None and kind is EventKind.FULL_SYNC_STARTED:
                link.syncs.count_attempt()
            replica = link.pair.replica if link else None
            # A further sync may be that of a replica which came and left between two polls.
            is_its_last = i >= count - len(suspects)
            is_sure = is_its_last and bool(link and _is_sure(link, possible, kind, full, partial))
            is_expected = is_new_master and kind is EventKind.PARTIAL_SYNC
            event = Event(kind, moment, upstream, replica, during=during, expected=is_expected)
            events.append((event, is_sure))
    return events


def _could_have_synced(link: TrackedLink) -> bool:
    """Without a new connection that a poll has seen."""
    return link.progress.state != "online" or link.pair.client is None


def _is_sure(
    link: TrackedLink, possible: list[TrackedLink], kind: EventKind, full: int, partial: int
) -> bool:
    is_full, pair = kind is EventKind.FULL_SYNC_STARTED, link.pair
    is_unconnected = pair.line is None and link.progress.state in ("down", "missing")
    may_have_failed_again = is_full and pair.listed_as is not None
    if is_unconnected and not may_have_failed_again:
        return False  # nothing shows that it reached its upstream
    in_a_full_sync = [each for each in possible if shows_a_snapshot(each.pair)]
    if link in in_a_full_sync:
        return is_full
    others = len(possible) - len(in_a_full_sync)
    count, rest = (full, partial) if is_full else (partial, full - len(in_a_full_sync))
    # With syncs of both kinds left, either may be that of a replica which has left again.
    return count >= others and rest <= 0


def _likeliest(links: list[TrackedLink]) -> list[TrackedLink]:
    """Where no link shows a new connection: those that could have had one unseen."""
    unsteady = [link for link in links if link.progress.state != "online"]
    if unsteady:
        syncing = [link for link in unsteady if link.progress.state == "syncing"]
        return syncing or [max(unsteady, key=lambda link: link.progress.state_since)]
    unseen = [link for link in links if link.pair.client is None]
    return sorted(unseen, key=lambda link: link.progress.lag.series.last_step)
