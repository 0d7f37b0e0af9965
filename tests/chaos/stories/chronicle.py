"""What really happened in an episode: from the harness's acts, the servers' logs and the writer.

Nothing here comes from redismon. Times are Unix times, and nodes are addresses.
"""

import itertools
import re
import time
from dataclasses import dataclass, replace
from datetime import datetime

from tests.chaos.network import MONITOR
from tests.chaos.writer import TICK

ONE_COMMAND = 0.02
NOTICEABLE_STALL = 0.5
SAME_MOMENT = 0.5  # a replica tries to connect once a second
# The letter after the process id is the role that the server has as it writes the line.
_LINE = re.compile(r"^(\d+):([MSX]) (\d+ \w+ \d+ [\d:.]+) . (.*)$", re.MULTILINE)
_OF_A_REPLICA = {
    "partial_sync": re.compile(r"Successful partial resynchronization"),
    "full_sync_finished": re.compile(r"REPLICA sync: Finished with success"),
    "disconnected": re.compile(r"Connection with (master|primary) lost"),
}
_OF_AN_UPSTREAM = {
    "partial_sync": re.compile(r"Partial resynchronization request from (\S+) accepted"),
    "disconnected": re.compile(r"Connection with replica (\S+) lost"),
}
_OF_A_LINK = {*_OF_A_REPLICA, "full_sync_started"}
SYNCED = ("partial_sync", "full_sync_finished")
DOWN = ("killed", "frozen")
_PROMOTERS = {  # the first that matches
    "CLUSTER FAILOVER": re.compile(r"Taking over the \w+ \(user request|failover user request"),
    "cluster": re.compile(r"Failover election won"),
    "FAILOVER": re.compile(r"Failover request received"),
    "sentinel": re.compile(r"MODE enabled \(user request.* addr=127\."),  # the harness uses no TCP
    "REPLICAOF": re.compile(r"MODE enabled \(user request"),
}
_CONNECTING = re.compile(r"onnecting to (?:MASTER|PRIMARY) ([\d.:]+)")
_ASKS = re.compile(r"Replica (\S+) asks for synchronization")
_REFUSED = re.compile(
    r"Full resync requested|Partial resynchronization not accepted|Unable to part"
)


@dataclass(frozen=True, order=True)
class Happening:
    start: float
    end: float  # the same, for one that takes no time
    kind: str
    node: str = ""  # for a link, the upstream
    replica: str = ""
    by: str = ""  # what made a promotion

    @property
    def seconds(self):
        return self.end - self.start

    def overlap(self, start, end):
        return max(min(self.end, end) - max(self.start, start), 0)

    def __str__(self):
        lasting = f" for {self.seconds:.1f} s" if self.seconds else ""
        return f"{self.kind}{lasting} {' -> '.join(filter(None, (self.node, self.replica)))}"


@dataclass(frozen=True)
class Chronicle:
    """Beside the kinds of redismon's events, a happening is one of these periods.

    killed, frozen: a node does not answer.
    master: a node runs as a master.
    impaired: the network between two nodes is broken or slow.
    hidden: the monitor cannot reach a node.
    stopped: the monitor does not run.
    stalled: the whole machine stands still.
    trouble: from the first fault until the deployment is whole again.
    no_writes: between two writes that were executed.
    lost: the writer sends writes that a later master lacks.
    paused: the writer sends nothing.
    """

    happenings: tuple[Happening, ...] = ()
    data_set: tuple[str, ...] = ()  # the nodes that hold the writer's keys

    def of(self, *kinds, node=None):
        return [h for h in self.happenings if h.kind in kinds and node in (None, h.node)]

    @property
    def ended_at(self):
        return max(each.end for each in self.happenings)

    @property
    def nodes(self):
        return {each.node for each in self.happenings} - {""}

    def masters_at(self, time):
        """Of the data set. A dead master is one until it starts as something else."""
        reigns = (each for each in self.of("master") if each.start <= time <= each.end)
        return {each.node for each in reigns if each.node in self.data_set}

    def reign_from(self, promotion):
        return next(r for r in self.of("master", node=promotion.node) if r.end > promotion.start)

    def seconds_watched(self, start, end, *nodes):
        """In which the monitor ran and could read these nodes."""
        blind = joined(self.blind(*nodes))
        return end - start - sum(each.overlap(start, end) for each in blind)

    def silences(self, node):
        """The periods in which it did not answer the monitor, whatever the cause."""
        return joined(self.of(*DOWN, "hidden", node=node))

    def blind(self, *nodes):
        """The periods in which the monitor could not read one of these nodes."""
        return [*self.of("stopped", "stalled"), *itertools.chain(*map(self.silences, nodes))]


