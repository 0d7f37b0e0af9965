"""Tells what happened to a link, once and in order.

Its two ends are polled apart, so each shows the same break at another moment. A short sync falls
between two polls, and only the upstream's counter shows that it began.
"""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from redismon.facts.events import Event, EventKind
from redismon.tracking.endpoint import Endpoint
from redismon.tracking.pair import Pair
from redismon.tracking.progress import Progress, shows_a_snapshot

WAITS_FOR_THE_UPSTREAM = 60.0  # after that, the replica's word is enough


class LinkEvents(Struct):
    is_down: bool = False
    is_syncing: bool = False  # a counter or one of its ends has shown a full sync
    sync_seconds: float | None = None

    def tell(
        self, signs: Sequence[Event], pair: Pair, progress: Progress, upstream: Endpoint, now: float
    ) -> list[Event]:
        """`signs` are this round's events, first of the link's state and then of the counters."""
        if not (signs or self.is_down) and progress.state == "online":
            return []
        events = []
        for sign in signs:
            if sign.kind is EventKind.DISCONNECTED:
                if self.is_syncing or not self.is_down:
                    # It came before any sync that the same round shows.
                    events.append(replace(sign, time=min(each.time for each in signs)))
                self.is_syncing = False
            elif sign.kind is EventKind.FULL_SYNC_FINISHED:
                self.sync_seconds = sign.seconds
            else:
                events.append(sign)
                if sign.kind is EventKind.FULL_SYNC_STARTED:
                    self.is_syncing, self.sync_seconds = True, None
        kinds = {sign.kind for sign in signs}
        if progress.state == "syncing" and shows_a_snapshot(pair):
            self.is_syncing = True
        elif EventKind.PARTIAL_SYNC in kinds and EventKind.FULL_SYNC_STARTED not in kinds:
            self.is_syncing = False
        # A replica that has not acknowledged anything yet only looks like one in a sync.
        has_broken = bool(kinds - {EventKind.FULL_SYNC_FINISHED}) or progress.state == "down"
        self.is_down |= has_broken or self.is_syncing
        if self.is_down and _is_up_at_both_ends(pair, progress, upstream, now):
            if self.is_syncing:
                took = self.sync_seconds
                events.append(Event(EventKind.FULL_SYNC_FINISHED, now, *pair.key, seconds=took))
            events.append(Event(EventKind.CONNECTED, now, *pair.key))
            self.is_down, self.is_syncing, self.sync_seconds = False, False, None
        return events


def _is_up_at_both_ends(pair: Pair, progress: Progress, upstream: Endpoint, now: float) -> bool:
    if progress.state != "online" or (pair.line is not None and pair.line.state != "online"):
        return False
    if source := upstream.current:
        return pair.reconnected or source.time > progress.state_since
    return upstream.sample is None or now - progress.state_since > WAITS_FOR_THE_UPSTREAM
