"""Finds each failover, and follows it until its outage and its loss are known."""

from collections import defaultdict

from msgspec import Struct
from msgspec.structs import replace

from redismon.facts.events import ONE_POLL
from redismon.facts.failovers import Failover, Promoter, WriteOutage
from redismon.facts.losses import Loss
from redismon.facts.sample import Sample
from redismon.facts.unknown import at_least, difference
from redismon.report.units import on_calendar
from redismon.tracking.endpoint import Endpoint
from redismon.tracking.leaders import FAILOVER_OVERLAP
from redismon.tracking.losses import Losses
from redismon.tracking.outages import LONG_SILENCE, Between, WriteStop, silent_since, with_silence
from redismon.tracking.round import Round
from redismon.tracking.server import Server

KEPT_FOR = 86400.0  # a split brain can end in a loss hours later
SENTINEL_TELLS_WITHIN = 20.0
BRIEF = 0.1
LONGEST_UNREAD = 6.0
MOST_KEPT = 500
FOLLOWED_FOR = 2 * FAILOVER_OVERLAP  # and for as long as the new master takes no writes


class Promotion(Struct):
    """A replica became a master. It is a failover if it takes the old master's place."""

    id: str
    seen: Between
    old_master: str
    new_master: str
    timeline: str | None = None  # the old master's
    was_cut_off: bool = False  # its link to the old master was down
    cut_off_at: float | None = None  # by its own count, which is in whole seconds
    has_moved: bool = False  # an endpoint that led to the old master leads to the new one
    was_unread: bool = False  # the new master, for too long to date its promotion
    is_failover: bool = False
    by: Promoter = "unknown"
    stopped: Between | None = None  # when the old master stopped taking writes
    resumed: Between | None = None  # when either master took them again
    outage: WriteOutage | None = None
    lost_writes: int = 0
    lost_bytes: int = 0
    to_wall: float | None = None  # it stays, so that the reported time does not move


