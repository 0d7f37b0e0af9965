"""Charges an upstream's sync counters, which name no replica, to its links."""

from redismon.facts.events import Event, EventKind
from redismon.model.history import spread
from redismon.model.link import Link
from redismon.model.node import Node


def charge_syncs(upstream: Node, links: list[Link], since: float) -> list[Event]:
    """Turn the rises of `sync_full` and `sync_partial_ok` since the last sample into events."""
    history, source = upstream.history, upstream.state
    full, partial = history.new_full_syncs, history.new_partial_syncs
    if source is None or not (full or partial):
        return []
    history.new_full_syncs = history.new_partial_syncs = 0
    # Valkey's two-channel full sync also counts a partial one.
    if source.info.valkey_version:
        partial -= full + sum(link.attempts > 0 and not link.reconnected for link in links)

    events = []
    reconnected = sorted(
        (link for link in links if link.reconnected), key=lambda link: link.state != "syncing"
    )
    for kind, count, suspects in (
        (EventKind.FULL_SYNC_STARTED, full, reconnected[:full]),
        (EventKind.PARTIAL_SYNC, partial, reconnected[full:] or reconnected),
    ):
        if count <= 0:
            continue
        suspects = suspects or _likeliest(links)
        for i, moment in enumerate(spread(since, source.time, count)):
            link = suspects[i % len(suspects)] if suspects else None
            event = Event(kind, moment, upstream.address, link.replica if link else None)
            if kind is EventKind.FULL_SYNC_STARTED:
                event.during = "refused partial sync" if history.refused_partial_sync else None
                if link is not None:
                    link.attempts += 1
            events.append(history.record(event))
    return events


def _likeliest(links: list[Link]) -> list[Link]:
    """Where no link shows a new connection: those that could have had one unseen."""
    unsteady = [link for link in links if link.state != "online"]
    if unsteady:
        return [link for link in unsteady if link.state == "syncing"] or [
            max(unsteady, key=lambda link: link.state_since)
        ]
    unseen = [link for link in links if link.client is None]
    return sorted(unseen, key=lambda link: link.gap.last_step)


def settle(link: Link, upstream: Node, replica: Node) -> None:
    """Excuse the sync that brought a new replica online, and say whether one under way is such."""
    source = upstream.state.info if upstream.state else None
    epoch = (
        source.run_id if source else None,
        source.master_replid if source else None,
        replica.state.info.run_id if replica.state else None,
    )
    if link.state != "online":
        new = _looks_new(link, upstream) if link.epoch is None else link.epoch != epoch
        link.first_sync = new and link.attempts <= 1
        if link.attempts and not link.first_sync:
            link.resynced_at = link.sampled_at
        return
    if link.epoch != epoch:
        _excuse_latest(link, upstream)
    elif link.attempts and replica.state is not None:
        link.resynced_at = link.sampled_at
    elif link.attempts == 1:
        # No run_id tells of a restart here, but only a new process offers no offset to resume at.
        latest = _latest(link, upstream, EventKind.FULL_SYNC_STARTED)
        if latest is not None and latest.during is None:
            latest.excused = True
    link.epoch, link.attempts, link.first_sync = epoch, 0, False


def _latest(link: Link, upstream: Node, kind: EventKind) -> Event | None:
    events = upstream.history.of_kind(kind)
    return next((e for e in reversed(events) if e.replica == link.replica), None)


def _excuse_latest(link: Link, upstream: Node) -> None:
    kinds = (EventKind.FULL_SYNC_STARTED, EventKind.PARTIAL_SYNC)
    syncs = [event for kind in kinds if (event := _latest(link, upstream, kind))]
    if syncs:
        max(syncs, key=lambda event: event.time).excused = True


def _looks_new(link: Link, upstream: Node) -> bool:
    """For a link that was never seen online: whether it ever can have been."""
    down_for = link.own.link_down_seconds if link.own else None
    source = upstream.current
    if down_for is None:
        return True
    if source is None:
        return False
    restarted = (source.info.uptime_in_seconds or 0) <= down_for + 1
    promoted = link.own is not None and link.own.info.master_replid != source.info.master_replid
    return restarted or promoted or (source.info.sync_full or 0) <= len(source.replicas)
