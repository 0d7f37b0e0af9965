"""Skipping quiet rounds changes no finding and no page, whatever the thresholds are.

The rule tests and the random histories are checked in the same way. QUIET_RUNS and QUIET_SEED make
a longer run.
"""

import os
from collections import Counter
from itertools import cycle
from random import Random
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from redismon.collect.evaluator import Evaluator
from redismon.collect.shared import SharedResources
from redismon.engine.core import Core
from redismon.engine.quiet_filter import RoundEnd
from redismon.facts.observations import FailureKind
from redismon.recording.reader import Reader
from redismon.recording.records import End, Header, StartRecord, StepRecord
from redismon.recording.translate import deployment_of, observation_of
from redismon.rules.registry import RULES
from tests.differential import Tape, assert_same_verdicts, random_thresholds
from tests.recording.kept import NAMES, path_of
from tests.rules.test_keys_vanished import Keyed
from tests.synthetic import KB, MB, World

RUNS = int(os.environ.get("QUIET_RUNS", 32))
SEED = int(os.environ.get("QUIET_SEED", 0))


def tapes_of(name):
    tapes = []
    with path_of(name).open("rb") as stream:
        for record in Reader(stream, name):
            if isinstance(record, StartRecord):
                tapes.append(Tape(deployment_of(record), record.interval, None, []))
            elif isinstance(record, StepRecord):
                tapes[-1].steps.append(RoundEnd(record.clock, record.time))
            elif not isinstance(record, Header | End):
                tapes[-1].steps.append(observation_of(record))
    return tapes


@pytest.mark.parametrize("name", NAMES)
def test_recordings(name):
    for tape in tapes_of(name):
        assert assert_same_verdicts(tape)["rounds"] > 0
        assert_same_verdicts(tape, random_thresholds(f"{name} {SEED}"))


def size(dice, least, most):
    return int(least * (most / least) ** dice.random())


def trait(server, name, value):
    """Each drift is a generator: it takes a step every second, and cleans up when closed."""
    usual = getattr(server, name)
    setattr(server, name, value)
    try:
        while True:
            yield
    finally:
        setattr(server, name, usual)


def field(server, name, value):
    return trait(server, "info", server.info | {name: value})


def repeated(step, every=1):
    while True:
        step()
        yield from [None] * every


def grow(dice, *servers):
    rate = size(dice, KB, 30 * MB)

    def step():
        for server in servers:
            server.data_bytes += rate

    return repeated(step)


def delete(dice, master):
    count = size(dice, 1, 5000)
    return repeated(lambda: master.run("del", -min(count, master.lasting[0])), dice.choice([1, 5]))


def diverge(dice, replica):
    replica.lasting[0] += (count := size(dice, 1, 1000))
    try:
        yield from repeated(lambda: None)
    finally:
        replica.lasting[0] = max(replica.lasting[0] - count, 0)


def call(server, name, calls, usec):
    server.calls[name] = calls, usec
    try:
        yield from repeated(lambda: None)
    finally:
        server.calls[name] = 0, 0


def connect(dice, server):
    step = size(dice, 1, 30)

    def more():
        server.info["connected_clients"] = min(server.info.get("connected_clients", 3) + step, 1000)

    return repeated(more, dice.choice([1, 4]))


def bursts(dice, master):
    most = size(dice, 100, 20 * MB)

    def step():
        master.offset += dice.randrange(most)
        master.counters["changes"] += 10

    return repeated(step, size(dice, 1, 40))


def waver(dice, name, most, *servers):
    def step():
        value = dice.randrange(most)
        for server in servers:
            server.info[name] = value

    return repeated(step, size(dice, 1, 20))


def saw(dice, *servers):
    steps = cycle([rate := size(dice, 10 * KB, 10 * MB)] * (n := size(dice, 1, 20)) + [-rate] * n)

    def step():
        change = next(steps)
        for server in servers:
            server.data_bytes = max(server.data_bytes + change, MB)

    return repeated(step)


def churn(dice, master, way, kind):
    """Keys come and go at rates of their own."""
    coming, going, held = size(dice, 1, 3000), size(dice, 1, 3000), getattr(master, kind)

    def step():
        master.run("set", **{kind: dice.randrange(2 * coming)})
        master.run(way, **{kind: -min(dice.randrange(2 * going), held[0])})

    return repeated(step, dice.choice([1, 1, 7]))


def doom(dice, master):
    count = size(dice, 1, 2000)

    def step():
        master.run("expired_keys", volatile=-min(count, master.volatile[0]))
        master.run("expire", -(moved := min(count, master.lasting[0])), moved)

    return repeated(step)


def once(act):
    act()
    yield from repeated(lambda: None)


