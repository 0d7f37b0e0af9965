"""A data set is also lost when its nodes go over to a master that no fork relates to it."""

from collections.abc import Container, Iterator, Mapping

from redismon.facts.losses import Loss, Story
from redismon.facts.sample import Sample
from redismon.facts.timeline import Position, Timeline
from redismon.facts.unknown import above, at_least, difference, known
from redismon.tracking.counters import has_restarted
from redismon.tracking.endpoint import Endpoint
from redismon.tracking.forks import Holding
from redismon.tracking.keys import (
    has_collapsed,
    lost_to_unrelated_timeline,
    most_loaded,
    started_empty,
)
from redismon.tracking.round import Round

CLOCKS_DIFFER = 2.0  # uptimes are whole seconds


def losses_to_unrelated_timelines(
    present: Round, reported: Mapping[str, Loss], suspected: Container[str]
) -> Iterator[Loss]:
    ancestry = present.ancestry
    # Relatives share their past, so a second loss of one data set would count it twice.
    found = {ancestry.family(name) for name, loss in reported.items() if loss.story == "other_data"}
    for endpoint, holding in list(present.holdings()):
        is_unlinked = holding.sample.role == "replica" and not holding.sample.link_up
        old = holding.left or (holding if is_unlinked and holding.is_certain else None)
        timeline = ancestry.timelines.get(old.position.timeline) if old and old.position else None
        if old is None or timeline is None or endpoint.server is None:
            continue
        master = present.master_of(endpoint)
        new = present.holding(master) if master and master.current else None
        if master is None or new is None or new.position is None or new.is_loading:
            continue
        if holding.left and new.sample.time < old.sample.time:
            continue  # the master has not answered since
        family = ancestry.family(timeline.id)
        is_kin = family == ancestry.family(new.position.timeline)
        is_led = bool(present.leaders.surviving.get(family))
        loss = None
        if not (is_kin or is_led or timeline.id in reported):
            loss = _loss(timeline, old, holding, master, new.position, present)
        if family in found and timeline.id not in suspected:
            loss = None
        if loss and family not in found:
            found.add(family)
            yield loss
        # A master that is about to be counted as gone leaves the question open.
        is_open = not is_kin and is_led and not above(timeline.led_at, old.sample.time + 1)
        if holding.left and not (loss or is_open or timeline.id in suspected):
            present.timelines.close_move(endpoint.server.id)


def _loss(
    timeline: Timeline,
    old: Holding,
    holding: Holding,
    master: Endpoint,
    position: Position,
    present: Round,
) -> Loss | None:
    source, keys = master.sample, timeline.keys
    if source is None or keys.total is None:
        return None
    old_master = timeline.master or master.address
    story: Story = "other_data"
    if has_collapsed(keys, source) and _has_restarted(old, holding):
        story, lost = "empty_restart", lost_to_unrelated_timeline(keys, source)
    elif old.position and old.position.is_whole:
        # A cluster's master that has migrated its last slot follows the node that took it.
        has_handed_over = source.info.cluster_enabled or not keys.total
        written = 0 if has_handed_over else _written_since(timeline, position, present)
        lost = max(lost_to_unrelated_timeline(keys, source), written)
    elif _is_newer(source, timeline, old.sample):
        is_empty = (
            source.keys is not None and source.keys < keys.total and started_empty(keys, source)
        )
        story, old_master, lost = (
            "empty_restart",
            master.address,
            (keys.total - most_loaded(source)) * is_empty,
        )
    else:
        # Unless that master has taken the old one's place, a spare replica was given to it.
        in_its_place = timeline.master is not None or holding.sample.master == old.fed_by
        collapsed = in_its_place and has_collapsed(keys, source)
        lost = lost_to_unrelated_timeline(keys, source) if collapsed else 0
    if not lost:
        return None
    whole = keys.total if story == "empty_restart" else None
    size = timeline.end
    return Loss(timeline.id, master.address, old_master, story, present.now, lost, size, keys=whole)


def _has_restarted(old: Holding, holding: Holding) -> bool:
    """Whether a master came back without its data, and was made a replica only then."""
    was_master = old.position is not None and old.position.is_whole
    return was_master and has_restarted(old.sample, holding.sample)


def _is_newer(source: Sample, timeline: Timeline, replica: Sample) -> bool:
    """Whether the process started after the timeline was last seen alive."""
    alive = known(timeline.led_at, replica.fed_at)
    return bool(alive) and at_least(source.started_at, max(alive) - CLOCKS_DIFFER)


def _written_since(timeline: Timeline, stranger: Position, present: Round) -> int:
    """Whatever its past, a master cannot hold writes that were made after it was first seen."""
    timelines = present.ancestry.timelines
    history = [timelines[name] for name in present.ancestry.points(stranger) if name in timelines]
    if not history:
        return 0
    since, written = min(each.first_seen for each in history), 0
    for point, is_proven in present.ancestry.held_points(Position(timeline.id)):
        if is_proven and (own := timelines.get(point.timeline)):
            written += sum(known(difference(own.fewest_writes(point), own.writes_by(since))))
    return written
