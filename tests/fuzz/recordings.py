"""Recordings and state files. The first byte says which, and whether the rest is raw or edits."""

import gzip
import json
from base64 import b64decode, b64encode
from functools import cache
from io import BytesIO
from pathlib import Path

from msgspec import Raw, msgpack

from redismon.config.schema import Deployment, Target
from redismon.engine.core import Core
from redismon.errors import UserError
from redismon.output.json_report import render_json
from redismon.output.screen import Screen
from redismon.output.timeline import show_replay
from redismon.recording.records import encode
from redismon.recording.replay import replay
from redismon.recording.translate import start_record, step_lines
from redismon.storage.state import Unreadable, freeze, pack, unpack
from tests.fuzz.damage import damage, edits_of, some_edits
from tests.fuzz.outputs import assert_safe_to_show, show_everywhere
from tests.fuzz.replies import SCENES
from tests.synthetic import INTERVAL, World

LONGEST = 16384
DATA = Path(__file__).parents[1] / "data"
FILES = [DATA / "format-1.jsonl.gz", *sorted(DATA.glob("recordings/*.gz"))]
MOST_LINES = 60
RAW_RECORDING, RAW_STATE, LINES, SNAPSHOT, STATE = range(5)


@cache
def records_of(file):
    return list(map(json.loads, gzip.decompress(file.read_bytes()).splitlines()[:MOST_LINES]))


@cache
def midway(scene):
    """The deployment and memory in the middle of an incident, and the rounds that follow."""
    world, rounds = World(), []
    target, fault = scene(world)
    world.watch(target).run(6)
    fault()
    memory = bytes(freeze(world.run(20).core.memory))
    for _ in range(3):
        world.run(INTERVAL)
        rounds.append(([world.scrape(poll) for poll in world.plan.values()], world.now))
    return world.core.deployment, memory, rounds


def damaged_memory(memory, edits):
    """Without the edits that the decoder would refuse, which would hide all the others."""
    tree = msgpack.decode(memory)
    for edit in edits:
        changed = damage(tree, edit)
        try:
            unpack(pack(0.0, {"test": Raw(msgpack.encode(changed))}))
        except Unreadable:
            continue
        tree = changed
    return tree


def play(data):
    try:
        digest = replay(BytesIO(data), "recording")
    except UserError:
        return
    report, screen = digest.report(), Screen(width=80)
    json.loads(render_json(report))
    show_replay(screen, report, digest.timeline, digest.pending())
    assert_safe_to_show(screen.text())


def resume(data, deployment, rounds):
    try:
        saved = unpack(data)
    except Unreadable:
        return
    for memory in saved.deployments.values():
        core = Core(deployment, INTERVAL, memory=memory)
        show_everywhere(core, [core.step(scrapes, now)[0] for scrapes, now in rounds])
        pack(0.0, {"test": freeze(core.memory)})


def damaged_lines(file, edits):
    records = list(records_of(file))
    for edit in edits:
        at = edit.choice([1, edit.randrange(1, len(records)), edit.randrange(1, len(records))])
        record = records[at]
        if isinstance(record, dict) and edit.random() < 0.1:
            records.insert(edit.randrange(2, len(records)), record)
        elif record is records_of(file)[1] and "state" in record and edit.random() < 0.5:
            state = msgpack.encode(damaged_memory(b64decode(record["state"]), [edit]))
            records[at] = record | {"state": b64encode(state).decode()}
        else:
            records[at] = damage(record, edit)
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def run(data):
    kind, which = data[:2].ljust(2, b"\0")
    kind, rest = kind % 5, data[2:]
    deployment, memory, rounds = midway(SCENES[which % len(SCENES)])
    if kind == RAW_RECORDING:
        play(rest)
    elif kind == RAW_STATE:
        resume(rest, Deployment(name="test", targets=(Target("10.0.0.1:6379"),)), rounds)
    elif kind == LINES:
        play(gzip.compress(damaged_lines(FILES[which % len(FILES)], edits_of(rest)), 1))
    elif kind == SNAPSHOT:
        state = msgpack.encode(damaged_memory(memory, edits_of(rest)))
        lines = json.dumps(records_of(FILES[0])[0]).encode() + b"\n"
        lines += encode(start_record(deployment, INTERVAL, state))
        lines += b"".join(step_lines("test", scrapes, now, now) for scrapes, now in rounds)
        play(gzip.compress(lines, 1))
    else:
        state = msgpack.encode(damaged_memory(memory, edits_of(rest)))
        resume(pack(0.0, {"test": Raw(state)}), deployment, rounds)


def seeds():
    yield bytes([RAW_RECORDING, 0]) + (DATA / "recordings" / "failed-save.jsonl.gz").read_bytes()
    yield bytes([RAW_STATE, 0]) + (DATA / "format-1.state").read_bytes()
    for which in range(len(FILES)):
        yield bytes([LINES, which]) + some_edits(which)
    for which in range(len(SCENES)):
        yield from (bytes([kind, which]) + some_edits(20) for kind in (SNAPSHOT, STATE))