class Failovers(Struct):
    promotions: list[Promotion] = []  # oldest first

    def note(self, endpoint: Endpoint, before: Sample, sample: Sample, old_master: str) -> None:
        """`before` is the same sample, if the new master had not been polled as a replica."""
        promotion = self._add(endpoint, sample, old_master, before.time)
        promotion.timeline = promotion.timeline or before.stream
        has_missed_polls = endpoint.contact.failure is not None or sample.latency > LONG_SILENCE
        promotion.was_unread = has_missed_polls and sample.time - before.time > LONGEST_UNREAD
        if before.role == "replica" and not before.link_up:
            promotion.was_cut_off = True
            promotion.cut_off_at = difference(before.time, before.link_down_seconds)

    def note_move(self, endpoint: Endpoint, old: Server, sample: Sample, old_master: str) -> None:
        """The endpoint leads to a new master that was never polled. Its own polls time that."""
        contact, answered_at = endpoint.contact, old.sample.time
        last_tried_at = max(contact.tried_at or answered_at, answered_at)
        promotion = self._add(endpoint, sample, old_master, last_tried_at)
        outage = with_silence(old.outage, answered_at, contact.failing_since)
        promotion.stopped = outage.began if outage and outage.ended is None else promotion.seen
        promotion.has_moved = True

    def _add(self, endpoint: Endpoint, sample: Sample, old_master: str, after: float) -> Promotion:
        name = f"{sample.stream or endpoint.address}-{sample.info.second_repl_offset}"
        new = Promotion(
            name, (after, sample.time), old_master, endpoint.address, sample.parent_replid
        )
        if all(each.id != name for each in self.promotions):
            self.promotions = [*self.promotions[1 - MOST_KEPT :], new]
        return new

    def rename(self, old: str, new: str) -> None:
        for each in self.promotions:
            each.old_master = new if each.old_master == old else each.old_master
            each.new_master = new if each.new_master == old else each.new_master

    def update(self, present: Round, losses: Losses) -> set[str]:
        """Returns the masters that are found to be replaced in this round."""
        replaced, kept = set(), []
        for each in self.promotions:
            age = present.watched_since(each.seen[1])
            if age < FOLLOWED_FOR or (each.is_failover and each.resumed is None):
                if not each.is_failover and _has_taken_over(each, present):
                    each.is_failover = True
                    replaced.add(each.old_master)
                self._follow(each, present)
            if age < (KEPT_FOR if each.is_failover else FAILOVER_OVERLAP):
                kept.append(each)
        self.promotions = kept
        if kept and losses.found:
            self._count(losses)
        return replaced

    def _count(self, losses: Losses) -> None:
        """A loss is that of the latest failover before it that replaced the same master."""
        caused: dict[int, list[Loss]] = defaultdict(list)
        for loss in (each for each in losses.found if each.confirmed):
            causes = (at for at, each in enumerate(self.promotions) if _may_have_lost(each, loss))
            if (latest := max(causes, default=None)) is not None:
                caused[latest].append(loss)
        for at, own in caused.items():
            self.promotions[at].lost_writes = sum(loss.writes for loss in own)
            self.promotions[at].lost_bytes = sum(loss.bytes for loss in own)

    def _follow(self, promotion: Promotion, present: Round) -> None:
        old, new = map(present.endpoints.get, (promotion.old_master, promotion.new_master))
        if new is not None and promotion.by in ("unknown", "REPLICAOF"):
            promotion.by = _promoter(promotion, old, new, present)
        if promotion.resumed is None:
            _time(promotion, _outage_of(old, present.now), _outage_of(new, present.now))
            successor = self._successor_of(promotion)
            is_still_out = promotion.is_failover and promotion.resumed is None
            if is_still_out and (successor or new is None):
                # It never took a write. The rest of the outage is that of the next failover.
                promotion.resumed = successor.seen if successor else (present.now, present.now)
                if successor:
                    successor.stopped = successor.seen
            promotion.outage = _measured(promotion, present)

    def _successor_of(self, promotion: Promotion) -> Promotion | None:
        later = (each for each in self.promotions if each.seen[1] > promotion.seen[1])
        return next((each for each in later if each.old_master == promotion.new_master), None)

    def reported(self, to_wall: float) -> tuple[Failover, ...]:
        return tuple(_reported(each, to_wall) for each in self.promotions if each.is_failover)


def _has_taken_over(promotion: Promotion, present: Round) -> bool:
    """A replica that was only detached leaves its master in service."""
    old, new = map(present.endpoints.get, (promotion.old_master, promotion.new_master))
    in_charge = present.listings.in_charge
    if new is None or new.role != "master":
        return False
    has_its_name = promotion.has_moved or (old is not None and old.left_by in new.addresses)
    if new.address in in_charge or has_its_name:
        return True
    if old is None or old.sample is None:
        return promotion.was_cut_off
    if old.role == "replica":
        return present.master_of(old) is new
    has_its_replicas = (
        new.address in present.wiring.below and old.address not in present.wiring.below
    )
    is_managed = old.address in in_charge
    has_left = new.address in present.listings.left_cluster
    return (old.is_down or (has_its_replicas and not is_managed)) and not has_left


def _promoter(
    promotion: Promotion, old: Endpoint | None, new: Endpoint, present: Round
) -> Promoter:
    def has_run(endpoint: Endpoint | None, command: str, since: float) -> bool:
        history = endpoint.server.history if endpoint and endpoint.server else None
        # A command from before the first poll is dated at that poll.
        ran_at = history.last_run.get(command) if history else None
        return history is not None and ran_at != history.began and at_least(ran_at, since)

    seen_at = promotion.seen[1]
    if new.sample is not None and new.sample.info.cluster_enabled:
        if has_run(new, "cluster|failover", seen_at - FAILOVER_OVERLAP):
            return "CLUSTER FAILOVER"
        # Before 7.0 that command has no counter, and only a master that is down rules it out.
        has_failed = old is None or old.sample is None or old.sample.time < promotion.seen[0]
        return "cluster" if has_failed or new.sample.major >= 7 else "unknown"
    if has_run(old, "failover", seen_at - FAILOVER_OVERLAP):
        return "FAILOVER"
    if new.address in present.listings.in_charge:
        return "sentinel"
    was_told = has_run(new, "replicaof", seen_at) or has_run(new, "slaveof", seen_at)
    # Sentinel sends that command too, some time before it names the new master.
    has_sentinels = promotion.old_master in present.listings.sentinel_says
    may_be_sentinel = has_sentinels and present.now - seen_at < SENTINEL_TELLS_WITHIN
    return "REPLICAOF" if was_told and not may_be_sentinel else promotion.by


