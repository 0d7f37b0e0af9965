"""Compares each post-mortem, as the daemon's API gives it, with the chronicle."""

from tests.chaos.stories import durations, failovers
from tests.chaos.stories.chronicle import DOWN
from tests.chaos.stories.claims import ADDRESS, LATE, Claim, grounds, invented, overlong_syncs

INVENTED_EVENT = "an event that did not happen then"
MISSING_EVENT = "a death or a promotion is missing"
WRONG_OUTAGE = "a write outage is not the writer's"
WRONG_LOSS = "a post-mortem's lost writes are above the truth"
WRONG_DURATION = "a duration does not fit the fault"
WRONG_GAP = "unwatched time is not marked as it was"
MISMATCHES = (INVENTED_EVENT, MISSING_EVENT, WRONG_OUTAGE, WRONG_LOSS, WRONG_DURATION, WRONG_GAP)

POLL_TIMEOUT = 12.0
# The other lines of a timeline, which are compared as durations, gaps and outages.
NO_EVENTS = ("finding_", "incident_", "gap_", "outage_")


def mismatches(post_mortems, events, chronicle, most_lost, review=None):
    """Each is one of the kinds above, and a sentence that says what was told and what is true."""
    found = list(_in_events([Claim.of(each) for each in events], chronicle))
    for story in post_mortems:
        claims = claims_in(story)
        found += _in_events(claims, chronicle)
        due = _due(story, chronicle)
        for kind, texts in (
            (INVENTED_EVENT, failovers.invented(story, chronicle)),
            (INVENTED_EVENT, _misdescribed_deaths(story, chronicle)),
            (MISSING_EVENT, _missing(due, claims, chronicle)),
            (WRONG_OUTAGE, failovers.wrong_outages(story, chronicle)),
            (WRONG_OUTAGE, failovers.untold_outages(story, due, chronicle)),
            (WRONG_LOSS, _overstated_losses(story, most_lost)),
            (WRONG_DURATION, durations.wrong_durations(story, chronicle)),
            (WRONG_DURATION, durations.impossible_lags(story, chronicle)),
            (WRONG_GAP, durations.wrong_gaps(story, chronicle)),
            (WRONG_GAP, durations.lines_through_gaps(story, chronicle)),
        ):
            found += [(kind, f"{story['rule']}: {text}") for text in texts]
    if review:
        found += [(kind, f"review: {text}") for kind, text in _in_review(review, chronicle)]
    return list(dict.fromkeys(found))


def _in_review(review, chronicle):
    """Only the review has the failovers that were over before anything paged."""
    promotions = (each for each in chronicle.of("promoted") if each.node in chronicle.data_set)
    due = [each for each in promotions if _is_visible(each, chronicle.ended_at, chronicle)]
    yield from ((INVENTED_EVENT, text) for text in failovers.invented(review, chronicle))
    yield from ((WRONG_OUTAGE, text) for text in failovers.wrong_outages(review, chronicle))
    yield from ((WRONG_OUTAGE, text) for text in failovers.untold_outages(review, due, chronicle))


def claims_in(story):
    return [Claim.of(each) for each in story["timeline"] if not each["kind"].startswith(NO_EVENTS)]


def _in_events(claims, chronicle):
    yield from ((INVENTED_EVENT, str(claim)) for claim in invented(claims, chronicle))
    yield from ((WRONG_DURATION, text) for text in overlong_syncs(claims, chronicle))


def _due(story, chronicle):
    """The deaths and promotions of its nodes and of their master, that a poll must have met."""
    start, end = durations.span(story, chronicle)
    subjects = (each[key] for each in (story, *story["findings"]) for key in ("node", "replica"))
    named = {*subjects, *ADDRESS.findall(story["summary"])}
    is_of_the_data_set = not named.isdisjoint(chronicle.data_set)
    # A loss is often found only when the old master returns, long after it was replaced.
    since = chronicle.of("trouble")[0].start if story["rule"] == "writes_lost" else start - LATE

    def is_concerned(happening):
        is_master = happening.node in chronicle.masters_at(happening.start)
        is_its_own = happening.node in named and happening.start >= start - LATE
        return is_its_own or (is_master and is_of_the_data_set and happening.start >= since)

    return [
        each
        for each in chronicle.of(*DOWN, "promoted")
        if each.start < end - LATE and is_concerned(each) and _is_visible(each, end, chronicle)
    ]


def _is_visible(happening, until, chronicle):
    start, node = happening.start, happening.node
    if happening.kind == "promoted":
        end = min(chronicle.reign_from(happening).end, until)
        return chronicle.seconds_watched(start, end, node) > LATE
    # Only a poll's timeout shows a node that is silent.
    end = min(happening.end, until)
    is_hidden = any(each.overlap(start, end) for each in chronicle.of("hidden", node=node))
    is_silent = happening.kind == "frozen" or is_hidden
    return chronicle.seconds_watched(start, end) > LATE + POLL_TIMEOUT * is_silent


def _missing(due, claims, chronicle):
    def is_told(happening, kinds):
        told = (each for c in claims if c.kind in kinds for each in grounds(c, chronicle))
        # A node that the monitor could not reach anyway has stopped answering only once.
        return any(t.node == happening.node and t.start <= happening.start <= t.end for t in told)

    for each in due:
        if not is_told(each, ("went_down", "stopped_answering") if each.seconds else ("promoted",)):
            yield f"it lacks {each}"


def _misdescribed_deaths(story, chronicle):
    """The last polls of a fault may already show a part of the recovery."""
    for finding in story["findings"]:
        node, (start, end) = finding["node"], durations.span(finding, chronicle)
        if finding["rule"] != "node_down" or node not in chronicle.data_set:
            continue
        dead_for = sum(each.overlap(start, end) for each in chronicle.of(*DOWN, node=node))
        is_called_alive = "heard_by" in finding["evidence"] and dead_for > (end - start) / 2
        is_called_a_replica = finding["summary"].startswith(("Replica ", "At the time: Replica "))
        was_master = all(node in chronicle.masters_at(start + step) for step in (-LATE, 0))
        if is_called_alive or (is_called_a_replica and was_master):
            yield f'"{finding["summary"]}"'


def _overstated_losses(story, most_lost):
    counts = {
        "its losses": sum(each["evidence"]["lost_writes"] or 0 for each in story["losses"]),
        "its failovers": sum(each["lost_writes"] or 0 for each in story["failovers"]),
    }
    for where, count in counts.items():
        if count > most_lost:
            yield f"{where} have {count} lost writes, of at most {most_lost}"
