"""Finds the writes that no surviving master holds, and remembers each loss."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from redismon.facts.ancestry import Ancestry
from redismon.facts.losses import Loss, Story
from redismon.facts.timeline import Fork, Missing, Position, Timeline
from redismon.facts.unknown import above, below, difference
from redismon.tracking.leaders import QUICK_RESTART, Leader
from redismon.tracking.round import Round
from redismon.tracking.unrelated_timelines import losses_to_unrelated_timelines

SAME_ROUND = 0.5
SPARE_LOSSES = 256  # besides one for each timeline


class Losses(Struct):
    found: tuple[Loss, ...] = ()  # oldest first

    def rename(self, old: str, new: str) -> None:
        """The successor stays, since it labels an alert that may have paged."""
        self.found = tuple(
            replace(each, old_master=new) if each.old_master == old else each for each in self.found
        )

    def update(self, present: Round) -> None:
        timelines = present.timelines.by_id
        confirmed = [
            grown
            for loss in self.found
            if loss.confirmed and loss.timeline in timelines and (grown := _revised(loss, present))
        ]
        suspected = {loss.timeline: loss.time for loss in self.found if not loss.confirmed}
        latest = {loss.timeline: loss for loss in confirmed}
        new = []
        for loss in (
            *_unheld(present, latest),
            *losses_to_unrelated_timelines(present, latest, suspected),
        ):
            found_at = suspected.get(loss.timeline, loss.time)
            loss = replace(loss, time=found_at, found_at=found_at)
            new.append(replace(loss, confirmed=_has_heard_from_all(loss, present)))
        self.found = (*confirmed, *new)[-SPARE_LOSSES - len(timelines) :]


def _unheld(present: Round, latest: dict[str, Loss]) -> Iterator[Loss]:
    ancestry, surviving = present.ancestry, present.leaders.surviving
    led = {leader.timeline for group in surviving.values() for leader in group}
    for timeline in ancestry.timelines.values():
        if timeline.id in led:
            continue
        earlier = latest.get(timeline.id)
        if earlier is not None and (earlier.kept is None or earlier.keys is not None):
            continue  # nothing of it is left to lose
        upto = earlier.kept if earlier else None
        leaders = _kin_of(timeline, present)
        lacks = [(_lacks(each, timeline, upto, ancestry), each) for each in reversed(leaders)]
        missing, successor = min(lacks, key=lambda each: each[0].writes, default=(None, None))
        if missing and missing.writes and successor and successor.endpoint:
            kept, fork = _kept_by(successor, timeline, ancestry)
            if earlier is None or kept != earlier.kept:
                yield Loss(
                    timeline.id,
                    successor.address,
                    timeline.master or successor.address,
                    _story(timeline, successor, fork, missing, present),
                    present.now,
                    missing.writes,
                    missing.bytes,
                    kept,
                    upto,
                    timeline.keys.total if fork and fork.kept_nothing else None,
                    _maybe_unanswered(timeline, kept),
                )


def _kin_of(timeline: Timeline, present: Round) -> list[Leader]:
    ancestry = present.ancestry
    leaders = present.leaders.surviving.get(ancestry.family(timeline.id), ())
    return [each for each in leaders if ancestry.are_kin(timeline.id, each.timeline)]


def _kept_by(
    leader: Leader, timeline: Timeline, ancestry: Ancestry
) -> tuple[Position | None, Fork | None]:
    """How far the master's history follows the timeline, and the fork at which it leaves it."""
    if leader.timeline == timeline.id:
        return leader.position, None
    later_fork_at = None  # a promotion goes on counting bytes, so no earlier fork is past this
    for child, fork in ancestry.path(leader.position):
        if fork is not None and fork.at.timeline == timeline.id:
            if fork.at.is_whole and not fork.proven:
                # Wherever it left, it has no write that was made after it was first seen.
                most = timeline.writes_by(ancestry.timelines[child.timeline].first_seen)
                if below(most, timeline.writes):
                    return replace(fork.at, writes=most), fork
                if fork.cause == "unseen" and below(later_fork_at, timeline.end):
                    return replace(fork.at, offset=later_fork_at), fork
            return fork.at, fork
        is_a_promotion = fork is not None and fork.cause in ("promotion", "unseen")
        if fork is None or not is_a_promotion or fork.kept_nothing:
            later_fork_at = None
        elif fork.at.offset is not None:
            later_fork_at = fork.at.offset
    return None, None