DRIFTS = [
    lambda dice, m, r: bursts(dice, m),
    lambda dice, m, r: saw(dice, m, r),
    lambda dice, m, r: waver(dice, "blocked_clients", size(dice, 2, 50), m),
    lambda dice, m, r: waver(dice, "connected_clients", size(dice, 100, 1000), m),
    lambda dice, m, r: waver(dice, "aof_pending_bio_fsync", 2, m, r),
    lambda dice, m, r: waver(dice, "used_memory_rss", size(dice, 100 * MB, 600 * MB), r),
    lambda dice, m, r: churn(dice, m, "del", "lasting"),
    lambda dice, m, r: churn(dice, m, dice.choice(["del", "expired_keys"]), "volatile"),
    lambda dice, m, r: churn(dice, m, "evicted_keys", dice.choice(["lasting", "volatile"])),
    lambda dice, m, r: doom(dice, m),
    lambda dice, m, r: trait(r, "cut", True),
    lambda dice, m, r: once(dice.choice([m.restart, r.restart, m.reset_statistics])),
    lambda dice, m, r: repeated(lambda: m.bgsave(size(dice, 1, 8)), size(dice, 9, 30)),
    lambda dice, m, r: trait(m, "writes", size(dice, 100, 30 * MB)),
    lambda dice, m, r: trait(r, "bandwidth", int(m.writes * dice.uniform(0.5, 1.0))),
    lambda dice, m, r: trait(r, "swallowed", True),
    lambda dice, m, r: trait(dice.choice([m, r]), "latency", size(dice, 10, 3000) / 1000),
    lambda dice, m, r: trait(m, "client", ("P", size(dice, 100 * KB, 20 * MB))),
    lambda dice, m, r: field(m, "latest_fork_usec", size(dice, 1000, 2_000_000)),
    lambda dice, m, r: field(m, "rdb_last_cow_size", size(dice, MB, 500 * MB)),
    lambda dice, m, r: field(m, "aof_pending_bio_fsync", 1),
    lambda dice, m, r: field(m, "blocked_clients", size(dice, 1, 50)),
    lambda dice, m, r: grow(dice, m, r),
    lambda dice, m, r: grow(dice, r),
    lambda dice, m, r: delete(dice, m),
    lambda dice, m, r: repeated(lambda: m.run("set", size(dice, 1, 5000))),
    lambda dice, m, r: repeated(m.flush, 1000),
    lambda dice, m, r: diverge(dice, r),
    lambda dice, m, r: call(m, "cluster|slots", size(dice, 1, 500), size(dice, 10, 2000)),
    lambda dice, m, r: call(m, "eval", 1, size(dice, 10_000, 950_000)),
    lambda dice, m, r: call(m, "get", 50_000, size(dice, 1, 20)),
    lambda dice, m, r: connect(dice, m),
    lambda dice, m, r: repeated(lambda: m.bgsave(size(dice, 1, 30)), size(dice, 31, 90)),
]


def drifting(seed):
    """A healthy deployment whose figures wander, to both sides of the thresholds."""
    dice, world = Random(seed), World()
    world.server_class, world.tapes = Keyed, []
    world.interval = dice.choice([1, 2, 2, 2, 5, 10])
    shape, writes = dice.choice(["pair", "chain", "cluster", "sentinel"]), dice.choice([0, 10 * KB])
    if shape == "cluster":
        [master, *_], [replica, *_] = world.cluster(writes=writes)
    else:
        replica = world.add(master := world.add(writes=writes))
    if shape == "chain":
        world.add(replica).lasting = replica.lasting
    limits = dice.choice([{}, {"maxmemory": 200 * MB}, {"total_system_memory": 600 * MB}])
    for server in world.servers:
        server.info = {"maxclients": 1000, "maxmemory_policy": "noeviction", "aof_enabled": 1}
        server.info |= limits
        server.calls |= dict.fromkeys(("del", "expire", "eval", "cluster|slots"), (0, 0))
    master.run("set", 20_000)
    if shape != "chain" and dice.random() < 0.25:
        replica.fails = FailureKind.REFUSED  # only its master tells of it
    targets = world.sentinels(master) if shape == "sentinel" else [master]
    world.watch(targets[0]).run(dice.randrange(30, 100))
    for _ in range(3):
        drifts = [each(dice, master, replica) for each in dice.sample(DRIFTS, dice.choice([1, 2]))]
        world.run(size(dice, 3, 100), lambda _, drifts=drifts: [next(each) for each in drifts])
        for each in drifts:
            each.close()
        world.run(dice.randrange(80))
    return world.tapes[0]


def with_short_tails(rules):
    """No round is skipped while an alert fires, and these would outlast the run."""
    names = ("keys_vanished", "server_blocked")
    return rules | {n: replace(rules.get(n) or RULES[n].settings(), lasts=30.0) for n in names}


@pytest.mark.parametrize("shard", range(4))
def test_figures_that_drift(shard):
    counts = Counter()
    for number in range(shard, RUNS, 4):
        tape = drifting(seed := f"{SEED} {number}")
        rules = random_thresholds(seed) if number % 3 else {}
        try:
            counts += assert_same_verdicts(tape, with_short_tails(rules))
        except AssertionError as error:
            raise AssertionError(f"with the seed {seed!r}") from error
    assert counts["skipped"] > counts["rounds"] / 10


def test_no_counter_falls_while_the_core_catches_up():
    world = World()
    world.tapes = []
    world.add(master := world.add(writes=10 * KB))
    world.watch(master).run(100)
    master.counters["delayed_fsyncs"] += 1
    [tape], counts = world.run(4).tapes, []
    first = tape.steps[0]
    clock = SimpleNamespace(now=lambda: first.now, wall=lambda: first.wall)

    def read(_=None):
        if info := evaluator.latest_report().nodes[0].info:
            counts.append(info.total_commands_processed)

    shared = SharedResources(clock, skips_quiet_rounds=True)
    evaluator = Evaluator(Core(tape.deployment, tape.interval), shared, tape.interval, read)
    for step in tape.steps:
        (evaluator.end_round if isinstance(step, RoundEnd) else evaluator.observe)(step)
        read()
    assert shared.evaluations < 40
    assert counts == sorted(counts)