def _outage_of(endpoint: Endpoint | None, now: float) -> WriteStop | None:
    if endpoint is None or endpoint.server is None:
        return None
    server = endpoint.server
    return with_silence(server.outage, server.sample.time, silent_since(endpoint.contact, now))


def _time(promotion: Promotion, old: WriteStop | None, new: WriteStop | None) -> None:
    """Finds when the old master stopped taking writes, and when either took them again."""
    earliest, latest = promotion.seen
    is_of_this_failover = old is not None and (old.ended is None or old.ended[1] > earliest)
    if old is not None and is_of_this_failover and promotion.stopped is None:
        promotion.stopped = _narrowed(old.began, promotion.cut_off_at)
    ends = [old.ended] if old is not None and is_of_this_failover and old.ended else []
    if new is None or new.began[0] >= latest:
        ends.append(promotion.seen)  # it took writes from the first poll on
    elif new.ended is not None:
        ends.append(new.ended)
    if promotion.is_failover:
        promotion.resumed = min(ends, default=None)


def _narrowed(stopped: Between, cut_off_at: float | None) -> Between:
    """A link that broke between the same two polls dates the master's end more closely."""
    if cut_off_at is None:
        return stopped
    earliest, latest = max(stopped[0], cut_off_at - 1), min(stopped[1], cut_off_at + 1)
    return (earliest, latest) if earliest < latest else stopped


def _measured(promotion: Promotion, present: Round) -> WriteOutage | None:
    old, now = present.endpoints.get(promotion.old_master), present.now
    stopped, resumed = promotion.stopped, promotion.resumed or (now, now)
    if stopped is None:
        if old is None or old.sample is None:
            return None
        stopped = old.sample.time, max(resumed[1], old.sample.time)  # it was still taking them
    least, most = max(resumed[0] - stopped[1], 0.0), max(resumed[1] - stopped[0], 0.0)
    if stopped[1] <= resumed[0] + ONE_POLL < resumed[1]:
        least = max(least, BRIEF)  # one round found no master
    is_over = promotion.resumed is not None or promotion.stopped is None
    was_away = any(present.unwatched.touches(*each) for each in (stopped, resumed))
    was_away |= promotion.was_unread and resumed == promotion.seen
    began_at = min(sum(stopped) / 2, resumed[1])
    return WriteOutage(began_at, round(least, 1), round(most, 1), is_over, not was_away)


def _may_have_lost(promotion: Promotion, loss: Loss) -> bool:
    """An old master that restarts can take writes on a new timeline, until it is demoted."""
    after = loss.found_at - promotion.seen[0]
    if after < 0 or loss.old_master != promotion.old_master:
        return False
    is_its_own = loss.timeline == promotion.timeline
    if loss.successor == promotion.new_master:
        return is_its_own or after < FOLLOWED_FOR
    if loss.upto is not None or loss.successor == promotion.old_master:
        return False  # a later change of master lost them
    # By the time that the old master returns, yet another one may be in charge.
    return is_its_own and promotion.is_failover


def _reported(promotion: Promotion, to_wall: float) -> Failover:
    if promotion.to_wall is None:
        promotion.to_wall = to_wall
    outage, to_wall = promotion.outage, promotion.to_wall
    return Failover(
        promotion.id,
        on_calendar(promotion.seen[1] + to_wall),
        promotion.old_master,
        promotion.new_master,
        promotion.by,
        outage and replace(outage, began_at=on_calendar(outage.began_at + to_wall)),
        promotion.lost_writes,
        promotion.lost_bytes,
    )
