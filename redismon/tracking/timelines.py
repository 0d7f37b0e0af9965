"""Keeps the timelines, and each server's position on them."""

from collections.abc import Callable, Collection

from msgspec import Struct
from msgspec.structs import replace

from redismon.facts.ancestry import Ancestry
from redismon.facts.observations import FailureKind
from redismon.facts.sample import Sample
from redismon.facts.timeline import Fork, Keys, Position, Timeline
from redismon.facts.unknown import above, difference, known
from redismon.tracking.contact import Contact
from redismon.tracking.counters import Interval, has_restarted
from redismon.tracking.forks import Holding, reported_fork, seen_fork, writes_held
from redismon.tracking.hellos import Hellos
from redismon.tracking.keys import counted, has_collapsed, has_keys_of_its_own
from redismon.tracking.marks import WritesEnd, extended, unwatched_writes_end, with_mark, writes_end
from redismon.tracking.outages import LONG_SILENCE
from redismon.tracking.server import Server

KEPT_FOR = 86400.0
SPARE_TIMELINES = 256  # besides two for each server


class Timelines(Struct):
    by_id: dict[str, Timeline] = {}
    holdings: dict[str, Holding] = {}  # by server id

    @property
    def ancestry(self) -> Ancestry:
        return Ancestry(self.by_id)

    def observe(
        self, behind: Server, address: str, contact: Contact, followed: str | None, hellos: Hellos
    ) -> None:
        """`contact` is as it was before this poll. `followed` is its upstream's server id."""
        server, sample = behind.id, behind.sample
        earlier = self.holdings.get(server)
        if earlier and behind.settings.save == "" and has_restarted(earlier.sample, sample):
            earlier = replace(earlier, never_saves=True)
        if earlier is not None and contact.stopped_since is not None:
            earlier = replace(earlier, stopped_at=earlier.stopped_at or contact.stopped_since)
        if sample.info.loading:
            if earlier is not None:
                is_empty = earlier.is_empty or bool(sample.info.master_sync_in_progress)
                self.holdings[server] = replace(earlier, is_loading=True, is_empty=is_empty)
            return
        name, offset = sample.stream, sample.offset
        if name is None:
            holding = Holding(sample)
        elif sample.role == "master" or (earlier and _is_demoted_from(name, earlier, sample)):
            stalled = _has_stalled(contact, sample)
            holding = self._lead(name, address, sample, earlier, stalled, hellos)
        elif offset is not None:
            holding = self._follow(name, offset, sample, earlier)
        elif earlier and earlier.sample.stream != name and name in self.by_id:
            holding = self._follow(name, 0, sample, earlier)  # synced, and sent nothing since
        else:
            holding = self._without_offset(sample, earlier, self.holdings.get(followed or ""))
        self.holdings[server] = self._carried_on(holding, earlier) if earlier else holding

    def _lead(
        self,
        name: str,
        address: str,
        sample: Sample,
        earlier: Holding | None,
        stalled: bool,
        hellos: Hellos,
    ) -> Holding:
        timeline = self.by_id.get(name) or Timeline(name, sample.time)
        offset = sample.info.master_repl_offset
        offset = timeline.end if offset is None else offset
        interval = Interval(earlier.sample, sample) if earlier else None
        if earlier is not None and earlier.sample.role != "master" and sample.role != "master":
            return Holding(sample, Position(name), is_empty=earlier.is_empty and not sample.keys)
        in_doubt = interval is not None and interval.may_hide_writes()
        if timeline.master is None:
            timeline = self._begin(timeline, sample, earlier)
            writes, written_to = self._first_writes(timeline, sample, interval, offset)
            interval = None
        elif interval is not None and interval.before.stream == name:
            writes = interval.fewest_writes()
            began_at = interval.before.info.master_repl_offset
            written_to = writes_end(interval, began_at, offset, hellos=hellos)
        else:
            writes, written_to, interval, in_doubt = 0, None, None, True
        led_at = sample.time if sample.role == "master" else None
        timeline = with_mark(timeline, sample, offset, writes, in_doubt)
        timeline = extended(timeline, sample, offset, written_to, led_at, interval)
        were_queued = stalled or (earlier is not None and earlier.has_woken)
        queued_to = timeline.writes if were_queued and writes else timeline.queued_to
        self.by_id[name] = replace(timeline, master=address, queued_to=queued_to)
        return Holding(sample, Position(name), has_woken=stalled)

    def _begin(self, timeline: Timeline, sample: Sample, earlier: Holding | None) -> Timeline:
        """At the first sample of its master, which knows better than any replica."""
        name, ancestry = timeline.id, self.ancestry
        fork = reported_fork(sample, earlier, ancestry)
        second = sample.info.second_repl_offset
        start = second - 1 if fork and second else 0
        self.by_id[name] = replace(timeline, fork=fork, start=start, written_to=None)
        if earlier is not None and earlier.position is not None:
            self._join_up(name, earlier.position.timeline, sample, earlier)
        timeline = self.by_id[name]
        parent = self.by_id.get(timeline.fork.at.timeline) if timeline.fork else None
        if parent is not None and fork is not None and fork.cause == "restart":
            self.by_id[parent.id] = _as_saved(parent, fork, sample)
        elif fork is not None and fork.at.is_whole and fork.proven:
            self._extend_parent(timeline)
        return replace(timeline, keys=counted(parent.keys, sample, None)) if parent else timeline

    def _join_up(self, name: str, before: str, sample: Sample, earlier: Holding) -> None:
        """Adds the fork that Redis does not report, above as much history as it does."""
        ancestry = self.ancestry
        root = ancestry.family(name)
        timeline = self.by_id.get(root) or Timeline(root, sample.time)
        is_another_data_set = root != name and timeline.first_seen < earlier.sample.time
        if root != ancestry.family(before) and not is_another_data_set:
            self.by_id[root] = replace(timeline, fork=seen_fork(sample, earlier, ancestry))

    def _first_writes(
        self, timeline: Timeline, sample: Sample, interval: Interval | None, offset: int
    ) -> tuple[int, WritesEnd | None]:
        """The writes on a new timeline, and where they end."""
        fork = timeline.fork
        if interval is None:
            return 0, unwatched_writes_end(sample, offset)
        if fork is not None and fork.cause == "promotion" and self._was_fed(fork, interval):
            # Its counter mixes those with its own, so only the stream's length can show any.
            return 0, writes_end(interval, None, offset, slack=0)
        writes = interval.fewest_writes()
        if fork is not None and fork.cause == "new_id":
            writes = max(writes - self._passed_on(fork.at.timeline), 0)
        elif fork is not None and fork.cause == "restart" and fork.at.is_whole:
            writes = max(writes, int(has_keys_of_its_own(interval)))
        return writes, writes_end(interval, timeline.start, offset)

    def _passed_on(self, name: str) -> int:
        """The most writes that replicas got from a master after its last sample under this id."""
        forks = [each.fork.at for each in self.by_id.values() if each.fork]
        places = [*forks, *(each.position for each in self.holdings.values() if each.position)]
        counts = known(*(each.writes for each in places if each.timeline == name))
        counted_so_far = self.by_id[name].writes if name in self.by_id else 0
        return max([counted_so_far, *counts]) - counted_so_far

    def _was_fed(self, fork: Fork, interval: Interval) -> bool:
        """Whether a replica may have been sent writes between its last sample and its promotion."""
        before, parent = interval.before, self.by_id.get(fork.at.timeline)
        if interval.restarted or before.stream != interval.after.parent_replid:
            return True
        if before.role == "master":
            # It was a replica in between, and may have taken writes of its own before that.
            return above(difference(interval.after.info.second_repl_offset, before.offset), 1)
        if before.offset is None or fork.at.offset is None:
            return False
        return parent is None or not parent.is_quiet(before.offset, fork.at.offset)

    def _follow(self, name: str, offset: int, sample: Sample, earlier: Holding | None) -> Holding:
        if (timeline := self.by_id.get(name)) is None:
            timeline = _named_by_replica(name, sample)
            self._extend_parent(timeline)
        interval = Interval(earlier.sample, sample) if earlier else None
        writes = written_to = None
        if earlier and interval and interval.before.stream == name and not interval.restarted:
            writes = writes_held(timeline, earlier, interval)
            written_to = writes_end(interval, interval.before.offset, offset)
        elif (guess := unwatched_writes_end(sample, offset)) is not None and (
            timeline.last_seen is None or guess.offset > timeline.end
        ):
            written_to = guess
        fed_by = sample.master if sample.link_up else None
        is_empty = earlier is not None and _has_flushed(earlier, sample)
        if not is_empty:
            # The server counts whole seconds.
            led_at = sample.fed_at - 1 if sample.link_up and sample.fed_at else None
            self.by_id[name] = extended(timeline, sample, offset, written_to, led_at)
        return Holding(sample, Position(name, offset, writes), is_empty=is_empty, fed_by=fed_by)

    def _extend_parent(self, timeline: Timeline) -> None:
        """The parent went on to the fork, even if no poll saw it get that far."""
        parent = self.by_id.get(timeline.fork.at.timeline) if timeline.fork else None
        if parent is not None and timeline.start > parent.end:
            self.by_id[parent.id] = replace(parent, end=timeline.start)

    def _without_offset(
        self, sample: Sample, earlier: Holding | None, upstream: Holding | None
    ) -> Holding:
        """A replica that has not synced since it started. It may have loaded data from disk."""
        if earlier is None or earlier.position is None:
            goal = Position(upstream.position.timeline) if upstream and upstream.position else None
            return Holding(sample, goal, is_certain=False, is_empty=sample.keys == 0)
        if not has_restarted(earlier.sample, sample):
            is_empty = earlier.is_empty and not sample.keys
            return replace(earlier, sample=sample, is_loading=False, is_empty=is_empty)
        fork = seen_fork(sample, earlier, self.ancestry)
        if fork is None:
            return Holding(sample, is_certain=False, is_empty=sample.keys == 0)
        is_empty = fork.kept_nothing and not fork.stray_keys
        return Holding(sample, fork.at, fork.proven and not fork.stray_keys, is_empty)

    def _carried_on(self, holding: Holding, earlier: Holding) -> Holding:
        was, now, left = earlier.position, holding.position, earlier.left
        if was and now and was.timeline != now.timeline and earlier.is_certain:
            ancestry = self.ancestry
            if ancestry.family(was.timeline) != ancestry.family(now.timeline):
                left = replace(earlier, left=None)
        fed_by = holding.fed_by or earlier.fed_by
        is_same = left is holding.left and fed_by == holding.fed_by
        return holding if is_same else replace(holding, left=left, fed_by=fed_by)

    def rename(self, old: str, new: str) -> None:
        for name, timeline in self.by_id.items():
            if timeline.master == old:
                self.by_id[name] = replace(timeline, master=new)

    def close_move(self, server: str) -> None:
        self.holdings[server] = replace(self.holdings[server], left=None)

    def separate(self, one: str, other: str) -> None:
        """Two masters have gone their own ways on purpose, and are two data sets from now on."""
        branch = self.ancestry.branch(one, other) or self.ancestry.branch(other, one)
        if branch and self.ancestry.family(one) == self.ancestry.family(other):
            self.by_id[branch[0].id] = replace(branch[0], fork=None)

    def release(self, server: str) -> None:
        """The user has taken the server out of the deployment, so its writes are not lost."""
        gone = self.holdings.pop(server, None)
        if gone is not None and gone.position is not None and gone.sample.role == "master":
            for other in self.holdings.values():
                if other.position is not None and other.sample.role == "master":
                    self.separate(gone.position.timeline, other.position.timeline)

    def prune(self, servers: Collection[str], age: Callable[[float], float]) -> None:
        """Keeps the nearest history of what servers hold, and then whatever else is recent."""
        self.holdings = {name: each for name, each in self.holdings.items() if name in servers}
        distance: dict[str, int] = {}
        for holding in self.holdings.values():
            path = self.ancestry.points(holding.position) if holding.position else ()
            for steps, name in enumerate(path):
                distance[name] = min(steps, distance.get(name, steps))
        held = sorted(distance.keys() & self.by_id.keys(), key=lambda name: (distance[name], name))
        others = [each for each in self.by_id.values() if each.id not in distance]
        recent = [each.id for each in others if age(each.last_seen or each.first_seen) < KEPT_FOR]
        kept = {*[*held, *reversed(recent)][: 2 * len(servers) + SPARE_TIMELINES]}
        self.by_id = {name: each for name, each in self.by_id.items() if name in kept}


