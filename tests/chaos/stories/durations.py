"""Checks a post-mortem's times: when each fault began and ended, and what was not watched."""

from bisect import bisect_right

from tests.chaos.monitor import OF_PAST_EVENTS
from tests.chaos.stories.claims import EARLY, LATE, is_in_time, latest_sight, unix_time

SHORTEST_GAP = 5.0  # a shorter stop may fall between two polls, or take the place of one
POINT_COVERS = 5.0
LAST_POLL_STANDS = 6.0 + POINT_COVERS  # it counts as current until the next ones are overdue
# Their verdicts need the answers of other nodes than the one that they name.
OF_A_GROUP = ("failover_blocked", "sentinel_quorum", "cluster_degraded")
FIGURES = ("lag_seconds", "lag_bytes", "buffer_bytes")


def span(told, chronicle):
    """Of an incident or a finding. One that is open goes on to the end of the episode."""
    end = unix_time(told["ended_at"]) if told["ended_at"] else chronicle.ended_at
    return unix_time(told["started_at"]), end


def _fault_span(story, chronicle):
    times = {"started_at": story["fault_started_at"], "ended_at": story["fault_ended_at"]}
    return span(times, chronicle)


def wrong_durations(story, chronicle):
    for finding in story["findings"]:
        if finding["ended_at"] and finding["rule"] not in OF_PAST_EVENTS:
            yield from _of_a_finding(finding, chronicle)
    if story["ended_at"]:
        # The findings' times are held against the truth above.
        spans = [span(each, chronicle) for each in story["findings"]]
        lasted = max(end for _, end in spans) - min(start for start, _ in spans)
        told = story["seconds"] + story["unwatched_seconds"]
        if abs(told - lasted) > EARLY:
            yield f"it lasted {told:.1f} s, but its findings {lasted:.1f} s"


def _of_a_finding(finding, chronicle):
    rule, (start, end) = finding["rule"], span(finding, chronicle)
    nodes = [each for each in (finding["node"], finding["replica"]) if each]
    blind = chronicle.blind(*(chronicle.nodes if rule in OF_A_GROUP else nodes))
    [trouble] = chronicle.of("trouble")
    if rule == "node_down":
        faults = [each for each in chronicle.silences(*nodes) if each.overlap(start - LATE, end)]
        starts, ends = [each.start for each in faults[:1]], [each.end for each in faults[-1:]]
        if not any(is_in_time(start, each, chronicle.blind()) for each in starts):
            yield f"node_down of {nodes[0]} began {start - trouble.start:.0f} s in, with no cause"
    else:
        # Whatever ends another finding is an act of the harness, or a line in a log.
        changes = (
            each for each in chronicle.happenings if each.kind not in ("stalled", "master", "lost")
        )
        own = (each for each in changes if not finding["replica"] or _touches(each, nodes))
        ends = [time for each in own for time in (each.start, each.end)]
    if start < trouble.start - EARLY:
        yield f"{rule} began {trouble.start - start:.0f} s before the first fault"
    is_late = end > latest_sight(trouble.end, blind)
    if is_late or not any(is_in_time(end, each, blind) for each in ends):
        yield f"{rule} of {' -> '.join(nodes)} ended {end - trouble.start:.0f} s in, with no cause"
    down_for = finding["evidence"].get("down_seconds")
    if rule in ("node_down", "link_down") and not _is_final(down_for, start, end, chronicle):
        yield f"{rule} says down for {down_for:.0f} s, and lasted {end - start:.0f} s"


def _touches(happening, nodes):
    return happening.node in nodes or happening.replica in nodes


def _is_final(seconds, start, end, chronicle):
    """A figure from the last poll that showed the fault."""
    watched = chronicle.seconds_watched(start, end)
    return watched - 2 * LATE <= seconds <= end - start + LATE


def impossible_lags(story, chronicle):
    [trouble] = chronicle.of("trouble")
    for link in story["links"]:
        # A point has the worst value up to the next one.
        ends = [*link["times"][1:], chronicle.ended_at]
        for time, lag in zip(ends, link["lag_seconds"], strict=False):
            if lag is not None and lag > max(time - trouble.start, 0) + LATE:
                yield f"a lag of {lag:.0f} s, {time - trouble.start:.0f} s after the first fault"
                break


def wrong_gaps(story, chronicle):
    start, end = _fault_span(story, chronicle)
    told = [(*span(each, chronicle), each["reason"]) for each in story["gaps"]]
    for stop in chronicle.of("stopped"):
        is_marked = any(a - EARLY <= stop.start and stop.end <= b + EARLY for a, b, _ in told)
        if stop.overlap(start, end) > SHORTEST_GAP and not is_marked:
            yield f"no gap, although the monitor was {stop}"
    for first, last, reason in told:
        nodes = chronicle.nodes if reason == "unreadable" else ()
        blind = [each for each in chronicle.blind(*nodes) if each.overlap(first - 1, last + 1)]
        is_true = blind and first >= min(blind).start - LATE
        if not is_true or last > latest_sight(min(blind).start, blind):
            yield f"a gap of {last - first:.0f} s ({reason}) in which the monitor was watching"


def lines_through_gaps(story, chronicle):
    """A point of a chart holds until the next one."""
    for link in story["links"]:
        cut_off = chronicle.of("hidden", node=link["upstream"])
        for gap in (*chronicle.of("stopped"), *cut_off):
            seen_by = gap.start + (SHORTEST_GAP if gap.kind == "stopped" else LAST_POLL_STANDS)
            place = bisect_right(link["times"], seen_by) - 1
            # A point is dated at the start of the seconds that it covers.
            until = max(gap.end - POINT_COVERS, gap.start)
            inside = range(max(place, 0), bisect_right(link["times"], until))
            is_spanned = seen_by < gap.end - 1 and seen_by < max(link["times"], default=0)
            if is_spanned and any(link[name][at] is not None for name in FIGURES for at in inside):
                yield f"the chart of {link['replica']} has a line through the time {gap}"
