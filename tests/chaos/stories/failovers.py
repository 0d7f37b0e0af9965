"""Checks the failovers of a post-mortem or the review: who took over, and the write outage."""

from collections import defaultdict

from tests.chaos.stories.claims import LATE, is_in_time, unix_time

OUTAGE_WITHIN = 3.0
CLIENT_FOLLOWS_WITHIN = 2.0


def promotion_of(failover, chronicle):
    node, told_at = failover["new_master"], unix_time(failover["at"])
    promotions, blind = chronicle.of("promoted", node=node), chronicle.blind(node)
    in_time = (each for each in promotions if is_in_time(told_at, each.start, blind))
    return min(in_time, key=lambda each: abs(each.start - told_at), default=None)


def invented(story, chronicle):
    for failover in story["failovers"]:
        old, new = failover["old_master"], failover["new_master"]
        by = failover.get("promoted_by", "unknown")
        promotion = promotion_of(failover, chronicle)
        if promotion is None or old == new or not _was_master_before(old, promotion, chronicle):
            yield f"a failover from {old} to {new} at {failover['at']}"
        elif by not in ("unknown", promotion.by):
            yield f"{new} was promoted by {promotion.by}, and not by {by}"


def _was_master_before(node, promotion, chronicle):
    """A planned failover demotes the old master a moment before it promotes the new one."""
    reigns = chronicle.of("master", node=node) if node in chronicle.data_set else ()
    return any(each.overlap(promotion.start - 1, promotion.start) for each in reigns)


def writers_outage(promotion, chronicle):
    """The time without a write around it, if there was one."""
    around = promotion.start, promotion.start + CLIENT_FOLLOWS_WITHIN
    gaps = (each for each in chronicle.of("no_writes") if each.overlap(*around))
    return max(gaps, key=lambda each: each.seconds, default=None)


def bounds_of(gap, chronicle):
    """While the writer pauses, it cannot tell whether a master would take a write."""
    if gap is None:
        return 0.0, 0.0
    paused = sum(each.overlap(gap.start, gap.end) for each in chronicle.of("paused", "stalled"))
    return max(gap.seconds - paused, 0.0), gap.seconds


def outages(story, chronicle):
    """For each of the writer's outages: its bounds, and the failovers that share it."""
    shared = defaultdict(list)
    for failover in story["failovers"]:
        if promotion := promotion_of(failover, chronicle):
            shared[writers_outage(promotion, chronicle) or promotion].append(failover)
    for gap, failovers in shared.items():
        yield gap, bounds_of(gap, chronicle), failovers


def wrong_outages(story, chronicle):
    for gap, (least, most), failovers in outages(story, chronicle):
        figures = [each["write_outage_seconds"] for each in failovers]
        if None not in figures:
            told = sum(figures), sum(figures)
        elif _was_away(gap, chronicle):
            bounds = [each.get("write_outage_bounds") or (0, most) for each in failovers]
            told = tuple(map(sum, zip(*bounds, strict=True)))
        else:
            yield f"no figure for the writer's outage of {most:.1f} s"
            continue
        if told[0] > most + OUTAGE_WITHIN or told[1] < least - OUTAGE_WITHIN:
            figure = " to ".join(f"{each:.1f}" for each in dict.fromkeys(told))
            yield f"an outage of {figure} s, where the writer's was {most:.1f} s"


def _was_away(gap, chronicle):
    away = chronicle.of("stopped", "hidden")
    return any(each.overlap(gap.start - LATE, gap.end + LATE) for each in away)


def untold_outages(story, due, chronicle):
    told = [promotion_of(each, chronicle) for each in story["failovers"]]
    for promotion in due:
        if promotion.kind == "promoted" and promotion not in told:
            gap = writers_outage(promotion, chronicle)
            least, _ = bounds_of(gap, chronicle)
            if least > OUTAGE_WITHIN and _is_part_of(story, gap, chronicle):
                yield f"no failover for the outage of {least:.1f} s before {promotion}"


def _is_part_of(story, gap, chronicle):
    """A loss needs only the failover that caused it: the one that its writes ran up to."""
    if story.get("rule") != "writes_lost":
        return True
    found_at = unix_time(story["started_at"])
    losses = [each for each in chronicle.of("lost") if each.start < found_at]
    if not losses or losses[-1].overlap(gap.start - 1, gap.start + 1) <= 0:
        return False
    # A stale client's writes go on, through failovers that have nothing to do with them.
    return not any(losses[-1].start < each.start < gap.start for each in chronicle.of("promoted"))
