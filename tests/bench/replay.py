"""Time, memory and size for the replay of an hour of six nodes, and of several hours.

A real cluster under load is polled 1,800 times in quick succession, and the rounds are then
timed two seconds apart. Longer recordings repeat those rounds, in one unbroken recording.
"""

import asyncio
import subprocess
import sys
import time

from msgspec.structs import replace

from redismon.config.schema import Config, Deployment, Target
from redismon.demo.lab.lab import Lab
from redismon.demo.scenarios import ClusterSlots
from redismon.recording.reader import Reader
from redismon.recording.record import LONGEST_HOLD, Recording
from redismon.recording.records import End, PollRecord, StartRecord, StepRecord, encode
from redismon.recording.writer import header, pack

INTERVAL = 2
ROUNDS = 3600 // INTERVAL
# The child reports its own peak: ru_maxrss would count what it inherited from this process.
REPLAY = """
import sys, time
from redismon.cli.main import run
assert run(["replay", sys.argv[1]]) < 3
print(time.process_time())
print(next(x for x in open("/proc/self/status") if x.startswith("VmHWM")).split()[1])
"""


async def record(servers, path):
    targets = tuple(Target(server.address) for server in servers)
    config = Config(deployments=(Deployment(name="default", targets=targets),), interval=0.01)
    recording, stop = Recording(config), asyncio.Event()
    running = asyncio.create_task(recording.run(path, stop, lambda: None))
    while recording.polls < (ROUNDS + 20) * len(servers) and not running.done():
        await asyncio.sleep(0.1)
    stop.set()
    await running


def stretch(source, hours, path):
    by_node = {}
    with source.open("rb") as stream:
        for record in Reader(stream, source.name):
            if isinstance(record, StartRecord):
                start = replace(record, interval=INTERVAL)
            elif isinstance(record, PollRecord):
                by_node.setdefault(record.address, []).append(record)
    rounds = list(zip(*by_node.values(), strict=False))[:ROUNDS]
    now, lines = time.time(), [encode(start)]
    with path.open("wb") as file:
        file.write(header("record"))
        for polls in rounds * hours:
            now += INTERVAL
            timed = [
                replace(p, started=now - (p.finished - p.started), finished=now) for p in polls
            ]
            lines.append(encode(*timed, StepRecord(start.deployment, now, now)))
            if now % LONGEST_HOLD < INTERVAL:
                file.write(pack(b"".join(lines)))
                lines.clear()
        file.write(pack(b"".join(lines) + encode(End())))
    return len(rounds) * hours * len(by_node)


def time_replay(files, lengths):
    """For each length in hours: the polls, the file's MB, the CPU seconds, and the peak MB."""
    directory = files.directory()
    with Lab() as lab:
        asyncio.run(record(ClusterSlots(lab).servers, directory / "source"))
    for hours in lengths:
        path = directory / f"{hours}h"
        polls = stretch(directory / "source", hours, path)
        *_, seconds, peak = subprocess.check_output([sys.executable, "-c", REPLAY, path]).split()
        yield polls, path.stat().st_size / 1e6, float(seconds), int(peak) / 976.56