def joined(periods):
    """Those that overlap become one."""
    whole = []
    for each in sorted(periods):
        if whole and each.start <= whole[-1].end:
            whole[-1] = replace(whole[-1], end=max(each.end, whole[-1].end))
        else:
            whole.append(each)
    return whole


def chronicle_of(stage, monitor, loop, trouble):
    now, everyone = time.time(), stage.topology.everyone
    happenings = [
        Happening(*trouble, "trouble"),
        *periods(monitor.acts, now),
        *periods(stage.pauses, now),
        *(Happening(start, end, "stalled") for start, end in loop.stalls(NOTICEABLE_STALL)),
        *lost_writes(stage.ledger.times_of_lost_writes()),
        *write_gaps(stage.served_at, now),
    ]
    for node in everyone:
        happenings += periods(node.acts, now, node.address)
        happenings += logged(node.server.log.read_text(), node.address, now)
    for pair, acts in stage.network.acts.items():
        nodes = [each.address for each in pair - {MONITOR}]
        kind = "hidden" if MONITOR in pair else "impaired"
        happenings += periods([(at, fault and kind) for at, fault in acts], now, *nodes)
    happenings += links_of_the_dead(happenings)
    return Chronicle(merged(happenings), tuple(node.address for node in stage.nodes))


def periods(acts, now, *nodes):
    """Each act is a time, and the state that begins then. None is the normal state."""
    changes = [next(same) for _, same in itertools.groupby(acts, key=lambda act: act[1])]
    for (start, kind), (end, _) in itertools.pairwise([*changes, (now, None)]):
        if kind:
            yield Happening(start, end, kind, *nodes)


def write_gaps(served_at, now):
    for start, end in itertools.pairwise([*served_at, now]):
        if end - start > 3 * TICK:
            yield Happening(start, end, "no_writes")


def lost_writes(sent_at):
    return joined(Happening(time, time + 3 * TICK, "lost") for time in sent_at)


def logged(log, node, now):
    lines = [
        (datetime.strptime(stamp, "%d %b %Y %H:%M:%S.%f").timestamp(), process, role, text)
        for process, role, stamp, text in _LINE.findall(log)
    ]
    yield from _lives(lines, node, now)
    upstream = asker = ""
    for at, _, _, text in lines:
        if match := _CONNECTING.search(text):
            upstream = match[1]
        elif match := _ASKS.search(text):
            asker = match[1]
        elif _REFUSED.search(text) and asker:
            yield Happening(at, at, "full_sync_started", node, asker)
            asker = ""
        for kind, pattern in _OF_A_REPLICA.items():
            if pattern.search(text):
                yield Happening(at, at, kind, upstream, node)
        for kind, pattern in _OF_AN_UPSTREAM.items():
            if match := pattern.search(text):
                yield Happening(at, at, kind, node, match[1])


def _lives(lines, node, now):
    """Its starts and its roles."""
    starts = [next(own)[0] for _, own in itertools.groupby(lines, key=lambda line: line[1])]
    for at in starts[1:]:
        yield Happening(at, at, "restarted", node)
    roles = [(at, "master" if role == "M" else None) for at, _, role, _ in lines]
    for reign in periods(roles, now, node):
        # A replica that is pointed elsewhere is a master in the middle of that one command.
        if reign.seconds > ONE_COMMAND:
            yield reign
            if reign.start > starts[0]:
                by = _promoter(lines, reign.start)
                yield Happening(reign.start, reign.start, "promoted", node, by=by)
            if reign.end < now:
                yield Happening(reign.end, reign.end, "demoted", node)


def _promoter(lines, promoted_at):
    # A manual failover in a cluster has 5 s to win its election.
    said = "\n".join(text for at, _, _, text in lines if -5 < at - promoted_at < ONE_COMMAND * 5)
    return next((name for name, pattern in _PROMOTERS.items() if pattern.search(said)), "")


def links_of_the_dead(happenings):
    """A dead server logs nothing, and its peer may be unable to notice."""
    syncs = sorted(h for h in happenings if h.kind in SYNCED)
    broken = []
    for death in (each for each in happenings if each.kind == "killed"):
        upstreams = {each.replica: each.node for each in syncs if each.start < death.start}
        broken += [
            Happening(death.start, death.start, "disconnected", upstream, replica)
            for replica, upstream in upstreams.items()
            if death.node in (upstream, replica)
        ]
    return broken


def merged(happenings):
    """In order. Both ends of a link log the same thing."""
    kept, latest = [], {}
    for each in sorted(happenings):
        key = each.kind, each.node, each.replica
        is_echo = each.kind in _OF_A_LINK and each.start - latest.get(key, 0) < SAME_MOMENT
        if not is_echo:
            kept.append(each)
            latest[key] = each.start
        elif each.kind == "partial_sync":
            del latest[key]  # a third line is of another sync
    return tuple(kept)
