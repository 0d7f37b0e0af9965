"""What servers send. The first byte picks a scene to damage, or else raw bytes for the reader."""

import gzip
import json
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from redismon.collect.resp import BadReply, read_replies
from redismon.engine.core import Core
from redismon.facts.commands import INFO
from redismon.storage.state import freeze, pack, unpack
from tests.fuzz.damage import damage, edits_of, some_edits
from tests.fuzz.outputs import show_everywhere
from tests.synthetic import INTERVAL, KB, MB, World

LONGEST = 8192
SECONDS = 20


def read(data, piece):
    reader = read_replies(3, replies := [])
    next(reader)
    with suppress(BadReply, EOFError, StopIteration):
        for at in range(0, len(data) + piece, piece):
            reader.send(data[at : at + piece])
    return replies


class DamagedWorld(World):
    """Each edit damages the same place of some replies of some servers, for a while."""

    def __init__(self, edits=(), raw=()):
        super().__init__()
        self.raw = raw
        self.edits = [
            (
                edit.choice([None, None, "1:6379", "2:6379", "3:6379"]),
                edit.choice(
                    [INFO, INFO, INFO, "INFO ", "CLIENT", "CONFIG", "CLUSTER", "SENT", "L"]
                ),
                self.now + edit.choice([0, edit.randrange(SECONDS)]),
                edit.choice([INTERVAL, 3 * INTERVAL, 99, 99]),
                edit.choice([1, 1, 2 * INTERVAL]),
                edit.random(),
            )
            for edit in edits
        ]
        self._random = edits[0] if edits else None

    def scrape(self, poll):
        if not any(server.monitors and server.address == poll.address for server in self.servers):
            # A damaged INFO can pass for a Sentinel's.
            poll = replace(poll, commands=tuple(c for c in poll.commands if "SENTINEL" not in c))
        scrape = super().scrape(poll)
        replies = dict(scrape.replies)
        for node, start, since, seconds, every, seed in self.edits:
            is_due = since <= self.now < since + seconds and int(self.now) % every == 0
            if is_due and poll.address.endswith(node or ""):
                for command in replies:
                    if command == start or (start != INFO and command.startswith(start)):
                        self._random.seed(seed)
                        replies[command] = damage(replies[command], self._random)
        for number, command in enumerate(replies if self.raw else ()):
            if command != INFO or poll.address.endswith("2:6379"):
                replies[command] = self.raw[number % len(self.raw)]
        return replace(scrape, replies=replies)


def slow_chain(world):
    master = world.add(writes=MB, info={"aof_enabled": 1})
    world.add(world.add(master, bandwidth=100 * KB), synced=False)
    return master, lambda: None


def resync_loop(world):
    master = world.add(writes=5 * MB, limit=(4 * MB, 0, 0), client=("P", 50 * MB))
    world.add(master, synced=False)
    return master, lambda: None


def cut_link(world):
    master = world.add(writes=MB)
    replica = world.add(master)
    return master, lambda: setattr(replica, "cut", True)


def cluster(world):
    masters, replicas = world.cluster(2, writes=KB, calls={"cluster|slots": (900, 900)})
    return masters[0], replicas[0].kill


def sentinels(world):
    master = world.add(writes=KB)
    world.add(master)
    return world.sentinels(master, 2)[0], master.kill


SCENES = [slow_chain, resync_loop, cut_link, cluster, sentinels]


def run(data):
    choice, rest = (data or b"\0")[0], data[1:]
    if choice % 8 < len(SCENES):
        world, scene = DamagedWorld(edits_of(rest)), SCENES[choice % 8]
        target, fault = scene(world)
        world.watch(target, one_shot=choice >= 192).run(6)
        fault()
        world.run(SECONDS - 6)
    else:
        replies = read(rest, LONGEST)
        assert read(rest, 1 + choice // 8) == replies
        if not replies:
            return
        world = DamagedWorld(raw=replies)
        world.watch(slow_chain(world)[0]).run(INTERVAL)
    show_everywhere(world.core, world.reports)
    memory = unpack(pack(world.now, {"test": freeze(world.core.memory)})).deployments["test"]
    assert memory.tracked.endpoints.keys() == world.core.memory.tracked.endpoints.keys()
    world.core = Core(world.core.deployment, INTERVAL, memory=memory)
    world.step([])
    world.run(INTERVAL)
    assert not any(report.rule_errors for report in world.reports)


def encode(reply):
    if isinstance(reply, list):
        return b"*%d\r\n" % len(reply) + b"".join(map(encode, reply))
    if isinstance(reply, str):
        return b"$%d\r\n%s\r\n" % (len(reply.encode()), reply.encode())
    return b"$-1\r\n" if reply is None else b":%d\r\n" % reply


def seeds():
    for scene in range(len(SCENES)):
        yield from (bytes([scene]) + some_edits(count) for count in (0, 30))
    yield b"\7-ERR no\r\n+OK\r\n" + encode([["aof-fsync-always", 1, 900, None]])
    recording = Path(__file__).parents[1] / "data" / "format-1.jsonl.gz"
    records = map(json.loads, gzip.decompress(recording.read_bytes()).splitlines())
    replies = {c: reply for record in records for c, reply in record.get("replies", {}).items()}
    yield from (b"\7" + encode(reply) for reply in replies.values())
