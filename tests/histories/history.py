"""A history: how it is drawn, played, healed and printed."""

from contextlib import contextmanager
from itertools import chain
from typing import NamedTuple

from hypothesis import strategies as st

from tests.histories.events import EVENTS, LOADS, Event, happen, repair
from tests.histories.stage import SHAPES, Setup
from tests.synthetic import START

WAITS = (0, 1, 2, 3, 4, 7, 12, 25)
HEALS_WITHIN = 60
# Runs of events that pure chance seldom makes. Most often `a` is the master, and `b` its replica.
PLOTS = (
    "b black_hole|cut_link|throttle, a kill|freeze|shut_down, b promote, b start_writes|repair",
    "a kill|shut_down, b promote, b start_writes|write_once, a restart, a start_writes|repair",
    "b promote, b start_writes|write_once, a expire_backlog|start_writes, b replicaof|kill",
    "a start_writes|write_once, a freeze|isolate, b start_writes|save, a repair",
    "a start_writes, a save, a restart",
    "b take_over_as_planned, a take_over_as_planned|force_failover|promote",
)


class History(NamedTuple):
    setup: Setup
    events: list[Event]
    winner: int  # which of its masters each data set is left with


def setups(shapes=tuple(SHAPES)):
    persistence = st.sampled_from(["rdb", "aof", "none"])
    return st.builds(
        Setup,
        shape=st.sampled_from(shapes),
        version=st.sampled_from([7.0, 6.2, 7.4]),
        persistence=st.tuples(*[persistence] * 4),
        keys=st.sampled_from([5000, 3, 0]),
        load=st.one_of(st.none(), LOADS, LOADS.map(lambda load: load._replace(rate=20))),
        sync_takes=st.sampled_from([(0, 0, 0), (1, 1, 1), (2, 1, 4)]),
        discovers=st.booleans(),
        lateness=st.sampled_from([None] * 9 + [1, 2, 3]),
        quiet_filter=st.sampled_from([0, 0, 9, 40, 71]),
    )


@st.composite
def events(draw, names=None, waits=WAITS, node=None):
    weighted = names or [name for name, (*_, weight) in EVENTS.items() for _ in range(weight)]
    name = draw(st.sampled_from(weighted))
    node = draw(st.integers(0, 11)) if node is None else node
    return Event(name, node, draw(st.tuples(*EVENTS[name][1])), draw(st.sampled_from(waits)))


@st.composite
def plots(draw):
    first = draw(st.sampled_from([0, 0, 0, 1, 2]))
    nodes = {"a": first, "b": first + draw(st.integers(1, 2))}
    steps = [step.split() for step in draw(st.sampled_from(PLOTS)).split(", ")]
    return [draw(events(names.split("|"), node=nodes[who])) for who, names in steps]


def histories():
    scene = st.one_of(events().map(lambda event: [event]), plots())
    some = st.lists(scene, min_size=1, max_size=5).map(lambda scenes: list(chain(*scenes)))
    scattered = st.lists(events(), min_size=3, max_size=10)
    return st.builds(History, setups(), st.one_of(some, scattered), st.integers(0, 3))


def play(stage, events):
    for event in events:
        began = stage.now
        if server := happen(stage, event):
            words = " ".join([event.name, server.address, *map(str, event.arguments)])
            stage.diary.append((began, words))
        stage.run(event.then_wait)


def heal(stage, winner):
    """Ends every fault, and leaves each data set one master, which all its replicas match."""
    stage.diary.append((stage.now, "every fault ends"))
    stage.dice = None
    for server in stage.data_nodes:
        repair(stage, server)
        server.load = None
    stage.take_stock()
    stage.run(4)
    for data_set in stage.data_sets:
        if not data_set.supervisor:
            masters = data_set.masters
            chosen = masters.pop(winner % len(masters))
            for master in masters:
                master.follow(chosen)
                stage.diary.append((stage.now, f"{master.address} is pointed at {chosen.address}"))
    stage.take_stock()
    for _ in range(HEALS_WITHIN):
        if all(map(_is_whole, stage.data_sets)):
            break
        stage.run(1)
    assert all(map(_is_whole, stage.data_sets)), "the simulator did not heal"


def _is_whole(data_set):
    master, *others = data_set.masters
    replicas = [server for server in data_set.servers if server.upstream]
    level = all(r.link_up and (r.offset, r.held) == (master.offset, master.held) for r in replicas)
    in_place = not data_set.supervisor or all(r.upstream is master for r in replicas)
    return level and in_place and not others


@contextmanager
def told_on_failure(stage):
    try:
        yield
    except Exception as error:
        error.add_note(_story(stage))
        raise


def _story(stage):
    entries, firing = list(stage.diary), {}
    for report in stage.reports:
        before, firing = firing, {f.id: f for f in report.findings if f.state == "firing"}
        for key, finding in (before | firing).items():
            if finding.severity != "info" and (key in before) != (key in firing):
                change = f"fires: {finding.summary}" if key in firing else "resolves"
                entries.append((report.evaluated_at, f"    {finding.rule} {finding.node} {change}"))
    entries.sort(key=lambda entry: entry[0])
    lines = [f"{time - START:5.0f} s  {words}" for time, words in entries]
    servers = [
        f"  {s.address}: {f'replica of {s.upstream.address}' if s.upstream else 'master'}, "
        f"{'up' if s.alive else 'down'}, {s.persistence}, holds {s.held.bit_count()} writes, "
        f"{s.keys} keys, at {s.replid[:6]}:{s.offset}"
        for s in stage.data_nodes
    ]
    return "\n".join([str(stage.setup), *lines, f"At {stage.now - START:.0f} s:", *servers])