def _lacks(
    leader: Leader, timeline: Timeline, upto: Position | None, ancestry: Ancestry
) -> Missing:
    kept, fork = _kept_by(leader, timeline, ancestry)
    if fork is not None and fork.kept_nothing:
        # The keys stand for the earlier timelines too.
        keys = difference(timeline.keys.total, fork.stray_keys)
        return Missing(timeline.end, keys) if keys else Missing()
    return timeline.between(kept, upto or Position(timeline.id))


def _story(
    timeline: Timeline, successor: Leader, fork: Fork | None, missing: Missing, present: Round
) -> Story:
    branch = present.ancestry.branch(successor.timeline, timeline.id)
    first = fork or (branch[0].fork if branch and branch[0].master == timeline.master else None)
    if first is not None and first.cause == "restart":
        return "empty_restart" if first.kept_nothing else "older_snapshot"
    old = present.endpoints.get(timeline.master or "")
    started_at = old.sample.started_at if old and old.sample else None
    has_restarted = timeline.led_at is not None and above(started_at, timeline.led_at - 1)
    if fork is not None and fork.kept_nothing and has_restarted:
        return "empty_restart"
    # The old master may have gone on taking writes, beside a successor that was level.
    left_at = branch[0].first_seen if branch else present.now
    taken_since = difference(timeline.writes, timeline.writes_by(left_at))
    if fork is not None and not above(taken_since, missing.writes / 2):
        return "was_behind"
    if fork is None and has_restarted and timeline.master == successor.address:
        return "older_snapshot"
    return "demoted" if old and old.role == "replica" else "left_behind"


def _maybe_unanswered(timeline: Timeline, kept: Position | None) -> bool:
    surely_kept = timeline.fewest_writes(kept) if kept else None
    return above(timeline.queued_to, surely_kept or 0)


def _revised(loss: Loss, present: Round) -> Loss | None:
    """A loss stands while any master lacks the writes, so one that comes back pages only once."""
    ancestry = present.ancestry
    timeline = ancestry.timelines[loss.timeline]
    leaders = _kin_of(timeline, present)
    lacking = [bool(_lacks(each, timeline, loss.upto, ancestry).writes) for each in leaders]
    if leaders and not any(lacking):
        return None
    if loss.keys is not None or loss.story == "other_data" or not all(lacking):
        return loss
    missing = timeline.between(loss.kept, loss.upto or Position(loss.timeline))
    if missing.writes <= loss.writes:
        return loss
    return replace(
        loss,
        time=present.now,
        writes=missing.writes,
        bytes=max(missing.bytes, loss.bytes),
        maybe_unanswered=_maybe_unanswered(timeline, loss.kept),
    )


def _has_heard_from_all(loss: Loss, present: Round) -> bool:
    """A replica that has not answered since may have taken over with the writes."""
    for endpoint, holding in present.holdings():
        position, contact = holding.position, endpoint.contact
        if position is None or loss.timeline not in present.ancestry.points(position):
            continue
        if position.is_whole and present.is_handing_over(endpoint):
            return False
        silent_for = present.now - (contact.failing_since or present.now)
        # A refusal comes at once, so a poll that waits shows that it is back.
        is_gone = (
            not contact.waiting_since if contact.stopped_since else silent_for >= QUICK_RESTART
        )
        if not (is_gone or (endpoint.sample and endpoint.sample.time >= loss.time - SAME_ROUND)):
            return False
    return True
