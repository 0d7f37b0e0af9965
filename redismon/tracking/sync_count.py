"""Counts one link's full syncs, and tells a first one from a repeat."""

from msgspec import Struct

from redismon.facts.events import Event, EventKind
from redismon.facts.sample import Sample
from redismon.facts.unknown import above
from redismon.tracking.endpoint import Endpoint
from redismon.tracking.pair import Pair
from redismon.tracking.progress import Progress
from redismon.tracking.server import Server


class SyncCount(Struct):
    # The processes and stream for which it was last online. A sync under others is a first one.
    epoch: tuple[str | None, ...] | None = None
    attempts: int = 0  # full syncs begun since it was last online
    resynced_at: float | None = None  # when it last began one that was not its first
    first_sync: bool = False

    def count_attempt(self) -> None:
        self.attempts += 1

    def settle(self, pair: Pair, progress: Progress, upstream: Endpoint, replica: Endpoint) -> None:
        source, sample = upstream.sample, replica.sample
        epoch = (
            source.info.run_id if source else None,
            source.info.master_replid if source else None,
            sample.info.run_id if sample else None,
        )
        if progress.state != "online":
            if self.epoch is None:
                is_new = _was_never_online(pair.replica_sample, upstream.current)
            else:
                is_new = self.epoch != epoch or self._is_the_same_sync(pair)
            self.first_sync = is_new and self.attempts <= 1
            if self.attempts and not self.first_sync:
                self.resynced_at = progress.sampled_at
            return
        if self.epoch == epoch and self.attempts and sample is not None:
            self.resynced_at = progress.sampled_at
        elif upstream.server and (event := self._expected_sync(pair, upstream.server, epoch)):
            upstream.server.mark_expected(event)
        self.epoch, self.attempts, self.first_sync = epoch, 0, False

    def _is_the_same_sync(self, pair: Pair) -> bool:
        """The upstream has counted no new sync, and only waits for the first acknowledgement."""
        is_listed_online = pair.line is not None and pair.line.state == "online"
        is_unchanged = not self.attempts and not pair.reconnected
        return pair.replica_sample is None and is_listed_online and is_unchanged

    def _expected_sync(
        self, pair: Pair, upstream: Server, epoch: tuple[str | None, ...]
    ) -> Event | None:
        """The sync that has just brought a new replica, or a new master's replica, online."""
        if self.epoch != epoch:
            return _latest(pair, upstream, EventKind.FULL_SYNC_STARTED, EventKind.PARTIAL_SYNC)
        # No run_id tells of a restart here, but only a new process offers no offset to resume at.
        latest = (
            _latest(pair, upstream, EventKind.FULL_SYNC_STARTED) if self.attempts == 1 else None
        )
        return latest if latest and latest.during is None else None


def _latest(pair: Pair, upstream: Server, *kinds: EventKind) -> Event | None:
    events = (event for kind in kinds for event in reversed(upstream.history.of_kind(kind)))
    own = (event for event in events if event.replica == pair.replica)
    return max(own, key=lambda event: event.time, default=None)


def _was_never_online(replica: Sample | None, source: Sample | None) -> bool:
    """For a link that no poll has seen online."""
    if replica is None or replica.link_down_seconds is None:
        return True
    if source is None:
        return False
    restarted = not above(source.info.uptime_in_seconds, replica.link_down_seconds + 1)
    promoted = replica.info.master_replid != source.info.master_replid
    return restarted or promoted or not above(source.info.sync_full, len(source.replicas))
