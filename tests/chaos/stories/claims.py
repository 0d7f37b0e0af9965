"""Checks each event that redismon tells against the chronicle."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from tests.chaos.stories.chronicle import SYNCED

# How far a time may be from the truth. What a counter shows is dated between two polls, 2 s
# apart. A link's two ends may take two polls to agree. The API gives whole seconds.
EARLY, LATE = 3.0, 5.0
RETRIES_SLOW_AFTER, SLOWEST_RETRY = 12.0, 6.0  # see docs/performance.md
ADDRESS = re.compile(r"\b127\.\d+\.\d+\.\d+:\d+")
_TOOK = re.compile(r"\(took ([\d.]+) (ms|s|min)\b")
_SECONDS_IN = {"ms": 0.001, "s": 1, "min": 60}
OF_LINKS = ("disconnected", "connected", "partial_sync", "full_sync_started", "full_sync_finished")


def unix_time(text):
    """The API cuts off the fraction, so this is the middle of that second."""
    return datetime.fromisoformat(text).timestamp() + 0.5


def clock(time):
    return f"{datetime.fromtimestamp(time, UTC):%T.%f}"[:-5]


@dataclass(frozen=True)
class Claim:
    """An event as a reader gets it: the nodes are those that its sentence names."""

    time: float
    kind: str
    summary: str

    @classmethod
    def of(cls, document):
        return cls(unix_time(document["time"]), document["kind"], document["summary"])

    @property
    def nodes(self):
        """The node, or the upstream and then the replica."""
        named = ADDRESS.findall(self.summary)
        return tuple(reversed(named[:2])) if self.kind in OF_LINKS else tuple(named[:1])

    def is_about(self, happening):
        return (happening.node, happening.replica)[: len(self.nodes)] == self.nodes

    def __str__(self):
        return f'"{self.summary}" at {clock(self.time)}'


def latest_sight(time, blind):
    """By when redismon must know of something. It can learn of nothing while it is blind."""
    latest = time + LATE
    for period in sorted(blind):
        is_retried_slowly = period.kind != "stopped" and period.seconds > RETRIES_SLOW_AFTER
        end = period.end + SLOWEST_RETRY * is_retried_slowly
        if period.start <= latest and end >= time:
            latest = max(latest, end + LATE)
    return latest


def is_in_time(told, truth, blind):
    return truth - EARLY <= told <= latest_sight(truth, blind)


def grounds(claim, chronicle):
    """The happenings that would make it true, oldest first."""
    blind = chronicle.blind(*claim.nodes)
    match claim.kind:
        case "went_down":
            found = chronicle.of("killed")
            blind = [each for each in blind if each.kind != "killed"]
        case "stopped_answering":
            found = chronicle.silences(*claim.nodes)
            blind = chronicle.blind()
        case "came_back":
            found = [replace(each, start=each.end) for each in chronicle.silences(*claim.nodes)]
        case "connected":
            found = chronicle.of(*SYNCED)
        case kind:
            found = chronicle.of(kind)
    return [h for h in found if claim.is_about(h) and is_in_time(claim.time, h.start, blind)]


def invented(claims, chronicle):
    """One happening bears out only one event of each kind."""
    holders = {}

    def is_borne_out(claim, tried):
        """An event that names no replica gives way, if another happening bears it out too."""
        for ground in ((claim.kind, each) for each in grounds(claim, chronicle)):
            if ground not in tried:
                tried.add(ground)
                if ground not in holders or is_borne_out(holders[ground], tried):
                    holders[ground] = claim
                    return True
        return False

    in_order = sorted(claims, key=lambda claim: claim.time)
    return [claim for claim in in_order if not is_borne_out(claim, set())]


def overlong_syncs(claims, chronicle):
    for claim in claims:
        took = _TOOK.search(claim.summary)
        if took and (ends := grounds(claim, chronicle)):
            starts = [each for each in chronicle.of("full_sync_started") if claim.is_about(each)]
            began = max((each.start for each in starts if each.start <= ends[0].start), default=0)
            if float(took[1]) * _SECONDS_IN[took[2]] > ends[-1].start - began + EARLY:
                yield f"{claim}, but it took {ends[-1].start - began:.1f} s"