def _as_saved(parent: Timeline, fork: Fork, restarted: Sample) -> Timeline:
    """A snapshot with more keys than the last poll saw holds writes that were made after it."""
    saved_to, loaded = fork.at.offset, restarted.info.rdb_last_load_keys_loaded
    if saved_to is None or saved_to <= parent.end or not difference(loaded, parent.keys.total):
        return parent
    return replace(parent, end=saved_to, written_to=parent.end + 1, is_write_assumed=False)


def _is_demoted_from(name: str, earlier: Holding, sample: Sample) -> bool:
    """A master that is made a replica keeps its id and its data until it has synced."""
    led_it = earlier.position == Position(name) and earlier.sample.stream == name
    return led_it and not sample.link_up and not has_restarted(earlier.sample, sample)


def _has_stalled(contact: Contact, sample: Sample) -> bool:
    timed_out = contact.failure is not None and contact.failure.kind is FailureKind.TIMEOUT
    # The poll may have met only the end of the stall.
    return timed_out or sample.latency > LONG_SILENCE


def _has_flushed(earlier: Holding, sample: Sample) -> bool:
    """A full sync that fails while it loads leaves the old id and offset, and no keys."""
    if sample.link_up or sample.keys != 0:
        return False
    return earlier.is_empty or has_collapsed(counted(Keys(), earlier.sample, None), sample)


def _named_by_replica(name: str, sample: Sample) -> Timeline:
    """Its `second_repl_offset` is where it changed over itself, so the fork is there or later."""
    parent, second = sample.parent_replid, sample.info.second_repl_offset
    if parent is None or second is None or second < 1:
        return Timeline(name, sample.time)
    fork = Fork(Position(parent), "unseen", proven=False)
    return Timeline(name, sample.time, fork=fork, start=second - 1)
